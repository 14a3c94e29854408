import pytest
from playwright.sync_api import expect

from lamplit.testing import DevServer
from tests.browser.chromium import chromium
from tests.browser.preview import Preview

PATIENCE_MS = 30_000
# A page lasts a second or so, which is too short for optimised code or a process for graphics to pay off.
FRUGAL = ["--js-flags=--disable-optimizing-compilers", "--disable-gpu", "--in-process-gpu"]


@pytest.fixture(scope="module")
def browser_flags():
    return []


# Playwright keeps an event loop running in this thread, which must be gone before other modules' tests start one.
@pytest.fixture(scope="module")
def browser(browser_flags):
    expect.set_options(timeout=PATIENCE_MS)
    with chromium(*FRUGAL, *browser_flags) as browser:
        yield browser


@pytest.fixture(scope="module")
def app_name():
    """What `dev` serves. None is the shipped application; a module overrides this to serve another."""


@pytest.fixture(scope="module")
def dev(app_name, tmp_path_factory):
    with DevServer(app_name, data_dir=tmp_path_factory.mktemp("dev")) as server:
        yield server


@pytest.fixture
def preview_of(browser):
    """`preview_of(server)` is a new tab for that server's preview host."""
    with browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield lambda server: Preview(context.new_page(), server.url)


@pytest.fixture
def preview(preview_of, dev):
    return preview_of(dev)
