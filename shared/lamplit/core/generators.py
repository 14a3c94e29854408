"""A generator shares its reader's context, so a `with` block that it yields in stays open for that reader."""

import inspect
from opcode import opmap
from types import FrameType

_ENTERING = ("__enter__", "__aenter__", "enter_context", "enter_async_context")
_IS_A_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# The low bits of a RESUME instruction's argument say what it follows.
_WHAT_IT_FOLLOWS, _AN_AWAIT = 0b11, 3


def generator_entering(frame: FrameType | None) -> FrameType | None:
    """The generator whose `with` statement led to `frame`, if any. A `@contextmanager` is meant to stay open."""
    while frame and (frame.f_code.co_name in _ENTERING or _is_contextlibs(frame.f_back)):
        frame = frame.f_back
    return frame if frame and frame.f_code.co_flags & _IS_A_GENERATOR else None


def has_yielded(generator: FrameType) -> bool:
    """Whether it is paused at a `yield`, as opposed to running or awaiting."""
    if generator.f_back:
        return False
    rest = generator.f_code.co_code[generator.f_lasti :]
    resume = rest[::2].find(opmap["RESUME"])
    return resume >= 0 and rest[2 * resume + 1] & _WHAT_IT_FOLLOWS != _AN_AWAIT


def _is_contextlibs(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") == "contextlib"
