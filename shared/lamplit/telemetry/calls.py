"""The log line of each HTTP request, and what a caller is told about a crash."""

import time
import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self

from lamplit import aws
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.telemetry import report

_MAX_NAME_LENGTH = 128


def new_request_id() -> str:
    return str(uuid.uuid4())


@dataclass
class Call:
    """What the layers learn about one HTTP request, for the line that is logged when its `with` block ends."""

    request_id: str = field(default_factory=new_request_id)
    started: float = field(default_factory=time.perf_counter)
    status: int = 500
    rpc_id: str | int | None = None
    method: str | None = None
    tool: str | None = None
    user: str | None = None
    outcome: str | None = None
    reason: str | None = None
    """Why a token was refused, in fixed words."""
    crash: BaseException | None = None
    is_logged: bool = False

    def __enter__(self) -> Self:
        self._token = current_call.set(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        current_call.reset(self._token)
        self._log()

    def _log(self) -> None:
        self.is_logged = True
        outcome = "crash" if self.crash else "refused" if self.status in (401, 403) else self.outcome
        is_fault = self.status >= 500 or outcome in ("crash", "timeout", "too_large")
        milliseconds = round((time.perf_counter() - self.started) * 1000, 2)
        report(
            "request",
            {"Requests": 1, "Faults": int(is_fault), "Duration": milliseconds},
            error=self.crash,
            request_id=self.request_id,
            # The client chose these two, so they can be of any length.
            method=self.method and self.method[:_MAX_NAME_LENGTH],
            tool=self.tool and self.tool[:_MAX_NAME_LENGTH],
            user=self.user,
            outcome=outcome or ("ok" if self.status < 400 else "http_error"),
            status=self.status,
            reason=self.reason,
        )


current_call: ContextVar[Call | None] = ContextVar("lamplit.call", default=None)


def log_crash(error: BaseException) -> Refusal:
    """Log an unexpected exception, and return what the caller may know about it."""
    call = current_call.get()
    request_id = call.request_id if call else new_request_id()
    if call and not call.is_logged:
        call.crash = error
    else:
        report("crash", error=error, request_id=request_id)
    if aws.is_transient(error):  # Not a `Retry`: a job would call its tools again, and they may have charged already.
        what, code = "A service that this server relies on is busy or not answering. Try again shortly.", "unavailable"
    elif isinstance(error, ConfigurationError):
        what, code = f"The server is not set up for this: {error}", "misconfigured"
    else:
        what, code = "The server met an unexpected error.", "crash"
    return Refusal(f"{what} Request id: {request_id}", code)


def log_if_late(error: Exception) -> None:
    """For an exception in a thread. If its work was cut off, nothing is waiting to catch and log it."""
    if (work := current_work.get()) and work.was_cut_off:
        call = current_call.get()
        report("failed after it was cut off", error=error, request_id=call and call.request_id)
