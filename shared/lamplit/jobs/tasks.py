"""Jobs as MCP tasks, for clients that declare the Tasks extension. A task's id is its job's id."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import anyio.to_thread
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.extension import Extension, MethodBinding
from mcp.server.mcpserver import require_client_extension
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    CallToolRequestParams,
    CallToolResult,
    ElicitResult,
    RequestParams,
    Result,
    TextContent,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from lamplit import clock
from lamplit.core.work import current_work
from lamplit.jobs.info import poll_seconds, timestamp
from lamplit.jobs.record import Answer, Question, State
from lamplit.jobs.replies import tool_result
from lamplit.jobs.service import Jobs
from lamplit.server.errors import protocol_error
from lamplit.server.sdk import Method

RequestContext = ServerRequestContext[Any, Any]
TaskStatus = Literal["working", "input_required", "completed", "failed", "cancelled"]

TASK_STATUS: dict[State, TaskStatus] = {
    State.QUEUED: "working",
    State.RUNNING: "working",
    State.WAITING: "working",
    State.ASKING: "input_required",
    State.SUCCEEDED: "completed",
    State.REFUSED: "completed",  # The extension keeps `failed` for protocol errors.
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
}


class TaskParams(RequestParams, defer_build=True):
    task_id: str


class UpdateParams(TaskParams):
    input_responses: dict[str, Any]
    """Each is validated only if its question is open, because the others must be ignored."""


class Task(Result, defer_build=True):
    result_type: Literal["complete", "task"] = "complete"
    task_id: str
    status: TaskStatus
    status_message: str | None = None
    created_at: str
    last_updated_at: str
    ttl_ms: int
    poll_interval_ms: int | None = None
    input_requests: dict[str, Any] | None = None
    result: CallToolResult | None = None
    error: dict[str, Any] | None = None


Params = TypeVar("Params", bound=TaskParams)
Reply = TypeVar("Reply", bound=Result)


class Tasks(Extension):
    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def methods(self) -> Sequence[MethodBinding]:
        return [
            self._bind(Method("tasks/get", TaskParams, Task, name_param="taskId"), self._get),
            self._bind(Method("tasks/update", UpdateParams, Result, name_param="taskId"), self._update),
            self._bind(Method("tasks/cancel", TaskParams, Result, name_param="taskId"), self._cancel),
        ]

    async def intercept_tool_call(
        self, params: CallToolRequestParams, ctx: RequestContext, call_next: CallNext
    ) -> HandlerResult:
        job_type = self._jobs.types.get(params.name)
        if job_type is None:
            return await call_next(ctx)
        if job_type.requires_tasks:
            require_client_extension(ctx, self.identifier)
        result = await call_next(ctx)
        # Anything but a queued job, such as a refusal or a question that comes first, is the same for every client.
        if not (takes_tasks(ctx) and isinstance(result, CallToolResult) and not result.is_error):
            return result
        job, work = result.structured_content, current_work.get()
        return Task(
            result_type="task",
            task_id=job["id"],
            status="working",
            status_message=(work and work.warning) or None,
            created_at=job["created_at"],
            last_updated_at=job["created_at"],
            ttl_ms=int(self._jobs.config.keep * 1000),
            poll_interval_ms=poll_seconds(job_type.estimate) * 1000,
        )

    def _get(self, params: TaskParams) -> Task:
        job = self._jobs.find(params.task_id)
        now = clock.now()
        task = Task(
            task_id=job.id,
            status=TASK_STATUS[job.state],
            status_message=job.error or job.message,
            created_at=timestamp(job.created_at),
            last_updated_at=timestamp(job.updated_at),
            # A job is kept from its end, so this grows until then, and never promises more than holds.
            ttl_ms=int(((job.expires_at or now + job.keep) - job.created_at) * 1000),
            poll_interval_ms=None if job.finished else poll_seconds(job.estimate, now - job.created_at) * 1000,
        )
        match job.state:
            case State.ASKING:
                task.input_requests = {question.key: _elicitation(question) for question in job.questions}
            case State.SUCCEEDED:
                task.result = tool_result(job, self._jobs.config.tool_names)
            case State.REFUSED:
                task.result = CallToolResult(content=[TextContent(text=job.error or "")], is_error=True)
            case State.FAILED:
                task.error = {"code": INTERNAL_ERROR, "message": job.error}
        return task

    def _update(self, params: UpdateParams) -> Result:
        job = self._jobs.find(params.task_id)
        open_keys = {question.key for question in job.questions} & params.input_responses.keys()
        self._jobs.answer(job, {key: _answer_in(params.input_responses[key]) for key in open_keys})
        return Result()

    def _cancel(self, params: TaskParams) -> Result:
        self._jobs.cancel(params.task_id)
        return Result()

    def _bind(self, method: Method[Params, Reply], handle: Callable[[Params], Reply]) -> MethodBinding:
        async def handler(ctx: RequestContext, params: Params) -> Reply:
            if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                raise MCPError(METHOD_NOT_FOUND, "Method not found", method.name)
            require_client_extension(ctx, self.identifier)
            try:
                return await anyio.to_thread.run_sync(handle, params)
            except ToolError as error:
                raise protocol_error(error, INVALID_PARAMS) from None

        return method.server_binding(handler)


def takes_tasks(ctx: RequestContext) -> bool:
    capabilities = ctx.session.client_capabilities
    declared = capabilities is not None and Tasks.identifier in (capabilities.extensions or {})
    return declared and ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


def _elicitation(question: Question) -> dict[str, Any]:
    form = {"mode": "form", "message": question.message, "requestedSchema": question.schema}
    return {"method": "elicitation/create", "params": form}


def _answer_in(response: Any) -> Answer:
    try:
        reply = ElicitResult.model_validate(response)
    except ValidationError:
        raise ToolError("A response is an elicitation result: an action and, with accept, the content.") from None
    return (reply.content or {}) if reply.action == "accept" else None
