"""Runs SAM CLI and other programs, with nothing that could lead them to a real account."""

import os
import platform
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
ARCHITECTURE = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())
NOWHERE = "http://127.0.0.1:9"


def environment(endpoint=NOWHERE):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "LAMPLIT_"))}
    kept.pop("CI", None)  # It freezes a project's pins. A test that wants that asks for it.
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "0.2",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), kept["PATH"], str(TOOLS / "python/bin")]),
    }


class CommandFailed(Exception):
    pass


def run(*command, cwd=None, env=None, typed=""):
    """Runs a program to its end and returns all that it printed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env or environment(),
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        raise CommandFailed(done.stdout)
    return done.stdout


def sam(*arguments, cwd, endpoint=NOWHERE, typed=""):
    return run(TOOLS / "sam/bin/sam", *arguments, cwd=cwd, env=environment(endpoint), typed=typed)


def eventually(look, seconds=120):
    """The first true value that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"{look} never came true"
        time.sleep(0.1)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(command, port, *, cwd, env, log):
    """Runs a program that listens on `port`, and ends it with its children."""

    def is_listening():
        assert process.poll() is None, log.read_text()
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        eventually(is_listening)
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.terminate()
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def copy_checkout(destination):
    """What a fresh clone would hold if the work tree were committed."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, destination / name)
    return destination


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def set_architecture(project, architecture=ARCHITECTURE):
    """The emulators run functions on this machine, so the tests make the one edit that the docs describe."""
    template = project / "template.yaml"
    template.write_text(template.read_text().replace("Architectures: [arm64]", f"Architectures: [{architecture}]"))


def new_project(folder, files=None):
    """A project from `lamplit new`. `files` maps a name in it to the file or folder to copy there."""
    run("lamplit", "new", folder)
    for name, source in (files or {}).items():
        if source.is_dir():
            shutil.copytree(source, folder / name, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder / name)
    return folder


def build_for_this_machine(project):
    """Plain `sam build`, for an emulator to run."""
    set_architecture(project)
    sam("build", cwd=project)
    return project


def replace_the_app(built, **modules):
    """Gives both functions the API's artifact with these modules in `lamplit_app`, which saves another build."""
    api, worker = (built / f".aws-sam/build/{name}Function" for name in ("Api", "Worker"))
    original = api.readlink()
    for link in (api, worker):
        link.unlink()
    shutil.copytree(original / "lamplit_app", api / "lamplit_app", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in modules.items():
        (api / f"lamplit_app/{name}.py").write_text(source)
    for package in original.iterdir():
        if package.name != "lamplit_app":
            (api / package.name).symlink_to(package)
    worker.symlink_to(api)


def set_parameters(project, **parameters):
    """Adds them to each environment in samconfig.toml."""
    added = "".join(f'"{name}={value}", ' for name, value in parameters.items())
    edit(project / "samconfig.toml", "parameter_overrides = [", f"parameter_overrides = [{added}")


def pinned_versions(project):
    return set(re.findall(r"^\S+==\S+", (project / "infra/requirements.txt").read_text(), re.MULTILINE))
