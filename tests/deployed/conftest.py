import shutil

import pytest
from filelock import FileLock

from tests.deployed.cloud import running_cloud
from tests.deployed.tools import build_for_this_machine, copy_checkout


@pytest.fixture(scope="session")
def first_build(run_folder):
    """Made by whichever test process asks first, and never changed."""
    folder = run_folder / "build"
    with FileLock(run_folder / "build.lock"):
        if not (folder / ".aws-sam/build/template.yaml").exists():  # SAM writes it last.
            build_for_this_machine(copy_checkout(folder))
    return folder


@pytest.fixture(scope="module")
def built(first_build, tmp_path_factory):
    """A copy of this repository after plain `sam build`. All but the two artifacts is the module's own."""
    folder = tmp_path_factory.mktemp("built") / "project"
    shutil.copytree(first_build, folder, ignore=shutil.ignore_patterns("*Function"))
    for artifact in first_build.glob(".aws-sam/build/*Function"):
        (folder / artifact.relative_to(first_build)).symlink_to(artifact)
    return folder


@pytest.fixture(scope="module")
def cloud(run_folder, tmp_path_factory):
    with running_cloud(tmp_path_factory.mktemp("cloud"), run_folder) as cloud:
        yield cloud
