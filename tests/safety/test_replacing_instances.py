"""An instance that cannot recover is replaced, whatever holds it up."""

import pytest


@pytest.fixture
def client(serve):
    return serve("tests.safety.stuck_app:app", instances=1, timeout=2.5)


def test_a_thread_of_the_apps_own_does_not_outlive_its_calls_time_out(client):
    before = client.call("pid").text
    assert "cut off" in client.call("hang_in_its_own_pool").text
    assert client.call("pid").text != before


def test_a_lock_that_a_time_out_left_held_does_not_fail_calls_for_ever(client):
    assert "cut off" in client.call("keep_the_connection").text
    assert "cut off" in client.call("use_the_connection").text
    assert client.call("use_the_connection").text == "served"
