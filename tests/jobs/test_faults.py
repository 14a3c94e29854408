"""One fault at a time. test_state_machine.py mixes them."""

import json
import os
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from subprocess import PIPE, Popen

import pytest

from lamplit import App, Job, JobConfig, ToolError, aws, current_user
from lamplit.core.settings import settings
from lamplit.jobs import lease
from lamplit.local.events import LambdaContext
from tests.jobs.faults import WRITES, Faults

DAY = 86400
PATIENCE = 60

killable = App("killable", jobs=JobConfig(limit=1))


@killable.job()
def die(job: Job, times: int):
    if job.attempt <= times:
        job.save(f"saved in attempt {job.attempt}")
        os.kill(os.getpid(), signal.SIGKILL)
    return job.checkpoint


@pytest.fixture
def runs():
    return []


@pytest.fixture
def client(app, serve, runs):
    @app.job()
    def work(job: Job):
        runs.append(job.attempt)
        return "done"

    @app.tool()
    def running() -> int:
        return app.jobs.running()

    return serve(app)


def look(client, job):
    return client.call("get_job", id=job["id"]).data


def sweep_after(client, seconds):
    client.advance(seconds)
    assert client.jobs.sweep()["errors"] == 0


@pytest.mark.parametrize(("deaths", "status"), [(1, "succeeded"), (3, "failed")])
def test_a_killed_worker_is_replaced_in_minutes_until_the_attempts_are_used_up(serve, deaths, status):
    client = serve("tests.jobs.test_faults:killable", instances=1, sign_in=True)
    job = client.call("die", times=deaths).data
    for _ in range(deaths):
        [delivery] = client.jobs.receive()
        with pytest.raises(Exception, match=r"(?i)exit|died|ended|stopped"):
            delivery.run()
        sweep_after(client, 32)
        client.advance(10)
    client.jobs.run()
    done = look(client, job)
    assert done["status"] == status
    assert done.get("result", "saved in attempt 1") == "saved in attempt 1"
    assert done.get("error", "worker stopped unexpectedly.").endswith("worker stopped unexpectedly.")
    assert not client.call("die", times=0).is_error


def test_a_message_delivered_to_several_workers_at_once_runs_once(app, client, runs):
    client.call("work")
    [delivery] = client.jobs.receive()
    workers = [app.worker_handler() for _ in range(6)]
    together = threading.Barrier(len(workers))

    def deliver(worker):
        together.wait(PATIENCE)
        return worker(delivery.event, LambdaContext(900))

    with ThreadPoolExecutor(len(workers)) as pool:
        assert list(pool.map(deliver, workers)) == [{"batchItemFailures": []}] * 6
    for worker in workers:
        worker.close()
    assert runs == [1]


def test_an_old_message_does_not_wake_a_waiting_job(app, serve, runs):
    @app.job()
    def nap(job: Job):
        runs.append(1)
        job.continue_later(600)

    client = serve(app)
    client.call("nap")
    [delivery] = client.jobs.receive()
    delivery.run()
    delivery.run()
    assert runs == [1]


@pytest.mark.parametrize("last_act", ["return", "save", "progress", "continue"])
def test_a_worker_that_lost_its_lease_cannot_write(app, serve, monkeypatch, last_act):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", PATIENCE)  # As if the process were frozen.
    seen = []

    @app.job()
    def work(job: Job):
        if job.attempt == 2:
            job.progress(0.2)
            thaw.set()
            first.result(PATIENCE)
            seen.append(client.call("get_job", id=job.id).data)
            job.continue_later(checkpoint=job.checkpoint or "second")
        if job.checkpoint:
            return job.checkpoint
        frozen.set()
        thaw.wait(PATIENCE)
        acts = {
            "save": lambda: job.save("first"),
            "progress": lambda: job.progress(0.9),
            "continue": job.continue_later,
        }
        return acts.get(last_act, lambda: "first")()

    frozen, thaw = threading.Event(), threading.Event()
    client = serve(app)
    job = client.call("work").data
    [delivery] = client.jobs.receive()
    with ThreadPoolExecutor(1) as pool, closing(app.worker_handler()) as worker:
        first = pool.submit(worker, delivery.event, LambdaContext(900))
        assert frozen.wait(PATIENCE)
        sweep_after(client, 32)
        client.advance(10)
        client.jobs.run()
    assert [(each["status"], each["progress"]) for each in seen] == [("processing", 0.2)]
    assert look(client, job)["result"] == "second"


def test_a_cleanup_waits_for_the_body_that_is_still_starting_what_it_must_stop(app, serve):
    renders, is_starting, is_cancelled = set(), threading.Event(), threading.Event()

    @app.job(cleanup=renders.discard)
    def render(job: Job):
        job.save(job.key)
        is_starting.set()
        is_cancelled.wait(PATIENCE)
        renders.add(job.key)

    client = serve(app)
    job = client.call("render").data
    [delivery] = client.jobs.receive()
    with ThreadPoolExecutor(1) as pool, closing(app.worker_handler()) as worker:
        pool.submit(worker, delivery.event, LambdaContext(900))
        assert is_starting.wait(PATIENCE)
        client.call("cancel_job", id=job["id"])
        client.jobs.run()
        is_cancelled.set()
    client.jobs.run()
    assert renders == set()


def test_a_slow_save_does_not_undo_a_later_one_from_another_thread(app, serve):
    @app.job()
    def render(job: Job):
        if job.checkpoint:
            return job.checkpoint[1:]
        started = ["x" * 40_000, "first"]

        def overtake(_):
            faults.clear()
            started.append("second")
            with ThreadPoolExecutor(1) as thread:
                thread.submit(job.save, started)

        faults.before = overtake
        return job.continue_later(checkpoint=started)

    client, faults = serve(app), Faults()
    job = client.call("render").data
    client.jobs.run()
    assert look(client, job)["result"] == ["first", "second"]


def test_on_lambda_a_run_gets_back_the_disk_that_a_killed_one_had_filled(app, serve, monkeypatch, tmp_path):
    @app.job()
    def export(job: Job):
        assert "." not in job.folder.name  # `path.split(".")[0]` must stay inside it.
        return sum(1 for _ in job.folder.parent.glob("lamplit-scratch-*"))

    def folders_seen():
        job = client.call("export").data
        client.jobs.run()
        return look(client, job)["result"]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    client = serve(app)
    monkeypatch.setattr(settings(), "on_lambda", True)
    code = "from lamplit.core.scratch import scratch_folder; kept = scratch_folder(); print(flush=True); input()"
    with Popen([sys.executable, "-c", code], env={"TMPDIR": str(tmp_path)}, stdin=PIPE, stdout=PIPE) as other:
        other.stdout.readline()
        assert folders_seen() == 2
        other.kill()
        other.wait()
        assert folders_seen() == 1


def test_a_long_run_keeps_its_lease(app, serve, monkeypatch, runs):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)
    written = threading.Event()

    @app.job()
    def long(job: Job):
        runs.append(job.attempt)
        for _ in range(4):
            written.clear()
            client.advance(15)
            assert written.wait(PATIENCE)
            client.jobs.sweep()

    client = serve(app)
    Faults().lost_reply = lambda operation: operation == "PutItem" and written.set()
    job = client.call("long").data
    client.jobs.finish()
    assert (look(client, job)["status"], runs) == ("succeeded", [1])


def test_a_worker_that_cannot_renew_its_lease_stops_its_body(app, serve, monkeypatch, runs):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.01)

    @app.job()
    def cut_off(job: Job):
        faults.block("PutItem", "GetItem")
        client.advance(31)
        job.sleep(PATIENCE)
        runs.append("carried on")

    client = serve(app)
    faults = Faults()
    client.call("cut_off")
    client.jobs.run()
    assert runs == []


def test_what_a_body_returns_after_it_was_told_to_stop_is_not_its_result(app, serve):
    @app.job()
    def count(job: Job):
        if job.attempt == 1:
            faults.block("PutItem", "GetItem")
            client.advance(31)
            with suppress(ToolError):
                app.jobs.running()  # This is when the worker finds that its lease has run out.
            faults.clear()
        return "half" if job.cancelled else "all"

    client = serve(app)
    faults = Faults()
    job = client.call("count").data
    client.jobs.finish()
    assert look(client, job)["result"] == "all"


def test_every_write_can_be_applied_twice(client, runs):
    Faults().lost_reply = WRITES.__contains__
    jobs = [client.call("work").data for _ in range(5)]
    client.call("cancel_job", id=jobs[0]["id"])
    assert client.call("running").data["result"] == 4
    client.jobs.finish()
    assert [look(client, job)["status"] for job in jobs] == ["cancelled"] + ["succeeded"] * 4
    assert (runs, client.call("running").data["result"]) == ([1] * 4, 0)


def test_an_outcome_waits_for_a_throttled_table_rather_than_run_again(client, runs):
    faults = Faults()
    job = client.call("work").data
    reasons = [{"Code": "ThrottlingError"}, {"Code": "None"}]
    faults.answer("TransactWriteItems", "TransactionCanceledException", times=1, CancellationReasons=reasons)
    client.jobs.run()
    assert (look(client, job)["status"], runs) == ("succeeded", [1])


def test_a_checkpoint_that_the_table_refused_is_kept_for_the_retry(app, serve):
    @app.job()
    def pay(job: Job):
        if job.attempt == 1:
            faults.answer("PutItem", "ThrottlingException", times=3)
            job.save("paid")
        return job.attempt, job.checkpoint

    client = serve(app)
    faults = Faults()
    job = client.call("pay").data
    client.jobs.finish()
    assert look(client, job)["result"] == [2, "paid"]


def test_a_lost_message_is_sent_again(client):
    job = client.call("work").data
    for seconds in (65, 130):
        [delivery] = client.jobs.receive()
        delivery.drop()
        sweep_after(client, seconds)
    client.jobs.run()
    assert look(client, job)["status"] == "succeeded"


def test_the_sweep_works_under_a_logging_filter_that_asks_for_the_user(app, serve, caplog, monkeypatch):
    app.job(name="work")(lambda: "done")
    client = serve(app, env={"AWS_LAMBDA_FUNCTION_NAME": "function"})
    job = client.call("work").data
    client.jobs.receive()[0].drop()
    monkeypatch.setattr(caplog.handler, "filters", [lambda _: current_user() or True])
    with caplog.at_level("DEBUG", "urllib3"):
        sweep_after(client, 65)
    client.jobs.run()
    assert look(client, job)["status"] == "succeeded"


def test_a_job_in_a_long_queue_gets_few_copies_of_its_message(client):
    client.call("work")
    for _ in range(60):
        sweep_after(client, 60)
    assert client.jobs.pending() <= 9


def test_a_job_that_cannot_be_queued_fails_and_frees_its_slot(client):
    Faults().block("SendMessage")
    reply = client.call("work")
    assert reply.is_error
    assert "could not be queued" in reply.text
    assert [job["status"] for job in client.call("list_jobs").data["jobs"]] == ["failed"]
    assert client.call("running").data["result"] == 0


def test_a_job_that_can_be_neither_queued_nor_failed_is_acknowledged_and_runs_later(client):
    faults = Faults()
    faults.die_after(1)
    job = client.call("work").data
    faults.clear()
    sweep_after(client, 65)
    client.jobs.run()
    assert look(client, job)["status"] == "succeeded"


def test_a_dead_letter_fails_its_job(client, runs):
    job = client.call("work").data
    while deliveries := client.jobs.receive():
        deliveries[0].release()
    assert client.jobs.run_dead_letters() == 1
    assert (look(client, job)["error"], runs) == ("No worker could take it from the queue.", [])
    assert client.call("running").data["result"] == 0


def test_the_dead_letter_of_an_earlier_turn_leaves_the_job_alone(app, serve):
    @app.job()
    def nap(job: Job):
        return job.checkpoint or job.continue_later(60, checkpoint="awake")

    client = serve(app)
    job = client.call("nap").data
    [delivery] = client.jobs.receive()
    delivery.run()
    aws.client("sqs").send_message(QueueUrl=client.deployment.stack.dead_letters.url, MessageBody=delivery.body)
    client.jobs.finish()
    assert look(client, job)["result"] == "awake"


def test_one_bad_message_does_not_fail_its_batch(client):
    job = client.call("work").data
    [good] = client.jobs.receive()[0].event["Records"]
    gone = json.dumps(json.loads(good["body"]) | {"id": "0" * 45})
    bodies = {"text": "not json", "list": "[]", "id": '{"owner": "a", "id": "", "turn": 0}', "gone": gone}
    records = [good | {"messageId": name, "body": body} for name, body in bodies.items()]
    failures = client.jobs.invoke({"Records": [*records, good]})["batchItemFailures"]
    assert [each["itemIdentifier"] for each in failures] == ["text", "list", "id"]
    assert look(client, job)["status"] == "succeeded"


def test_an_unreadable_message_ends_in_the_dead_letter_queue(client):
    aws.client("sqs").send_message(QueueUrl=settings().queue_url, MessageBody="not json")
    assert client.jobs.finish() == 6


@pytest.mark.parametrize("reason", ["no longer offers work", "no longer valid: copies"])
def test_a_job_that_a_deploy_left_behind_fails_with_the_reason(client, serve, reason):
    job = client.call("work").data
    deployed = App("jobs")

    @deployed.job(name="work" if "valid" in reason else "other")
    def work(copies: int): ...

    client = serve(deployed)
    client.jobs.finish()
    assert reason in look(client, job)["error"]


def test_a_job_past_its_deadline_ends_when_read_even_if_no_worker_ever_runs(client):
    job = client.call("work").data
    client.advance(30 * DAY)
    assert client.call("running").data["result"] == 1
    assert look(client, job)["error"] == "It did not finish by its deadline."
    assert client.call("running").data["result"] == 0


def test_the_sweep_goes_on_past_a_job_that_it_cannot_read(client):
    broken, job = client.call("work").data, client.call("work").data
    aws.client("dynamodb").update_item(
        TableName=settings().table,
        Key={"pk": {"S": f"jobs#{client.user.key}"}, "sk": {"S": broken["id"]}},
        AttributeUpdates={"record": {"Value": {"S": "{}"}}},
    )
    client.advance(DAY + 2)
    assert client.jobs.sweep() == {"seen": 2, "errors": 1}
    assert client.call("running").data["result"] == 1
    assert look(client, job)["status"] == "failed"
