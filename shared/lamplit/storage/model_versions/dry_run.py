"""Keeps a validator that is tried on a made-up object from sending anything, such as a request for the next number."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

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
    around, profiler = current_work.get(), sys.getprofile()
    with Work() as work:  # A job numbers its spends and events, and these must not count.
        work.caller = around.caller if around else None
        # Only a profile function also sees the app's own clients, and leaves other threads alone.
        sys.setprofile(_stop_at_a_sender)
        try:
            yield
        except _Stop:
            raise WouldSendError from None
        finally:
            sys.setprofile(profiler if callable(profiler) else None)


def _stop_at_a_sender(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and (frame.f_globals.get("__name__"), frame.f_code.co_name) in _SENDERS:
        raise _Stop
