import json
import threading
import time
from collections import Counter

import pytest
from botocore.exceptions import EndpointConnectionError

from lamplit import App, Job, aws, clock
from lamplit.people import NotErased, NothingFound, People, PeopleError
from lamplit.people.stopping import WORKER_LINGERS
from lamplit.storage import Put, Table
from tests.people.app import LARGE, stopped, use_everything
from tests.people.stored import erase_with_a_worker, everything


def once(operation, action):
    """A hook that runs `action` before the first such request."""
    pending = [action]

    def hook(called, _):
        if called == operation and pending:
            pending.pop()()

    return hook


def test_no_trace_of_them_is_left_and_all_else_is_the_same(ada, bob, person, local_stack):
    use_everything(bob)
    bob.jobs.run()
    others = everything(local_stack)
    use_everything(ada)
    shared = {key: json.loads(item) for key, item in everything(local_stack).items() if key[1] == "plan 12"}

    erased = erase_with_a_worker(person, ada)
    after = everything(local_stack)

    assert set(erased) == {"collection", "index", "view", "usage", "jobs", "files", "job-slots", "shared"}
    assert stopped == ["ada.lovelace" + LARGE]
    assert "ada.lovelace" not in repr(after)
    assert person.key not in repr(after)
    # Her shared values are still counted in her team's usage, and are still in its index.
    of_teams = {key for key in after if key[0].startswith(("usage#team-", "usage#everyone", "index#team-"))}
    assert after.keys() - others.keys() <= shared.keys() | of_teams
    for key in others.keys() - {key for key in of_teams if key[0].startswith("usage#")}:
        assert after[key] == others[key]
    assert len(shared) == 2
    for key, item in shared.items():
        assert item.pop("changed_by") == {"S": "ada.lovelace"}
        assert json.loads(after[key]) == item
    assert bob.call("who_shared").data == {"plan 3": "bob", "plan 12": None}

    ada.advance(600)  # The message for her order's next run is still in the queue.
    ada.jobs.run()
    ada.jobs.sweep()
    assert person.key not in repr(everything(local_stack))


def test_kinds_of_item_that_it_has_never_heard_of_go_too_and_so_do_expired_ones(person, local_stack):
    table = Table()
    for item in (
        {"pk": f"report#2026#{person.key}", "sk": "the app's own"},
        {"pk": "audit", "sk": person.key, "changed_by": person.subject},
        {"pk": f"collection#{'0' * 32}#{person.key}", "sk": "someone else's"},
    ):
        table.write(Put(item))
    others = everything(local_stack)
    table.write(Put({"pk": f"keyring#{person.key}#crm", "sk": "grant"}))
    table.write(Put({"pk": f"shared#{person.key}", "sk": "with me"}))
    table.write(Put({"pk": f"collection#{person.key}#no longer declared", "sk": "a", "value": "{}"}))
    table.write(Put({"pk": f"view#{person.key}#1", "sk": "board", "expires_at": int(clock.now()) - 1}))

    assert person.erase() == {"keyring": 1, "app-shared": 1, "collection": 1, "view": 1}
    assert everything(local_stack) == others


def test_a_job_that_has_expired_but_was_not_swept_loses_its_file(ada, person, local_stack):
    ada.call("print_out", text="Old", name="old.txt")
    ada.jobs.run()
    ada.advance(8 * 86400)
    assert person.erase()["files"] == 1
    assert everything(local_stack) == {}


def test_a_queued_job_never_runs_and_needs_no_wait(ada, person, local_stack):
    ada.call("order", number="1")
    person.erase(wait=0)
    assert ada.jobs.finish() == 1
    assert everything(local_stack) == {}


def test_it_waits_for_a_running_job_and_for_the_cleanup_of_what_that_had_not_saved(serve, local_stack, monkeypatch):
    monkeypatch.setattr("lamplit.people.stopping._POLL_SECONDS", 0.05)
    app, started, cleaned_up = App("running"), threading.Event(), []

    @app.job(cleanup=cleaned_up.append)
    def order(job: Job) -> None:
        started.set()
        while not job.cancelled:
            time.sleep(0.02)
        job.save(LARGE)

    client = serve(app, instances=1)
    client.call("order")
    worker = threading.Thread(target=client.jobs.run)
    worker.start()
    assert started.wait(30)

    def while_it_waits(sentence):
        assert "a worker may still be busy" in sentence
        worker.join()
        client.advance(WORKER_LINGERS + 1)

    assert People.local(local_stack).by_subject("alice").erase(tell=while_it_waits)["files"] == 1
    assert cleaned_up == [LARGE]
    assert everything(local_stack) == {}


def test_without_a_worker_nothing_is_deleted_unless_the_cleanup_is_skipped(ada, person, local_stack):
    ada.call("write", text="Mine")
    ada.call("order", number="1")
    ada.jobs.run()
    keys = everything(local_stack).keys()
    with pytest.raises(NotErased, match="yet to clean up after order"):
        person.erase(wait=0)
    with pytest.raises(NotErased, match=r"Erase again in \d+ seconds"):
        person.erase(wait=0, skip_cleanup=True)
    assert everything(local_stack).keys() == keys

    ada.advance(WORKER_LINGERS + 1)
    person.erase(wait=0, skip_cleanup=True)
    ada.jobs.finish()
    assert everything(local_stack) == {}


def test_a_checkpoint_whose_cleanup_failed_is_kept_until_the_operator_gives_it_up(ada, person, local_stack):
    ada.call("order", number="stuck")
    ada.jobs.run()
    with pytest.raises(NotErased, match=r"cleanup of order \(\w+\) failed.*--skip-cleanup"):
        erase_with_a_worker(person, ada)
    assert "stuck" in repr(everything(local_stack))
    person.erase(skip_cleanup=True)
    assert everything(local_stack) == {}


@pytest.mark.parametrize("moment", ["Scan", "DeleteItem"])
def test_a_job_submitted_meanwhile_keeps_its_slot_until_it_is_erased_too(
    ada, person, local_stack, before_requests, moment
):
    ada.call("echo", text="First")
    submit, counts = once(moment, lambda: ada.call("echo", text="Second")), []

    def hook(operation, parameters):
        submit(operation, parameters)
        if operation == "Scan":
            counts.append((Table().get(f"job-slots#{person.key}", "slots") or {}).get("running", 0))

    before_requests(hook)
    assert person.erase(wait=0)["jobs"] == 2
    assert min(counts) == 0
    assert everything(local_stack) == {}


def test_someone_who_goes_on_writing_is_not_reported_as_erased(ada, person, before_requests):
    def keep_writing(operation, _):
        if operation == "Scan":
            ada.call("write", text="Still here")

    before_requests(keep_writing)
    with pytest.raises(NotErased, match="still using the server"):
        person.erase()


def test_a_colleague_can_save_what_they_read_before_and_keeps_their_name_on_it(ada, bob, person, before_requests):
    versions = {key: ada.call("share", key=key, text="Hers").data["result"] for key in ("during", "after")}
    before_requests(once("UpdateItem", lambda: bob.call("share", key="during", text="His", version=versions["during"])))

    assert person.erase() == {"shared": 2}
    assert bob.call("who_shared").data == {"during": "bob", "after": None}
    assert not bob.call("share", key="after", text="His", version=versions["after"]).is_error


def test_an_erase_that_is_cut_off_after_each_write_ends_the_same(ada, person, local_stack, before_requests):
    use_everything(ada)
    writes, interruptions = [], 0

    def one_write_only(operation, _):
        if operation not in ("Query", "Scan", "BatchGetItem", "ListObjectsV2"):
            if writes:
                raise EndpointConnectionError(endpoint_url="")
            writes.append(operation)

    while True:
        writes.clear()
        before_requests(one_write_only)
        try:
            person.erase(wait=0)
            break
        except EndpointConnectionError:
            interruptions += 1
        except NotErased:  # The message for the cleanup was cut off, and the sweep makes up for that.
            before_requests(lambda *_: None)
            ada.advance(WORKER_LINGERS + 1)
            ada.jobs.sweep()
            ada.jobs.run()

    before_requests(lambda *_: None)
    assert interruptions >= 8
    assert len(stopped) == 1
    left = everything(local_stack)
    assert all(isinstance(key, tuple) for key in left)
    assert "ada.lovelace" not in repr(left)
    assert person.key not in repr(left)


def test_deletes_that_dynamodb_puts_off_are_sent_again(ada, person, before_requests):
    ada.call("write", text="Mine")
    counted, put_off = person.count(), []

    def throttle(operation, parameters):
        if operation == "BatchWriteItem" and not put_off:
            put_off.append(operation)
            return {"UnprocessedItems": parameters["RequestItems"]}
        return None

    before_requests(throttle)
    assert person.erase() == counted


def test_a_mistyped_subject_or_issuer_or_a_second_erase_finds_nothing(ada, person, local_stack):
    ada.call("write", text="Mine")
    with pytest.raises(NothingFound, match=r"'ada\.lovelac'"):
        People.local(local_stack).by_subject("ada.lovelac").erase()
    ada.call("share", key="plan", text="Ours")
    with pytest.raises(NothingFound, match=r"of https://mistyped\.example"):
        People.local(local_stack).by_subject("ada.lovelace", issuer="https://mistyped.example").erase()
    person.erase()
    with pytest.raises(NothingFound):
        person.erase()


def test_an_item_from_a_newer_release_is_refused(person, local_stack):
    item = {"pk": {"S": f"view#{person.key}#1"}, "sk": {"S": "a"}, "format": {"N": "2"}}
    aws.client("dynamodb").put_item(TableName=local_stack.name, Item=item)
    with pytest.raises(PeopleError, match="newer Lamplit"):
        person.erase()


def test_the_aws_calls_of_an_export_and_an_erase(ada, person, tmp_path):
    for number in range(30):
        Table().write(Put({"pk": f"collection#{person.key}#old", "sk": str(number), "value": "{}"}))
    ada.call("share", key="plan", text="Ours")
    ada.call("print_out", text="Mine", name="mine.txt")
    ada.jobs.run()

    with ada.aws_calls() as exporting:
        person.export(tmp_path / "ada.zip")
    with ada.aws_calls() as erasing:
        person.erase()

    assert exporting == ["dynamodb:Scan", "s3:ListObjectsV2", "s3:GetObject"]
    assert Counter(erasing) == {
        "dynamodb:Scan": 2,
        "dynamodb:Query": 5,
        "dynamodb:BatchGetItem": 1,
        "dynamodb:BatchWriteItem": 3,
        "dynamodb:UpdateItem": 2,
        "dynamodb:DeleteItem": 1,
        "s3:ListObjectsV2": 1,
        "s3:DeleteObject": 1,
    }
