"""A project from the first release is deployed, used, upgraded and deployed again."""

import sys

import pytest

from lamplit.local.issuer import LocalIssuer
from lamplit.scaffold.kit import Kit
from tests.deployed.cloud import running_cloud
from tests.deployed.tools import ROOT, CommandFailed, build_for_this_machine, edit, run, sam

pytestmark = pytest.mark.timeout(1800)

# What the release's manual tells its users to do when they need another AWS service.
OWN_RESOURCE = "\n  Archive:\n    Type: AWS::SQS::Queue\n\nOutputs:\n"
OWN_STATEMENT = "              - { Effect: Allow, Action: sqs:GetQueueUrl, Resource: !GetAtt Archive.Arn }\n"


@pytest.fixture
def project(release, tmp_path):
    run(release.programs / "lamplit", "new", folder := tmp_path / "budget", "--from", release.source)
    return folder


@pytest.fixture
def cloud(tmp_path):
    with running_cloud(tmp_path, tmp_path) as cloud:
        yield cloud


def test_the_record_that_upgrades_start_from_is_what_the_release_wrote(project):
    files = Kit.last_given_to(project).files

    assert files == {name: (project / name).read_text() for name in files}
    assert {f"infra/{path.name}" for path in project.glob("infra/*")} - files.keys() == {"infra/requirements.txt"}


def test_an_upgrade_keeps_the_edit_the_data_the_accounts_the_url_and_a_waiting_job(release, project, cloud):
    edit(project / "template.yaml", "\nOutputs:\n", OWN_RESOURCE)
    edit(project / "template.yaml", "!GetAtt ApiLogs.Arn\n", f"!GetAtt ApiLogs.Arn\n{OWN_STATEMENT}")
    before = cloud.deploy(build_for_this_machine(project), "budget")
    before.allow_plain_http()
    before.command("lamplit", "users", "add", "ada@example.com")
    before.trust(issuer := LocalIssuer(project.parent, "http://127.0.0.1"))
    token = issuer.token("ada", audience=before.public_url)
    view = before.call(token, "show_checklist").structured_content["viewUUID"]
    before.call(token, "save-view-state", {"viewUUID": view, "state": {"done": ["Run it"]}, "version": 0})
    export = ("export_checklist", {"items": ["Run it"], "done": ["Run it"]})
    finished = before.finished(token, before.call(token, *export).structured_content, "get_job")

    with before.worker_paused():
        waiting = before.call(token, *export).structured_content

        edit(project / "pyproject.toml", release.source.as_uri(), ROOT.as_uri())
        with pytest.raises(CommandFailed, match=r"too old .* Run 'lamplit upgrade'"):
            sam("build", cwd=project)
        assert "Merged   template.yaml" in run(sys.executable, "-m", "lamplit.cli", "upgrade", cwd=project)
        edit(project / "samconfig.toml", "budget-mcp-dev", "budget")
        run(sys.executable, "-m", "lamplit.cli.build", "--pin", cwd=project)  # A build would, but not in CI.
        sam("build", cwd=project)
        after = cloud.deploy_environment(project)
        after.trust(issuer)
        after.allow_plain_http()
        assert after.call(token, "get_job", {"id": waiting["id"]}).structured_content["status"] == "queued"

    assert before.outputs.items() <= after.outputs.items()
    for name in ("Table", "Bucket", "Users", "HttpApi", "Queue", "Archive"):
        assert after.resources[name] == before.resources[name]
    assert "ada@example.com" in after.command("lamplit", "users", "list")
    assert after.call(token, "get-view-state", {"viewUUID": view}).structured_content["state"] == {"done": ["Run it"]}
    for job in (finished, waiting):
        assert after.download(after.finished(token, job, "get_job")["url"]) == b"- [x] Run it\n"
    policy = cloud.client("iam").get_role_policy(RoleName=after.resources["ApiRole"], PolicyName="Api")
    assert policy["PolicyDocument"]["Statement"][-1]["Action"] == "sqs:GetQueueUrl"
