"""Jobs as plain tools, which every client can use."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Annotated, Any

import anyio.to_thread
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations
from pydantic import Field
from pydantic_core import to_json

from lamplit.core.blanks import is_blank
from lamplit.core.refusals import Refusal
from lamplit.jobs.config import MAX_WAIT
from lamplit.jobs.info import JobInfo, JobList
from lamplit.jobs.job_type import JobType
from lamplit.jobs.record import Record
from lamplit.jobs.replies import tool_result
from lamplit.jobs.service import Jobs
from lamplit.jobs.tasks import takes_tasks
from lamplit.jobs.waiting import until_settled
from lamplit.server.access import Access
from lamplit.server.tools import Result, Tools

JobResult = Annotated[CallToolResult, JobInfo]

FROM_A_VIEW = "lamplit/fromView"
"""The key in a call's `_meta` by which the view client marks its calls."""


class JobTools:
    def __init__(self, tools: Tools, jobs: Jobs, *, can_list: bool) -> None:
        self._tools = tools
        self._jobs = jobs
        self._can_list = can_list
        self._noun = jobs.config.noun
        self._names = jobs.config.tool_names

    def add(self, fn: Callable[..., Any], name: str, **options: Any) -> None:
        """List a job's own tool, and those of the shared tools that it is the first to need."""
        if options.get("limit") is not None:
            options["limit"] = self._tools.rate_limit(name, options["limit"])
        ours = {field.name: options.pop(field.name) for field in fields(JobType) if field.name in options}
        job_type = JobType(name, fn, Access(options.get("scopes", ()), options.get("groups", ())), **ours)
        about = options.pop("description", None) or inspect.getdoc(fn) or ""
        how = f"Returns at once with an id. Call {self._names.get} with that id to get the result."
        if job_type.wait:
            how = f"Waits up to {job_type.wait:g} s for the result. After that, call {self._names.get} with the id."
        tool = self._tools.add(job_type.as_tool(), description=f"{about}\n\n{how}".lstrip(), **options)
        job_type = replace(job_type, parse=tool.fn_metadata.pre_parse_json)
        self._tools.run_with(tool, partial(self._submit, tool, job_type))

        earlier = self._jobs.types.values()
        if not earlier:
            self._add_shared_tools()
        if job_type.asks and not any(each.asks for each in earlier):
            self._add_answer_tool()
        self._jobs.types[name] = job_type

    async def _submit(self, tool: Tool, job_type: JobType, sent: dict[str, Any], context: Context[Any, Any]) -> Result:
        values = await tool.run(copy.deepcopy(sent), context)  # A validator may change its input.
        if isinstance(values, InputRequiredResult):
            return values
        resolved = {name: values[name] for name in tool.resolved_params}
        job = await anyio.to_thread.run_sync(
            lambda: self._jobs.submit(job_type, job_type.arguments.pack(sent, resolved, values), values)
        )
        return await self._reply(job, job_type.wait if job_type.wait and _is_the_models(context) else 0)

    async def _reply(self, job: Record, wait_seconds: float) -> CallToolResult:
        if wait_seconds:
            job = await until_settled(self._jobs, job, wait_seconds)
        if job.result is None:  # Only a result can be in the bucket.
            return tool_result(job, self._names)
        return await anyio.to_thread.run_sync(tool_result, job, self._names)

    def _add_shared_tools(self) -> None:
        async def get(id: str, wait_seconds: Annotated[float, Field(ge=0)] = 0) -> JobResult:
            return await self._reply(await anyio.to_thread.run_sync(self._jobs.find, id), wait_seconds)

        def cancel(id: str) -> JobResult:
            return tool_result(self._jobs.cancel(id), self._names)

        def list_(cursor: str | None = None) -> Annotated[CallToolResult, JobList]:
            page = self._jobs.page(None if is_blank(cursor) else cursor).model_dump(mode="json", exclude_none=True)
            return CallToolResult(content=[TextContent(text=to_json(page).decode())], structured_content=page)

        self._tools.add(
            get,
            name=self._names.get,
            title=f"Get {self._noun}",
            description=f"Get the status of a {self._noun} by its id. With wait_seconds={MAX_WAIT}, the most, it "
            "returns as soon as it ends or asks. While it is queued or processing, call again. "
            "succeeded comes with the result, and for a file with a fresh download url. "
            "failed comes with the reason in error. succeeded, failed and cancelled are final.",
            annotations=_hints(read_only=True),
        )
        self._tools.add(
            cancel,
            name=self._names.cancel,
            title=f"Cancel {self._noun}",
            description=f"Cancel an unfinished {self._noun} by its id, and discard its work. "
            "One that has already finished, or is too far along to stop, is returned unchanged.",
            annotations=_hints(destructive=True),
        )
        if self._can_list:
            self._tools.add(
                list_,
                name=self._names.list,
                title=f"List {self._noun}s",
                description=f"List the user's recent {self._noun}s, newest first, to find an id or see what is "
                f"running. Pass next_cursor as cursor for older ones. {self._names.get} gives a url or a long result.",
                annotations=_hints(read_only=True),
            )

    def _add_answer_tool(self) -> None:
        def answer(id: str, key: str, answer: dict[str, Any] | None) -> JobResult:
            job = self._jobs.find(id)
            open_keys = [question.key for question in job.questions]
            # Repeating an answer is harmless, but the caller must know that a different one changes nothing.
            if key not in open_keys and (key, answer) not in job.answers.items():
                message = f"No open question has this key. Open questions: {', '.join(open_keys) or 'none'}."
                raise Refusal(message, "unknown_question")
            return tool_result(self._jobs.answer(job, {key: answer}), self._names)

        self._tools.add(
            answer,
            name=self._names.answer,
            title=f"Answer {self._noun}",
            description=f"Answer one question of a {self._noun} whose status is input_required. Ask the user first. "
            "key is the question's key, and answer is an object that fits its schema, or null if the user declines.",
            annotations=_hints(),
        )


def _is_the_models(context: Context[Any, Any]) -> bool:
    """A view, a Tasks client and the app's own code want the job's id at once, and follow it by themselves."""
    try:
        request = context.request_context
    except ValueError:  # From `app.call_tool`.
        return False
    return not takes_tasks(request) and not (request.meta or {}).get(FROM_A_VIEW)


def _hints(*, read_only: bool = False, destructive: bool = False) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=read_only, destructive_hint=destructive, idempotent_hint=True, open_world_hint=False
    )
