"""Reads what an annotation says about records: models, dataclasses and typed dicts."""

import dataclasses
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Final, Literal, NotRequired, Required, Self, TypeVar, Union, get_args, get_origin

from mcp.server.mcpserver.resources import Resource
from mcp_types import ContentBlock, Result
from pydantic import BaseModel, PlainSerializer, RootModel, SecretStr, SerializeAsAny, TypeAdapter, WrapSerializer
from typing_extensions import NoExtraItems, ReadOnly, TypedDict, get_type_hints, is_typeddict

from lamplit.storage.schemas import nodes_in

_typed_dict: Any = TypedDict  # Type checkers take only literals as its fields.


class Shape:
    """What a value of any of these annotations may be. Its parts are read on first use, as a type can hold itself."""

    def __init__(self, *annotations: Any) -> None:
        options = [option for each in annotations for option in _options(each)]
        self.is_any = not options or Any in options or object in options
        self._options = [] if self.is_any else options
        self.records = [_record(each) for each in self._options if _is_a_record(_class_of(each))]
        classes = (cls for record in self.records for cls in record.classes)
        self.records_of = {cls: [it for it in self.records if cls in it.classes] for cls in classes}
        self.others = tuple(cls for cls in map(_class_of, self._options) if not (_is_a_record(cls) or cls is NoneType))
        self.may_hold_records = any(map(_names_a_record, self._options))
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
        return self.is_any or _kind_of(type(value)) in (_kind_of(_class_of(each)) for each in self._options)

    def rules_out(self, value: object) -> bool:
        """Whether it is a tag, and `value` is not one of its choices."""
        return bool(self._options) and all(
            get_origin(it) is Literal and value not in get_args(it) for it in self._options
        )

    def _arguments(self, kind: type, but: Any = ()) -> list[tuple[Any, ...]]:
        return [
            _arguments_of(each)
            for each in self._options
            if (cls := _class_of(each)) in self.others
            and issubclass(cls, kind)
            and not issubclass(cls, (str, bytes, BaseModel, but))
        ]


class Record:
    def __init__(self, annotation: Any) -> None:
        self.cls: Any = _class_of(annotation)
        self._annotation = annotation
        self._variables = dict(zip(getattr(self.cls, "__parameters__", ()), get_args(annotation), strict=False))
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
            hints = {name: it.rebuild_annotation() for name, it in self._infos.items() if not it.exclude}
        elif dataclasses.is_dataclass(self.cls):
            known = hints_of(self.cls)
            hints = {it.name: known[it.name] for it in dataclasses.fields(self.cls) if not _excludes(it.default)}
        else:
            hints = hints_of(self.cls)
        return {
            name: _with_self_as(self._annotation, _filled_in(hint, self._variables))
            for name, hint in hints.items()
            if not _is_excluded(hint)
        }

    @cached_property
    def is_flat(self) -> bool:
        """Whether an instance of exactly this class has nothing to leave out."""
        is_sent_whole = self.is_pydantics or not (self.masked or self.excludes_a_dataclass_field)
        return is_sent_whole and not (self.nested or self.loads_lazily)

    @property
    def excludes_a_dataclass_field(self) -> bool:
        return dataclasses.is_dataclass(self.cls) and len(self.fields) < len(dataclasses.fields(self.cls))

    @cached_property
    def has_serializer_methods(self) -> bool:
        members = (member for base in self.cls.__mro__ for member in vars(base).values())
        return any(hasattr(getattr(it, "decorator_info", None), "when_used") for it in members)

    @cached_property
    def masked(self) -> dict[str, Any]:
        """The hints of the fields whose masks pydantic would not apply, because the class is not its own."""
        hints = {} if self.is_pydantics else self._hints
        return {name: it for name, it in hints.items() if self.has_serializer_methods or _names(_is_a_mask, it)}

    @cached_property
    def masker(self) -> TypeAdapter[Any]:
        """For only those fields, since pydantic may not know the others' types. A method needs the whole class."""
        kind = self._annotation if self.has_serializer_methods else _typed_dict("Masked", self.masked, total=False)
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
            hints = hints_of(self.cls)  # `__required_keys__` misses a qualifier in a postponed annotation.
            return [
                it
                for it in self.fields
                if it in self.cls.__required_keys__ and get_origin(hints[it]) is not NotRequired
            ]
        fields = [self.cls.__dataclass_fields__[name] for name in self.fields]
        return [it.name for it in fields if it.default is it.default_factory is dataclasses.MISSING]

    def _is_rewritten(self, name: str) -> bool:
        """Then a serializer decides what is sent, and the field may lead back to its parent."""
        if not self.is_pydantics:
            return name in self.masked
        methods = self.cls.__pydantic_decorators__
        return (
            _names(_is_a_serializer, self._infos[name].rebuild_annotation())
            or any(it.info.mode == "plain" for it in methods.model_serializers.values())
            or any({name, "*"} & set(it.info.fields) for it in methods.field_serializers.values())
        )


def dumps_as_usual(cls: type) -> bool:
    """The SDK uses a model's own `model_dump` for the data, but not for the text."""
    return getattr(cls, "model_dump", None) is BaseModel.model_dump


record_of_a_class = cache(Record)


def _record(annotation: Any) -> Record:
    """A class has one, or a tree's every branch would leave its own in memory."""
    return record_of_a_class(annotation) if isinstance(annotation, type) else Record(annotation)


def _options(annotation: Any) -> Iterator[Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from [Any] if SerializeAsAny in map(type, parts) else _options(parts[0])
    elif origin in (Union, UnionType):
        yield from (option for each in parts for option in _options(each))
    elif meant := _meant_by(origin or annotation):
        variables = getattr(origin, "__type_params__", ())
        yield from _options(_filled_in(meant, dict(zip(variables, parts, strict=False))))
    elif origin in (Required, NotRequired, ReadOnly, Final, Awaitable, Coroutine) and parts:
        yield from _options(parts[-1])
    elif issubclass(_class_of(annotation), RootModel):
        yield from (annotation, *_options(annotation.model_fields["root"].annotation))
    else:
        yield Any if isinstance(annotation, TypeVar) else NoneType if annotation is None else annotation


def _arguments_of(option: Any) -> tuple[Any, ...]:
    is_a_named_tuple = issubclass(cls := _class_of(option), tuple) and hasattr(cls, "_fields")
    return tuple(hints_of(cls).values()) if is_a_named_tuple else get_args(option)


def _names_a_record(option: Any, around: tuple[Any, ...] = ()) -> bool:
    inside = (each for part in _arguments_of(option) for each in _options(part)) if option not in around else ()
    return _is_a_record(_class_of(option)) or any(_names_a_record(each, (*around, option)) for each in inside)


def _names(test: Callable[[Any], bool], hint: Any, around: tuple[Any, ...] = ()) -> bool:
    inside = () if hint is None or hint in around else (*get_args(hint), _meant_by(hint))
    return test(hint) or any(_names(test, each, (*around, hint)) for each in inside)


def _is_a_serializer(hint: Any) -> bool:
    return isinstance(hint, PlainSerializer | WrapSerializer)


def _is_a_mask(hint: Any) -> bool:
    return _is_a_serializer(hint) or hasattr(hint, "get_secret_value")


def may_mask(node: Any) -> bool:
    """A secret or an app's serializer may. Pydantic's other ones, as for a URL, do not."""
    if not (function := node.get("serialization", {}).get("function")):
        return False
    module = getattr(function, "__module__", None) or ""
    return module == SecretStr.__module__ or not module.startswith("pydantic.")


def loads_lazily(node: Any) -> bool:
    """Whether it is a model whose fields are descriptors, as those of SQLModel's tables are, or the base of one."""
    is_a_model = node["type"] == "model" and node["cls"] is not BaseModel
    classes = [node["cls"], *node["cls"].__subclasses__()] if is_a_model else []
    return any(name in vars(cls) for cls in classes for name in cls.model_fields)


def _is_excluded(hint: Any) -> bool:
    return get_origin(hint) is Annotated and any(map(_excludes, get_args(hint)[1:]))


def _excludes(note: object) -> bool:
    return getattr(note, "exclude", None) is True


def _meant_by(alias: Any) -> Any:
    """For a `type` statement or a `NewType`. The first is evaluated late, and may name what is not imported."""
    try:
        return getattr(alias, "__supertype__", None) or getattr(alias, "__value__", None)
    except NameError:
        return Any


def _filled_in(hint: Any, variables: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return variables.get(hint, Any)
    names = getattr(hint, "__parameters__", ()) if variables and get_origin(hint) else ()
    return hint[tuple(variables.get(each, Any) for each in names)] if names else hint


def _with_self_as(owner: Any, hint: Any) -> Any:
    if hint is Self:
        return owner
    parts = tuple(_with_self_as(owner, each) for each in get_args(hint))
    if parts == get_args(hint):
        return hint
    origin: Any = Union if isinstance(hint, UnionType) else get_origin(hint)
    return origin[parts if len(parts) > 1 else parts[0]]


def hints_of(cls: Any, known: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A field is `Any` if it names what only type checkers import."""
    names = dict(known or {})
    while True:
        try:
            return get_type_hints(cls, localns=names or None, include_extras=True)
        except NameError as error:
            if not error.name or error.name in names:
                raise
            names[error.name] = Any
        except (TypeError, AttributeError):
            return {name: Any for each in cls.__mro__ for name in getattr(each, "__annotations__", ())}


def _class_of(annotation: Any) -> type:
    cls = get_origin(annotation) or annotation
    return cls if isinstance(cls, type) else type(cls)


def _kind_of(cls: type) -> object:
    return next((kind for kind in (str, int | float, NoneType) if issubclass(cls, kind)), object)


def _is_a_record(cls: type) -> bool:
    if issubclass(cls, BaseModel):
        return cls is not BaseModel and not issubclass(cls, Result | Resource | ContentBlock)
    return dataclasses.is_dataclass(cls) or is_typeddict(cls)
