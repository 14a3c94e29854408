"""Sends one event to a page of its subscribers, all at once, in a job. Its checkpoint is those who still lack it."""

import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import anyio
import anyio.lowlevel
from anyio.to_thread import run_sync
from pydantic_core import to_json

from lamplit import clock
from lamplit.aws.encryption import Unreadable
from lamplit.core.caller import acting_as
from lamplit.events import callback
from lamplit.events.event import Event, Occurrence
from lamplit.events.network import Failure, Network, Sender
from lamplit.events.subscriptions import Callback, Key, Subscription, Subscriptions, digest
from lamplit.jobs import Job
from lamplit.telemetry import report

PAUSES = (5, 20, 60, 120, 240, 480, 600, 600, 600, 600)
SLOW_SECONDS = 2.0
"""A callback that takes this long gets one worker at a time."""
REST_SECONDS = 60
"""How long a callback that timed out gets none."""

_NOT_WANTED = (410, 413)
# More threads would take the processor from the tries that are being timed.
_WRITERS = 4


class Recipient(NamedTuple):
    subscription: Subscription
    callback: Callback


class Round:
    """One try for each subscriber."""

    def __init__(
        self, subscriptions: Subscriptions, network: Network, event: Event[Any], occurrence: Occurrence
    ) -> None:
        self._subscriptions = subscriptions
        self._sender = Sender(network)
        self._event = event
        self._occurrence = occurrence
        self._left: list[Key] = []
        self._in_line: list[Key] = []
        """Those of `_left` whose callback works, but was busy with another event."""
        self._tried: list[tuple[Subscription, str | None, float]] = []
        self._delivered = 0
        self._writers = anyio.CapacityLimiter(_WRITERS)

    async def run(self, failures: Mapping[Key, int], number: int, job: Job) -> None:
        """If anyone is left, this ends the run, and the job continues with the next round.

        Args:
            failures: Each subscriber, and for how many rounds in a row its callback has not worked.
        """
        recipients = await run_sync(self._recipients, failures)
        async with anyio.create_task_group() as tries:
            for recipient in recipients:
                tries.start_soon(self._try, recipient)
                # If all began in the same moment, each would be timed for the work on all the others.
                await anyio.lowlevel.checkpoint()
        async with anyio.create_task_group() as notes:
            for outcome in self._tried:
                notes.start_soon(self._note_health, *outcome)
        left = {key: 0 if key in self._in_line else failures[key] + 1 for key in self._left}
        going_on = [[*key, failed] for key, failed in left.items() if failed <= len(PAUSES)]
        if self._delivered or self._left:
            counts = {"EventsDelivered": self._delivered, "EventsAbandoned": len(self._left) - len(going_on)}
            report("event sent", counts, event=self._occurrence.name, round=number + 1, left=len(self._left))
        if going_on:
            pause = PAUSES[min(number, len(PAUSES) - 1)] * random.uniform(0.8, 1.2)
            await run_sync(job.continue_later, pause, {"round": number + 1, "left": going_on})

    def _recipients(self, keys: Iterable[Key]) -> list[Recipient]:
        """Read anew for each round, so that nothing goes to a subscription that has ended or lost its rights."""
        recipients = []
        for subscription in self._subscriptions.read(keys):
            try:
                if is_for := self._is_for(subscription):
                    recipients.append(Recipient(subscription, subscription.callback()))
                elif is_for is None:
                    self._left.append(subscription.key)
            except Unreadable as error:
                report("subscription waits for a refresh", error=error, subscription=subscription.id)
                self._left.append(subscription.key)
        return recipients

    def _is_for(self, subscription: Subscription) -> bool | None:
        """None if only this worker's code says no."""
        terms, event, occurrence = subscription.terms, self._event, self._occurrence
        if terms.since > occurrence.at or terms.audience != occurrence.audience:
            return False
        is_wanted = event.filtering.match(terms.filters, occurrence.filterable, occurrence.data)
        if not is_wanted and event.filtering.knows(occurrence.filterable):
            return False
        with acting_as(terms.user):
            may_see = event.caller_may_see(occurrence)
        return None if may_see and not is_wanted else may_see

    async def _try(self, recipient: Recipient) -> None:
        subscription, is_settled = recipient.subscription, False
        with _on_its_own(subscription):
            if await self._has_its_turn(subscription):
                started = time.monotonic()
                is_settled, fault = await self._post(recipient)
                self._tried.append((subscription, fault, time.monotonic() - started))
            elif subscription.last_error is None:
                self._in_line.append(subscription.key)
        if not is_settled:
            self._left.append(subscription.key)

    async def _has_its_turn(self, subscription: Subscription) -> bool:
        if subscription.slow_until is None:
            return True
        take = partial(self._subscriptions.take_turn, subscription.key, REST_SECONDS)
        return subscription.slow_until <= clock.now() and await run_sync(take, limiter=self._writers)

    async def _post(self, recipient: Recipient) -> tuple[bool, str | None]:
        """Whether that was the last try, and what went wrong."""
        occurrence, subscription_id = self._occurrence, recipient.subscription.id
        # The draft wants `webhook-id` to be the event's id, and the extension wants it to differ for each subscription.
        event_id = f"evt_{digest(occurrence.id, subscription_id)}"
        at = datetime.fromtimestamp(occurrence.at, UTC).isoformat(timespec="milliseconds")
        message = {
            "eventId": event_id,
            "name": occurrence.name,
            "timestamp": at,
            "data": occurrence.data,
            "cursor": None,
        }
        try:
            reply = await callback.post(self._sender, recipient.callback, subscription_id, event_id, to_json(message))
        except Failure as failure:
            return False, failure.reason
        fault = callback.fault_in(reply)
        self._delivered += fault is None
        return fault is None or reply.status in _NOT_WANTED, fault

    async def _note_health(self, subscription: Subscription, fault: str | None, seconds: float) -> None:
        slow_until = None
        if fault == "timeout" or seconds >= SLOW_SECONDS:
            slow_until = int(clock.now()) + (REST_SECONDS if fault == "timeout" else 0)
        if slow_until or subscription.slow_until or fault != subscription.last_error:
            with _on_its_own(subscription):
                note = partial(self._subscriptions.note_health, subscription.key, fault, slow_until)
                await run_sync(note, limiter=self._writers)


@contextmanager
def _on_its_own(subscription: Subscription) -> Iterator[None]:
    """One subscriber's trouble must not interrupt the others."""
    try:
        yield
    except Exception as error:
        report("delivery met a fault", error=error, subscription=subscription.id)
