import json
import os
import stat
import tracemalloc
from fnmatch import filter as matching
from zipfile import ZipFile

import pytest
from botocore.exceptions import EndpointConnectionError

from lamplit import aws
from lamplit.people import NothingFound, PeopleError
from lamplit.storage import Put, Table
from tests.people.app import LARGE, use_everything
from tests.people.stored import everything, unzipped


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ada.zip"


def test_it_has_all_of_theirs_and_nothing_of_anyone_elses_or_of_the_kits(ada, bob, person, local_stack, path):
    use_everything(bob)
    use_everything(ada)
    Table().write(Put({"pk": f"keyring#{person.key}#crm", "sk": "grant", "value": "t0ken", "key": b"t0ken", "uses": 3}))
    before = everything(local_stack)

    counts = person.export(path)
    files = unzipped(path)

    def read(pattern):
        return [json.loads(files[name]) for name in sorted(matching(files, pattern))]

    assert everything(local_stack) == before
    assert counts == {**person.count(), "files": 5}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert read("person.json")[0]["subject"] == "ada.lovelace"
    [[note]], [[view]], [shared] = read("collections/*"), read("views.json"), read("shared.json")
    assert (note["collection"], note["key"], note["value"]) == ("notes", "first", {"text": "ada.lovelace صفاقس"})
    assert "صفاقس" in files["collections/notes.json"].decode()
    assert (view["view"], view["value"]) == ("show_board", {"text": "ada.lovelace"})
    assert {(it["collection"], it["key"]) for it in shared} == {("team notes", "plan 12"), ("notices", "plan 12")}
    assert [job["status"] for job in read("jobs/* echo */job.json")] == ["succeeded", "queued"]
    assert [it["text"] for it in read("jobs/* echo */arguments.json")] == ["ada.lovelace"]
    assert [it["text"] for it in read("jobs/* echo */earlier/*.json")] == ["ada.lovelace" + LARGE]
    assert read("jobs/* echo */result.json") == read("jobs/* order */checkpoint.json") == ["ada.lovelace" + LARGE]
    assert read("jobs/* ask */job.json")[0]["questions"][0]["message"] == "What shall I note?"
    assert [files[name] for name in matching(files, "jobs/*/file/résumé.txt")] == [b"ada.lovelace"]
    assert {"spent": 1} in [record.get("numbers") for record in read("other/usage.json")[0]]
    assert read("other/keyring.json") == [
        [{"name": "crm", "item": "grant", "numbers": {"uses": 3}, "withheld": ["key", "value"]}]
    ]

    revisions = [job["revision"] for job in Table().query(f"jobs#{person.key}")]
    for absent in ("bob", "For the team", "t0ken", "_at_submission", ada.token, *revisions):
        assert absent.encode() not in b"".join(files.values())


def test_any_names_unpack_inside_the_folder_and_none_replaces_another(person, path, tmp_path):
    names = ["../../up", "/root", "a/b", "a\\b", "Notes", "notes", "a#b", "line\nbreak", "ب" * 200]
    for name in names:
        Table().write(
            Put({"pk": f"collection#{person.key}#{name}", "sk": "../key", "value": '{"n":1180591620717411303424}'})
        )

    person.export(path)
    with ZipFile(path) as archive:
        archive.extractall(tmp_path / "unpacked")
        assert len({name.casefold() for name in archive.namelist()}) == len(names) + 2

    values = [
        value for file in (tmp_path / "unpacked/collections").iterdir() for value in json.loads(file.read_bytes())
    ]
    assert sorted(value["collection"] for value in values) == sorted(names)
    assert {value["value"]["n"] for value in values} == {2**70}


def test_a_large_file_is_never_whole_in_memory(ada, person, local_stack, path):
    job = ada.call("echo", text="Mine").data
    size = 12_000_000
    aws.client("s3").put_object(Bucket=local_stack.name, Key=f"jobs/{job['id']}/large", Body=os.urandom(size))

    tracemalloc.start()
    try:
        person.export(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert path.stat().st_size > size
    assert peak < size / 3


def test_no_file_is_left_when_nothing_is_found_or_aws_fails(ada, person, path, before_requests):
    with pytest.raises(NothingFound):
        person.export(path)

    def fail(operation, _):
        if operation == "ListObjectsV2":
            raise EndpointConnectionError(endpoint_url="")

    ada.call("write", text="Mine")
    ada.call("echo", text="Mine")
    before_requests(fail)
    with pytest.raises(EndpointConnectionError):
        person.export(path)
    assert not list(path.parent.iterdir())


def test_it_replaces_no_file(person, path):
    path.write_text("An earlier export")
    with pytest.raises(PeopleError, match="File exists"):
        person.export(path)
    assert path.read_text() == "An earlier export"
