"""What the real `sam deploy` put on the emulator, with IAM enforced. All stacks here share one account."""

import io
import json
import zipfile
from pathlib import Path

import httpx2
import pytest
from botocore.exceptions import ClientError
from pypdf import PdfReader

from lamplit.local.issuer import LocalIssuer
from lamplit.local.template import prepare_deploy
from tests.deployed.tools import build_for_this_machine, eventually, new_project, set_parameters

pytestmark = pytest.mark.timeout(900)

HERE = Path(__file__).parent
ERAS = ["2026-07-28", "legacy"]
SALES = "date,region,revenue\n2026-04-01,Tunis,1200.50\n2026-06-30,صفاقس,830.25\n"


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    return LocalIssuer(tmp_path_factory.mktemp("issuer"), "http://127.0.0.1")


def trusting(issuer):
    variables = issuer.environment()
    return {"SignIn": "oidc", "OidcIssuer": variables["LAMPLIT_ISSUER"], "OidcKeys": variables["LAMPLIT_JWKS"]}


@pytest.fixture(scope="module")
def stack(cloud, built, issuer, tmp_path_factory):
    """The shipped application, with sales loaded."""
    stack = cloud.deploy(built, "sales", WarmInstances=2, **trusting(issuer))
    sales = tmp_path_factory.mktemp("sales") / "sales.csv"
    sales.write_text(SALES, encoding="utf-8")
    stack.command("lamplit-revenue", "load", sales)
    stack.allow_plain_http()
    return stack


@pytest.fixture
def token(stack, issuer, request):
    return issuer.token(request.node.name, audience=stack.public_url)


@pytest.fixture(scope="module")
def probe_project(tmp_path_factory):
    """A project from `lamplit new`, with resources of its own and without sign-in."""
    files = {"server/app.py": HERE / "probe_app.py", "stack.yaml": HERE / "probe_stack.yaml"}
    project = new_project(tmp_path_factory.mktemp("probe"), files)
    set_parameters(project, SignIn="none")
    return build_for_this_machine(project)


@pytest.fixture(scope="module")
def probe(cloud, probe_project):
    return cloud.deploy_environment(probe_project, "staging")


def attempt(probe, service, operation, **parameters):
    """Whether the API function and the worker are allowed to make this call."""
    arguments = {"service": service, "operation": operation, "parameters": parameters}
    as_api = probe.call(None, "as_api", arguments).structured_content
    as_worker = probe.finished(None, probe.call(None, "as_worker", arguments).structured_content, "get_job")
    return [as_api["result"], as_worker["result"]]


def report(stack, token, kind, **options):
    job = stack.call(token, "generate_report", {"quarter": "2026-Q2", "format": kind}, **options).structured_content
    job = stack.finished(token, job, **options)
    assert job["status"] == "succeeded", job
    return stack.download(job["url"])


@pytest.mark.parametrize("mode", ERAS)
def test_the_sdk_client_opens_the_dashboard_saves_a_filter_and_downloads_a_report(stack, token, mode):
    revenue = stack.call(token, "get-revenue", mode=mode).structured_content
    assert (revenue["quarter"], revenue["total"], revenue["sample"]) == ("2026-Q2", 2030.75, False)
    assert "<html" in stack.page(token, "get-revenue", mode=mode)

    view = revenue["viewUUID"]
    stack.call(token, "save-dashboard-filter", {"viewId": view, "region": "صفاقس", "name": "South"}, mode=mode)
    stack.replace_api_instances()

    assert (
        stack.call(token, "get-view-state", {"viewUUID": view}, mode=mode).structured_content["state"]["region"]
        == "صفاقس"
    )
    assert stack.call(token, "list-saved-filters", mode=mode).structured_content["filters"] == [
        {"name": "South", "region": "صفاقس"}
    ]
    assert "1200.50" in report(stack, token, "csv", mode=mode).decode()

    stack.call(token, "delete-saved-filter", {"name": "South"}, mode=mode)
    assert stack.call(token, "list-saved-filters", mode=mode).structured_content["filters"] == []


def test_the_worker_has_all_that_spreadsheets_and_pdfs_need(stack, token):
    assert "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(report(stack, token, "xlsx"))).namelist()
    assert "Tunis" in PdfReader(io.BytesIO(report(stack, token, "pdf"))).pages[0].extract_text()


def test_a_caller_without_a_token_is_told_where_to_sign_in(stack, issuer):
    refusal = stack.http("POST", "/mcp", json={})
    metadata = f"https://{stack.host}/.well-known/oauth-protected-resource/mcp"

    assert refusal.status_code == 401
    assert f'resource_metadata="{metadata}"' in refusal.headers["www-authenticate"]
    for path in ("/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"):
        document = stack.http("GET", path).json()
        assert document["resource"] == stack.public_url
        assert document["authorization_servers"] == [trusting(issuer)["OidcIssuer"]]


def test_the_scheduled_sweep_removes_an_expired_job_and_its_files(cloud, stack, token):
    job = stack.call(token, "generate_report", {"quarter": "2026-Q2", "format": "csv"}).structured_content
    stack.finished(token, job)
    table, database = stack.outputs["TableName"], cloud.client("dynamodb")
    files = {"Bucket": stack.outputs["BucketName"], "Prefix": f"jobs/{job['id']}/"}
    assert cloud.client("s3").list_objects_v2(**files)["KeyCount"] == 1
    [item] = [item for item in database.scan(TableName=table)["Items"] if job["id"] in item["sk"]["S"]]
    database.put_item(TableName=table, Item=item | {"expires_at": {"N": "1"}, "due_at": {"N": "1"}})

    [target] = cloud.client("events").list_targets_by_rule(Rule=stack.resources["WorkerFunctionSweep"])["Targets"]
    result = cloud.client("lambda").invoke(FunctionName=target["Arn"], Payload=target["Input"])

    assert json.load(result["Payload"])["errors"] == 0
    assert cloud.client("s3").list_objects_v2(**files)["KeyCount"] == 0


def test_the_stacks_ping_is_passed_on_and_is_logged_as_no_request(cloud, stack):
    [target] = cloud.client("events").list_targets_by_rule(Rule=stack.resources["WarmingRule"])["Targets"]
    assert json.loads(target["Input"]) == {"lamplit": "warm", "instances": 2}

    def api_lines():
        return [line for line in stack.command("lamplit", "logs", "--no-follow").splitlines() if line.startswith("api")]

    before = api_lines()
    reply = cloud.client("lambda").invoke(FunctionName=target["Arn"], Payload=target["Input"])

    assert json.load(reply["Payload"]) == {}
    assert api_lines() == before
    assert not any("not kept warm" in line for line in before)


def test_a_job_whose_message_no_worker_handles_becomes_a_dead_letter_and_fails(cloud, stack, token):
    queues, url = cloud.client("sqs"), stack.outputs["QueueUrl"]

    def receive_and_leave():
        return queues.receive_message(QueueUrl=url, VisibilityTimeout=0).get("Messages")

    with stack.worker_paused():
        job = stack.call(token, "generate_report", {"quarter": "2026-Q2", "format": "csv"}).structured_content
        assert [bool(receive_and_leave()) for _ in range(6)] == [True] * 5 + [False]
        job = stack.finished(token, job)

    assert (job["status"], job["error"]) == ("failed", "No worker could take it from the queue.")
    assert stack.call(token, "get_account").structured_content["running"] == 0


def test_a_second_stack_starts_without_data_and_deleting_it_keeps_what_users_saved(cloud, built, issuer, stack, token):
    other = cloud.deploy(built, "other", **trusting(issuer))
    own_token = issuer.token("ada", audience=other.public_url)

    revenue = other.call(own_token, "get-revenue").structured_content
    assert (revenue["rows"], revenue["sample"]) == ([], False)
    assert other.http("POST", "/mcp", json={}, token=token).status_code == 401

    other.call(own_token, "save-view-state", {"viewUUID": revenue["viewUUID"], "state": {}, "version": 0})
    other.delete()

    items = cloud.client("dynamodb").scan(TableName=other.outputs["TableName"])["Items"]
    assert sorted(item["pk"]["S"].partition("#")[0] for item in items) == ["usage", "view"]
    assert "TlsOnly" in cloud.client("s3").get_bucket_policy(Bucket=other.outputs["BucketName"])["Policy"]
    assert stack.call(token, "get-revenue").structured_content["total"] == 2030.75


def test_replacing_the_instances_does_give_another_process(probe):
    before = probe.call(None, "process_id").structured_content
    probe.replace_api_instances()

    assert probe.call(None, "process_id").structured_content != before


def test_a_multi_round_request_reads_the_shared_secret(probe):
    assert probe.call(None, "confirm").structured_content == {"result": True}


def test_a_webhook_wakes_a_job_and_one_call_waits_for_its_result(probe):
    job = {"id": probe.call(None, "await_payment").structured_content["id"]}
    eventually(lambda: "may take long" in probe.call(None, "get_job", job).content[0].text)
    key = probe.call(None, "get_job", job).structured_content["message"]

    assert probe.http("POST", f"/paid/{key}", json={"cents": 1250}).status_code == 204

    assert probe.call(None, "get_job", job | {"wait_seconds": 25}).structured_content["result"] == {"cents": 1250}


def test_the_sweep_catches_up_on_a_schedule_in_its_time_zone(cloud, probe):
    sweep = {"FunctionName": probe.outputs["WorkerFunctionName"], "Payload": '{"lamplit": "sweep"}'}
    cloud.client("lambda").invoke(**sweep)
    cloud.client("dynamodb").update_item(
        TableName=probe.outputs["TableName"],
        Key={"pk": {"S": "schedules"}, "sk": {"S": "tick"}},
        UpdateExpression="ADD #through :a_day_ago",
        ExpressionAttributeNames={"#through": "through"},
        ExpressionAttributeValues={":a_day_ago": {"N": "-86400"}},
    )

    assert json.load(cloud.client("lambda").invoke(**sweep)["Payload"])["errors"] == 0

    assert eventually(lambda: probe.call(None, "due_times").structured_content["result"])[0].endswith("T07:00:00+01:00")


def test_each_function_is_denied_what_it_was_not_granted(probe, stack):
    upload = {"service": "s3", "operation": "put_object"}
    upload["parameters"] = {"Bucket": probe.outputs["BucketName"], "Key": "jobs/a"}
    assert probe.call(None, "as_api", upload).structured_content == {"result": "denied"}
    probe.allow_plain_http()
    assert probe.call(None, "as_api", upload).structured_content == {"result": "allowed"}

    own, key = probe.outputs, {"pk": {"S": "a"}, "sk": {"S": "b"}}
    secret = {"SecretId": probe.resources["RequestStateSecret"]}
    attempts = [
        ("dynamodb", "get_item", {"TableName": own["TableName"], "Key": key}, "allowed", "allowed"),
        ("dynamodb", "get_item", {"TableName": stack.outputs["TableName"], "Key": key}, "denied", "denied"),
        ("dynamodb", "scan", {"TableName": own["TableName"]}, "denied", "denied"),
        ("s3", "put_object", {"Bucket": own["BucketName"], "Key": "elsewhere"}, "denied", "denied"),
        ("s3", "delete_object", {"Bucket": own["BucketName"], "Key": "jobs/a"}, "denied", "allowed"),
        ("sqs", "receive_message", {"QueueUrl": own["DeadLetterQueueUrl"]}, "denied", "allowed"),
        ("secretsmanager", "get_secret_value", secret, "allowed", "denied"),
    ]
    for service, operation, parameters, *expected in attempts:
        assert attempt(probe, service, operation, **parameters) == expected, (operation, parameters)


def test_the_functions_get_the_variables_permissions_and_memory_of_stack_yaml(cloud, probe):
    variables = probe.call(None, "variables").structured_content
    rate = {"TableName": variables["RATES_TABLE"], "Key": {"currency": {"S": "TND"}}}
    functions = [probe.outputs[f"{name}FunctionName"] for name in ("Api", "Worker")]

    assert (variables["RATES_TABLE"], variables["BILLING"]) == (probe.outputs["RatesTable"], "sandbox")
    assert attempt(probe, "dynamodb", "get_item", **rate) == ["allowed", "allowed"]
    assert attempt(probe, "dynamodb", "delete_item", **rate) == ["denied", "allowed"]
    settings = [cloud.client("lambda").get_function_configuration(FunctionName=name) for name in functions]
    assert [it["MemorySize"] for it in settings] == [1769, 3008]


def test_staging_and_prod_cannot_touch_each_others_data(cloud, probe_project, probe):
    prod = cloud.deploy_environment(probe_project, "prod")
    prod.allow_plain_http()

    def use(caller, owner):
        data, key = owner.outputs, {"pk": {"S": "a"}, "sk": {"S": "b"}}
        return {
            *attempt(caller, "dynamodb", "get_item", TableName=data["TableName"], Key=key),
            *attempt(caller, "dynamodb", "get_item", TableName=data["RatesTable"], Key={"currency": {"S": "TND"}}),
            *attempt(caller, "s3", "put_object", Bucket=data["BucketName"], Key="jobs/a"),
            *attempt(caller, "sqs", "send_message", QueueUrl=data["QueueUrl"], MessageBody="{}", DelaySeconds=900),
        }

    assert prod.call(None, "variables").structured_content["BILLING"] == "live"
    assert use(prod, prod) == {"allowed"}
    assert use(probe, prod) == {"denied"}


def test_a_change_to_stack_yaml_goes_live_and_a_table_that_leaves_it_keeps_its_data(cloud, probe_project, probe):
    database, rates = cloud.client("dynamodb"), probe.outputs["RatesTable"]
    database.put_item(TableName=rates, Item={"currency": {"S": "EUR"}})
    (probe_project / "stack.yaml").write_text("Functions: { Variables: { BILLING: paused } }")
    prepare_deploy(probe_project)  # The one step of the build that reads the file.

    variables = cloud.deploy_environment(probe_project, "staging").call(None, "variables").structured_content

    assert (variables["BILLING"], variables.get("RATES_TABLE")) == ("paused", None)
    assert database.scan(TableName=rates)["Items"] == [{"currency": {"S": "EUR"}}]


def test_a_file_goes_from_a_browser_to_a_tool_a_job_and_the_sweep(cloud, probe):
    probe.allow_plain_http()
    bucket, table, database = probe.outputs["BucketName"], probe.outputs["TableName"], cloud.client("dynamodb")
    form = probe.call(None, "begin-upload", {"name": "a.txt", "size": 4}).structured_content
    view = {"Origin": "null"}

    def send(content, **changes):
        return httpx2.post(form["url"], data=form["fields"] | changes, files={"file": content}, headers=view)

    preflight = httpx2.options(form["url"], headers=view | {"Access-Control-Request-Method": "POST"})
    assert preflight.headers["access-control-allow-origin"] == "*"
    assert "EntityTooLarge" in send(b"12345").text
    assert "SignatureDoesNotMatch" in send(b"1234", **{"x-amz-signature": "0" * 64}).text
    assert send(b"1234").headers["access-control-allow-origin"] == "*"

    link = probe.call(None, "keep", {"file": form["id"]}).structured_content["result"]
    assert probe.download(link) == b"1234"
    job = probe.call(None, "read_and_delete", {"file": form["id"]}).structured_content
    assert probe.finished(None, job, "get_job")["result"] == "1234"

    [item] = [item for item in database.scan(TableName=table)["Items"] if item["sk"]["S"] == "file"]
    database.put_item(TableName=table, Item=item | {"due_at": {"N": "1"}, "settles_at": {"N": "1"}})
    cloud.client("lambda").invoke(FunctionName=probe.outputs["WorkerFunctionName"], Payload='{"lamplit": "sweep"}')
    for prefix in ("lamplit-incoming/", "uploads/"):
        assert cloud.client("s3").list_objects_v2(Bucket=bucket, Prefix=prefix)["KeyCount"] == 0

    page = httpx2.URL(probe.call(None, "request_upload").structured_content["url"]).path
    assert "Upload a file" in probe.http("GET", page).text
    assert probe.http("POST", page, json={"step": "look"}).json()["server"] == "probe"


def test_without_sign_in_an_app_that_is_not_public_serves_nothing(cloud, built):
    closed = cloud.deploy(built, "closed", SignIn="none")

    assert closed.http("POST", "/mcp", json={}).status_code >= 500
    failure = cloud.client("lambda").invoke(FunctionName=closed.outputs["ApiFunctionName"], Payload="{}")
    assert "public=True" in json.load(failure["Payload"])["errorMessage"]


@pytest.mark.parametrize(
    ("parameters", "advice"),
    [
        ({"SignIn": "oidc"}, "needs OidcIssuer"),
        ({"OidcKeys": "{}"}, "need SignIn=oidc"),
        ({"DomainName": "mcp.example.com"}, "needs HostedZoneId or CertificateArn"),
        ({"SignIn": "none", "BedrockRegion": "us-west-2"}, "spend your money"),
    ],
)
def test_parameters_that_do_not_go_together_are_refused(cloud, stack, parameters, advice):
    formation = cloud.client("cloudformation")
    template = formation.get_template(StackName=stack.name, TemplateStage="Original")["TemplateBody"]

    with pytest.raises(ClientError, match=advice):
        formation.create_stack(
            StackName="refused",
            TemplateBody=template,
            Parameters=[{"ParameterKey": name, "ParameterValue": value} for name, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )


def test_lamplit_logs_finds_a_users_requests_and_a_jobs_end(stack, token, request):
    job = stack.call(token, "generate_report", {"quarter": "2026-Q2", "format": "csv"}).structured_content
    stack.finished(token, job)

    def logs(*options):
        return stack.command("lamplit", "logs", "--no-follow", *options)

    assert eventually(lambda: f"job ended  generate_report  job={job['id']}" in logs("--job", job["id"]))
    lines = logs("--user", request.node.name).splitlines()[1:]
    assert any(line.startswith("api") and "tools/call  generate_report  ok" in line for line in lines)
    assert all(f"user={request.node.name}" in line for line in lines)
