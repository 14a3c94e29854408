"""Who the current call or job acts for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from lamplit.core.generators import blocks_in_generators, refuse_if_a_block_is_lost
from lamplit.core.refusals import Refusal
from lamplit.core.settings import settings
from lamplit.core.user import User
from lamplit.core.work import PartOfWork, Work, current_work, is_a_stray_thread

PUBLIC = "public"
"""The owner of everything that an app without sign-in stores."""
APP = "app"
"""The owner of a job that the app runs for nobody, such as a scheduled one."""


@dataclass(slots=True)
class Caller:
    user: User | None
    """None in an app without sign-in."""
    server_url: str | None = None
    """Where they reach the server, and so where their links lead."""
    verified_at: float | None = None
    """In a job, when the user last showed a token. None in a call, where they just have."""
    missing_scopes: Sequence[str] = ()
    """The scopes that the call was refused for, which the client can sign in again to get."""
    is_the_app: bool = False
    """The app's own code, acting for no user. It has no private data."""
    team_issuer: str = ""
    team_claims: Mapping[str, Any] = field(default_factory=dict)
    """What names the team that the app acts for, in place of a user's claims."""

    @property
    def owner(self) -> str:
        """What their data is stored under."""
        if self.is_the_app:
            raise _for_no_user()
        return self.user.key if self.user else PUBLIC

    @property
    def personal_details(self) -> list[object]:
        """What is known of the user besides their subject, which is all that the log may have."""
        if not (user := self.user):
            return []
        return [each for each in (user.email, user.name, *user.claims.values()) if each != user.subject]


def current_caller() -> Caller:
    if caller := _caller_if_any():
        return caller
    raise Refusal(
        "Nobody is calling here. There is no caller outside a call or a job, in a custom route of an app with sign-in, "
        "or in a thread that was started without one. A route can name one with app.acting_for. "
        "To carry the caller into a thread, start it with "
        "asyncio.to_thread, anyio.to_thread.run_sync or contextvars.copy_context().run.",
        "no_caller",
    )


def current_user() -> User | None:
    """None without sign-in, and outside a call or a job.

    Raises `ToolError` once that call or job has ended, and in a thread that was started without its signed-in caller.
    """
    needs_one = isinstance(current_work.get(), PartOfWork) or (is_a_stray_thread() and settings().issuer)
    caller = current_caller() if needs_one else _caller_if_any()
    return caller.user if caller else None


def require_user() -> User:
    caller = current_caller()
    if caller.user:
        return caller.user
    if caller.is_the_app:
        raise _for_no_user()
    raise Refusal("This needs a signed-in user, and this server has no sign-in.", "no_user")


@contextmanager
def acting_as(user: User | None) -> Iterator[None]:
    """Work with no time limit, for code that no request started."""
    with Work() as work:
        work.caller = Caller(user)
        yield


def _for_no_user() -> Refusal:
    return Refusal("This belongs to a user or a team. Say which, in a `with app.acting_for(...)` block.", "no_caller")


def _caller_if_any() -> Caller | None:
    if (work := current_work.get()) is None:
        return None
    work.refuse_if_over()
    if blocks_in_generators:
        refuse_if_a_block_is_lost(work)
    return work.caller
