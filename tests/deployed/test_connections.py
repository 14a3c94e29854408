"""Secrets and a connection on the deployed stack, with IAM enforced and the template as it is."""

import pytest

from lamplit.local.issuer import LocalIssuer
from tests.connections.support import Crm, link_in
from tests.deployed.connecting import code_for, text_of
from tests.deployed.tools import ROOT, environment, replace_the_app, run

pytestmark = pytest.mark.timeout(900)

APP = """
from lamplit_app.crm_app import make_app
from lamplit_app.probe_app import attempt

app = make_app({url!r}, client_auth="basic")
app.tool(name="attempt")(attempt)
"""


@pytest.fixture(scope="module")
def crm():
    with Crm() as provider:
        yield provider


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    return LocalIssuer(tmp_path_factory.mktemp("issuer"), "http://127.0.0.1")


@pytest.fixture(scope="module")
def stack(cloud, built, crm, issuer):
    replace_the_app(
        built,
        app=APP.format(url=crm.url),
        crm_app=(ROOT / "tests/connections/crm_app.py").read_text(),
        probe_app=(ROOT / "tests/deployed/probe_app.py").read_text(),
    )
    trusted = issuer.environment()
    return cloud.deploy(
        built, "connected", SignIn="oidc", OidcIssuer=trusted["LAMPLIT_ISSUER"], OidcKeys=trusted["LAMPLIT_JWKS"]
    )


@pytest.fixture
def token(stack, issuer):
    return issuer.token("alice", audience=stack.public_url)


def test_a_user_connects_both_functions_renew_and_an_erase_revokes(cloud, stack, crm, token):
    crm.client_secret = "the client's secret"
    assert "`lamplit secrets set crm.client_secret --stack connected`" in text_of(stack, token, "whoami")
    command = ["lamplit", "secrets", "set", "crm.client_secret", "--stack", stack.name]
    run(*command, env=environment(cloud.url), typed=f"{crm.client_secret}\n")
    assert stack.command("lamplit", "secrets", "list").startswith("crm.client_secret  set ")

    stack.call(token, "connect_crm", {"code": code_for(stack, link_in(text_of(stack, token, "whoami")), "ada")})
    crm.expire_access_tokens()
    assert text_of(stack, token, "whoami") == "ada"
    crm.expire_access_tokens()
    assert stack.finished(token, stack.call(token, "sync").structured_content, "get_job")["result"] == "ada"
    assert len(crm.refreshes) == 2

    assert "Connections to other services" in stack.command("lamplit", "users", "erase", "--subject", "alice", "--yes")
    assert crm.accounts() == set()


def test_a_function_reads_only_its_own_parameters_and_changes_no_secret(cloud, stack, token):
    own = f"/lamplit/{stack.outputs['TableName']}"
    for name in (f"{own}/secrets/a", f"{own}-staging/secrets/a"):
        cloud.client("ssm").put_parameter(Name=name, Value="a", Type="SecureString")

    for operation, parameters, expected in [
        ("get_parameter", {"Name": f"{own}/secrets/a"}, "allowed"),
        ("get_parameter", {"Name": f"{own}-staging/secrets/a"}, "denied"),
        ("put_parameter", {"Name": f"{own}/secrets/b", "Value": "b", "Type": "SecureString"}, "denied"),
        ("delete_parameter", {"Name": f"{own}/key"}, "denied"),
    ]:
        attempt = {"service": "ssm", "operation": operation, "parameters": parameters}
        assert stack.call(token, "attempt", attempt).structured_content == {"result": expected}, attempt
