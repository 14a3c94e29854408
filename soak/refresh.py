"""Instances renew one user's token at a provider that ends the grant if it sees a refresh token twice."""

import os
import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from lamplit.local.process import FunctionError
from lamplit.testing import Client, MockProvider, ToolResult
from soak.calls import PAST_A_LEASE, code_of, insist, wait_until
from soak.proxy import Fault
from soak.trial import Trial, at_once

_APP = "soak.apps.connected:app"
_HOUR = 3600


class _Provider(MockProvider):
    def __init__(self) -> None:
        super().__init__([Route("/me", lambda request: PlainTextResponse(self.account(request)))], lifetime=_HOUR)
        self.before_the_next_reply: list[Callable[[], Response | None]] = []

    def answer(self, form: Mapping[str, str]) -> Response:
        reply = super().answer(form)
        return (self.before_the_next_reply and self.before_the_next_reply.pop()()) or reply


class _Case:
    """A user whose token has just expired. One instance meets the trouble, and another serves them meanwhile."""

    def __init__(self, trial: Trial, provider: _Provider, client: Client, name: str, age: int = _HOUR) -> None:
        self.trial, self.provider, self.name = trial, provider, name
        user = client.as_user(name)
        self.troubled, self.other = user.using(instance=0), user.using(instance=1)
        self.other.connect("crm")
        provider.refreshes.clear()
        client.advance(age)

    @contextmanager
    def stopped(self, at: str) -> Iterator[int]:
        """Gives the id of the process, which goes on when the block ends."""
        gate = self.trial.new_gate()
        with ThreadPoolExecutor(1) as thread:
            call: Future[ToolResult] = thread.submit(self.troubled.call, "stopping", gate=str(gate.folder), at=at)
            wait_until(self.trial, lambda: gate.heard("reached") or call.done())
            try:
                yield int(gate.heard("reached") or "")
            finally:
                gate.open()

    def is_served(self) -> None:
        result = insist(self.trial, self.other, "whoami")
        self.trial.check(result.text == self.name, f"With {self.name}, the user got: {result.text}")

    def kept_its_grant(self) -> None:
        self.is_served()
        _check_each_was_sent_once(self.trial, self.provider, self.name)
        self.trial.count("renewals that were disturbed, and kept the grant")

    def is_asked_again(self) -> None:
        result = insist(self.trial, self.other, "whoami")
        self.trial.check(code_of(result) == "not_connected", f"With {self.name}, the user got: {result.text}")
        self.trial.count("renewals whose reply was lost, and asked again")
        self.other.connect("crm")


def run(trial: Trial) -> None:
    instances = 3 if trial.short else 8
    with _Provider() as provider:
        client = trial.deploy(instances, _APP, SOAK_PROVIDER=provider.url).client()
        case = partial(_Case, trial, provider, client)
        _slow_provider(case("a slow provider", _HOUR - 55))
        _stale_read(case("a stale read"))
        _frozen_holder(case("a frozen holder"))
        _call_that_ends_first(case("a call that ends first"))
        _table_that_fails(case("a table that fails"))
        _lost_reply(case("a lost reply"))
        _late_holder(case("a late holder"))
        _killed_before_sending(case("a holder killed before sending"))
        _killed_after_sending(case("a holder killed after sending"))
        _race(trial, provider, client, instances)


def _slow_provider(case: _Case) -> None:
    def use_the_token_elsewhere() -> None:
        case.other.call("connect_crm")

    case.provider.before_the_next_reply.append(use_the_token_elsewhere)
    case.troubled.call("whoami")
    case.kept_its_grant()


def _stale_read(case: _Case) -> None:
    with case.stopped("reading"):
        case.is_served()
    case.kept_its_grant()


def _frozen_holder(case: _Case) -> None:
    with case.stopped("connecting"):
        case.other.advance(PAST_A_LEASE)
        case.is_served()
    case.kept_its_grant()


def _call_that_ends_first(case: _Case) -> None:
    gate, has_ended = case.trial.new_gate(), list[ToolResult]()

    def end_the_call() -> None:
        gate.open()
        wait_until(case.trial, lambda: has_ended)

    case.provider.before_the_next_reply.append(end_the_call)
    has_ended.append(case.troubled.call("leaving", gate=str(gate.folder)))
    wait_until(case.trial, lambda: gate.heard("outcome"))
    case.other.advance(PAST_A_LEASE)
    case.kept_its_grant()


def _table_that_fails(case: _Case) -> None:
    """For longer than botocore's own tries, just as the new tokens arrive."""
    outage = iter([Fault.SERVER_ERROR] * 3 + [Fault.REPLY_LOST])
    case.provider.before_the_next_reply.append(lambda: case.trial.proxy.faults.update(dynamodb=outage))
    case.troubled.call("whoami")
    case.trial.proxy.calm()
    case.other.advance(PAST_A_LEASE)
    case.kept_its_grant()


def _lost_reply(case: _Case) -> None:
    case.provider.before_the_next_reply.append(lambda: Response(status_code=504))
    result = case.troubled.call("whoami")  # It asks once more, which this provider takes for theft.
    case.trial.check(code_of(result) == "not_connected", f"A lost reply gave: {result.text}")
    case.is_asked_again()
    case.is_served()


def _late_holder(case: _Case) -> None:
    """Its tokens come back after the user has connected anew, and are dead by then."""

    def take_over() -> None:
        case.other.advance(PAST_A_LEASE)
        case.is_asked_again()

    case.provider.before_the_next_reply.append(take_over)
    case.troubled.call("whoami")
    case.is_served()


def _killed_before_sending(case: _Case) -> None:
    with case.stopped("connecting") as process:
        os.kill(process, signal.SIGKILL)
    case.other.advance(PAST_A_LEASE)
    case.kept_its_grant()


def _killed_after_sending(case: _Case) -> None:
    process = int(case.troubled.call("process_id").text)
    case.provider.before_the_next_reply.append(lambda: os.kill(process, signal.SIGKILL))
    with suppress(FunctionError):
        case.troubled.call("whoami")
    case.other.advance(PAST_A_LEASE)
    case.is_asked_again()
    case.is_served()


def _race(trial: Trial, provider: _Provider, client: Client, instances: int) -> None:
    users = {name: client.as_user(name) for name in ("ada", "bob")}
    for user in users.values():
        user.connect("crm")
    provider.refreshes.clear()
    calls = [(name, number) for name in users for number in range(instances)]
    for _ in range(3 if trial.short else 40):
        client.advance(_HOUR)
        trial.break_the_table(first=trial.random.choice([None, Fault.REPLY_LOST]))
        results = at_once(lambda call: insist(trial, users[call[0]].using(instance=call[1]), "whoami"), calls)
        trial.proxy.calm()
        for (name, _), result in zip(calls, results, strict=True):
            trial.check(result.text == name, f"In a race, {name} got: {result.text}")
        trial.figures["calls that raced to renew"] += len(calls)
    trial.figures["renewals in those races"] = len(provider.refreshes)
    _check_each_was_sent_once(trial, provider, "a race")


def _check_each_was_sent_once(trial: Trial, provider: _Provider, name: str) -> None:
    trial.check(provider.refreshes, f"With {name}, no token was renewed.")
    trial.check(len(set(provider.refreshes)) == len(provider.refreshes), f"With {name}, a token was sent twice.")
