"""Fixtures that give a module's tests one tab in turn, since a new one costs more than most tests do."""

import pytest

from tests.browser.conftest import PATIENCE_MS
from tests.browser.dashboard import Dashboard
from tests.browser.preview import Preview


@pytest.fixture(scope="module")
def browser_flags():
    """Frames keep their origins and sandboxes, but no process has to start for each mount."""
    return ["--disable-site-isolation-trials"]


@pytest.fixture(scope="module")
def tabs(browser):
    with browser.new_context(viewport={"width": 1600, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.new_page()
        yield context


@pytest.fixture
def preview(tabs, dev):
    page = tabs.pages[0]
    yield Preview(page, dev.url)
    # Going to the same address again would count as a reload, which keeps the view and its state.
    page.goto("about:blank")
    page.unroute_all(behavior="ignoreErrors")
    page.emulate_media(forced_colors="null", color_scheme="null", reduced_motion="null")
    for other in tabs.pages[1:]:
        other.close()


@pytest.fixture
def board(preview):
    return Dashboard(preview)


@pytest.fixture
def other(tabs, dev, board):
    """The dashboard in a second tab."""
    return Dashboard(Preview(tabs.new_page(), dev.url))
