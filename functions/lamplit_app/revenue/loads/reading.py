"""The worker's part: from an upload to questions or a preview. It needs the `loader` extra."""

from collections.abc import Mapping, Sequence

from lamplit import Job, Upload
from lamplit_app.revenue.loading.loader import prepare
from lamplit_app.revenue.loading.publish import Books
from lamplit_app.revenue.loading.questions import Question, Questions
from lamplit_app.revenue.loads.models import Changes, Doubt, FileRow, Option, QuarterChange, Reading

MOST_QUESTIONS = 100  # Any others come in the next round.
MOST_CELLS = 60
CELL_LENGTH = 80

_ASK = (
    "Put these questions to the user, with their rows, and do not guess. "
    "Then call read-sales-file with the same file and all the answers so far."
)
_CONFIRM = (
    "Nothing is stored yet. Show the user these changes and notes, and call publish-revenue with this job's id, "
    "which asks them to confirm. To answer any questions here first, read the file again."
)
_NOTHING = "These figures are loaded already, so there is nothing to publish."


def read_upload(books: Books, file: Upload, given: Mapping[str, str], job: Job, *, ask_again: bool) -> Reading:
    # Only the command gives leave to drop whatever is stored. Here it holds for the data that a question named.
    answers = {key: answer for key, answer in given.items() if key != "replace"}

    def progress(step: str, done: float) -> None:
        if step == "Writing":
            job.progress(0.8 + 0.2 * done, "Working out the changes")
        else:
            job.progress(0.8 * done, "Reading the file")

    result = prepare(books, file.read(), answers, progress, ask_again=ask_again)
    doubts = [_doubt(each) for each in result.questions[:MOST_QUESTIONS]]
    if isinstance(result, Questions):
        return Reading(next_step=_ASK, questions=doubts)
    quarters = [QuarterChange(**change._asdict()) for change in result.quarters]
    return Reading(
        next_step=_CONFIRM if result.id else _NOTHING,
        questions=doubts,
        changes=Changes(
            load_id=result.id,
            file_name=file.name,
            currency=result.currency,
            currency_before=result.currency_before,
            quarters=quarters,
        ),
        notes=[result.description, *result.notes],
    )


def _doubt(question: Question) -> Doubt:
    return Doubt(
        key=question.key,
        kind=question.kind,
        text=question.text,
        facts={name: fact if name == "losses" else _short(fact) for name, fact in question.facts.items()},
        choices=[Option(value=value, label=label) for value, label in question.choices],
        open=question.open,
        headings=_cells(question.headings),
        rows=[FileRow(sheet=row.sheet, line=row.line, cells=_cells(row.cells)) for row in question.rows],
        row_count=question.row_count,
    )


def _cells(cells: Sequence[str]) -> list[str]:
    return [_short(cell.strip()) for cell in cells[:MOST_CELLS]]


def _short(text: str) -> str:
    return text if len(text) <= CELL_LENGTH else text[:CELL_LENGTH] + "…"
