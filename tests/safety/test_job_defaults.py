"""A job keeps the defaults that it was submitted with, in every run."""

import dataclasses
import math
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from mcp.server.mcpserver import Resolve
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    create_model,
    model_validator,
)
from typing_extensions import TypedDict

from lamplit import App, Job
from tests.safety.job_arguments import BolderPurge, Options, Order, Parcel, Purge, renamed, typed_dict
from tests.safety.support import look


def test_a_default_is_the_one_that_applied_when_the_job_was_submitted(across):
    def before(dry_run: bool = True): ...

    def after(dry_run: bool = False, added_later: int = 2):
        return [dry_run, added_later]

    assert across(before, after)["result"] == [True, 2]


@pytest.mark.parametrize(
    ("old", "new", "got"),
    [
        ((int, 5), (Annotated[int, Field(le=10)] | None, None), 5),
        ((HttpUrl | None, HttpUrl("https://example.com/")), (HttpUrl | None, None), "https://example.com/"),
        ((list[str], ["a"]), (list[Literal["a", "b"]], ["b"]), ["a"]),
        ((Literal["a", "b"], "a"), (Literal["b", "c"], "c"), "These arguments are no longer valid: it."),
    ],
    ids=["accepted", "a URL", "a list", "not accepted"],
)
def test_if_its_type_still_accepts_it(across, old, new, got):
    def before(it: old[0] = old[1]): ...

    def after(it: new[0] = new[1]):
        return it

    job = across(before, after)
    assert job.get("result", job.get("error")) == got


def test_an_argument_may_be_called_keys(across):
    def purge(keys: list[str]):
        return keys

    assert across(purge, purge, keys=["a.csv"])["result"] == ["a.csv"]


def test_a_field_of_the_same_name_elsewhere_may_get_another_type(across):
    def version(kind):
        order = create_model("Order", id=(UUID, Field(default_factory=uuid4)), buyer=create_model("Buyer", id=kind))

        def ship(it: order):
            return it.buyer.id

        return ship

    assert across(version(int), version(int | None), it={"buyer": {"id": 7}}).get("result") == 7


def test_a_made_up_time_keeps_its_zone_and_a_librarys_value_its_class(across):
    class Moment(datetime): ...

    class Ticket(UUID): ...

    class Reminder(BaseModel):
        at: datetime = Field(default_factory=lambda: Moment.now(ZoneInfo("Europe/Paris")))
        id: UUID = Field(default_factory=lambda: Ticket(uuid4().hex))

    def remind(it: Reminder):
        offsets = {(it.at + timedelta(days)).strftime("%z") for days in range(365)}
        return [type(it.at).__name__, type(it.id).__name__, *sorted(offsets)]

    assert across(remind, remind, it={}).get("result") == ["Moment", "Ticket", "+0100", "+0200"]


def test_a_key_in_an_excluded_field_is_not_stored_so_it_can_be_rotated(across):
    def version(secret):
        class Account(BaseModel):
            key: str = Field(default_factory=lambda: secret, exclude=True)
            trace: str = Field(default_factory=lambda: uuid4().hex, exclude=True)

        def purge(it: Account, job: Job):
            return [it.key, it.trace == job.checkpoint] if job.checkpoint else job.continue_later(0, it.trace)

        return purge

    assert across(version("hush"), version("rotated"), it={}).get("result") == ["rotated", True]


def test_a_traceback_hides_a_default(across, capsys):
    def invite(code: Annotated[str, Field(default_factory=lambda: uuid4().hex)]):
        raise LookupError(f"Refused {code}")

    across(invite, invite)
    assert "LookupError: Refused <hidden>" in capsys.readouterr().out


class NoOptions(BaseModel, frozen=True): ...


def nothing(): ...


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


def test_a_default_factory_gives_the_same_value_on_every_run(app, serve):
    runs = []

    @app.job()
    def ship(orders: list[Order], parcel: Parcel, batch: Annotated[UUID, Field(default_factory=uuid4)], job: Job):
        runs.append((orders, parcel, batch))
        return job.checkpoint or job.continue_later(checkpoint="again")

    client = serve(app)
    client.call("ship", orders=[{}, {"cents": 2}], parcel={})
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


class Filed(BaseModel):
    id: UUID | None = None
    _path: str = ""

    @model_validator(mode="after")
    def filed(self):
        self.id = self.id or uuid4()
        self._path = f"/{self.id}"
        return self


@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        (Salted, {}),
        (Tagged, []),
        (frozenset[Parcel], [{}]),
        (list[Annotated[Parcel, BeforeValidator(lambda _: {})]], ["small"]),
        (Shipment, {}),
        (list[Filed], [{"id": str(uuid4())}, {}]),
        (create_model("Folder", file=(Filed, Field(default_factory=Filed))), {}),
    ],
    ids=["not JSON", "named tuple", "in a set", "built by a validator", "of a subclass", "filled in", "in a default"],
)
def test_each_run_gets_the_same_made_up_values(across, kind, sent):
    runs = []

    def create(it: kind, job: Job):
        runs.append(it)
        return job.checkpoint or job.continue_later(0, "again")

    across(create, create, it=sent)
    first, second = runs
    assert first == second


def test_a_job_is_refused_if_a_factory_makes_a_new_secret_each_time(app, serve):
    @app.job()
    def create(it: NewUser): ...

    refusal = serve(app).call("create", it={})
    assert (refusal.is_error, "it.password" in refusal.text) == (True, True)


def test_the_default_of_an_init_var_may_differ_between_processes(across):
    def process(*default):
        @dataclasses.dataclass
        class Export:
            formats: dataclasses.InitVar[tuple[str, ...]] = default

            def __post_init__(self, formats):
                self.suffixes = ",".join(formats)

        def purge(it: Export):
            return it.suffixes

        return purge

    assert across(process("png", "gif"), process("gif", "png"), it={}).get("result") == "png,gif"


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


@pytest.mark.parametrize("sent", [{}, {"size": 1}], ids=["by default", "sent"])
def test_a_changed_default_spares_a_job_whose_other_fields_differ_each_time(across, sent):
    def version(size):
        unique = Annotated[str, AfterValidator(lambda name: f"{name}-{uuid4()}")]
        export = dataclasses.make_dataclass("Export", [("name", unique), ("size", int, size)])

        def purge(it: export):
            return it.size

        return purge

    assert across(version(1), version(2), it={"name": "report"} | sent).get("result") == 1


def test_a_default_is_kept_in_a_model_that_a_validator_makes_into_text(across):
    def version(dry_run):
        as_flag = AfterValidator(lambda it: "--dry-run" if it.dry_run else "")
        options = create_model("Options", dry_run=(bool, dry_run))

        def purge(flag: Annotated[options, as_flag]):
            return flag

        return purge

    assert across(version(True), version(False), flag={}).get("result") == "--dry-run"
