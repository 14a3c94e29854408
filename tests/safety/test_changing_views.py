"""A view that stays open through a deploy loses nothing that the other version stored."""

from typing import Annotated, Literal
from uuid import uuid4

import pytest
from pydantic import (
    Field,
    create_model,
    model_validator,
)
from typing_extensions import TypedDict

from lamplit import App


@pytest.fixture
def deployed(serve, tmp_path):
    """`deployed(**fields)` serves a view whose state has a count and these fields."""
    (page := tmp_path / "board.html").write_text("<!doctype html>")

    def deployed(**fields):
        app = App("versions")
        app.view(str(page), name="board", state=create_model("State", count=(int, 0), **fields))(lambda: {"a": 1})
        return serve(app)

    return deployed


def test_a_view_that_older_code_saves_keeps_the_newer_fields_with_the_objects_that_had_them(deployed):
    def deploy(**newer):
        point = create_model("Point", id=(int | None, None), x=int, y=int, **newer)
        return deployed(shown=(list[point], []), hidden=(list[point], []), **newer)

    new, old = deploy(label=(str, "")), deploy()
    a, b, c = ({"x": number, "y": number} for number in range(3))
    for edit, before, shown, hidden, labels in [
        ("dragged", [a, b], [a, {"x": 5, "y": 6}], [], ["0", "1"]),
        ("swapped", [a, b], [b, a], [], ["1", "0"]),
        ("one replaced as others move", [a, b, c], [b, a, {"x": 5, "y": 6}], [], ["1", "0", ""]),
        ("moved to another list", [a, b], [b], [a], ["1", "0"]),
        ("moved and edited", [a | {"id": 7}], [], [b | {"id": 7}], ["0"]),
    ]:
        view, labelled = {"viewUUID": str(uuid4())}, [it | {"label": str(at)} for at, it in enumerate(before)]
        new.call("save-view-state", **view, state={"label": "board", "shown": labelled}, version=0)
        old.call("save-view-state", **view, state={"count": 1, "shown": shown, "hidden": hidden}, version=1)
        state = new.call("get-view-state", **view).data["state"]
        assert (state["count"], state["label"]) == (1, "board")
        assert [point["label"] for point in state["shown"] + state["hidden"]] == labels, edit


@pytest.mark.parametrize("id_", [None, 0], ids=["another object", "the same id"])
@pytest.mark.parametrize("declare", [create_model, lambda name, **fields: TypedDict(name, fields)])
def test_another_member_of_a_union_inherits_only_with_the_same_id(deployed, id_, declare):
    def deploy(**fields):
        card = declare("Card", kind=Literal["card"], id=int | None, **fields, number=Annotated[str, Field(default="")])
        bank = declare("Bank", kind=Literal["bank"], id=int | None, **fields)
        return deployed(payout=(card | bank | None, None), others=(list[card | bank], []))

    def state(**payout):
        return {"count": 0, "payout": {"id": id_, **payout}, "others": [{"id": id_, **payout}]}

    new, old, view = deploy(verified=Annotated[bool, Field(default=False)]), deploy(), {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state=state(kind="card", verified=True), version=0)
    old.call("save-view-state", **view, state=state(kind="bank"), version=1)
    assert new.call("get-view-state", **view).data["state"] == state(kind="bank", verified=id_ is not None)


def test_a_view_that_read_a_field_under_another_alias_does_not_reset_it(deployed):
    old, new = deployed(dark_mode=(bool, False)), deployed(dark_mode=(bool, Field(False, alias="darkMode")))
    view = {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state={"darkMode": True}, version=0)
    read = new.call("get-view-state", **view, shape="").data

    refused = old.call("save-view-state", **view, **read | {"state": read["state"] | {"count": 1}})
    assert refused.structured_content["state"] == {"count": 0, "dark_mode": True}
    assert refused.is_error


def test_a_view_that_read_from_older_code_does_not_reset_newer_fields(deployed):
    old, new, view = deployed(), deployed(note=(str, "")), {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state={"note": "keep"}, version=0)
    read = old.call("get-view-state", **view, shape="").data

    refused = new.call("save-view-state", **view, **read | {"state": {"count": 1}})
    assert refused.is_error
    current = refused.structured_content
    assert current["state"] == {"count": 0, "note": "keep"}
    saved = new.call("save-view-state", **view, **current | {"state": current["state"] | {"count": 1}})
    assert saved.data["state"] == {"count": 1, "note": "keep"}


@pytest.mark.parametrize("convert", [lambda items: items, sorted], ids=["renamed", "converted"])
def test_a_page_from_before_a_deploy_cannot_overwrite_a_field_that_it_no_longer_sees(deployed, convert):
    def move(data):
        return data | {"rows": convert(data["items"])} if "items" in data else data

    new = deployed(rows=(list[str], []), __validators__={"move": model_validator(mode="before")(move)})
    view = {"viewUUID": str(uuid4())}
    assert not new.call("save-view-state", **view, state={"count": 0, "items": ["a", "b"]}, version=0).is_error

    read = new.call("get-view-state", **view, shape="").data
    refused = new.call("save-view-state", **view, **read | {"state": read["state"] | {"items": ["c"]}})
    assert new.call("get-view-state", **view).data["state"]["rows"] == ["a", "b"]
    assert "Not saved: items is from an older version" in refused.text
