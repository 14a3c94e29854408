"""Tool errors that carry a code, so that no program has to match their wording, and faults that may pass."""

import math
import re
from collections.abc import Iterable

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import ValidationError

_CODE = re.compile(r"[a-z][a-z0-9_]{0,63}")
_COMPLAINTS_SHOWN = 5


class Refusal(ToolError):
    """A `ToolError` with a `code` such as "out_of_stock". People and models read the message, programs the code."""

    def __init__(self, message: str, code: str) -> None:
        if not _CODE.fullmatch(code):
            raise ValueError(f"A code is a short lowercase name such as 'out_of_stock', not {code!r}")
        super().__init__(message)
        self.code = code


class WorkEnded(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "The call or job that started this work has ended, so the work can no longer act for its caller. "
            "Work that outlasts a call belongs in an @app.job.",
            "work_ended",
        )


class Retry(Exception):
    """Raise this from a job for a fault that may pass. The user sees `reason`.

    The job runs again after a growing pause, or after `after` seconds, until its attempts are used up.
    """

    def __init__(self, reason: str = "", *, after: float | None = None) -> None:
        super().__init__(reason or "A service it needs was unavailable.")
        self.after = None if after is None else as_a_delay(after)


class Unavailable(Refusal, Retry):
    """A caller is told to try again, and a job runs again by itself, also if it met this in a tool that it called."""

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message, "unavailable")
        self.after = after


def as_a_delay(seconds: float) -> float:
    if not math.isfinite(seconds):
        raise ValueError(f"A delay is a number of seconds, not {seconds!r}")
    # A delay worked out from a time that has just passed is negative.
    return max(float(seconds), 0)


def complaints(error: ValidationError) -> str:
    """The first few things that pydantic found wrong, without the values themselves."""
    return "; ".join(f"{dotted(each['loc'])}: {each['msg']}" for each in error.errors()[:_COMPLAINTS_SHOWN])


def dotted(path: Iterable[object]) -> str:
    return ".".join(map(str, path)) or "value"
