"""Colleagues submit expenses, and an approver pays them at the bank."""

import hmac
import os
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import httpx2
from anyio import to_thread
from mcp.server.mcpserver import Resolve
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from lamplit import App, Job, Retry, ToolError, Upload, User

BANK = os.environ["BANK_URL"]
DAILY_CAP = 500_000  # In cents, for each team.
Title = Annotated[str, Field(min_length=1, max_length=140)]


class Expense(BaseModel):
    """A colleague has submitted an expense. Its id is that of its receipt."""

    title: str
    cents: int
    receipt: Upload
    submitter: str
    submitted_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    status: Literal["open", "approved", "sent", "paid", "declined"] = "open"
    approver: str | None = None
    job_key: str | None = None  # Of the job that waits for the bank.


class Listing(BaseModel):
    expenses: list[Expense]
    older: str | None
    user: str


class Digest(BaseModel):
    """Each Monday, how many expenses wait for an approver, and how many for the bank."""

    to_approve: int
    unconfirmed: int


app = App("expenses")
bank = app.connection("bank", authorize_url=f"{BANK}/authorize", token_url=f"{BANK}/token", scopes=["pay"])
indexes = {"by_time": ["submitted_at"], "by_submitter": ["submitter", "submitted_at"]}
expenses = app.collection("expenses", Expense, shared_by="org_id", indexes=indexes)
spending = app.quota("cents", DAILY_CAP, per="day", shared_by="org_id")
submitted = app.event("expense.submitted", Expense, shared_by="org_id", groups=["approvers"])
digested = app.event("expense.digest", Digest, shared_by="org_id", groups=["approvers"])


def load(id: str) -> Expense:
    if saved := expenses.get(id):
        return saved.value
    raise ToolError("There is no such expense.")


def move(id: str, *sources: str, **changes: Any) -> Expense:
    """Changes an expense only if its status is one of `sources`, so that one of two racing callers wins."""
    return expenses.update(id, lambda e: e.model_copy(update=changes) if e and e.status in sources else load(id)).value


@app.view("expenses.html", annotations=ToolAnnotations(read_only_hint=True))
def show_expenses(user: User, older: str | None = None) -> Listing:
    """Show the user's expenses, or the team's to an approver, newest first. Pass `older` back for the next page."""
    index = ["by_time"] if "approvers" in user.groups else ["by_submitter", user.subject]
    found, older = expenses.find(*index, descending=True, limit=20, cursor=older)
    return Listing(expenses=[saved.value for saved in found], older=older, user=user.subject)


@app.tool()
def submit(title: Title, cents: Annotated[int, Field(gt=0, le=DAILY_CAP)], receipt: Upload, user: User) -> Expense:
    """Ask to be paid back, in euro cents. A receipt counts once: a repeat returns the first expense."""
    new = Expense(title=title, cents=cents, receipt=receipt, submitter=user.subject)
    expense = expenses.update(receipt.id, lambda first: first or new).value
    submitted.emit(expense, key=receipt.id)
    if (expense.title, expense.cents) != (title, cents):
        raise ToolError(f"This receipt was submitted already, as {expense.title!r} for {expense.cents} cents.")
    return expense


@app.tool(groups=["approvers"], annotations=ToolAnnotations(read_only_hint=True))
def get_receipt(id: str) -> str:
    """Give a link to an expense's receipt."""
    return load(id).receipt.link()


@app.job(groups=["approvers"])
def approve(id: str, user: User, job: Job, connected: Annotated[None, Resolve(bank.require)]) -> str:
    """Pay an expense from the user's bank account, and give its status. Repeating this never pays twice."""
    expense = load(id)
    if expense.submitter == user.subject:
        raise ToolError("Someone else must approve your own expense.")
    if expense.status == "open":
        spending.spend(expense.cents, key=id)
        expense = move(id, "open", status="approved", approver=user.subject)
    if expense.approver != user.subject:
        raise ToolError("Someone else has approved it already.")
    if expense.status == "approved":
        send_transfer(expense, user.claims["org_id"])
        expense = move(id, "approved", status="sent", job_key=job.key)
    if expense.status == "sent" and expense.job_key == job.key:
        job.progress(None, "Waiting for the bank")
        return str(job.wait_for("settled", timeout=3 * 86400))
    return expense.status


def send_transfer(expense: Expense, team: str) -> None:
    transfer = {"to": expense.submitter, "cents": expense.cents, "reference": [team, expense.receipt.id]}
    once = {"Idempotency-Key": str(httpx2.QueryParams(team=team, id=expense.receipt.id))}  # The same in a second job.
    try:
        reply = httpx2.post(f"{BANK}/transfers", json=transfer, headers=once, auth=bank.auth)
    except httpx2.TransportError as error:
        raise Retry("The bank is not answering.") from error
    if not reply.is_success:
        raise (Retry if reply.is_server_error else ToolError)(f"The bank answered {reply.status_code}.")


@app.custom_route("/webhooks/bank", methods=["POST"])
async def bank_webhook(request: Request) -> Response:
    key = await to_thread.run_sync(app.secret, "bank.webhook_key")
    signature = hmac.new(key.encode(), await request.body(), "sha256").hexdigest()
    if not hmac.compare_digest(signature.encode(), request.headers.get("x-signature", "").encode()):
        return Response(status_code=401)
    await to_thread.run_sync(settle, await request.json())
    return Response(status_code=204)


def settle(transfer: dict[str, Any]) -> None:
    """Records the outcome here and not in the job, which may have been cancelled or have given up."""
    team, id = transfer["reference"]
    with app.acting_for(claims={"org_id": team}):
        expense = move(id, "approved", "sent", status="paid" if transfer["paid"] else "declined")
    if expense.job_key:
        app.jobs.signal(expense.job_key, "settled", expense.status)


@app.schedule("0 7 * * MON", timezone="Europe/Paris")
def digest(job: Job) -> None:
    for team in app.teams("org_id"):
        with app.acting_for(team):
            count = [saved.value.status for saved in expenses.list()].count
            digested.emit(Digest(to_approve=count("open"), unconfirmed=count("approved") + count("sent")), key=job.key)
