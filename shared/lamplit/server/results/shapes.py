"""What a declared type allows: a `Shape` for each annotation, and a `Record` for each class with fields."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from types import NoneType
from typing import Any, Literal, NotRequired, cast, get_args, get_origin

from pydantic import BaseModel, SecretStr, TypeAdapter
from typing_extensions import NoExtraItems, TypedDict, is_typeddict

from lamplit.server.results import hints
from lamplit.storage.schemas import nodes_in


class Shape:
    """What a value of any of these annotations may be. Its parts are read on first use, as a type can hold itself."""

    def __init__(self, *annotations: Any) -> None:
        options = [option for each in annotations for option in hints.options_of(each)]
        self.is_any = not options or Any in options or object in options
        self._options = [] if self.is_any else options
        self._classes = list(map(hints.class_named_by, self._options))
        records = (each for each in self._options if hints.is_a_record(hints.class_named_by(each)))
        self.records = [record_of_a_class(each) if isinstance(each, type) else Record(each) for each in records]
        classes = (cls for record in self.records for cls in record.classes)
        self.records_of = {cls: [it for it in self.records if cls in it.classes] for cls in classes}
        self.others = tuple(cls for cls in self._classes if not (hints.is_a_record(cls) or cls is NoneType))
        self.may_hold_records = any(map(hints.names_a_record, self._options))
        self.takes_items = bool(self._arguments(Iterable, but=Mapping))

    @cached_property
    def usual_models(self) -> set[type]:
        return {it.cls for it in self.records if dumps_as_usual(it.cls) and not it.loads_lazily}

    @cached_property
    def values(self) -> "Shape | None":
        """Those of a mapping with free keys. None if it allows no such mapping."""
        values = [each[1] if len(each) == 2 else Any for each in self._arguments(Mapping)]
        return Shape(*values) if values else None

    @cached_property
    def items(self) -> "Shape":
        return Shape(*(it for each in self._arguments(Iterable, but=Mapping) for it in each or [Any] if it is not ...))

    @cached_property
    def positions(self) -> "list[Shape]":
        """Those of a tuple of fixed length, if that is the only sequence it allows."""
        match self._arguments(Iterable, but=Mapping):
            case [only] if len(only) > 1 and ... not in only:
                return list(map(Shape, only))
        return []

    def surely_fit(self, items: list[Any]) -> bool:
        """The quick way, for rows that are all alike and have nothing to leave out."""
        if len(self.records) != 1 or (record := self.records[0]).nested:
            return False
        if (classes := set(map(type, items))) == {dict}:
            return not (record.may_mask or record.masked) and record.keys.keys() >= set().union(*items)
        return classes == {record.cls} and record.is_flat

    def may_be(self, value: object) -> bool:
        """It tells only text, numbers and None from each other and from the rest."""
        return self.is_any or _kind_of(type(value)) in map(_kind_of, self._classes)

    def rules_out(self, value: object) -> bool:
        """Whether it is a tag, and `value` is not one of its choices."""
        return not self.is_any and all(get_origin(it) is Literal and value not in get_args(it) for it in self._options)

    def _arguments(self, kind: type, but: Any = ()) -> list[tuple[Any, ...]]:
        return [
            hints.arguments_of(each)
            for each in self._options
            if (cls := hints.class_named_by(each)) in self.others
            and issubclass(cls, kind)
            and not issubclass(cls, (str, bytes, BaseModel, but))
        ]


class Record:
    def __init__(self, annotation: Any) -> None:
        self.cls: Any = hints.class_named_by(annotation)
        self._annotation = annotation
        self.is_pydantics = hasattr(self.cls, "__pydantic_serializer__")
        unparametrised = getattr(self.cls, "__pydantic_generic_metadata__", {}).get("origin")
        self.classes = {self.cls, unparametrised or self.cls}
        config = getattr(self.cls, "model_config", None) or getattr(self.cls, "__pydantic_config__", {})
        has_extra_items = getattr(self.cls, "__extra_items__", NoExtraItems) is not NoExtraItems
        self.allows_extra = config.get("extra") == "allow" or has_extra_items
        self.reads_attributes = bool(config.get("from_attributes"))

    @cached_property
    def fields(self) -> dict[str, Shape]:
        return {name: Shape(hint) for name, hint in self._hints.items()}

    @cached_property
    def _hints(self) -> dict[str, Any]:
        if issubclass(self.cls, BaseModel):
            self.cls.model_rebuild(raise_errors=False)  # It may not have been used yet.
        if self.is_pydantics:
            sent = {name: it.rebuild_annotation() for name, it in self._infos.items() if not it.exclude}
        elif dataclasses.is_dataclass(self.cls):
            known, fields = hints.of_fields(self.cls), dataclasses.fields(self.cls)
            sent = {it.name: known[it.name] for it in fields if not hints.is_excluded(known[it.name], it.default)}
        else:
            sent = {name: it for name, it in hints.of_fields(self.cls).items() if not hints.is_excluded(it)}
        return {name: hints.within(self._annotation, it) for name, it in sent.items()}

    @cached_property
    def is_flat(self) -> bool:
        """Whether an instance of exactly this class has nothing to leave out."""
        is_sent_whole = self.is_pydantics or not (self.masked or self.excludes_a_dataclass_field)
        return is_sent_whole and not (self.nested or self.loads_lazily)

    @property
    def excludes_a_dataclass_field(self) -> bool:
        return dataclasses.is_dataclass(self.cls) and len(self.fields) < len(dataclasses.fields(self.cls))

    @cached_property
    def serializer_methods(self) -> list[Any]:
        infos = (getattr(it, "decorator_info", None) for base in self.cls.__mro__ for it in vars(base).values())
        return [it for it in infos if hasattr(it, "when_used")]

    @cached_property
    def methods(self) -> type:
        """A base for a copy of a dataclass. It has the serializers and what they may use, but no validators."""
        members = {name: it for base in reversed(self.cls.__mro__) for name, it in vars(base).items()}
        kept = {
            name: it
            for name, it in members.items()
            if not (name.startswith("__") or name in {field.name for field in dataclasses.fields(self.cls)})
            and (not hasattr(it, "decorator_info") or it.decorator_info in self.serializer_methods)
        }
        return type("Methods", (), kept)

    @cached_property
    def masked(self) -> dict[str, Any]:
        """The hints of the fields whose masks pydantic would not apply, because the class is not its own."""
        own = {} if self.is_pydantics else {name: hints.without_validators(it) for name, it in self._hints.items()}
        named = {name for it in self.serializer_methods for name in getattr(it, "fields", "*")}
        if named and is_typeddict(self.cls):
            return own
        return {name: it for name, it in own.items() if {name, "*"} & named or hints.mentions(hints.MASKS, it)}

    @cached_property
    def masker(self) -> TypeAdapter[Any]:
        """It types only those fields, since pydantic may not know the others' types."""
        # A field such as `token: SecretStr = None` has nothing to mask.
        nullable = {name: hints.or_none(it) for name, it in self.masked.items() if not self.fields[name].may_be(None)}
        typed = self.masked | nullable
        kind = self._annotation if self.serializer_methods else cast(Any, TypedDict)("_", typed, total=False)
        if self.serializer_methods and dataclasses.is_dataclass(self.cls):
            # With the class itself, pydantic would run `__post_init__` again and skip a `field(init=False)`.
            sent = [it for it in dataclasses.fields(self.cls) if it.name in self.fields]
            fields = [(it.name, typed.get(it.name, Any), _with_the_default_of(it)) for it in sent]
            kind = dataclasses.make_dataclass("Masked", fields, bases=(self.methods,), kw_only=True)
        return TypeAdapter(kind | None, config={"arbitrary_types_allowed": True})  # A bare class takes no config.

    @cached_property
    def may_mask(self) -> bool:
        return any(map(may_mask, self._nodes))

    @cached_property
    def loads_lazily(self) -> bool:
        return any(map(loads_lazily, self._nodes))

    @cached_property
    def reads_other_keys(self) -> bool:
        return issubclass(self.cls, BaseModel) and (
            any(it.info.mode != "after" for it in self.cls.__pydantic_decorators__.model_validators.values())
            or any(it.validation_alias not in (None, it.alias) for it in self._infos.values())
        )

    @cached_property
    def nested(self) -> dict[str, Shape]:
        return {name: it for name, it in self.fields.items() if it.may_hold_records and not self._is_rewritten(name)}

    @cached_property
    def keys(self) -> dict[str, Shape]:
        """What a dict in its place may have."""
        computed = getattr(self.cls, "model_computed_fields", {})
        keys = {key: Shape() for name, it in computed.items() for key in (name, it.alias or name)}
        return keys | {key: shape for name, shape in self.fields.items() for key in self._names_of(name)}

    def lacking_in(self, value: Mapping[Any, Any]) -> list[str]:
        return [it for it in self.fields if value.keys().isdisjoint(self._names_of(it)) and it in self._required]

    def fit_of(self, value: Mapping[Any, Any]) -> tuple[bool, bool, int]:
        """Of a union's records, a dict stands for one of those for which this is greatest."""
        known = self.keys.keys() & value
        has_its_tag = not any(self.keys[key].rules_out(value[key]) for key in known)
        return has_its_tag, not self.lacking_in(value), len(value if self.allows_extra else known)

    def sent_as(self, name: str) -> str:
        return self._infos[name].serialization_alias or name

    @property
    def _nodes(self) -> Iterable[Any]:
        return nodes_in(self.cls.__pydantic_core_schema__) if self.is_pydantics and self.fields else ()

    @property
    def _infos(self) -> Any:
        return self.cls.__pydantic_fields__ if self.is_pydantics else {}

    def _names_of(self, name: str) -> list[str]:
        return [name, self.sent_as(name), self._infos[name].alias or name] if self._infos else [name]

    @cached_property
    def _required(self) -> list[str]:
        if self.is_pydantics:
            return [name for name in self.fields if self._infos[name].is_required()]
        if is_typeddict(self.cls):
            keys = self.cls.__required_keys__  # It misses a qualifier in a postponed annotation.
            return [name for name, it in self._hints.items() if name in keys and get_origin(it) is not NotRequired]
        fields = [self.cls.__dataclass_fields__[name] for name in self.fields]
        return [it.name for it in fields if it.default is it.default_factory is dataclasses.MISSING]

    def _is_rewritten(self, name: str) -> bool:
        """Then a serializer decides what is sent, and the field may lead back to its parent."""
        if not self.is_pydantics:
            return name in self.masked
        methods = self.cls.__pydantic_decorators__
        return (
            hints.mentions(hints.SERIALIZERS, self._infos[name].rebuild_annotation())
            or any(it.info.mode == "plain" for it in methods.model_serializers.values())
            or any({name, "*"} & set(it.info.fields) for it in methods.field_serializers.values())
        )


record_of_a_class = cache(Record)  # Or a tree's every branch would leave its own in memory.


def dumps_as_usual(cls: type) -> bool:
    """The SDK uses a model's own `model_dump` for the data, but not for the text."""
    return getattr(cls, "model_dump", None) is BaseModel.model_dump


def may_mask(node: Any) -> bool:
    """A secret or an app's serializer may. Pydantic's other ones, as for a URL, do not."""
    if not (function := node.get("serialization", {}).get("function")):
        return False
    module = getattr(function, "__module__", None) or ""
    return module == SecretStr.__module__ or not module.startswith("pydantic.")


def loads_lazily(node: Any) -> bool:
    """Whether it is a model whose fields are descriptors, as those of SQLModel's tables are, or the base of one."""
    return node["type"] == "model" and node["cls"] is not BaseModel and _has_a_table(node["cls"])


def _with_the_default_of(field: Any) -> Any:
    return cast(Any, dataclasses.field)(default=field.default, default_factory=field.default_factory)


def _has_a_table(cls: type[BaseModel]) -> bool:
    return any(name in vars(cls) for name in cls.model_fields) or any(map(_has_a_table, cls.__subclasses__()))


def _kind_of(cls: type) -> object:
    return next((kind for kind in (str, int | float, NoneType) if issubclass(cls, kind)), object)
