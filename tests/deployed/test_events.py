"""Events on a stack that `sam deploy` put on the emulator, with IAM enforced."""

from pathlib import Path

import pytest
from mcp import MCPError

from lamplit.local.issuer import LocalIssuer
from lamplit.testing import Subscriber
from tests.deployed.test_deployed import trusting
from tests.deployed.tools import eventually, replace_the_app

pytestmark = pytest.mark.timeout(900)

# The artifact can reach only the public internet, so this app brings code of its own that reaches only the test.
TO_THE_TEST_ALONE = """
from lamplit.events.network import Network

class Loopback(Network):
    def admits(self, url): return url.host == "127.0.0.1"
    def may_connect(self, host, address): return address == "127.0.0.1"

app.events.network = Loopback()
"""


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    return LocalIssuer(tmp_path_factory.mktemp("issuer"), "http://127.0.0.1")


@pytest.fixture(scope="module")
def stack(cloud, built, issuer):
    replace_the_app(built, app=(Path(__file__).parents[1] / "events/app.py").read_text() + TO_THE_TEST_ALONE)
    return cloud.deploy(built, "events", **trusting(issuer))


class Client:
    def __init__(self, stack, token):
        self.stack, self.token = stack, token

    def request(self, method, params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = self.stack.http("POST", "/mcp", self.token, json=message).json()
        if "error" in reply:
            raise MCPError(**reply["error"])
        return reply["result"]


def test_a_subscriber_is_told_of_an_event_after_a_retry_and_of_a_finished_job(stack, issuer):
    token = issuer.token("ana", audience=stack.public_url, claims={"org_id": "acme"})
    client = Client(stack, token)
    with Subscriber(client, "submitted") as expenses, Subscriber(client, "job.finished") as jobs:
        expenses.status = 503
        stack.call(token, "emit", {"event": "submitted", "expense": {"cents": 7}})
        eventually(lambda: expenses.refresh()["deliveryStatus"]["lastError"] == "http_5xx")
        expenses.status = 200
        job = stack.call(token, "batch", {"runs": [[1]]}).structured_content

        assert eventually(lambda: expenses.received)[0]["cents"] == 7
        assert eventually(lambda: jobs.received) == [{"id": job["id"], "tool": "batch", "status": "succeeded"}]
        expenses.unsubscribe()
