import itertools
import json
import re
import secrets
from uuid import UUID, uuid4

import pytest
from mcp import MCPError
from mcp.server.apps import ResourceCsp, ResourcePermissions
from mcp_types import ToolAnnotations
from pydantic import AliasChoices, BaseModel, Field, computed_field, create_model

from lamplit import App, ConfigurationError, Page

DAY = 86400


class Zoom(BaseModel):
    level: float = 1
    note: str = ""


class Place(BaseModel):
    name: str


@pytest.fixture
def html(tmp_path):
    path = tmp_path / "map.html"
    path.write_text("<p>é</p>")
    return path


def map_app(page, public=False, **options):
    app = App("atlas", public=public)
    read_only = ToolAnnotations(read_only_hint=True)

    @app.view(page, state=Zoom, summary=lambda place: f"A map of {place.name}.", annotations=read_only, **options)
    def show_map(name: str) -> Place:
        return Place(name=name)

    return app


@pytest.fixture
def client(serve, html):
    return serve(map_app(Page(html)))


def save(client, view_id, version, **state):
    return client.call("save-view-state", viewUUID=view_id, state=state, version=version)


def load(client, view_id):
    return client.call("get-view-state", viewUUID=view_id).data


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-06-18"])
def test_view_metadata_is_sent_under_both_keys_whatever_the_client_declared(client, protocol):
    client = client.using(protocol=protocol)
    tools = client.tools()
    uri = tools["show_map"].meta["ui"]["resourceUri"]
    assert tools["show_map"].meta["ui/resourceUri"] == uri
    assert (client.read(uri).mime_type, client.read(uri).text) == ("text/html;profile=mcp-app", "<p>é</p>")
    assert "domain" not in client.read(uri).meta["ui"]
    assert [tools[name].meta["ui"]["visibility"] for name in ("get-view-state", "save-view-state")] == [["app"]] * 2


def test_the_listing_and_the_content_declare_the_same_frame(serve, html):
    csp, permissions = ResourceCsp(connect_domains=["https://tiles.example"]), ResourcePermissions(geolocation={})
    client = serve(map_app(Page(html, csp=csp, permissions=permissions, domain="maps.example")))
    [listed] = client.request("resources/list")["resources"]
    assert listed["_meta"] == client.read(listed["uri"]).meta
    assert listed["_meta"]["ui"] == {
        "csp": {"connectDomains": ["https://tiles.example"]},
        "permissions": {"geolocation": {}},
        "domain": "maps.example",
        "prefersBorder": True,
    }


def test_new_html_gets_a_new_uri_and_the_old_ones_read_it(serve, html, client):
    old = client.tools()["show_map"].meta["ui/resourceUri"]
    html.write_text("<p>new</p>")
    client = serve(map_app(Page(html)))
    assert client.tools()["show_map"].meta["ui/resourceUri"] != old
    for uri in (old, "ui://atlas/map.html"):
        assert (client.read(uri).uri, client.read(uri).text) == (uri, "<p>new</p>")
    with pytest.raises(MCPError):
        client.read("ui://atlas/other.html")


def test_a_result_carries_the_views_id_in_three_places_and_a_refresh_keeps_it(client):
    result = client.call("show_map", name="Tunis")
    view_id = result.data["viewUUID"]
    assert result.meta["viewUUID"] == view_id
    assert result.text == f"A map of Tunis.\nviewUUID: {view_id}"
    refreshed = client.call("show_map", name="Sfax", viewUUID=view_id).data
    assert refreshed == {"viewSummary": "A map of Sfax.", "name": "Sfax", "viewUUID": view_id}
    assert client.call("show_map", name="Sfax").data["viewUUID"] != view_id


def test_round_trips_to_aws(client):
    with client.aws_calls() as calls:
        client.read(client.tools()["show_map"].meta["ui/resourceUri"])
        view_id = client.call("show_map", name="Tunis").data["viewUUID"]
    assert calls == []
    with client.aws_calls() as calls:
        save(client, view_id, 0, level=2)
        save(client, view_id, 1, level=3)
    assert calls == ["dynamodb:TransactWriteItems", "dynamodb:PutItem"]


def test_a_stale_save_is_an_error_that_carries_the_current_state(client):
    view_id = str(uuid4())
    assert load(client, view_id) == {"state": {"level": 1, "note": ""}, "version": 0}
    saved = save(client, view_id, 0, level=30.4).data
    assert saved == {"state": {"level": 30.4, "note": ""}, "version": 1}
    for stale in (0, 2):
        refused = save(client, view_id, stale, level=5)
        assert refused.is_error
        assert refused.structured_content == json.loads(refused.content[1].text) == saved
    assert load(client, view_id) == saved


def read_with_history(client, view_id):
    return client.call("get-view-state", viewUUID=view_id, shape="").data


def save_as(client, view_id, save_id, read, **state):
    """Saves as the view client does, handing back what it last read."""
    return client.call("save-view-state", viewUUID=view_id, saveId=save_id, **read | {"state": state})


def test_the_history_has_each_frames_last_save_and_costs_no_call(client):
    view_id = str(uuid4())
    first = read_with_history(client, view_id)
    read = save_as(client, view_id, "a.1", first).data
    with client.aws_calls() as calls:
        for number in range(1, 21):
            read = save_as(client, view_id, f"b.{number}", read).data
    assert calls == ["dynamodb:PutItem"] * 20
    assert read["history"] == {"since": 0, "saves": {"a.1": 1, "b.20": 21}}
    assert save_as(client, view_id, "a.2", first).structured_content == read == read_with_history(client, view_id)


def test_the_history_forgets_the_frame_that_saved_longest_ago_and_says_so(client):
    view_id = str(uuid4())
    read = read_with_history(client, view_id)
    for save_id in ["a.1", "b.1", "a.2", *(f"{frame}.1" for frame in "cdefghi")]:
        read = save_as(client, view_id, save_id, read).data
    assert read["history"]["since"] == 2
    assert sorted(save_id[0] for save_id in read["history"]["saves"]) == list("acdefghi")


def test_a_save_without_the_history_starts_it_afresh(client):
    view_id = str(uuid4())
    save_as(client, view_id, "a.1", read_with_history(client, view_id))
    assert save(client, view_id, 1, level=2).data == {"state": {"level": 2, "note": ""}, "version": 2}
    assert read_with_history(client, view_id)["history"] == {"since": 1, "saves": {}}


@pytest.fixture
def with_a_tool(serve, html):
    app = map_app(Page(html))
    states = app.view_state("show_map", Zoom)

    @app.tool()
    def annotate(view_id: str, note: str) -> None:
        states.put(view_id, Zoom(note=note), states.get(view_id).version)

    return serve(app)


def test_a_save_that_is_delivered_again_after_a_tools_put_finds_itself_in_the_history(with_a_tool):
    client, view_id = with_a_tool, str(uuid4())
    first = read_with_history(client, view_id)
    save_as(client, view_id, "a.1", first, level=2)
    with client.aws_calls() as calls:
        client.call("annotate", view_id=view_id, note="seen")
    again = save_as(client, view_id, "a.1", first, level=2).structured_content
    assert (again["state"]["note"], again["version"], again["history"]["saves"]) == ("seen", 2, {"a.1": 1})
    assert len(calls) == 2


@pytest.mark.parametrize("writer", ["view", "tool"])
def test_a_view_from_before_its_state_expired_does_not_overwrite_the_next_one(with_a_tool, writer):
    client, view_id = with_a_tool, str(uuid4())

    def start(note):
        if writer == "tool":
            client.call("annotate", view_id=view_id, note=note)
        else:
            save_as(client, view_id, f"{note}.1", read_with_history(client, view_id), note=note)
        return read_with_history(client, view_id)

    stale = start("old")
    client.advance(91 * DAY)
    current = start("new")
    refused = save_as(client, view_id, "old.2", stale, note="old", level=2)
    assert (refused.is_error, refused.structured_content) == (True, current)


def test_a_tools_put_with_no_room_for_a_copy_with_older_names_leaves_no_stale_one(serve, html):
    class Draft(BaseModel, extra="forbid"):
        heading: str = Field("", validation_alias=AliasChoices("heading", "title"))
        body: str = ""

    app, view_id = App("atlas"), str(uuid4())
    app.view(Page(html), name="show", state=Draft)(lambda: None)
    drafts = app.view_state("show", Draft)

    @app.tool()
    def write_twice() -> None:
        drafts.put(view_id, Draft(heading="first", body="a" * 300_000), 0)
        drafts.put(view_id, Draft(heading="second", body=secrets.token_hex(150_000)), 1)

    client = serve(app)
    client.call("write_twice")
    assert client.call("get-view-state", viewUUID=view_id).data["state"]["heading"] == "second"


def test_a_wider_record_may_have_a_name_that_is_an_older_one_in_another_class(serve, html):
    class Reader(BaseModel):
        heading: str = Field("", validation_alias=AliasChoices("heading", "title"))
        selected: Zoom | None = None

    app = App("atlas")
    app.view(Page(html), name="show", state=Reader)(lambda: None)
    client, state = serve(app), {"heading": "a", "selected": Zoom().model_dump()}
    wider = state | {"selected": state["selected"] | {"title": "b"}}
    assert save(client, str(uuid4()), 0, **wider).data["state"] == state
    assert "title is from an older version" in save(client, str(uuid4()), 0, **state, title="b").text


def test_a_default_that_differs_each_time_is_the_same_for_every_reader(serve, html):
    app = App("atlas")
    app.view(Page(html), name="show", state=create_model("Game", seed=(UUID, Field(default_factory=uuid4))))(
        lambda: None
    )
    client, view_id = serve(app), str(uuid4())
    assert load(client, view_id) == load(client, view_id) != load(client, str(uuid4()))


def test_so_is_one_that_can_come_up_twice_in_a_row(serve, html):
    app, tosses = App("atlas"), itertools.cycle(["heads"] * 3 + ["tails"] * 3)
    game = create_model("Game", coin=(str, Field(default_factory=lambda: next(tosses))))
    app.view(Page(html), name="show", state=game)(lambda: None)
    client = serve(app)
    for view_id in (str(uuid4()) for _ in range(3)):
        assert load(client, view_id) == load(client, view_id)


class Square(BaseModel, extra="forbid"):
    side: int = 1

    @computed_field(alias="squareArea")
    def area(self) -> int:
        return self.side**2


class Drawing(Square):
    shapes: list[Square | Place] = [Square()]


def test_a_model_that_forbids_extra_fields_takes_its_computed_ones_back(serve, html):
    app = App("atlas")
    app.view(Page(html), name="show", state=Drawing)(lambda: None)
    client, view_id = serve(app), str(uuid4())
    state = load(client, view_id)["state"] | {"side": 3}
    assert save(client, view_id, 0, **state).data["state"] == state | {"squareArea": 9}
    assert "Not saved: colour" in save(client, view_id, 1, **state, colour="red").text


class Row(BaseModel):
    id: int
    text: str = ""


class Rows(BaseModel):
    cursor: int = 2**60 + 1
    rows: list[Row] = [Row(id=2**62 + 1, text="a"), Row(id=2**62 + 2, text="b"), Row(id=10**25 + 1)]


def test_a_save_does_not_round_the_integers_that_javascript_cannot_hold(serve, html):
    app = App("atlas")
    app.view(Page(html), name="show", state=Rows)(lambda: None)
    client, view_id = serve(app), str(uuid4())
    a, b, c = load(client, view_id)["state"]["rows"]
    cursor, either = 1152921504606847000, {"id": 4611686018427388000}

    assert "rows.0.id is too large" in save(client, view_id, 0, rows=[either | {"text": "a or b"}]).text
    saved = save(client, view_id, 0, cursor=cursor, rows=[{"id": 1e25, "text": "c"}, b | either, a | either]).data
    assert saved["state"] == {"cursor": 2**60 + 1, "rows": [c | {"text": "c"}, b, a]}
    assert save(client, view_id, 1, cursor=2**60 + 2).data["state"]["cursor"] == 2**60 + 2


@pytest.mark.parametrize(
    ("save_id", "saves"),
    [("x" * 17 + ".1", {}), ("a.1", {"x" * 17 + ".1": 1}), ("a.1", {f"{frame}.1": 1 for frame in range(9)})],
)
def test_a_history_cannot_grow_past_its_bounds(client, save_id, saves):
    view_id = str(uuid4())
    read = read_with_history(client, view_id) | {"history": {"since": 0, "saves": saves}}
    assert "invalid_arguments" in save_as(client, view_id, save_id, read).text
    assert load(client, view_id)["version"] == 0


def test_another_users_id_is_like_one_that_does_not_exist(client):
    view_id, bob = str(uuid4()), client.as_user("bob")
    save(client, view_id, 0, note="mine")
    assert load(bob, view_id) == load(bob, str(uuid4()))
    assert save(bob, view_id, 1, note="his").structured_content["version"] == 0
    assert load(client, view_id)["state"]["note"] == "mine"


def test_a_public_app_reaches_state_by_its_id(serve, html):
    client, view_id = serve(map_app(Page(html), public=True)), str(uuid4())
    save(client, view_id, 0, level=3)
    assert load(client, view_id)["state"]["level"] == 3


def test_state_expires_ninety_days_after_the_last_save_and_is_not_revived(client):
    view_id = str(uuid4())
    save(client, view_id, 0, level=2)
    client.advance(89 * DAY)
    save(client, view_id, 1, level=3)
    client.advance(89 * DAY)
    assert load(client, view_id)["version"] == 2
    client.advance(2 * DAY)
    assert load(client, view_id)["version"] == 0
    assert save(client, view_id, 2, level=4).is_error
    assert save(client, view_id, 0, note="new").data == {"state": {"level": 1, "note": "new"}, "version": 1}


@pytest.mark.parametrize(("state", "cause"), [({"note": "x" * 400_000}, "limit is 350,000"), ({"level": "a"}, "level")])
def test_bad_state_is_refused_with_its_cause_and_the_old_state_stays(client, state, cause):
    view_id = str(uuid4())
    saved = save(client, view_id, 0, level=2).data
    refused = save(client, view_id, 1, **state)
    assert refused.is_error
    assert cause in refused.text
    assert load(client, view_id) == saved


def test_an_id_that_is_no_uuid_is_refused(client):
    assert "must be the UUID" in save(client, "guessable", 0).text
    assert "must be the UUID" in client.call("show_map", name="Tunis", viewUUID="guessable").text


def test_with_two_views_the_state_tools_need_the_views_name(serve, html):
    app = map_app(Page(html))
    app.view(Page(html), state=Zoom, name="globe")(lambda: None)
    client, view_id = serve(app), str(uuid4())
    assert "show_map, globe" in save(client, view_id, 0).text
    client.call("save-view-state", viewUUID=view_id, state={"level": 9}, version=0, view="globe")
    assert client.call("get-view-state", viewUUID=view_id, view="show_map").data["version"] == 0


def test_a_views_groups_guard_its_state_too(serve, html):
    client = serve(map_app(Page(html), groups=["pilots"]))
    assert "only for members of: pilots" in save(client, str(uuid4()), 0).text
    assert not save(client.as_user("bob", groups=["pilots"]), str(uuid4()), 0).is_error


def test_mistakes_in_a_declaration_are_refused_at_once(html):
    with pytest.raises(ConfigurationError, match=re.escape("missing.html")):
        map_app("missing.html")
    with pytest.raises(ConfigurationError, match="needs a default"):
        App("atlas").view(Page(html), state=Place, name="map")(lambda: None)
    with pytest.raises(ConfigurationError, match="subclass of pydantic's BaseModel"):
        App("atlas").view(Page(html), state=Zoom(), name="map")(lambda: None)


def test_a_page_that_names_the_wrong_tool_is_told_what_to_change(client):
    refusal = client.call("get-view-state", viewUUID=str(uuid4()), view="show_mop").text
    assert "createView" in refusal
    assert "show_map" in refusal


@pytest.mark.parametrize(
    "attributes",
    [
        "src=lamplit:client",
        'type="module" src="lamplit:client"',
        "src='lamplit:client' defer",
        'src = "lamplit:client"',
    ],
)
def test_the_client_is_inlined_however_its_tag_is_written(serve, html, attributes):
    other = '<script data-src="lamplit:client"></script>'
    html.write_text(f"{other}<script {attributes}></script>")
    page = serve(map_app(Page(html))).read("ui://atlas/map.html").text
    assert page.startswith(f"{other}<script>")
    assert "createView" in page


@pytest.mark.parametrize("value", [{"name": "Sfax"}, Place(name="Sfax")])
def test_a_view_gets_its_data_without_a_return_type(serve, html, value):
    app = App("atlas")
    app.view(Page(html), name="show")(lambda: value)
    assert serve(app).call("show").data["name"] == "Sfax"


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("kind", [list[Place], Place | None])
def test_a_view_that_gets_only_text_does_not_take_a_part_for_the_whole_result(serve, html, read_only, kind):
    app = App("atlas")

    @app.view(Page(html), annotations=ToolAnnotations(read_only_hint=read_only))
    def show() -> kind:
        return [Place(name="Oslo"), Place(name="Rome")] if kind == list[Place] else Place(name="Oslo")

    result = serve(app).call("show")
    assert [json.loads(block.text) for block in result.content[:-1]] == [{"result": result.data["result"]}]


@pytest.mark.parametrize(("kind", "value"), [(list, [{"a": 1}, {"a": 2}]), (list[Place], []), (int, 5)])
def test_a_view_that_asks_for_its_data_as_text_gets_all_of_it(serve, html, kind, value):
    app = App("atlas")

    @app.view(Page(html), annotations=ToolAnnotations(read_only_hint=True))
    def show() -> kind:
        return value

    assert json.loads(serve(app).call("show", viewNeedsJSON=True).content[-2].text) == {"result": value}


def test_a_view_without_its_page_is_refused():
    with pytest.raises(TypeError, match="Name the HTML file"):
        App("atlas").view(lambda: None)


@pytest.mark.parametrize("alias", [{"alias": "zoomLevel"}, {"validation_alias": "zoomLevel"}])
def test_a_view_can_save_a_field_under_the_name_it_reads(serve, html, alias):
    app = App("atlas")
    app.view(Page(html), name="show", state=create_model("State", level=(int, Field(1, **alias))))(lambda: None)
    client, view_id = serve(app), str(uuid4())
    [name] = load(client, view_id)["state"]
    save(client, view_id, 0, **{name: 2})
    assert load(client, view_id)["state"] == {name: 2}


def test_state_that_a_view_could_read_but_not_save_is_refused(html):
    state = create_model("State", level=(int, Field(1, serialization_alias="zoomLevel")))
    for model in (state, create_model("Outer", maps=(list[state], []))):
        with pytest.raises(ConfigurationError, match="Use alias="):
            App("atlas").view(Page(html), name="show", state=model)(lambda: None)
