"""DynamoDB deletes an expired item days late, and conditions and updates see it until then. An app's must not."""

import re
from dataclasses import replace
from typing import TypeVar

from lamplit import clock
from lamplit.storage.own_items import is_the_apps
from lamplit.storage.writes import Delete, Update, Write, key_of

AnyWrite = TypeVar("AnyWrite", bound=Write)

_HAS_EXPIRED = "#expires_at <= :expired_by"


def is_blind_to_expiry(write: Write) -> bool:
    """Whether it would take an expired item for a live one. Some of the kit's own are meant for such an item."""
    looks_at_the_item = isinstance(write, Update) or write.condition is not None
    says_nothing_of_it = "expires_at" not in (write.condition or "")
    return looks_at_the_item and says_nothing_of_it and is_the_apps(key_of(write)[0])


def unless_expired(write: AnyWrite) -> AnyWrite:
    if not is_blind_to_expiry(write):
        return write
    condition = " AND ".join([f"NOT {_HAS_EXPIRED}", *([_in_brackets(write.condition)] if write.condition else [])])
    return replace(write, condition=condition, values=write.values | {"expired_by": int(clock.now())})


def removal(write: Write) -> Delete:
    """Of the expired item that `write` has met."""
    return Delete(*key_of(write), _HAS_EXPIRED, {"expired_by": int(clock.now())})


def _in_brackets(condition: str) -> str:
    """Only if it has an OR outside any, since DynamoDB refuses brackets that it finds redundant."""
    starts = (found.start() for found in re.finditer(r"(?<![#:])\b(?i:OR)\b", condition))
    needs_them = any(condition.count("(", 0, start) == condition.count(")", 0, start) for start in starts)
    return f"({condition})" if needs_them else condition
