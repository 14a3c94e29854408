"""A job, its checkpoint and its cleanup outlast a worker that runs other code."""

import json
import math
from typing import Literal

import pytest
from pydantic import (
    BaseModel,
    Field,
    SecretStr,
)

from lamplit import App, Job, ToolError, aws
from tests.safety.job_arguments import Order
from tests.safety.support import log_lines, look


class Login(BaseModel):
    internal: str = Field("", exclude=True)


class Progress(BaseModel):
    file_name: str = Field("", alias="fileName")
    next_row: int = Field(0, serialization_alias="nextRow")


@pytest.mark.parametrize(
    ("checkpoint", "place"),
    [
        ({"login": [SecretStr("hush")]}, "login.0"),
        ({"keys": map(SecretStr, ["hush"])}, "keys.0"),
        (Order(), "key"),
        (Login(internal="hush"), "internal"),
        ({1: [Progress(next_row=7)]}, "1.0.next_row"),
    ],
)
def test_a_checkpoint_that_json_would_not_hold_is_refused_by_name(across, checkpoint, place):
    def purge(job: Job):
        job.save(checkpoint)

    assert f"would not hold its {place}" in across(purge, purge).get("error", "")


def test_a_checkpoint_can_be_a_model_that_is_only_for_writing(across):
    class Render(Progress):
        render_id: str = Field(serialization_alias="renderId")

    def purge(job: Job):
        if job.checkpoint is None:
            job.continue_later(checkpoint=Render(render_id="r1", next_row=7))
        return job.checkpoint

    assert across(purge, purge).get("result") == {"fileName": "", "nextRow": 7, "renderId": "r1"}


def test_a_job_waits_for_a_worker_that_was_deployed_after_the_api(serve):
    new = App("jobs")
    new.job(name="added")(lambda: "done")
    client = serve(new)
    job = client.call("added").data
    serve(App("jobs")).jobs.run()
    client.jobs.finish()
    assert look(client, job).get("result") == "done"


@pytest.mark.parametrize("arguments", [{"dry_run": True}, {"folder": "trash"}], ids=["argument", "choice"])
def test_so_does_one_whose_arguments_are_newer_than_the_worker(serve, arguments):
    old, new = App("jobs"), App("jobs")

    @old.job(name="purge")
    def before(folder: Literal["tmp"] = "tmp"):
        return "old"

    @new.job(name="purge")
    def after(folder: Literal["tmp", "trash"] = "tmp", dry_run: bool = False):
        return "new"

    client = serve(new)
    job = client.call("purge", arguments).data
    serve(old).jobs.run()
    client.jobs.finish()
    assert look(client, job).get("result") == "new"


def test_and_one_whose_guard_is_looser_than_the_workers(serve):
    old, new = App("jobs"), App("jobs")
    old.job(name="audit", groups=["finance"])(lambda: "old")
    new.job(name="audit", groups=["finance", "legal"])(lambda: "new")
    client = serve(new).as_user("lee", groups=["legal"])
    job = client.call("audit").data
    serve(old).jobs.run()
    client.jobs.finish()
    assert look(client, job).get("result") == "new"


def test_a_checkpoint_keeps_an_infinity_or_is_refused(across):
    class Search(BaseModel):
        best: float | None = math.inf

    def purge(as_model: bool, job: Job):
        if job.checkpoint is None:
            job.continue_later(checkpoint=Search() if as_model else {"best": math.inf})
        return str(job.checkpoint["best"])

    assert across(purge, purge, as_model=False)["result"] == "inf"
    assert "best is NaN or infinite" in across(purge, purge, as_model=True).get("error", "")


class TestAJobWithOutsideWork:
    @pytest.fixture
    def stopped(self):
        return []

    @pytest.fixture
    def deploy(self, serve, stopped):
        def deploy(name, cleanup=stopped.append):
            app = App("jobs")

            @app.job(name=name, cleanup=cleanup)
            def render(job: Job):
                job.continue_later(60, checkpoint="render-1234")

            return serve(app)

        return deploy

    @pytest.fixture
    def job(self, deploy):
        client = deploy("render")
        job = client.call("render").data
        client.jobs.run()
        return job

    def test_is_cleaned_up_if_its_name_comes_back(self, deploy, job, stopped):
        renamed = deploy("draw")
        renamed.jobs.finish()
        assert look(renamed, job)["status"] == "failed"
        rolled_back = deploy("render")
        rolled_back.advance(120)
        rolled_back.jobs.sweep()
        rolled_back.jobs.finish()
        assert stopped == ["render-1234"]

    @pytest.mark.parametrize(("name", "cleanup"), [("draw", print), ("render", None), ("render", int)])
    def test_keeps_its_checkpoint_and_says_so_when_it_cannot_be(self, deploy, job, capsys, name, cleanup):
        client = deploy(name, cleanup)
        client.call("cancel_job", id=job["id"])
        for _ in range(2):
            client.jobs.finish()
            client.advance(3700)
            client.jobs.sweep()
        items = aws.client("dynamodb").scan(TableName=App().table.name)["Items"]
        assert any("render-1234" in item.get("record", {}).get("S", "") for item in items)
        lines = log_lines(capsys)
        [line] = [line for line in lines if line["message"] == "job needs cleaning up by hand"]
        assert (line["job"], line["tool"], line["CleanupsFailed"]) == (job["id"], "render", 1)
        assert "render-1234" not in json.dumps(lines)


def test_cleanup_of_a_checkpoint_that_came_too_late_to_save_is_tried_again(app, serve):
    stopped = []

    async def stop(checkpoint):
        stopped.append(checkpoint)
        if len(stopped) == 1:
            raise ToolError("Busy.")

    @app.job(cleanup=lambda checkpoint: stop(checkpoint))
    def render(job: Job):
        client.call("cancel_job", id=job.id)
        job.save("render-1234")

    client = serve(app)
    client.call("render")
    client.jobs.finish()
    assert stopped == ["render-1234"] * 2


def test_a_job_from_before_sign_in_was_required_does_not_run(serve):
    runs, public, closed = [], App("jobs", public=True), App("jobs")
    for app in (public, closed):
        app.job(name="purge")(lambda: runs.append(1))
    serve(public).call("purge")
    assert (serve(closed).jobs.run(), runs) == (1, [])
