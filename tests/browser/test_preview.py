"""The preview host of `lamplit dev`."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import shared_tab
from tests.browser.preview import serious_faults

tabs, preview = shared_tab.tabs, shared_tab.preview


@pytest.fixture(scope="module")
def app_name():
    return "tests.browser.probe.app:app"


def test_the_first_view_opens_by_itself_and_nothing_leaves_the_machine(preview_of, dev):
    preview, hosts = preview_of(dev), set()
    preview.page.on("request", lambda request: hosts.add(request.url.split(":")[1]))
    preview.page.goto(dev.url.replace("127.0.0.1", "localhost"))
    expect(preview.view.locator("#result")).to_contain_text("hello")
    assert hosts == {"//localhost", "//127.0.0.1"}


def test_a_link_cannot_run_a_tool_that_changes_things(preview, dev):
    preview.page.goto(f"{dev.url}/?tool=write_note")
    expect(preview.page.get_by_text("Pick a tool")).to_be_visible()
    assert preview.log("tools/call", sender="host") == []


def test_a_form_is_made_from_the_tools_schema(preview):
    page = preview.open("show_note").page
    page.get_by_role("button", name="order").click()
    expect(page.get_by_label("item")).to_have_accessible_description("What to order.")
    page.get_by_label("item").fill("<b>tea</b>")
    page.get_by_label("amount").fill("0")
    page.get_by_label("size").select_option("large")
    page.get_by_label("gift").select_option("true")
    page.locator("[name=to]").fill("Ada")
    preview.call()
    expect(page.get_by_text("to must be JSON")).to_be_visible()
    page.locator("[name=to]").fill('{"name": "Ada"}')
    preview.call()
    expect(page.get_by_role("region", name="Result")).to_contain_text("<b>tea</b> 0 large True Ada")


def test_a_jobs_id_is_offered_to_the_next_tool(preview):
    job = preview.open("count_slowly").result["structuredContent"]
    preview.page.get_by_role("button", name="get_job").click()
    expect(preview.page.locator("[name=id]")).to_have_value(job["id"])


def test_the_model_sees_results_context_and_messages_but_not_the_views_calls(preview):
    script = """view.call('order', {item: 'private'}).then(() => {
        view.chat.updateModelContext('Reading.');
        return view.chat.sendMessage('Explain.');
    })"""
    preview.open("show_note").frame.evaluate(script)
    for text in ("A note: hello", "Reading.", "Explain."):
        expect(preview.model).to_contain_text(text)
    expect(preview.model).not_to_contain_text("private")


def test_the_log_pairs_each_request_with_its_response(preview):
    preview.open("show_note").wait_for("tools/call", tool="get-view-state")
    preview.page.get_by_label("Filter the log").fill("get-view-state")
    lines = preview.page.get_by_role("region", name="JSON-RPC").locator("details")
    expect(lines.locator(".route")).to_have_text(["host → server", "view → host"])
    lines.last.click()
    expect(lines.last).to_contain_text('"version": 0')


def test_views_may_call_their_own_tools_but_not_the_models(preview):
    refusal = preview.open("show_note").frame.evaluate("view.call('for_the_model').catch(error => error.message)")
    assert "for_the_model is not visible to views" in refusal
    hidden = preview.page.locator("section", has_text="Hidden from the model").get_by_role("button")
    expect(hidden).to_have_text(["get-view-state", "save-view-state", "paint"])


def test_the_server_describes_its_views_in_every_way_that_hosts_read(preview):
    preview.open("reach_out")
    tools = {tool["name"]: tool.get("_meta") for tool in preview.log("tools/list", sender="host")[0]["result"]["tools"]}
    uri = tools["reach_out"]["ui"]["resourceUri"]
    assert tools["reach_out"]["ui/resourceUri"] == uri
    assert tools["save-view-state"]["ui"]["visibility"] == ["app"]
    [listed] = [
        item for item in preview.frame.evaluate("view.app.listServerResources()")["resources"] if item["uri"] == uri
    ]
    assert "domain" not in listed["_meta"]["ui"]
    for asked in (uri, "ui://probe/declared.html", "ui://probe/declared.0123456789ab.html"):
        [read] = preview.frame.evaluate("uri => view.app.readServerResource({uri})", asked)["contents"]
        assert (read["mimeType"], read["_meta"]) == ("text/html;profile=mcp-app", listed["_meta"])
        assert "declares what it needs" in read["text"]


@pytest.mark.parametrize(("tool", "declared"), [("show_note", False), ("reach_out", True)])
def test_a_view_has_only_the_network_and_permissions_that_it_declares(preview, dev, tool, declared):
    frame = preview.open(tool).frame
    assert frame.evaluate("origin") != dev.url
    assert frame.evaluate("fetch(origin + '/').then(() => true, () => false)") is declared
    assert frame.evaluate("document.featurePolicy.allowsFeature('clipboard-write')") is declared
    assert not frame.evaluate("document.featurePolicy.allowsFeature('camera')")
    if not declared:
        expect(preview.problems).to_contain_text("CSP (connect-src) blocked")


def test_a_script_error_in_the_view_is_shown(preview):
    preview.open("show_note").frame.add_script_tag(content="noSuchFunction()")
    expect(preview.problems).to_contain_text("noSuchFunction is not defined")


def test_a_page_with_no_origin_may_follow_a_files_link_and_nothing_else(preview, dev):
    paths = {f"/files/{'a' * 64}": 404, "/files/mine": 403, "/_preview/config": 403}
    assert {
        path: preview.page.request.get(dev.url + path, headers={"Origin": "null"}).status for path in paths
    } == paths


def test_only_web_links_are_opened(preview):
    assert not preview.open("show_note").frame.evaluate("view.chat.openLink('javascript:void 0')")


def test_another_user_has_another_result_and_state(preview):
    view_id = preview.open("show_note").result["_meta"]["viewUUID"]
    preview.open("show_note", {"viewUUID": view_id})
    expect(preview.view.locator("#restored")).to_have_text("true")
    preview.frame.evaluate("view.setState({colour: 'red'})")
    for user, colour in (("zoë", "black"), ("local", "red")):
        preview.set(user=user)
        expect(preview.view.locator("#result")).to_contain_text(user)
        expect(preview.view.locator("#state")).to_contain_text(colour)


def test_the_address_holds_the_settings(preview):
    preview.open("show_note", {"text": "kept"}).set(theme="dark", width=400, height="fixed", pixels=300, dropMeta=True)
    preview.page.reload()
    expect(preview.view.locator("#result")).to_contain_text("kept")
    expect(preview.view.locator("html")).to_have_attribute("data-theme", "dark")
    assert preview.frame.evaluate("[innerWidth, innerHeight]") == [400, 300]
    expect(preview.page.locator("[name=dropMeta]")).to_be_checked()


def test_a_capped_frame_stops_growing(preview):
    preview.open("show_note", height="capped", pixels=300).frame.evaluate("document.body.style.height = '900px'")
    expect(preview.page.locator("iframe")).to_have_css("height", "300px")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(preview, theme):
    preview.open("order", {"item": "tea"}, theme=theme)
    expect(preview.model).to_contain_text("tea")
    assert serious_faults(preview.page) == []


def test_changes_to_html_and_python_reload_the_view_with_its_state(preview_of, dev_server, tmp_path):
    project = Path(shutil.copytree(Path(__file__).with_name("probe"), tmp_path / "project"))

    def edit(name, old, new):
        (project / name).write_text((project / name).read_text("utf-8").replace(old, new), "utf-8")

    preview = preview_of(dev_server("app:app", cwd=project, reload=True)).open("show_note")
    expect(preview.view.locator("#restored")).to_have_text("true")
    preview.frame.evaluate("view.setState({colour: 'red'}), view.saveState()")
    edit("probe.html", "<main>", "<h1>Edited</h1><main>")
    expect(preview.view.get_by_role("heading")).to_have_text("Edited")
    edit("app.py", 'app = App("probe")', 'app = Misspelt("probe")')
    expect(preview.problems).to_contain_text("Misspelt")
    edit("app.py", "Misspelt", "App")
    edit("app.py", '"hello"', '"goodbye"')
    expect(preview.view.locator("#result")).to_contain_text("goodbye")
    expect(preview.view.locator("#state")).to_contain_text("red")
    expect(preview.problems).to_be_empty()


# Hosts


def test_the_picker_lists_each_quirk_with_its_source_and_keeps_the_view(preview):
    view_id = preview.open("show_note").result["_meta"]["viewUUID"]
    preview.set(host="vscode")
    expect(preview.view.locator("#id")).to_contain_text(view_id)
    expect(preview.view.locator("#host")).to_contain_text('"displayModes":["inline"]')
    assert preview.log("initialize", sender="host")[0]["result"]["protocolVersion"] == "2025-11-25"

    preview.page.get_by_role("button", name="Host quirks").click()
    quirks = preview.page.get_by_role("region", name="Host quirks").get_by_role("listitem")
    expect(quirks.first).to_contain_text("%2B becomes +")
    expect(quirks.locator("a[href^='https://']")).to_have_count(quirks.count())
    assert serious_faults(preview.page) == []


@pytest.mark.parametrize(("host", "query"), [("chatgpt", "a=1%2B2&redirectUrl=http"), ("vscode", "a=1+2")])
def test_a_host_damages_links_as_its_assistant_does(preview, dev, host, query):
    with preview.open("show_note", host=host).page.expect_popup() as tab:
        preview.frame.evaluate(f"view.chat.openLink('{dev.url}/_preview/config?a=1%2B2')")
    assert tab.value.url.partition("?")[2].startswith(query)


@pytest.mark.parametrize(
    ("host", "answer", "note"), [("claude", True, "Download (refused)"), ("vscode", False, "accepted, but not saved")]
)
def test_a_link_that_is_sent_as_a_download_fails_as_it_does_in_the_assistant(preview, dev, host, answer, note):
    link = {"type": "resource_link", "uri": f"{dev.url}/_preview/config", "name": "a"}
    frame = preview.open("show_note", host=host).frame
    assert frame.evaluate("link => view.app.downloadFile({contents: [link]})", link) == {"isError": answer}
    expect(preview.model).to_contain_text(note)
    assert preview.page.context.pages == [preview.page]


def test_claude_sends_the_new_protocol_under_the_old_header(preview):
    with preview.page.expect_request(lambda request: "tools/call" in (request.post_data or "")) as call:
        preview.open("show_note", host="claude")
    assert call.value.headers["mcp-protocol-version"] == "2025-11-25"
    assert "2026-07-28" in call.value.post_data_json["params"]["_meta"].values()
    expect(preview.view.locator("#result")).to_contain_text("hello")


def test_a_link_whose_tab_the_browser_blocks_is_offered_to_the_developer(preview, dev):
    preview.open("show_note").page.evaluate("() => { window.open = () => null }")
    preview.frame.evaluate(f"void (opened = view.chat.openLink('{dev.url}'))")
    preview.button("Refuse").click()
    assert preview.frame.evaluate("opened") is False
