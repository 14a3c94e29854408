"""An instance that cannot recover is replaced, whatever holds it up."""

import asyncio

import pytest

from lamplit import Job
from tests.safety.support import PATIENCE, log_lines


@pytest.fixture
def client(serve):
    return serve("tests.safety.stuck_app:app", instances=1, timeout=2.5)


@pytest.mark.parametrize("tool", ["hang_in_its_own_pool", "block_the_lifespans_task"])
def test_a_thread_of_the_apps_own_or_a_shared_task_that_hangs_does_not_spoil_later_calls(client, tool):
    before = client.call("pid").text
    assert "cut off" in client.call(tool).text
    assert client.call("pid").text != before


def test_a_lock_that_a_time_out_left_held_does_not_fail_calls_for_ever(client):
    assert "cut off" in client.call("keep_the_connection").text
    assert "cut off" in client.call("use_the_connection").text
    assert client.call("use_the_connection").text == "served"


def test_the_subprocess_of_a_cancelled_job_does_not_run_on_beside_later_jobs(client):
    jobs = []
    for tool in ("worker_pid", "convert_until_cancelled", "worker_pid"):
        jobs.append(client.call(tool).data)
        client.jobs.run()
    before, cancelled, after = (client.call("get_job", id=job["id"]).data for job in jobs)
    assert cancelled["status"] == "cancelled"
    assert before["result"] != after["result"]


def test_a_cleanup_does_not_hide_the_thread_that_its_job_left_stuck(app, serve, release, capsys):
    cleaned = []

    def start_something(job):
        client.call("cancel_job", id=job.id)
        try:
            job.save("its id")
        finally:
            release.wait(PATIENCE)

    @app.job(cleanup=cleaned.append)
    async def hang(job: Job):
        await asyncio.to_thread(start_something, job)

    client = serve(app)
    client.call("hang")
    client.jobs.run()
    assert cleaned == ["its id"]
    assert any(line.get("InstancesReplaced") for line in log_lines(capsys))
