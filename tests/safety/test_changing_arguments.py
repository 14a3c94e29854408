"""A job runs on the arguments that it was given, with the meaning that they had, or it fails."""

import dataclasses
from collections.abc import Iterable
from enum import Enum
from typing import Annotated, Literal, NamedTuple
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    computed_field,
    create_model,
    model_validator,
)

from tests.safety.job_arguments import BolderPurge, Crate, Options, Parcel, Purge, typed_dict

AN_ID = ("id", UUID, dataclasses.field(default_factory=uuid4))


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
        lambda model: Annotated[list[model], AfterValidator(lambda steps: steps[1:])],
        lambda model: Annotated[list[model], AfterValidator(lambda steps: dict(zip("ab", steps, strict=True)))],
    ],
    ids=["filtered", "indexed"],
)
def test_so_does_a_field_that_was_renamed_inside_an_argument(across, holding):
    def before(steps: holding(Options)): ...
    def after(steps: holding(RenamedOptions)): ...

    assert ".dry_run" in across(before, after, steps=[{}, {"dry_run": True}]).get("error", "")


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


def test_a_job_fails_if_the_validator_that_read_one_of_its_keys_is_gone(across):
    price = create_model("Price", cents=int)
    from_dollars = BeforeValidator(lambda it: {"cents": it["cents"] * (100 if it.get("in_dollars") else 1)})

    def before(it: Annotated[price, from_dollars]): ...
    def after(it: price): ...

    assert "it.cents" in across(before, after, it={"cents": 5, "in_dollars": True}).get("error", "")


def test_a_new_validator_may_convert_what_was_sent(across):
    def before(to: str): ...

    def after(to: Annotated[list[str], BeforeValidator(lambda it: it.split(","))]):
        return to

    assert across(before, after, to="ada,bo").get("result") == ["ada", "bo"]


def test_what_a_call_may_send_to_no_effect_does_not_fail_its_job(across):
    def purge(options: Options):
        return options.dry_run

    assert across(purge, purge, options={"dry_run": True, "made_up": 1}, toolCallId=2, _defaults=3)["result"] is True


class RenamedPurge(NamedTuple):
    folder: str
    force: bool = False


class LongerPurge(NamedTuple):
    folder: str
    dry_run: bool = True
    depth: int = 2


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


def test_an_iterable_of_objects_is_refused_since_they_cannot_be_checked(app, serve):
    @app.job()
    def purge(folders: Iterable[str], steps: Iterable[Options]): ...

    refusal = serve(app).call("purge", folders=["tmp"], steps=[{"dry_run": True}])
    assert (refusal.is_error, "Declare steps as a list" in refusal.text) == (True, True)


def test_a_computed_field_is_no_argument(across):
    class Labelled(Crate):
        @computed_field
        def label(self) -> str:
            return str(self.id)

    def ship(crate: Annotated[Labelled, Field(default_factory=lambda: Labelled(weight=1))]): ...

    assert across(ship, ship)["status"] == "succeeded"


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
    assert job.get("error") == "These arguments are no longer valid: entries.1."


def test_a_dataclass_may_have_a_field_that_only_the_job_sets(across):
    @dataclasses.dataclass
    class Batch:
        size: int
        total: int = dataclasses.field(init=False)

    def purge(batches: list[Batch]):
        return batches[0].size

    assert across(purge, purge, batches=[{"size": 2, "unknown": 1}]).get("result") == 2
