"""Acting for a user or a team that the app's own code names, where no token does."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType
from typing import Any, NoReturn

from lamplit.core.caller import Caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.generators import blocks_in_generators, generator_entering, refuse_if_lent
from lamplit.core.settings import settings
from lamplit.core.sharing import Team
from lamplit.core.user import User
from lamplit.core.work import PartOfWork, Work, current_work, refuse_a_stray_thread


class _Block(PartOfWork):
    """It ends with its `with` block at the latest."""

    def __init__(self, around: Work, caller: Caller, generator: FrameType | None) -> None:
        super().__init__(around, caller)
        if generator:
            blocks_in_generators[self] = generator
        self._acts_for = (
            ("user", caller.user.key) if caller.user else ("team", repr(sorted(caller.team_claims.items())))
        )

    def __exit__(self, *exc_info: object) -> None:
        blocks_in_generators.pop(self, None)
        with suppress(ValueError):  # Another thread or task resumed its generator, so there is nothing to reset here.
            super().__exit__(*exc_info)

    def refuse_if_over(self) -> None:
        super().refuse_if_over()
        refuse_if_lent(self)


class ActingFor(AbstractContextManager[None]):
    """Only for `with`. As a decorator it would end before an async function or a generator had begun."""

    def __init__(
        self,
        who: User | Team | str | None,
        claims: Mapping[str, Any] | None,
        groups: Iterable[str],
        scopes: Iterable[str],
    ) -> None:
        self._block = _acting_for(who, claims, groups, scopes)

    def __enter__(self) -> None:
        self._block.__enter__()

    def __exit__(self, *exc_info: Any) -> bool | None:
        return self._block.__exit__(*exc_info)

    def __call__(self, fn: object) -> NoReturn:
        raise TypeError("acting_for is not a decorator. Write `with app.acting_for(...):` inside the function.")


@contextmanager
def _acting_for(
    who: User | Team | str | None, claims: Mapping[str, Any] | None, groups: Iterable[str], scopes: Iterable[str]
) -> Iterator[None]:
    caller = _caller(who, dict(claims or {}), groups, scopes)
    around = current_work.get() or _work_of_its_own()
    around.refuse_if_over()
    first = around.whole.caller
    caller.server_url = first.server_url if first else settings().public_url
    if first and first.user and caller.user and first.user.key == caller.user.key:
        caller.verified_at = first.verified_at  # Naming a job's own user must not renew their rights.
    # Outside any work, its reader has no caller to lose. That lets a test's fixture yield in the block.
    generator = generator_entering(inspect.currentframe()) if current_work.get() else None
    try:
        with _Block(around, caller, generator):
            yield
    except Exception:
        around.hidden_from_logs.append(caller.personal_details)  # It is logged after the block.
        raise


def _work_of_its_own() -> Work:
    """For a script, a test or the lifespan."""
    refuse_a_stray_thread("act for anyone")
    return Work()


def acts_for_another_user() -> bool:
    """Whether the caller here is a user who did not make the call or start the job, and does not get its result."""
    work = current_work.get()
    here, first = (each and each.caller and each.caller.user for each in (work, work and work.whole))
    return bool(here and not (first and here.key == first.key))


def _caller(
    who: User | Team | str | None, claims: dict[str, Any], groups: Iterable[str], scopes: Iterable[str]
) -> Caller:
    if isinstance(groups, str) or isinstance(scopes, str):
        raise TypeError('scopes and groups are lists, such as groups=["finance"]')
    match who:
        case str() if who.strip():
            user = User(
                issuer=_issuer(), subject=who, claims=claims, groups=frozenset(groups), scopes=frozenset(scopes)
            )
            return Caller(user)
        case User() if not (claims or groups or scopes):
            return Caller(who)
        case Team() if not (claims or groups or scopes):
            return Caller(None, is_the_app=True, team_issuer=who.issuer, team_claims={who.claim: who.name})
        case None if claims and not (groups or scopes):
            return Caller(None, is_the_app=True, team_issuer=_issuer(), team_claims=claims)
    raise TypeError(
        "acting_for takes a User, a team from app.teams(), a user's subject with their claims, groups and scopes, "
        'or only the claims of a team, such as claims={"org_id": "acme"}.'
    )


def _issuer() -> str:
    if issuer := settings().issuer:
        return issuer
    raise ConfigurationError("A user or a team is named within an issuer, and LAMPLIT_ISSUER is not set.")
