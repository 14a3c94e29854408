"""Carries the stored fields that the running code does not know over to the value that it writes.

Three forms are compared: `stored`; `known`, which is what the model makes of it; and `new`, about to be written.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from lamplit.storage.model_versions.codec import Codec, Model, Written
from lamplit.storage.model_versions.extra_fields import extras_in
from lamplit.storage.model_versions.json_data import (
    SET_ASIDE,
    Path,
    compact,
    containers,
    dump,
    files_in,
    in_order_of,
    refill,
)
from lamplit.storage.model_versions.matching import match
from lamplit.storage.model_versions.origins import Source, origins_in
from lamplit.storage.model_versions.renames import copies_in
from lamplit.storage.model_versions.snapshot import Snapshot
from lamplit.storage.round_trip import first_change

_REMOVED = object()
_FIELDS_TRIED_SINGLY = 200
"""Each try validates the whole value."""


class _Edit(NamedTuple):
    target: dict[str, Any]
    """An object inside `new`."""
    name: str
    value: Any


def with_unknown_fields(
    codec: Codec[Model], written: Written[Model], replaced: str | None, *, owner: str, key: str
) -> Written[Model]:
    """They come from the text that is `replaced`, and from wherever among `owner`'s values a part was read."""
    origins = origins_in(written.value, owner)
    whole = next((source for source, paths in origins.items() if paths.get(()) == ()), None)
    if whole is None and replaced:
        whole = Source(replaced, codec.model, owner)
    new, fields = Snapshot(written.value, written.text.under_own_names, codec.layout), []
    for source, paths in ({whole: {}, **origins} if whole else origins).items():
        its_codec = codec if source.model is codec.model else Codec(source.model)
        stored, read = its_codec.renames.under_own_names(source.text), its_codec.read(key, source.text)
        known = Snapshot(read, dump(read), its_codec.layout)
        if stored != known.data:
            pairs = match(known, new, paths, is_whole=source == whole, edited_in_place=codec.edited_in_place)
            removed = files_in(known.data).keys() - files_in(new.data).keys()
            for edits in _edits_by_field(stored, known, new, pairs):
                # The field that a file was converted from must not keep it once this write has removed it.
                is_converted = edits[0].name in codec.layout.names_read_besides_fields
                fields.append([it for it in edits if not (is_converted and removed & files_in(it.value).keys())])
    if not fields:
        return written
    # A field that a validator converts is known after all. Kept, it would undo this write at the next read.
    _apply(fields, is_harmless=lambda: _reads_as(codec, compact(new.data), written.value))
    if (text := compact(new.data)) == written.text.under_own_names:
        return written
    return replace(written, text=codec.write_as(text, written.value).text, has_unknown_fields=True)


def _edits_by_field(stored: Any, known: Snapshot, new: Snapshot, pairs: Mapping[Path, Path]) -> list[list[_Edit]]:
    """For each field of each class, its edits in all objects. One class may convert a field that another only keeps."""
    stored_parts = dict(containers(_lined_up(stored, known.data)))
    kept: dict[object, list[_Edit]] = defaultdict(list)
    set_aside: dict[object, list[_Edit]] = defaultdict(list)
    for now, before in pairs.items():
        if not (isinstance(target := new.parts[now], dict) and isinstance(original := stored_parts.get(before), dict)):
            continue
        read, kind = known.parts[before], new.kinds.get(now)
        unknown = _unknown_in(original, read, target)
        for name, value in unknown.items():
            kept[name, kind].append(_Edit(target, name, value))
        # Later code may have converted a missing field into an unknown one, as `set_aside_defaults` explains.
        if unknown or extras_in(read, known.kinds.get(before)):
            for name in _defaults_taken(original, known, before):
                if name in target and target[name] == read[name]:
                    set_aside[name, kind] += [
                        _Edit(target, name, _REMOVED),
                        _Edit(target, SET_ASIDE + name, target[name]),
                    ]
    return [*kept.values(), *set_aside.values()]


def _unknown_in(stored: dict[str, Any], known: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Those of one object. One that is only another name for a known field gets that field's new value."""
    names = [name for name in stored if name.removeprefix(SET_ASIDE) not in known and name not in new]
    copies = copies_in(stored) if names else {}
    return {
        name: next((new[it] for it in copies.get(name, ()) if it in known and it in new), stored[name])
        for name in names
    }


def _defaults_taken(stored: dict[str, Any], known: Snapshot, path: Path) -> Iterator[str]:
    """The fields of one object that were neither stored nor made by a validator."""
    read = known.parts[path]
    for name in read:
        if name not in stored and (
            SET_ASIDE + name in stored or name not in known.parts_without_defaults.get(path, read)
        ):
            yield name


def _lined_up(stored: Any, known: Any) -> Any:
    """`stored` with its lists in the order of `known`'s."""
    if stored == known:
        return stored
    if isinstance(stored, dict) and isinstance(known, dict):
        return {name: _lined_up(part, known.get(name.removeprefix(SET_ASIDE))) for name, part in stored.items()}
    if not (isinstance(stored, list) and isinstance(known, list) and all(isinstance(it, dict | list) for it in known)):
        return stored
    return [_lined_up(item, its_known) for item, its_known in zip(in_order_of(known, stored), known, strict=True)]


def _apply(fields: list[list[_Edit]], is_harmless: Callable[[], bool]) -> None:
    """All of them at once if that is harmless, or else each field that is."""

    def try_out(edits: list[_Edit]) -> bool:
        before = [(target, dict(target)) for target in {id(it.target): it.target for it in edits}.values()]
        for target, name, value in edits:
            if value is _REMOVED:
                target.pop(name, None)
            else:
                target[name] = value
        if is_harmless():
            return True
        for target, its_fields in before:
            refill(target, its_fields)
        return False

    if not try_out([edit for field in fields for edit in field]):
        for field in fields[:_FIELDS_TRIED_SINGLY]:
            try_out(field)


def _reads_as(codec: Codec[Model], text: str, value: Model) -> bool:
    try:
        return first_change(value, codec.parse(text)) is None
    except Exception:  # A validator may not expect this mix of older and newer fields.
        return False
