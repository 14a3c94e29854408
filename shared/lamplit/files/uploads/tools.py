"""The two tools with which an upload starts, and the check on each tool that takes one."""

from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import urljoin

import anyio.to_thread
from mcp.server.mcpserver.tools import Tool
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field

from lamplit.core.caller import current_caller
from lamplit.core.refusals import Refusal
from lamplit.files.uploads.config import BEGIN_TOOL, REQUEST_TOOL, UploadConfig
from lamplit.files.uploads.intake import Form, Intake, form_for, in_words
from lamplit.files.uploads.unions import check_no_id_is_taken_for_text
from lamplit.files.uploads.upload import check_uploads_in
from lamplit.server.tools import Tools
from lamplit.storage import Table

_HINTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


class BegunUpload(Form):
    id: str


class UploadPage(BaseModel):
    id: str
    url: str
    next_step: str


class UploadTools:
    def __init__(self, tools: Tools, table: Table, config: UploadConfig) -> None:
        self._tools = tools
        self._intake = Intake(table, config)
        self._limit = in_words(config.max_bytes)
        self._takers: list[str] = []
        self.has_a_page = False
        tools.add(self._begin, name=BEGIN_TOOL, visibility=["app"], annotations=_HINTS)

    def guard(self, tool: Tool) -> None:
        """The tool's function runs only once its uploads have arrived, and are known to be the caller's to use."""
        check_no_id_is_taken_for_text(tool.name, tool.fn_metadata.arg_model)
        self._takers.append(tool.name)
        if not self.has_a_page and "model" in (tool.meta or {}).get("ui", {}).get("visibility", ["model"]):
            self._offer_a_page()
        for own in (BEGIN_TOOL, REQUEST_TOOL) if self.has_a_page else (BEGIN_TOOL,):
            self._tools.offer_with(own, self._takers)
            self._tools.checking_access_first.add(own)
        call_fn = tool.fn_metadata.call_fn

        async def checked(fn: Callable[..., Any], is_async: bool, arguments: dict[str, Any], *others: Any) -> Any:
            await anyio.to_thread.run_sync(check_uploads_in, arguments)
            return await call_fn(fn, is_async, arguments, *others)

        object.__setattr__(tool.fn_metadata, "call_fn", checked)

    def _offer_a_page(self) -> None:
        self.has_a_page = True
        self._tools.add(
            self._request,
            name=REQUEST_TOOL,
            title="Request a file",
            description="Get a page on which the user can upload one file, for a tool that takes the id of an uploaded "
            f"file. Call it once for each file, of up to {self._limit}. Files that are attached to the "
            "conversation do not reach this server, so those must be uploaded there too.",
            annotations=_HINTS,
        )

    def _begin(self, name: str, size: Annotated[int, Field(ge=0)], content_type: str = "") -> BegunUpload:
        """Get the signed form with which a view sends one file of exactly `size` bytes."""
        upload = self._intake.begin(self._uploader(), name, size, content_type)
        return BegunUpload(id=upload.id, **vars(form_for(upload)))

    def _request(self) -> UploadPage:
        if (server_url := current_caller().server_url) is None:
            raise Refusal("This server has no web address for an upload page. Use `lamplit dev`.", "unavailable")
        upload = self._intake.begin_with_a_page(self._uploader())
        return UploadPage(
            id=upload.id,
            url=urljoin(server_url.rstrip("/"), f"upload/{upload.locator}"),
            next_step="Give the user the url, which works for an hour and takes one file. "
            "When they say that it is uploaded, pass the id to the tool that needs the file.",
        )

    def _uploader(self) -> str:
        """Whoever may use none of the tools that take a file may not store one."""
        refusals = []
        for name in self._takers:
            try:
                self._tools.check_access(name)
            except Refusal as refusal:
                refusals.append(refusal)
            else:
                return current_caller().owner
        # A missing scope is one that the client can go and get.
        raise min(refusals, key=lambda refusal: refusal.code != "insufficient_scope")
