import base64
from urllib.parse import urlsplit

import pytest
from botocore.exceptions import EndpointConnectionError, SSLError
from botocore.httpsession import URLLib3Session

from lamplit import aws
from tests.generation.providers import HANG_UP, MP4, Bedrock, picture
from tests.generation.support import finish, kill_the_worker_after_an_order, refusal, refuse_once, status


@pytest.fixture
def client(generating, bedrock, local_stack):
    return generating(**bedrock.environment, BEDROCK_VIDEO_BUCKET=local_stack.environment["LAMPLIT_BUCKET"])


def test_an_image_is_drawn_in_the_models_region_and_shown_to_the_model(client, bedrock):
    job = finish(client, "generate_image", prompt="A lamp", aspect_ratio="3:2")
    [order] = bedrock.orders
    assert order.path == "/model/stability.stable-image-core-v1:1/invoke"
    assert order.json == {"prompt": "A lamp", "aspect_ratio": "3:2", "output_format": "jpeg"}
    assert "/us-west-2/bedrock/aws4_request" in order.headers["Authorization"]
    assert (job["result"]["content_type"], client.download(job["url"])) == ("image/jpeg", bedrock.image)
    assert "image" in [block.type for block in client.call("get_generation", id=job["id"]).content]


def test_under_the_local_stack_the_job_says_that_bedrock_needs_a_deploy(generating):
    client = generating(BEDROCK_REGION="us-west-2")
    assert "only on a deployed stack" in finish(client, "generate_image", prompt="A lamp")["error"]


def test_an_edit_sends_the_earlier_image_in_image_to_image_mode(client, bedrock):
    first, source = finish(client, "generate_image", prompt="A lamp"), bedrock.image
    bedrock.image = picture("JPEG", "red")
    job = finish(client, "edit_image", prompt="A red lamp", generation_id=first["id"])
    assert bedrock.orders[1].path == "/model/stability.sd3-5-large-v1:0/invoke"
    assert bedrock.orders[1].json == {
        "prompt": "A red lamp",
        "mode": "image-to-image",
        "image": base64.b64encode(source).decode(),
        "strength": 0.7,
        "output_format": "jpeg",
    }
    assert client.download(job["url"]) == bedrock.image


def test_an_edit_cannot_change_the_aspect_ratio(client):
    upload = base64.b64encode(picture()).decode()
    assert "Leave it out" in refusal(client, "edit_image", prompt="Wider", image_base64=upload, aspect_ratio="16:9")


@pytest.mark.parametrize("stored_as", ["application/json", "image/jpeg"], ids=["checkpoint", "file"])
def test_an_image_that_could_not_be_stored_is_neither_lost_nor_paid_for_again(client, bedrock, stored_as):
    bedrock.image += bytes(500_000)
    outage = [EndpointConnectionError(endpoint_url="s3")]

    def interrupt(params, **_):
        if outage and params["ContentType"] == stored_as:
            raise outage.pop()

    aws.session().register("before-parameter-build.s3.PutObject", interrupt)
    job = finish(client, "generate_image", prompt="A lamp")
    assert (outage, len(bedrock.orders), client.download(job["url"])) == ([], 1, bedrock.image)


@pytest.mark.parametrize(
    ("reason", "what"),
    [("prompt", "the prompt"), ("input image", "the source image"), ("output image", "the image that was made")],
)
def test_a_content_filter_fails_the_job_at_once_and_says_what_it_refused(client, bedrock, reason, what):
    bedrock.finish_reason = f"Filter reason: {reason}"
    assert f"content filter refused {what}." in finish(client, "generate_image", prompt="A lamp")["error"]
    assert len(bedrock.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Bedrock.error(429, "ThrottlingException"),
        Bedrock.error(429, "ModelNotReadyException"),
        Bedrock.error(400, "ServiceQuotaExceededException"),
        Bedrock.error(408, "ModelTimeoutException"),
        Bedrock.error(500, "InternalServerException"),
        Bedrock.error(503, "ServiceUnavailableException"),
        (200, {"finish_reasons": ["Inference error"]}, {}),
    ],
)
def test_a_passing_fault_is_retried(client, bedrock, fault):
    bedrock.faults = [fault]
    assert (finish(client, "generate_image", prompt="A lamp")["status"], len(bedrock.requests)) == ("succeeded", 2)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Bedrock.error(400, "ValidationException", "Image is too small"), "refused the request: Image is too small"),
        (Bedrock.error(403, "AccessDeniedException", "arn:aws:sts::123456789012:x"), "enabled for the account"),
        (Bedrock.error(404, "ResourceNotFoundException", "End of life"), "the model is active"),
        (HANG_UP, "may have been charged"),
        ((200, b'{"images": ["', {"Content-Length": 5000}), "may have been charged"),
    ],
)
def test_an_order_that_was_refused_or_may_have_been_taken_is_not_repeated(client, bedrock, fault, words):
    bedrock.faults = [fault]
    error = finish(client, "generate_image", prompt="A lamp")["error"]
    assert words in error
    assert "123456789012" not in error
    assert len(bedrock.requests) == 1


def test_a_video_is_started_once_polled_and_copied_to_the_jobs_own_file(client, bedrock):
    job = finish(client, "generate_video", prompt="A lamp flickers", aspect_ratio="9:16")
    [order] = bedrock.orders
    assert order.json["modelId"] == "luma.ray-v2:0"
    expected = {"prompt": "A lamp flickers", "aspect_ratio": "9:16", "duration": "5s", "resolution": "720p"}
    assert order.json["modelInput"] == expected
    assert [request.method for request in bedrock.requests] == ["POST", "GET", "GET", "GET"]
    assert f"/jobs/{job['id']}/" in client.http("GET", urlsplit(job["url"]).path).headers["location"]
    assert client.download(job["url"]) == MP4


def test_a_video_order_that_got_no_answer_is_repeated_with_the_same_idempotency_token(client, bedrock):
    bedrock.faults = [HANG_UP]
    assert finish(client, "generate_video", prompt="A lamp flickers")["status"] == "succeeded"
    first, second = bedrock.requests[:2]
    assert first.json["clientRequestToken"]
    assert first.json == second.json


def test_after_a_dead_worker_a_video_is_ordered_again_with_the_same_idempotency_token(client, bedrock):
    assert kill_the_worker_after_an_order(client, bedrock, "generate_video")["status"] == "succeeded"
    first, second = bedrock.orders
    assert first.json == second.json


def test_after_a_dead_worker_an_image_is_not_paid_for_again(client, bedrock):
    assert "may have been charged" in kill_the_worker_after_an_order(client, bedrock, "generate_image")["error"]
    assert len(bedrock.orders) == 1


def test_throttling_while_a_video_is_polled_does_not_start_another(client, bedrock):
    job = client.call("generate_video", prompt="A lamp flickers").data
    client.jobs.receive()[0].run()
    bedrock.faults = [Bedrock.error(429, "ThrottlingException")] * 3
    client.jobs.finish()
    assert (status(client, job)["status"], len(bedrock.orders)) == ("succeeded", 1)


def test_a_failed_video_says_why(client, bedrock):
    bedrock.statuses = ["InProgress", "Failed"]
    assert "The prompt was blocked." in finish(client, "generate_video", prompt="A lamp flickers")["error"]


def test_a_finished_invocation_with_no_video_fails_the_job(client, bedrock):
    bedrock.video = None
    assert "left no video" in finish(client, "generate_video", prompt="A lamp flickers")["error"]


def test_a_cancelled_video_is_polled_no_more(client, bedrock):
    job = client.call("generate_video", prompt="A lamp flickers").data
    client.jobs.receive()[0].run()
    client.call("cancel_generation", id=job["id"])
    client.jobs.finish()
    assert (status(client, job)["status"], len(bedrock.requests)) == ("cancelled", 2)


def test_an_image_whose_secure_connection_broke_is_not_paid_for_again(client, bedrock, monkeypatch):
    send = URLLib3Session.send

    def breaking(session, request):
        reply = send(session, request)
        if request.url.endswith("/invoke"):
            raise SSLError(endpoint_url=request.url, error="EOF occurred in violation of protocol")
        return reply

    monkeypatch.setattr(URLLib3Session, "send", breaking)
    error = finish(client, "generate_image", prompt="A lamp")["error"]
    assert len(bedrock.orders) == 1
    assert "may have been charged" in error


def test_a_paid_video_is_fetched_from_where_it_was_ordered(client, generating, bedrock, local_stack):
    bedrock.statuses = ["InProgress", "Completed"]
    job = client.call("generate_video", prompt="A lamp flickers").data
    client.jobs.run()
    moved = generating(**bedrock.environment | {"BEDROCK_REGION": "eu-west-1"}, BEDROCK_VIDEO_BUCKET="elsewhere")
    moved.jobs.finish()

    assert (moved.download(status(moved, job)["url"]), len(bedrock.orders)) == (MP4, 1)
    folder = bedrock.orders[0].json["outputDataConfig"]["s3OutputDataConfig"]["s3Uri"]
    assert f"/bedrock/{local_stack.environment['LAMPLIT_TABLE']}/" in folder  # All that the role still covers there.


@pytest.mark.parametrize("operation", ["GetAsyncInvoke", "ListObjectsV2"])
def test_a_paid_video_outlasts_a_moment_without_permission(client, bedrock, operation):
    refusals = refuse_once(operation)
    job = finish(client, "generate_video", prompt="A lamp flickers")
    assert (job["status"], refusals, len(bedrock.orders)) == ("succeeded", [], 1)
