"""Under an ASGI server all calls share one process. These keep a call from spoiling it for the others."""

import logging
import os
import signal
import threading

import anyio.to_thread

from lamplit.server.background import MAX_THREADS
from lamplit.telemetry import report
from lamplit.telemetry.calls import current_call

CLOSING_SECONDS = 10
"""How long a server that is stopping has to leave its lifespan, once the calls in hand have had their time."""


def prepare_for_calls() -> None:
    # With anyio's 40, one slow tool would hold up every other sync tool.
    threads = anyio.to_thread.current_default_thread_limiter()
    threads.total_tokens = max(threads.total_tokens, MAX_THREADS)
    logging.getLogger("uvicorn.access").addFilter(_is_another_apps_request)


def stop_the_process(because: str, timeout: float) -> None:
    """The server finishes the calls in hand, and whatever runs it starts a fresh one."""
    report(f"stopping, because {because}", {"InstancesReplaced": 1})
    # SIGTERM does not end a container's first process. It would stop listening, then wait for the stuck work for ever.
    last_resort = threading.Timer(timeout + CLOSING_SECONDS, os._exit, [1])
    last_resort.daemon = True
    last_resort.start()
    signal.raise_signal(signal.SIGTERM)


def _is_another_apps_request(_: logging.LogRecord) -> bool:
    """A link's path is its secret, and the kit logs its own requests without one."""
    call = current_call.get()
    return call is None or call.is_logged
