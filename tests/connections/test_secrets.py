import io
import stat
import subprocess
import sys
from contextlib import asynccontextmanager
from urllib.parse import quote

import pytest
from botocore.exceptions import ClientError

import lamplit
from lamplit import App, ConfigurationError, aws
from lamplit.aws.parameters import values_read
from lamplit.aws.secrets import Secrets
from lamplit.cli import main
from lamplit.local import LocalStack


@pytest.fixture(autouse=True)
def forget_the_secrets():
    """Or their words would be hidden in later tests' tracebacks."""
    yield
    values_read.clear()


@pytest.fixture
def client(serve):
    app = App("billing")
    app.tool(name="read")(lambda name: app.secret(name))
    app.job(name="read_later")(lambda: app.secret("billing"))
    return serve(app)


def test_both_functions_read_a_secret_and_a_missing_one_names_the_command(client):
    assert "Run `lamplit secrets set billing`." in client.call("read", name="billing").text

    client.set_secret("billing", "first")
    job = client.call("read_later").data
    client.jobs.run()

    assert client.call("read", name="billing").text == client.call("get_job", id=job["id"]).data["result"] == "first"
    assert "A secret's name" in client.call("read", name="../key").text


def test_on_lambda_the_command_names_the_stack(local_stack, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "api")
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "prod")
    lamplit.reset()

    with pytest.raises(ConfigurationError, match="lamplit secrets set billing --stack prod"):
        App("a").secret("billing")


def test_a_secret_is_cached_for_a_minute_and_for_longer_only_while_aws_cannot_be_asked(client, local_stack):
    def throttle(**_):
        raise ClientError({"Error": {"Code": "ThrottlingException"}}, "GetParameter")

    ssm, path = aws.client("ssm"), f"/lamplit/{local_stack.name}/secrets/billing"
    client.set_secret("billing", "first")
    client.call("read", name="billing")
    ssm.put_parameter(Name=path, Value="second", Type="SecureString", Overwrite=True)
    with client.aws_calls() as calls:
        assert client.call("read", name="billing").text == "first"
    assert calls == []

    client.advance(61)
    ssm.meta.events.register("before-call", throttle)
    assert client.call("read", name="billing").text == "first"
    ssm.meta.events.unregister("before-call", throttle)

    client.advance(61)
    assert client.call("read", name="billing").text == "second"
    ssm.delete_parameter(Name=path)
    client.advance(61)
    assert client.call("read", name="billing").is_error


@pytest.mark.parametrize(
    ("value", "quoted", "private"),
    [
        ("hunter2", "{}", "hunter2"),
        ("7714:AAHdqTcvCH1vGWJx", "https://example.com/bot{}/send", "AAHdqTcvCH1vGWJx"),
        ("p@ss w/rd", f"postgres://app:{quote('p@ss w/rd', safe='')}@db", "w%2Frd"),
        ('{"user": "app", "key": "sk_live_4eC39HqLyjWD"}', "No such key: sk_live_4eC39HqLyjWD", "sk_live_4eC39"),
    ],
)
def test_a_traceback_hides_a_secret_that_was_read_before_the_call(serve, capsys, value, quoted, private):
    @asynccontextmanager
    async def lifespan(app):
        app.secret("billing")
        yield

    app = App("billing", lifespan=lifespan)

    @app.tool()
    def crash() -> None:
        raise RuntimeError(f"Refused: {quoted.format(value)}")

    Secrets().set("billing", value)
    serve(app).call("crash")

    log = capsys.readouterr().out
    assert "<hidden>" in log
    assert private not in log


def test_an_app_with_no_connection_imports_nothing_of_theirs_and_one_with_some_puts_off_authlib():
    code = """
import sys, lamplit
app = lamplit.App("a", public=True)
app.http_handler()
assert not [name for name in sys.modules if name.startswith(("lamplit.connections", "lamplit.aws.encryption"))]
app.connection("crm", authorize_url="https://a.example.com", token_url="https://a.example.com").auth
assert "authlib" not in sys.modules and "botocore" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def command(emulator_dir, monkeypatch, capsys):
    def run(*arguments, typed=b"", folder=emulator_dir):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        status = main(["secrets", *arguments, "--data-dir", str(folder)])
        return status, "".join(capsys.readouterr())

    return run


def test_the_command_keeps_secrets_in_a_folder_that_only_its_owner_can_open(command, tmp_path):
    assert command("set", "billing", typed="\ufeffline one\r\nلاين two\r\n".encode(), folder=tmp_path)[0] == 0
    assert stat.S_IMODE((tmp_path / "aws").stat().st_mode) == 0o700

    with LocalStack(tmp_path) as stack, stack.activated():
        assert App("a").secret("billing") == "line one\r\nلاين two"
        _, listed = command("list", folder=tmp_path)
        assert listed.startswith("billing  set 20")
        assert "line" not in listed
        assert [command("remove", "billing", folder=tmp_path)[0] for _ in range(2)] == [0, 1]
        assert "no secrets" in command("list", folder=tmp_path)[1]


def test_at_a_terminal_the_value_is_asked_for_without_an_echo(emulator_dir, monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("lamplit.cli.secrets.getpass", lambda prompt: "typed")

    assert main(["secrets", "set", "prompted", "--data-dir", str(emulator_dir)]) == 0
    with LocalStack(emulator_dir) as stack, stack.activated():
        assert App("a").secret("prompted") == "typed"


@pytest.mark.parametrize(
    ("arguments", "typed", "complaint"),
    [
        (["billing", "hunter2"], b"", "shell's history"),
        (["billing=hunter2"], b"", "shell's history"),
        (["bill/hunter2"], b"x", "A secret's name"),
        (["billing"], b"\n", "empty"),
        (["billing"], b"hunter2\xff", "UTF-8"),
        (["billing"], b"hunter2" * 600, "4,200 bytes"),
        (["billing", "--profile", "prod"], b"hunter2", "--stack"),
    ],
)
def test_a_bad_value_is_refused_without_being_printed(command, arguments, typed, complaint):
    status, output = command("set", *arguments, typed=typed)

    assert status == 1
    assert complaint in output
    assert "hunter2" not in output
