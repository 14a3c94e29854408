"""Keeps a validator that is tried on a made-up object from sending anything, such as a request for the next number."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from lamplit.core.work import Work, current_work

_SENDERS = {
    ("anyio.from_thread", "run"),  # These two are the ways to `app.call_tool`, which goes on in other threads.
    ("asyncio.runners", "run"),
    ("botocore.client", "_make_api_call"),
    ("httpx._client", "send"),
    ("httpx2._client", "send"),
    ("smtplib", "sendmail"),
    ("urllib.request", "urlopen"),
    ("urllib3.connectionpool", "urlopen"),
}
"""Modules and functions. Nothing has been sent when one is entered, so its client stays usable."""


class WouldSendError(Exception):
    pass


class _Stop(BaseException):
    """Not an `Exception`, which the validator might answer by trying again, or by caching a fallback."""


@contextmanager
def dry_run() -> Iterator[None]:
    """Raises `WouldSendError` in place of this thread's first request."""
    around = current_work.get()
    # Only these hooks also see the app's own clients, and leave other threads alone. A profiler written in C cannot be
    # put back, so its hook is taken only while a debugger or coverage has the other.
    set_hook: Callable[[Any], None] = sys.setprofile if sys.gettrace() else sys.settrace
    profiler = sys.getprofile() if sys.gettrace() else None
    with Work() as work:  # A job numbers its spends and events, and these must not count.
        work.caller = around.caller if around else None
        set_hook(_stop_at_a_sender)
        try:
            yield
        except _Stop:
            raise WouldSendError from None
        finally:
            set_hook(profiler if callable(profiler) else None)


def _stop_at_a_sender(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and (frame.f_globals.get("__name__"), frame.f_code.co_name) in _SENDERS:
        raise _Stop
