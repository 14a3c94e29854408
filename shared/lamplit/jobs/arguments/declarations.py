"""What the arguments' types declare, read from pydantic's own schema, and what a deploy has changed of that."""

import copy
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from inspect import unwrap
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator

from lamplit.jobs.arguments.snapshots import PLAIN, Path, digest_of, name_of, texts_in
from lamplit.storage.round_trip import first_change
from lamplit.storage.schemas import Schema, nodes_in

Place = tuple[str, ...]
"""Fields and classes in turn, such as `("order", "Order", "count")`."""

Facts = dict[Place, dict[str, Any]]
"""For each place: digests of its `type` and its validators' `code`, and what reads its JSON: `keys` and `readers`."""

choose_default: ContextVar[Callable[[Place, Any, list[str]], Any]] = ContextVar("lamplit.choose_default")
"""Gets a place, the default that was made for it, and the text in that which may be a key."""

_CLASSES = {"model", "dataclass", "typed-dict", "named-tuple", "enum"}
_NOT_ABOUT_TYPES = {"ref", "schema_ref", "name", "model_name", "dataclass_name", "cls_name", "validation_alias"}


class Declarations:
    def __init__(self, arguments: type[BaseModel]) -> None:
        schema: Schema = arguments.__pydantic_core_schema__
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}
        self._copies: dict[str, Schema] = {}
        self._fields: dict[Place, Schema] = {}
        self._validator_at = cache(self._make_validator)
        self._found = defaultdict[Place, dict[str, Any]](lambda: {"keys": [], "readers": [], "type": [], "code": []})
        self.classes: dict[str, type] = {}
        self.aliases = defaultdict[str, list[list[Any]]](list)
        """By a field's name, the paths in the JSON that it may be read from."""
        self.with_lazy_objects: set[str] = set()
        self.published: dict[Place, str] = {}
        """The text defaults that any caller can read in the tool's schema."""
        self.secret_fields: set[Place] = set()
        """The class and the name of each that has a secret's type."""
        copied = self._read(schema["schema"] if self._definitions else schema, ())
        whole: Any = {"type": "definitions", "schema": copied, "definitions": list(self._copies.values())}
        self.validator = SchemaValidator(whole, _use_prebuilt=False)  # Otherwise each model's own would be used.
        """As the model's own, except that each default goes through `choose_default`."""
        self.facts: Facts = {
            place: it | {"type": digest_of(it["type"]), "code": digest_of(it["code"])}
            for place, it in self._found.items()
            if place
        }

    def accepts(self, place: Place, value: Any) -> bool:
        """Whether a field's type takes this value as it is."""
        with suppress(Exception):
            return first_change(value, self._validator_at(place).validate_python(value, strict=True)) is None
        return False

    def _make_validator(self, place: Place) -> SchemaValidator:
        definitions = list(self._definitions.values())
        whole: Any = {"type": "definitions", "schema": self._fields[place]["schema"], "definitions": definitions}
        return SchemaValidator(whole)

    def _read(self, part: Any, place: Place) -> Any:
        """Notes what a part of the schema declares, and copies it."""
        if isinstance(part, list | tuple):
            return type(part)(self._read(it, place) for it in part)
        if not isinstance(part, dict):
            return part
        if not isinstance(part.get("type"), str):
            return {tag: self._read(it, place) for tag, it in part.items()}
        if part["type"] == "definition-ref":
            return self._follow(part, place)
        if place and part["type"] in _CLASSES and "cls" in part:
            self.classes[name_of(part["cls"])] = part["cls"]
            place = (*place, name_of(part["cls"]))
        self._note(part, place)
        place = (*place, "root") if part.get("root_model") else place
        inner = [key for key in part if key.endswith("schema") or key in {"choices", "steps"}]
        node = part | {key: self._read(part[key], place) for key in inner}
        node.pop("ref", None)
        if isinstance(fields := part.get("fields"), dict):
            node["fields"] = {name: self._read_field(it, (*place, name)) for name, it in fields.items()}
        elif part["type"] in {"dataclass-args", "named-tuple"}:
            node["fields"] = [self._read_field(it, (*place, it["name"])) for it in part["fields"]]
            for position, it in enumerate(part["fields"] if part["type"] == "named-tuple" else ()):
                self._found[*place, it["name"]]["keys"] = [[position, it["name"]]]
        if part["type"] == "default":
            node.pop("default", None)
            is_excluded = bool(self._fields.get(place, {}).get("serialization_exclude"))
            is_secret = place[-2:] in self.secret_fields
            node["default_factory"] = partial(_default, place, part, is_secret, is_excluded)
            if type(part.get("default")) is str and not (is_secret or is_excluded or part.get("validate_default")):
                self.published[place] = part["default"]
        return node

    def _read_field(self, field: Schema, place: Place) -> Any:
        alias = field.get("validation_alias", place[-1])
        paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
        self._fields[place], self._found[place]["keys"] = field, paths
        self.aliases[place[-1]] += [path for path in paths if path not in self.aliases[place[-1]]]
        return self._read(field, place)

    def _follow(self, reference: Schema, place: Place) -> Schema:
        """A shared type is read at each of its places, and a recursive one at its first place in each argument."""
        ref = reference["schema_ref"]
        name = f"{ref} in {place[:1] if self._is_recursive(ref) else place}"
        if name not in self._copies:
            self._copies[name] = {}
            self._copies[name] = self._read(self._definitions[ref], place) | {"ref": name}
        return {**reference, "schema_ref": name}

    def _is_recursive(self, ref: str) -> bool:
        reached, left = set[str](), [ref]
        while left:
            refs = {it["schema_ref"] for it in nodes_in(self._definitions[left.pop()]) if "schema_ref" in it}
            left += refs - reached
            reached |= refs
        return ref in reached

    def _note(self, node: Schema, place: Place) -> None:
        if node["type"] == "generator" and any("fields" in it or "schema_ref" in it for it in nodes_in(node)):
            self.with_lazy_objects.add(place[0])
        if "_serialize_secret" in getattr(node.get("serialization", {}).get("function"), "__name__", ""):
            self.secret_fields.add(place[-2:])  # Nothing else in the schema marks a `Secret[T]`.
        if node["type"] != "default":
            settings = [(key, it) for key, it in node.items() if type(it) in PLAIN and key not in _NOT_ABOUT_TYPES]
            choices = sorted(map(repr, node.get("expected") or node.get("members") or ()))
            self._found[place]["type"] += [settings, choices]
        function: Any = it.get("function") if isinstance(it := node.get("function"), dict) else it
        if node.get("post_init"):
            function = getattr(node["cls"], "model_post_init" if node["type"] == "model" else "__post_init__", None)
        is_the_apps = function and not str(getattr(function, "__module__", "")).startswith("pydantic")
        if is_the_apps and (code := getattr(unwrap(function), "__code__", None)):
            digest = digest_of([code.co_names, [it for it in code.co_consts if type(it) in PLAIN]])
            self._found[place]["code"].append(digest)
            if node["type"] in {"function-before", "function-wrap", "function-plain"}:  # It may read any key.
                self._found[place]["readers"].append(digest)


class Changes:
    """What differs between earlier declarations and today's. Another default is no such change."""

    def __init__(self, then: Facts, now: Facts) -> None:
        self.old_places: dict[Place, Place] = {(): ()}
        for place in now:
            if (holder := self.old_places.get(place[:-1])) is not None:
                self._pair(place, holder, then, now)
        pairs = [(old, then[old], now[place]) for place, old in self.old_places.items() if place]
        new, gone = now.keys() - self.old_places.keys(), then.keys() - set(self.old_places.values())
        self._retyped = {
            place for place, old in self.old_places.items() if place and then[old]["type"] != now[place]["type"]
        }
        unread = gone | {old for old, was, it in pairs if _reads_less(was, it)}
        self.renamed = {(old[-1], place[-1]) for place, old in self.old_places.items() if old[-1:] != place[-1:]}
        self.new_names = {place[-1] for place in new if not _is_a_class(place)}
        self.gone_names = {place[-1] for place in gone}
        self.unread_names = {name for place in unread for name in place}
        """The fields that may have lost what was sent for them, and those that hold them."""
        self.unread_arguments = {place[0] for place in unread}
        self.recoded_arguments = {old[0] for old, was, it in pairs if was["code"] != it["code"]}
        self.is_redeclared = list(then.items()) != list(now.items())  # The order of a union matters.

    def retyped_at(self, path: Path) -> list[Place]:
        """The field that a path ends in, if it has another type. A path has no classes, so a union gives several."""
        if not any(path[-1:] == self.old_places[it][-1:] for it in self._retyped):
            return []
        on_the_path = {
            place: len(old)
            for place, old in self.old_places.items()
            if not _is_a_class(old) and old[-1] == path[-1] and _is_within(old[::2], path)
        }
        return [it for it in self._retyped if it in on_the_path and on_the_path[it] == max(on_the_path.values())]

    def _pair(self, place: Place, holder: Place, then: Facts, now: Facts) -> None:
        """A renamed field has a key of the old one. A renamed class is where one has gone."""
        if (*holder, place[-1]) in then:
            self.old_places[place] = (*holder, place[-1])
            return
        for old in then:
            is_gone = old[:-1] == holder and (*place[:-1], old[-1]) not in now and old not in self.old_places.values()
            if is_gone and (_is_a_class(place) or any(key in now[place]["keys"] for key in then[old]["keys"])):
                self.old_places[place] = old
                return


def _reads_less(then: dict[str, Any], now: dict[str, Any]) -> bool:
    return any(each not in now[way] for way in ("keys", "readers") for each in then[way])


def _is_within(fields: Place, path: Path) -> bool:
    """A path also has positions, the keys of dicts, and each level of a recursive type."""
    steps = iter(path)
    return all(name in steps for name in fields)


def _is_a_class(place: Place) -> bool:
    return len(place) % 2 == 0


def _default(place: Place, node: Schema, is_secret: bool, is_excluded: bool, *data: object) -> Any:
    value, choose = _made(node, *data), choose_default.get(None)
    keys = texts_in(value) if is_secret or is_excluded else []
    if keys and not is_secret:  # Text that is new each time must be stored, or the runs would differ.
        again = set(texts_in(_made(node, *data)))
        keys = [it for it in keys if it in again]
    return choose(place, value, keys) if choose else value


def _made(node: Schema, *data: object) -> Any:
    if "default_factory" in node:
        return node["default_factory"](*data)
    try:
        hash(node["default"])
    except TypeError:  # Pydantic copies the same ones.
        return copy.deepcopy(node["default"])
    return node["default"]
