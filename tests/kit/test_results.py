"""A result fits its tool's output schema, or is a clear error."""

import asyncio
import functools
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import pytest
from jsonschema import Draft202012Validator
from mcp_types import CallToolResult, ToolAnnotations
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    Tag,
    WithJsonSchema,
    computed_field,
    create_model,
    field_serializer,
    model_serializer,
)

from lamplit import App, ConfigurationError, Page


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")
    order_id: int = Field(1, serialization_alias="orderId")
    price: Decimal = Decimal("1E+3")
    secret: str = Field("hidden", exclude=True)
    state: Literal["open", "paid"] = "open"
    count: int = Field(1, ge=0)
    code: str = Field("A", pattern="^[A-Z]$")
    place: tuple[float, float] = (0, 0)
    tags: set[str] = set()
    parts: list["Order"] = []

    @computed_field
    def label(self) -> str:
        return "An order"

    @field_serializer("order_id")
    def as_text(self, order_id) -> str:
        return f"#{order_id}"


class Row(TypedDict):
    ratio: float


class Sparse(BaseModel):
    count: int | None

    @model_serializer(mode="wrap")
    def without_none(self, dump):
        return {name: value for name, value in dump(self).items() if value is not None}


class Point:
    pass


AS_PAIR = PlainSerializer(lambda _: [1, 2])
BY_CLASS = Discriminator(lambda it: type(it).__name__)
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.fixture
def returning(serve):
    def call(annotation, value, **options):
        app = App("x")

        @app.tool()
        def give() -> annotation:
            return value

        client = serve(app).using(**options)
        result, schema = client.call("give"), client.tools()["give"].output_schema
        if not result.is_error:
            Draft202012Validator(schema).validate(result.structured_content)
        return result, schema

    return call


def test_the_schema_describes_a_model_as_it_is_sent(returning):
    result, schema = returning(Order, Order(parts=[Order()]))
    assert (result.data["orderId"], result.data["label"]) == ("#1", "An order")
    assert (schema["type"], schema["properties"].keys()) == ("object", result.data.keys())


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
@pytest.mark.parametrize("number", ["nan", "-inf"])
def test_a_number_that_json_lacks_is_an_error_that_names_the_field(returning, number, protocol, capsys):
    result, _ = returning(Row, {"ratio": float(number)}, protocol=protocol)
    assert result.is_error
    assert all(words in result.text for words in ("give ran", "ratio", "NaN", "float | None"))
    assert '"outcome":"crash"' in capsys.readouterr().out


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
def test_nan_is_null_where_null_is_allowed(returning, protocol):
    assert returning(float | None, float("nan"), protocol=protocol)[0].data == {"result": None}


@pytest.mark.parametrize("value", [datetime(2027, 1, 2, 3, 4), datetime(2027, 1, 2).time(), timedelta(seconds=-1.5)])
def test_no_format_is_promised_that_a_value_may_break(returning, value):
    result, schema = returning(list[type(value)], [value])
    assert not result.is_error
    assert schema["properties"]["result"]["items"] == {"type": "string"}


def test_a_time_that_must_have_a_zone_keeps_its_format(returning):
    _, schema = returning(list[AwareDatetime], [datetime(2027, 1, 2, tzinfo=UTC)])
    assert schema["properties"]["result"]["items"]["format"] == "date-time"


@pytest.mark.parametrize(
    ("annotation", "value", "sent"),
    [
        (Annotated[Point, PlainValidator(lambda it: it, json_schema_input_type=list[int]), AS_PAIR], Point(), [1, 2]),
        (Annotated[Point, AS_PAIR, WithJsonSchema({"type": "array"}, mode="validation")], Point(), [1, 2]),
        (Annotated[Point, WithJsonSchema({"type": "null"}, mode="validation")] | None, None, None),
        (Annotated[datetime, PlainSerializer(lambda it: it.year)], NEW_YEAR, 2027),
        (Sparse, Sparse(count=None), {}),
        (Annotated[float, Field(multiple_of=0.01)], 19.99, 19.99),
        (Annotated[SecretStr, Field(min_length=16)], "k" * 16, "*" * 10),
        (Annotated[Annotated[int, Tag("int")] | Annotated[float, Tag("float")], BY_CLASS], 1, 1),
    ],
)
def test_a_field_that_is_not_sent_as_it_is_read_is_delivered(returning, annotation, value, sent):
    model = create_model("Holder", __config__=ConfigDict(arbitrary_types_allowed=True), it=annotation)
    assert returning(model, model(it=value))[0].data == {"it": sent}


@pytest.mark.parametrize(
    ("config", "value", "sent"),
    [
        ({"ser_json_temporal": "seconds"}, NEW_YEAR, 1798761600),
        ({"ser_json_inf_nan": "strings"}, float("inf"), None),
    ],
)
def test_a_models_own_way_to_write_json_is_no_error(returning, config, value, sent):
    model = create_model("Holder", __config__=config, it=type(value))
    assert returning(model, model(it=value))[0].data == {"it": sent}


def test_only_an_apps_own_serializer_with_no_annotation_leaves_the_type_open(returning):
    day = Annotated[date, PlainSerializer(lambda it: f"{it:%d/%m/%Y}")]
    _, schema = returning(tuple[day, Path], (NEW_YEAR.date(), Path("a")))
    assert schema["properties"]["result"]["prefixItems"] == [{}, {"type": "string", "format": "path"}]


def test_a_wrap_serializer_may_leave_out_fields_of_the_result_itself(returning):
    result, schema = returning(Sparse, Sparse(count=None))
    assert (result.is_error, schema["type"]) == (False, "object")


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(
    ("field", "value"),
    [("state", "private"), ("count", -1), ("count", "1"), ("code", "private"), ("place", (1,)), ("tags", ["a", "a"])],
)
def test_a_model_that_was_changed_after_validation_is_an_error_that_quotes_no_value(returning, field, value, capsys):
    result, _ = returning(Order, Order(parts=[Order().model_copy(update={field: value})]))
    assert result.is_error
    assert f"parts.{field}" in result.text
    assert "private" not in result.text + capsys.readouterr().out


def test_a_pattern_that_python_cannot_read_does_not_fail_a_good_result(returning, monkeypatch):
    monkeypatch.setattr(Draft202012Validator, "validate", lambda *_: None)  # This file's own check cannot read it.
    assert returning(Annotated[str, Field(pattern=r"^\p{L}+$")], "é")[0].data == {"result": "é"}


class Lazy(BaseModel):
    names: Iterable[str]


@pytest.mark.parametrize("middleware", [[], [lambda ctx, call_next: call_next(ctx)]], ids=["alone", "with middleware"])
def test_a_result_that_is_an_iterator_is_sent_whole(serve, middleware):
    app = App("x", middleware=middleware)

    @app.tool()
    def give() -> Iterable[int]:
        yield from (1, 2)

    assert serve(app).call("give").data == {"result": [1, 2]}


@pytest.mark.parametrize(
    ("annotation", "make", "place"),
    [
        (dict[str, Any], lambda: {"none": [], "rows": reversed([1, 2])}, "rows"),
        (dict[str, Any], lambda: {"posts": iter([{"tags": []}])}, "posts"),
        (list[Lazy], lambda: [Lazy(names=["a"])], "0.names"),
        (Lazy, lambda: Lazy(names=["Infinity"]), "names"),
    ],
)
def test_an_iterator_inside_a_result_is_an_error_and_not_an_empty_list(returning, annotation, make, place):
    assert f"its result holds an iterator, at {place}." in returning(annotation, make())[0].text


@pytest.mark.parametrize("annotation", [dict, dict[str, Any]], ids=["with no schema", "with one"])
def test_so_it_is_in_a_views_result(serve, tmp_path, annotation):
    (page := tmp_path / "rows.html").write_text("<p>")
    app = App("x")

    @app.view(Page(page))
    def show() -> annotation:
        return {"rows": reversed([1, 2])}

    assert "holds an iterator, at rows." in serve(app).call("show").text


def test_a_view_can_return_an_iterator_too(serve, tmp_path):
    (page := tmp_path / "rows.html").write_text("<p>")
    app = App("x")

    @app.view(Page(page))
    def show() -> Iterable[dict]:
        yield {"tags": []}

    assert serve(app).call("show").data["result"] == [{"tags": []}]


class Ratio(BaseModel):
    value: float | None


class Ratios(BaseModel):
    values: Iterable[float]


@pytest.mark.parametrize(
    "make",
    [lambda: [{"rows": (Ratio(value=it) for it in [float("nan")])}], lambda: Ratios(values=[1, float("nan")])],
    ids=["models in a generator", "a lazy field"],
)
def test_an_iterator_deep_in_a_jobs_result_cannot_hide_a_nan(serve, make):
    app = App("x")
    app.job(name="give")(make)
    client = serve(app)
    job = client.call("give").data
    client.jobs.finish()
    assert "in an iterator" in str(client.call("get_job", id=job["id"]).structured_content["error"])


def test_a_list_that_is_really_empty_is_sent(returning):
    assert returning(list[list[int]], [[], [1]])[0].data == {"result": [[], [1]]}


def test_an_async_generator_cannot_be_a_tool():
    async def stream():
        yield "never run"

    with pytest.raises(ConfigurationError, match="stream is an async generator"):
        App("x").add_tool(stream)


@pytest.mark.parametrize("finish", [lambda coroutine: coroutine, asyncio.run], ids=["passes it on", "runs it"])
def test_an_async_tool_runs_under_a_plain_decorator(serve, finish):
    def decorated(fn):
        return functools.wraps(fn)(lambda **arguments: finish(fn(**arguments)))

    app = App("x")

    @app.tool()
    @decorated
    async def greet(name: str):
        return f"Hello, {name}"

    assert serve(app).call("greet", name="Ada").text == "Hello, Ada"


def test_a_result_built_by_hand_is_checked_as_it_is_sent(returning):
    def built(**data):
        return returning(Annotated[CallToolResult, Order], CallToolResult(content=[], structured_content=data))[0]

    assert built(order_id=2).data == {"order_id": 2}
    assert built(order_id="2").is_error


def test_a_views_summary_reaches_a_model_that_sees_only_structured_content(serve, tmp_path):
    (page := tmp_path / "order.html").write_text("<p>")
    app = App("x")

    @app.view(Page(page), summary=lambda it: f"It is {it.state}.", annotations=ToolAnnotations(read_only_hint=True))
    def show() -> Order:
        return Order()

    client = serve(app)
    data = client.call("show").data
    assert next(iter(data.items())) == ("viewSummary", "It is open.")
    Draft202012Validator(client.tools()["show"].output_schema).validate(data)
