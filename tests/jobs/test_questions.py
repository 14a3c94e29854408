from datetime import date

import pytest
from mcp import MCPError
from pydantic import AliasChoices, AliasPath, BaseModel, Field, field_validator

from lamplit import Job

DAY = 86400
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}


class Approval(BaseModel):
    approved: bool


class Code(BaseModel):
    code: str

    @field_validator("code")
    @classmethod
    def is_upper_case(cls, code):
        if not code.isupper():
            raise ValueError("use capitals")
        return code


@pytest.fixture
def client(app, serve):
    @app.job(asks=True, deadline=600)
    def order(job: Job):
        return job.ask_all({"approve": ("Order it?", Approval), "code": ("Which code?", Code)})

    return serve(app)


@pytest.fixture
def job_id(client):
    job = client.call("order").data
    client.jobs.run()
    return job["id"]


def asked(app, serve, key, form):
    """A client, and its job that waits for this form and returns the one field of the answer."""

    @app.job(asks=True)
    def ask(job: Job):
        [field] = form.model_fields
        return getattr(job.ask(key, "Well?", form), field)

    client = serve(app)
    job = client.call("ask").data
    client.jobs.run()
    return client, job


def open_keys(job):
    return [question["key"] for question in job.get("questions", [])]


def test_a_job_waits_for_its_answers_with_nothing_running(client, job_id):
    reply = client.call("get_job", id=job_id)
    assert reply.data["status"] == "input_required"
    assert reply.data["questions"][0]["message"] == "Order it?"
    assert reply.data["questions"][0]["schema"]["required"] == ["approved"]
    assert "answer_job" in reply.text
    assert client.jobs.pending() == 0


def test_questions_are_answered_one_at_a_time_and_can_be_declined(client, job_id):
    job = client.call("answer_job", id=job_id, key="code", answer=None).data
    assert (job["status"], open_keys(job)) == ("input_required", ["approve"])
    assert client.call("answer_job", id=job_id, key="approve", answer={"approved": True}).data["status"] == "processing"
    client.jobs.run()
    assert client.call("get_job", id=job_id).data["result"] == {"approve": {"approved": True}, "code": None}


@pytest.mark.parametrize(
    ("key", "answer", "complaint"),
    [
        ("approve", {"approved": "maybe"}, "boolean"),
        ("approve", {}, "required"),
        ("code", {"code": "X" * 200_000}, "too long"),
        ("other", {}, "approve, code"),
    ],
)
def test_a_wrong_answer_is_refused_and_the_question_stays_open(client, job_id, key, answer, complaint):
    reply = client.call("answer_job", id=job_id, key=key, answer=answer)
    assert reply.is_error
    assert complaint in reply.text
    assert open_keys(client.call("get_job", id=job_id).data) == ["approve", "code"]


def test_a_misspelt_field_is_refused_where_a_default_would_take_its_place(app, serve):
    class How(BaseModel):
        dry_run: bool = False

    client, job = asked(app, serve, "how", How)
    refusal = client.call("answer_job", id=job["id"], key="how", answer={"dryRun": True})
    assert (refusal.is_error, "dryRun" in refusal.text) == (True, True)
    client.call("answer_job", id=job["id"], key="how", answer={"dry_run": True, "remark": "Thanks"})
    client.jobs.run()
    assert client.call("get_job", id=job["id"]).data["result"] is True


def test_a_form_takes_any_amount_in_whole_cents_and_no_other(app, serve):
    class Refund(BaseModel):
        dollars: float = Field(multiple_of=0.01)

    client, job = asked(app, serve, "amount", Refund)
    for key, dollars in [("amount", 19.995), ("amount#2", 19.99)]:
        client.call("answer_job", id=job["id"], key=key, answer={"dollars": dollars})
        client.jobs.run()
    assert client.call("get_job", id=job["id"]).data["result"] == 19.99


def test_an_answer_is_matched_to_a_pattern_as_the_form_would_match_it(app, serve):
    class Guest(BaseModel):
        name: str = Field(pattern=r"^(\p{L}+ ?)+$")

    client, job = asked(app, serve, "guest", Guest)
    refusal = client.call("answer_job", id=job["id"], key="guest", answer={"name": "Zoë" * 30 + "!"})
    assert "does not fit its schema" in refusal.text
    client.call("answer_job", id=job["id"], key="guest", answer={"name": "Zoë"})
    client.jobs.run()
    assert client.call("get_job", id=job["id"]).data["result"] == "Zoë"


def test_a_form_that_would_not_read_a_field_that_it_shows_is_not_asked(app, outcome):
    class How(BaseModel):
        dry_run: bool = Field(False, validation_alias=AliasPath("options", "dry"))

    @app.job(asks=True)
    def purge(job: Job):
        job.ask("how", "How?", How)

    assert "dry_run" in outcome("purge")["error"]


def test_a_form_that_reads_no_aliases_is_asked_by_its_names(app, serve):
    class How(BaseModel, validate_by_alias=False):
        dry_run: bool = Field(False, alias="dryRun")

    @app.job(asks=True)
    def purge(job: Job):
        return job.ask("how", "How?", How).dry_run

    client = serve(app)
    job = client.call("purge").data
    client.jobs.run()
    client.call("answer_job", id=job["id"], key="how", answer={"dry_run": True})
    client.jobs.run()
    assert client.call("get_job", id=job["id"]).data.get("result") is True


def test_one_approval_does_not_stand_for_each_turn_of_a_loop(app, serve):
    ordered = []

    @app.job(asks=True)
    def order(job: Job):
        for number in range(3):
            if job.ask("more", "Order another print for $4?", Approval):
                ordered.append(number)

    client = serve(app)
    job = client.call("order").data
    client.jobs.run()
    client.call("answer_job", id=job["id"], key="more", answer={"approved": True})
    client.jobs.run()
    assert ordered == [0]
    assert "Give each its own" in client.call("get_job", id=job["id"]).data["error"]


def test_a_field_that_each_run_would_fill_in_anew_must_be_answered(app, serve):
    class Booking(BaseModel):
        day: date = Field(default_factory=date.today, validation_alias=AliasChoices("onDay", "day"))
        remark: str = Field(default_factory=str)

    @app.job(asks=True)
    def book(job: Job):
        return job.ask("when", "When?", Booking).day

    client = serve(app)
    job = client.call("book").data
    client.jobs.run()
    refusal = client.call("answer_job", id=job["id"], key="when", answer={})
    assert (refusal.is_error, "onDay" in refusal.text) == (True, True)
    client.call("answer_job", id=job["id"], key="when", answer={"onDay": "2031-01-29"})
    client.jobs.run()
    assert client.call("get_job", id=job["id"]).data["result"] == "2031-01-29"


def test_an_answer_can_be_repeated_but_not_changed_and_only_by_its_user(client, job_id):
    def answer(client, approved):
        return client.call("answer_job", id=job_id, key="approve", answer={"approved": approved})

    assert answer(client.as_user("bob"), True).is_error
    assert [answer(client, approved).is_error for approved in (False, False, True)] == [False, False, True]


def test_an_answer_that_the_forms_validator_rejects_is_asked_for_again_under_a_new_key(client, job_id):
    client.call("answer_job", id=job_id, key="approve", answer={"approved": True})
    client.call("answer_job", id=job_id, key="code", answer={"code": "abc"})
    client.jobs.run()
    [question] = client.call("get_job", id=job_id).data["questions"]
    assert question["key"] != "code"
    assert "use capitals" in question["message"]
    client.call("answer_job", id=job_id, key=question["key"], answer={"code": "ABC"})
    client.jobs.run()
    assert client.call("get_job", id=job_id).data["result"]["code"] == {"code": "ABC"}


def test_waiting_for_an_answer_does_not_use_up_the_deadline(client, job_id):
    client.advance(DAY - 600)
    client.jobs.sweep()
    for key in ("approve", "code"):
        client.call("answer_job", id=job_id, key=key, answer=None)
    client.jobs.run()
    assert client.call("get_job", id=job_id).data["status"] == "succeeded"


def test_a_question_that_nobody_answers_ends_the_job_after_a_day(client, job_id):
    client.advance(DAY + 2)
    client.jobs.sweep()
    [job] = client.call("list_jobs").data["jobs"]
    assert (job["status"], job["error"], open_keys(job)) == ("failed", "Its question was not answered in time.", [])


def test_questions_can_be_numbered_and_a_wrong_answer_names_its_field(app, serve):
    @app.job(asks=True)
    def review(job: Job):
        return [job.ask(number, "Keep it?", Approval).approved for number in range(1)]

    client = serve(app)
    job = client.call("review").data
    client.jobs.run()
    assert "approved: 'maybe'" in client.call("answer_job", id=job["id"], key="0", answer={"approved": "maybe"}).text
    client.call("answer_job", id=job["id"], key="0", answer={"approved": True})
    client.jobs.run()
    assert client.call("get_job", id=job["id"]).data["result"] == [True]


def test_a_job_that_asks_without_saying_so_fails_with_the_fix(app, outcome):
    @app.job()
    def order(job: Job):
        job.ask("approve", "Order it?", Approval)

    assert "asks=True" in outcome("order")["error"]


def test_a_tasks_client_answers_the_same_record(client, job_id):
    tasks = client.using(capabilities=TASKS)

    def update(**responses):
        tasks.request("tasks/update", {"taskId": job_id, "inputResponses": responses})

    request = tasks.request("tasks/get", {"taskId": job_id})["inputRequests"]["approve"]
    assert (request["method"], request["params"]["message"]) == ("elicitation/create", "Order it?")
    for wrong in ({"action": "accept", "content": {"approved": 3}}, {"action": "shrug"}, 7):
        with pytest.raises(MCPError) as raised:
            update(approve=wrong)
        assert raised.value.code == -32602

    update(approve={"action": "accept", "content": {"approved": False}}, never_asked=1)
    update(approve={"action": "accept", "content": {"approved": True}}, code={"action": "cancel"})
    client.jobs.run()
    assert client.call("get_job", id=job_id).data["result"] == {"approve": {"approved": False}, "code": None}
