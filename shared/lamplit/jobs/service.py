"""`app.jobs`: the app's job types, and the current user's jobs."""

from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from lamplit import clock
from lamplit.core.acting import acts_for_another_user
from lamplit.core.caller import current_caller, current_user, require_user
from lamplit.core.refusals import Refusal, WorkEnded
from lamplit.core.sharing import owner_for
from lamplit.core.work import current_work, outside_work
from lamplit.files import File
from lamplit.files.links import Linkable
from lamplit.jobs import downloads, payloads, questions, queue, signals, transitions
from lamplit.jobs.config import DAY, MAX_LIFETIME, JobConfig
from lamplit.jobs.info import STATUS, JobInfo, JobList, describe, poll_seconds
from lamplit.jobs.job_type import JobType, JobTypes
from lamplit.jobs.kit_jobs import KitJobs
from lamplit.jobs.record import JOB_ID, Answer, Record, State, new_id
from lamplit.jobs.store import JOBS, NoFreeSlot, Store
from lamplit.server.access import Access
from lamplit.telemetry import report

if TYPE_CHECKING:
    from lamplit.jobs.schedules import Schedules

PAGE_SIZE = 20


class Jobs:
    """Another user's job behaves like one that does not exist: the methods that take an id raise `ToolError`.

    They also refuse a caller who lacks the groups or scopes of the job's own tool, or has left the job's team.
    """

    def __init__(self, store: Store, config: JobConfig, team_claims: Set[str]) -> None:
        self._team_claims = team_claims
        self.store = store
        self.config = config
        self.types = JobTypes()
        self.kit = KitJobs(store, self.types.kits)
        self.before_submit: list[Callable[[str, str, bytes, object], None]] = []
        """Each gets the `pk` and `sk` that a job will have, and its arguments as stored and as its tool got them."""
        self.before_save: list[Callable[[str, str, object], None]] = []
        """Each gets a job's `pk` and `sk`, and the checkpoint that it is about to store, paired with its JSON."""
        self.before_signal: list[Callable[[object], None]] = []
        """Each gets the payload that is about to be sent."""
        self.before_run: list[Callable[[dict[str, Any]], None]] = []
        """Each gets the arguments that a job's function is about to be called with."""

    @cached_property
    def schedules(self) -> "Schedules":
        from lamplit.jobs.schedules import Schedules  # An app with no schedule loads no cron library.

        return Schedules(self.store.table, self.kit)

    def start_due_schedules(self) -> int:
        """Returns how many schedules met an error."""
        return self.schedules.start_due() if "schedules" in vars(self) else 0

    # For the app's own tools and jobs

    def get(self, job_id: str) -> JobInfo:
        return describe(self.find(job_id))

    def page(self, cursor: str | None = None) -> JobList:
        """Newest first. Without sign-in there is no list, because an id is then all that protects a job."""
        if cursor and not JOB_ID.fullmatch(cursor):
            message = "This is not a cursor from an earlier page. Leave it out to start from the newest."
            raise Refusal(message, "invalid_arguments")
        found = self.store.newest(require_user().key, cursor, PAGE_SIZE + 1)
        jobs = [describe(job, brief=True) for job in found[:PAGE_SIZE] if not self._refusal(job)]
        return JobList(jobs=jobs, next_cursor=found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None)

    def running(self) -> int:
        """How many jobs count against `config.limit`: the unfinished ones, but for those that wait for a signal."""
        return self.store.running(current_caller().owner)

    def file(self, job_id: str, *, max_bytes: int | None = None) -> File:
        """The file that an earlier job returned."""
        job = self.find(job_id)
        if job.file is None:
            raise Refusal(f"That {self.config.noun} has no file. Its status is {STATUS[job.state]}.", "no_file")
        if max_bytes is not None and job.file.size > max_bytes:
            raise Refusal(
                f"That file has {job.file.size:,} bytes, and the most for this is {max_bytes:,}.", "too_large"
            )
        return job.file.read()

    def signal(self, key: str, name: str, payload: Any = None) -> None:
        """Give `payload` to the `wait_for(name)` of the job with this `job.key`, now or when it gets there.

        It needs no caller, so check first who sent it. Only the first signal of a name counts.
        """
        for check in self.before_signal:
            check(payload)
        signals.send(self.store, key, name, payload)

    # For the job tools and the Tasks extension

    def find(self, job_id: str) -> Record:
        job = self.store.get(current_caller().owner, job_id)
        if refusal := self._refusal(job):
            raise refusal
        # The sweep does this too, but it runs in the worker, and the worker may be what is broken.
        return self.store.change(job, transitions.catch_up) if transitions.is_overdue(job) else job

    def find_linked(self, locator: bytes) -> list[Linkable]:
        return downloads.find(self.store, locator)

    def submit(self, job_type: JobType, arguments: bytes, values: object) -> Record:
        try:
            job = self._create(job_type, arguments, values)
        except NoFreeSlot as full:
            raise self._at_the_limit(full.running, job_type) from None
        try:
            queue.send(job)
        except Exception as error:
            report("job not queued", error=error, **job.log_fields)
            # If the table is down too, the job stands as it was created, and the sweep will queue it.
            with suppress(Exception), outside_work():
                job = self.store.change(job, transitions.fail_unsent)
            if job.state is State.FAILED:
                raise Refusal(job.error or "", "unavailable") from None
        return job

    def cancel(self, job_id: str) -> Record:
        return self.store.change(self.find(job_id), transitions.cancel_unless_too_late)

    def answer(self, job: Record, answers: Mapping[str, Answer]) -> Record:
        """Answers to questions that are not open are ignored."""
        questions.check_answers(job, answers)
        return self.store.change(job, partial(transitions.answer, answers=answers))

    def _refusal(self, job: Record) -> Refusal | None:
        """By today's guards of the job's tool. If a deploy has removed the tool, by those that it had."""
        if not job.teams.items() <= self._teams(job.teams).items():
            return Refusal(f"That {self.config.noun} was started in a team that you are no longer in.", "forbidden")
        job_type = self.types.get(job.tool)
        return (job_type.access if job_type else Access(job.scopes, job.groups)).refusal()

    def _teams(self, claims: Iterable[str]) -> dict[str, str]:
        """The caller's team under each of these claims that names one."""
        teams = {}
        for claim in claims:
            with suppress(Refusal):
                teams[claim] = owner_for(claim)
        return teams

    def _create(self, job_type: JobType, arguments: bytes, values: object) -> Record:
        job = self._new(job_type, arguments)
        try:
            for prepare in self.before_submit:
                prepare(JOBS + job.owner, job.id, arguments, values)
            return self.store.create(job, len(arguments), job_type.limit)
        except (NoFreeSlot, Refusal) as refusal:
            if not isinstance(refusal, WorkEnded):  # That one can stop the second try of a write that had worked.
                payloads.discard(job.arguments)
            raise

    def _new(self, job_type: JobType, arguments: bytes) -> Record:
        caller, work, job_id, now = current_caller(), current_work.get(), new_id(), clock.now()
        verified_at = caller.verified_at if caller.user else None
        rights_end = (verified_at or now) + MAX_LIFETIME
        if rights_end <= now:
            raise Refusal(
                f"Jobs act for a user for {MAX_LIFETIME // DAY} days at most after the call that started the first "
                "of them. The user must start this one again.",
                "rights_expired",
            )
        if payloads.is_large(arguments):
            # Only the transaction decides. This saves uploading what no record would lead the sweep to.
            self.store.check_room(caller.owner, len(arguments), job_type.limit)
        return Record(
            owner=caller.owner,
            id=job_id,
            tool=job_type.name,
            user=caller.user,
            verified_at=verified_at,
            server_url=caller.server_url,
            arguments=payloads.store(job_id, arguments),
            scopes=tuple(job_type.access.scopes),
            groups=tuple(job_type.access.groups),
            teams=self._teams(self._team_claims),
            grants=dict(work.grants) if work and not acts_for_another_user() else {},
            has_cleanup=job_type.cleanup is not None,
            # Once it is cancelled, its slot is free while the worker still waits for its last checkpoint.
            tenant=caller.owner if job_type.cleanup else None,
            attempts=job_type.attempts,
            estimate=job_type.estimate,
            keep=self.config.keep,
            created_at=now,
            updated_at=now,
            run_at=now,
            check_at=now + transitions.PATIENCE,
            deadline=min(now + job_type.deadline, rights_end),
        )

    def _at_the_limit(self, running: int, job_type: JobType) -> Refusal:
        who = "You have" if current_user() else "This server has"
        wait = max(poll_seconds(job_type.estimate), 5)
        return Refusal(
            f"{who} {running} {self.config.noun}{'' if running == 1 else 's'} running, and the limit is "
            f"{self.config.limit}. Try again in {wait} seconds, or cancel one with {self.config.tool_names.cancel}.",
            "job_limit",
        )
