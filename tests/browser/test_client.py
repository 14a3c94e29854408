"""The view client, in a real frame, against a real server."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser import shared_tab

tabs, preview = shared_tab.tabs, shared_tab.preview

DROPS = [{}, {"dropMeta": True}, {"dropStructured": True}, {"dropMeta": True, "dropStructured": True}]
with_each_drop = pytest.mark.parametrize("drops", DROPS, ids=lambda drops: "+".join(drops) or "nothing dropped")


@pytest.fixture(scope="module")
def app_name():
    return "tests.browser.probe.app:app"


def open_note(preview, arguments=None, **settings):
    preview.open("show_note", arguments, **settings)
    shows(preview, restored=True, status="ready")
    return preview


def shows(preview, **fields):
    for name, value in fields.items():
        expect(preview.view.locator(f"#{name}")).to_have_text(json.dumps(value, separators=(",", ":")))


def run(preview, script):
    return preview.frame.evaluate(script)


def notify(preview, name, **params):
    """Send the view something that other hosts may, but the preview host never does."""
    message = {"jsonrpc": "2.0", "method": f"ui/notifications/{name}", "params": params}
    preview.page.evaluate("message => frames[0].postMessage(message, '*')", message)


def pass_frames(preview, count):
    run(preview, f"async () => {{ for (let i = 0; i < {count}; i++) await new Promise(requestAnimationFrame) }}")


def marks(**changes):
    return {"colour": "black", "size": 12, "tags": [], **changes}


# Results


@with_each_drop
def test_a_view_gets_its_id_data_and_state_whatever_the_host_drops(preview, drops):
    view_id = open_note(preview, {"text": "mine"}, **drops).result["_meta"]["viewUUID"]
    run(preview, "view.setState({size: 20})")
    preview.remount()
    shows(preview, id=view_id, result={"text": "mine", "reader": "local", "viewUUID": view_id}, state=marks(size=20))
    delivered = preview.log("ui/notifications/tool-result", sender="host")[-1]["params"]
    assert ("_meta" in delivered, "structuredContent" in delivered) == (
        "dropMeta" not in drops,
        "dropStructured" not in drops,
    )


@with_each_drop
def test_the_views_own_calls_give_data_whatever_the_host_drops(preview, drops):
    open_note(preview, **drops)
    assert run(preview, "view.call('show_note', {text: 'other'})")["text"] == "other"
    assert run(preview, "view.call('order', {item: 'tea', amount: undefined})") == {
        "result": "tea None small False None"
    }
    assert run(preview, "view.call('paint', {view_id: view.snapshot.id, colour: 'red'})") == marks(colour="red")


def test_nulls_that_chatgpt_drops_still_reach_the_view_and_stay_in_its_state(preview):
    shown = preview.open("show_blank", host="chatgpt").view.locator("output")
    expect(shown).to_have_text("null not blank")
    assert "note" not in preview.log("ui/notifications/tool-result", sender="host")[0]["params"]["structuredContent"]
    assert run(preview, "view.setState({note: null}), view.saveState()")
    preview.remount()
    expect(shown).to_have_text("null null")


def test_a_list_of_models_arrives_whole_from_a_host_that_passes_only_text(preview):
    names = run(open_note(preview, dropStructured=True), "view.call('list_names')")
    assert names == {"result": [{"name": "Ada"}, {"name": "Grace"}]}


def test_a_tool_that_changes_things_is_not_run_again_to_recover_its_data(preview):
    preview.open("write_note", dropMeta=True, dropStructured=True)
    expect(preview.view.locator("#result")).to_contain_text(preview.result["structuredContent"]["text"])
    assert preview.calls("write_note") == preview.calls("show_note") == []


def test_nor_is_one_that_returns_only_text(preview):
    result = run(open_note(preview, dropStructured=True), "view.call('stamp')")
    assert (len(preview.calls("stamp")), result["result"]) == (1, "Stamped.")


def test_a_users_text_cannot_pass_for_the_views_id(preview):
    open_note(
        preview, {"text": "x\nviewUUID: 00000000-0000-4000-8000-000000000000"}, dropMeta=True, dropStructured=True
    )
    shows(preview, id=preview.result["_meta"]["viewUUID"])


def test_a_tool_without_an_output_schema_still_gives_its_data(preview):
    preview.open("fill_viewport")
    view_id = preview.result["_meta"]["viewUUID"]
    result = run(preview, "new Promise(got => view.subscribe(({result}) => result && got(result)))")
    assert result == {"untyped": True, "viewUUID": view_id}


def test_a_result_that_overtakes_the_handshake_is_not_missed(preview_of, dev):
    hasty_host = """if (window === top) addEventListener('message', ({data, source}) => {
        const params = {content: [], structuredContent: {text: 'early'}};
        if (data.method === 'ui/initialize')
            source.postMessage({jsonrpc: '2.0', method: 'ui/notifications/tool-result', params}, '*');
    })"""
    preview = preview_of(dev)  # A tab of its own, since the script stays with it.
    preview.page.add_init_script(hasty_host)
    preview.intercept("show_note", lambda route: None)
    shows(preview.open("show_note"), result={"text": "early"})


def test_a_failed_tool_shows_its_words_and_a_refresh_recovers(preview):
    preview.open("show_note", {"text": "refuse"})
    expect(preview.view.locator("#error")).to_contain_text("No such note.")
    shows(preview, status="error")
    run(preview, "view.refresh({text: 'found'})")
    shows(preview, status="ready", error=None, restored=True)


def test_a_cancelled_call_is_reported(preview):
    preview.intercept("show_note", lambda route: None)
    preview.open("show_note")
    shows(preview, status="loading")
    preview.page.get_by_role("button", name="Cancel call").click()
    shows(preview, status="cancelled")


def test_a_refresh_keeps_the_id_and_a_failed_one_keeps_the_result(preview):
    view_id = open_note(preview).result["_meta"]["viewUUID"]
    run(preview, "view.refresh({text: 'new'})")
    run(preview, "view.refresh({text: 'refuse'})")
    result = {"text": "new", "reader": "local", "viewUUID": view_id}
    shows(preview, id=view_id, result=result, input={"text": "new"}, status="ready", refreshing=False)
    expect(preview.view.locator("#error")).to_contain_text("No such note.")


def test_a_slow_refresh_does_not_replace_a_later_one(preview):
    held = []
    open_note(preview).intercept("show_note", held.append, times=1)
    with preview.page.expect_request("**/_preview/mcp"):
        run(preview, "void (slow = view.refresh({text: 'slow', page: 2}))")
    run(preview, "view.refresh({text: 'fast'})")
    held[0].continue_()
    run(preview, "slow")
    shows(preview, input={"text": "fast", "page": 2})


def test_a_refresh_before_the_first_result_waits_for_its_id(preview):
    held = []
    preview.intercept("show_note", held.append, times=1)
    preview.open("show_note", {"text": "first"})
    run(preview, "void (early = view.refresh({page: 2}))")
    held[0].continue_()
    view_id = preview.result["_meta"]["viewUUID"]
    run(preview, "early")
    assert preview.calls("show_note") == [{"text": "first", "page": 2, "viewUUID": view_id}]
    shows(preview, id=view_id, input={"text": "first", "page": 2})


def test_a_watch_of_the_views_own_tool_waits_for_its_id(preview):
    held = []
    preview.intercept("show_note", held.append, times=1)
    preview.open("show_note")
    run(preview, "void (seen = new Promise((hear) => view.watch('show_note', {}, hear)))")
    held[0].continue_()
    assert run(preview, "seen")["viewUUID"] == preview.result["_meta"]["viewUUID"]


def test_a_frame_reused_for_another_call_gets_that_calls_state(preview):
    first = open_note(preview).result["_meta"]["viewUUID"]
    second = run(preview, "view.call('show_note')")
    run(preview, "view.setState({size: 20})")
    notify(preview, "tool-result", content=[], structuredContent=second)
    shows(preview, id=second["viewUUID"], state=marks())
    assert preview.wait_for("tools/call", tool="save-view-state")["params"]["arguments"]["viewUUID"] == first


# State


def test_opening_writes_nothing_and_a_burst_of_edits_is_saved_once(preview):
    run(open_note(preview), "for (let size = 1; size <= 30; size++) view.setState({size})")
    preview.wait_for("tools/call", tool="save-view-state")
    shows(preview, saving=False)
    assert [call["state"] for call in preview.calls("save-view-state")] == [marks(size=30)]


def test_teardown_waits_for_an_edit_that_is_not_saved_yet(preview):
    open_note(preview)
    run(preview, "window.setTimeout = () => 0; view.setState({colour: 'red'})")  # The debounce never ends.
    preview.remount()
    shows(preview, state=marks(colour="red"))


@with_each_drop
def test_edits_in_two_tabs_are_merged(preview, preview_of, dev, drops):
    view_id = open_note(preview, **drops).result["_meta"]["viewUUID"]
    other = open_note(preview_of(dev), {"viewUUID": view_id})
    assert run(other, "view.setState({colour: 'red', tags: ['theirs']}), view.saveState()")
    assert run(preview, "view.setState({size: 20, tags: ['mine']}), view.saveState()")
    merged = marks(colour="red", size=20, tags=["theirs", "mine"])
    shows(preview, state=merged)
    run(other, "view.reloadState()")
    shows(other, state=merged)


def test_an_edit_made_before_the_state_is_restored_is_kept_on_top_of_it(preview):
    held = []
    run(open_note(preview), "view.setState({colour: 'red', size: 20}), view.saveState()")
    preview.intercept("get-view-state", held.append, times=1)
    with preview.page.expect_request(lambda request: "get-view-state" in (request.post_data or "")):
        preview.remount()
    run(preview, "view.setState({size: 12})")
    shows(preview, restored=False)
    held[0].continue_()
    shows(preview, restored=True, saving=False, state=marks(colour="red"))


def test_a_failed_save_is_shown_and_retried(preview):
    open_note(preview).intercept("save-view-state", lambda route: route.abort())
    run(preview, "view.setState({size: 20})")
    expect(preview.view.locator("#stateError")).to_contain_text("fetch")
    shows(preview, saving=True)
    preview.page.unroute_all()
    shows(preview, saving=False, stateError=None)
    preview.remount()
    shows(preview, state=marks(size=20))


GROW = "view.setState(({size}) => ({size: size + 1})), view.saveState()"


def grow_unanswered(preview, *, stored):
    """Returns a function that ends the outage. Until then the view's retries are lost on their way out."""
    is_down = [True]

    def lose_reply(route):
        route.fetch()
        route.abort()

    preview.intercept("save-view-state", lambda route: route.abort() if is_down else route.fallback())
    if stored:
        preview.intercept("save-view-state", lose_reply, times=1)
    assert not run(preview, GROW)
    return is_down.clear


@pytest.mark.parametrize("stored", [True, False], ids=["reply lost", "request lost"])
@pytest.mark.parametrize("drops", [DROPS[0], DROPS[-1]], ids=["nothing dropped", "only text"])
def test_an_unanswered_save_counts_once_though_another_tab_saved_meanwhile(preview, preview_of, dev, stored, drops):
    view_id = open_note(preview, **drops).result["_meta"]["viewUUID"]
    other = open_note(preview_of(dev), {"viewUUID": view_id})
    reconnect = grow_unanswered(preview, stored=stored)
    assert run(other, GROW)
    run(other, "view.call('paint', {view_id: view.snapshot.id, colour: 'red'})")
    reconnect()
    assert run(preview, "view.saveState()")
    preview.remount()
    shows(preview, state=marks(size=14, colour="red"))


def test_a_view_is_told_when_nothing_shows_whether_its_save_was_stored(preview, preview_of, dev):
    view_id = open_note(preview).result["_meta"]["viewUUID"]
    other = open_note(preview_of(dev), {"viewUUID": view_id})
    reconnect = grow_unanswered(preview, stored=True)
    # The first release's client saves like this, which drops the history.
    plain = {"viewUUID": view_id, "view": "show_note", "state": marks(size=20), "version": 1}
    run(other, f"view.call('save-view-state', {json.dumps(plain)})")
    reconnect()
    assert not run(preview, "view.reloadState()")
    run(preview, "document.dispatchEvent(new Event('visibilitychange')), view.reloadState()")
    expect(preview.view.locator("#stateError")).to_contain_text("may not have been saved")
    shows(preview, state=marks(size=20), saving=False)
    assert run(preview, "view.saveState()")
    shows(preview, stateError=None)


def test_a_state_that_the_model_refuses_says_why_until_it_is_put_right(preview):
    assert not run(open_note(preview), "view.setState({colour: 'x'.repeat(21)}), view.saveState()")
    expect(preview.view.locator("#stateError")).to_contain_text("colour")
    assert run(preview, "view.setState({colour: 'red'}), view.saveState()")
    shows(preview, stateError=None)


def test_the_server_and_not_the_hosts_own_store_is_the_source_of_truth(preview):
    run(open_note(preview), "view.app.setViewState({colour: 'stale'})")
    run(preview, "view.call('paint', {view_id: view.snapshot.id, colour: 'red'})")
    preview.remount()
    shows(preview, state=marks(colour="red"))
    assert run(preview, "view.app.getHostContext().viewState") == {"colour": "stale"}


def test_state_works_in_a_frame_with_an_opaque_origin(preview):
    open_note(preview, opaqueOrigin=True)
    assert run(preview, "() => { try { localStorage } catch (error) { return error.name } }") == "SecurityError"
    run(preview, "view.setState({size: 20})")
    preview.remount()
    shows(preview, state=marks(size=20))
    expect(preview.problems).to_be_empty()


# Jobs


@with_each_drop
def test_a_job_is_followed_to_its_file_and_started_only_once(preview, drops):
    preview.open("count_slowly", **drops)
    expect(preview.view.locator("output")).to_contain_text("succeeded")
    assert preview.page.request.get(run(preview, "following")["url"]).text() == "1 2 3"
    assert preview.calls("count_slowly") == []


def test_a_refresh_of_a_jobs_view_starts_another_job_only_if_it_has_changes(preview):
    job = preview.open("count_slowly").result["structuredContent"]
    expect(preview.view.locator("output")).to_contain_text("succeeded")
    shown = run(preview, "view.refresh().then(() => view.snapshot.result)")
    assert (shown["id"], shown["status"], preview.calls("count_slowly")) == (job["id"], "succeeded", [])
    run(preview, "Promise.all([view.refresh({wait: true}), view.refresh()])")
    assert run(preview, "view.jobs.cancel(view.snapshot.result.id)")["id"] != job["id"]
    assert len(preview.calls("count_slowly")) == 1


@pytest.mark.parametrize("drops", [DROPS[0], DROPS[-1]], ids=["nothing dropped", "only text"])
def test_an_error_has_a_code_apart_from_its_words_whatever_the_host_drops(preview, drops):
    script = "view.jobs.follow('gone').catch(error => [error instanceof lamplit.ToolError, error.code, error.message])"
    is_tool_error, code, message = run(open_note(preview, **drops), script)
    assert (is_tool_error, code) == (True, "unknown_job")
    assert message.startswith("No job")
    assert "errorCode" not in message


def test_following_outlasts_a_failed_reading_and_ends_with_a_cancellation(preview):
    preview.intercept("get_job", lambda route: route.abort(), times=1)
    preview.open("count_slowly", {"wait": True})
    expect(preview.view.locator("output")).to_have_text("processing 0.5")
    assert run(preview, "view.jobs.cancel(view.snapshot.result.id).then(() => following)")["status"] == "cancelled"


def test_following_can_be_stopped_and_a_question_answered(preview):
    script = """async () => {
        const {id} = await view.call('ask_name');
        const stop = new AbortController();
        const onUpdate = (job) => job.questions && stop.abort('asked');
        const reason = await view.jobs.follow(id, {onUpdate, signal: stop.signal}).catch((reason) => reason);
        await view.jobs.answer(id, 'who', {name: 'Ada'});
        return [reason, (await view.jobs.follow(id)).result];
    }"""
    assert run(open_note(preview), script) == ["asked", {"name": "Ada"}]


# The host


def test_the_theme_follows_the_handshake_and_later_changes(preview):
    body = open_note(preview, theme="dark").view.locator("body")
    expect(body).to_have_css("color", "rgb(245, 243, 238)")
    preview.set(theme="light")
    expect(body).to_have_css("color", "rgb(31, 30, 28)")
    preview.set(noStyles=True)
    expect(body).to_have_css("color", "rgb(1, 2, 3)")
    assert len(preview.log("ui/initialize")) == 1


def test_the_hosts_fonts_are_loaded(preview):
    fonts = "@font-face { font-family: Hosts; src: local(Arial) }"
    notify(open_note(preview), "host-context-changed", theme="dark", styles={"css": {"fonts": fonts}})
    expect(preview.view.locator("html")).to_have_attribute("data-theme", "dark")
    assert run(preview, "[...document.fonts].map(font => font.family)") == ["Hosts"]


@pytest.mark.parametrize(
    ("locale", "language", "direction"),
    [("ar-EG", "ar", "rtl"), ("ar_EG", "ar", "rtl"), ("he-IL", "en", "ltr"), ("no such locale", "en", "ltr")],
)
def test_text_runs_in_the_direction_of_a_language_that_the_view_has(preview, locale, language, direction):
    open_note(preview, locale=locale)
    assert run(preview, "[document.documentElement.lang, document.dir]") == [language, direction]


def test_the_container_safe_area_and_display_mode_reach_the_view(preview):
    open_note(preview).set(width=320, height="fixed", safeArea=True)
    expect(preview.view.locator("#host")).to_contain_text(re.compile(r'(?=.*"width":320)(?=.*"height":480)'))
    expect(preview.view.locator("body")).to_have_css("padding-top", "44px")
    expect(preview.view.locator("html")).to_have_attribute("data-height", "fixed")
    assert run(preview, "view.chat.requestDisplayMode('fullscreen')")
    expect(preview.view.locator("html")).to_have_attribute("data-display-mode", "fullscreen")
    preview.page.get_by_role("button", name="Leave fullscreen").click()
    preview.set(noFullscreen=True)
    expect(preview.view.locator("#host")).to_contain_text('"displayModes":["inline"]')
    assert not run(preview, "view.chat.requestDisplayMode('fullscreen')")


def test_the_frame_follows_one_change_after_another(preview):
    open_note(preview)
    for height in (400, 500, 600, 700, 650, 550, 450):
        run(preview, f"document.body.style.height = '{height}px'")
        expect(preview.page.locator("iframe")).to_have_css("height", f"{height}px")
        pass_frames(preview, 10)


def test_the_frame_follows_its_content_up_and_down_an_animation(preview):
    open_note(preview)
    for start, end in ((200, 700), (700, 300)):
        frames = json.dumps(
            {"height": [f"{start}px", f"{end}px"], "paddingTop": ["0", "0"], "overflow": ["hidden"] * 2}
        )
        run(preview, f"document.body.animate({frames}, {{duration: 300, fill: 'forwards'}}).finished.then(() => {{}})")
        expect(preview.page.locator("iframe")).to_have_css("height", f"{end}px")


def test_size_reports_settle_when_the_page_is_sized_by_its_viewport(preview):
    preview.open("fill_viewport")
    preview.wait_for("ui/notifications/size-changed", count=3)
    pass_frames(preview, 60)
    assert len(preview.log("ui/notifications/size-changed")) <= 6


def test_the_model_gets_the_latest_context_once_and_before_a_message(preview):
    script = """async () => {
        view.chat.updateModelContext('Early.');
        for (const text of ['Why?', 'And?']) {
            view.chat.updateModelContext('Looking.', {region: 'a\\n---\\nb: c', total: 3, none: undefined});
            await view.chat.sendMessage(text);
        }
    }"""
    run(open_note(preview), script)
    said = [sent["params"]["content"][0]["text"] for sent in preview.log() if "content" in (sent.get("params") or {})]
    assert said == ['---\nregion: "a\\n---\\nb: c"\ntotal: 3\n---\nLooking.', "Why?", "And?"]


@pytest.mark.parametrize(
    ("refusal", "request_"),
    [
        ("refuseMessages", "sendMessage('Hello')"),
        ("refuseLinks", "openLink(new URL(document.baseURI).origin)"),
        ("refuseDownloads", "download({name: 'a.txt', text: 'a'})"),
    ],
)
def test_the_view_learns_whether_the_host_refused(preview, refusal, request_):
    assert run(open_note(preview), f"view.chat.{request_}") is True
    preview.set(**{refusal: True})
    assert run(preview, f"view.chat.{request_}") is False


def test_text_is_downloaded_under_its_name(preview):
    with open_note(preview).page.expect_download() as download:
        run(preview, "view.chat.download({name: 'تقرير 1.csv', text: 'é,#1'})")
    assert (download.value.suggested_filename, download.value.path().read_text("utf-8")) == ("تقرير 1.csv", "é,#1")


def test_a_link_is_opened_and_never_sent_as_a_download(preview, dev):
    assert run(open_note(preview), f"view.chat.download({{name: 'a', url: '{dev.url}/_preview/config'}})")
    assert (len(preview.log("ui/open-link")), preview.log("ui/download-file")) == (1, [])


def test_a_host_without_downloads_cannot_save_text(preview):
    assert not run(open_note(preview, noDownloads=True), "view.chat.download({name: 'a.txt', text: 'a'})")
