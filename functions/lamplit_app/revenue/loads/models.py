"""What the loading tools take and return."""

from decimal import Decimal
from operator import not_
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints

from lamplit_app.arguments import or_say
from lamplit_app.revenue.loading.questions import Kind

_Text = Annotated[str, StringConstraints(max_length=1000)]
Answers = Annotated[
    dict[_Text, _Text],
    Field(max_length=1000, description="Every answer so far: a choice's `value` under its question's `key`."),
    or_say("Give `answers` as up to 1,000 texts, each under the key of its question."),
]
_CurrencyBefore = Annotated[
    str | None, Field(exclude_if=not_, description="That of each `before`, if the load changes the currency.")
]


class Option(BaseModel):
    value: str
    label: str


class FileRow(BaseModel):
    sheet: str | None
    line: int
    cells: list[str]


class Doubt(BaseModel):
    """A question about the file, with the first of the rows that raise it."""

    key: str
    kind: Kind
    text: str
    facts: dict[str, str] = Field(description="What `text` mentions, for wording it in another language.")
    choices: list[Option]
    open: bool = Field(description="Any text is an answer too.")
    headings: list[str]
    rows: list[FileRow]
    row_count: int


class QuarterChange(BaseModel):
    quarter: str
    before: Decimal | None
    after: Decimal
    partial: bool = Field(description="The quarter is incomplete after the load.")


class Changes(BaseModel):
    """What one file does to the figures."""

    load_id: str | None = Field(description="Null if it changes nothing.")
    file_name: str
    currency: str | None
    currency_before: _CurrencyBefore = None
    quarters: list[QuarterChange]


class Reading(BaseModel):
    """Questions that need an answer or, once there are none, the changes. Nothing has been stored."""

    next_step: str
    questions: list[Doubt] = Field(description="Beside `changes`, they need no answer.")
    changes: Changes | None = None
    notes: list[str] = Field(default=[], description="How the file was read, and what was left out.")


class Confirmation(BaseModel):
    confirmed: bool = Field(title="Go ahead", description="True only if the user has seen this and said yes.")


class Outcome(BaseModel):
    done: bool = Field(description="False if the user declined.")
    message: str
    version: int | None = None
    quarter: str | None = Field(default=None, description="The latest quarter that was loaded.")


class LastLoad(BaseModel):
    load_id: str | None = Field(description="The load that can be undone; null if there is none.")
    changes: Changes | None = Field(default=None, description="Null for a load by the command.")
    loaded_at: AwareDatetime | None = None


class RevenueLoaded(BaseModel):
    """New revenue figures have been loaded. get-revenue gives them, and the quarterly-review prompt reviews them."""

    load_id: str
    currency: str | None
    currency_before: _CurrencyBefore = None
    quarters: list[QuarterChange] = Field(description="The quarters that the file has sales in, oldest first.")
