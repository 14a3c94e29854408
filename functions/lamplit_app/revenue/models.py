"""What the revenue tools return and keep. The dashboard's TypeScript types are generated from these."""

from operator import not_
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from lamplit_app.arguments import or_say
from lamplit_app.revenue.names import MAX_NAME_LENGTH, tidy
from lamplit_app.revenue.sales import Period

MAX_REGIONS = 500
QUARTER_FORMS = (
    "2026-Q2 is always the calendar quarter April to June. For a fiscal quarter write FY2026-27 Q1, or copy one from "
    "get-revenue's `quarters`."
)


def _visible(name: str) -> str:
    if not tidy(name):
        raise ValueError("blank")
    return tidy(name)


_Region = Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]
RegionName = Annotated[_Region, or_say(f"A region's name is text of up to {MAX_NAME_LENGTH} characters.")]
RegionNames = Annotated[
    list[RegionName], Field(max_length=MAX_REGIONS), or_say(f"Give `regions` as a list of up to {MAX_REGIONS} names.")
]
FilterName = Annotated[
    str,
    StringConstraints(max_length=80),
    AfterValidator(_visible),
    or_say("Give the filter a name of 1 to 80 characters."),
]


class Figures(BaseModel):
    """All that the dashboard shows for one selection: every region, or some."""

    revenue: float
    previous: float | None = Field(description="The quarter before; null when that quarter has no data.")
    year_before: float | None = Field(description="The same quarter a year before; null when it has no data.")
    trend: list[float | None] = Field(description="One amount for each of `months`; null for a month with no data.")
    products: dict[str, float] = Field(description="The largest products by name. Sales with no product are under ''.")
    other_products: float | None = Field(description="The remaining products together; null when there are none.")


class RegionFigures(Figures):
    region: str


class Revenue(BaseModel):
    """One quarter's revenue. With no data at all, `quarter` is null and the lists are empty."""

    quarter: str | None
    region: str | None = Field(description="The region asked for, if it was exactly one.")
    regions: list[str] = Field(description="The regions asked for. `total` and `rows` then cover them alone.")
    currency: str | None = Field(description="ISO 4217 code; null when the data names none.")
    total: float
    rows: list[RegionFigures] = Field(description="The regions that make up `total`, largest first.")
    other_rows: list[RegionFigures] = Field(
        description="Regions outside `total`: those that sold in a compared quarter only, and those not asked for."
    )
    all_regions: Figures
    selection: Figures | None = Field(description="The regions asked for, together.")
    months: list[str] = Field(description="The months of each `trend`, oldest first, as 2026-04.")
    period: Period | None
    previous_period: Period | None
    year_before_period: Period | None
    compared: list[str] = Field(description="The quarter before, and the same quarter a year before.")
    quarters: list[str] = Field(description="Every quarter with data, newest first.")
    sample: bool = Field(description="The figures are made-up sample data.")
    fiscal_start: int = Field(description="The fiscal year's first month, from 1 to 12.")
    version: int = Field(description="Changes with each load, and with the fiscal year.")
    can_administer: bool = Field(description="The user may load files and set the fiscal year.")


class DataVersion(BaseModel):
    version: int


class DashboardState(BaseModel):
    """What one dashboard remembers between mounts.

    Two copies of a view merge their edits field by field, and lists item by item. So each choice is one text, or the
    merge could be something that nobody chose.
    """

    regions: Annotated[str, StringConstraints(max_length=2 * MAX_REGIONS * MAX_NAME_LENGTH)] | None = Field(
        default=None, description="The chosen regions as a JSON list, empty for all. It outranks the next two."
    )
    region: _Region | None = None
    region_cleared: bool = Field(default=False, description="The user dropped the region that the tool was asked for.")
    quarter: Annotated[str, StringConstraints(max_length=40)] | None = None
    chosen_after: Annotated[str, StringConstraints(max_length=200)] | None = Field(
        default=None, description="The model's last reopening of the view before the user chose the above."
    )
    sort_by: Annotated[str, StringConstraints(max_length=40)] = Field(
        default="revenue", description="A column, with ' ascending' or ' descending' to outrank the next field."
    )
    sort_descending: bool = True
    export_id: Annotated[str, StringConstraints(max_length=200)] | None = None
    load: Annotated[str, StringConstraints(max_length=100_000)] | None = Field(
        default=None, description="The load under way, as JSON: its job, its file and the answers so far."
    )


class SavedFilter(BaseModel):
    name: str
    region: str | None = Field(description="Its one region. Null for all of them, or if there is `regions`.")
    regions: list[str] = Field(default=[], exclude_if=not_, description="Its regions, if it has several.")


class ListedFilter(SavedFilter):
    shared: bool = Field(default=False, exclude_if=not_, description="The whole team has it.")
    locked: bool = Field(default=False, exclude_if=not_, description="It is a colleague's to replace or delete.")


class SavedFilters(BaseModel):
    filters: list[ListedFilter]
    next_cursor: str | None = Field(description="Pass it as `cursor` for more; null on the last page.")


class AppliedFilter(BaseModel):
    """The view's state after a filter was set. Both are null if no view was named."""

    state: DashboardState | None = None
    version: int | None = None


class DeletedFilter(BaseModel):
    deleted: bool = Field(description="False when there was no filter of that name.")
    filter: SavedFilter | None = Field(default=None, exclude_if=not_, description="A shared one, for an undo.")
