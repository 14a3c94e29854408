"""The generation view, with real jobs and a loopback provider."""

import base64
import re

import pytest
from playwright.sync_api import expect

from lamplit.local import LocalStack
from lamplit.testing import DevServer
from tests.browser import shared_tab
from tests.generation import providers

browser_flags, tabs, preview = shared_tab.browser_flags, shared_tab.tabs, shared_tab.preview

PROMPT = "A lighthouse at dusk, <b>in oils</b>"
RESULT_FILES = re.compile(r"/files/\w+$")
RECORD_VIDEO = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 48});
    const recorder = new MediaRecorder(canvas.captureStream(), {mimeType: "video/webm"});
    const painter = setInterval(() => canvas.getContext("2d").fillRect(0, 0, 64, 48), 20);
    const parts = [];
    recorder.ondataavailable = ({data}) => parts.push(data) > 3 && data.size && recorder.stop();
    await new Promise(stopped => { recorder.onstop = stopped; recorder.start(100); });
    clearInterval(painter);
    return btoa(String.fromCharCode(...new Uint8Array(await new Blob(parts).arrayBuffer())));
}"""


@pytest.fixture(scope="module")
def provider():
    with providers.Replicate() as provider:
        yield provider


@pytest.fixture(scope="module")
def dev(provider, tmp_path_factory):
    with DevServer(data_dir=tmp_path_factory.mktemp("dev"), env=provider.environment) as server:
        with LocalStack(server.data_dir) as stack, stack.activated():
            provider.store_token()
        yield server


@pytest.fixture(autouse=True)
def tall_window(preview):
    preview.page.set_viewport_size({"width": 1600, "height": 2000})


@pytest.fixture(autouse=True)
def replicate(provider):
    provider.statuses, provider.delivery.content = ["succeeded"], providers.picture()
    return provider


def button(preview, name):
    return preview.view.get_by_role("button", name=name, exact=True)


def expect_picture(preview):
    expect(preview.view.get_by_role("img", name=PROMPT)).to_have_js_property("naturalWidth", 64)


def test_it_shows_progress_and_then_the_image_and_tells_the_model(preview, replicate):
    replicate.statuses = ["processing"]
    preview.open("generate_image", {"prompt": PROMPT})
    expect(preview.view.get_by_role("status")).to_contain_text("Working")
    expect(preview.view.get_by_role("progressbar")).to_be_visible()
    expect(preview.view.get_by_text(PROMPT)).to_be_visible()
    assert preview.axe() == []

    replicate.statuses = ["succeeded"]

    expect_picture(preview)
    [context] = preview.wait_for("ui/update-model-context")["params"]["content"]
    assert 'status: "succeeded"' in context["text"]
    assert "/files/" not in context["text"]
    expect(preview.problems).to_be_empty()


@pytest.mark.parametrize("settings", [{"theme": "dark"}, {"locale": "ar-EG", "width": 320, "noStyles": True}])
def test_a_remount_shows_the_finished_image_and_starts_nothing(preview, replicate, settings):
    preview.open("generate_image", {"prompt": PROMPT}, dropStructured=True, opaqueOrigin=True, **settings)
    expect_picture(preview)
    orders = len(replicate.orders)

    preview.remount()

    expect_picture(preview)
    assert len(replicate.orders) == orders
    assert preview.axe() == []


@pytest.mark.parametrize("host", ["claude", "chatgpt", "vscode"])
def test_a_video_loads_under_the_views_csp(preview, replicate, host):
    replicate.delivery.content = base64.b64decode(preview.page.evaluate(RECORD_VIDEO))
    preview.open("generate_video", {"prompt": PROMPT}, host=host)

    expect(preview.view.locator("video")).to_have_js_property("videoWidth", 64)
    expect(preview.problems).to_be_empty()


def test_a_report_is_labelled_as_sample_data_and_downloads_on_request(preview):
    preview.open("generate_report", {"quarter": "2026-Q2", "format": "pdf"})
    expect(preview.view.get_by_text("Sample data")).to_be_visible()
    readings = len(preview.calls("get_generation"))

    with preview.page.expect_download() as download:
        button(preview, "Download").dblclick()

    assert download.value.path().read_bytes().startswith(b"%PDF")
    assert len(preview.calls("get_generation")) == readings + 1, "The link was not renewed first."


def test_an_expired_link_is_replaced_without_the_user_noticing(preview):
    preview.page.route(RESULT_FILES, lambda route: route.fulfill(status=403, body="Request has expired"), times=1)
    preview.open("generate_image", {"prompt": PROMPT})

    expect_picture(preview)


def test_a_file_that_cannot_be_shown_is_not_asked_for_without_end(preview):
    asked = []
    preview.page.route(RESULT_FILES, lambda route: asked.append(route.fulfill(status=403)))
    preview.open("generate_image", {"prompt": PROMPT})

    expect(preview.view.get_by_role("alert")).to_contain_text("You can still download the file")
    assert len(asked) == 2
    preview.page.unroute(RESULT_FILES)
    button(preview, "Try again").click()
    expect_picture(preview)


def test_it_can_be_cancelled(preview, replicate):
    replicate.statuses = ["processing"]
    preview.open("generate_image", {"prompt": PROMPT})
    button(preview, "Cancel").click()

    expect(preview.view.get_by_role("status")).to_contain_text("Cancelled")
    expect(preview.view.get_by_role("progressbar")).to_have_count(0)


def test_a_failure_gives_its_reason(preview, replicate):
    replicate.statuses, replicate.error = ["failed"], "The canvas caught fire."
    preview.open("generate_image", {"prompt": PROMPT})

    expect(preview.view.get_by_role("alert")).to_contain_text("The canvas caught fire.")
    assert preview.axe() == []


def test_a_call_that_is_refused_says_why_nothing_started(preview):
    preview.open("generate_report", {"quarter": "2026-Q5", "format": "csv"})

    expect(preview.view.get_by_role("alert")).to_have_text("Nothing was started")
    expect(preview.view.get_by_text("'2026-Q5' is not a quarter")).to_be_visible()


def test_a_call_that_is_cancelled_before_its_reply_does_not_claim_that_nothing_started(preview):
    preview.intercept("generate_image", lambda route: None)
    preview.open("generate_image", {"prompt": PROMPT}).button("Cancel call").click()

    expect(preview.view.get_by_role("alert")).to_have_text("This may have started")


def test_a_lost_connection_is_shown_and_following_goes_on_after_it(preview):
    preview.intercept("get_generation", lambda route: route.abort())
    preview.open("generate_image", {"prompt": PROMPT})
    expect(preview.view.get_by_role("alert")).to_contain_text("did not go through")

    preview.page.unroute_all()

    expect_picture(preview)


def test_a_job_that_has_expired_says_so_and_offers_no_retry(preview):
    def ask_for_a_job_that_is_gone(route):
        message = route.request.post_data_json
        message["params"]["arguments"]["id"] = "gone"
        route.continue_(post_data=message)

    preview.intercept("get_generation", ask_for_a_job_that_is_gone)
    preview.open("generate_image", {"prompt": PROMPT})

    expect(preview.view.get_by_role("status")).to_have_text("Image · No longer available")
    expect(preview.view.get_by_text("Ask in the chat to try again.")).to_be_visible()
    expect(preview.view.get_by_role("button")).to_have_count(0)
