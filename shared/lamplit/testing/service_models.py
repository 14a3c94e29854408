"""Each test makes new AWS clients, and most of that work is to parse botocore's descriptions of the services."""

from functools import cache
from typing import Any

import pytest
from botocore.loaders import JSONFileLoader, Loader


def parse_each_once(patch: pytest.MonkeyPatch) -> None:
    """Lets all sessions share what one has read of botocore's own files. A test may change any other file."""
    load = JSONFileLoader.load_file

    @cache
    def load_once(path: str) -> Any:
        return load(JSONFileLoader(), path)

    def load_file(loader: JSONFileLoader, path: str) -> Any:
        is_shared = type(loader) is JSONFileLoader and path.startswith(Loader.BUILTIN_DATA_PATH)
        return load_once(path) if is_shared else load(loader, path)

    patch.setattr(JSONFileLoader, "load_file", load_file)
