"""The shipped application, deployed with an organisation claim in stack.yaml and with IAM enforced."""

import io

import httpx2
import pytest
from openpyxl import Workbook

from lamplit.local.issuer import LocalIssuer
from lamplit.local.template import prepare_deploy
from tests.deployed.test_deployed import trusting
from tests.deployed.tools import CommandFailed, edit

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def project(built):
    """Only the pieces of stack.yaml change, so the functions need no second build."""
    edit(built / "stack.yaml", 'OrganisationClaim: ""', "OrganisationClaim: org_id")
    prepare_deploy(built)
    return built


def test_the_worker_loads_a_workbook_for_one_organisation_and_the_command_finds_the_claim(cloud, project, tmp_path):
    issuer = LocalIssuer(tmp_path, "http://127.0.0.1")
    stack = cloud.deploy(project, "firms", **trusting(issuer))
    stack.allow_plain_http()
    ana, eve = (
        issuer.token(name, audience=stack.public_url, groups=["admin"], claims={"org_id": name}) for name in ("a", "e")
    )

    def call(token, tool, **arguments):
        return stack.call(token, tool, arguments).structured_content

    book = Workbook()
    for row in (["date", "region", "amount"], ["2026-04-01", "Tunis", 1200.5]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    form = call(ana, "begin-upload", name="sales.xlsx", size=len(file.getvalue()))
    httpx2.post(form["url"], data=form["fields"], files={"file": file.getvalue()}).raise_for_status()

    reading = stack.finished(ana, call(ana, "read-sales-file", file=form["id"]))
    asking = stack.finished(ana, call(ana, "publish-revenue", reading_id=reading["id"]))
    stack.finished(ana, call(ana, "answer_generation", id=asking["id"], key="confirm", answer={"confirmed": True}))
    assert [call(token, "get-revenue")["total"] for token in (ana, eve)] == [1200.5, 0]

    with pytest.raises(CommandFailed, match="Give its org_id with --organisation"):
        stack.command("lamplit-revenue", "undo")
    stack.command("lamplit-revenue", "undo", "--organisation", "a")
    assert call(ana, "get-revenue")["total"] == 0
