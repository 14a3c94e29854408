"""How a file gets to a tool, and who may use it."""

import hashlib
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import httpx2
import pytest
from pydantic import AfterValidator, BaseModel, Field

from lamplit import App, ConfigurationError, Upload, UploadConfig
from lamplit.aws import bucket
from lamplit.cli.typescript import declarations
from lamplit.core.settings import settings
from lamplit.local.stack import using_environment
from tests.uploads.app import Expense
from tests.uploads.support import DAY, HOUR, code, in_the_bucket, send, sweep_after, traces


def reading(**options):
    app = App("reader", **options)

    @app.tool()
    def read(file: Upload) -> str:
        return file.read().decode()

    @app.tool()
    def link(file: Upload) -> str:
        return file.link()

    return app


def fetched(client, url):
    redirect = client.anonymous().http("GET", httpx2.URL(url).path)
    return httpx2.get(redirect.headers["location"], trust_env=False)


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b""])
def test_a_tool_gets_the_name_size_type_and_content(ada, content):
    file = ada.upload(content, "sales.csv")

    about = {"id": file, "name": "sales.csv", "size": len(content), "content_type": "text/csv"}
    assert ada.call("describe", file=file).data == about
    assert ada.call("read", file=file).data == {"result": content.decode()}


def test_a_file_is_copied_within_the_bucket_only_on_its_first_use(ada):
    with ada.aws_calls() as announcing:
        file = ada.upload(b"a,b", "sales.csv")
    with ada.aws_calls() as first:
        ada.call("describe", file=file)
    with ada.aws_calls() as later:
        ada.call("describe", file=file)

    assert announcing == ["dynamodb:TransactWriteItems"]
    assert first == ["dynamodb:GetItem", "s3:PutObject", "dynamodb:UpdateItem"]
    assert later == ["dynamodb:GetItem"]


def test_an_upload_can_be_optional_in_a_list_or_in_a_model(ada):
    a, b, c = (ada.upload(b"x", name) for name in "abc")

    given = ada.call("names", first=a, more=[b, a], expense={"title": "Taxi", "receipt": c})
    assert given.data["result"] == ["a", "b", "a", "c"]
    assert ada.call("names", first="").data["result"] == []
    assert ada.call("show_form", file=a).data["file"]["name"] == "a"


def test_a_union_that_would_take_an_id_for_text_is_refused(serve):
    class Note(BaseModel):
        body: str | Upload | None = None

    def plain(source: Upload | str) -> None: ...
    def nested(notes: list[Note]) -> None: ...
    def text_first(source: Annotated[str | Upload, Field(union_mode="left_to_right", title="Text")]) -> None: ...

    for declare, fn in [(App.tool, plain), (App.job, nested), (App.tool, text_first)]:
        with pytest.raises(ConfigurationError, match="id as text"):
            declare(App("unions"))(fn)

    app = App("unions")

    @app.tool()
    def kinds(
        first: Annotated[Upload | str, Field(union_mode="left_to_right")],
        second: Annotated[str, Field(pattern="^https:")] | Upload,
        third: str | list[Upload] | Expense,
    ) -> list[bool]:
        return [isinstance(each, Upload) for each in (first, second, third)]

    client = serve(app)
    file = client.upload(b"", "a")
    assert client.call("kinds", first=file, second=file, third="text").data["result"] == [True, True, False]


def test_a_subclass_cannot_add_a_field_which_would_be_lost():
    with pytest.raises(ConfigurationError, match="Photo would lose 'caption'"):

        class Photo(Upload):
            caption: str = ""


def test_a_model_that_sends_a_file_name_is_told_how_to_get_an_id(ada):
    refusal = ada.call("read", file="receipt.pdf")

    assert code(refusal) == "invalid_arguments"
    assert "request_upload" in refusal.text
    assert "request_upload" in ada.tools()["read"].input_schema["properties"]["file"]["description"]


def test_nobody_else_can_use_an_upload_and_the_function_does_not_run(ada, colleague):
    file = ada.upload(b"mine", "a.txt")
    forged = {"$upload": file, "id": file, "name": "a.txt", "size": 4, "content_type": "text/plain"}

    for given in (file, forged, "upload_" + "0" * 32):
        assert code(colleague.call("read", file=given)) == "unknown_upload"
        assert code(colleague.call("save", key="k", expense={"title": "", "receipt": given})) == "unknown_upload"
        assert code(colleague.call("review", expense={"title": "", "receipt": given})) == "unknown_upload"
    assert (colleague.call("listing").data["result"], colleague.jobs.pending()) == ([], 0)


def test_a_validator_sees_the_real_size_whatever_the_caller_claims(serve):
    def small(file: Upload) -> Upload:
        if file.size > 3:
            raise ValueError("it is too large")
        return file

    app = App("checked")

    @app.tool()
    async def take(file: Annotated[Upload, AfterValidator(small), Field(alias="the-file")]) -> int:
        return file.size

    client = serve(app)
    claim = {"$upload": client.upload(b"large", "a"), "name": "a", "size": 1, "content_type": "a/b"}
    assert "it is too large" in client.call("take", {"the-file": claim}).text
    assert client.call("take", {"the-file": client.upload(b"ok", "a")}).data == {"result": 2}


def test_the_bucket_takes_only_the_announced_size_at_the_announced_key(ada):
    form = ada.call("begin-upload", name="a.txt", size=4).data

    assert "EntityTooLarge" in send(form, b"12345").text
    assert "EntityTooSmall" in send(form, b"123").text
    assert send(form, b"1234", key="uploads/elsewhere").status_code == 403
    assert send(form, b"1234", **{"Content-Type": "text/html"}).status_code == 403
    assert code(ada.call("read", file=form["id"])) == "upload_pending"
    assert send(form, b"1234").status_code == 204
    assert ada.call("read", file=form["id"]).text == "1234"


def test_a_file_over_the_limit_is_refused_before_anything_is_sent(ada):
    refusal = ada.call("begin-upload", name="a", size=100 * 2**20 + 1)

    assert (code(refusal), "the limit is 100 MB" in refusal.text) == ("too_large", True)
    assert code(ada.call("begin-upload", name="a", size=-1)) == "invalid_arguments"
    assert traces() == []


def test_sending_the_form_again_cannot_change_a_file_that_was_used(ada):
    form = ada.call("begin-upload", name="a.txt", size=4).data
    send(form, b"good")
    assert ada.call("save", key="k", expense={"title": "", "receipt": form["id"]}).data

    assert send(form, b"evil").status_code == 204

    assert ada.call("read", file=form["id"]).text == "good"
    assert ada.download(ada.call("link", file=form["id"]).text) == b"good"
    sweep_after(ada, HOUR)
    assert in_the_bucket() == [b"good"]


def test_calls_that_race_with_new_content_all_read_the_same_file(serve):
    client = serve(reading(), instances=4)
    form = client.call("begin-upload", name="a.txt", size=1).data

    def send_and_read(number):
        send(form, str(number).encode())
        return client.using(instance=number).call("read", file=form["id"]).data["result"]

    with ThreadPoolExecutor() as threads:
        assert len(set(threads.map(send_and_read, range(4)))) == 1


def test_an_upload_that_nothing_keeps_is_gone_after_a_day(ada):
    used, unused = ada.upload(b"used", "a"), ada.upload(b"unused", "b")
    ada.call("begin-upload", name="abandoned", size=1)
    ada.call("request_upload")
    sweep_after(ada, DAY - HOUR)
    assert ada.call("read", file=used).text == "used"

    ada.advance(HOUR + 1)
    assert [code(ada.call("read", file=file)) for file in (used, unused)] == ["unknown_upload"] * 2
    sweep_after(ada, HOUR)
    assert (in_the_bucket(), traces()) == ([], [])


def test_each_user_has_a_limit_on_stored_bytes_and_gets_them_back(serve):
    client = serve(reading(uploads=UploadConfig(max_bytes=200_000, user_bytes=300_000)))
    client.upload(b"x" * 200_000, "a")
    client.upload(b"counts as more than it is", "b")

    assert code(client.call("begin-upload", name="c", size=1)) == "storage_full"
    assert code(client.call("request_upload")) == "storage_full"
    assert client.as_user("bob").upload(b"x", "c")
    sweep_after(client, DAY + HOUR)
    assert client.upload(b"x" * 200_000, "c")


@pytest.mark.parametrize(
    ("name", "claimed", "safe_name", "content_type", "served_as"),
    [
        ("../../etc/passwd", "", "_.._etc_passwd", "application/octet-stream", "application/octet-stream"),
        ('a"\r\nX-Evil: 1.html', "text/html\r\nX: 1", "a___X-Evil_ 1.html", "text/html", "application/octet-stream"),
        ("logo.svg", "image/svg+xml", "logo.svg", "image/svg+xml", "application/octet-stream"),
        ("a.js", "Text/JavaScript; charset=x", "a.js", "text/javascript", "application/octet-stream"),
        ("فاتورة\u202egnp.exe", "image/png", "فاتورة_gnp.exe", "image/png", "image/png"),
        ("é" * 5000 + ".pdf", "", "é" * 146 + ".pdf", "application/pdf", "application/pdf"),
    ],
    ids=["path", "header", "svg", "script", "direction", "long"],
)
def test_hostile_names_and_types_only_ever_give_a_download(ada, name, claimed, safe_name, content_type, served_as):
    file = ada.upload(b"<script>alert(1)</script>", name, claimed)

    about = ada.call("describe", file=file).data
    reply = fetched(ada, ada.call("link", file=file).text)
    assert (about["name"], about["content_type"]) == (safe_name, content_type)
    assert reply.headers["content-disposition"].startswith("attachment;")
    assert reply.headers["content-type"] == served_as
    assert "x-evil" not in reply.headers


def test_a_large_file_is_streamed_or_copied_to_disk_in_little_memory(serve):
    app, seen = App("large"), {}

    @app.tool()
    def digests(file: Upload) -> list[str]:
        tracemalloc.start()
        with file.open() as stream, file.as_path() as path, path.open("rb") as copy:
            found = [hashlib.file_digest(each, "sha256").hexdigest() for each in (stream, copy)]
        seen.update(path=path, peak=tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return found

    client, content = serve(app), bytes(range(256)) * (100 * 2**12)
    client.call("digests", file=client.upload(b"", "loads the S3 client"))

    found = client.call("digests", file=client.upload(content, "100 MB.tar.gz")).data["result"]
    assert found == [hashlib.sha256(content).hexdigest()] * 2
    assert (seen["path"].name, seen["path"].exists()) == ("upload.tar.gz", False)
    assert seen["peak"] < 5_000_000


def test_a_call_takes_a_hundred_files_at_most(ada):
    refusal = ada.call("names", more=[f"upload_{number:032x}" for number in range(101)])

    assert code(refusal) == "too_large"


def test_only_those_who_may_use_a_tool_that_takes_a_file_can_upload_one(serve):
    app = App("guarded")

    @app.tool(groups=["finance"])
    def load(file: Upload) -> None: ...

    client = serve(app)
    assert code(client.call("begin-upload", name="a", size=1)) == code(client.call("request_upload")) == "forbidden"
    assert client.as_user("ada", groups=["finance"]).upload(b"x", "a")


def test_and_only_they_see_the_tools_for_that(serve):
    def load(file: Upload) -> None: ...

    def offered(*groups):
        return set(serve(app).as_user("ada", groups=groups).tools()) >= {"begin-upload", "request_upload"}

    app = App("guarded")
    app.add_tool(load, name="sales", groups=["sales"])
    app.add_tool(load, name="costs", groups=["finance"])
    assert (offered("sales"), offered("finance"), offered("interns")) == (True, True, False)
    app.add_tool(load, name="avatar")
    assert offered("interns")


def test_the_model_is_offered_no_page_for_a_tool_that_only_views_call(serve):
    app = App("hidden")

    @app.tool(visibility=["app"])
    def load(file: Upload) -> None: ...

    assert set(serve(app).tools()) == {"load", "begin-upload"}


def test_on_aws_the_form_goes_to_the_origin_that_views_may_reach(local_stack):
    with using_environment(local_stack.environment | {"AWS_ENDPOINT_URL": "", "AWS_REGION": "us-east-1"}):
        url = bucket.signed_form("lamplit-incoming/a", 1, 60)["url"]  # Signing sends nothing.

        assert url == f"{settings().bucket_origin}/" == f"https://{local_stack.name}.s3.us-east-1.amazonaws.com/"


def test_in_a_public_app_no_link_or_key_gives_the_id_away(serve):
    client = serve(reading(public=True))
    file = client.upload(b"anyone's", "a.txt")

    url = client.call("link", file=file).text
    reply = fetched(client, url)
    assert reply.content == b"anyone's"
    assert file.removeprefix("upload_")[:12] not in f"{url} {reply.url}"


def test_a_view_may_reach_the_bucket(ada, local_stack):
    csp = ada.read(ada.tools()["show_form"].meta["ui"]["resourceUri"]).meta["ui"]["csp"]

    bucket = local_stack.emulator.url
    assert csp == {"connectDomains": [bucket], "resourceDomains": ["https://mcp.example.com", bucket]}


def test_view_state_cannot_hold_an_upload():
    class Draft(BaseModel):
        files: list[Upload] = []

    with pytest.raises(ConfigurationError, match="Save it in a collection"):
        App("drafts").view("form.html", name="draft", state=Draft)(lambda: None)


def test_typescript_takes_an_id_and_gives_an_object(ada):
    types = declarations([ada.tools()["describe"]])

    assert "file: string;" in types
    assert "output: Upload;" in types
    assert "content_type: string;" in types


def test_an_app_without_uploads_neither_loads_nor_sweeps_them(serve):
    code = """if True:
        import sys, lamplit, pydantic
        app = lamplit.App("plain", public=True)
        app.collection("notes", pydantic.create_model("Note", text=str))
        app.tool(name="hello")(lambda: "hello")
        app.asgi()
        print(sorted(name.rpartition(".")[2] for name in sys.modules if name.startswith("lamplit.files.uploads.")))
    """
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded == "['config', 'service']\n"

    def calls_of_a_sweep(app):
        client = serve(app)
        with client.aws_calls() as calls:
            client.jobs.sweep()
        return len(calls)

    assert calls_of_a_sweep(reading()) - calls_of_a_sweep(App("plain")) == 1
