"""The fixtures come from the kit's own pytest plugin, `lamplit.testing.plugin`, as they do in a user's project."""

import gc
import os

import pytest

from lamplit import clock

# A test that forgets to ask for a stack must still find no real account.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull, AWS_EC2_METADATA_DISABLED="true")

# At the default of 700, the collector spends much of a run on objects that last until its end.
gc.set_threshold(50_000)

SLOWEST_FIRST = ["soak", "deployed", "released", "install", "browser", "local", "jobs"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """So that no process is still on a long file when the others have finished."""
    places = {folder: place for place, folder in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, worker_id):
    """A folder that all processes of this run share, for what is slow to make."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(autouse=True)
def clock_put_back():
    """A test may move it both with `monkeypatch` and with `advance`, which put it back in no fixed order."""
    offset = clock.offset
    yield
    clock.offset = offset
