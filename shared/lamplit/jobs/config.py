"""What an app can set for all of its jobs, and for each kind."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

from lamplit.core.settings import settings
from lamplit.server.tools import ToolOptions

DAY = 24 * 60 * 60
# The bucket's lifecycle rule removes job files after 45 days. These two keep every job inside that.
MAX_PERIOD = 14 * DAY
MAX_LIFETIME = 30 * DAY
# The worker's Timeout in template.yaml.
MAX_TIMEOUT = 15 * 60
# How long a call may wait for a job. The call's own time limit can cut that shorter.
MAX_WAIT = 25


class ToolNames(NamedTuple):
    get: str
    cancel: str
    list: str
    answer: str


@dataclass(frozen=True, kw_only=True)
class JobConfig:
    """Settings for all the jobs of an app. Times are in seconds."""

    limit: int = 5
    """How many unfinished jobs a user may have. In a public app, the whole app."""
    waiting_limit: int = 100
    """How many more may wait for a signal. Past that, a job keeps its place under `limit` while it waits."""
    noun: str = "job"
    """Names the tools: "render" gives get_render, cancel_render, list_renders and answer_render."""
    keep: float = 7 * DAY
    """How long a finished job and its file are kept."""
    answer_within: float = DAY
    """How long a question waits for its answer."""
    max_continuations: int = 1000
    """How often one job may continue later, ask or wait. It stands in for Lambda's loop detection."""
    daily_bytes: int = 10_000_000_000
    """Once a user's jobs have stored this much in a day, as arguments, results and files, they can submit no more."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", self.noun):
            raise ValueError(f"noun must be a short lowercase word such as 'render', not {self.noun!r}")
        require_positive("limit", self.limit)
        require_positive("waiting_limit", self.waiting_limit)
        require_positive("max_continuations", self.max_continuations)
        require_positive("keep", self.keep, at_most=MAX_PERIOD)
        require_positive("answer_within", self.answer_within, at_most=MAX_PERIOD)

    @property
    def tool_names(self) -> ToolNames:
        return ToolNames(f"get_{self.noun}", f"cancel_{self.noun}", f"list_{self.noun}s", f"answer_{self.noun}")


class JobOptions(ToolOptions, total=False):
    """The options of `@app.job`, beside those of any tool. `JobType` describes them and has the defaults."""

    timeout: float
    deadline: float
    attempts: int
    estimate: float
    wait: float
    asks: bool
    requires_tasks: bool
    cleanup: Callable[[Any], object]


class ScheduleOptions(TypedDict, total=False):
    """The options of `@app.schedule` that it shares with a job."""

    timeout: float
    deadline: float
    attempts: int
    cleanup: Callable[[Any], object]


def require_positive(name: str, value: float, at_most: float | None = None) -> None:
    if not value > 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    if at_most is not None and value > at_most:
        raise ValueError(f"{name} must be at most {at_most} seconds, not {value!r}")


def has_sign_in() -> bool:
    """With an issuer, even a public app has sign-in, and so no `public` owner."""
    return bool(settings().issuer)
