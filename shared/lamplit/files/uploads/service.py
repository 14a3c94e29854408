"""An app's uploads. They are turned on by the first tool or collection that has an `Upload`, and loaded only then."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel
from starlette.routing import Route

from lamplit.aws import bucket
from lamplit.core.sharing import SharedBy
from lamplit.files.links import Linkable
from lamplit.files.uploads.config import ID_SCHEMA, UploadConfig
from lamplit.server.schemas import subschemas
from lamplit.server.tools import Tools
from lamplit.storage import Table
from lamplit.storage.attachments import Attachments

if TYPE_CHECKING:
    from lamplit.files.uploads.tools import UploadTools


class Uploads:
    def __init__(self, server_name: str, tools: Tools, table: Table, config: UploadConfig) -> None:
        self._server_name = server_name
        self._tools = tools
        self._table = table
        self._config = config
        self._own_tools: UploadTools | None = None
        self._collections: list[_CollectionFiles] = []

    @property
    def are_used(self) -> bool:
        return self._own_tools is not None or any(each.are_possible() for each in self._collections)

    def notice(self, tool: Tool) -> None:
        """Gets each tool as it is declared."""
        if any(each.get("pattern") == ID_SCHEMA["pattern"] for each in subschemas(tool.parameters)):
            from lamplit.files.uploads.tools import UploadTools

            self._own_tools = self._own_tools or UploadTools(self._tools, self._table, self._config)
            self._own_tools.guard(tool)

    def of_collection(self, model: type[BaseModel], shared_by: SharedBy) -> Attachments:
        self._collections.append(files := _CollectionFiles(self._table, model, shared_by))
        return files

    def keep_for_a_job(self, pk: str, sk: str, arguments: bytes, values: object) -> None:
        """Until the job that is about to be stored at `pk` and `sk` has finished."""
        if self.are_used:
            from lamplit.files.uploads.keeping import keep_for_a_job

            keep_for_a_job(self._table, pk, sk, arguments, values)

    def keep_for_a_checkpoint(self, pk: str, sk: str, checkpoint: object) -> None:
        if self.are_used:
            from lamplit.files.uploads.keeping import keep_for_a_checkpoint

            keep_for_a_checkpoint(self._table, pk, sk, checkpoint)

    def refuse_in_a_signal(self, payload: object) -> None:
        if self.are_used:
            from lamplit.files.uploads.keeping import refuse_in_a_signal

            refuse_in_a_signal(payload)

    def check_for_a_job(self, arguments: dict[str, Any]) -> None:
        """As for a tool. Left until its first use, an upload would be checked against whoever is the caller there."""
        if self.are_used:
            from lamplit.files.uploads.upload import check_uploads_in

            check_uploads_in(arguments)

    def routes(self) -> list[Route]:
        if not (self._own_tools and self._own_tools.has_a_page):
            return []
        from lamplit.files.uploads.page import PageRoute

        return [PageRoute(self._server_name, self._table, self._config)]

    def find_linked(self, locator: bytes) -> list[Linkable]:
        from lamplit.files.uploads.store import Store

        return Store(self._table).find_linked(locator)

    def sweep(self, seconds: float) -> None:
        if self.are_used:
            from lamplit.files.uploads.sweep import Sweep

            Sweep(self._table, bucket.delete_all).run(seconds)


@dataclass
class _CollectionFiles:
    table: Table
    model: type[BaseModel]
    shared_by: SharedBy

    def are_possible(self) -> bool:
        """Worked out late, since a model may name another that is defined after its collection."""
        return has_an_upload(self.model)

    def check(self, value: BaseModel) -> None:
        from lamplit.files.uploads.upload import check_each_is_kept, check_uploads_in

        check_uploads_in(value)
        check_each_is_kept(value)

    def check_references(self, value: BaseModel, text: str) -> None:
        from lamplit.files.uploads.upload import check_other_references

        check_other_references(value, text)

    def before_write(self, pk: str, sk: str, old: str, new: str) -> None:
        from lamplit.files.uploads.keeping import follow_a_value

        follow_a_value(self.table, pk, sk, old, new, self.shared_by)


def has_an_upload(model: type[BaseModel]) -> bool:
    return model.model_rebuild(raise_errors=False) is not False and _has_an_upload(model)


@lru_cache(maxsize=1024)
def _has_an_upload(model: type[BaseModel]) -> bool:
    return any(hasattr(each, "__is_upload__") for each in _classes_in(model.__pydantic_core_schema__))


def _classes_in(schema: Any) -> Iterator[type]:
    if isinstance(schema, type):
        yield schema
    elif isinstance(schema, dict | list | tuple):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _classes_in(part)
