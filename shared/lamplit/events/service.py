"""`app.events`: an app's kinds of event, and the jobs that deliver them."""

from collections.abc import Set
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

from anyio.to_thread import run_sync
from mcp.server.lowlevel.server import Server

from lamplit import clock
from lamplit.core.caller import Caller, current_user
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.events.event import MIN_TTL, Event, EventOptions, Occurrence
from lamplit.events.job_finished import JobFinished, job_finished
from lamplit.events.protocol import Methods
from lamplit.events.subscriptions import Key, Subscription, Subscriptions
from lamplit.jobs import Job, Jobs
from lamplit.jobs.config import DAY
from lamplit.jobs.info import STATUS
from lamplit.server.access import Guards
from lamplit.storage import Table
from lamplit.storage.model_versions import Model

if TYPE_CHECKING:
    from lamplit.events.network import Network
    from lamplit.events.subscribing import Subscribing

PAGE_SIZE = 250
"""Subscribers for each job. Each takes a socket, of Lambda's 1,024, and a place in a checkpoint of 32 KB."""

_DELIVER = "events.deliver"
# Longer than any job lasts, so that none of its runs can repeat an event.
_REMEMBERED = 32 * DAY
# These are for faults of AWS and of the worker. A subscriber's own do not count.
_ATTEMPTS = 10


class Events:
    """What sends is imported on first use, so that a cold start does not pay for it."""

    def __init__(self, server: Server[Any], guards: Guards, table: Table, jobs: Jobs, team_claims: Set[str]) -> None:
        self._guards = guards
        self._table = table
        self._jobs = jobs
        self._team_claims = team_claims
        self._subscriptions = Subscriptions(table)
        self._job_finished = job_finished(jobs, self._publish)
        self._kinds: dict[str, Event[Any]] = {self._job_finished.name: self._job_finished}
        Methods(self._offered, self._subscribing, self._tell_if_its_job_has_ended, guards).add_to(server)
        jobs.kit.define(_DELIVER, self._deliver, attempts=_ATTEMPTS, timeout=120, keep=_REMEMBERED)
        jobs.kit.after_each_job("events.job_finished", self._tell_of_job, attempts=_ATTEMPTS)

    @cached_property
    def network(self) -> "Network":
        from lamplit.events.network import Network

        return Network()

    def add(self, name: str, model: type[Model], **options: Unpack[EventOptions]) -> Event[Model]:
        event = Event(self._publish, name, model, **options)
        if self._kinds.setdefault(name, event) is not event:
            raise ConfigurationError(f"There is already an event called {name!r}. Give yours another name.")
        self._guards.require("event", name, event.access)
        return event

    def _offered(self) -> dict[str, Event[Any]]:
        return {name: it for name, it in self._kinds.items() if it is not self._job_finished or self._jobs.types}

    def _subscribing(self) -> "Subscribing":
        from lamplit.events.subscribing import Subscribing

        return Subscribing(self._table, self.network, self._team_claims)

    def _publish(self, occurrence: Occurrence, after: Key | None = None, only: Subscription | None = None) -> None:
        """A private event's job is its user's, so that an erase takes it too."""
        user = current_user()
        self._jobs.kit.start(
            _DELIVER,
            {
                "occurrence": occurrence.model_dump(mode="json"),
                "after": after and list(after),
                "only": only and list(only.key),
            },
            once=f"{occurrence.id}#{after}#{only and (only.key, only.terms.since)}",
            caller=Caller(user) if user and user.key == occurrence.audience else None,
            tenant=user.key if user else occurrence.audience,
        )

    async def _deliver(
        self, occurrence: Occurrence, after: tuple[str, str] | None, only: tuple[str, str] | None, job: Job
    ) -> None:
        from lamplit.events.delivery import PAUSES, Round

        if (event := self._kinds.get(occurrence.name)) is None:
            # The API function may be deployed first, or a rollback undone. It waits until the job's deadline.
            job.continue_later(min(max(clock.now() - occurrence.at, PAUSES[0]), PAUSES[-1]))
        if saved := job.checkpoint:
            failures, number = {Key(owner, id): failed for owner, id, failed in saved["left"]}, saved["round"]
        else:
            keys = [Key(*only)] if only else await run_sync(self._page, occurrence, Key(*after) if after else None)
            failures, number = dict.fromkeys(keys, 0), 0
        await Round(self._subscriptions, self.network, event, occurrence).run(failures, number, job)

    def _page(self, occurrence: Occurrence, after: Key | None) -> list[Key]:
        """The next page's job is started first, so that it waits for nobody on this one."""
        keys = self._subscriptions.listed(occurrence.audience, occurrence.name, after=after, limit=PAGE_SIZE + 1)
        if len(keys) > PAGE_SIZE:
            self._publish(occurrence, after=keys[PAGE_SIZE - 1])
        return keys[:PAGE_SIZE]

    def _tell_of_job(self, id: str, tool: str, status: str) -> None:
        # A query's limit also counts expired entries, which can stay for days.
        if (user := current_user()) and self._subscriptions.listed(user.key, self._job_finished.name, limit=PAGE_SIZE):
            _emit_ending(self._job_finished, id, tool, status)

    def _tell_if_its_job_has_ended(self, subscription: Subscription) -> None:
        """A client learns a job's id only once the job is under way, so its subscription can come too late."""
        terms = subscription.terms
        is_new = clock.now() < terms.since + MIN_TTL.total_seconds()  # Also if the first request is being repeated.
        if not (is_new and terms.event == self._job_finished.name and "id" in terms.filters):
            return
        try:
            job = self._jobs.find(terms.filters["id"])
        except Refusal:
            return
        if job.finished:
            for_it_alone = job_finished(self._jobs, partial(self._publish, only=subscription))
            _emit_ending(for_it_alone, job.id, job.tool, STATUS[job.state])


def _emit_ending(event: Event[JobFinished], id: str, tool: str, status: str) -> None:
    event.emit(JobFinished.model_validate({"id": id, "tool": tool, "status": status}), key=id)
