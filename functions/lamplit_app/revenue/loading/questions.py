"""What the loader asks when a file can be read in more than one way, and what it refuses when it cannot be read."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal[
    "encoding",  # a codec's name
    "sheet",
    "column",  # a heading or a number; "" for none; "-" leaves the sheet out
    "year",  # that of the first month, where month columns name none
    "date-order",  # dmy, mdy, ymd, my
    "decimal-mark",
    "credit",
    "scale",  # a power of ten
    "discount",
    "blank-date",
    "blank-region",  # a choice, or a name
    "blank-amount",
    "unreadable",
    "total",  # total, sale
    "file-total",
    "order-total",
    "status",
    "currency",  # an ISO 4217 code
    "replace",  # yes
    "complete",
]
Answers = Mapping[str, str]
"""A choice's value by question key. `skip-lines` may also name lines to leave out, as in `3,8-12`."""
Progress = Callable[[str, float], None]
"""Takes the name of a step and how much of it is done."""

Choices = Mapping[str, str]
"""A label by value."""

_ABOVE, _SKIP = {"above": "That of the row above"}, {"skip": "Leave these rows out"}
CHOICES: Mapping[Kind, Choices] = {
    "sheet": {"read": "Add its rows", "skip": "Leave it out"},
    "decimal-mark": {".": "The point", ",": "The comma"},
    "credit": {"positive": "Income, as in a revenue ledger", "negative": "A refund, as on a customer's account"},
    "scale": {"1000": "Thousands", "1000000": "Millions", "0.01": "Cents", "1": "Whole units, as they stand"},
    "discount": {
        "percent": "A percentage: 10 is 10%",
        "fraction": "A fraction: 0.1 is 10%",
        "amount": "An amount off the line",
        "ignore": "The price already has it",
    },
    "blank-date": _ABOVE | _SKIP,
    "blank-region": _ABOVE | _SKIP,
    "blank-amount": {"zero": "Zero"} | _SKIP,
    "unreadable": _SKIP,
    "file-total": {"rows": "The rows are right: load them"},
    "order-total": {"once": "Yes: count it once", "each": "No: each line has its own amount"},
    "status": {"skip": "Leave them out", "subtract": "Subtract them", "add": "Add them"},
    "complete": {"yes": "Yes: there were no other sales", "no": "No: more is to come"},
}
"""For the kinds whose choices do not depend on the file."""
ROWS_SHOWN = 5
_SCALES = ["0.001", "0.01", "0.1", *(str(10**power) for power in range(10))]
# These answers are about one file. The others are about a layout or a name, and hold for the next file too.
_FOR_ONE_FILE = {"year", "unreadable", "file-total", "currency", "replace", "complete"}
_FOR_ANY_LAYOUT = {"encoding", "sheet", "column"}
# An answer under the kind alone, as an option gives it, holds for each of its subjects.
_FOR_ANY_SUBJECT = {"encoding", "sheet", "year", "scale", "replace", "complete"}
_OPEN = {"encoding", "year", "scale", "blank-region"}


class LoadError(Exception):
    """Nothing was stored, and no answer would help. The message names the cause."""


class Choice(NamedTuple):
    value: str
    label: str


class Row(NamedTuple):
    sheet: str | None  # None in a text file
    line: int
    cells: Sequence[str]

    @property
    def place(self) -> str:
        return f"line {self.line}" if self.sheet is None else f"sheet {quoted(self.sheet)}, line {self.line}"

    @property
    def text(self) -> str:
        return quoted(" | ".join(cell.strip() for cell in self.cells if cell.strip()))


class Cited(NamedTuple):
    """The first of some rows, how many there are, and the headings above them."""

    rows: Sequence[Row] = ()
    row_count: int = 0
    headings: Sequence[str] = ()


@dataclass(frozen=True)
class Question:
    key: str
    kind: Kind
    text: str
    choices: Sequence[Choice]
    facts: Mapping[str, str]
    """The names and values that `text` mentions, for wording it in another language."""
    open: bool
    """Whether an answer may be other than one of the choices."""
    rows: Sequence[Row]
    row_count: int
    headings: Sequence[str]


@dataclass(frozen=True)
class Questions:
    questions: Sequence[Question]


class Unanswered(Exception):
    """Reading cannot go on until the questions so far are answered."""


class Doubts:
    """One reading's answers, open questions and notes.

    An answer that is given always holds. A remembered one counts only where its doubt comes up again, so it never
    overrules what a file says.
    """

    def __init__(self, answers: Answers, remembered: Answers) -> None:
        self.answers, self._remembered = answers, dict(remembered)
        self.skipped_lines = lines_named(answers.get("skip-lines", ""))
        self.layout = ""
        self.questions: dict[str, Question] = {}
        self.learned: dict[str, str] = {}
        self.notes: list[str] = []

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skipped_lines)

    def given(self, kind: Kind, subject: str | None = None) -> str | None:
        return self.answers.get(key_of(kind, subject), self.answers.get(kind) if kind in _FOR_ANY_SUBJECT else None)

    def known(self, kind: Kind, subject: str | None = None) -> str | None:
        given = self.given(kind, subject)
        return self._remembered.get(self._memory_key(kind, subject)) if given is None else given

    def learn(self, kind: Kind, answer: str, subject: str | None = None) -> None:
        if kind not in _FOR_ONE_FILE:
            self.learned[self._memory_key(kind, subject)] = answer

    def forget(self, kind: Kind, subject: str) -> None:
        """A remembered answer does not fit this file."""
        self._remembered.pop(self._memory_key(kind, subject), None)

    def settle(
        self,
        kind: Kind,
        text: str,
        cited: Cited,
        choices: Choices | None = None,
        subject: str | None = None,
        **facts: str,
    ) -> str | None:
        """Return the answer, or ask and return None.

        `text` names the facts in braces. `name` and `cell` are the file's own words, and `place` is the first row's.
        """
        facts = {"place": cited.rows[0].place, **facts} if cited.rows else facts
        text = text.format(**{name: quoted(fact) if name in ("name", "cell") else fact for name, fact in facts.items()})
        choices, answer = choices or CHOICES.get(kind, {}), self.known(kind, subject)
        if answer is None or not (answer in choices or (kind in _OPEN and answer.strip())):
            key, offered = key_of(kind, subject), [Choice(*choice) for choice in choices.items()]
            self.questions[key] = Question(key, kind, text, offered, facts, kind in _OPEN, *cited)
            return None
        if self.given(kind, subject) is None:
            self.notes.append(f"As answered before: {text} {choices.get(answer, answer)}.")
        self.learn(kind, answer, subject)
        return answer

    def _memory_key(self, kind: Kind, subject: str | None) -> str:
        return f"{'' if kind in _FOR_ANY_LAYOUT else self.layout}/{key_of(kind, subject)}"


def key_of(kind: Kind, subject: str | None) -> str:
    return kind if subject is None else f"{kind}:{subject}"


def quoted(text: str) -> str:
    """A cell for a message: short, and with nothing in it that a terminal would act on."""
    text = text.strip()
    return repr(text if len(text) <= 80 else text[:80] + "…")


def listed(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise LoadError(f"{quoted(name)} is not a text encoding.") from None
    return name


def checked_scale(text: str) -> str:
    if text not in _SCALES:
        raise LoadError(f"{quoted(text)} is not a power of ten from 0.001 to 1000000000.")
    return text


def lines_named(text: str) -> list[range]:
    spans = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part.strip()) for part in text.split(",")] if text else []
    lines = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0) for span in spans]
    if not all(lines):
        raise LoadError(f"{quoted(text)} is not a list of lines such as 3,8-12")
    return lines
