"""Uploads in a person's export and erase."""

import json

import pytest

from lamplit.people import People
from tests.people.stored import everything, unzipped
from tests.uploads.support import HOUR, in_the_bucket, sweep_after, traces


@pytest.fixture
def files(ada, colleague):
    """Ada's uploads of each kind, and one of Bob's that only she still keeps."""
    files = {name: ada.upload(name.encode(), f"{name}.txt") for name in ("loose", "own", "team")}
    files["bobs"] = colleague.upload(b"bobs", "bobs.txt")
    colleague.call("save", key="bobs", expense={"title": "", "receipt": files["bobs"]})
    for name, place in (("own", "own"), ("team", "team"), ("bobs", "own")):
        assert ada.call("save", key=name, expense={"title": "", "receipt": files[name]}, place=place).data
    colleague.call("delete", key="bobs")
    ada.call("request_upload")
    ada.call("begin-upload", name="abandoned", size=1)
    return files


def test_an_export_has_their_files_and_only_lists_those_that_are_the_teams(local_stack, files, tmp_path):
    People.local(local_stack).by_subject("ada").export(tmp_path / "ada.zip")

    exported = unzipped(tmp_path / "ada.zip")
    assert {name: content for name, content in exported.items() if name.startswith("uploads/")} == {
        f"uploads/{files[name]}/{name}.txt": name.encode() for name in ("loose", "own", "bobs")
    }
    listed = json.loads(exported["uploads.json"])
    assert [each["name"] for each in listed if each.get("kept_by_others")] == ["team.txt"]
    assert b"secret" not in exported["uploads.json"]


def test_an_export_lacks_a_colleagues_file_that_their_job_works_on(local_stack, ada, colleague, tmp_path):
    expense = {"title": "Clinic", "receipt": colleague.upload(b"bobs", "clinic.pdf")}
    colleague.call("add", key="clinic", expense=expense)
    assert ada.call("review", expense=expense).data["status"] == "queued"

    People.local(local_stack).by_subject("ada").export(tmp_path / "ada.zip")

    assert [name for name in unzipped(tmp_path / "ada.zip") if name.startswith("uploads")] == []


def test_an_erase_leaves_only_the_teams_file_which_still_goes_with_its_value(local_stack, ada, colleague, files):
    People.local(local_stack).by_subject("ada").erase()

    assert not {b"loose", b"own"} & set(in_the_bucket())
    assert ada.user.key not in repr(everything(local_stack))
    sweep_after(colleague, HOUR)
    assert in_the_bucket() == [b"team"]
    assert colleague.call("read", file=files["team"]).text == "team"

    colleague.call("delete", key="team")
    sweep_after(colleague, HOUR)
    assert (in_the_bucket(), traces()) == ([], [])
    assert ada.user.key not in repr(everything(local_stack))
