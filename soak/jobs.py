"""Many users submit and cancel jobs while processes are killed, the clock jumps and every store misbehaves."""

from __future__ import annotations

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from lamplit import clock
from lamplit.local.events import SWEEP
from lamplit.local.pool import Pool
from lamplit.local.process import FunctionError, FunctionTimeout
from lamplit.local.triggers import Triggers, worker_pool
from lamplit.testing import Client, Deployment, ToolResult
from soak.apps.general import LIMIT, Kind
from soak.ledger import Ledger
from soak.proxy import Fault, at_random
from soak.trial import APP, STORE_FAULTS, Trial

_KINDS: dict[Kind, int] = {"plain": 40, "file": 20, "large": 10, "flaky": 10, "paused": 10, "refused": 5, "slow": 5}
_QUEUE_FAULTS = STORE_FAULTS | {Fault.DUPLICATED: 0.15, Fault.DELAYED: 0.05}
# Users and jobs.
SHORT_PLAN, _FULL_PLAN = (5, 80), (50, 2000)
_SUBMITTERS = 8
_BURST = LIMIT + 3
_SECONDS_BETWEEN_KILLS = 2
# Past a lease, so that a worker which is still running can find that it has lost its job.
_JUMP = 35
# On the functions' clock. Far short of a job's deadline, which would end a stuck job and so hide it.
_SETTLES_WITHIN = 30 * 60
_FAIR_FAILURES = ("Gave up after attempt", "It could not be queued", "No worker could take it")


@dataclass
class Order:
    client: Client
    kind: Kind
    tag: str
    cancel: bool
    id: str = ""
    cancel_reply: Any = None


def run(trial: Trial) -> None:
    deployment, ledger = trial.deploy(2 if trial.short else 4), Ledger(trial)
    orders = _plan(trial, deployment, *(SHORT_PLAN if trial.short else _FULL_PLAN))
    trial.proxy.applied = ledger.note
    odds = {"dynamodb": STORE_FAULTS, "s3": STORE_FAULTS, "sqs": _QUEUE_FAULTS}
    trial.proxy.faults = {service: at_random(f"{trial.seed} {service}", odds[service]) for service in odds}

    workers = worker_pool(APP, deployment.environment, trial.log)
    with Triggers(trial.stack, workers, trial.log), ThreadPoolExecutor(_SUBMITTERS) as threads:
        waiting = deque(orders)
        submitters = [threads.submit(_submit_all, trial, waiting) for _ in range(_SUBMITTERS)]
        rounds = 0
        while wait(submitters, _SECONDS_BETWEEN_KILLS).not_done:
            _kill_one(trial, deployment, workers)
            if (rounds := rounds + 1) % 2 == 0:
                deployment.advance(_JUMP)
                trial.count("clock jumps")
        for submitter in submitters:
            submitter.result()
        trial.proxy.faults = {}
        _settle(trial, deployment, workers, ledger)

    for job_id in ledger.unfinished:
        trial.check(False, f"Job {job_id} is stuck.")
    ledger.check_slots()
    for order in orders:
        if trial.check(order.id, f"Order {order.tag} was never accepted."):
            # Every check of the ledger's would pass if it saw no writes.
            trial.check(order.id in ledger.outcomes, f"Job {order.id} was never seen to end.")
            _check_outcome(trial, order)
    trial.figures["jobs that ran without being acknowledged"] = len(ledger.outcomes.keys() - {o.id for o in orders})
    trial.check(trial.short or trial.figures["workers killed"], "No worker was killed.")
    trial.check(trial.figures["jobs succeeded"] > len(orders) / 2, "Most jobs did not succeed.")


def _plan(trial: Trial, deployment: Deployment, users: int, jobs: int) -> list[Order]:
    """Each user's orders come in bursts above the limit, so that the submitters race for the last slot."""
    clients = [deployment.client().as_user(f"user-{number}") for number in range(users)]
    kinds = trial.random.choices(list(_KINDS), list(_KINDS.values()), k=jobs)
    return [
        Order(clients[number // _BURST % users], kind, f"order-{number}", cancel=trial.random.random() < 0.1)
        for number, kind in enumerate(kinds)
    ]


def _submit_all(trial: Trial, waiting: deque[Order]) -> None:
    given_up_at = clock.now() + _SETTLES_WITHIN
    while clock.now() < given_up_at and trial.has_time():
        try:
            order = waiting.popleft()
        except IndexError:
            return
        padding = "x" * 50_000 if order.kind == "large" else ""
        if not (accepted := _call(trial, order.client, "work", kind=order.kind, tag=order.tag, padding=padding)):
            waiting.append(order)
            time.sleep(0.2)
            continue
        order.id, given_up_at = accepted.data["id"], clock.now() + _SETTLES_WITHIN
        trial.count("jobs acknowledged")
        if order.cancel and (cancelled := _call(trial, order.client, "cancel_job", id=order.id)):
            order.cancel_reply = cancelled.data


def _call(trial: Trial, client: Client, tool: str, **arguments: str) -> ToolResult | None:
    """None when the call was not acknowledged."""
    try:
        result = client.call(tool, arguments)
    except FunctionError as error:
        trial.check(not isinstance(error, FunctionTimeout) and "Traceback" not in str(error), f"{tool}: {error}")
        return None
    if not result.is_error:
        return result
    trial.count("calls refused at the limit" if "the limit is" in result.text else "calls that met a fault")
    trial.check("Try again" in result.text or "cut off" in result.text, f"{tool} failed unclearly: {result.text}")
    return None


def _kill_one(trial: Trial, deployment: Deployment, workers: Pool) -> None:
    kind, victims = (
        ("API instances", deployment.processes) if trial.random.random() < 0.15 else ("workers", workers.busy)
    )
    if victims:
        trial.random.choice(victims).kill()
        trial.count(f"{kind} killed")


def _settle(trial: Trial, deployment: Deployment, workers: Pool, ledger: Ledger) -> None:
    """With the faults over, lets time pass whenever the workers have nothing to do."""
    until = clock.now() + _SETTLES_WITHIN
    while ledger.unfinished and clock.now() < until and trial.has_time():
        time.sleep(0.25)
        if not workers.busy:
            deployment.advance(_JUMP)
            workers.invoke(SWEEP, 60)


def _check_outcome(trial: Trial, order: Order) -> None:
    read = order.client.call("get_job", id=order.id)
    if not trial.check(not read.is_error, f"Job {order.id} was acknowledged, and is lost: {read.text}"):
        return
    job, about = read.data, f"Job {order.id} ({order.kind})"
    if told := order.cancel_reply:
        same = all(told.get(name) == job.get(name) for name in ("status", "result", "error"))
        trial.check(same, f"{about} was reported {told['status']}, and is now {job['status']}.")

    ending = job["status"]
    if ending == "succeeded":
        trial.check(job["result"]["tag"] == order.tag, f"{about} has another job's result.")
        if order.kind == "file":
            expected = f"{order.tag} {job['result']['run']}"
            trial.check(_download(trial, order.client, job["url"]) == expected, f"{about} has the file of another run.")
    elif ending == "cancelled":
        trial.check(order.cancel, f"{about} was cancelled unasked.")
    elif ending == "failed" and job["error"] == f"Refused {order.tag}.":
        ending = "refused, as ordered"
    elif ending == "failed":
        trial.check(job["error"].startswith(_FAIR_FAILURES), f"{about} failed with: {job['error']}")
    trial.count(f"jobs {ending}")


def _download(trial: Trial, client: Client, url: str) -> str:
    redirect = client.http("GET", urlsplit(url).path)
    link = urlsplit(redirect.headers["location"])  # Signed for the proxy's address.
    return trial.stack.emulator.request("GET", f"{link.path}?{link.query}", headers={"Host": link.netloc}).decode()
