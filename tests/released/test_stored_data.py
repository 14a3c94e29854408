"""What the first release stored opens whole on today's code. So does the reverse, which is a rollback."""

import json
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import boto3
import pytest

from lamplit.testing import Client
from tests.deployed.tools import run
from tests.released.release import ReleasedDeployment

ORDER = {
    "lines": [{"label": 'صفاقس "№ 1" \\ 😀', "price": "1200.50"}, {"label": "", "price": "-12345678901234567890.01"}],
    "placed": "2026-04-03T09:30:00.123456+01:00",
    "weight": 0.1 + 0.2,
    "serial": 2**70,
    "tags": {"a#b": True, "": False},
}
# Over 32 kB, arguments, checkpoints and results are kept in the bucket.
SIZES = pytest.mark.parametrize("padding", ["é", "é" * 40_000], ids=["small", "large"])


class Side(NamedTuple):
    client: Client
    programs: Path


@pytest.fixture(scope="module")
def invoke(release):
    with release.functions() as invoke:
        yield invoke


@pytest.fixture(params=["upgrade", "rollback"])
def sides(request, release, invoke, local_stack, serve):
    """`sides(module, name_on_the_release)` deploys both versions of an app on one stack, in the order of their use."""
    with ExitStack() as deployments:

        def sides(module, name_on_the_release):
            app = import_module(module).app
            released = ReleasedDeployment(app, local_stack, module=name_on_the_release, invoke=invoke)
            old = Side(deployments.enter_context(released).client(), release.programs)
            new = Side(serve(app), Path(sys.executable).parent)
            return (old, new) if request.param == "upgrade" else (new, old)

        yield sides


@pytest.fixture
def clients(sides):
    both = sides("tests.released.stored_app", "stored_app")
    return [side.client.as_user("ada", scopes=["export"], groups=["finance"]) for side in both]


@pytest.fixture
def before(clients):
    return clients[0]


@pytest.fixture
def after(clients):
    return clients[1]


def read(client, job):
    return client.call("get_job", id=job["id"]).data


def finished(client, job):
    client.jobs.finish()
    return read(client, job)


def answer(client, job, key, note):
    return client.call("answer_job", id=job["id"], key=key, answer={"approved": True, "note": note}).data


def assert_same_job(first, second):
    """Each version may tell more than the other. A link is signed anew for each read."""
    for field in ("id", "tool", "created_at", "status", "result", "error", "expires_at"):
        assert first.get(field) == second.get(field), field


def test_view_state_opens_at_its_version_for_its_owner_alone(before, after):
    view = before.call("show_board").data["viewUUID"]
    for version, state in enumerate([{}, ORDER]):
        assert before.call("save-view-state", viewUUID=view, state=state, version=version).data

    saved = after.call("get-view-state", viewUUID=view).data

    assert (saved["state"], saved["version"]) == (ORDER, 2)
    assert after.as_user("bob").call("get-view-state", viewUUID=view).data["version"] == 0
    assert after.call("save-view-state", viewUUID=view, state={}, version=1).is_error
    assert after.call("save-view-state", viewUUID=view, state={}, version=2).data["version"] == 3


def test_an_open_view_saves_through_both_and_no_history_hides_a_save(before, after):
    view = {"viewUUID": before.call("show_board").data["viewUUID"]}
    read = before.call("get-view-state", **view, shape="").data
    for client, save_id in [(before, "a.1"), (after, "b.1")]:
        read = client.call("save-view-state", **view, **read | {"state": ORDER}, saveId=save_id).data

    for client in (before, after):
        read = client.call("get-view-state", **view, shape="").data
        assert (read["state"], read["version"]) == (ORDER, 2)
        if history := read.get("history"):
            assert history in ({"since": 1, "saves": {"b.1": 2}}, {"since": 2, "saves": {}})


def test_a_collection_keeps_its_keys_values_and_versions(before, after):
    large = ORDER | {"lines": [{"label": "x" * 300_000, "price": "1"}]}
    orders = {"a#1": ORDER, "large": large, "ميزانية/2026": ORDER | {"serial": 1}}
    versions = {key: before.call("put_order", key=key, order=order).data["result"] for key, order in orders.items()}

    assert after.call("list_orders").data == {key: {"order": orders[key], "version": versions[key]} for key in orders}
    assert after.as_user("bob").call("list_orders").data == {}
    assert after.call("put_order", key="a#1", order={}).is_error
    assert after.call("put_order", key="a#1", order={}, version=versions["a#1"]).data["result"] > versions["a#1"]


def test_an_apps_own_items_keep_their_attributes(before, after):
    assert not before.call("put_notice", text="Béja", count=7).is_error

    assert after.call("get_notice").data["result"] == ["Béja", 7, True, "Béja"]


@SIZES
def test_a_queued_job_runs_on_its_arguments_as_its_user(before, after, padding):
    before.call("put_order", key="mine", order=ORDER)
    job = before.call("echo", order=ORDER, padding=padding).data
    assert read(after, job)["status"] == "queued"

    result = finished(after, job)["result"]

    caller = result.pop("caller")
    assert result == {"order": ORDER, "padding": padding, "keys": ["mine"]}
    assert (caller["subject"], "export" in caller["scopes"], caller["groups"]) == ("ada", True, ["finance"])


def test_the_sweep_finds_a_queued_job_whose_message_was_lost(before, after):
    job = before.call("write_file", text="Found").data
    [message] = before.jobs.receive()
    message.drop()

    after.advance(60 * 60)
    after.jobs.sweep()

    assert after.download(finished(after, job)["url"]) == b"Found"


def test_a_job_between_two_attempts_makes_its_second(before, after):
    job = before.call("stumble").data
    assert before.jobs.run() == 1

    assert finished(after, job)["result"] == 2


@SIZES
def test_a_waiting_job_continues_from_its_checkpoint_with_the_same_key(before, after, padding):
    job = before.call("pause", padding=padding).data
    assert before.jobs.run() == 1
    assert read(after, job)["status"] == "processing"

    assert finished(after, job)["result"] == {"padding": padding, "same_key": True}


@SIZES
def test_cancelling_a_waiting_job_gives_its_checkpoint_to_the_cleanup(before, after, padding):
    job = before.call("pause", padding=padding).data
    before.jobs.run()

    after.call("cancel_job", id=job["id"])

    assert finished(after, job)["status"] == "cancelled"
    assert after.call("list_orders").data["cleaned up"]["order"]["lines"][0]["label"] == padding


def test_a_job_that_waits_for_an_answer_shows_its_question_and_remembers_earlier_answers(before, after):
    job = before.call("approve").data
    before.jobs.run()
    answer(before, job, "price", "first")
    [asked] = finished(before, job)["questions"]

    [shown] = read(after, job)["questions"]
    assert (shown["key"], shown["message"], shown["schema"]) == ("delivery", "Deliver on Monday?", asked["schema"])
    answer(after, job, "delivery", "second")

    assert finished(after, job)["result"] == ["first", "second"]


def test_a_job_that_was_already_answered_does_not_ask_again(before, after):
    job = before.call("approve").data
    for key in ("price", "delivery"):
        before.jobs.run()
        answer(before, job, key, f"{key} is fine")

    assert finished(after, job)["result"] == ["price is fine", "delivery is fine"]


@SIZES
def test_a_finished_job_keeps_its_result(before, after, padding):
    job = finished(before, before.call("echo", order=ORDER, padding=padding).data)

    assert_same_job(read(after, job), job)
    assert (job["result"]["order"], job["result"]["padding"]) == (ORDER, padding)
    assert after.as_user("bob").call("get_job", id=job["id"]).is_error


def test_a_finished_jobs_file_is_kept_until_it_expires(before, after, local_stack):
    text = "é" * 40_000
    job = finished(before, before.call("write_file", text=text).data)

    assert_same_job(read(after, job), job)
    assert (job["result"]["name"], job["result"]["characters"]) == ("résumé.txt", 40_000)
    assert after.download(read(after, job)["url"]) == text.encode()

    after.advance(8 * 24 * 60 * 60)
    after.jobs.sweep()
    assert boto3.Session().client("s3").list_objects_v2(Bucket=local_stack.name)["KeyCount"] == 0


def test_the_list_has_failed_and_cancelled_jobs_newest_first(before, after):
    failed = finished(before, before.call("refuse").data)
    cancelled = before.call("cancel_job", id=before.call("stumble").data["id"]).data

    listed = after.call("list_jobs").data["jobs"]

    assert (cancelled["status"], failed["error"]) == ("cancelled", "The ledger is closed.")
    for shown, job in zip(listed, [cancelled, failed], strict=True):
        assert_same_job(shown, job)


def test_unfinished_jobs_count_against_the_limit_until_they_end(before, after):
    assert all(before.call("refuse").data for _ in range(3))

    assert after.call("refuse").is_error
    after.jobs.finish()
    assert [after.call("refuse").is_error for _ in range(4)] == [False, False, False, True]


def load_sales(side, stack, file):
    """The load command finds its table among the outputs of a CloudFormation stack."""
    template = {
        "Resources": {"Nothing": {"Type": "AWS::CloudFormation::WaitConditionHandle"}},
        "Outputs": {"TableName": {"Value": stack.name}},
    }
    formation = boto3.Session().client("cloudformation")
    formation.create_stack(StackName=stack.name, TemplateBody=json.dumps(template))
    formation.get_waiter("stack_create_complete").wait(StackName=stack.name, WaiterConfig={"Delay": 0.05})
    run(side.programs / "lamplit-revenue", "load", file, "--stack", stack.name, env=stack.process_environment())


def test_revenue_saved_filters_and_a_queued_report_are_kept(sides, local_stack, tmp_path):
    first, (after, _) = sides("lamplit_app.app", "lamplit_app.app")
    before, sales = first.client, tmp_path / "sales.csv"
    sales.write_text(
        "date,region,product,revenue\n2026-01-15,Tunis,Tea,€100\n2026-04-01,Tunis,Tea,€1200.50\n"
        "2026-06-30,صفاقس,Dates,€830.25\n",
        "utf-8",
    )
    load_sales(first, local_stack, sales)
    shown = before.call("get-revenue").data
    view = shown.pop("viewUUID")
    before.call("save-dashboard-filter", viewId=view, region="صفاقس", name="South")
    job = before.call("generate_report", quarter="2026-Q2", format="csv").data

    revenue = after.call("get-revenue").data

    assert all(revenue[field] == shown[field] for field in shown.keys() & revenue.keys())
    assert (revenue["quarter"], revenue["total"], revenue["currency"]) == ("2026-Q2", 2030.75, "EUR")
    assert after.call("get-revenue", quarter="2026-Q1").data["total"] == 100
    assert after.call("list-saved-filters").data["filters"] == [{"name": "South", "region": "صفاقس"}]
    assert after.call("get-view-state", viewUUID=view).data["state"]["region"] == "صفاقس"
    after.jobs.finish()
    report = after.download(after.call("get_generation", id=job["id"]).data["url"]).decode()
    assert "2026-04,Tunis,Tea,1200.50" in report
    assert "2026-06,صفاقس,Dates,830.25" in report


@pytest.mark.parametrize("sides", ["rollback"], indirect=True)
def test_the_release_does_not_take_a_filter_of_several_regions_for_all(sides, local_stack, tmp_path):
    first, (after, _) = sides("lamplit_app.app", "lamplit_app.app")
    sales = tmp_path / "sales.csv"
    sales.write_text("date,region,revenue\n2026-04-01,North,1\n2026-04-01,South,20\n2026-04-01,West,300\n")
    load_sales(first, local_stack, sales)
    first.client.call("save-dashboard-filter", name="Ours", regions=["North", "South"])

    [saved] = after.call("list-saved-filters").data["filters"]

    assert after.call("get-revenue", region=saved["region"]).is_error
