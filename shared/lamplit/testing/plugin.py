"""The pytest fixtures. pytest loads this at every start, so each fixture imports what it needs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from lamplit import App
    from lamplit.local import LocalStack
    from lamplit.testing import Client, DevServer

_stack_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def emulator_dir(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """The data folder of an emulator that runs until this process's tests are over."""
    from lamplit.local.emulator import Emulator
    from lamplit.local.permissions import guard_new_sessions
    from lamplit.testing.service_models import parse_each_once

    guard_new_sessions()  # Before any app is imported, which may make clients.
    folder = tmp_path_factory.mktemp("lamplit")
    with pytest.MonkeyPatch.context() as patch, Emulator(folder, persist=False):
        parse_each_once(patch)
        yield folder


@pytest.fixture
def local_stack(emulator_dir: Path) -> Iterator[LocalStack]:
    """An empty table, queues and bucket. Every AWS client made during the test reaches only the emulator."""
    from lamplit.local import LocalStack

    with LocalStack(emulator_dir, f"test-{next(_stack_numbers)}", for_a_test=True) as stack, stack.activated():
        yield stack


@pytest.fixture
def serve(local_stack: LocalStack) -> Iterator[Callable[..., Client]]:
    """`serve(app, **options)` deploys an app to the test's stack and returns a client. See `Deployment`."""
    from lamplit.testing import Deployment

    with ExitStack() as deployments:

        def serve(app: App | str | None = None, **options: Any) -> Client:
            return deployments.enter_context(Deployment(app, local_stack, **options)).client()

        yield serve


@pytest.fixture
def mcp_client(local_stack: LocalStack, serve: Callable[..., Client]) -> Client:
    """A client for the app that pyproject.toml names, which runs in the test's own process."""
    from lamplit.local.project import load_app

    return serve(load_app())


@pytest.fixture
def dev_server(tmp_path: Path) -> Iterator[Callable[..., DevServer]]:
    """`dev_server(app, **options)` starts a real `lamplit dev` on a free port. See `DevServer`."""
    from lamplit.testing import DevServer

    with ExitStack() as servers:

        def dev_server(app: str | None = None, *, data_dir: Path = tmp_path / ".lamplit", **options: Any) -> DevServer:
            return servers.enter_context(DevServer(app, data_dir=data_dir, **options))

        yield dev_server
