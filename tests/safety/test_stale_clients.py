"""An assistant can call with the schema from before a deploy. No tool runs without what it was told."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pytest
from mcp import MCPError
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator
from starlette.responses import JSONResponse
from typing_extensions import TypedDict

from lamplit import App, User
from tests.safety.support import code_of


class Options(BaseModel):
    simulate: bool = False


class Open(Options):
    model_config = ConfigDict(extra="allow")


class Labelled(Options):
    labels: Open | None = None


class Initialised(Options):
    inner: Options | None = None

    def __init__(self, **fields):
        super().__init__(**fields)


@dataclass
class PlainOptions:
    simulate: bool = False


class DictOptions(TypedDict, total=False):
    simulate: bool


class Tagged(BaseModel):
    kind: Literal["purge"]
    simulate: bool = False


class Other(BaseModel):
    kind: Literal["copy"]
    dry_run: bool = False


@pytest.mark.parametrize("kind", ["tool", "view", "job"])
@pytest.mark.parametrize("sent", [{"folder": "tmp"}, {"path": "tmp", "dry_run": True}], ids=["renamed", "removed"])
def test_a_call_with_an_argument_that_a_deploy_took_away_does_not_run(app, serve, kind, sent):
    purged = []

    def purge(path: str = "/") -> None:
        purged.append(path)

    {"tool": app.tool, "view": lambda: app.view("view.html"), "job": app.job}[kind]()(purge)
    client = serve(app)
    result = client.call("purge", sent)
    assert code_of(result) == "invalid_arguments"
    assert f"does not take {list(sent)[-1]!r}" in result.text
    assert "it takes: path" in result.text
    assert (purged, client.jobs.pending()) == ([], 0)


@pytest.mark.parametrize(
    ("annotation", "sent"),
    [
        (Options, {"dry_run": True}),
        (list[Labelled], [{"labels": {"any": 1}}, {"dry_run": True}]),
        (Options | None, '{"dry_run": true}'),
        (Initialised, {"dry_run": True}),
        (Initialised, {"inner": {"dry_run": True}}),
        (PlainOptions, {"dry_run": True}),
        (DictOptions, {"dry_run": True}),
        (list[Options], [{"simulate": None}, {"simulate": True, "_id": None}, {"dry_run": True}]),
        (dict[str, Options], {"tmp": {"dry_run": True}}),
        (list[dict[str, Options]], [{"tmp": {"dry_run": True}}]),
        (dict[Annotated[str, Field(pattern="^t")], Options], {"tmp": {"dry_run": True}}),
        (Annotated[Tagged | Other, Field(discriminator="kind")], {"kind": "purge", "dry_run": True}),
    ],
)
def test_nor_does_one_with_a_renamed_or_removed_field(app, serve, annotation, sent):
    @app.tool()
    def purge(options: annotation):
        return "purged"

    assert "does not take 'dry_run'" in serve(app).call("purge", options=sent).text


@pytest.mark.parametrize("kind", ["tool", "job"])
def test_nor_one_with_the_name_of_a_parameter_that_has_since_got_an_alias(app, serve, kind):
    def purge(dry_run: Annotated[bool, Field(alias="dryRun")] = False): ...

    getattr(app, kind)()(purge)
    assert "does not take 'dry_run'" in serve(app).call("purge", dry_run=True).text


def test_a_resource_is_not_read_on_its_defaults_when_its_query_was_renamed(app, serve):
    app.resource("sales://total{?period}", name="total")(lambda period="all time": period)
    client = serve(app)
    assert client.read("sales://total?period=Q3&year=&_=1").text == "Q3"
    with pytest.raises(MCPError, match="cannot have 'quarter'"):
        client.read("sales://total?quarter=Q3")


def test_an_old_name_that_the_code_still_reads_is_taken(app, serve):
    class Converting(Options):
        @model_validator(mode="before")
        @classmethod
        def convert(cls, sent):
            return {"simulate": sent["dry_run"]}

    @app.tool()
    def purge(options: Converting, path: Annotated[str, Field(validation_alias=AliasChoices("path", "folder"))] = "/"):
        return f"{path} {options.simulate}"

    assert serve(app).call("purge", folder="tmp", options={"dry_run": True}).text == "tmp True"


def test_a_model_that_is_sent_under_an_old_name_is_checked_all_the_same(app, serve):
    @app.tool()
    def purge(how: Annotated[Options, Field(validation_alias=AliasChoices("how", "options"))], path: str = "/"):
        return str(how.simulate)

    client = serve(app)
    assert "does not take 'dry_run'" in client.call("purge", options={"dry_run": True}).text
    assert client.call("purge", options={"simulate": True, "more": 1}).text == "True"


@pytest.mark.parametrize(
    "sent",
    [
        {"wait_for_previous": True, "toolCallId": "call_1", "random_string": "x", "_trace": 1},
        {"folder": None, "options": {"dry_run": ""}},
        {"user": {"subject": "ben"}},
        {"labels": {"any": {"thing": 1}}, "open": {"anything": 1}},
    ],
    ids=["a client's own", "blanks", "filled in", "open objects"],
)
@pytest.mark.parametrize("kind", ["tool", "job"])
def test_what_cannot_change_the_calls_meaning_is_let_through(app, serve, kind, sent):
    def purge(user: User, options: Options | None = None, labels: dict[str, Any] | None = None, open: Open = Open()):  # noqa: B008
        return user.subject

    getattr(app, kind)()(purge)
    assert not serve(app).call("purge", sent).is_error


def test_someone_who_may_not_use_a_tool_does_not_learn_its_arguments(app, serve):
    app.add_tool(lambda secret_flag=False: None, name="purge", groups=["admin"])
    assert code_of(serve(app).call("purge", folder="tmp")) == "forbidden"


def test_a_route_can_pass_on_more_than_a_tool_takes(serve):
    app = App("hooks", public=True)
    app.add_tool(lambda id, note="": id, name="paid")

    @app.custom_route("/hook", methods=["POST"])
    async def hook(request):
        return JSONResponse((await app.call_tool("paid", {"id": "7", "livemode": True})).content[0].text)

    assert serve(app).http("POST", "/hook").json() == "7"
