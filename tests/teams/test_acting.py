"""Routes and schedules, which have no caller, acting for a user or a team that they name."""

import asyncio
import contextvars
from contextlib import aclosing, contextmanager, nullcontext

import pytest
from pydantic import BaseModel
from starlette.concurrency import iterate_in_threadpool
from starlette.responses import JSONResponse, StreamingResponse

from lamplit import EVERYONE, App, ConfigurationError, Job, Retry, ToolError, User

DAY = 86400


class Note(BaseModel):
    text: str


class Office:
    def __init__(self, serve):
        self.app = app = App("office")
        self.private = app.collection("private", Note)
        self.shared = app.collection("shared", Note, shared_by="org_id")
        self.mails = app.quota("mails", 10, per="month", shared_by="org_id")
        self.in_route = self.in_schedule = lambda *_: None

        @app.tool()
        def share(text: str) -> None:
            self.shared.replace(text, Note(text=text))

        @app.tool()
        def read() -> list[list]:
            return [[(it.key, it.changed_by) for it in each.list()] for each in (self.private, self.shared)]

        @app.job(groups=["finance"])
        def whoami(user: User) -> str:
            return user.subject

        @app.custom_route("/hook", methods=["POST"])
        async def hook(request):
            return JSONResponse(await self.in_route())

        @app.schedule("0 0 * * *", catch_up=1)
        def nightly(job: Job):
            self.in_schedule(job)

        self.client = serve(app)

    def member(self, name, team):
        return self.client.as_user(name, claims={"org_id": team}, groups=["finance"])

    def post(self, route):
        self.in_route = route
        return self.client.http("POST", "/hook")


@pytest.fixture
def office(serve):
    return Office(serve)


def test_a_route_acts_for_the_user_that_it_names(office):
    async def route():
        with office.app.acting_for("ada", claims={"org_id": "acme"}, groups=["finance"]):
            office.private.put("mine", Note(text="1"))
            office.shared.put("ours", Note(text="2"))
            return (await office.app.call_tool("whoami", {})).structured_content["id"]

    job_id, ada = office.post(route).json(), office.member("ada", "acme")
    ada.jobs.run()

    assert ada.call("read").data["result"] == [[["mine", None]], [["ours", "ada"]]]
    assert ada.call("get_job", id=job_id).data["result"] == "ada"
    assert office.member("bob", "other").call("read").data["result"] == [[], []]


def test_acting_for_a_team_reaches_its_values_and_nobodys_private_ones(office):
    async def route():
        with office.app.acting_for(claims={"org_id": 7}):
            office.shared.put("ours", Note(text="2"))
            office.private.list()

    reply = office.post(route)

    assert (reply.status, reply.json()["error"]) == (500, "no_caller")
    assert office.member("ada", "7").call("read").data["result"] == [[], [["ours", None]]]


def test_it_ends_with_its_block_and_with_the_request(office):
    kept = {}

    async def route():
        with office.app.acting_for("ada"):
            after_the_block = contextvars.copy_context()
            with office.app.acting_for("bob"):
                office.private.put("bob's", Note(text="1"))
            assert office.private.list() == []
        with pytest.raises(ToolError, match="has ended"):
            after_the_block.run(office.private.list)
        with pytest.raises(ToolError, match="Nobody is calling"):
            office.private.list()
        kept["context"], kept["block"] = contextvars.copy_context(), office.app.acting_for("ada")
        kept["context"].run(kept["block"].__enter__)

    assert office.post(route).status == 200
    with pytest.raises(ToolError, match="has ended"):
        kept["context"].run(office.private.list)
    kept["context"].run(kept["block"].__exit__, None, None, None)


def test_a_schedule_goes_through_each_team_and_a_second_attempt_spends_nothing_twice(office):
    for team in ("acme", "صفاقس", "a#b"):
        office.member("ada", team).call("share", text=f"of {team}")
    seen = {}

    def digest(job):
        for team in list(office.app.teams("org_id"))[:: 1 if job.attempt == 1 else -1]:
            with office.app.acting_for(team):
                office.mails.spend(1)
                seen[team.name] = ([it.key for it in office.shared.list()], office.mails.remaining(), job.attempt)
        if job.attempt == 1:
            raise Retry

    office.in_schedule = digest
    office.client.advance(DAY)
    office.client.jobs.sweep()
    office.client.jobs.finish()

    assert seen == {team: ([f"of {team}"], 9, 2) for team in ("acme", "صفاقس", "a#b")}
    first, *rest = office.app.teams("org_id")
    assert list(office.app.teams("org_id", after=first.key)) == rest


@pytest.mark.parametrize("shared_by", [EVERYONE, "org_id"], ids=["the job's list", "a team's list"])
def test_each_item_of_a_list_is_charged_to_its_user_although_each_takes_a_run(serve, shared_by):
    app = App("payouts")
    pending, cents = app.collection("pending", Note, shared_by=shared_by), app.quota("cents", 1000, per="month")

    def as_the_lists_owner():
        return nullcontext() if shared_by is EVERYONE else app.acting_for(claims={"org_id": "acme"})

    @app.job()
    def pay_out(job: Job) -> int:
        with as_the_lists_owner():
            items = pending.list()
        with app.acting_for("bob"):
            if not items:
                return cents.remaining()
            cents.spend(100)
        with as_the_lists_owner():
            pending.delete(items[0].key)
        return job.continue_later()

    ada = serve(app)
    with app.acting_for("ada", claims={"org_id": "acme"}):
        for key in "abc":
            pending.put(key, Note(text="bob"))
    job = ada.call("pay_out").data
    ada.jobs.finish()

    assert ada.call("get_job", id=job["id"]).data["result"] == 700


@pytest.mark.parametrize(
    ("who", "options"),
    [(None, {}), ("", {}), (7, {}), ("ada", {"groups": "finance"}), (None, {"claims": {"a": 1}, "groups": ["b"]})],
)
def test_naming_nobody_is_refused(who, options):
    with pytest.raises(TypeError), App("office").acting_for(who, **options):
        pass


def test_it_is_no_decorator_since_an_async_function_would_run_as_its_caller():
    with pytest.raises(TypeError, match="not a decorator"):
        App("office").acting_for("ada")(asyncio.sleep)


def test_teams_are_listed_only_by_a_claim_that_something_is_shared_by():
    with pytest.raises(ConfigurationError, match="shared by 'org'"):
        App("office").teams("org")


def test_a_generator_does_not_lend_its_block_to_the_code_that_reads_it(office):
    app, notes = office.app, office.private

    @contextmanager
    def as_bob():
        with app.acting_for("bob"):
            yield

    def delegating():
        with as_bob():
            yield from notes.list()

    async def waiting():
        with app.acting_for("bob"):
            for note in await asyncio.to_thread(notes.list):
                yield note

    @app.tool()
    def copy() -> None:
        for note in delegating():
            notes.put("for ada", note.value)

    @app.tool()
    async def copy_in_a_thread() -> None:
        async with aclosing(waiting()) as theirs:
            async for note in theirs:
                await asyncio.to_thread(notes.put, "for ada", note.value)

    @app.tool()
    async def copy_afterwards() -> None:
        for number, note in enumerate([*delegating(), *[each async for each in waiting()]]):
            notes.put(str(number), note.value)

    with as_bob():
        notes.put("own", Note(text="1"))
    ada = office.member("ada", "acme")

    assert "delegating yields inside" in ada.call("copy").text
    assert "waiting yields inside" in ada.call("copy_in_a_thread").text
    assert not ada.call("copy_afterwards").is_error
    assert ada.call("read").data["result"][0] == [["0", None], ["1", None]]
    assert office.member("bob", "acme").call("read").data["result"][0] == [["own", None]]


def test_a_generator_that_is_resumed_in_another_thread_does_not_act_for_its_reader(office):
    def importing():
        with office.app.acting_for("bob"):
            for key in ("first", "second"):
                yield office.private.put(key, Note(text="for bob"))

    @office.app.tool()
    async def import_for_bob() -> None:
        async for _ in iterate_in_threadpool(importing()):
            pass

    ada = office.member("ada", "acme")
    reply = ada.call("import_for_bob")
    assert ada.call("read").data["result"][0] == []
    assert "importing yields inside" in reply.text


def test_a_route_can_stream_what_a_generator_read_in_its_block(serve):
    app = App("export")
    notes = app.collection("notes", Note)

    def rows():
        with app.acting_for("bob"):
            notes.put("key", Note(text="bob's"))
            yield from (each.value.text for each in notes.list())

    @app.custom_route("/export", methods=["GET"])
    async def export(request):
        return StreamingResponse(rows())

    assert serve(app).http("GET", "/export").body == b"bob's"


def test_a_sender_is_told_to_try_again_unless_its_request_is_at_fault(office):
    async def loses_a_race():
        with office.app.acting_for("bob"):
            read = office.private.put("key", Note(text="1"))
            office.private.replace("key", Note(text="another delivery's"))
            office.private.put("key", Note(text="2"), version=read.version)

    async def outlives_its_block():
        with office.app.acting_for("bob"):
            reading = asyncio.create_task(asyncio.to_thread(office.private.list))
        await reading

    async def refuses():
        raise ToolError("No such order.")

    assert [office.post(route).status for route in (loses_a_race, outlives_its_block, refuses)] == [503, 500, 400]


@pytest.fixture
def office_as_ada(office):
    with office.app.acting_for("ada"):
        yield office


def test_a_fixture_can_yield_inside_the_block(office_as_ada):
    assert office_as_ada.private.list() == []
