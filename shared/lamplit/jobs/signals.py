"""Signals, which wake a waiting job with a value from outside.

To the rest of the engine, a waiting job sleeps until its wait runs out. A signal just sends that turn's message early.
"""

import math
import re
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from lamplit import clock
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.jobs import queue
from lamplit.jobs.mailbox import Mailbox
from lamplit.jobs.payloads import NotANumber, Withheld, to_whole_json
from lamplit.jobs.record import State
from lamplit.jobs.store import Store, UnknownJob
from lamplit.jobs.transitions import PATIENCE
from lamplit.telemetry import report

MAX_NAME_LENGTH = 100
MAX_PAYLOAD_BYTES = 100_000
_JOB_KEY = re.compile(r"[0-9a-f]{32}")
# Between copies of a message that wakes a job, so that a long queue is not flooded with them.
_RESEND_AFTER = 5 * PATIENCE


class SignalTimeout(Refusal, TimeoutError):
    def __init__(self, name: str) -> None:
        super().__init__(f"It waited for {name!r}, which did not come in time.", "signal_timeout")


def check_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise Refusal(f"A signal's name is text of 1 to {MAX_NAME_LENGTH} printable characters.", "invalid_arguments")


def send(store: Store, job_key: str, name: str, payload: Any) -> None:
    if not (isinstance(job_key, str) and _JOB_KEY.fullmatch(job_key)):
        raise Refusal("This is not a job's key, which is the 32 hex digits of job.key.", "invalid_arguments")
    check_name(name)
    if work := current_work.get():
        work.hidden_from_logs += [job_key, payload]
    contents = store.mailbox(job_key).deliver(name, _as_stored(name, payload))
    if contents.can_wake and (waiter := contents.waiter):
        try:
            queue.send_now(waiter)
        except Exception as error:
            report("signal left to the sweep", error=error)


def look_at(store: Store, mailbox: Mailbox) -> None:
    """The sweep's part: make up for a lost message, and for what the first release did to a waiting job."""
    contents, job = mailbox.read(), None
    if not contents.item:
        return
    if waiter := contents.waiter:
        with suppress(UnknownJob):
            job = store.get(waiter.owner, waiter.id, waiter.is_kits)
    if not (job and job.is_parked):
        mailbox.take_back_slot(contents)
    if not (waiter and job and job.state is State.WAITING and job.turn == waiter.turn):
        mailbox.look_again(contents, None)
    elif contents.can_wake:
        queue.send_now(waiter)
        mailbox.look_again(contents, clock.now() + _RESEND_AFTER)
    else:
        mailbox.look_again(contents, math.ceil(max(job.run_at, clock.now())) + PATIENCE)


def _as_stored(name: str, payload: Any) -> str:
    try:
        text, _ = to_whole_json(payload)
    except Withheld as error:
        raise Refusal(f"A signal's payload is JSON, which {error}.", "invalid_arguments") from None
    except NotANumber as error:
        raise Refusal(f"In the signal's payload, {error}.", "invalid_arguments") from None
    except ValueError:
        raise Refusal("A signal's payload is a JSON value or a pydantic model.", "invalid_arguments") from None
    if len(text) > MAX_PAYLOAD_BYTES:
        message = f"A signal's payload can take {MAX_PAYLOAD_BYTES:,} bytes, and this one has {len(text):,}."
        raise Refusal(message, "too_large")
    return (b'{"name":%b,"payload":%b}' % (to_json(name), text)).decode()
