"""The SDK's server with `User` injected, tools guarded, and errors that are safe to show."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar, Unpack

from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.lowlevel.server import LifespanResultT
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedResourceError
from mcp.server.mcpserver.prompts import Prompt
from mcp.server.mcpserver.resources import Resource as DeclaredResource
from mcp.server.request_state import RequestStateSecurity
from mcp.shared.exceptions import MCPError
from mcp_types import (
    CallToolResult,
    CompletionArgument,
    GetPromptResult,
    InputRequiredResult,
    PromptReference,
    Resource,
    ResourceTemplate,
    ResourceTemplateReference,
    Tool,
)
from mcp_types import Prompt as ListedPrompt
from pydantic import AnyUrl
from starlette.applications import Starlette

from lamplit.core.caller import Caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.work import current_work
from lamplit.server.access import Access, Guards, Kind, admitted
from lamplit.server.errors import error_result, for_the_caller, prompt_error, protocol_error, resource_error
from lamplit.server.injection import USER, inject, refuse_uninjected
from lamplit.server.middleware import admit_anyone, explain_errors, only_while_traced
from lamplit.server.porting import refuse_foreign_options, warn_of_a_positional_title
from lamplit.server.request_state import SharedKey
from lamplit.server.results.sending import keep_a_resource_to_its_type, with_warning
from lamplit.server.sdk import OpenTelemetryMiddleware, SdkServer
from lamplit.server.serialised import reply_to
from lamplit.server.tools import Result, ToolOptions, Tools
from lamplit.server.unknown_arguments import refuse_unknown_query
from lamplit.storage import Table
from lamplit.telemetry import quieten_libraries

F = TypeVar("F", bound=Callable[..., Any])
Reference = PromptReference | ResourceTemplateReference


class Server(SdkServer[LifespanResultT]):
    def __init__(self, name: str | None, *args: Any, public: bool, table: Table, **options: Any) -> None:
        refuse_foreign_options(options)
        warn_of_a_positional_title(args)
        self.public = public
        self.table = table
        for tool in options.get("tools") or ():
            refuse_uninjected(tool.fn, "@app.tool()")
        for resource in options.get("resources") or ():
            keep_a_resource_to_its_type(resource)
        defaults: dict[str, Any] = {
            "log_level": None,  # The root logger is Lambda's, or the app's own.
            "subscriptions": False,  # A listening client would hold an invocation until its time-out.
            "request_state_security": RequestStateSecurity(codec=SharedKey()),
        }
        super().__init__(name or "mcp-server", *args, **defaults | options)
        self.lowlevel.get_tool_input_schema = self._tools.schema_for_headers
        quieten_libraries()
        self.middleware[:] = [
            *([admit_anyone] if public and not self.settings.auth else []),
            explain_errors,
            *(only_while_traced(it) if isinstance(it, OpenTelemetryMiddleware) else it for it in self.middleware),
        ]
        self._kits_middleware = [it for it in self.middleware if it not in (options.get("middleware") or ())]

    @cached_property
    def _tools(self) -> Tools:
        """Made on first use, because the SDK's constructor already adds its extensions' tools."""
        return Tools(self.tool_manager, self._guards, self.table)

    @cached_property
    def _guards(self) -> Guards:
        return Guards(self.lowlevel)

    @property
    def scopes(self) -> list[str]:
        """Every scope that some tool, resource or prompt requires."""
        return self._guards.scopes

    @property
    def groups(self) -> list[str]:
        """Every group that some tool, resource or prompt admits."""
        return self._guards.groups

    # Declaring

    def tool(self, *args: Any, **options: Unpack[ToolOptions]) -> Callable[[F], F]:
        """The SDK's decorator, with `scopes`, `groups`, `limit` and `visibility` added, and `User` injected."""
        if args and callable(args[0]):
            raise TypeError("Write @app.tool(), with the parentheses. Without a decorator, write app.add_tool(fn).")
        return declaring(lambda fn: self.add_tool(fn, *args, **options))

    def add_tool(self, fn: Callable[..., Any], *args: Any, **options: Any) -> None:
        refuse_foreign_options(options)
        self._tools.add(fn, *args, **options)

    def custom_route(
        self, path: str, methods: list[str], name: str | None = None, include_in_schema: bool = True
    ) -> Callable[[F], F]:
        """The SDK's decorator, with the return type that a project's strict mypy needs."""
        decorator: Callable[[F], F] = super().custom_route(path, methods, name, include_in_schema)
        return decorator

    def resource(
        self, uri: str, *, scopes: Sequence[str] = (), groups: Sequence[str] | None = None, **options: Any
    ) -> Callable[[F], F]:
        refuse_foreign_options(options)
        declare, access = super().resource(uri, **options), Access(scopes, admitted(groups))
        self._guards.require("resource", uri, access)

        def guarded(fn: Callable[..., Any]) -> None:
            declare(inject(fn, USER, first=access.check if access else None))
            for template in self.resource_manager.list_templates():
                if template.uri_template == uri:
                    keep_a_resource_to_its_type(template)

        return declaring(guarded)

    def add_resource(self, resource: DeclaredResource) -> None:
        keep_a_resource_to_its_type(resource)
        super().add_resource(resource)

    def prompt(
        self,
        name: str | None = None,
        *args: Any,
        scopes: Sequence[str] = (),
        groups: Sequence[str] | None = None,
        **options: Any,
    ) -> Callable[[F], F]:
        refuse_foreign_options(options)
        declare, access = super().prompt(name, *args, **options), Access(scopes, admitted(groups))

        def guarded(fn: Callable[..., Any]) -> None:
            self._guards.require("prompt", name or fn.__name__, access)
            declare(inject(fn, USER, first=access.check if access else None))

        return declaring(guarded)

    def add_prompt(self, prompt: Prompt) -> None:
        refuse_uninjected(prompt.fn, "@app.prompt()")
        super().add_prompt(prompt)

    def completion(self) -> Callable[[F], F]:
        declare = super().completion()  # type: ignore[no-untyped-call]
        return declaring(lambda fn: declare(_guarded_completion(inject(fn, USER), self._check_completion)))

    def _check_completion(self, about: Reference, argument: str) -> None:
        """It is guarded like what it completes. A handler may not look at that, so a made-up one needs every guard."""
        arguments: dict[tuple[Kind, str], list[str]] = {}
        for prompt in self.prompt_manager.list_prompts():
            arguments["prompt", prompt.name] = [each.name for each in prompt.arguments or ()]
        for template in self.resource_manager.list_templates():
            arguments["resource", template.uri_template] = template.parsed_template.variable_names
        named: tuple[Kind, str] = (
            ("prompt", about.name) if isinstance(about, PromptReference) else ("resource", about.uri)
        )
        for each in [named] if argument in arguments.get(named, ()) else [named, *arguments]:
            self._guards.check(*each)

    # Listing

    async def list_tools(self) -> list[Tool]:
        return [it for it in await super().list_tools() if self._guards.is_listed("tool", it.name)]

    async def list_resources(self) -> list[Resource]:
        return [it for it in await super().list_resources() if self._guards.is_listed("resource", it.uri)]

    async def list_resource_templates(self) -> list[ResourceTemplate]:
        templates = await super().list_resource_templates()
        return [it for it in templates if self._guards.is_listed("resource", it.uri_template)]

    async def list_prompts(self) -> list[ListedPrompt]:
        return [it for it in await super().list_prompts() if self._guards.is_listed("prompt", it.name)]

    # Serving

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[LifespanResultT, Any] | None = None
    ) -> Result:
        return await self._tools.call(name, arguments, lambda: context or Context(mcp_server=self))

    async def answer_tool_call(
        self, name: str, arguments: dict[str, Any], request: object, context: Callable[[], Context[Any, Any]]
    ) -> Result:
        if work := current_work.get():
            work.warnings = []
        earlier_changes = len(work.changes) if work else 0  # Middleware's.
        try:
            self._tools.refuse_unknown_arguments(name, arguments)
            if (reply := reply_to(request)) and not self._reads_results_of(name):
                result = await self._tools.call(name, arguments, context, reply)
            else:
                result = await self.call_tool(name, arguments, context())
        except ToolError as error:
            return error_result(error)
        finally:
            if work and (caller := work.caller) and caller.missing_scopes:
                may_be_repeated = len(work.changes) == earlier_changes and self._repeats_nothing_elsewhere(name, caller)
                caller.missing_scopes = caller.missing_scopes if may_be_repeated else ()
        if isinstance(result, CallToolResult) and work and work.warnings:
            return with_warning(result, work.warning, self.tool_manager.get_tool(name))
        return result

    def _repeats_nothing_elsewhere(self, name: str, caller: Caller) -> bool:
        """After a step-up the client calls again. So the tool must not have begun, or must say that it is harmless."""
        if name in self._tools.checking_access_first:
            return True
        hints = (tool := self.tool_manager.get_tool(name)) and tool.annotations
        has_begun = bool(caller.user and caller.user.scopes.issuperset(self._guards.scopes_of("tool", name)))
        return not has_begun or bool(hints and (hints.read_only_hint or hints.idempotent_hint))

    def _reads_results_of(self, tool: str) -> bool:
        """Whether any code would meet this tool's result between here and the transport."""
        return (
            self.middleware != self._kits_middleware
            or getattr(self.call_tool, "__func__", None) is not Server.call_tool
        )

    async def read_resource(
        self, uri: AnyUrl | str, context: Context[LifespanResultT, Any] | None = None
    ) -> Iterable[ReadResourceContents] | InputRequiredResult:
        _hide_earlier_answers(context)
        if "?" in str(uri) and all(str(uri) != each.uri for each in self.resource_manager.list_resources()):
            refuse_unknown_query(str(uri), self.resource_manager.list_templates())
        try:
            return await super().read_resource(uri, context)
        except UnexpectedResourceError as error:
            raise resource_error(error, str(uri), self.resource_manager.list_templates()) from None

    async def get_prompt(
        self, name: str, arguments: dict[str, Any] | None = None, context: Context[LifespanResultT, Any] | None = None
    ) -> GetPromptResult | InputRequiredResult:
        _hide_earlier_answers(context)
        try:
            return await super().get_prompt(name, arguments, context)
        except ValueError as error:
            raise prompt_error(error, self.prompt_manager.list_prompts()) from None

    def streamable_http_app(self, **options: Any) -> Starlette:
        self._refuse_without_sign_in()
        return super().streamable_http_app(**options)

    def sse_app(self, **options: Any) -> Starlette:
        self._refuse_without_sign_in()
        return super().sse_app(**options)

    def _refuse_without_sign_in(self) -> None:
        if not self.public and not self.settings.auth:
            raise ConfigurationError(
                "The SDK's own web servers would not check tokens. Serve app.asgi(), or write App(..., public=True)."
            )


def declaring(declare: Callable[[Callable[..., Any]], object]) -> Callable[[F], F]:
    """A decorator that leaves the function as it is, so that it stays callable from tests and other code."""

    def decorator(fn: F) -> F:
        declare(fn)
        return fn

    return decorator


def _hide_earlier_answers(context: Context[Any, Any] | None) -> None:
    if context and context.request_state and (work := current_work.get()):
        work.hidden_from_logs.append(context.request_state)


def _guarded_completion(complete: Callable[..., Any], check: Callable[[Reference, str], None]) -> Callable[..., Any]:
    """The SDK would log a completion's crash in a line of its own, and give the caller no request id."""

    async def guarded(about: Reference, argument: CompletionArgument, *args: Any) -> Any:
        try:
            check(about, argument.name)
            return await complete(about, argument, *args)
        except MCPError:
            raise
        except Exception as error:
            raise protocol_error(for_the_caller(error)) from None

    return guarded
