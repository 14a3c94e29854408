"""The one interface between the generation tools and a service that makes images or video."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple, Protocol

from lamplit import ToolError

Task = Literal["generate_image", "edit_image", "generate_video"]

DEADLINES: Mapping[Task, int] = {"generate_image": 15 * 60, "edit_image": 15 * 60, "generate_video": 60 * 60}
"""Seconds from the call until a generation is given up."""


class Offer(NamedTuple):
    """How a provider does one task."""

    default_models: Sequence[str]
    aspect_ratios: Sequence[str]
    advice: str
    """How to write a prompt for these models."""
    idempotent: bool = False
    """Whether an order that is sent again with the same `Request.key` is charged only once."""


class Picture(NamedTuple):
    content: bytes
    content_type: str


@dataclass(frozen=True)
class Request:
    task: Task
    model: str
    prompt: str
    aspect_ratio: str | None
    source: Picture | None
    key: str
    """The same each time a job makes this request, for a provider that can tell repeats."""


class NoAccess(ToolError):
    """The server's own set-up keeps it from the provider, as it does for a moment while a deploy or a token changes."""


class Provider(Protocol):
    """Methods raise `Retry` for a fault that may pass, and `NoAccess` or another `ToolError` for any other."""

    name: str
    offers: Mapping[Task, Offer]

    def owns(self, model: str) -> bool:
        """Whether the id has the form of this provider's."""

    def start(self, request: Request) -> str:
        """Order the work, and return a ticket for it. This is the step that costs money.

        Unless the offer is idempotent, raise `Retry` only when the order was certainly not taken.
        """

    def collect(self, ticket: str, output: BinaryIO) -> bool:
        """Write the finished file to `output` and return True, or return False at once if it is not ready."""

    def cancel(self, ticket: str) -> None:
        """Stop the work if it is under way and can be stopped."""


def with_reason(what_happened: str, said: object) -> ToolError:
    """An error with the provider's own words, out of whatever JSON they came in."""
    reason = " ".join(_words_in(said).split())[:500]
    return ToolError(f"{what_happened}: {reason}" if reason else f"{what_happened}, and gave no reason.")


def _words_in(said: object) -> str:
    match said:
        case str() if said.lstrip().startswith("<"):  # A proxy's error page.
            return ""
        case str():
            with suppress(ValueError):
                return _words_in(json.loads(said))
            return said.strip().removeprefix("- ")
        case list():
            return "; ".join(filter(None, map(_words_in, said)))
        case {"loc": [*_, field], "msg": message} | {"field": field, "description": message}:
            return f"{field}: {message}"
        case dict():
            found = (_words_in(said.get(key)) for key in ("detail", "invalid_fields", "message", "error", "title"))
            return next(filter(None, found), "")
    return ""


def filtered(provider: str, what: str) -> ToolError:
    return ToolError(f"{provider}'s content filter refused {what}. Change the prompt or the image and try again.")


def unanswered(provider: str) -> ToolError:
    """For an order that may have gone through. Sending it again could mean paying twice."""
    return ToolError(f"{provider} did not answer. The request may have been charged, so it was not sent again.")
