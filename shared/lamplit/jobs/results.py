"""What a job's function may return, and the form in which it is kept."""

import base64
import json
import mimetypes
from typing import Any

from mcp.server.mcpserver import Audio, Image
from mcp_types import CallToolResult
from pydantic_core import PydanticSerializationError, from_json

from lamplit.core.errors import ConfigurationError
from lamplit.files import File, StoredFile
from lamplit.jobs import payloads
from lamplit.jobs.record import Payload, Record, showable_id
from lamplit.server.results.return_type import ReturnType

# Lambda's limit is 6 MB.
MAX_REPLY_BYTES = 5_500_000
WHAT_TO_RETURN = "a job returns one File, a pydantic model or a JSON value, and raises ToolError to refuse."


def worked_out(result: Any, declared: ReturnType) -> File | bytes:
    """A file, or JSON. This can run the app's own code, such as a generator or a computed field."""
    if isinstance(result, Image | Audio):
        return _as_file(result)
    if isinstance(result, File):
        return result
    text = declared.json_of(result, _as_json)
    return text if _fits_a_reply(text) else File(text, "result.json")


def store(job: Record, result: File | bytes) -> tuple[Payload, StoredFile | None]:
    """The job's `result`, and its file if it has one."""
    if not isinstance(result, File):
        return payloads.store(job.id, result), None
    file = StoredFile.store(payloads.new_key(showable_id(job.owner, job.id)), result)
    about = _as_json(result.details | {"name": file.name, "content_type": file.content_type, "size": file.size})
    if not _fits_a_reply(about):
        raise ConfigurationError("a File's details must fit a reply. Put them in the file.")
    return payloads.store(job.id, about), file


def _as_file(media: Image | Audio) -> File:
    block = media.to_image_content() if isinstance(media, Image) else media.to_audio_content()
    return File(
        base64.b64decode(block.data), f"result{mimetypes.guess_extension(block.mime_type) or ''}", block.mime_type
    )


def _as_json(result: Any) -> bytes:
    # It is a model too, but one that says `isError` would be recorded as a success.
    if isinstance(result, CallToolResult):
        raise ConfigurationError(WHAT_TO_RETURN)
    try:
        return payloads.to_exact_json(result)
    except payloads.NotANumber as error:
        raise ConfigurationError(f"in the job's result, {error}. Return None or text in its place.") from None
    except PydanticSerializationError as error:
        raise ConfigurationError(WHAT_TO_RETURN) from error


def _fits_a_reply(text: bytes) -> bool:
    """A result is in a reply twice, as structured content and as text, and each layer around it escapes it again."""
    if len(text) > MAX_REPLY_BYTES:
        return False
    try:
        from_json(text)
    except ValueError:  # Nested too deeply for a parser, or a number with thousands of digits.
        return False
    once = json.dumps(text.decode())
    return len(once) + len(json.dumps(once)) <= MAX_REPLY_BYTES
