"""What is stored about a job."""

import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from lamplit import clock
from lamplit.core.caller import APP, PUBLIC, Caller
from lamplit.core.user import User
from lamplit.files import StoredFile

ID_LENGTH = 45
JOB_ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}")
MAX_TEXT_LENGTH = 2000

JOBS = "jobs#"
KIT_JOBS = "kit-jobs#"


def partition_of(owner: str, job_id: str, is_kits: bool = False) -> str:
    """The kit's jobs are never listed, so each has a partition to itself. The first release does not look there."""
    return f"{KIT_JOBS}{owner}#{job_id}" if is_kits else JOBS + owner


def new_id() -> str:
    """The time, so that ids sort by age, then 128 random bits, so that nobody can guess one."""
    return f"{int(clock.now() * 1e6):013x}{secrets.token_hex(16)}"


def storable(text: str | None) -> str | None:
    """A job's own words, cut short and free of lone surrogates, which a file name can hold and JSON cannot."""
    return None if text is None else text[:MAX_TEXT_LENGTH].encode(errors="replace").decode()


def showable_id(owner: str, job_id: str) -> str:
    """Without sign-in the id is all that protects a job, so logs and downloads show only its start."""
    return job_id[:20] if owner == PUBLIC else job_id


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"  # Between two runs.
    ASKING = "asking"
    SUCCEEDED = "succeeded"
    REFUSED = "refused"  # The body raised ToolError.
    FAILED = "failed"
    CANCELLED = "cancelled"


READY = frozenset({State.QUEUED, State.WAITING})
FINAL = frozenset({State.SUCCEEDED, State.REFUSED, State.FAILED, State.CANCELLED})


@dataclass(frozen=True)
class Payload:
    """A JSON value: its text, or when that is large, its key in the bucket."""

    text: str = ""
    key: str = ""
    size: int = 0
    """Of the object in the bucket."""


@dataclass(frozen=True)
class Question:
    key: str
    message: str
    schema: dict[str, Any]

    @property
    def digest(self) -> str:
        """Stands for all that the user was shown."""
        return hashlib.sha256(json.dumps([self.message, self.schema], sort_keys=True).encode()).hexdigest()[:16]


Answer = dict[str, Any] | None
"""The filled-in form, or None when the user declined."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """One job. Times are epoch seconds. Only `transitions` makes a changed copy."""

    owner: str
    id: str
    tool: str
    user: User | None
    arguments: Payload | None
    verified_at: float | None = None
    """For a job that another job submitted: when the first of the chain was. The user's rights date from then."""
    server_url: str | None = None
    is_kits: bool = False
    """It has no tool and takes no slot. See `kit_jobs`."""
    tenant: str | None = None
    """Whose load it is, if no slot limits that. SQS serves others first while one tenant has a backlog."""

    # Copied from the settings, so that a job can end properly after a deploy has removed its type.
    attempts: int
    estimate: float
    keep: float
    scopes: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    teams: dict[str, str] = field(default_factory=dict)
    has_cleanup: bool | None = None

    state: State = State.QUEUED
    revision: str = ""
    """Random, and new with every write."""
    turn: int = 0
    """Counts the calls for a worker. A message from an earlier turn is ignored."""
    holder: str = ""
    """The lease of the worker that is running the job."""
    failures: int = 0
    """Passing faults in a row."""
    continuations: int = 0
    rounds: int = 0
    """Those of `continuations` that were by `continue_later`. After a question or a wait, the body repeats itself."""
    laps: int = 0
    """See `Work.laps`."""

    created_at: float
    updated_at: float
    run_at: float
    """When this turn should start."""
    check_at: float
    """When the sweep steps in if nothing else has happened. While the job runs, the end of the lease."""
    deadline: float
    time_left: float = 0
    """What remained of the deadline when the job asked its questions, or began to wait for a signal."""
    expires_at: int | None = None
    """Set in the write that frees the slot, so that a job cannot vanish while it holds one."""

    progress: float | None = None
    message: str | None = None
    warning: str | None = None
    """From any of its runs. It becomes the message of a job that succeeds."""
    grants: dict[str, str] = field(default_factory=dict)
    """See `Work.grants`."""
    checkpoint: Payload | None = None
    listings: dict[str, tuple[str, str]] = field(default_factory=dict)
    """What the job had listed when it made that checkpoint. See `Work.note_listing`."""
    checkpoint_round: int = 0
    """`rounds` when the checkpoint took its value. A job that comes back to an earlier value has still moved on."""
    questions: tuple[Question, ...] = ()
    answers: dict[str, Answer] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)
    """The digest of each question that was asked, which its answer is for."""
    awaited: str | None = None
    """The signal that it waits for."""
    is_parked: bool = False
    """It has given up its running slot for that wait."""
    has_mailbox: bool = False
    is_cancellable: bool = True
    """Whether its user can still stop it."""
    result: Payload | None = None
    file: StoredFile | None = None
    error: str | None = None
    gave_up_cleanup: bool = False
    """The checkpoint stays, so that someone can stop the outside work by hand."""

    unknown: dict[str, Any] = field(default_factory=dict)
    """Fields that a later release stored. They are written back as they were."""

    @property
    def key(self) -> str:
        """Stands for the job outside. The id cannot be worked out from it."""
        return hashlib.sha256(self.id.encode()).hexdigest()[:32]

    @property
    def partition(self) -> str:
        return partition_of(self.owner, self.id, self.is_kits)

    @property
    def finished(self) -> bool:
        return self.state in FINAL

    @property
    def needs_cleanup(self) -> bool:
        return self.finished and self.checkpoint is not None and not self.gave_up_cleanup

    @property
    def needs_worker(self) -> bool:
        return self.state in READY or self.needs_cleanup

    @property
    def due_at(self) -> float:
        return min(self.check_at, self.deadline)

    @property
    def log_fields(self) -> dict[str, Any]:
        user = self.user and self.user.subject
        return {"job": showable_id(self.owner, self.id), "tool": self.tool, "user": user, "state": self.state}

    def caller(self) -> Caller:
        return Caller(self.user, self.server_url, self.verified_at or self.created_at, is_the_app=self.owner == APP)

    def is_held_by(self, holder: str) -> bool:
        return self.state is State.RUNNING and self.holder == holder
