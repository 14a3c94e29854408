"""A function declared with `@app.job`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from mcp.server.mcpserver.utilities.context_injection import find_context_parameter
from mcp_types import CallToolResult

from lamplit.core.errors import ConfigurationError
from lamplit.jobs.arguments import Arguments, Parser
from lamplit.jobs.config import DAY, MAX_PERIOD, MAX_TIMEOUT, MAX_WAIT, require_positive
from lamplit.jobs.info import JobInfo
from lamplit.jobs.job import Job
from lamplit.jobs.record import Record
from lamplit.server.access import Access
from lamplit.server.injection import USER, inject
from lamplit.server.quotas import RateLimit
from lamplit.server.results.return_type import ReturnType


@dataclass(frozen=True)
class JobType:
    """Times are in seconds."""

    name: str
    fn: Callable[..., Any]
    access: Access = field(default_factory=Access)
    """Guards the tool, and all that can be done with its jobs."""
    limit: RateLimit | None = None
    """It counts the jobs that were accepted."""
    timeout: float = 600
    """The longest that one run may take."""
    deadline: float = DAY
    """The longest from submission to the end, not counting waits for an answer or a signal."""
    attempts: int = 3
    """How many passing faults in a row end the job."""
    estimate: float = 10
    """How long the job usually takes."""
    wait: float = 0
    """How long the call that submits it waits for its end."""
    asks: bool = False
    """Whether it asks questions. Then the app lists the tool that answers them."""
    requires_tasks: bool = False
    """Whether to refuse clients that do not declare the Tasks extension."""
    cleanup: Callable[[Any], object] | None = None
    """Gets the last checkpoint of a job that was cancelled or failed, to stop outside work."""
    parse: Parser = dict
    """How its tool reads an argument that a client sent as JSON in a string."""

    def __post_init__(self) -> None:
        require_positive("timeout", self.timeout, at_most=MAX_TIMEOUT)
        require_positive("deadline", self.deadline, at_most=MAX_PERIOD)
        require_positive("attempts", self.attempts)
        require_positive("estimate", self.estimate)
        if self.wait:
            require_positive("wait", self.wait, at_most=MAX_WAIT)
        if find_context_parameter(self.fn):
            raise ConfigurationError(f"The job {self.name!r} runs after its request, so it takes a Job, not a Context.")
        if (job := inspect.signature(self.fn).parameters.get("job")) and job.annotation is job.empty:
            raise ConfigurationError(f"Write `job: Job` in {self.name!r}. Without a type, the caller would send it.")
        if inspect.isgeneratorfunction(self.fn) or inspect.isasyncgenfunction(self.fn):
            raise ConfigurationError(f"The job {self.name!r} cannot yield. Call job.progress, and return the result.")

    def as_tool(self) -> Callable[..., Any]:
        """A function with this one's arguments, for the SDK to list and validate. It returns their values."""

        async def tool(**values: Any) -> dict[str, Any]:
            return values

        # `User` stays in, so that a caller who is not signed in is refused before anything is queued.
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(self.fn, eval_str=True).parameters.values()
            if parameter.annotation is not Job
        ]
        returns = Annotated[CallToolResult, JobInfo]
        tool.__signature__ = inspect.Signature(parameters, return_annotation=returns)  # type: ignore[attr-defined]
        tool.__annotations__ = {each.name: each.annotation for each in parameters if each.annotation is not each.empty}
        tool.__name__, tool.__doc__ = self.name, self.fn.__doc__
        return tool

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.name, self.body(None), self.parse)

    @cached_property
    def returns(self) -> ReturnType:
        return ReturnType(self.fn)

    def body(self, job: Job | None) -> Callable[..., Any]:
        return inject(self.fn, {**USER, Job: lambda: job})


class JobTypes(dict[str, JobType]):
    """The app's job types, by their tools' names."""

    def __init__(self) -> None:
        self.kits: dict[str, JobType] = {}
        """Those that have no tool."""

    def of(self, job: Record) -> JobType | None:
        return (self.kits if job.is_kits else self).get(job.tool)
