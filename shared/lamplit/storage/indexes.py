"""A collection's indexes: what each value's entries are, and which entries a query covers.

An entry is an item of the same table, written in the same transaction as its value. So declaring an index needs no
change to the stack, and a query never lags behind a write.
"""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, complaints
from lamplit.storage.ingredients import ingredients_of
from lamplit.storage.schemas import nodes_in
from lamplit.storage.sort_keys import AFTER_SEPARATOR, FIRST_VALUE, SEPARATOR, SortableField, sortable
from lamplit.storage.writes import Delete, Item, Put, Write

MAX_INDEXES = 8
UNREADABLE = "unreadable"
"""Stands for an index in the entries of a value that does not fit the model, so that a query can tell of it."""

_MAX_SORT_KEY_BYTES = 1024
_ORDERED_BYTES = 960
"""A longer position is cut short there, and a hash of the whole is put after it."""
_CHECK_LENGTH = 6
_TEXT_RULES = ("to_lower", "to_upper", "strip_whitespace")
_LAST_CHARACTER = "\U0010ffff"


@dataclass(frozen=True)
class Range:
    """Positions in an index, with both ends included."""

    prefix: str
    """The fields that all of them share."""
    first: str
    last: str

    @property
    def sort_keys(self) -> tuple[str, str]:
        """A little wider than the range if an end is so long that entries near it may have been cut short."""
        first, last = (_start_of(end, _ORDERED_BYTES - 8) for end in (self.first, self.last))
        return first, last if last == self.last else last + _LAST_CHARACTER

    def __contains__(self, position: str) -> bool:
        return self.first <= position <= self.last


@dataclass(frozen=True)
class Index:
    name: str
    fields: tuple[SortableField, ...]
    id: str
    """Changes with anything that would move the entries."""

    def position(self, key: str, value: BaseModel) -> str:
        return SEPARATOR.join(map(sortable, [*(getattr(value, field.name) for field in self.fields), key]))

    def range(self, equal: Sequence[object], start: object, end: object) -> Range:
        has_ends = start is not None or end is not None
        if len(equal) + has_ends > len(self.fields):
            names = ", ".join(field.name for field in self.fields)
            raise ConfigurationError(
                f"the index {self.name!r} is on {names}. Pass values for its first fields, and a range for the next."
            )
        try:
            prefix = "".join(field.equal_to(it) + SEPARATOR for field, it in zip(self.fields, equal, strict=False))
            if not has_ends:
                return Range(prefix, prefix + sortable(None), prefix + _LAST_CHARACTER)
            field = self.fields[len(equal)]
            first = FIRST_VALUE if start is None else field.bound(start, is_end=False)
            last = _LAST_CHARACTER if end is None else field.bound(end, is_end=True) + AFTER_SEPARATOR
        except ValidationError as error:
            raise Refusal(f"Cannot search by that {complaints(error)}", "invalid_arguments") from None
        return Range(prefix, prefix + first, prefix + last)


class Indexes:
    def __init__(self, collection: str, model: type[BaseModel], declared: Mapping[str, Sequence[str]]) -> None:
        if not isinstance(declared, Mapping) or len(declared) > MAX_INDEXES:
            raise ConfigurationError(
                f'indexes takes up to {MAX_INDEXES} names with their fields, as in {{"by_day": ("status", "day")}}.'
            )
        self._collection = collection
        self._by_name = {name: _declare(name, model, fields) for name, fields in declared.items()}
        self.signature = _digest(sorted(index.id for index in self._by_name.values())) if declared else None
        """Stands for the whole set. None when there are no indexes."""

    def __getitem__(self, name: str) -> Index:
        if name not in self._by_name:
            known = ", ".join(self._by_name) or "none"
            raise ConfigurationError(f"the collection {self._collection!r} has no index {name!r}. It has: {known}.")
        return self._by_name[name]

    def partition(self, owner: str, index_id: str) -> str:
        return f"index#{owner}#{self._collection}#{index_id}"

    def entries(self, key: str, value: BaseModel | None) -> str | None:
        """What a value's item notes about its entries, so that any later writer can remove them."""
        if self.signature is None:
            return None
        if value is None:
            return json.dumps([self.signature, {UNREADABLE: sort_key(sortable(key))}])
        entries = {index.id: sort_key(index.position(key, value)) for index in self._by_name.values()}
        return json.dumps([self.signature, entries], sort_keys=True)

    def are_ours(self, item: Item) -> bool:
        """Whether the item's entries are for this set of indexes."""
        return _parsed(item.get("entries"))[0] == self.signature

    def writes(self, owner: str, key: str, before: str | None, after: str | None) -> list[Write]:
        old, new = _parsed(before)[1].items(), _parsed(after)[1].items()
        return [
            *(Delete(self.partition(owner, index), sk) for index, sk in old - new),
            *(Put({"pk": self.partition(owner, index), "sk": sk, "key": key}) for index, sk in new - old),
        ]


def sort_key(position: str) -> str:
    start = _start_of(position)
    return position if start == position else start + _digest(position)


def cursor_at(sort_key: str, query: object) -> str:
    """It ends in a check: a cursor that was copied wrongly, or is another query's, would skip values unnoticed."""
    return base64.urlsafe_b64encode(sort_key.encode()).decode().rstrip("=") + _digest([sort_key, query])[:_CHECK_LENGTH]


def sort_key_in(cursor: str, query: object) -> str:
    with suppress(ValueError):
        sort_key = base64.urlsafe_b64decode(cursor[:-_CHECK_LENGTH] + "==").decode()
        if cursor == cursor_at(sort_key, query) and 0 < len(sort_key.encode()) <= _MAX_SORT_KEY_BYTES:
            return sort_key
    raise Refusal(
        "This is not a cursor from an earlier page of this search. Leave it out to start again.", "invalid_arguments"
    )


def has_entries(entries: str | None) -> str:
    """The condition that an item's entries are still these, given as `:entries`."""
    return "#entries = :entries" if entries else "attribute_not_exists(#entries)"


def _declare(name: str, model: type[BaseModel], names: Sequence[str]) -> Index:
    names = [names] if isinstance(names, str) else list(names)
    if not names or len(set(names)) < len(names):
        raise ConfigurationError(f'The index {name!r} needs one or more different fields, such as ("status", "day").')
    model.model_rebuild()
    fields = []
    for field_name in names:
        if field_name not in model.model_fields:
            known = ", ".join(model.model_fields)
            raise ConfigurationError(
                f"The index {name!r} names {field_name!r}, but {model.__name__} has only: {known}."
            )
        fields.append(SortableField(field_name, model.model_fields[field_name].rebuild_annotation()))
        if fields[-1].kind is None:
            raise ConfigurationError(
                f"The index {name!r} cannot sort {model.__name__}.{field_name}. An indexed field holds one of: text, "
                "a number, a bool, a date, a datetime, a timedelta, a UUID or an enum. It may also be None."
            )
    return Index(name, tuple(fields), _digest([name, [_how_it_is_read(model, field) for field in fields]]))


def _how_it_is_read(model: type[BaseModel], field: SortableField) -> object:
    """All that decides what a stored value's field reads as: a change to any of it may move the entries."""
    info, declared = model.model_fields[field.name], model.__pydantic_decorators__
    validators = [it.func for it in declared.field_validators.values() if {field.name, "*"} & {*it.info.fields}]
    validators += [it.func for it in declared.model_validators.values()]
    notes = [*info.metadata, *_notes_in(info.annotation)]
    validators += [note.func for note in notes if hasattr(note, "func")]
    validators += [model.model_post_init] if model.__pydantic_post_init__ else []
    nodes = nodes_in(model.__pydantic_core_schema__)
    classes = list(dict.fromkeys(node["cls"] for node in nodes if isinstance(node.get("cls"), type)))
    code = [repr(ingredients_of(validator, classes)) for validator in validators]
    text_rules = [rule for note in notes for rule in _TEXT_RULES if getattr(note, rule, None)]
    text_rules += [rule for rule in _TEXT_RULES if model.model_config.get(f"str_{rule}")]
    return field.name, str(field.kind), sortable(info.default), code, text_rules, repr(info.validation_alias)


def _notes_in(annotation: object) -> Iterator[Any]:
    """Pydantic lists only the outermost, which leaves out those of `Annotated[...] | None` and of an alias."""
    for part in [annotation.__value__] if hasattr(annotation, "__value__") else get_args(annotation):
        yield part
        yield from _notes_in(part)


def _parsed(entries: str | None) -> tuple[str | None, dict[str, str]]:
    signature, by_index = json.loads(entries) if entries else (None, {})
    return signature, by_index


def _start_of(position: str, size: int = _ORDERED_BYTES) -> str:
    return position.encode()[:size].decode(errors="ignore")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
