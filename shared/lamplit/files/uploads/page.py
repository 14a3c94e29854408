"""The one-time page on which a user uploads a file where the host shows no views. Its address is the permission."""

import base64
import hashlib
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio.to_thread
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from lamplit import clock
from lamplit.core.refusals import Refusal, complaints
from lamplit.core.settings import settings
from lamplit.files.links import GONE, LOCATOR_BYTES, PRIVATE_HEADERS, TokenRoute
from lamplit.files.uploads.config import UploadConfig
from lamplit.files.uploads.intake import Intake, form_for, in_words
from lamplit.files.uploads.record import Record
from lamplit.files.uploads.store import Store
from lamplit.storage import ConditionFailed, Table


class _Look(BaseModel):
    step: Literal["look"]


class _Begin(BaseModel):
    step: Literal["begin"]
    name: str
    size: Annotated[int, Field(ge=0)]
    content_type: str


class _End(BaseModel):
    step: Literal["finish", "withdraw"]
    attempt: Annotated[int, Field(ge=1)]


_Step = _Look | _Begin | _End
_STEP: TypeAdapter[_Step] = TypeAdapter(Annotated[_Step, Field(discriminator="step")])
# Each counts towards the bytes of whoever asked for the page, and anyone who has the link can make one.
_MOST_ATTEMPTS = 20


class PageRoute(TokenRoute):
    """A GET changes nothing, so a chat that previews the link does not use it up."""

    def __init__(self, server_name: str, table: Table, config: UploadConfig) -> None:
        super().__init__("/upload/{token}", f"[0-9a-f]{{{2 * LOCATOR_BYTES}}}", self._serve, methods=["GET", "POST"])
        self._about = {"server": server_name, "limit": in_words(config.max_bytes)}
        self._store = Store(table)
        self._intake = Intake(table, config)

    async def _serve(self, request: Request) -> Response:
        if request.method != "POST":
            return HTMLResponse(self._html, headers=PRIVATE_HEADERS | {"content-security-policy": self._policy})
        try:
            step = _STEP.validate_json(await request.body())
        except ValidationError as error:
            raise Refusal(f"Invalid request: {complaints(error)}", "invalid_arguments") from None
        answer = await anyio.to_thread.run_sync(self._take, request.path_params["token"], step)
        return JSONResponse(answer, headers=PRIVATE_HEADERS)

    def _take(self, locator: str, step: _Step) -> dict[str, Any]:
        upload = self._store.at(locator)
        if isinstance(step, _End) and upload and upload.page_until:  # A slow upload may outlast the page.
            (self._finish if step.step == "finish" else self._withdraw)(upload, step.attempt)
            return {}
        if upload is None or not upload.owner or upload.page_until <= clock.now():
            raise Refusal(GONE, "link_ended")
        if upload.key:
            raise _used()
        if upload.attempt >= _MOST_ATTEMPTS:
            raise Refusal("This link has been tried too often. Ask for a new one.", "link_ended")
        if not isinstance(step, _Begin):
            return self._about
        try:
            upload = self._intake.attempt(upload, step.name, step.size, step.content_type)
        except ConditionFailed:
            raise _used() from None
        return {"attempt": upload.attempt, **vars(form_for(upload))}

    def _finish(self, upload: Record, attempt: int) -> None:
        if upload.attempt != attempt or not upload.is_loose or self._store.sealed(upload).attempt != attempt:
            raise _used()

    def _withdraw(self, upload: Record, attempt: int) -> None:
        """The bucket may have the whole file although the browser was stopped, or heard no answer."""
        try:
            self._intake.withdraw(upload, attempt)
        except ConditionFailed as overtaken:
            if overtaken.current and overtaken.current["attempt"] == attempt:
                raise Refusal("The file had arrived, and is already in use.", "link_ended") from None

    @cached_property
    def _html(self) -> str:
        return Path(__file__).with_name("page.html").read_text("utf-8")

    @cached_property
    def _policy(self) -> str:
        [script] = re.findall(r"<script[^>]*>(.*?)</script>", self._html, re.DOTALL)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        return (
            f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
            f"connect-src 'self' {settings().bucket_origin}; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )


def _used() -> Refusal:
    return Refusal(
        "This link takes one file, and has been used for one. For another, ask for a new link.", "link_ended"
    )
