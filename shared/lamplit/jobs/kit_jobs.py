"""Jobs that the kit starts for its own features. They have no tool, take no slot, and no user sees them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import to_json

from lamplit import clock
from lamplit.core.caller import APP, Caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.core.settings import settings
from lamplit.jobs import transitions
from lamplit.jobs.config import DAY
from lamplit.jobs.info import STATUS
from lamplit.jobs.job_type import JobType
from lamplit.jobs.record import ID_LENGTH, Payload, Record, new_id
from lamplit.jobs.store import Store

# Arguments stay in the record, which saves a call to the bucket. An item can take 400 KB.
MAX_ARGUMENT_BYTES = 350_000


class KitJobs:
    def __init__(self, store: Store, types: dict[str, JobType]) -> None:
        self._store = store
        self._types = types
        self._keep: dict[str, float] = {}

    def define(self, name: str, fn: Callable[..., Any], *, keep: float = DAY, **options: Any) -> None:
        """`options` are those of `JobType`. `keep` is how long a finished job's record stays."""
        if name in self._types:
            raise ConfigurationError(f"{name!r} is declared twice. Give one of them another name.")
        self._types[name], self._keep[name] = JobType(name, fn, **options), keep

    def start(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        once: str | None = None,
        caller: Caller | None = None,
        delay: float = 0,
        tenant: str | None = None,
    ) -> str:
        """Returns the job's id. When this returns, the job will run.

        Args:
            once: Starting a job of this name with the same text again does nothing, while its record is kept.
            caller: Whom the job acts for, and is erased with. By default it is the app itself.
            tenant: The owner whose share of the queue it takes, if any number of these can pile up.
        """
        job = replace(self._new(name, arguments, once, caller, delay), tenant=tenant)
        self._store.create_kits(job)
        return job.id

    def after_each_job(self, name: str, fn: Callable[..., Any], **options: Any) -> None:
        """Run `fn(id, tool, status)` as a job, for the same user, whenever a user's job ends."""
        self.define(name, fn, **options)
        self._store.sequels.append(partial(self._sequel, name))

    def _sequel(self, name: str, before: Record, after: Record) -> Record:
        ending = {"id": after.id, "tool": after.tool, "status": STATUS[after.state]}
        return self._new(name, ending, after.id, before.caller(), 0)  # Only `before` still has the user.

    def _new(
        self, name: str, arguments: Mapping[str, Any], once: str | None, caller: Caller | None, delay: float
    ) -> Record:
        job_type, now = self._types[name], clock.now()
        text = job_type.arguments.pack(arguments, {}, {}).decode()
        if (size := len(to_json(text))) > MAX_ARGUMENT_BYTES:
            raise Refusal(f"That takes {size:,} bytes to store, and the most is {MAX_ARGUMENT_BYTES:,}.", "too_large")
        return Record(
            owner=caller.owner if caller and not caller.is_the_app else APP,
            id=new_id() if once is None else _id_for(name, once),
            tool=name,
            is_kits=True,
            user=caller.user if caller else None,
            verified_at=caller.verified_at if caller and caller.user else None,
            server_url=caller.server_url if caller else None,
            arguments=Payload(text),
            has_cleanup=job_type.cleanup is not None,
            attempts=job_type.attempts,
            estimate=job_type.estimate,
            keep=self._keep[name],
            created_at=now,
            updated_at=now,
            run_at=now + delay,
            check_at=transitions.check_time(now + delay),
            deadline=now + delay + job_type.deadline,
        )


def _id_for(name: str, once: str) -> str:
    """The table's name is part of it, so that two stacks never give an outside service the same `job.key`."""
    return hashlib.sha256(json.dumps([settings().table, name, once]).encode()).hexdigest()[:ID_LENGTH]
