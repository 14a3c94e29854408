import base64
import json
import tracemalloc

import httpx2
import pytest
from botocore.exceptions import EndpointConnectionError

from lamplit import aws
from lamplit_app.generation.media import files
from tests.generation.providers import HANG_UP, MP4, TOKEN, picture
from tests.generation.support import finish, kill_the_worker_after_an_order, refuse_once, status

THROTTLED = 429, {"detail": "Request was throttled. Your rate limit resets in ~30s."}, {}
PRESIGNED_HOST = "ai-gateway-outputs.0d37909e38d3e99c29fa2cd343ac421a.r2.cloudflarestorage.com"
UNAVAILABLE = 503, {"detail": "Service unavailable"}, {}
TIMED_OUT = 408, b"", {}
NOT_JSON = 200, b"<html>Back soon</html>", {}
BAD_TOKEN = 401, {"detail": "Invalid token."}, {}


@pytest.fixture
def client(generating, replicate):
    return generating(**replicate.environment)


def test_an_image_is_ordered_once_polled_and_copied_to_our_bucket(client, replicate):
    job = finish(client, "generate_image", prompt="A lamp", aspect_ratio="16:9")
    [order] = replicate.orders
    assert order.path == "/v1/models/black-forest-labs/flux-schnell/predictions"
    assert order.json == {"input": {"prompt": "A lamp", "aspect_ratio": "16:9"}}
    assert order.headers["Cancel-After"] == "15m"
    assert job["result"].items() >= {"content_type": "image/png", "prompt": "A lamp"}.items()
    assert not job["url"].startswith(replicate.delivery.url)
    assert client.download(job["url"]) == picture()


def test_a_video_may_come_as_one_link_and_not_a_list(client, replicate):
    replicate.output, replicate.delivery.content = replicate.output[0], MP4
    job = finish(client, "generate_video", prompt="A lamp flickers")
    assert (job["result"]["content_type"], job["result"]["name"][-4:]) == ("video/mp4", ".mp4")
    assert client.download(job["url"]) == MP4


def test_a_model_with_a_version_is_ordered_by_that_version(generating, replicate):
    model = f"someone/lamps:{'a' * 64}"
    finish(generating(**replicate.environment, IMAGE_MODELS=model), "generate_image", prompt="A lamp")
    [order] = replicate.orders
    assert (order.path, order.json) == ("/v1/predictions", {"version": model, "input": {"prompt": "A lamp"}})


def test_the_image_to_edit_is_uploaded_and_passed_by_its_link(client, replicate):
    source = picture("WEBP")
    job = finish(client, "edit_image", prompt="Make it red", image_base64=base64.b64encode(source).decode())
    upload = replicate.requests[0]
    assert b'name="content"; filename="image.webp"\r\nContent-Type: image/webp\r\n\r\n' + source in upload.body
    assert replicate.orders[0].json["input"]["input_image"] == f"{replicate.url}/v1/files/upload"
    assert job["status"] == "succeeded"


def test_no_worker_runs_while_the_prediction_does(client, replicate):
    replicate.statuses = ["processing"]
    job = client.call("generate_video", prompt="A lamp flickers").data
    [delivery] = client.jobs.receive()
    delivery.run()
    assert (status(client, job)["status"], client.jobs.pending()) == ("processing", 1)
    assert [request.method for request in replicate.requests] == ["POST", "GET"]


def test_a_fault_while_polling_polls_again_and_does_not_pay_again(client, replicate):
    job = client.call("generate_image", prompt="A lamp").data
    client.jobs.receive()[0].run()
    replicate.faults = [THROTTLED, UNAVAILABLE, HANG_UP, TIMED_OUT, NOT_JSON]
    client.jobs.finish()
    assert (status(client, job)["status"], len(replicate.orders), replicate.faults) == ("succeeded", 1, [])


def test_a_broken_download_is_made_again_from_the_start(client, replicate):
    cut_short = 200, picture()[:20], {"Content-Length": 5000}
    replicate.delivery.faults = [UNAVAILABLE, HANG_UP, TIMED_OUT, BAD_TOKEN, cut_short]
    job = finish(client, "generate_image", prompt="A lamp")
    assert (client.download(job["url"]), len(replicate.orders)) == (picture(), 1)


def test_a_worker_that_dies_before_it_saves_the_ticket_does_not_lead_to_a_second_payment(client, replicate):
    job = kill_the_worker_after_an_order(client, replicate, "generate_image")
    assert (job["status"], len(replicate.orders)) == ("failed", 1)
    assert "may have been charged" in job["error"]


def test_an_order_that_an_aws_fault_held_up_is_sent_by_the_next_run(client, replicate):
    outage = [EndpointConnectionError(endpoint_url="secretsmanager")]

    def interrupt(**_):
        if outage:
            raise outage.pop()

    aws.client("secretsmanager").meta.events.register("before-parameter-build", interrupt)
    job = finish(client, "generate_image", prompt="A lamp")
    assert (outage, job["status"], len(replicate.orders)) == ([], "succeeded", 1)


def test_a_message_delivered_twice_pays_once(client, replicate):
    client.call("generate_image", prompt="A lamp")
    [delivery] = client.jobs.receive()
    delivery.run()
    delivery.run()
    client.jobs.finish()
    assert len(replicate.orders) == 1


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [((429, {"detail": "Your rate limit resets in ~300s."}, {}), 300), ((429, {}, {"Retry-After": 200}), 200)],
)
def test_a_throttled_order_waits_as_long_as_replicate_asks(client, replicate, fault, seconds):
    replicate.faults = [fault]
    client.call("generate_image", prompt="A lamp")
    client.jobs.run()
    client.advance(seconds - 100)
    client.jobs.run()
    assert replicate.orders == []
    client.advance(102)
    client.jobs.run()
    assert len(replicate.orders) == 1


def test_an_order_that_replicate_was_too_busy_to_take_is_sent_again(client, replicate):
    replicate.faults = [UNAVAILABLE, THROTTLED]
    assert (finish(client, "generate_image", prompt="A lamp")["status"], len(replicate.orders)) == ("succeeded", 1)


def test_throttling_that_never_ends_fails_the_job_with_the_reason(client, replicate):
    replicate.faults = [THROTTLED] * 50
    job = finish(client, "generate_image", prompt="A lamp")
    assert job["status"] == "failed"
    assert "Replicate is throttling" in job["error"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (HANG_UP, "may have been charged"),
        (NOT_JSON, "may have been charged"),
        ((500, {"detail": "Internal server error"}, {}), "may have been charged"),
        ((504, b"<html>Gateway time-out</html>", {}), "may have been charged"),
        ((402, {"title": "Insufficient credit"}, {}), "out of credit"),
        ((404, {"detail": "Not found."}, {}), "does not know that model"),
        ((422, {"detail": "input.aspect_ratio must be one of: 1:1"}, {}), "(HTTP 422): input.aspect_ratio must"),
        ((422, {"detail": [{"loc": ["body", "prompt"], "msg": "is too long"}]}, {}), "422): prompt: is too long"),
        ((422, {"detail": None, "title": "Input validation failed"}, {}), "422): Input validation failed"),
        ((422, {"invalid_fields": [{"field": "seed", "description": "is odd"}]}, {}), "422): seed: is odd"),
        ((422, {"status": 422}, {}), "(HTTP 422), and gave no reason."),
    ],
)
def test_an_order_that_was_refused_or_may_have_been_taken_is_not_repeated(client, replicate, fault, words):
    replicate.faults = [fault]
    assert words in finish(client, "generate_image", prompt="A lamp")["error"]
    assert len(replicate.requests) == 1


@pytest.mark.parametrize(
    ("ending", "error", "words"),
    [
        ("failed", "NSFW content detected. Try running it again, or try a different prompt.", "content filter"),
        ("failed", "The input or output was flagged as sensitive. (E005)", "content filter"),
        ("failed", "CUDA out of memory", "CUDA out of memory"),
        ("failed", '{"error": {"message": "The seed is odd."}}', "failed at Replicate: The seed is odd."),
        ("failed", None, "gave no reason"),
        ("canceled", None, "stopped the prediction"),
        ("aborted", None, "stopped the prediction"),
    ],
)
def test_a_prediction_that_ends_badly_fails_the_job_with_the_reason(client, replicate, ending, error, words):
    replicate.statuses, replicate.error = ["starting", ending], error
    assert words in finish(client, "generate_image", prompt="A lamp")["error"]
    assert (len(replicate.orders), replicate.cancelled) == (1, [])


def test_cancelling_reaches_replicate_even_through_a_passing_fault(client, replicate):
    replicate.statuses = ["processing"]
    job = client.call("generate_video", prompt="A lamp flickers").data
    client.jobs.receive()[0].run()
    assert client.call("cancel_generation", id=job["id"]).data["status"] == "cancelled"
    replicate.faults = [UNAVAILABLE]
    for _ in range(3):
        client.jobs.finish()
        client.advance(300)
        client.jobs.sweep()
    assert replicate.cancelled == ["p1"]


def test_a_job_cancelled_in_the_queue_orders_nothing(client, replicate):
    client.call("cancel_generation", id=client.call("generate_image", prompt="A lamp").data["id"])
    client.jobs.finish()
    assert replicate.requests == []


def test_a_prediction_that_outlasts_the_deadline_is_stopped(client, replicate):
    replicate.statuses = ["processing"]
    job = client.call("generate_video", prompt="A lamp flickers").data
    client.jobs.receive()[0].run()
    client.advance(61 * 60)
    client.jobs.sweep()
    client.jobs.finish()
    assert (status(client, job)["status"], replicate.cancelled) == ("failed", ["p1"])


def test_the_token_reaches_no_log_or_result(client, replicate, capfd, caplog):
    caplog.set_level("DEBUG", "httpx2")
    jobs = [finish(client, "generate_image", prompt="A lamp")]
    replicate.faults = [(400, {"detail": f"Bad header: Bearer {TOKEN}"}, {})]
    jobs.append(finish(client, "generate_image", prompt="A lamp"))
    assert "Bad header" in jobs[1]["error"]
    assert TOKEN not in f"{jobs} {capfd.readouterr()} {caplog.text}"


@pytest.mark.parametrize(
    ("secret", "words"),
    [("r8_revoked", "refused this server's token"), (json.dumps({"token": TOKEN}, indent=1), "token alone")],
)
def test_a_wrong_secret_is_explained_and_not_quoted(client, replicate, secret, words):
    replicate.store_token(secret)
    error = finish(client, "generate_image", prompt="A lamp")["error"]
    assert words in error
    assert "r8_" not in error


def test_output_that_is_no_link_fails_the_job(client, replicate):
    for replicate.output in (None, [], {"image": 1}, "some text", "http://[two\nlines"):
        assert "has no file" in finish(client, "generate_image", prompt="A lamp")["error"]


@pytest.fixture
def outside_requests(monkeypatch):
    """Requests for any host but the test's own servers. A fake transport answers them with a picture."""
    requests, send = [], httpx2.HTTPTransport.handle_request

    def handle_request(transport, request):
        if request.url.host == "127.0.0.1":
            return send(transport, request)
        requests.append(request)
        return httpx2.Response(200, content=picture())

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle_request)
    return requests


def test_a_presigned_link_is_fetched_unchanged_and_without_the_token(client, replicate, outside_requests):
    replicate.output = (
        f"https://{PRESIGNED_HOST}/provider-outputs/a/b?X-Amz-Credential=key%2Fauto&X-Amz-Signature=a%2Bb"
    )
    job = finish(client, "generate_image", prompt="A lamp")
    [request] = outside_requests
    assert str(request.url) == replicate.output
    assert "authorization" not in request.headers
    assert client.download(job["url"]) == picture()


def test_another_host_is_named_and_not_contacted(client, replicate, outside_requests):
    lookalikes = [f"https://{PRESIGNED_HOST}.example.com", "https://replicate.delivery.example.com"]
    for origin in ("https://files.example.com", f"http://{PRESIGNED_HOST}", *lookalikes):
        replicate.output = [f"{origin}/out.png?signature=secret"]
        error = finish(client, "generate_image", prompt="A lamp")["error"]
        assert f"is at {origin}, which" in error
        assert "secret" not in error
    assert outside_requests == []


def test_a_redirect_from_the_file_host_is_not_followed(client, replicate):
    replicate.delivery.faults = [(302, b"", {"Location": f"{replicate.delivery.url}/elsewhere"})]
    finish(client, "generate_image", prompt="A lamp")
    assert [request.path for request in replicate.delivery.requests] == ["/xezq/out-0"] * 2


@pytest.mark.parametrize("content", [b"", b"<html>Sorry</html>", b"<svg/>", MP4])
def test_output_that_is_no_image_is_not_passed_off_as_one(client, replicate, content):
    replicate.delivery.content = content
    assert "no image of a known type" in finish(client, "generate_image", prompt="A lamp")["error"]


def test_output_past_the_limit_fails_the_job(client, replicate, monkeypatch):
    monkeypatch.setattr(files, "MAX_OUTPUT_BYTES", len(MP4) - 1)
    replicate.delivery.content = MP4
    assert "larger than the limit" in finish(client, "generate_video", prompt="A lamp flickers")["error"]


def test_a_large_video_is_copied_without_being_held_in_memory(client, replicate):
    replicate.statuses, replicate.delivery.content = ["succeeded"], MP4
    finish(client, "generate_video", prompt="Load the libraries first")
    replicate.delivery.content = MP4 + bytes(40_000_000)
    tracemalloc.start()
    try:
        job = finish(client, "generate_video", prompt="A lamp flickers")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert job["result"]["size"] == len(replicate.delivery.content)
    assert peak < 10_000_000


def test_a_paid_prediction_outlasts_a_change_of_token_or_secret(generating, replicate):
    client = generating(**replicate.environment)
    job = client.call("generate_image", prompt="A lamp").data
    client.jobs.receive()[0].run()
    refusals, replicate.faults = refuse_once("GetSecretValue"), [BAD_TOKEN]
    client.jobs.finish()
    assert (status(client, job)["status"], refusals, len(replicate.orders)) == ("succeeded", [], 1)
