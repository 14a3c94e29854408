"""An app whose views show what the client knows."""

from itertools import count
from typing import Annotated, Literal

from mcp.server.apps import ResourceCsp, ResourcePermissions
from mcp_types import ToolAnnotations
from pydantic import BaseModel, Field

from lamplit import App, File, Job, Page, ToolError, User

app = App("probe")
READ_ONLY = ToolAnnotations(read_only_hint=True)
runs = count(1)


class Note(BaseModel):
    text: str
    reader: str


class Marks(BaseModel):
    colour: str = Field("black", max_length=20)
    size: int = 12
    tags: list[str] = []


class Name(BaseModel):
    name: str


@app.view("probe.html", state=Marks, summary=lambda note: f"A note: {note.text}", annotations=READ_ONLY)
def show_note(user: User, text: str = "hello", page: int = 1) -> Note:
    if text == "refuse":
        raise ToolError("No such note.")
    return Note(text=text, reader=user.subject)


@app.view("probe.html", summary=lambda note: "Done.")
def write_note() -> Note:
    return Note(text=f"run {next(runs)}", reader="")


@app.view("probe.html")
def stamp() -> str:
    return "Stamped."


class Blank(BaseModel):
    note: str | None = "not blank"


@app.view("blank.html", state=Blank, summary=lambda blank: "Blank.", annotations=READ_ONLY)
def show_blank() -> Blank:
    return Blank(note=None)


@app.view("viewport.html", annotations=READ_ONLY)
def fill_viewport() -> dict:
    return {"untyped": True}


@app.view(
    Page(
        "declared.html",
        csp=ResourceCsp(connect_domains=["http://127.0.0.1:*"]),
        permissions=ResourcePermissions(clipboard_write={}),
        prefers_border=False,
    ),
    annotations=READ_ONLY,
)
def reach_out() -> Name:
    return Name(name="declared")


@app.job(view="job.html")
def count_slowly(job: Job, wait: bool = False) -> File:
    job.progress(0.5)
    if wait:
        job.sleep(120)
    return File(b"1 2 3", "count.txt")


@app.job(asks=True)
def ask_name(job: Job) -> Name | None:
    return job.ask("who", "Who is it for?", Name)


@app.tool(visibility=["app"])
def paint(view_id: str, colour: str) -> Marks:
    marks = app.view_state("show_note", Marks)
    return marks.update(view_id, lambda state: state.model_copy(update={"colour": colour})).value


@app.tool()
def list_names() -> list[Name]:
    return [Name(name="Ada"), Name(name="Grace")]


@app.tool(visibility=["model"])
def for_the_model() -> str:
    return "secret"


@app.tool()
def order(
    item: Annotated[str, Field(description="What to order.")],
    amount: int | None = None,
    size: Literal["small", "large"] = "small",
    gift: bool = False,
    to: Name | None = None,
) -> str:
    return f"{item} {amount} {size} {gift} {to and to.name}"
