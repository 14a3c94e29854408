"""What is sent is what the function's return type has, whatever more the value holds."""

import json
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from types import MappingProxyType, SimpleNamespace
from typing import Annotated, Any, Generic, NotRequired, Protocol, Self, TypedDict, TypeVar

import pytest
from mcp.server.mcpserver import Image
from mcp_types import CallToolResult, TextContent
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    HttpUrl,
    PlainSerializer,
    SecretStr,
    SerializeAsAny,
    field_serializer,
    model_validator,
)

from lamplit import App, File, Page

T = TypeVar("T")


class Public(BaseModel):
    name: str = "ana"


class Account(Public):
    password_hash: str = "private"


class Open(Public, extra="allow"):
    pass


class Hidden(Public):
    name: str = Field("private", exclude=True)


class Masked(Account):
    @field_serializer("name")
    def mask(self, name) -> str:
        return "a…"


class Renamed(Public):
    name: str = Field("ana", serialization_alias="userName")


class Team(BaseModel):
    lead: Public


class Staff(Team):
    lead: Account


class Roster(BaseModel):
    members: list[Public] = []


class Named(TypedDict):
    name: str


@dataclass
class Row:
    name: str = "ana"


@dataclass
class WholeRow(Row):
    password_hash: str = "private"

    @property
    def initial(self):
        return self.name[0]


@dataclass
class Desk:
    owner: Public


class Office(TypedDict):
    owner: Named


class Price(BaseModel):
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


class Offer(Price):
    link: HttpUrl | None = None

    @model_validator(mode="before")
    @classmethod
    def drop_blanks(cls, given):
        return {name: value for name, value in given.items() if value != ""}


class Listing(BaseModel, Generic[T]):
    items: list[T]


class Profile(Public, from_attributes=True):
    initial: str | None = None


class TableBase(BaseModel):
    name: str = "ana"


class TableInput(TableBase):
    pass


class Table(TableInput):
    """As SQLModel's: a field is loaded when it is read, and `model_validate` takes fewer options."""

    model_config = {"from_attributes": True}

    @classmethod
    def model_validate(cls, obj):
        return super().model_validate(obj)

    @classmethod
    def committed(cls):
        vars(row := cls()).clear()
        return row


Table.name = property(lambda row: vars(row).setdefault("name", "ana"))


class Category(Public):
    parent: Self | None = None


class Pet(Public, from_attributes=True):
    age: int | None = None
    colour: str | None = None


@dataclass
class Key:
    token: SecretStr


class Pin(TypedDict):
    digits: NotRequired[Annotated[str, PlainSerializer(lambda _: "****")]]


@dataclass
class Card:
    number: str = "private"

    @field_serializer("number")
    def mask(self, number) -> str:
        return "****"


class Holder(BaseModel):
    name: str = Field("ana", serialization_alias="fullName")


@dataclass
class Receipt:
    holder: Holder | SecretStr
    number: str
    cents: int
    tax: int = field(init=False)

    def __post_init__(self):
        self.cents, self.tax = self.cents * 100, self.cents

    @field_serializer("number")
    def mask(self, number) -> str:
        return "****"


RECEIPT = {"holder": {"fullName": "ana"}, "number": "****", "cents": 1200, "tax": 12}


@dataclass
class Fee:
    cents: Annotated[int, AfterValidator(lambda it: it * 100), PlainSerializer(lambda it: f"${it // 100}")] | None


class Login(BaseModel):
    password_hash: SecretStr


class Admin(Account):
    level: int = 1


@dataclass
class Line:
    count: int
    total: int = field(init=False)

    def __post_init__(self):
        self.total = self.count * 2


@dataclass
class Guarded(Row):
    password_hash: Annotated[str, Field(exclude=True)] = "private"
    token: str = Field("private", exclude=True)


ANA, WHOLE = {"name": "ana"}, Account().model_dump()


@pytest.fixture
def replies(serve, tmp_path):
    """What a tool and a view that each return `value` send."""
    (page := tmp_path / "page.html").write_text("<p>")

    def call(annotation, value):
        def give() -> annotation:
            return value

        app = App("x")
        app.tool("tool")(give)
        app.view(Page(page), name="view")(give)
        client = serve(app)
        return client.call("tool"), client.call("view")

    return call


@pytest.mark.parametrize(
    ("annotation", "value", "sent"),
    [
        (Public, Account(), ANA),
        (Public, WHOLE, ANA),
        (Public | None, Account(), ANA),
        (list[Public], [Public(), Account()], [ANA, ANA]),
        (dict[str, list[Public]], {"all": [Account()]}, {"all": [ANA]}),
        (Team, Staff(lead=Account()), {"lead": ANA}),
        (Named, WHOLE, ANA),
        (Row, WholeRow(), ANA),
        (Public, Hidden(), {}),
        (Public, Masked(), {"name": "a…"}),
        (Roster, Roster().model_copy(update={"members": [WHOLE]}), {"members": [ANA]}),
        (list[Desk], [Desk(WHOLE)], [{"owner": ANA}]),
        (Guarded, Guarded(token="private"), ANA),
        (Profile | str, SimpleNamespace(**WHOLE, initial="a"), ANA | {"initial": "a"}),
        (Profile | list[Profile], namedtuple("Found", WHOLE)(**WHOLE), ANA | {"initial": None}),
        (list[Key], [{"token": "private"}], [{"token": "**********"}]),
        (Card, Card(), {"number": "****"}),
        (Fee, Fee(1200), {"cents": "$12"}),
        (Receipt, Receipt(Holder(), "private", 12), RECEIPT),
        (Receipt, vars(Receipt(Holder(), "private", 12)), RECEIPT),
        (Table, Table.committed(), ANA),
        (list[TableBase], [Table.committed()], [ANA]),
    ],
)
def test_only_the_declared_fields_are_sent(replies, annotation, value, sent):
    tool, view = replies(annotation, value)
    assert tool.data.get("result", tool.data) == sent
    assert [json.loads(block.text) for block in tool.content] == (sent if isinstance(sent, list) else [sent])
    assert view.data.items() >= tool.data.items()
    assert "private" not in view.text + repr(view.data)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [(SerializeAsAny[Public], Account()), (Public | Account, Account()), (Open, WHOLE), (BaseModel, Account())],
)
def test_a_type_can_let_more_through(replies, annotation, value):
    tool, _ = replies(annotation, value)
    assert tool.data.get("result", tool.data) == json.loads(tool.text) == WHOLE


@pytest.mark.parametrize(
    ("annotation", "make", "options"),
    [
        (Public, Account, {"structured_output": False}),
        (list[Public | Image], lambda: [Account(), Image(data=b"x", format="png")], {}),
        (Iterator[Public], lambda: iter([Account()]), {"structured_output": False}),
    ],
)
def test_a_tool_with_no_output_schema_keeps_to_its_type_too(serve, annotation, make, options):
    app = App("x")

    @app.tool(**options)
    def give() -> annotation:
        return make()

    first, *others = serve(app).call("give").content
    assert json.loads(first.text) in (ANA, [ANA])
    assert [block.type for block in others] == ["image"] * isinstance(make(), list)


@pytest.mark.parametrize(("annotation", "value"), [(Team, WHOLE), (Public, Renamed())])
def test_a_result_that_cannot_be_cut_down_to_its_type_is_an_error(replies, annotation, value):
    tool, view = replies(annotation, value)
    assert tool.is_error
    assert view.is_error
    assert "private" not in tool.text + view.text


def test_a_plain_class_is_not_sent_as_its_repr(replies):
    class HasAName(Protocol):
        name: str

    class Plain:
        name: str = "ana"

        def __repr__(self):
            return "private"

    assert [json.loads(replies(kind, Plain())[0].text) for kind in (Plain, HasAName)] == [ANA, ANA]


@pytest.mark.parametrize("uri", ["people://ana", "people://{name}"])
def test_a_resource_keeps_to_its_type_too(serve, uri):
    def one() -> Public:
        return Account()

    async def any_one(name: str) -> Public:
        return Account(name=name)

    app = App("x")
    app.resource(uri)(any_one if "{" in uri else one)
    [content] = serve(app).request("resources/read", {"uri": "people://ana"})["contents"]
    assert json.loads(content["text"]) == ANA


@pytest.mark.parametrize(
    ("annotation", "value", "sent"),
    [
        (Office, {"owner": WHOLE, "code": "private"}, {"owner": ANA}),
        (Sequence[Named], [WHOLE], [ANA]),
        (list["Public"], [Account()], [ANA]),
        (Price, Price(cents=12).model_dump(), {"cents": 1200}),
        (Offer, Offer(cents=12).model_dump(), {"cents": 1200, "link": None}),
        (Profile, WholeRow(), ANA | {"initial": "a"}),
        (Listing[Public] | Listing[Price], Listing(items=[Price(cents=12)]), {"items": [{"cents": 1200}]}),
        (Listing[Public] | Listing[Account], {"items": [WHOLE | {"id": 1}]}, {"items": [WHOLE]}),
        (Pet | Profile, WholeRow(), ANA | {"initial": "a"}),
        (Table, WholeRow(), ANA),
        (list[Table], [Table.committed()], [ANA]),
        (Public, Table.committed(), ANA),
        (Public | str, SimpleNamespace(**WHOLE), ANA),
        (Listing[Public], Listing(items=[SimpleNamespace(**WHOLE)]), {"items": [ANA]}),
        (list[Public], [MappingProxyType(ANA)], [ANA]),
        (dict[str, Team], {"a": Team.model_construct(lead=WHOLE)}, {"a": {"lead": ANA}}),
        (Category, ANA | {"parent": WHOLE}, ANA | {"parent": ANA}),
        (Login, WHOLE, {"password_hash": "**********"}),
        (list[Key], [Key("private"), Key(None)], [{"token": "**********"}, {"token": None}]),
        (list[Pin], [{"digits": "private"}], [{"digits": "****"}]),
        (Card, Card(), {"number": "****"}),
        (Fee, Fee(1200), {"cents": "$12"}),
        (Receipt, Receipt(Holder(), "private", 12), RECEIPT),
        (Receipt, vars(Receipt(Holder(), "private", 12)), RECEIPT),
        (list[Public | float], [Decimal("1.5")], ["1.5"]),
        (Named, {"name": None}, {"name": None}),
        (Public | Account, Admin(), WHOLE),
        (Public | Mapping[str, Any], WHOLE, WHOLE),
        (Public | dict[str, str], WHOLE | {"id": 1}, ANA),
    ],
)
def test_cutting_a_result_changes_no_declared_value(serve, annotation, value, sent):
    app = App("x")

    @app.resource("people://ana")
    def give() -> annotation:
        return value

    [content] = serve(app).request("resources/read", {"uri": "people://ana"})["contents"]
    assert json.loads(content["text"]) == sent


def test_the_text_has_a_field_that_a_dataclass_works_out(replies):
    assert json.loads(replies(list[Line], [Line(2)])[0].text) == {"count": 2, "total": 4}


def test_a_job_keeps_to_its_type_too(serve):
    app = App("x")

    @app.job()
    def find() -> list[Public | Roster | dict] | File:
        return [Account(), Masked(), Roster.model_construct(members=[WHOLE]), {"a": 1}]

    client = serve(app)
    job = client.call("find").data
    client.jobs.finish()
    assert client.call("get_job", id=job["id"]).data["result"] == [ANA, {"name": "a…"}, {"members": [ANA]}, {"a": 1}]


def test_a_field_that_a_row_cannot_load_is_not_left_out(serve):
    class Detached(Row):
        @property
        def initial(self):
            raise RuntimeError("The session is closed.")

    app = App("x")

    @app.tool(structured_output=False)
    def find() -> Profile:
        return Detached()

    assert serve(app).call("find").is_error


def test_a_view_with_no_output_schema_keeps_to_its_type_too(serve, tmp_path):
    (page := tmp_path / "page.html").write_text("<p>")
    app = App("x")

    @app.view(Page(page), structured_output=False)
    def show() -> Public:
        return Account()

    assert serve(app).call("show").data.keys() == {"name", "viewUUID"}


def test_the_protocols_own_models_are_not_taken_for_data(replies):
    text = TextContent(text="plain")
    assert replies(CallToolResult, CallToolResult(content=[text]))[0].text == "plain"
    assert replies(list[TextContent], [text])[0].text == "plain"
