"""The work of one run of a job."""

import hashlib

from lamplit.core.work import Work
from lamplit.jobs.lease import Lease
from lamplit.jobs.store import still_held


class LeasedWork(Work):
    """It is over as soon as the job is no longer this worker's."""

    def __init__(self, lease: Lease, seconds: float) -> None:
        super().__init__(seconds)
        self._lease = lease
        self._first_checkpoint = lease.record.checkpoint
        self.fence = still_held(lease.record)
        self.laps = lease.record.laps
        self.grants = dict(lease.record.grants)

    @property
    def is_a_lap(self) -> bool:
        return self.has_changed_what_it_read and self._lease.record.checkpoint == self._first_checkpoint

    def keeps_to(self, connection: str, grant: str) -> bool:
        is_the_first = super().keeps_to(connection, grant)
        self._lease.note_grants(self.grants)
        return is_the_first

    def note_passing(self, wait: str) -> None:
        self.waits_passed.add(hashlib.sha256(wait.encode()).hexdigest()[:8])

    def note_new_checkpoint(self) -> None:
        self.waits_passed.clear()
        self._lease.note_listings(dict(self._listings))

    def go_on_from(self, step: str) -> None:
        """The checkpoint may let this run skip a listing, which must not make its next spend look like a new one."""
        self.step = step
        for kind, listing in self._lease.record.listings.items():
            self._listings.setdefault(kind, listing)

    def cut_off(self) -> None:
        super().cut_off()
        self._lease.stop.set()

    def is_over(self) -> bool:
        return super().is_over() or not self._lease.is_good()
