"""Acting for a user or a team that the app's own code names, where no token does."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from lamplit.core.caller import Caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.settings import settings
from lamplit.core.sharing import Team
from lamplit.core.user import User
from lamplit.core.work import Work, current_work


class _Block(Work):
    """Part of other work, with a caller of its own. It ends with its `with` block, or sooner with that work."""

    def __init__(self, whole: Work, caller: Caller) -> None:
        self._whole = whole
        self.caller = caller
        self.has_ended = False
        self._acts_for = (
            ("user", caller.user.key) if caller.user else ("team", repr(sorted(caller.team_claims.items())))
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def is_over(self) -> bool:
        return self.has_ended or self._whole.is_over()


@contextmanager
def acting_for(
    who: User | Team | str | None, claims: Mapping[str, Any] | None, groups: Iterable[str], scopes: Iterable[str]
) -> Iterator[None]:
    caller = _caller(who, dict(claims or {}), groups, scopes)
    whole = current_work.get() or Work()
    whole.refuse_if_over()
    caller.server_url = whole.caller.server_url if whole.caller else settings().public_url
    if whole.caller and whole.caller.user and caller.user and whole.caller.user.key == caller.user.key:
        caller.verified_at = whole.caller.verified_at  # Naming a job's own user must not renew their rights.
    with _Block(whole, caller):
        yield


def acts_for_another_user() -> bool:
    """Whether the caller here is a user who did not make the call or start the job, and does not get its result."""
    work = whole = current_work.get()
    while isinstance(whole, _Block):
        whole = whole._whole
    here, first = (each and each.caller and each.caller.user for each in (work, whole))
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
    if issuer := (settings().get("LAMPLIT_ISSUER") or "").strip():
        return issuer
    raise ConfigurationError("A user or a team is named within an issuer, and LAMPLIT_ISSUER is not set.")
