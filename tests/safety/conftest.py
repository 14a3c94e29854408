import threading

import pytest

from lamplit import App
from lamplit.jobs import lease, run
from tests.safety.support import look


@pytest.fixture
def app():
    return App("safety")


@pytest.fixture
def release():
    """What blocked code waits for. It is set when the test ends, so that no thread stays behind."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(run, "WIND_DOWN_SECONDS", 0.05)


@pytest.fixture
def version(serve):
    """`version(Model)` deploys an app that keeps values of `Model`, and gives `run(function of the collection)`."""

    def version(model):
        app, actions = App("versions"), []
        values = app.collection("values", model)
        app.add_tool(lambda: actions.append(actions.pop()(values)), name="run")
        client = serve(app)

        def run(action):
            actions.append(action)
            run.result = client.call("run")
            return run.result.text if run.result.is_error else actions.pop()

        run.client = client
        return run

    return version


@pytest.fixture
def across(serve):
    """Submits under one function, runs under another, and gives the job as it ends."""

    def across(submitted_to, run_by, /, **arguments):
        before, after = App("jobs"), App("jobs")
        before.job(name="purge")(submitted_to)
        after.job(name="purge")(run_by)
        job = serve(before).call("purge", arguments).data
        client = serve(after)
        client.jobs.finish()
        return look(client, job)

    return across
