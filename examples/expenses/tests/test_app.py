"""The app through its real handlers, against the mock bank. No job runs until a test says so."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from mock_bank import SECRET, Bank, webhook
from starlette.requests import Request
from starlette.responses import Response

from lamplit.local import LocalStack
from lamplit.testing import Client, Subscriber

DAY = 86400


class WatchedBank(Bank):
    """Counts the requests that it gets, and answers the first ones with `failures`."""

    requests: int
    failures: list[int]

    @property
    def only_transfer(self) -> dict[str, Any]:
        [transfer] = self.transfers.values()
        return transfer

    async def take_transfer(self, request: Request) -> Response:
        self.requests += 1
        failure = self.failures.pop(0) if self.failures else None
        if failure is None or failure >= 500:  # A bank that answers 5xx may have made the transfer all the same.
            reply = await super().take_transfer(request)
        return Response(status_code=failure) if failure else reply


@pytest.fixture(scope="session")
def running_bank() -> Iterator[WatchedBank]:
    """One for all tests, since the app reads its address only once."""
    with WatchedBank() as bank:
        yield bank


@pytest.fixture(autouse=True)
def bank(running_bank: WatchedBank, local_stack: LocalStack, monkeypatch: pytest.MonkeyPatch) -> WatchedBank:
    monkeypatch.setenv("BANK_URL", running_bank.url)  # After local_stack, which sets that of stack.yaml.
    running_bank.transfers, running_bank.requests, running_bank.failures = {}, 0, []
    return running_bank


@pytest.fixture
def ana(mcp_client: Client) -> Client:
    """A colleague."""
    for name in ("client_id", "client_secret", "webhook_key"):
        mcp_client.set_secret(f"bank.{name}", SECRET)
    return mcp_client.as_user("ana", claims={"org_id": "acme"})


@pytest.fixture
def ben(ana: Client) -> Client:
    """An approver."""
    return approver(ana, "ben")


def approver(client: Client, name: str, team: str = "acme") -> Client:
    client = client.as_user(name, groups=["approvers"], claims={"org_id": team})
    client.connect("bank", account=f"{name}'s account")
    return client


def submit(client: Client, cents: int = 4200, content: bytes = b"%PDF") -> str:
    receipt = client.upload(content, "taxi.pdf")
    return str(client.call("submit", title="Taxi", cents=cents, receipt=receipt).data["receipt"]["id"])


def approve(client: Client, id: str) -> Callable[[], Any]:
    """Returns a function that runs what is due, and gives the job's result, its error or else its status."""
    job = client.call("approve", id=id).data

    def outcome() -> Any:
        client.jobs.run()
        now = client.call("get_job", id=job["id"]).data
        return now.get("result") or now.get("error") or now["status"]

    return outcome


def run_first_attempts(client: Client) -> None:
    """All at once, and without the retries."""
    with ThreadPoolExecutor() as workers:
        list(workers.map(lambda message: message.run(), client.jobs.receive()))


def settle(client: Client, transfer: dict[str, Any], paid: bool = True) -> int:
    body, headers = webhook(transfer, paid=paid)
    return client.anonymous().http("POST", "/webhooks/bank", body=body, headers=headers).status


def statuses(client: Client) -> list[str]:
    return [expense["status"] for expense in client.call("show_expenses").data["expenses"]]


def test_an_expense_is_paid_from_the_approvers_account_once_the_bank_says_so(
    ana: Client, ben: Client, bank: WatchedBank
) -> None:
    id = submit(ana, content=(scan := b"0123456789" * 2**20))
    assert ben.download(ben.call("get_receipt", id=id).text) == scan

    outcome = approve(ben, id)
    assert (outcome(), statuses(ana)) == ("processing", ["sent"])
    assert bank.only_transfer == {"from": "ben's account", "to": "ana", "cents": 4200, "reference": ["acme", id]}

    assert settle(ana, bank.only_transfer) == 204
    assert (outcome(), statuses(ana), bank.requests) == ("paid", ["paid"], 1)


def test_a_double_click_and_a_second_approver_pay_once(ana: Client, ben: Client, bank: WatchedBank) -> None:
    id, cleo = submit(ana), approver(ana, "cleo")
    outcomes = [approve(client, id) for client in (ben, ben, cleo, cleo)]

    run_first_attempts(ana)
    settle(ana, transfer := bank.only_transfer)

    ends = [outcome() for outcome in outcomes]
    winners, losers = (ends[:2], ends[2:]) if transfer["from"] == "ben's account" else (ends[2:], ends[:2])
    assert sorted(winners) == ["paid", "sent"]
    assert losers == ["Someone else has approved it already."] * 2


def test_a_job_that_runs_again_after_a_lost_reply_pays_once(ana: Client, ben: Client, bank: WatchedBank) -> None:
    bank.failures = [504]
    outcome = approve(ben, submit(ana, cents=500_000))  # All of the cap, so a second spend would fail.
    run_first_attempts(ana)
    assert statuses(ana) == ["approved"]

    ana.advance(60)

    assert (outcome(), statuses(ana)) == ("processing", ["sent"])
    assert (bank.requests, len(bank.transfers)) == (2, 1)


def test_a_new_job_after_a_cancelled_one_pays_once(ana: Client, ben: Client, bank: WatchedBank) -> None:
    bank.failures = [504]
    job = ben.call("approve", id=(id := submit(ana))).data
    run_first_attempts(ana)
    ben.call("cancel_job", id=job["id"])

    assert approve(ben, id)() == "processing"
    assert (bank.requests, len(bank.transfers)) == (2, 1)


def test_a_webhook_that_overtakes_the_job_ends_it(ana: Client, ben: Client, bank: WatchedBank) -> None:
    bank.failures = [504]
    outcome = approve(ben, submit(ana))
    run_first_attempts(ana)

    settle(ana, bank.only_transfer)
    ana.advance(60)

    assert (outcome(), bank.requests) == ("paid", 1)


def test_the_approver_can_send_a_refused_transfer_again(ana: Client, ben: Client, bank: WatchedBank) -> None:
    bank.failures = [402]
    id = submit(ana)

    assert (approve(ben, id)(), bank.transfers) == ("The bank answered 402.", {})
    assert (approve(ben, id)(), statuses(ana)) == ("processing", ["sent"])


def test_two_teams_each_pay_their_part_of_one_receipt(ana: Client, ben: Client, bank: WatchedBank) -> None:
    id = ana.upload(b"%PDF", "train.pdf")
    for team, cents, payer in [("acme", 3000, ben), ("Škoda", 1200, approver(ana, "eve", team="Škoda"))]:
        ana.as_user("ana", claims={"org_id": team}).call("submit", title="Train", cents=cents, receipt=id)
        assert approve(payer, id)() == "processing"

    assert [transfer["cents"] for transfer in bank.transfers.values()] == [3000, 1200]


def test_a_late_webhook_counts_after_the_job_gave_up(ana: Client, ben: Client, bank: WatchedBank) -> None:
    outcome = approve(ben, id := submit(ana))
    outcome()
    ana.advance(3 * DAY + 60)
    ana.jobs.sweep()
    assert "settled" in outcome()
    assert (approve(ben, id)(), bank.requests) == ("sent", 1)

    settle(ana, bank.only_transfer)

    assert statuses(ana) == ["paid"]


def test_only_the_first_signed_webhook_counts(ana: Client, ben: Client, bank: WatchedBank) -> None:
    outcome = approve(ben, submit(ana))
    outcome()
    paid, _ = webhook(bank.only_transfer)
    _, signature_of_another = webhook(bank.only_transfer, paid=False)

    for headers in ({}, signature_of_another, {"x-signature": "é"}):
        assert ana.http("POST", "/webhooks/bank", body=paid, headers=headers).status == 401
    assert [settle(ana, bank.only_transfer, paid) for paid in (False, True)] == [204, 204]

    assert (outcome(), statuses(ana)) == ("declined", ["declined"])


def test_a_teams_spending_is_capped_each_day(ana: Client, ben: Client, bank: WatchedBank) -> None:
    first, second, cleo = submit(ana, 300_000), submit(ana, 300_000), approver(ana, "cleo")
    approve(ben, first)()

    assert "Only 200,000 left" in approve(cleo, second)()
    assert (statuses(ana), len(bank.transfers)) == (["open", "sent"], 1)

    ana.advance(DAY)
    assert approve(cleo, second)() == "processing"


def test_only_another_approver_of_the_team_may_approve(ana: Client, ben: Client, bank: WatchedBank) -> None:
    anas, bens, outsider = submit(ana), submit(ben), approver(ana, "eve", team="globex")
    unconnected = ana.as_user("dan", groups=["approvers"], claims={"org_id": "acme"})

    assert "approvers" in ana.call("approve", id=bens).text
    assert "needs to connect" in unconnected.call("approve", id=anas).text
    assert approve(ben, bens)() == "Someone else must approve your own expense."
    assert approve(outsider, anas)() == "There is no such expense."
    assert ana.call("get_receipt", id=bens).is_error
    assert (statuses(ana), statuses(ben), statuses(outsider), bank.requests) == (["open"], ["open"] * 2, [], 0)


def test_a_subscriber_is_told_of_each_submission_once(ana: Client, ben: Client) -> None:
    with Subscriber(ben, "expense.submitted") as subscriber:
        receipts = [submit(ana), submit(ana)]
        ana.call("submit", title="Taxi", cents=4200, receipt=receipts[0])
        assert ana.call("submit", title="Refund", cents=-1, receipt=ana.upload(b"%PDF", "a.pdf")).is_error
        ana.jobs.run()

    assert sorted(expense["receipt"]["id"] for expense in subscriber.received) == sorted(receipts)
    assert statuses(ana) == ["open", "open"]


def test_a_repeat_with_another_amount_does_not_pass_for_a_correction(ana: Client) -> None:
    result = ana.call("submit", title="Taxi", cents=420, receipt=submit(ana, cents=4200))

    assert result.text == "This receipt was submitted already, as 'Taxi' for 4200 cents."


def test_each_team_gets_its_own_digest_once_a_week(ana: Client, ben: Client) -> None:
    eve = approver(ana, "eve", team="globex")
    for client in (ana, ana, eve):
        submit(client)
    approve(ben, submit(ana))()
    ana.advance(7 * DAY)

    with Subscriber(ben, "expense.digest") as acme, Subscriber(eve, "expense.digest") as globex:
        ana.jobs.sweep()
        ana.jobs.run()

    assert acme.received == [{"to_approve": 2, "unconfirmed": 1}]
    assert globex.received == [{"to_approve": 1, "unconfirmed": 0}]
