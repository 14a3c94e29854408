"""The fields of an event for which a subscriber can ask for one value only."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo

from lamplit.core.refusals import complaints, dotted
from lamplit.events import errors
from lamplit.storage.round_trip import first_withheld

Json = dict[str, Any]


class Filters:
    def __init__(self, event_model: type[BaseModel], names: Sequence[str]) -> None:
        self._fields = event_model.model_fields
        self._names = names
        arguments: dict[str, Any] = {}
        for name in names:
            field = self._fields[name]
            accepted = AliasChoices(*_names_of(name, field))
            optional = Field(
                None,
                validation_alias=accepted,
                serialization_alias=field.serialization_alias,
                description=field.description,
            )
            arguments[name] = (field.rebuild_annotation() | None, optional)
        self._model: type[BaseModel] = create_model("Filters", __config__=ConfigDict(extra="forbid"), **arguments)

    def schema(self) -> Json:
        return self._model.model_json_schema()

    def values_in(self, value: BaseModel) -> Json:
        values = self._model.model_construct(**{name: getattr(value, name) for name in self._names})
        return values.model_dump(mode="json", by_alias=True, warnings=False)

    def asked_for(self, arguments: Mapping[str, Any]) -> Json:
        """Spelled as `values_in` spells them. Models fill in null for what they do not care about."""
        try:
            asked = self._model.model_validate(arguments)
        except ValidationError as error:
            raise errors.invalid(f"Invalid arguments: {complaints(error)}") from None
        wanted = _as_json(asked)
        if (path := first_withheld(asked, wanted)) is not None:
            raise errors.invalid(f"Invalid arguments: {dotted(path)} is secret or excluded, so it cannot be compared.")
        for name in self._names:
            names = _names_of(name, field := self._fields[name])
            given = next((arguments[each] for each in names if each in arguments), None)
            if given is not None and self._is_converted_already(given, wanted, names[0], field.annotation):
                wanted[names[0]] = given
        return wanted

    def _is_converted_already(self, given: object, validated: Json, name: str, annotation: Any) -> bool:
        """A validator that tidies leaves its own result alone, unlike one that turns euros into cents.

        A flag has nothing to tidy.
        """
        with suppress(Exception):  # The app's validators may raise anything.
            if isinstance(_bare(annotation).validate_python(given), bool):
                return True
            once = {name: validated[name]}
            return _as_json(self._model.model_validate(once)) != once
        return False

    def knows(self, values: Json) -> bool:
        return values.keys() <= {each for name in self._names for each in _names_of(name, self._fields[name])}

    def match(self, wanted: Mapping[str, Any], held: Json, sent: Json) -> bool:
        """The subscription and the event may be from versions of the code with other filters, or other names for them.

        The model's own serializer can send a field in another form than it holds, and a subscriber may know either.
        """
        return all(self._holds(held, *each) or self._holds(sent, *each) for each in wanted.items())

    def _holds(self, values: Json, asked_as: str, wanted: object) -> bool:
        if asked_as in values and values[asked_as] == wanted:
            return True
        for name, field in self._fields.items():
            if asked_as in (names := _names_of(name, field)):
                found = next((values[each] for each in (asked_as, *names) if each in values), None)
                return _is_the_same(found, wanted, field.annotation)
        return False


def _as_json(filters: BaseModel) -> Json:
    return filters.model_dump(mode="json", by_alias=True, exclude_none=True)


def _names_of(name: str, field: FieldInfo) -> list[str]:
    """The one that it is sent under, and then those that it had before a rename."""
    choices = field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else []
    return [field.serialization_alias or name, *(each for each in choices if isinstance(each, str))]


def _is_the_same(found: object, wanted: object, annotation: Any) -> bool:
    """A decimal or a time has several spellings."""
    with suppress(Exception):  # One subscriber's filter must not end the delivery to all.
        return found == wanted or (parse := _bare(annotation).validate_python)(found) == parse(wanted)
    return False


@cache
def _bare(annotation: Any) -> TypeAdapter[Any]:
    """Without the validators in `Annotated`. They have run already, and may not take their own results."""
    return TypeAdapter(get_type_hints(SimpleNamespace(__annotations__={"it": annotation}))["it"])
