"""Writes to the table, described in plain values and turned into DynamoDB's request shapes.

In an expression, `#name` is the attribute of that name, `:name` comes from `values`, and `:now` is the clock.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lamplit import clock
from lamplit.core.errors import ConfigurationError

FORMAT = 1
"""The version of the stored format, stamped on every item."""

Item = dict[str, Any]
"""Attributes are str, int, bytes or bool. Anything richer is stored as JSON text, which keeps floats exact."""

ABSENT = "(attribute_not_exists(#pk) OR #expires_at <= :now)"
LIVE = "(attribute_exists(#pk) AND (attribute_not_exists(#expires_at) OR #expires_at > :now))"

_PLACEHOLDER = re.compile(r"[#:]\w+")
_NAMES_THE_FORMAT = re.compile(r"#format\b")
# What follows the attribute, up to the next action. Commas inside a function's brackets do not end it.
_NEW_EXPIRY = re.compile(
    r"(?<![\w:])#?expires_at\b\s*(?:=|(?=:))((?:\([^()]*\)|(?!\b(?i:SET|ADD|REMOVE|DELETE)\b)[^,()])*)"
)
_BUILDS_ON_THE_OLD_VALUE = re.compile(r"(?<![\w#:])(?i:ADD)\b|[+-]|\blist_append\b")
_COPIES_AN_ATTRIBUTE = re.compile(r"(?<![\w#])(#?\w+)\s*=(?!\s*(?::|if_not_exists\s*\(\s*\1\s*,))")

_FORMAT_IS_TAKEN = 'The attribute "format" holds the version of the stored format. Give yours another name.'
_EXPIRY_IS_A_TIME = 'The attribute "expires_at" is when the item is deleted, as an int of epoch seconds.'


@dataclass(frozen=True)
class Put:
    """Attributes that are None are left out."""

    item: Item
    condition: str | None = None
    values: Item = field(default_factory=dict)

    def request(self) -> Item:
        # An item that was read has the kit's own value there, and can be written back as it is.
        if (stamp := self.item.get("format")) is not None and (type(stamp) is not int or stamp != FORMAT):
            raise ConfigurationError(_FORMAT_IS_TAKEN)
        if self.item.get("expires_at") is not None and type(self.item["expires_at"]) is not int:
            raise ConfigurationError(_EXPIRY_IS_A_TIME)
        return {"Item": encode({**self.item, "format": FORMAT}), **_conditional(self.condition, self.values)}


@dataclass(frozen=True)
class Update:
    pk: str
    sk: str
    expression: str
    condition: str | None = None
    values: Item = field(default_factory=dict)

    @property
    def is_repeatable(self) -> bool:
        """Whether applying it twice is the same as applying it once."""
        return not (_BUILDS_ON_THE_OLD_VALUE.search(self.expression) or _COPIES_AN_ATTRIBUTE.search(self.expression))

    def request(self) -> Item:
        if _NAMES_THE_FORMAT.search(self.expression):
            raise ConfigurationError(_FORMAT_IS_TAKEN)
        for operand in _PLACEHOLDER.findall(" ".join(_NEW_EXPIRY.findall(self.expression))):
            value = self.values.get(operand[1:], self.values.get(operand))
            if operand not in (":now", "#expires_at") and (operand[0] == "#" or type(value) is not int):
                raise ConfigurationError(_EXPIRY_IS_A_TIME)
        # An update can create the item, so it stamps the format too.
        stamp = "SET #format = :format"
        stamped, found = re.subn(r"(?<![\w#:])(?i:SET)\b", f"{stamp},", self.expression, count=1)
        expression = stamped if found else f"{stamp} {self.expression}"
        values = {**self.values, "format": FORMAT}
        return key(self.pk, self.sk) | _conditional(self.condition, values, UpdateExpression=expression)


@dataclass(frozen=True)
class Delete:
    pk: str
    sk: str
    condition: str | None = None
    values: Item = field(default_factory=dict)

    def request(self) -> Item:
        return key(self.pk, self.sk) | _conditional(self.condition, self.values)


@dataclass(frozen=True)
class Check:
    """A condition on an item that a transaction does not change."""

    pk: str
    sk: str
    condition: str
    values: Item = field(default_factory=dict)

    def request(self) -> Item:
        return key(self.pk, self.sk) | _conditional(self.condition, self.values)


Write = Put | Update | Delete | Check


def key_of(write: Write) -> tuple[str, str]:
    return (write.item["pk"], write.item["sk"]) if isinstance(write, Put) else (write.pk, write.sk)


def key(pk: str, sk: str) -> Item:
    return {"Key": encode({"pk": pk, "sk": sk})}


def expressions(values: Item, **named: str) -> Item:
    """The expressions with exactly the placeholders they use: DynamoDB refuses spare ones."""
    used = {placeholder for text in named.values() for placeholder in _PLACEHOLDER.findall(text)}
    known = {"now": int(clock.now())} | {name.removeprefix(":"): value for name, value in values.items()}
    request = {
        **named,
        "ExpressionAttributeNames": {name: name[1:] for name in used if name[0] == "#"},
        "ExpressionAttributeValues": {name: _encode(known[name[1:]]) for name in used if name[0] == ":"},
    }
    return {name: part for name, part in request.items() if part}


def _conditional(condition: str | None, values: Item, **named: str) -> Item:
    if condition is None:
        return expressions(values, **named)
    request = expressions(values, ConditionExpression=condition, **named)
    return request | {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}


def encode(item: Item) -> Item:
    return {name: _encode(value) for name, value in item.items() if value is not None}


def decode(item: Mapping[str, Item]) -> Item:
    return {name: int(value) if kind == "N" else value for name, typed in item.items() for kind, value in typed.items()}


def _encode(value: object) -> Item:
    match value:
        case str():
            return {"S": value}
        case bool():
            return {"BOOL": value}
        case int():
            return {"N": str(value)}
        case bytes():
            return {"B": value}
    raise TypeError(f"An attribute is str, int, bytes or bool, not {type(value).__name__}. Store it as JSON text.")
