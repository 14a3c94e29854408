"""The `lamplit-revenue` command. Its options are answers to the loader's questions."""

import atexit
import gc
import io
import os
import shlex
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from lamplit_app.revenue.loading.currencies import CODES
from lamplit_app.revenue.loading.dates import ORDERS
from lamplit_app.revenue.loading.headings import FIELDS
from lamplit_app.revenue.loading.questions import (
    CHOICES,
    Choice,
    Kind,
    LoadError,
    Question,
    Questions,
    checked_encoding,
    checked_scale,
    lines_named,
)
from lamplit_app.revenue.names import fold
from lamplit_app.revenue.quarters import label_of

if TYPE_CHECKING:
    from lamplit_app.revenue.loading.loader import Preview
    from lamplit_app.revenue.loading.publish import Books

_TRIES = 10
# The option for a choice, where it is not `--KIND VALUE`.
_OPTIONS = {
    "column": "--{field}-column {value}",
    "column -": "--sheet, for each of the others",
    "sheet read": "--sheet {name}",
    "sheet skip": "--sheet, for each of the others",
    "blank-date above": "--fill-down",
    "blank-region above": "--fill-down, or --blank-region NAME to name one",
    "blank-amount zero": "--blank-is-zero",
    "total total": "--total-name {name}",
    "total sale": "--keep-name {name}",
    "status": "--status {name}={value}",
    "replace": "--replace",
    "complete yes": "--complete",
    "complete no": "",
} | dict.fromkeys(["unreadable", "file-total", "blank-date", "blank-region", "blank-amount"], "--skip-lines {lines}")


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A region's name must not fail a load that succeeded.
    gc.set_threshold(100_000)  # A load makes many objects and no cycles, and collecting often would double its time.
    atexit.register(gc.freeze)  # Python would otherwise search every module for cycles as it exits.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that a load never uses.
    try:
        if not (all(map(find_spec, ("numpy", "python_calamine", "xlrd")))):
            raise LoadError("Loading needs the `loader` extra: pip install 'lamplit[loader]'")
        from lamplit_app.revenue.loading.destination import books_named  # --help need not wait for it.

        is_new = args.data_dir and not args.data_dir.is_dir()
        with books_named(args) as books:
            report = args.run(books, args)
        if is_new:
            report.append(
                f"There was no folder {args.data_dir.resolve()}, so this made a new one. "
                f"Only `lamplit dev --data-dir {shlex.quote(str(args.data_dir))}` shows what is in it."
            )
        print(*report, sep="\n", flush=True)
    except LoadError as error:
        print(f"lamplit-revenue: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As after `| head`. The work is done, and Python must not try to flush again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def _load(books: "Books", args: Namespace) -> list[str]:
    from lamplit_app.revenue.loading.loader import prepare
    from lamplit_app.revenue.loading.publish import Outdated

    answers, progress = answers_of(args), _ProgressLines()
    try:
        file = args.file.read_bytes() if args.file.is_fifo() else args.file  # A pipe can be read only once.
        for _ in range(_TRIES):
            result = prepare(books, file, answers, progress, ask_again=args.ask_again)
            if isinstance(result, Questions):
                raise LoadError("\n".join(line for question in result.questions for line in asked(question)))
            try:
                if result.id and not args.dry_run:
                    books.publish(result.id)
            except Outdated:
                continue  # Another load came first. Start again from what it stored, checks included.
            return _report(result, args)
        raise LoadError("other loads keep changing the data. Try again when they have finished.")
    except LoadError as error:
        raise LoadError(f"{args.file.name}: {error}") from None


def _undo(books: "Books", _: Namespace) -> list[str]:
    if (load := books.last_load()) is None:
        raise LoadError("There is no load to undo. Only the last one can be undone, and only once.")
    books.undo(load.id)
    return ["Undid the last load."]


def _set_fiscal_year(books: "Books", args: Namespace) -> list[str]:
    from lamplit_app.revenue.store import set_fiscal_start

    set_fiscal_start(books.table, books.organisation, args.month)
    return [f"The fiscal year starts in month {args.month}.", *map(label_of, books.ledger().quarters[-4:])]


def _report(preview: "Preview", args: Namespace) -> list[str]:
    lines = [f"{args.file.name}: {preview.description}", *preview.notes]
    done = "Nothing was loaded. These quarters would total:" if args.dry_run else "Loaded. These quarters now total:"
    lines.append(done if preview.id else "Already loaded, so nothing changed:")
    for quarter, before, after, is_partial in preview.quarters:
        has_changed = before is not None and (before != after or preview.currency_before)
        remarks = [f"was {before:,f} {preview.currency_before or ''}".rstrip()] if has_changed else []
        remarks += ["incomplete"] * is_partial
        lines.append(f"  {label_of(quarter)}  {after:>20,f} {preview.currency or ''}  {', '.join(remarks)}".rstrip())
    lines += [f"{question.text} If so, load the file with --complete." for question in preview.questions]
    if preview.currency is None:
        lines.append("The file names no currency. To show one, load it with --currency CODE.")
    return lines


def asked(question: Question) -> list[str]:
    lines = [question.text, *(f"    {row.place}: {row.text}" for row in question.rows)]
    if question.row_count > len(question.rows):
        lines.append(f"    and {question.row_count - len(question.rows):,} more")
    facts = {name: shlex.quote(fact) if fact.isprintable() else repr(fact) for name, fact in question.facts.items()}
    facts["lines"] = ",".join(str(row.line) for row in question.rows) + ",…" * (question.row_count > len(question.rows))
    for value, label in question.choices or [Choice("YEAR", "The year")]:
        usual = _OPTIONS.get(question.kind, f"--{question.kind} {{value}}")
        option = _OPTIONS.get(f"{question.kind} {value}", usual)
        lines.append(
            f"  {label}: {option.format(value=shlex.quote(value) if value.isprintable() else 'NUMBER', **facts)}"
        )
    return lines


class _ProgressLines:
    """A line on standard error as each step starts, and then once a second."""

    def __init__(self) -> None:
        self._step, self._since = "", 0.0

    def __call__(self, step: str, done: float) -> None:
        if step != self._step or time.monotonic() - self._since >= 1:
            with suppress(BrokenPipeError):  # That nobody reads them is no reason to stop a load.
                print(f"{step}: {done:.0%}" if step == self._step else f"{step}...", file=sys.stderr)
            self._step, self._since = step, time.monotonic()


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="lamplit-revenue", description="Data for the revenue dashboard.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    about = "Replace the months that a sales export covers, all or nothing, and leave the others."
    load = commands.add_parser("load", help="load a sales export", description=about)
    undo = commands.add_parser("undo", help="take back the last load")
    fiscal = commands.add_parser("fiscal-year", help="set the month in which the fiscal year starts")
    fiscal.add_argument("month", type=int, choices=range(1, 13), metavar="MONTH", help="1 to 12")
    for command, run in ((load, _load), (undo, _undo), (fiscal, _set_fiscal_year)):
        command.set_defaults(run=run)
        where = command.add_argument_group("destination")
        one = where.add_mutually_exclusive_group(required=True)
        one.add_argument("--stack", metavar="NAME", help="a deployed stack, by the name given to sam deploy")
        one.add_argument("--data-dir", type=Path, metavar="DIR", help="a local data folder (lamplit dev uses .lamplit)")
        where.add_argument("--region", help="the stack's AWS region (default: that of your profile)")
        where.add_argument("--profile", help="default: AWS_PROFILE")
        where.add_argument("--organisation", type=lambda name: name or None, help="its value of the organisation claim")

    add = load.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV, XLSX, XLS or ODS: date, region, amount, maybe product")
    add("--replace", action="store_const", const="yes", help="allow dropping stored regions and days of those months")
    add("--complete", action="store_const", const="yes", help="the months are complete, however few days had sales")
    add("--dry-run", action="store_true", help="show what would change, and stop")
    add("--ask-again", action="store_true", help="do without the answers that earlier loads left")
    add = load.add_argument_group("reading", "Needed only when a load stops and asks for one.").add_argument
    for field in FIELDS[:7]:
        add(f"--{field}-column", dest=f"column:{field}", metavar="NAME", help=f"the {field} column's heading or number")
    add("--sheet", dest="sheets", action="append", default=[], metavar="NAME", help="read this sheet only; repeatable")
    add("--encoding", type=_checked(checked_encoding), help="of a text file, such as cp1252 (default: UTF-8)")
    add("--currency", type=_currency, metavar="CODE", help="such as EUR")
    add("--date-order", choices=ORDERS, type=str.lower, help="of day, month and year")
    add("--year", help="of the first month column, where the headings name none")
    add("--decimal-mark", choices=CHOICES["decimal-mark"], metavar="MARK", help=". or ,")
    add("--credit", choices=CHOICES["credit"], help="the sign of amounts marked CR; DR gets the other")
    add("--scale", type=_checked(checked_scale), metavar="N", help="multiply amounts: 1000, or 0.01 for cents")
    add("--discount", choices=CHOICES["discount"], help="beside quantity and price")
    add("--order-total", choices=CHOICES["order-total"], help="how to count an amount that an order's lines repeat")
    add("--fill-down", action="store_true", help="an empty date or region is that of the row above")
    add("--blank-region", metavar="NAME", help="the region of rows that have none")
    add("--blank-is-zero", dest="blank-amount", action="store_const", const="zero", help="an empty amount is zero")
    add = partial(add, action="append", default=[])
    add("--keep-name", metavar="NAME", help="a real name that reads like a total")
    add("--total-name", metavar="NAME", help="a name that is a total of others")
    add("--status", dest="statuses", type=_status, metavar="Failed=skip", help="or =subtract, or =add")
    add("--skip-lines", type=_checked(lines_named), metavar="3,8-12", help="leave these lines out")
    return top


def answers_of(args: Namespace) -> dict[str, str]:
    """An option that is stored under a question's key is its answer. The others answer for a name, or for several."""
    options = {name.replace("_", "-"): value for name, value in vars(args).items() if value is not None}
    return {
        **{key: value for key, value in options.items() if key.partition(":")[0] in get_args(Kind)},
        **({"blank-date": "above", "blank-region": "above"} if args.fill_down else {}),
        **({"sheet": "skip"} if args.sheets else {}),
        **{f"sheet:{fold(name)}": "read" for name in args.sheets},
        **{f"total:{fold(name)}": "sale" for name in args.keep_name},
        **{f"total:{fold(name)}": "total" for name in args.total_name},
        **{f"status:{fold(name)}": meaning for name, meaning in args.statuses},
        "skip-lines": ",".join(args.skip_lines),
    }


def _checked(check: Callable[[str], object]) -> Callable[[str], str]:
    """An option's type, which refuses at once what the loader would refuse later."""

    def checked(text: str) -> str:
        try:
            check(text)
        except LoadError as error:
            raise ArgumentTypeError(str(error)) from None
        return text

    return checked


def _currency(text: str) -> str:
    if text.upper() not in CODES:
        raise ArgumentTypeError(f"{text!r} is not an ISO 4217 code such as USD, EUR or TND")
    return text.upper()


def _status(text: str) -> tuple[str, str]:
    status, _, meaning = text.rpartition("=")
    if not status or meaning not in CHOICES["status"]:
        raise ArgumentTypeError(f"{text!r} is not a mark followed by =add, =skip or =subtract")
    return status, meaning


if __name__ == "__main__":
    sys.exit(main())
