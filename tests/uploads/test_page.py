"""What the one-time page asks of the server. tests/browser/test_uploads.py has the page itself."""

import json
from urllib.parse import urlsplit

import pytest

from tests.uploads.support import DAY, HOUR, code, in_the_bucket, send, sweep_after, traces


class Page:
    def __init__(self, client):
        requested = client.call("request_upload").data
        self.id, self.path, self.browser = requested["id"], urlsplit(requested["url"]).path, client.anonymous()

    def ask(self, step, **details):
        return self.browser.http("POST", self.path, body=json.dumps({"step": step, **details}).encode()).json()

    def begin(self, name, size):
        return self.ask("begin", name=name, size=size, content_type="")


@pytest.fixture
def page(ada):
    return Page(ada)


def test_the_page_takes_one_file_for_whoever_asked(ada, colleague, page):
    assert page.browser.http("GET", page.path).status == 200
    assert code(ada.call("read", file=page.id)) == "upload_pending"

    send(form := page.begin("a.txt", 3), b"one")
    assert page.ask("finish", attempt=form["attempt"]) == page.ask("finish", attempt=form["attempt"]) == {}

    assert page.ask("look")["error"] == page.begin("b.txt", 3)["error"] == "link_ended"
    send(form, b"two")
    assert ada.call("read", file=page.id).text == "one"
    assert code(colleague.call("read", file=page.id)) == "unknown_upload"


def test_a_file_counts_even_if_the_tab_was_closed_as_it_arrived(ada, page):
    send(page.begin("a.txt", 3), b"one")

    assert ada.call("read", file=page.id).text == "one"


def test_of_two_tabs_the_later_choice_counts_and_the_other_is_told(ada, page):
    first, second = page.begin("first.txt", 3), page.begin("second.txt", 3)
    send(second, b"two")
    send(first, b"one")

    assert page.ask("finish", attempt=first["attempt"])["error"] == "link_ended"
    assert page.ask("finish", attempt=second["attempt"]) == {}
    kept = ada.call("save", key="k", expense={"title": "", "receipt": page.id}).data
    assert kept["receipt"]["name"] == "second.txt"
    sweep_after(ada, DAY)
    assert (in_the_bucket(), traces()[-1]) == ([b"two"], 100_000)


def test_the_page_ends_after_an_hour_but_an_upload_under_way_can_finish(ada, page):
    form = page.begin("slow.txt", 4)
    ada.advance(HOUR)
    send(form, b"slow")

    assert "expired" in page.begin("late.txt", 4)["error_description"]
    assert page.ask("finish", attempt=form["attempt"]) == {}


def test_an_upload_from_a_view_has_no_page(ada, page):
    key = ada.call("begin-upload", name="a", size=1).data["fields"]["key"]
    page.path = f"/upload/{key.split('/')[1]}"

    assert page.begin("other", 1)["error"] == page.ask("finish", attempt=1)["error"] == "link_ended"


@pytest.mark.parametrize("body", [b"", b"[]", b'{"step": "begin"}', b'{"step": "finish", "attempt": 0}'])
def test_a_request_that_makes_no_sense_is_refused(page, body):
    assert page.browser.http("POST", page.path, body=body).status == 400
    assert page.ask("look") == {"server": "Expenses", "limit": "100 MB"}


def test_a_file_that_arrived_as_it_was_cancelled_is_not_used_or_else_the_page_is_told(ada, page):
    send(wrong := page.begin("wrong.txt", 5), b"wrong")
    assert page.ask("withdraw", attempt=wrong["attempt"]) == page.ask("withdraw", attempt=wrong["attempt"]) == {}
    assert code(ada.call("read", file=page.id)) == "upload_pending"

    send(right := page.begin("right.txt", 5), b"right")
    assert page.ask("withdraw", attempt=wrong["attempt"]) == {}
    assert ada.call("read", file=page.id).text == "right"
    assert "already in use" in page.ask("withdraw", attempt=right["attempt"])["error_description"]


def test_whoever_has_the_link_cannot_use_up_its_owners_storage(ada, page):
    while "attempt" in (answer := page.begin("large", 100 * 2**20)):
        pass

    assert answer["error"] == "link_ended"
    assert ada.call("begin-upload", name="large", size=100 * 2**20).data
