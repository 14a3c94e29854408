"""Fill in parameters by their type, and hide them from the schema that the SDK derives."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import anyio.to_thread
from mcp.server.mcpserver import Resolve
from pydantic.fields import FieldInfo

from lamplit.core.caller import current_user, require_user
from lamplit.core.errors import ConfigurationError
from lamplit.core.user import User
from lamplit.core.work import current_work
from lamplit.server.late_threads import measured
from lamplit.server.porting import refusing_fastmcp
from lamplit.server.sdk import is_async_callable
from lamplit.telemetry.calls import log_if_late

Providers = Mapping[Any, Callable[[], object]]

USER: Providers = {User: require_user, User | None: current_user}


def inject(
    fn: Callable[..., Any], providers: Providers, *, first: Callable[[], None] | None = None
) -> Callable[..., Any]:
    """`fn` without the parameters whose type has a provider. Each call asks the providers anew.

    `first` is called before `fn`, in a thread, and may refuse.
    A sync function also logs what it raises after it was cut off, which would otherwise be lost with its thread.
    """
    try:
        signature = inspect.signature(fn, eval_str=True)
    except NameError:  # A name that only type checkers import. Where that matters, the SDK says so.
        if first:
            raise
        return fn
    fn, parameters = refusing_fastmcp(fn), signature.parameters.values()
    injected = {each.name: provide for each in parameters if (provide := _provider(each, providers))}
    if not injected and not first and is_async_callable(fn):
        return fn
    kept = [each for each in parameters if each.name not in injected]
    # The SDK passes aliases as they are to a function that takes any keyword, as `call` does.
    names = {alias: each.name for each in kept if (alias := _alias(each))}

    def call(*args: Any, **arguments: Any) -> Any:
        named = {names.get(key, key): value for key, value in arguments.items()}
        try:
            result = fn(*args, **named, **{name: provide() for name, provide in injected.items()})
            return _worked_out(result) if isinstance(result, Iterator) else result
        except Exception as error:
            log_if_late(error)
            raise

    def call_sync(*args: Any, **arguments: Any) -> Any:
        if first:
            first()
        return measured(call, *args, **arguments)

    async def call_async(*args: Any, **arguments: Any) -> Any:
        if first:
            await anyio.to_thread.run_sync(first)
        return await call(*args, **arguments)

    async def call_decorated(*args: Any, **arguments: Any) -> Any:
        """A plain decorator around an async function may run the coroutine, or return it."""
        return await result_of(functools.partial(call_sync, *args, **arguments))

    call_plain = call_decorated if is_async_callable(inspect.unwrap(fn)) else call_sync
    wrapper: Any = functools.wraps(fn)(call_async if is_async_callable(fn) else call_plain)
    wrapper.__signature__ = signature.replace(parameters=kept)
    annotations = {each.name: each.annotation for each in kept} | {"return": signature.return_annotation}
    wrapper.__annotations__ = {name: kind for name, kind in annotations.items() if kind is not signature.empty}
    return wrapper  # type: ignore[no-any-return]


async def result_of(fn: Callable[[], Any]) -> Any:
    result = fn() if inspect.iscoroutinefunction(fn) else await anyio.to_thread.run_sync(fn)
    return await result if inspect.isawaitable(result) else result  # Also from a lambda that calls an async function.


def _worked_out(items: Iterator[object]) -> Iterator[object]:
    """A generator's body runs when it is read. Left until later, that would block the event loop."""
    work, read = current_work.get(), []
    for item in items:
        if work:
            work.refuse_if_over()  # It may be endless, and a thread cannot be cancelled.
        read.append(item)
    return iter(read)


def refuse_uninjected(fn: Callable[..., Any], instead: str) -> None:
    """For a `Tool` or `Prompt` that was built elsewhere, where a `User` parameter has become an argument."""
    parameters = inspect.signature(fn, eval_str=True).parameters.values()
    if any(_may_be_a_user(each.annotation) and not _is_resolved(each) for each in parameters):
        raise ConfigurationError(
            f"{getattr(fn, '__name__', fn)} takes a User, which its caller could then send. Declare it with {instead}."
        )


def _is_resolved(parameter: inspect.Parameter) -> bool:
    if any(isinstance(note, Resolve) for note in get_args(parameter.annotation)):
        return True
    if any(isinstance(note, Resolve) for note in _type_and_notes(parameter.annotation)):
        raise ConfigurationError(
            f"The SDK does not see a Resolve(...) inside a `type` alias, so a caller could send {parameter.name!r}. "
            "Define the alias with a plain assignment."
        )
    return False


def _provider(parameter: inspect.Parameter, providers: Providers) -> Callable[[], object] | None:
    if _is_resolved(parameter):
        return None
    kind, *_ = _type_and_notes(parameter.annotation)
    for provided, provide in providers.items():
        if kind == provided and parameter.kind is not parameter.POSITIONAL_ONLY:
            return provide
    if _may_be_a_user(kind):
        raise ConfigurationError(
            f"The parameter {parameter.name!r} cannot be filled in, and as an argument it would let a caller claim to "
            "be anyone. Declare it as `User` or `User | None`, and not as positional-only."
        )
    return None


def _may_be_a_user(annotation: Any) -> bool:
    kind, *_ = _type_and_notes(annotation)
    if get_origin(kind) in (Union, UnionType):
        return any(map(_may_be_a_user, get_args(kind)))
    return User in getattr(kind, "__mro__", ())


def _alias(parameter: inspect.Parameter) -> str | None:
    notes = (parameter.default, *_type_and_notes(parameter.annotation))
    return next((note.alias for note in notes if isinstance(note, FieldInfo) and note.alias), None)


def _type_and_notes(annotation: Any) -> tuple[Any, ...]:
    """A `type` statement's alias and a `NewType` count as what they stand for."""
    if get_origin(annotation) is Annotated:
        kind, *notes = get_args(annotation)
        return (*_type_and_notes(kind), *notes)
    with suppress(NameError):  # An alias is evaluated late, and may name what only type checkers import.
        if meant := getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None):
            return _type_and_notes(meant)
    return (annotation,)
