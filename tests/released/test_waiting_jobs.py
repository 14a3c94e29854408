"""A rollback to the first release, which knows neither signals nor the kit's own jobs, and the way forward."""

import pytest

from lamplit import App, Job, JobConfig
from tests.released.release import ReleasedDeployment
from tests.released.stored_app import Approval

DAY = 86400


@pytest.fixture(scope="module")
def invoke(release):
    with release.functions() as invoke:
        yield invoke


@pytest.fixture
def app():
    app = App("stored", jobs=JobConfig(limit=3, waiting_limit=1))
    app.keys, app.price = [], 12

    @app.job()
    def stumble(job: Job) -> list:
        """The release has a job of this name, which waits for nothing."""
        app.keys.append(job.key)
        return [job.wait_for(name, timeout=3600) for name in ("paid", "shipped")]

    @app.job(asks=True)
    def approve(job: Job) -> None:
        job.ask("price", f"That is ${app.price}. Go ahead?", Approval)
        job.ask("delivery", "Deliver on Monday?", Approval)

    @app.tool()
    def running() -> int:
        return app.jobs.running()

    return app


@pytest.fixture
def old(app, local_stack, invoke):
    with ReleasedDeployment(app, local_stack, module="stored_app", invoke=invoke) as deployment:
        yield deployment.client()


@pytest.fixture
def new(app, old, serve):
    return serve(app)


def waiting(client):
    job = client.call("stumble").data["id"]
    client.jobs.run()
    return job


def sweep_after(client, seconds):
    client.advance(seconds)
    assert client.jobs.sweep()["errors"] == 0


def assert_the_counts_are_right(client):
    assert client.call("running").data["result"] == 0
    waiting(client), waiting(client)
    assert client.call("running").data["result"] == 1


@pytest.mark.parametrize("seconds", [70, 3100], ids=["untouched", "rewritten by its sweep"])
def test_a_waiting_job_and_its_signals_outlast_a_rollback(app, old, new, seconds):
    job = waiting(new)
    app.jobs.signal(app.keys[0], "shipped", "early")

    sweep_after(old, seconds)
    old.jobs.run()
    assert [(it["id"], it["status"]) for it in old.call("list_jobs").data["jobs"]] == [(job, "processing")]
    app.jobs.signal(app.keys[0], "paid", 12)
    new.jobs.run()

    assert new.call("get_job", id=job).data["result"] == [12, "early"]
    assert_the_counts_are_right(new)


@pytest.mark.parametrize("ending", ["cancelled", "succeeded"])
def test_the_release_can_end_a_waiting_job_and_the_counts_are_mended_later(old, new, ending):
    job = waiting(new)
    if ending == "cancelled":
        old.call("cancel_job", id=job)
    sweep_after(old, 3700)
    old.jobs.finish()
    assert old.call("get_job", id=job).data["status"] == ending

    sweep_after(new, 1)

    assert_the_counts_are_right(new)


@pytest.mark.parametrize("answered_by_the_release", ["price", "delivery"])
def test_an_approval_stays_with_its_question_when_the_release_takes_an_answer(app, old, new, answered_by_the_release):
    job = new.call("approve").data["id"]
    for key in ("price", "delivery"):
        new.jobs.run()
        (old if key == answered_by_the_release else new).call("answer_job", id=job, key=key, answer={"approved": True})
    app.price = 1200
    new.jobs.run()

    assert [it["message"] for it in new.call("get_job", id=job).data["questions"]] == ["That is $1200. Go ahead?"]


def test_the_release_leaves_the_kits_jobs_for_later(app, old, new):
    runs = []

    def note(job: Job):
        if job.checkpoint is None:
            job.continue_later(60, checkpoint="é" * 40_000)
        runs.append(job.checkpoint)

    app.jobs.kit.define("note", note)
    app.jobs.kit.start("note", {})
    new.jobs.run()

    sweep_after(old, 3600)
    assert (old.jobs.finish(), runs) == (1, [])
    sweep_after(new, 1)
    new.jobs.run()

    assert runs == ["é" * 40_000]
