import base64
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from lamplit import clock
from lamplit.aws.parameters import Parameters
from lamplit.people import People
from lamplit.testing import Subscriber
from tests.events.support import EXTENSION, SECRET, cents, emit, error_of, stored


class Recording(Subscriber):
    """Keeps every request, and gives `reply` in place of the right one if that is set."""

    reply = None

    def __enter__(self):
        self.requests = []
        return super().__enter__()

    def answer(self, headers, body):
        self.requests.append((headers, body))
        return self.reply or super().answer(headers, body)


def seconds_granted(result):
    return datetime.fromisoformat(result["refreshBefore"]).timestamp() - clock.now()


def test_a_callback_is_verified_once_for_each_user(ana, ben, subscribe):
    subscriber = subscribe(ana, "submitted", kind=Recording)
    first, again = subscriber.refresh(), subscriber.refresh()
    other = subscriber.refresh(arguments={"category": "food"})
    assert (first["id"] == again["id"] != other["id"], len(subscriber.requests)) == (True, 1)

    subscriber.client = ben
    assert subscriber.refresh()["id"] != first["id"]
    assert len(subscriber.requests) == 2


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((200, {}), "challenge_failed"),
        ((200, {"challenge": "é"}), "challenge_failed"),
        ((404, {"detail": "internal"}), "http_4xx"),
        ((500, {}), "http_5xx"),
    ],
)
def test_a_callback_that_does_not_echo_the_challenge_is_sent_nothing_more(ana, ben, subscribe, reply, reason):
    subscriber = subscribe(ana, "private", kind=Recording)
    subscriber.client, subscriber.reply = ben, reply
    refusal = error_of(subscriber.refresh)
    emit(ben, "private")
    ben.jobs.run()

    assert (refusal.code, refusal.data, len(subscriber.requests)) == (-32015, {"reason": reason}, 2)
    assert "internal" not in refusal.message


def test_bad_requests_get_the_codes_of_the_clients_form_of_the_protocol(ana, subscribe):
    subscriber = subscribe(ana, "submitted", kind=Recording)
    good = {"mode": "webhook", "url": subscriber.url, "secret": subscriber.secret}
    short, long = (f"whsec_{base64.b64encode(bytes(size)).decode()}" for size in (23, 65))
    urls = ("http://hooks.example.com", "https://a:b@example.com", "https://example.com/#a", "https://", "", "\ud7ff:/")
    urls += ("https://example.com:99999", "https://example.com:0", "https://example.com/" + "a" * 2048, "https://a\n.b")
    invalid = [
        *({"delivery": good | {"secret": it}} for it in ("", short, long, SECRET[6:], SECRET + "!", SECRET + "é")),
        *({"delivery": good | {"url": url}} for url in urls),
        *({"arguments": it} for it in ({"category": "toys"}, {"note": "x"}, {"cents": " " * 3000 + "1"}, [])),
        {"ttlMs": "soon"},
    ]
    requests = [
        *((params, -32602, -32602) for params in invalid),
        ({"name": "unknown"}, -32011, -32023),
        ({"name": "flagged"}, -32012, -32024),
        ({"delivery": {"mode": "push"}}, -32014, -32026),
    ]
    for params, *codes in requests:
        for subscriber.client, code in zip((ana, ana.using(capabilities=EXTENSION)), codes, strict=True):
            assert error_of(subscriber.refresh, **params).code == code, params
    assert len(subscriber.requests) == 1


def test_a_missing_scope_asks_the_client_to_sign_in_again(ana):
    reply = ana.send(
        "events/subscribe", {"name": "audited", "delivery": {"url": "https://a.example", "secret": SECRET}}
    )
    assert (reply.status, "audit" in reply.headers["www-authenticate"]) == (403, True)


def test_a_subscription_lasts_as_long_as_asked_between_a_minute_and_an_hour(ana, subscribe):
    subscriber = subscribe(ana, "private")
    for asked, granted in [(None, 3600), (10**30, 3600), (600_000, 600), (-1, 60)]:
        assert granted / 2 < seconds_granted(subscriber.refresh(ttlMs=asked)) <= granted

    ana.advance(61)
    emit(ana, "private", 1)
    subscriber.refresh()
    emit(ana, "private", 2)
    ana.jobs.run()
    assert cents(subscriber) == [2]


def test_only_its_user_can_end_a_subscription_and_twice_is_an_error_only_in_the_extension(ana, ben, subscribe):
    subscriber = subscribe(ana, "news")
    for cents_sent, subscriber.client in enumerate((ben, ana, ana)):
        subscriber.unsubscribe()
        emit(ana, "news", cents_sent)
        ana.jobs.run()
    subscriber.client = ana.using(capabilities=EXTENSION)

    assert cents(subscriber) == [0]
    assert error_of(subscriber.unsubscribe).code == -32023


def test_after_a_rotation_the_old_secret_signs_too_for_ten_minutes(ana, subscribe):
    subscriber = subscribe(ana, "private", kind=Recording)
    old, subscriber.secret = Webhook(subscriber.secret), SECRET
    for wait in (0, 601):
        ana.advance(wait)
        subscriber.refresh()
        emit(ana, "private")
        ana.jobs.run()

    assert len(subscriber.received) == 2
    old.verify(*reversed(subscriber.requests[1]))
    with pytest.raises(WebhookVerificationError):
        old.verify(*reversed(subscriber.requests[2]))


def test_the_limit_on_subscriptions_is_exact_in_a_race_and_frees_up(serve, app, subscribe, monkeypatch):
    monkeypatch.setattr("lamplit.events.subscribing.MAX_SUBSCRIPTIONS", 3)
    client = serve(app, instances=6).as_user("ana", claims={"org_id": "acme"})
    first = subscribe(client, "submitted")
    delivery = {"url": first.url, "secret": first.secret}

    def add(number):
        params = {"name": "submitted", "arguments": {"cents": number}, "delivery": delivery}
        return client.using(instance=number).send("events/subscribe", params).json().get("error", {}).get("code")

    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(add, range(6)))
    assert (codes.count(None), codes.count(-32013)) == (2, 4)
    first.refresh(ttlMs=60_000)
    client.advance(61)
    assert add(codes.index(-32013)) is None


def test_a_user_cannot_have_callbacks_verified_without_end(ana, subscribe, monkeypatch):
    monkeypatch.setattr("lamplit.events.subscribing.VERIFICATIONS_AN_HOUR", 1)
    ana.advance(3600 - clock.now() % 3600)
    subscriber = subscribe(ana, "private", kind=Recording)
    subscriber.url += "/another"

    assert error_of(subscriber.refresh).data == {"limit": "verifications", "max": 1}
    assert len(subscriber.requests) == 1


def test_neither_secret_nor_url_reaches_the_table_the_log_or_an_export(ana, subscribe, local_stack, capsys, tmp_path):
    subscriber = subscribe(ana, "submitted", category="food")
    subscriber.url += "?token=hunter2"
    subscriber.refresh()
    subscriber.status = 500
    emit(ana, "submitted")
    ana.jobs.run()
    People.local(local_stack).by_subject("ana").export(tmp_path / "ana.zip")

    with zipfile.ZipFile(tmp_path / "ana.zip") as archive:
        export = {name: archive.read(name) for name in archive.namelist()}
    items = stored(local_stack)
    binary = [base64.b64decode(value["B"]) for item in items for value in item.values() if "B" in value]
    everything = f"{items} {binary} {export} {capsys.readouterr()}"
    assert subscriber.secret[6:] not in everything
    assert "hunter2" not in everything
    exported = json.loads(export["subscriptions.json"])[0]
    assert (
        exported.items() >= {"event": "submitted", "filters": {"category": "food"}, "delivered_to": "127.0.0.1"}.items()
    )


def test_a_refresh_mends_a_subscription_whose_key_was_lost(ana, subscribe):
    subscriber = subscribe(ana, "private")
    Parameters().delete("key")
    emit(ana, "private")
    ana.jobs.run()
    assert subscriber.attempts == []

    subscriber.refresh()
    ana.jobs.finish()
    assert cents(subscriber) == [1]


def test_a_malformed_request_puts_neither_secret_nor_url_in_the_log(ana, capsys, caplog):
    delivery = {"url": "https://hooks.example/hunter2", "secret": SECRET}
    for params in ({"delivery": delivery}, {"name": "news", "delivery": [delivery]}):
        for protocol in ("2026-07-28", "2025-11-25"):
            assert error_of(ana.using(protocol=protocol).request, "events/subscribe", params).code == -32602

    log = f"{capsys.readouterr()} {caplog.text}"
    assert [private for private in ("hunter2", SECRET[-12:]) if private in log] == []
