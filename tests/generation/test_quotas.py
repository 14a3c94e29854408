"""What each user may order in a day."""

import pytest

from lamplit import ConfigurationError
from tests.generation.support import finish, refusal, status

A_DAY = 24 * 60 * 60


def left(client):
    return {each["name"]: each["left"] for each in client.call("get_account").data["daily"]}


def test_by_default_each_user_has_50_images_and_5_videos_and_reports_are_free(generating, replicate):
    client = generating(**replicate.environment)
    image = finish(client, "generate_image", prompt="A lamp")
    finish(client, "edit_image", prompt="Red", generation_id=image["id"])
    finish(client, "generate_report", quarter="2026-Q2", format="csv")

    assert left(client) == {"images": 48, "videos": 5}
    assert left(client.as_user("bob")) == {"images": 50, "videos": 5}


def test_jobs_queued_together_order_no_more_than_is_left_and_the_next_day_starts_afresh(generating, replicate):
    client = generating(**replicate.environment, DAILY_IMAGES="2")
    jobs = [client.call("generate_image", prompt="A lamp").data for _ in range(3)]
    client.jobs.finish()

    [error] = filter(None, (status(client, job).get("error") for job in jobs))
    assert error.startswith("The limit on images (2 a day) is reached.")
    assert len(replicate.orders) == 2
    assert "starts again at midnight UTC" in refusal(client, "generate_image", prompt="A lamp")
    client.advance(A_DAY)
    assert finish(client, "generate_image", prompt="A lamp")["status"] == "succeeded"


def test_an_order_that_is_throttled_and_then_polled_is_charged_once(generating, replicate):
    client = generating(**replicate.environment, DAILY_IMAGES="1")
    replicate.faults = [(429, {"detail": "Request was throttled."}, {})] * 2

    assert finish(client, "generate_image", prompt="A lamp")["status"] == "succeeded"


def test_a_job_that_is_refused_or_cancelled_before_its_order_is_free(generating, replicate):
    client = generating(**replicate.environment)
    refusal(client, "generate_video", prompt="A lamp", aspect_ratio="5:4")
    client.call("cancel_generation", id=client.call("generate_video", prompt="A lamp").data["id"])
    client.jobs.finish()

    assert left(client)["videos"] == 5


@pytest.mark.parametrize("limit", ["-1", "2.5", "many"])
def test_a_limit_that_is_not_a_whole_number_stops_the_app_from_starting(generating, replicate, limit):
    with pytest.raises(ConfigurationError, match="DAILY_VIDEOS"):
        generating(**replicate.environment, DAILY_VIDEOS=limit)


def test_a_queued_job_orders_no_model_that_a_deploy_has_taken_off_the_list(generating, replicate):
    job = generating(**replicate.environment, IMAGE_MODELS="acme/dear").call("generate_image", prompt="A lamp").data
    client = generating(**replicate.environment, IMAGE_MODELS="acme/cheap")
    client.jobs.finish()

    assert (replicate.orders, left(client)["images"]) == ([], 50)
    assert "acme/dear" in status(client, job)["error"]


@pytest.mark.parametrize("runs_before", [0, 1])
def test_a_job_outlasts_a_worker_that_for_a_moment_lacks_its_provider(generating, replicate, runs_before):
    client = generating(**replicate.environment)
    job = client.call("generate_image", prompt="A lamp").data
    for worker in [client] * runs_before + [generating(BEDROCK_REGION="us-west-2")]:
        worker.advance(3)
        worker.jobs.receive()[0].run()

    client = generating(**replicate.environment)
    client.jobs.finish()
    assert (status(client, job)["status"], len(replicate.orders)) == ("succeeded", 1)
