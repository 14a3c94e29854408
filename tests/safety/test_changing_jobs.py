"""A job is submitted by one version of the code and run by another."""

import dataclasses
import json
import math
from collections import deque
from collections.abc import Iterable
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID, uuid4

import pytest
from mcp.server.mcpserver import Resolve
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    RootModel,
    SecretStr,
    computed_field,
    create_model,
    model_validator,
)
from typing_extensions import TypedDict

from lamplit import App, Job, ToolError, aws
from tests.safety.support import log_lines, look


@pytest.fixture
def across(serve):
    """Submits under one function, runs under another, and gives the job as it ends."""

    def across(submitted_to, run_by, /, **arguments):
        before, after = App("jobs"), App("jobs")
        before.job(name="purge")(submitted_to)
        after.job(name="purge")(run_by)
        job = serve(before).call("purge", arguments).data
        client = serve(after)
        client.jobs.finish()
        return look(client, job)

    return across


AN_ID = ("id", UUID, dataclasses.field(default_factory=uuid4))


class Options(BaseModel, frozen=True):
    dry_run: bool = False


class RenamedOptions(BaseModel, frozen=True):
    simulate: bool = False


def test_arguments_that_were_renamed_fail_the_job_and_are_named(across):
    def before(folder: str, dry_run: bool = False): ...
    def after(path: str = "/", simulate: bool = False): ...

    job = across(before, after, folder="tmp", dry_run=True)
    assert (job["status"], job.get("error")) == ("failed", "These arguments are no longer valid: dry_run, folder.")


@pytest.mark.parametrize(
    "holding",
    [
        lambda model: list[model],
        lambda model: RootModel[list[model]],
        lambda model: frozenset[model],
        lambda model: Annotated[list[model], AfterValidator(lambda steps: steps[1:])],
        lambda model: list[dataclasses.make_dataclass("Step", [(*model.model_fields, bool, False), AN_ID])],
        lambda model: deque[model],
        lambda model: Annotated[list[model], AfterValidator(lambda steps: dict(zip("ab", steps, strict=True)))],
    ],
    ids=["list", "root model", "set", "filtered", "dataclass", "deque", "indexed"],
)
def test_so_does_a_field_that_was_renamed_inside_an_argument(across, holding):
    def before(steps: holding(Options)): ...
    def after(steps: holding(RenamedOptions)): ...

    assert "steps.1.dry_run" in across(before, after, steps=[{}, {"dry_run": True}]).get("error", "")


@pytest.mark.parametrize("sent", [{}, {"dry_run": True}], ids=["by default", "sent"])
def test_also_where_a_validator_gives_the_argument_another_shape(across, sent):
    in_stages = AfterValidator(lambda steps: {"first": steps[:1], "then": steps[1:]})

    def before(steps: Annotated[list[Options], in_stages]):
        return steps["first"][0].dry_run

    def after(steps: Annotated[list[RenamedOptions], in_stages]): ...

    assert across(before, before, steps=[sent])["result"] is bool(sent)
    assert "steps.first.0.dry_run" in across(before, after, steps=[sent]).get("error", "")


def test_a_default_is_kept_when_a_deploy_puts_its_object_in_a_list(across):
    class Bolder(BaseModel):
        dry_run: bool = True

    def before(steps: Options): ...

    def after(steps: Annotated[list[Bolder], BeforeValidator(lambda it: it if isinstance(it, list) else [it])]):
        return steps[0].dry_run

    assert across(before, after, steps={})["result"] is False


def test_and_one_that_was_renamed_inside_a_default(across):
    def before(options: Options = Options(dry_run=True)): ...  # noqa: B008
    def after(options: RenamedOptions = RenamedOptions(simulate=True)): ...  # noqa: B008

    assert "options.dry_run" in across(before, after).get("error", "")


class ByAlias(BaseModel):
    simulate: bool = Field(False, validation_alias=AliasChoices("simulate", "dry_run"))


class ByValidator(RenamedOptions):
    @model_validator(mode="before")
    @classmethod
    def from_dry_run(cls, data):
        if "dry_run" in data:
            data["simulate"] = data.pop("dry_run")
        return data


@pytest.mark.parametrize("converting", [ByAlias, ByValidator])
@pytest.mark.parametrize("submitted_to_the_old_code", [True, False])
def test_a_rename_that_converts_the_old_name_keeps_its_jobs(across, converting, submitted_to_the_old_code):
    def before(options: Options): ...

    def after(options: converting):
        return options.simulate

    job = across(before if submitted_to_the_old_code else after, after, options={"dry_run": True})
    assert job["result"] is True


def test_what_a_call_may_send_to_no_effect_does_not_fail_its_job(across):
    def purge(options: Options):
        return options.dry_run

    assert across(purge, purge, options={"dry_run": True, "made_up": 1}, toolCallId=2, _defaults=3)["result"] is True


def test_a_default_is_the_one_that_applied_when_the_job_was_submitted(across):
    def before(dry_run: bool = True): ...

    def after(dry_run: bool = False, added_later: int = 2):
        return [dry_run, added_later]

    assert across(before, after)["result"] == [True, 2]


class NoOptions(BaseModel, frozen=True): ...


def nothing(): ...
def renamed(simulate: bool = False): ...


@pytest.mark.parametrize("after", [nothing, renamed])
@pytest.mark.parametrize(("kind", "default"), [(bool, True), (SecretStr, SecretStr("hush"))])
def test_a_job_fails_if_an_argument_that_it_got_by_default_is_gone(across, after, kind, default):
    def before(dry_run: kind = default): ...

    assert across(before, after).get("error") == "These arguments are no longer valid: dry_run."


@pytest.mark.parametrize(
    ("holding", "arguments"),
    [
        (lambda model: model, {"options": {}}),
        (lambda model: Annotated[model, Field(default_factory=model)], {}),
        (lambda model: Annotated[list[model], Field(default_factory=lambda: [model()])], {}),
    ],
    ids=["sent", "default", "default list"],
)
def test_or_a_field_that_it_got_by_default(across, holding, arguments):
    def before(options: holding(Options)): ...
    def after(options: holding(NoOptions)): ...

    assert "dry_run" in across(before, after, **arguments).get("error", "")


def test_a_default_keeps_what_stands_beside_its_secret(across):
    class Account(Options):
        key: SecretStr

    old, new = Account(dry_run=True, key="old"), Account(dry_run=False, key="rotated")

    def before(account: Account = old): ...

    def after(account: Account = new):
        return [account.dry_run, account.key.get_secret_value()]

    assert across(before, after)["result"] == [True, "rotated"]


def test_a_default_that_changed_inside_a_set_is_kept(across):
    class Careful(Options):
        dry_run: bool = True

    def before(steps: frozenset[Careful]): ...

    def after(steps: frozenset[Options]):
        return [step.dry_run for step in steps]

    assert across(before, after, steps=[{}]).get("result") == [True]


@pytest.mark.parametrize("around", [lambda days: days, lambda days: ("weekly", days)], ids=["alone", "nested"])
def test_a_default_set_is_the_same_in_any_order(across, around):
    def holding(*members):  # As with strings in two processes, equal sets of these have different orders.
        return frozenset[dataclasses.make_dataclass("Step", [("days", Any, around(frozenset(members)))], frozen=True)]

    def before(steps: holding(0, 8)): ...
    def after(steps: holding(8, 0)): ...

    assert across(before, after, steps=[{}])["status"] == "succeeded"


class Purge(NamedTuple):
    folder: str
    dry_run: bool = True


class BolderPurge(NamedTuple):
    folder: str
    dry_run: bool = False


class RenamedPurge(NamedTuple):
    folder: str
    force: bool = False


class LongerPurge(NamedTuple):
    folder: str
    dry_run: bool = True
    depth: int = 2


def typed_dict(name, default):
    return TypedDict("Settings", {name: Annotated[bool, Field(default=default)]})


@pytest.mark.parametrize(
    ("holding", "sent", "got"),
    [
        (lambda kind: TypedDict("Settings", {"formats": kind}), {}, {"formats": ["png", "gif"]}),
        (lambda kind: NamedTuple("Settings", [("size", int), ("formats", kind)]), [1], [1, ["png", "gif"]]),
    ],
    ids=["dict", "named tuple"],
)
def test_a_default_that_has_the_order_of_a_set_keeps_that_of_the_submission(across, holding, sent, got):
    def process(*formats):
        def purge(it: holding(Annotated[tuple[str, ...], Field(default=formats)])):
            return it

        return purge

    assert across(process("png", "gif"), process("gif", "png"), it=sent).get("result") == got


def test_and_is_not_converted_on_the_way(across):
    def process(*formats):
        def purge(suffixes: tuple[Annotated[str, AfterValidator(lambda it: f".{it}")], ...] = formats):
            return suffixes

        return purge

    assert across(process(".png", ".gif"), process(".gif", ".png")).get("result") == [".png", ".gif"]


def in_order(kind):
    return Annotated[list[kind], AfterValidator(sorted)]


@pytest.mark.parametrize(
    ("old", "new", "sent", "got"),
    [
        (Purge, BolderPurge, ["tmp"], ["tmp", True]),
        (Purge, BolderPurge, {"folder": "tmp"}, ["tmp", True]),
        (in_order(Purge), in_order(BolderPurge), [["b"], ["a", False]], [["a", False], ["b", True]]),
        (typed_dict("dry_run", True), typed_dict("dry_run", False), {}, {"dry_run": True}),
    ],
    ids=["by position", "by name", "sorted", "in a dict"],
)
def test_a_named_tuple_or_a_typed_dict_keeps_a_default_that_changed(across, old, new, sent, got):
    def before(it: old): ...

    def after(it: new):
        return it

    assert across(before, after, it=sent).get("result") == got


@pytest.mark.parametrize(
    ("old", "new", "sent", "place"),
    [
        (Purge, RenamedPurge, ["tmp", False], "it.dry_run"),
        (typed_dict("dry_run", False), typed_dict("simulate", False), {"dry_run": True}, "it.dry_run"),
    ],
    ids=["position", "name in a dict"],
)
def test_a_named_tuple_or_a_typed_dict_that_would_mean_something_else_fails_the_job(across, old, new, sent, place):
    def before(it: old): ...
    def after(it: new): ...

    assert across(before, before, it=sent)["status"] == "succeeded"
    assert place in across(before, after, it=sent).get("error", "")


@pytest.mark.parametrize(
    ("new", "sent", "got"),
    [(BolderPurge, ["tmp", True], ["tmp", True]), (LongerPurge, ["tmp"], ["tmp", True, 2])],
    ids=["default not used", "field added"],
)
def test_a_named_tuple_that_still_means_the_same_runs(across, new, sent, got):
    def before(it: Purge, parcel: Parcel): ...

    def after(it: new, parcel: Parcel):
        return it

    assert across(before, after, it=sent, parcel={})["result"] == got


def test_a_job_fails_if_a_number_now_stands_for_another_member_of_its_enum(across):
    def before(action: Enum("Action", "KEEP ERASE")): ...
    def after(action: Enum("Action", "ERASE KEEP")): ...

    assert across(before, after, action=1).get("error") == "These arguments are no longer valid: action."


def test_a_value_that_differs_in_each_validation_survives_a_deploy_that_adds_a_field(across):
    def stamped(*fields):
        stamp = {"__post_init__": lambda self: setattr(self, "stamp", uuid4())}
        return dataclasses.make_dataclass("Stamped", fields, namespace=stamp)

    def before(it: stamped(AN_ID)): ...
    def after(it: stamped(AN_ID, ("dry_run", bool, False))): ...

    assert across(before, after, it={})["status"] == "succeeded"


def test_a_validator_may_choose_another_member_for_each_run(across):
    urgencies = Enum("Urgency", [f"DAY_{number}" for number in range(20)])
    days = iter(urgencies)

    def remind(urgency: Annotated[urgencies, AfterValidator(lambda _: next(days))]): ...

    assert across(remind, remind, urgency=1)["status"] == "succeeded"


def test_a_dataclass_may_become_a_model_with_more_fields(across):
    def before(it: Parcel): ...
    def after(it: create_model("Parcel", id=UUID, weight=(int, 1))): ...

    assert across(before, after, it={"id": str(uuid4())})["status"] == "succeeded"


def test_one_of_two_fields_may_get_a_class_of_its_own(across):
    def before(it: create_model("Sync", up=Options, down=Options)): ...
    def after(it: create_model("Sync", up=Options, down=create_model("Down", __base__=Options))): ...

    assert across(before, after, it={"up": {}, "down": {}})["status"] == "succeeded"


def test_a_default_with_aliases_is_kept_whole(across):
    class Settings(TypedDict):
        dry_run: Annotated[bool, Field(default=False, validation_alias="dryRun")]

    def before(it: Settings = {"dry_run": True}): ...  # noqa: B006

    def after(it: Settings = {"dry_run": False}):  # noqa: B006
        return it

    assert across(before, after)["result"] == {"dry_run": True}


def test_nan_is_a_default_like_any_other_there(across):
    class Point(NamedTuple):
        x: float
        height: float = math.nan

    def plot(at: Point):
        return math.isnan(at.height)

    assert across(plot, plot, at=[1])["result"] is True


def test_an_iterable_of_objects_is_refused_since_they_cannot_be_checked(app, serve):
    @app.job()
    def purge(folders: Iterable[str], steps: Iterable[Options]): ...

    refusal = serve(app).call("purge", folders=["tmp"], steps=[{"dry_run": True}])
    assert (refusal.is_error, "Declare steps as a list" in refusal.text) == (True, True)


class Order(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = 500
    key: SecretStr = SecretStr("hush")


@dataclasses.dataclass(frozen=True)
class Parcel:
    id: UUID = dataclasses.field(default_factory=uuid4)


def test_a_default_factory_gives_the_same_value_on_every_run(app, serve):
    runs = []

    @app.job()
    def ship(orders: list[Order], parcel: Parcel, batch: Annotated[UUID, Field(default_factory=uuid4)], job: Job):
        runs.append((orders, parcel, batch))
        return job.checkpoint or job.continue_later(checkpoint="again")

    client = serve(app)
    client.call("ship", orders=[{}, {"cents": 2}], parcel={})
    assert "hush" not in str(aws.client("dynamodb").scan(TableName=app.table.name))
    client.jobs.finish()
    first, second = runs
    assert first == second
    assert [(order.cents, order.key.get_secret_value()) for order in first[0]] == [(500, "hush"), (200, "hush")]


def test_so_does_one_that_a_deploy_added_and_a_rollback_may_take_it_away(serve):
    old, new, batches = App("jobs"), App("jobs"), []
    old.job(name="ship")(lambda: "shipped")

    @new.job()
    def ship(batch: Annotated[UUID, Field(default_factory=uuid4)], job: Job):
        batches.append(batch)
        job.continue_later(0 if len(batches) < 3 else 60)

    client = serve(old)
    job = client.call("ship").data
    serve(new).jobs.run()
    assert batches == [batches[0]] * 3
    client.jobs.finish()
    assert look(client, job).get("result") == "shipped"


def test_what_a_validator_makes_from_a_default_agrees_with_it(across):
    class Export(BaseModel):
        name: str
        id: UUID = Field(default_factory=uuid4, alias="exportId")

        @model_validator(mode="after")
        def with_a_name_of_its_own(self):
            self.name = f"{self.id}-{self.name}"
            return self

    def export(it: Export):
        return [it.name.removeprefix(str(it.id)), sorted(it.model_fields_set)]

    assert across(export, export, it={"name": "sales"})["result"] == ["-sales", ["name"]]


class NewUser(BaseModel):
    password: SecretStr = Field(default_factory=lambda: SecretStr(uuid4().hex))


class Salted(BaseModel):
    salt: bytes = Field(default_factory=lambda: b"\xff" + uuid4().bytes)


class Tagged(NamedTuple):
    id: Annotated[UUID, Field(default_factory=uuid4)]


class ExpressParcel(Parcel): ...


class Shipment(BaseModel):
    parcel: Parcel = Field(default_factory=ExpressParcel)


@pytest.mark.parametrize(
    ("kind", "sent", "place"),
    [
        (NewUser, {}, "it.password"),
        (Salted, {}, "it.salt"),
        (frozenset[Parcel], [{}], "it.0.id"),
        (list[Annotated[Parcel, BeforeValidator(lambda _: {})]], ["small"], "it.0.id"),
        (Shipment, {}, "it.parcel"),
    ],
    ids=["secret", "not JSON", "in a set", "built by a validator", "of a subclass"],
)
def test_or_the_job_is_refused_by_the_defaults_name(app, serve, kind, sent, place):
    @app.job()
    def create(it: kind): ...

    refusal = serve(app).call("create", it=sent)
    assert (refusal.is_error, place in refusal.text) == (True, True)


def test_a_named_tuple_has_one_default_id_in_all_runs(across):
    def tag(it: Tagged, job: Job):
        if job.checkpoint is None:
            job.continue_later(0, str(it.id))
        return job.checkpoint == str(it.id)

    assert across(tag, tag, it=[]).get("result") is True


def test_a_job_gets_the_defaults_that_its_resolver_saw(across):
    def reserve(order: Order, batch: UUID) -> list[UUID]:
        return [order.id, batch]

    def ship(
        order: Order,
        batch: Annotated[UUID, Field(default_factory=uuid4)],
        reserved: Annotated[list[UUID], Resolve(reserve)],
    ):
        return [order.id, batch] == reserved

    assert across(ship, ship, order={})["result"] is True


class Login(BaseModel):
    internal: str = Field("", exclude=True)


@pytest.mark.parametrize(
    ("checkpoint", "place"),
    [
        ({"login": [SecretStr("hush")]}, "login.0"),
        ({"keys": map(SecretStr, ["hush"])}, "keys.0"),
        (Order(), "key"),
        (Login(internal="hush"), "internal"),
    ],
)
def test_a_checkpoint_that_json_would_not_hold_is_refused_by_name(across, checkpoint, place):
    def purge(job: Job):
        job.save(checkpoint)

    assert f"would not hold its {place}" in across(purge, purge).get("error", "")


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


class Payment(BaseModel, frozen=True):
    to: str
    amount: int

    @model_validator(mode="before")
    @classmethod
    def to_cents(cls, data):
        data["amount"] = data["amount"] * 100
        return data


def without_zeros(payments):
    return [each for each in payments if each.amount]


@pytest.mark.parametrize(
    "kind", [Annotated[list[Payment], AfterValidator(without_zeros)], frozenset[Payment]], ids=["filtered", "set"]
)
def test_a_validator_converts_a_jobs_argument_once(across, kind):
    def pay(payments: kind):
        return sum(each.amount for each in payments)

    assert across(pay, pay, payments=[{"to": "a", "amount": 12}, {"to": "b", "amount": 0}])["result"] == 1200


class Line(BaseModel):
    item: str
    count: int = 1


class Cart(BaseModel):
    lines: list[Line]


class SortedCart(BaseModel):
    lines: Annotated[list[Line], AfterValidator(lambda lines: sorted(lines, key=lambda it: it.item))]


@pytest.mark.parametrize(("old", "new"), [(Cart, SortedCart), (SortedCart, Cart)], ids=["forward", "back"])
def test_a_deploy_that_sorts_a_list_keeps_each_items_values(across, old, new):
    def before(cart: old): ...

    def after(cart: new):
        return {line.item: line.count for line in cart.lines}

    lines = [{"item": "tea"}, {"item": "cups", "count": 6}]
    assert across(before, after, cart={"lines": lines})["result"] == {"tea": 1, "cups": 6}


LINES = [{"item": "tea"}, {"item": "cups", "count": 6}]
ParsedLine = Annotated[Line, BeforeValidator(lambda text: dict(zip(Line.model_fields, text.split(), strict=False)))]


@pytest.mark.parametrize(
    ("kind", "sent", "rebuilt"),
    [
        (list[Purge], [["a"], ["b", False]], lambda items, order: list(order(items))),
        (list[dict[str, str]], [{"to": "a"}, {"to": "b", "cc": "c"}], lambda items, order: list(order(items))),
        (list[tuple[Line]], [[line] for line in LINES], lambda items, order: list(order(items))),
        (list[ParsedLine], ["tea", "cups 6"], lambda items, order: list(order(items))),
        (list[Line], LINES, lambda items, order: {"all": list(order(items))}),
        (dict[str, Line], dict(zip("AB", LINES, strict=True)), lambda by, order: {k.lower(): by[k] for k in order(by)}),
    ],
    ids=["named tuples", "dicts", "models in tuples", "parsed", "another shape", "other keys"],
)
def test_a_validator_may_give_each_process_its_own_order_as_a_set_does(across, kind, sent, rebuilt):
    def process(order):
        def purge(it: Annotated[kind, AfterValidator(lambda it: rebuilt(it, order))]):
            return repr(it)

        return purge

    worker = process(iter)
    assert across(process(reversed), worker, it=sent).get("result") == across(worker, worker, it=sent)["result"]


class Crate(BaseModel):
    weight: int
    id: UUID = Field(default_factory=uuid4)


def test_a_filtered_list_gets_the_same_default_ids_on_every_run(across):
    def ship(parcels: Annotated[list[Crate], AfterValidator(lambda all: [it for it in all if it.weight])], job: Job):
        if job.checkpoint is None:
            job.continue_later(checkpoint=str(parcels[0].id))
        return job.checkpoint == str(parcels[0].id)

    assert across(ship, ship, parcels=[{"weight": 2}, {"weight": 0}])["result"] is True


class Fee(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = 500


class Booking(BaseModel):
    fee: Fee = Field(default_factory=Fee)


def test_a_default_model_does_not_go_through_its_validators(across):
    def book(booking: Booking):
        return booking.fee.cents

    assert across(book, book, booking={})["result"] == 500


def test_one_in_a_default_list_is_not_converted_either(app, serve):
    @app.job()
    def book(fees: Annotated[list[Fee], Field(default_factory=lambda: [Fee()])]): ...

    assert "another default for fees" in serve(app).call("book").text


def test_a_computed_field_is_no_argument(across):
    class Labelled(Crate):
        @computed_field
        def label(self) -> str:
            return str(self.id)

    def ship(crate: Annotated[Labelled, Field(default_factory=lambda: Labelled(weight=1))]): ...

    assert across(ship, ship)["status"] == "succeeded"


def test_a_job_from_before_sign_in_was_required_does_not_run(serve):
    runs, public, closed = [], App("jobs", public=True), App("jobs")
    for app in (public, closed):
        app.job(name="purge")(lambda: runs.append(1))
    serve(public).call("purge")
    assert (serve(closed).jobs.run(), runs) == (1, [])


def test_a_rename_with_alias_choices_keeps_a_job_that_took_the_default(across):
    class Old(BaseModel):
        folder: str
        dry_run: bool = False

    class New(BaseModel):
        folder: str
        simulate: bool = Field(False, validation_alias=AliasChoices("simulate", "dry_run"))

    def before(options: Old): ...

    def after(options: New):
        return options.simulate

    assert across(before, after, options={"folder": "tmp"})["result"] is False


def test_the_choice_null_is_text(across):
    def export(missing_as: Literal["blank", "null"] | None = None):
        return repr(missing_as)

    assert across(export, export, missing_as="null")["result"] == "'null'"


@pytest.mark.parametrize("sent", [{}, {"size": 1}], ids=["by default", "sent"])
def test_a_changed_default_spares_a_job_whose_other_fields_differ_each_time(across, sent):
    def version(size):
        unique = Annotated[str, AfterValidator(lambda name: f"{name}-{uuid4()}")]
        export = dataclasses.make_dataclass("Export", [("name", unique), ("size", int, size)])

        def purge(it: export):
            return it.size

        return purge

    assert across(version(1), version(2), it={"name": "report"} | sent).get("result") == 1


def test_a_changed_default_fails_a_job_whose_model_a_validator_made_into_text(across):
    def version(dry_run):
        as_flag = AfterValidator(lambda it: "--dry-run" if it.dry_run else "")
        options = create_model("Options", dry_run=(bool, dry_run))

        def purge(flag: Annotated[options, as_flag]):
            return flag

        return purge

    assert across(version(True), version(False), flag={"dry_run": True}).get("result") == "--dry-run"
    assert "flag.dry_run" in across(version(True), version(False), flag={}).get("error", "")


def test_a_new_field_may_have_the_name_of_one_in_another_model(across):
    def version(**added):
        item = create_model("Item", **added)
        order = create_model("Order", status=Enum("Paid", {"YES": "yes"}), items=list[item])

        def purge(it: order): ...

        return purge

    packed = Enum("Packed", {"NO": "no"})
    job = across(version(), version(status=(packed, packed.NO)), it={"status": "yes", "items": [{}]})
    assert job["status"] == "succeeded"


def test_a_job_fails_if_only_some_of_its_objects_get_another_class(across):
    def version(**added):
        deposit = create_model("Deposit", cents=int, **added)
        withdrawal = create_model("Withdrawal", cents=int, note=(str | None, None))

        def purge(entries: list[deposit | withdrawal]): ...

        return purge

    entries = [{"cents": 1}, {"cents": 2, "note": "rent"}, {"cents": 3, "note": None}]
    job = across(version(), version(note=(str, "")), entries=entries)
    assert job.get("error") == "These arguments are no longer valid: entries."


def test_a_dataclass_may_have_a_field_that_only_the_job_sets(across):
    @dataclasses.dataclass
    class Batch:
        size: int
        total: int = dataclasses.field(init=False)

    def purge(batches: list[Batch]):
        return batches[0].size

    assert across(purge, purge, batches=[{"size": 2, "unknown": 1}]).get("result") == 2
