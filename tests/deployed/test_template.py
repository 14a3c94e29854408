"""The template after its transforms, which is what CloudFormation checks and the emulator does not."""

import itertools
import json
import subprocess
from pathlib import Path

import pytest
import yaml

from lamplit.local.template import whole_template
from tests.deployed.tools import ROOT, TOOLS, CommandFailed, environment, new_project, run
from tests.examples import blocks

SIGN_IN = [
    *(
        {"SignIn": "cognito", "OpenRegistration": is_open, "AuthorizationServer": server}
        for is_open in ("false", "true")
        for server in ("self", "cognito")
    ),
    {"SignIn": "oidc", "OidcIssuer": "https://issuer.example.com"},
    {"SignIn": "none"},
]
DOMAIN = [{}, {"DomainName": "mcp.example.com", "HostedZoneId": "Z0EXAMPLE"}]
SNAPSTART = [{}, {"SnapStart": "true"}]
PROVIDERS = [{}, {"BedrockRegion": "us-west-2"}]
MODES = [a | b | c | d for a, b, c, d in itertools.product(SIGN_IN, DOMAIN, SNAPSTART, PROVIDERS)]


def expand(folder, modes, template):
    files = {str(folder / f"{number}.json"): mode for number, mode in enumerate(modes)}
    command = [TOOLS / "sam/bin/python", Path(__file__).with_name("expand.py")]
    subprocess.run(command, input=json.dumps([template, files]), text=True, env=environment(), check=True)
    return [Path(file) for file in files]


def lint(files):
    # Filling in the parameters leaves them and the mappings unused, and the conditions constant.
    filled_in = ["W1028", "W2001", "W7001", "W8001", "W8003"]
    return run(TOOLS / "cfn-lint/bin/cfn-lint", "--ignore-checks", *filled_in, "--", *files)


def resources(file):
    return json.loads(file.read_text())["Resources"]


@pytest.fixture(scope="module")
def expanded(tmp_path_factory):
    return expand(tmp_path_factory.mktemp("modes"), MODES, whole_template(ROOT))


@pytest.fixture(scope="module")
def default(expanded):
    return resources(expanded[0])


def test_every_combination_of_modes_passes_cfn_lint(expanded):
    assert lint(expanded) == ""


def test_one_instance_is_kept_warm_unless_the_parameter_says_otherwise(tmp_path):
    files = expand(tmp_path, [{}, {"WarmInstances": "3"}], whole_template(ROOT))

    pings = [json.loads(resources(file)["WarmingRule"]["Properties"]["Targets"][0]["Input"]) for file in files]
    assert [ping["instances"] for ping in pings] == [1, 3]
    assert lint(files[1:]) == ""


def test_that_check_would_find_a_dependency_cycle(tmp_path):
    template = whole_template(ROOT)
    template["Resources"]["ApiFunction"]["Properties"]["Environment"]["Variables"]["API"] = {"Ref": "HttpApi"}

    with pytest.raises(CommandFailed, match="Circular Dependencies"):
        lint(expand(tmp_path, [{}], template))


def test_changing_only_a_mode_publishes_a_new_version_of_the_api_function(expanded):
    versions = {name for file in expanded for name in resources(file) if name.startswith("ApiFunctionVersion")}

    assert len(versions) == len(MODES)


def test_no_parameter_of_the_api_function_is_hidden_from_that_decision(expanded, default):
    properties = json.dumps(default["ApiFunction"])

    assert [
        name for name in json.loads(expanded[0].read_text())["Parameters"] if f'"Ref": "{name}"' in properties
    ] == []


def test_each_example_of_stack_yaml_passes_cfn_lint_and_any_change_to_it_publishes_a_new_version(tmp_path):
    examples = [text for page in ("deploying", "production") for text in blocks(ROOT / f"docs/{page}.md", "yaml")]
    # This one replaces the table, and leaves the text of the variable that names it as it was.
    examples.append(examples[0].replace("AttributeName: currency", "AttributeName: code"))
    project = new_project(tmp_path / "project")

    files = expand(project, [{}], whole_template(project))
    for number, example in enumerate(examples):
        (project / "stack.yaml").write_text(example)
        (folder := tmp_path / str(number)).mkdir()
        files += expand(folder, [{"Environment": "prod"}], whole_template(project))

    assert lint(files) == ""
    assert len({name for file in files for name in resources(file) if "FunctionVersion" in name}) == len(files) > 3


def test_a_message_stays_hidden_for_six_worker_time_outs_and_a_job_may_queue_itself(default):
    worker = default["WorkerFunction"]["Properties"]

    assert default["Queue"]["Properties"]["VisibilityTimeout"] >= 6 * worker["Timeout"]
    assert default["DeadLetterQueue"]["Properties"]["VisibilityTimeout"] >= 6 * worker["Timeout"]
    assert worker["RecursiveLoop"] == "Allow"


def test_the_gateway_has_no_named_stage_and_no_authorizer(default):
    assert default["HttpApiApiGatewayDefaultStage"]["Properties"]["StageName"] == "$default"
    assert "security" not in json.dumps(default["HttpApi"])


def test_only_tracing_is_granted_on_every_resource(default):
    roles = [default[name]["Properties"] for name in ("ApiRole", "WorkerRole")]
    policies = [default["SharedPolicy"]["Properties"], *(policy for role in roles for policy in role["Policies"])]
    statements = [statement for policy in policies for statement in policy["PolicyDocument"]["Statement"]]
    statements = [it for it in statements if "Action" in it and it.get("Sid") != "GrantsNothing"]

    assert [role["ManagedPolicyArns"] for role in roles] == [[{"Ref": "SharedPolicy"}]] * 2
    assert [it["Action"] for it in statements if it["Resource"] == "*"] == [
        ["xray:PutTelemetryRecords", "xray:PutTraceSegments"]
    ]
    assert "*" not in json.dumps([statement["Action"] for statement in statements])


def test_in_a_bucket_that_the_stack_has_left_the_worker_reaches_its_own_videos_and_nothing_else(expanded):
    policies = resources(expanded[1])["WorkerRole"]["Properties"]["Policies"]
    statements = [json.dumps(it) for policy in policies for it in policy["PolicyDocument"]["Statement"]]

    anywhere = [it for it in statements if ":s3:::*" in it]
    assert [("bedrock/${Table}/*" in it, "s3:ResourceAccount" in it) for it in anywhere] == [(True, True)] * 2
    assert any("bedrock:GetAsyncInvoke" in it and ":bedrock:*:" in it for it in statements)


def test_no_function_is_pointed_away_from_aws(default):
    for function in ("ApiFunction", "WorkerFunction"):
        variables = default[function]["Properties"]["Environment"]["Variables"]
        assert variables["AWS_ENDPOINT_URL"] == {"Ref": "AWS::NoValue"}


def test_the_user_pool_is_kept_on_replacement_and_protected_from_deletion():
    pool = yaml.load((ROOT / "infra/users.yaml").read_text(), yaml.BaseLoader)["Resources"]["Pool"]

    assert pool["DeletionPolicy"] == pool["UpdateReplacePolicy"] == "Retain"
    assert pool["Properties"]["DeletionProtection"] == "ACTIVE"


def test_the_dashboard_is_json_and_shows_every_alarm():
    parts = yaml.load((ROOT / "infra/monitoring.yaml").read_text(), yaml.BaseLoader)["Resources"]
    alarms = [f"${{{name}.Arn}}" for name, part in parts.items() if part["Type"] == "AWS::CloudWatch::Alarm"]

    widgets = json.loads(parts["Dashboard"]["Properties"]["DashboardBody"])["widgets"]

    assert widgets[0]["properties"]["alarms"] == alarms
