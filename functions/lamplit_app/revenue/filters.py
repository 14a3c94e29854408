"""Saved filters: each user's own, and those that they share with their team."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from lamplit import EVERYONE, App, Conflict, Refusal, Saved, ToolError, current_user
from lamplit_app.revenue.admins import is_admin
from lamplit_app.revenue.hints import READS, REPLACES
from lamplit_app.revenue.models import (
    MAX_REGIONS,
    AppliedFilter,
    DashboardState,
    DeletedFilter,
    FilterName,
    ListedFilter,
    RegionName,
    RegionNames,
    SavedFilter,
    SavedFilters,
)
from lamplit_app.revenue.names import fold
from lamplit_app.revenue.store import current_organisation, organisation_claim, partition_of

FILTERS_PER_PAGE = 1000

_TEAM_PAGE = "team:"
Shared = Annotated[bool, Field(description="The team's filter of that name, and not the user's own.")]


class Filters:
    def __init__(self, app: App[Any]) -> None:
        self._own = app.collection("filters", SavedFilter)
        self._team = app.collection("team-filters", SavedFilter, shared_by=organisation_claim() or EVERYONE)

    def page(self, cursor: str | None) -> SavedFilters:
        """The user's own, and then the team's."""
        listed, prefix = [], _key_prefix()
        if not (cursor and cursor.startswith(_TEAM_PAGE)):
            own, cursor = self._own.page(cursor, FILTERS_PER_PAGE)
            listed = [ListedFilter(**_shown(each)) for each in own if each.key == prefix + fold(each.value.name)]
            if cursor:
                return SavedFilters(filters=listed, next_cursor=cursor)
        team, cursor = self._team.page(cursor and cursor.removeprefix(_TEAM_PAGE), FILTERS_PER_PAGE)
        listed += [ListedFilter(**_shown(each), shared=True, locked=_is_locked(each)) for each in team]
        return SavedFilters(filters=listed, next_cursor=cursor and _TEAM_PAGE + cursor)

    def save(self, new: SavedFilter, *, shared: bool, replace: bool) -> None:
        filters, key, version = self._team if shared else self._own, _key_prefix() + fold(new.name), 0
        while True:
            try:
                filters.put(key, new, version)
                return
            except Conflict as conflict:
                taken = conflict.current
            if taken and taken.value == new:  # A repeat, after a lost reply.
                return
            if taken and shared:
                _check_not_locked(taken)
            if taken and not replace:
                raise Refusal(f"There is already a filter named “{taken.value.name}”.", "name_taken")
            version = taken.version if taken else 0

    def delete(self, name: str, *, shared: bool) -> DeletedFilter:
        key = _key_prefix() + fold(name)
        if not shared:
            return DeletedFilter(deleted=self._own.delete(key))
        if (saved := self._team.get(key)) is None:
            return DeletedFilter(deleted=False)
        _check_not_locked(saved)
        # A colleague may have replaced it since the caller listed it, and an undo must bring that back.
        return DeletedFilter(deleted=self._team.delete(key, saved.version), filter=SavedFilter(**_shown(saved)))


def register_filters(app: App[Any]) -> None:
    views, filters = app.view_state("get-revenue", DashboardState), Filters(app)

    @app.tool(name="save-dashboard-filter", title="Save a filter", visibility=["app"], annotations=REPLACES)
    def save_dashboard_filter(
        viewId: Annotated[str | None, Field(description="The viewUUID of a dashboard to set.")] = None,  # noqa: N803
        region: Annotated[RegionName | None, Field(description="One region. Default: all of them.")] = None,
        regions: Annotated[RegionNames | None, Field(description="Several regions.")] = None,
        name: FilterName | None = None,
        shared: Shared = False,
        replace: Annotated[bool, Field(description="False refuses a name that is taken.")] = True,
    ) -> AppliedFilter:
        """Set a dashboard's regions, keep them as a saved filter with a name, or both."""
        if viewId is None and name is None:
            raise ToolError("Give a name to save the filter under, or the viewId of a dashboard to set.")
        chosen = _distinct([region, *(regions or ())])
        only = chosen[0] if len(chosen) == 1 else None
        if viewId is not None:
            views.get(viewId)  # Refuses a bad id before anything is saved.
        if name:
            filters.save(_to_store(name, chosen), shared=shared, replace=replace)
        if viewId is None:
            return AppliedFilter()
        changes = {"regions": json.dumps(chosen, ensure_ascii=False), "region": only, "region_cleared": not chosen}
        view = views.update(viewId, lambda state: state.model_copy(update=changes))
        return AppliedFilter(state=view.value, version=view.version)

    @app.tool(name="list-saved-filters", title="List saved filters", annotations=READS)
    def list_saved_filters(cursor: str | None = None) -> SavedFilters:
        """List the user's saved filters and their team's. Pass one's region or regions to get-revenue."""
        return filters.page(cursor)

    @app.tool(name="delete-saved-filter", title="Delete a saved filter", visibility=["app"], annotations=REPLACES)
    def delete_saved_filter(name: FilterName, shared: Shared = False) -> DeletedFilter:
        """Delete a saved filter."""
        return filters.delete(name, shared=shared)


def _to_store(name: str, regions: list[str]) -> SavedFilter:
    """After a rollback the first release reads only `region`. It refuses an unknown name, but takes None for all."""
    if len(regions) > 1:
        return SavedFilter(name=name, region=f"{len(regions)} regions", regions=regions)
    return SavedFilter(name=name, region=next(iter(regions), None))


def _shown(saved: Saved[SavedFilter]) -> dict[str, Any]:
    return dict(saved.value) | ({"region": None} if saved.value.regions else {})


def _key_prefix() -> str:
    """A user's own filters name one organisation's regions, so they stay behind when the user moves to another."""
    organisation = current_organisation()
    return "" if organisation is None else f"{partition_of(organisation)}#"


def _distinct(regions: Sequence[str | None]) -> list[str]:
    by_key = {fold(name): name for name in regions if name and fold(name)}
    if len(by_key) > MAX_REGIONS:
        raise ToolError(f"A filter holds up to {MAX_REGIONS} regions.")
    return list(by_key.values())


def _is_locked(saved: Saved[SavedFilter]) -> bool:
    user = current_user()
    return user is not None and saved.changed_by != user.subject and not is_admin()


def _check_not_locked(saved: Saved[SavedFilter]) -> None:
    if _is_locked(saved):
        raise Refusal(f"A colleague shared “{saved.value.name}”. Only they or an admin can change it.", "forbidden")
