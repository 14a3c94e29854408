from pkgutil import resolve_name

import pytest

from soak.__main__ import SCENARIOS, main
from soak.guards import GUARDS
from soak.ledger import Ledger


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_nothing_is_lost_under_faults(scenario):
    assert main(["--short", "--only", scenario]) == 0


@pytest.mark.parametrize(
    ("guard", "finding"),
    [
        ("job-limit", "the limit is 5"),
        ("view-version", "was acknowledged, and is lost"),
        ("lease-check", "app.table, ended as: done"),
        ("user-key", "was shown"),
        ("signature", "A forged token"),
    ],
)
def test_the_soak_notices_a_missing_guard(guard, finding, capsys):
    assert main(["--short", "--without", guard]) == 1
    assert finding in capsys.readouterr().out


def test_the_soak_does_not_pass_when_it_sees_no_writes(monkeypatch, capsys):
    monkeypatch.setattr(Ledger, "note", lambda *_: None)
    monkeypatch.setattr("soak.jobs.SHORT_PLAN", (1, 3))  # One job that is accepted would show it.
    assert main(["--short", "--only", "jobs"]) == 1
    assert "was never seen to end" in capsys.readouterr().out


@pytest.mark.parametrize("name", GUARDS)
def test_every_guard_names_something_that_the_kit_has(name):
    guard = GUARDS[name]
    assert guard.scenario in SCENARIOS
    assert hasattr(resolve_name(guard.owner), guard.attribute)
