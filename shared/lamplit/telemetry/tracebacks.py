"""A traceback that is fit for the log. Exceptions often quote the value that caused them, which is the caller's."""

import json
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import parse_qsl, quote, quote_plus

from pydantic_core import from_json

from lamplit.aws.parameters import values_read

MAX_MESSAGE_LENGTH = 4_000
MAX_LENGTH = 32_000
"""CloudWatch splits a very long line, which is then no longer JSON, and so loses its metrics."""

_HIDDEN = "<hidden>"
# A shorter value gives little away, and would match ordinary words and numbers.
_SHORTEST = 4
# From this length a value cannot be part of a word by chance, so it is also hidden inside one, as in "/bot<token>".
_DISTINCTIVE = 12
# A longer value is known by its start, because it may be quoted only in part.
_LONGEST = 64
# Lower case turns the Turkish İ into an i and this mark. A pattern matches İ only without the mark.
_DOT_ABOVE = "\N{COMBINING DOT ABOVE}"
_PYDANTIC_INPUT = re.compile(r"(?<=input_value=).*?(?=, input_type=\w+\]$|\Z)", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(rf"""(?<!\w)(['"])(.{{{_SHORTEST},}}?)\1(?!\w)""")
_PART_OF_A_CREDENTIAL = re.compile(rf"[\w+/=~-]{{{_DISTINCTIVE},}}")
_FRAME = re.compile(r'[ |]*File "')
# These hold nothing of the caller's, and their values are words that a traceback needs, such as the tool's name.
_DESCRIBES_THE_REQUEST = re.compile(rb"accept.*|content-(type|length)|host|mcp-(method|name)|x-forwarded-(port|proto)")
_PART_OF_A_HEADER = re.compile(r'[^\s,;="]+')


@dataclass(frozen=True, slots=True)
class JsonText:
    """A private value that is parsed only if there is a traceback to clean."""

    text: str


def traceback_without(private: object, error: BaseException) -> str:
    """`error`'s traceback, with secrets, and the strings and numbers anywhere in `private`, out of its messages."""
    private = [private, *map(credential, values_read.copy())]
    values = {value for value in _spellings(private) if len(value) >= _SHORTEST}
    parts = traceback.format_exception(error)
    messages = "".join(part[:MAX_MESSAGE_LENGTH] for part in parts if not _FRAME.match(part)).lower()
    if "%" in messages or "+" in messages:
        values |= _likely_in_a_url(values, messages)
    spellings = {value.lower() for value in values}
    parts = [part if _FRAME.match(part) else _hide(spellings, part) for part in parts]
    return "".join(parts)[-MAX_LENGTH:].encode(errors="backslashreplace").decode().rstrip()


def credential(value: str) -> list[str]:
    """The forms in which an error may quote a key or a token: whole, in a URL, or one line or field of it."""
    return [value, *_in_a_url(value), *_PART_OF_A_CREDENTIAL.findall(value)]


def in_headers(headers: Iterable[Sequence[bytes]]) -> Iterator[str]:
    """Each value, whole and in parts, as in `Bearer TOKEN` or `t=1,v1=SIGNATURE`."""
    for name, value in headers:
        if not _DESCRIBES_THE_REQUEST.fullmatch(name):
            text = value.decode("latin-1")
            yield from (text, *_PART_OF_A_HEADER.findall(text))


def _in_a_url(value: str) -> list[str]:
    """An HTTP client's errors quote the URL. Its path and its query each escape other characters."""
    text = value.encode(errors="replace")
    return [quote_plus(text), *(quote(text, safe) for safe in ("", "/", "/:@!$&'()*+,;="))]


def _likely_in_a_url(values: set[str], messages: str) -> set[str]:
    """There can be many values and escaping is slow, so it is done only for those whose start is in `messages`."""
    starts = {value[:_SHORTEST] for value in values}
    found = {start for start in starts if any(each.lower() in messages for each in _in_a_url(start))}
    return {escaped for value in values if value[:_SHORTEST] in found for escaped in _in_a_url(value[:_LONGEST])}


def _hide(spellings: set[str], message: str) -> str:
    if len(message) > MAX_MESSAGE_LENGTH:
        message = f"{message[:MAX_MESSAGE_LENGTH]}...\n"
    message = _PYDANTIC_INPUT.sub(_HIDDEN, message)
    lowered = message.lower()
    for start in sorted({each[:_LONGEST] for each in spellings if each[:_LONGEST] in lowered}, key=len, reverse=True):
        message = re.sub(_pattern(start), _HIDDEN, message, flags=re.DOTALL | re.IGNORECASE)

    # Code often fails on a piece of a value, such as one cell of a row.
    everything = "\0".join(spellings)
    return _QUOTED.sub(lambda found: _HIDDEN if found[2].lower() in everything else found[0], message)


def _pattern(start: str) -> str:
    text = re.escape(start).replace(_DOT_ABOVE, f"{_DOT_ABOVE}?")
    if len(start) == _LONGEST:
        return rf"{text}.*(?=\n)"
    return text if len(start) >= _DISTINCTIVE else rf"(?<!\w){text}(?!\w)"


def _spellings(value: object) -> Iterator[str]:
    match value:
        case str():
            yield from (value, repr(value)[1:-1])
            if not (value.isascii() and value.isprintable()) or '"' in value:
                yield from (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
                yield repr(value.encode(errors="replace"))[2:-1]
                # A task group's traceback puts a margin before each line.
                yield from map(str.strip, value[:MAX_MESSAGE_LENGTH].splitlines())
            if value.lstrip().startswith(("{", "[")):  # Some clients send a model or a list as JSON text.
                with suppress(ValueError):
                    yield from _spellings(from_json(value.encode(errors="replace")))
        case int() | float() if not isinstance(value, bool):
            yield str(value)
        case JsonText():
            yield from _spellings(from_json(value.text))
        case partial():  # It is worked out only if there is a traceback to clean.
            yield from _spellings(value())
        case bytes() | bytearray():  # A request's body or query.
            try:
                parsed = from_json(value)
            except ValueError:
                text = value.decode(errors="replace")
                parsed = [text, *text.splitlines(), *(field for _, field in parse_qsl(text))]
            yield from _spellings(parsed)
        case Mapping():
            yield from _spellings([*value, *value.values()])
        case list() | tuple():
            for item in value:
                yield from _spellings(item)
