"""The views of one app, and the two tools through which they all read and save their state."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any

from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel, Field, ValidationError, WithJsonSchema

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, complaints
from lamplit.files.uploads.service import has_an_upload
from lamplit.server.errors import error_result
from lamplit.server.tools import Tools
from lamplit.storage import Table
from lamplit.storage.model_versions import Model
from lamplit.storage.values import Conflict, Saved
from lamplit.views.computed_fields import validated
from lamplit.views.history import SaveId, ViewSaveHistory, history_of
from lamplit.views.large_integers import may_be_rounded, with_exact_integers
from lamplit.views.state import ViewState
from lamplit.views.tool import ViewTool

ViewName = Annotated[str | None, Field(description="The tool that opened the view, if the server has several views.")]
Shape = Annotated[str | None, Field(description="The `shape` that came with the state. Empty, to ask for one.")]


class VersionedState(BaseModel):
    state: dict[str, Any]
    version: int
    shape: str | None = Field(None, exclude_if=lambda shape: shape is None)
    history: ViewSaveHistory | None = Field(None, exclude_if=lambda history: history is None)


class Views:
    def __init__(self, tools: Tools, table: Table) -> None:
        self._tools = tools
        self._table = table
        self._states: dict[str, ViewState[Any]] = {}

    def add(
        self,
        tool: Tool,
        state: type[BaseModel] | None,
        keep: timedelta,
        summary: Callable[[Any], str] | None,
        daily_bytes: int | None,
    ) -> None:
        self._tools.run_with(tool, ViewTool(tool, summary).open)
        if state is None:
            return
        stored = ViewState(self._table, tool.name, state, keep, daily_bytes)
        if has_an_upload(state):
            raise ConfigurationError(
                f"The state of view {tool.name!r} cannot keep an Upload. Save it in a collection, or only its id."
            )
        if not self._states:
            self._add_state_tools()
        self._states[tool.name] = stored
        tool.meta = {**(tool.meta or {}), "lamplit/stateSchema": state.model_json_schema(mode="serialization")}

    def state(self, view: str, model: type[Model]) -> ViewState[Model]:
        if view not in self._states or self._states[view].model is not model:
            raise ConfigurationError(f"No view {view!r} has state={model.__name__}. Declare the view first.")
        return self._states[view]

    def _add_state_tools(self) -> None:
        self._tools.add(
            self._get,
            name="get-view-state",
            visibility=["app"],
            annotations=ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False),
        )
        save = self._tools.add(
            self._save,
            name="save-view-state",
            visibility=["app"],
            annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False),
        )
        self._tools.checking_access_first.add(save.name)

    def _get(self, viewUUID: str, view: ViewName = None, shape: Shape = None) -> VersionedState:  # noqa: N803
        """Read a view's saved state and its version. The version is 0 when nothing is saved."""
        states = self._find(view)
        return _versioned(states.get(viewUUID), None if shape is None else states.shape)

    def _save(
        self,
        viewUUID: str,  # noqa: N803
        state: Annotated[dict[str, Any], WithJsonSchema({"type": "object"})],
        version: Annotated[int, Field(ge=0, lt=2**53, description="The version that was last read.")],
        view: ViewName = None,
        shape: Shape = None,
        saveId: Annotated[SaveId | None, Field(description="Names this save in `history`.")] = None,  # noqa: N803
        history: Annotated[ViewSaveHistory | None, Field(description="The `history` that came with `version`.")] = None,
    ) -> Annotated[CallToolResult, VersionedState]:
        """Save a view's state. If it has changed since `version`, the error carries the current state."""
        states = self._find(view)
        our_shape = None if shape is None else states.shape
        if shape != our_shape:
            # Another version of the code gave the view its state. Saving that would reset the fields that it lacks.
            current = states.get(viewUUID)
            return _result(current, our_shape, Conflict(current))
        if may_be_rounded(state):
            if (current := states.get(viewUUID)).version != version:
                return _result(current, our_shape, Conflict(current))
            state = with_exact_integers(state, _versioned(current, None).state)
        try:
            value = validated(states.model, state)
        except ValidationError as error:
            raise Refusal(f"Not saved: {complaints(error)}", "invalid_value") from None
        states.check_page_is_current(state, value)
        try:
            return _result(states.put_from_view(viewUUID, value, version, saveId, history), our_shape)
        except Conflict as conflict:
            return _result(conflict.current or states.initial(), our_shape, conflict)

    def _find(self, view: str | None) -> ViewState[Any]:
        if view is None and len(self._states) == 1:
            [view] = self._states
        if view is None or view not in self._states:
            raise Refusal(
                f"`view`, the name given to createView, must be a tool with state=: {', '.join(self._states)}.",
                "invalid_arguments",
            )
        self._tools.check_access(view)
        return self._states[view]


def _versioned(saved: Saved[BaseModel], shape: str | None) -> VersionedState:
    state = saved.value.model_dump(mode="json", by_alias=True)
    history = None if shape is None else history_of(saved)  # A client that asks for no shape has no use for it.
    return VersionedState(state=state, version=saved.version, shape=shape, history=history)


def _result(saved: Saved[BaseModel], shape: str | None, conflict: Conflict | None = None) -> CallToolResult:
    current = _versioned(saved, shape)
    result = error_result(conflict) if conflict else CallToolResult(content=[])
    # The error's code stays the last line.
    result.content.insert(len(result.content) - 1 if conflict else 0, TextContent(text=current.model_dump_json()))
    result.structured_content = current.model_dump()
    return result
