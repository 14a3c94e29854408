"""A value that no longer fits its model can be found, and hides no other."""

from typing import Annotated

import pytest
from mcp import MCPError
from pydantic import (
    AfterValidator,
    BaseModel,
    create_model,
)
from starlette.responses import JSONResponse

from lamplit import EVERYONE, App, Job, ToolError
from tests.safety.stored_models import Deposit, OldLine, OldOrder
from tests.safety.support import log_lines, look


def test_a_value_that_no_longer_fits_can_be_found_and_hides_no_other(version, capsys):
    class Numbered(BaseModel):
        title: int

    old, new = version(OldOrder), version(Numbered)
    old(lambda values: [values.put(key, OldOrder(title=title)) for key, title in zip("abc", "1x3", strict=True)])
    assert new(lambda values: [saved.key for saved in values.list()]) == ["a", "c"]
    assert "Values in 'values' had to be left out, such as this one. The value for 'b'" in new.result.text
    assert [line["count"] for line in log_lines(capsys) if line["message"] == "unreadable values"] == [1]
    assert list(new(lambda values: values.unreadable())) == ["b"]

    first, cursor = new(lambda values: values.page(limit=2))
    rest, end = new(lambda values: values.page(cursor, limit=2))
    assert ([saved.key for saved in first + rest], end) == (["a", "c"], None)


def refuse_blanks(title):
    if not title:
        raise ToolError("Give it a title.")
    return title


class BlankTitle(Exception):
    pass


def raise_for_blanks(title):
    if not title:
        raise BlankTitle
    return title


@pytest.mark.parametrize("check", [lambda title: title[0].upper(), refuse_blanks, raise_for_blanks])
def test_nor_does_a_value_on_which_a_new_validator_raises_its_own_error(app, serve, version, check):
    version(OldOrder)(lambda values: [values.put(key, OldOrder(title=key.strip())) for key in "a c"])
    model = create_model("Checked", title=Annotated[str, AfterValidator(check)])
    new = version(model)
    assert new(lambda values: [saved.key for saved in values.list()]) == ["a", "c"]
    assert new(lambda values: list(values.unreadable())) == [" "]

    indexed = app.collection("values", model, indexes={"by_title": "title"})
    app.add_tool(lambda: "".join(saved.key for saved in indexed.find("by_title")[0]), name="find")
    assert serve(app).call("find").text.startswith("ac")


@pytest.mark.parametrize("shared_by", [EVERYONE, None], ids=["shared", "another user's"])
def test_a_listing_does_not_tell_the_caller_the_key_of_someone_elses_value(serve, shared_by):
    def deploy(model):
        app = App("votes")
        votes = app.collection("votes", model, shared_by=shared_by)
        app.add_tool(lambda: votes.put("bob@example.com", model()).version, name="vote")

        @app.tool()
        @app.resource("votes://count")
        def count() -> str:
            with app.acting_for("bob"):
                return str(len(votes.list()))

        return serve(app)

    deploy(OldOrder).as_user("bob").call("vote")
    alice = deploy(OldLine)
    warning = alice.call("count").text
    with pytest.raises(MCPError) as refusal:
        alice.request("resources/read", {"uri": "votes://count"})
    for told in (warning, str(refusal.value)):
        assert ("'votes'" in told, "bob" in told) == (True, False)


def test_a_model_that_sees_only_structured_content_is_told_too(app, version, serve):
    version(OldOrder)(lambda values: values.put("key", OldOrder()))
    deposits = app.collection("values", Deposit)

    @app.tool()
    def count() -> int:
        return len(deposits.list())

    assert "had to be left out" in serve(app).call("count").data["warning"]


def test_a_resource_that_could_not_say_so_fails_instead(app, version, serve):
    version(OldOrder)(lambda values: values.put("key", OldOrder()))
    deposits = app.collection("values", Deposit)
    app.resource("deposits://count", name="count")(lambda: str(len(deposits.list())))
    with pytest.raises(MCPError, match="'key' does not fit"):
        serve(app).read("deposits://count")


def test_a_job_that_had_to_leave_a_value_out_says_so(app, version, serve):
    version(OldOrder)(lambda values: values.put("key", OldOrder()))
    deposits = app.collection("values", Deposit)

    @app.job()
    def total(job: Job):
        return job.checkpoint or job.continue_later(checkpoint=[sum(saved.value.amount for saved in deposits.list())])

    client = serve(app)
    job = client.call("total").data
    client.jobs.finish()
    assert "had to be left out" in look(client, job)["message"]


def test_a_route_that_meets_a_value_which_no_longer_fits_asks_for_a_retry_and_names_no_key(serve):
    def deploy(model):
        app = App("votes")
        votes = app.collection("votes", model)
        app.add_tool(lambda: votes.put("hush", model()).version, name="vote")

        @app.custom_route("/count", methods=["POST"])
        async def count(request):
            with app.acting_for("bob"):
                return JSONResponse(len(votes.list()))

        return serve(app)

    deploy(OldOrder).as_user("bob").call("vote")
    reply = deploy(OldLine).http("POST", "/count")
    assert (reply.status, b"'votes'" in reply.body, b"hush" in reply.body) == (500, True, False)
