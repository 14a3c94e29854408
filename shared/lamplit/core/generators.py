"""A generator has no context of its own: each of its steps runs in its reader's.

So a `with` block that it yields in stays open for that reader, and is lost if another thread or task resumes it.
"""

import inspect
import traceback
from opcode import opmap
from types import FrameType

from lamplit.core.errors import ConfigurationError
from lamplit.core.work import Work

blocks_in_generators: dict[Work, FrameType] = {}
"""Each `acting_for` block that a generator has open, and that generator."""

_ENTERING = ("__enter__", "__aenter__", "enter_context", "enter_async_context")
_IS_A_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# The low bits of a RESUME instruction's argument say what it follows.
_WHAT_IT_FOLLOWS, _AN_AWAIT = 0b11, 3


def generator_entering(frame: FrameType | None) -> FrameType | None:
    """The generator whose `with` statement led to `frame`, if any. A `@contextmanager` is meant to stay open."""
    while frame and (frame.f_code.co_name in _ENTERING or _is_contextlibs(frame.f_back)):
        frame = frame.f_back
    return frame if frame and frame.f_code.co_flags & _IS_A_GENERATOR else None


def refuse_if_lent(block: Work) -> None:
    if (generator := blocks_in_generators.get(block)) and _has_yielded(generator):
        raise _yields_in_a_block(generator, "the code that reads from it would act for that caller too")


def refuse_if_a_block_is_lost(work: Work) -> None:
    lost = [it for block, it in blocks_in_generators.copy().items() if _is_beside(work, block)]
    for frame, _ in traceback.walk_stack(inspect.currentframe()) if lost else ():
        if frame in lost:
            raise _yields_in_a_block(frame, "it lost that caller when another thread or task resumed it")


def _is_beside(work: Work, block: Work) -> bool:
    return work.whole is block.whole and not work.is_within(block)


def _yields_in_a_block(generator: FrameType, consequence: str) -> ConfigurationError:
    return ConfigurationError(
        f"{generator.f_code.co_name} yields inside `with app.acting_for(...)`, so {consequence}. "
        "Yield after the block, or make it a @contextmanager."
    )


def _has_yielded(generator: FrameType) -> bool:
    """Whether it is paused at a `yield`, as opposed to running or awaiting."""
    if generator.f_back:
        return False
    rest = generator.f_code.co_code[generator.f_lasti :]
    resume = rest[::2].find(opmap["RESUME"])
    return resume >= 0 and rest[2 * resume + 1] & _WHAT_IT_FOLLOWS != _AN_AWAIT


def _is_contextlibs(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") == "contextlib"
