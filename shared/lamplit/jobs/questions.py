"""Questions that a job asks its user, and their answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from mcp.server.elicitation import render_elicitation_schema
from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic_core import SchemaError, SchemaValidator, core_schema, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.jobs.record import Answer, Question, Record

# For a job's open questions, and again for all of its answers: both live in its record.
MAX_BYTES = 100_000


def look_up(job: Record, name: str, message: str, form: type[BaseModel]) -> BaseModel | Question | None:
    """The latest answer to the question `name` (None if it was declined), or else the question to ask.

    It is asked again if it has changed since it was answered, or if the form's validators reject the answer. Each time
    it gets a new key, because the Tasks extension never lets one be used twice.
    """
    schema = _schema_of(form)
    question, times_asked = Question(name, message, schema), 1
    while question.key in job.answers:
        times_asked += 1
        next_key, complaint, answer = f"{name}#{times_asked}", "", job.answers[question.key]
        # The first stored format did not note which question an answer was for.
        is_for_this_question = job.shown.get(question.key, question.digest) == question.digest
        try:
            value = None if answer is None else form.model_validate_json(to_json(answer))
        except ValidationError as error:
            complaint = f" ({error.errors()[0]['msg']})"
        else:
            if is_for_this_question and next_key not in job.answers:
                return value
        question = Question(next_key, message + complaint, schema)
    return question


def _schema_of(form: type[BaseModel]) -> dict[str, Any]:
    """A default from a factory is not shown, and each run would make its own. So unless it is empty, it is required."""
    try:
        schema = render_elicitation_schema(form)
    except TypeError as error:
        raise ConfigurationError(
            f"the form {form.__name__} can have only text, numbers, booleans and choices. "
            "For a file, give the job an Upload parameter."
        ) from error
    for name, field in form.model_fields.items():
        shown_as = next((each for each in _names_read(form, name) if each in schema["properties"]), None)
        if shown_as is None and field.validation_alias and name in schema["properties"]:
            raise ConfigurationError(
                f"the form {form.__name__} would show {name!r} and not read its answer. A form is flat, so remove "
                "the AliasPath."
            )
        has_factory = field.default_factory and not field.default_factory_takes_validated_data
        if has_factory and shown_as and field.get_default(call_default_factory=True):
            schema["required"] = [*schema.get("required", ()), shown_as]
    return schema


def _names_read(form: type[BaseModel], name: str) -> list[str]:
    alias, config = form.model_fields[name].validation_alias, form.model_config
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias or name]
    names = [each for each in choices if isinstance(each, str)]
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    return [*names, name] if by_name or config.get("validate_by_alias") is False else names


def check_size(questions: Sequence[Question]) -> None:
    if len(to_json(questions)) > MAX_BYTES:
        raise ValueError(f"A job's open questions can take {MAX_BYTES:,} bytes at most")


def check_answers(job: Record, answers: Mapping[str, Answer]) -> None:
    """Refuse an answer that does not fit its question, while the caller is still there to correct it."""
    if len(to_json({**job.answers, **answers})) > MAX_BYTES:
        raise Refusal(f"The answer is too long: all answers together can take {MAX_BYTES:,} bytes.", "too_large")
    for question in job.questions:
        if (answer := answers.get(question.key)) is not None:
            schema = question.schema
            if schema.get("properties", {}).keys() - answer.keys():
                # A misspelt name would be dropped, and the job would take that field's default for the user's word.
                schema = {"additionalProperties": False} | schema
            for error in _schema_checker()(schema).iter_errors(answer):
                problem = ": ".join([*map(str, error.path), error.message])
                raise Refusal(
                    f"The answer to {question.key!r} does not fit its schema: {problem:.200}", "invalid_arguments"
                )


@cache
def _schema_checker() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators  # Slow to import, and seldom needed.

    def check_pattern(_: object, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and _breaks(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    # Its own `multipleOf` finds 19.99 no multiple of 0.01, so that is left to the form.
    rules = {"pattern": check_pattern, "multipleOf": lambda *_: ()}
    return validators.extend(Draft202012Validator, rules)  # type: ignore[no-untyped-call]


def _breaks(pattern: str, text: str) -> bool:
    """By pydantic's engine. Python's own cannot read all of its patterns, and can take hours over a short text."""
    with suppress(SchemaError):  # The form uses Python's for this one, and checks it in the worker.
        return not SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(text)
    return False
