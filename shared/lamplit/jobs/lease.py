"""One worker's hold on one job. Every write of a run goes through it, and none succeeds once the hold is lost."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from lamplit import aws, clock
from lamplit.core.work import outside_work
from lamplit.jobs import payloads, transitions
from lamplit.jobs.mailbox import Mailbox
from lamplit.jobs.record import Payload, Record, storable
from lamplit.jobs.store import Store, Transition, UnknownJob
from lamplit.telemetry import report

HEARTBEAT_SECONDS = 1.0
RENEW_WITH_LEFT = transitions.LEASE * 2 / 3
# An outcome is worth waiting for the table: losing it means running the job again.
PAUSES_BEFORE_GIVING_UP = (0.2, 1, 3)


class Lease:
    def __init__(self, store: Store, record: Record) -> None:
        self._store = store
        self._holder = record.holder
        self._lock = threading.RLock()
        self._last_report = -HEARTBEAT_SECONDS
        self._latest_save = 0
        self._on_lost: Callable[[], None] = lambda: None
        self.record = record
        self.is_lost = False
        self.stop = threading.Event()
        """Tells the body to stop: the lease is lost, or the run's time is up."""
        self.unwritten: dict[str, Any] = {}
        """Progress and checkpoint that are not stored yet. They go with the next write."""
        self.pause: BaseException | None = None
        """What the body raised to go on in a later run. It counts even if the body catches it."""

    @property
    def held(self) -> bool:
        """As of the last look at the table."""
        return self.record.is_held_by(self._holder)

    @property
    def mailbox(self) -> Mailbox:
        return self._store.mailbox(self.record.key)

    def is_good(self) -> bool:
        """Whether the job is still this worker's. After a pause, the heartbeat may not have looked yet."""
        if not self.is_lost and clock.now() >= self.record.check_at:
            self._beat()
        return not self.is_lost and clock.now() < self.record.deadline

    @contextmanager
    def kept_alive(self, on_lost: Callable[[], None]) -> Iterator[None]:
        """Renew the lease and watch for cancellation, in a thread, because the body may block any other."""
        self._on_lost, done = on_lost, threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS) and not self.is_lost:
                self._beat()

        heart = threading.Thread(target=beat, name="lamplit-lease", daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()
            # A thread cannot be killed, so a body that outran its time learns of it here.
            self._lose()

    def report(self, progress: float | None, message: str | None) -> None:
        """Stored at once, or with the next heartbeat when reports come faster than that."""
        with self._lock:
            self.unwritten |= {"progress": progress, "message": message}
            if time.monotonic() - self._last_report >= HEARTBEAT_SECONDS:
                self._last_report = time.monotonic()
                self._beat()

    def save(self, checkpoint: Payload | None, checkpoint_round: int, number: int, *, cancellable: bool) -> None:
        """Threads get here in any order, so `number` says which checkpoint is the latest."""
        with self._lock:
            if not cancellable:
                self.unwritten["is_cancellable"] = False
            if number > self._latest_save:
                self._latest_save = number
                self.unwritten |= {"checkpoint": checkpoint, "checkpoint_round": checkpoint_round}
            else:
                payloads.discard(checkpoint)
            self._write(transitions.renew)

    def save_arguments(self, arguments: Payload) -> None:
        self._write(lambda job: replace(job, arguments=arguments))

    def note_mailbox(self) -> None:
        """So that the job's end drops its signals."""
        if not self.record.has_mailbox:
            with self._lock:
                self.unwritten["has_mailbox"] = True

    def note_listings(self, listings: dict[str, tuple[str, str]]) -> None:
        with self._lock:
            self.unwritten["listings"] = listings

    def note_grants(self, grants: dict[str, str]) -> None:
        if grants != self.record.grants:
            with self._lock:
                self.unwritten["grants"] = dict(grants)

    def note_warnings(self, warnings: Iterable[str]) -> None:
        """Beside those of earlier runs."""
        with self._lock:
            known = self.unwritten.get("warning") or self.record.warning or ""
            if new := [each for each in dict.fromkeys(warnings) if each not in known]:
                self.unwritten["warning"] = storable(" ".join([known, *new]).lstrip())

    def end(self, outcome: Transition) -> None:
        for pause in PAUSES_BEFORE_GIVING_UP:
            try:
                return self._write(outcome)
            except Exception as error:
                if not aws.is_transient(error):
                    raise
            time.sleep(pause)
        return self._write(outcome)

    def _beat(self) -> None:
        with self._lock, outside_work():
            try:
                if self.unwritten or self.record.check_at - clock.now() < RENEW_WITH_LEFT:
                    self._write(transitions.renew)
                else:
                    self._see(self._store.get(self.record.owner, self.record.id, self.record.is_kits))
            except UnknownJob:
                self._lose()
            except Exception as error:
                report("job lease not renewed", error=error, **self.record.log_fields)
                # From now on the sweep may give the job to another worker.
                if clock.now() >= self.record.check_at:
                    self._lose()

    def _write(self, transition: Transition) -> None:
        before: Record | None = None

        def if_held(job: Record) -> Record:
            nonlocal before
            before = job if job.is_held_by(self._holder) else None
            return transition(replace(job, **self.unwritten)) if before else job

        with self._lock, outside_work():
            self._see(self._store.change(self.record, if_held))
            if before:
                self.unwritten = {}
                if before.checkpoint != self.record.checkpoint:
                    payloads.discard(before.checkpoint)

    def _see(self, record: Record) -> None:
        self.record = record
        if not self.held:
            self._lose()

    def _lose(self) -> None:
        self.is_lost = True
        self.stop.set()
        self._on_lost()
