"""What `sam build` makes, and that it runs under Lambda's own runtime client and interface emulator."""

import json
import platform
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from uv import find_uv_bin

from lamplit.local.artifact.recipe import drop_unused_sample
from lamplit.local.events import HttpRequest, http_response
from lamplit.local.issuer import LocalIssuer
from tests.deployed.tools import (
    ARCHITECTURE,
    ROOT,
    TOOLS,
    CommandFailed,
    copy_checkout,
    environment,
    free_port,
    pinned_versions,
    run,
    sam,
    server,
    set_architecture,
)

pytestmark = pytest.mark.timeout(900)

# Has nothing but the runtime client, so that a package missing from the artifact is not found elsewhere.
RUNTIME_PYTHON = TOOLS / "runtime/bin/python"
OTHER_ARCHITECTURE = "arm64" if ARCHITECTURE == "x86_64" else "x86_64"
URL = "https://mcp.example.com/mcp"


@pytest.fixture(scope="module")
def api(built):
    return built / ".aws-sam/build/ApiFunction"


@pytest.fixture(scope="module")
def worker(built):
    return built / ".aws-sam/build/WorkerFunction"


def versions(artifact):
    pairs = (folder.stem.split("-") for folder in artifact.glob("*.dist-info"))
    return {f"{name.lower().replace('_', '-')}=={version}" for name, version in pairs if name != "lamplit"}


def build_directly(project, *arguments, **variables):
    return run(sys.executable, "-m", "lamplit.cli.build", *arguments, cwd=project, env=environment() | variables)


def test_the_committed_pins_satisfy_pyproject_and_are_what_is_installed(built, api, worker):
    pins = (ROOT / "infra/requirements.txt").read_text()

    assert (built / "infra/requirements.txt").read_text() == pins, "Run `make artifact-pins`."
    assert versions(worker) == pinned_versions(built)
    assert versions(api) < versions(worker)


def test_a_package_whose_hash_differs_from_its_pin_fails_the_build(tmp_path):
    project = copy_checkout(tmp_path / "project")
    pins = project / "infra/requirements.txt"
    wrong = rf"\1 --hash=sha256:{'0' * 64}\n"
    pins.write_text(re.sub(r"(?m)^(jmespath==\S+) .*\n( +--hash.*\n)+", wrong, pins.read_text()))

    with pytest.raises(CommandFailed, match="Hash mismatch for `jmespath"):
        build_directly(project, tmp_path / "ApiFunction")


def test_in_ci_a_dependency_without_a_pin_fails_the_build_and_nothing_is_rewritten(tmp_path):
    project = copy_checkout(tmp_path / "project")
    pins = project / "infra/requirements.txt"
    pins.write_text(stale := re.sub(r"(?m)^jmespath==.*\n( +--hash.*\n)+", "", pins.read_text()))

    with pytest.raises(CommandFailed, match=r"requirements\.txt is stale: pyproject\.toml also needs jmespath==\S+\. "):
        build_directly(project, tmp_path / "ApiFunction", CI="true")
    assert pins.read_text() == stale

    assert "Commit it" in build_directly(project, "--pin", CI="true")
    assert "jmespath==" in pins.read_text()


def make_without_lamplit(project, tmp_path, *programs):
    """Runs what SAM does, with only these programs on PATH."""
    (tmp_path / "bin").mkdir()
    for program in (shutil.which("make"), *programs):
        (tmp_path / "bin" / Path(program).name).symlink_to(program)
    env = environment() | {"PATH": str(tmp_path / "bin")}
    command = ["-f", ROOT / "infra/Makefile", "build-ApiFunction", f"ARTIFACTS_DIR={tmp_path / 'ApiFunction'}"]
    return run(tmp_path / "bin/make", *command, cwd=project, env=env)


def test_a_plain_checkout_fetches_the_recipe_and_builds_the_same_bytes_so_that_a_deploy_uploads_nothing(
    built, api, tmp_path
):
    make_without_lamplit(built, tmp_path, find_uv_bin(), RUNTIME_PYTHON.resolve())

    assert run("diff", "--recursive", "--brief", api, tmp_path / "ApiFunction") == ""


def test_a_machine_without_uv_or_python_is_told_what_to_install(tmp_path):
    with pytest.raises(CommandFailed, match=r"needs uv, or Python 3\.11 or newer with pip"):
        make_without_lamplit(tmp_path, tmp_path)


@pytest.mark.parametrize(("code", "is_kept"), [("", False), ("from lamplit_app import revenue", True)])
def test_a_new_project_gets_the_shipped_application_only_if_it_imports_it(tmp_path, code, is_kept):
    """Only this step of the recipe runs, which is quicker. `tests/install` runs the whole of it."""
    project, artifact = tmp_path / "project", tmp_path / "ApiFunction"
    run("lamplit", "new", project)
    (project / "server/sales.py").write_text(code)
    run("uv", "pip", "install", "--python", sys.executable, "--no-deps", "--target", artifact, project, ROOT)

    drop_unused_sample(project, artifact)

    assert ((artifact / "lamplit_app").exists(), (artifact / "lamplit").exists()) == (is_kept, True)


def test_neither_function_carries_tests_or_tooling(api, worker):
    tooling = [f"lamplit/{name}" for name in ("check", "cli", "local", "people", "scaffold", "testing")]
    for artifact in (api, worker):
        for unwanted in (*tooling, "tests", "bin", "ui", "infra", "uv", "pytest", "ministack", "polars"):
            assert not (artifact / unwanted).exists()
    assert not (api / "fpdf").exists()


def test_every_module_has_bytecode_that_lambda_uses_unchecked(worker):
    magic = bytes.fromhex(run(RUNTIME_PYTHON, "-c", "import importlib.util as u; print(u.MAGIC_NUMBER.hex())"))
    unchecked_hash = (1).to_bytes(4, "little")

    for source in worker.rglob("*.py"):
        [bytecode] = source.parent.glob(f"__pycache__/{source.stem}.cpython-???.pyc")
        assert bytecode.read_bytes()[:8] == magic + unchecked_hash


def test_a_start_does_not_compile_the_sdks_dataclasses_and_annotations_again(api):
    script = """if True:
        import sys
        sources = []
        sys.addaudithook(lambda event, about: event == "compile" and sources.append(about[0]))
        from lamplit import App
        from mcp_types.methods import CLIENT_REQUESTS
        dict(CLIENT_REQUESTS)
        print(len(sources))
    """

    def compiled(**variables):
        return int(run(RUNTIME_PYTHON, "-B", "-c", script, cwd=api, env=variables))

    assert compiled(AWS_LAMBDA_FUNCTION_NAME="api") < compiled() / 10


def test_a_users_own_boto3_calls_find_every_service(api):
    script = "import boto3; print(len([boto3.client(name) for name in ('athena', 'ses', 'redshift-data')]))"

    assert run(RUNTIME_PYTHON, "-B", "-c", script, cwd=api).strip() == "3"


def test_either_architecture_builds_on_this_machine(built, tmp_path):
    build_directly(built, tmp_path / "WorkerFunction", "--architecture", OTHER_ARCHITECTURE)

    [core] = (tmp_path / "WorkerFunction/pydantic_core").glob("*.so")
    assert platform.machine() not in core.name


def test_functions_of_two_architectures_fail_the_build_and_leave_nothing_to_deploy(tmp_path):
    template = copy_checkout(tmp_path) / "template.yaml"
    template.write_text(
        template.read_text().replace("Timeout: 900", "Timeout: 900\n      Architectures:\n      - x86_64")
    )

    with pytest.raises(CommandFailed, match=r"one Architectures .*arm64.*x86_64"):
        sam("build", cwd=tmp_path)
    with pytest.raises(CommandFailed, match="Template file not found"):
        sam("deploy", cwd=tmp_path)


def test_another_template_with_another_architecture_fails_the_build(tmp_path):
    original = (copy_checkout(tmp_path) / "template.yaml").read_text()
    (tmp_path / "intel.yaml").write_text(original.replace("[arm64]", "[x86_64]"))

    with pytest.raises(CommandFailed, match=r"on x86_64, but template\.yaml says Python 3\.13 on arm64"):
        sam("build", "--template", "intel.yaml", cwd=tmp_path)


def test_native_code_for_another_architecture_fails_the_build(api, tmp_path):
    project = copy_checkout(tmp_path / "project")
    set_architecture(project, OTHER_ARCHITECTURE)
    [library] = api.glob("_cffi_backend*.so")
    (project / "functions/lamplit_app/vendored.so").write_bytes(library.read_bytes())

    with pytest.raises(CommandFailed, match=rf"vendored\.so is not built for Linux on {OTHER_ARCHITECTURE}"):
        sam("build", cwd=project)


def test_the_recipe_never_builds_over_other_files(tmp_path):
    (tmp_path / "notes.txt").touch()

    with pytest.raises(CommandFailed, match="is not empty"):
        build_directly(ROOT, tmp_path)


@pytest.fixture
def issuer(tmp_path):
    return LocalIssuer(tmp_path, URL)


@pytest.fixture
def variables(local_stack, issuer):
    return local_stack.environment | issuer.environment() | {"PYTHONDONTWRITEBYTECODE": "1"}


@contextmanager
def on_lambda(artifact, handler, variables, log):
    [emulator] = TOOLS.glob(f"sam/lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-{ARCHITECTURE}")
    emulator.chmod(0o755)
    port = free_port()
    # Without both flags it listens on every interface.
    addresses = ["--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
    addresses += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
    command = [emulator, *addresses, RUNTIME_PYTHON, "-m", "awslambdaric", handler]
    invocations = f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations"
    with server(command, port, cwd=artifact, env=variables, log=log):
        yield lambda event: httpx2.post(invocations, json=event, timeout=120).json()


def tool_call(issuer, name, **arguments):
    headers = {"authorization": f"Bearer {issuer.token('ada', audience=URL)}", "content-type": "application/json"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return HttpRequest("POST", "/mcp", headers, json.dumps(message).encode()).event()


def result(reply):
    return json.loads(http_response(reply)[2])["result"]


def test_both_functions_run_under_the_runtime_interface_emulator(api, worker, local_stack, issuer, variables, tmp_path):
    sales = tmp_path / "sales.csv"
    sales.write_text("date,region,revenue\n2026-04-01,Tunis,12.50\n")
    run("lamplit-revenue", "load", sales, "--data-dir", local_stack.data_dir)
    variables["LAMPLIT_TABLE"] = "lamplit"  # The data folder's own table, which the loader filled.
    variables["LAMPLIT_MAX_JOB_WAIT"] = "0"  # The worker runs only when this test invokes it.
    list_tools = json.loads((ROOT / "events/list-tools.json").read_text())

    with (
        on_lambda(api, "lamplit_app.api.handler", variables, tmp_path / "api.log") as request,
        on_lambda(worker, "lamplit_app.worker.handler", variables, tmp_path / "worker.log") as work,
    ):
        assert request(list_tools)["statusCode"] == 401
        list_tools["headers"]["authorization"] = f"Bearer {issuer.token('ada', audience=URL)}"
        assert "get-revenue" in [tool["name"] for tool in result(request(list_tools))["tools"]]

        for kind in ("xlsx", "pdf"):
            job = result(request(tool_call(issuer, "generate_report", quarter="2026-Q2", format=kind)))
            while messages := local_stack.queue.receive():  # The report's, then that of the event of its end.
                assert all(work(message.event) == {"batchItemFailures": []} for message in messages)
            job = result(request(tool_call(issuer, "get_generation", id=job["structuredContent"]["id"])))
            assert job["structuredContent"]["status"] == "succeeded"
        assert work(json.loads((ROOT / "events/sweep.json").read_text()))["errors"] == 0

    # Lambda adds a log handler of its own, which must not double the lines.
    assert len(re.findall(r'"message": ?"request"', (tmp_path / "api.log").read_text())) == 6


SNAPSHOT = """
import json, random, sys

reached = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and reached.append(event))
from lamplit_app.api import handler
assert not reached and "botocore.credentials" not in sys.modules, "A snapshot would hold a connection or credentials."

class Context:
    aws_request_id = "restored"
    def get_remaining_time_in_millis(self):
        return 29_000

random.seed(0)  # Every restored instance starts with the same state in this generator.
print(json.dumps(handler(json.loads(sys.argv[1]), Context())))
"""


def test_a_snapshot_would_share_no_connection_and_no_ids(api, issuer, variables):
    def restore():
        event = json.dumps(tool_call(issuer, "get-revenue"))
        printed = run(RUNTIME_PYTHON, "-c", SNAPSHOT, event, cwd=api, env=variables)
        return result(json.loads(printed.splitlines()[-1]))["structuredContent"]["viewUUID"]

    assert restore() != restore()
