"""Work goes on after its call or job has ended: in a thread, in a task, or in a process that was frozen meanwhile."""

import itertools
import os
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple, get_args

from lamplit.core.work import GRACE_SECONDS
from lamplit.local.events import SWEEP
from lamplit.local.process import FunctionProcess
from lamplit.testing import Client
from soak.apps.unruly import Pause
from soak.calls import PAST_A_LEASE, code_of, wait_until
from soak.gates import Gate
from soak.trial import Trial

APP = "soak.apps.unruly:app"


class Case(NamedTuple):
    trial: Trial
    client: Client
    gate: Gate
    pause: Pause

    @property
    def arguments(self) -> dict[str, str]:
        return {"gate": str(self.gate.folder), "pause": self.pause}


Ending = Callable[[Case], AbstractContextManager[None]]
"""Starts a save that pauses. Inside the block its work has ended. Then it goes on."""


def run(trial: Trial) -> None:
    deployment = trial.deploy(2, APP)
    with closing(FunctionProcess(APP, "worker", deployment.environment, trial.log)) as sweeper:
        endings: dict[str, Ending] = {
            "a thread that outlived its call": partial(_call_returns, "save_in_a_thread"),
            "a task that outlived its call": partial(_call_returns, "save_in_a_task"),
            "a job that had failed": partial(_job_ends, "failed", lambda *_: sweeper.invoke(SWEEP, 60)),
            "a job that was cancelled": partial(
                _job_ends, "cancelled", lambda user, id: user.call("cancel_job", id=id)
            ),
            "a job that had only just been cancelled": _job_is_cancelled_between_heartbeats,
            "a call that had timed out": _call_times_out,
        }
        _hand_saves_around(trial, deployment.client().using(instance=0))
        cases = list(itertools.product(endings, get_args(Pause)))
        cases.remove(("a job that had only just been cancelled", "before a write to app.table"))  # Not promised.
        # Each time-out costs a new process, so the short form has only one.
        for number, (name, pause) in enumerate(cases[:-2] if trial.short else cases * 8):
            user = deployment.client().as_user(f"user-{number}").using(instance=0)
            _save_meanwhile(Case(trial, user, trial.new_gate(), pause), name, endings[name])


def _save_meanwhile(case: Case, name: str, ending: Ending) -> None:
    trial, elsewhere, about = case.trial, case.client.using(instance=1), f"{name}, paused {case.pause}"
    with ending(case):
        saved = elsewhere.call("save", text="fresh")
        trial.check(not saved.is_error, f"A save on another instance failed: {saved.text}")
    trial.check(elsewhere.call("load").text == "fresh", f"An acknowledged save was overwritten by {about}.")
    outcome = case.gate.heard("outcome")
    trial.check(outcome in ("work_ended", None), f"The save of {about}, ended as: {outcome}")
    trial.count("late saves tried" if outcome else "late saves whose process was replaced first")


@contextmanager
def _call_returns(tool: str, case: Case) -> Iterator[None]:
    case.client.call(tool, case.arguments)
    with _frozen(case):
        yield


@contextmanager
def _call_times_out(case: Case) -> Iterator[None]:
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(case.client.call, "save_after_the_time_out", case.arguments)
        with _frozen(case):
            time.sleep(GRACE_SECONDS)
            yield
        case.trial.check(code_of(reply.result()) == "timeout", f"A call that timed out got: {reply.result().text}")


@contextmanager
def _job_ends(status: str, end: Callable[[Client, str], object], case: Case) -> Iterator[None]:
    job_id = case.client.call("save_in_a_job", case.arguments).data["id"]
    with ThreadPoolExecutor(1) as thread:
        worker = thread.submit(case.client.jobs.run)
        with _frozen(case):
            case.client.advance(PAST_A_LEASE)
            end(case.client, job_id)
            yield
        worker.result()
    now = case.client.call("get_job", id=job_id).data["status"]
    case.trial.check(now == status, f"A job that should have ended as {status} is {now}.")


@contextmanager
def _job_is_cancelled_between_heartbeats(case: Case) -> Iterator[None]:
    job_id = case.client.call("save_in_a_job", case.arguments).data["id"]
    with ThreadPoolExecutor(1) as thread:
        worker = thread.submit(case.client.jobs.run)
        wait_until(case.trial, lambda: case.gate.heard("reached"))
        case.client.call("cancel_job", id=job_id)
        try:
            yield
        finally:
            case.gate.open()
        worker.result()


@contextmanager
def _frozen(case: Case) -> Iterator[None]:
    """Stops the process that is waiting at the gate, as Lambda does. It wakes to find the gate open."""
    trial, gate = case.trial, case.gate
    wait_until(trial, lambda: gate.heard("reached"))
    [process] = [each for each in case.client.deployment.processes if str(each.pid) == gate.heard("reached")]
    _signal(process, signal.SIGSTOP)
    trial.count("processes frozen")
    try:
        yield
    finally:
        gate.open()
        _signal(process, signal.SIGCONT)
    wait_until(trial, lambda: gate.heard("outcome") or not process.alive)


def _signal(process: FunctionProcess, number: int) -> None:
    if process.alive:  # Otherwise its id may be another's by now.
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)


def _hand_saves_around(trial: Trial, client: Client) -> None:
    """Each user's text is their name, and goes through a task or a thread that another user's call started."""
    users = {name: client.as_user(name) for name in (f"sharer-{number}" for number in range(3 if trial.short else 50))}
    for tool, (name, user) in itertools.product(("save_through_a_task", "save_through_a_thread"), users.items()):
        gate = trial.new_gate()
        user.call(tool, text=name, gate=str(gate.folder))
        outcome = gate.heard("outcome")
        trial.check(outcome in ("done", "work_ended", "no_caller"), f"{tool} ended as: {outcome}")
        trial.check(outcome != "done" or user.call("load").text == name, f"The save of {name} went somewhere else.")
        trial.count("saves handed to a shared task or thread")
    for name, user in users.items():
        trial.check((text := user.call("load").text) in ("", name), f"The write of {text} landed under {name}.")
