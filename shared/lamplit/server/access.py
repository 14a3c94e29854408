"""Who may use a tool, a resource or a prompt, and who sees it listed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from mcp.server.lowlevel.server import Server

from lamplit.core.caller import require_user
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work

Kind = Literal["tool", "resource", "prompt", "event"]

_NOBODY = "no group, because this server's groups= is empty"


class MissingScopes(Refusal):
    """Over HTTP this becomes a 403, on which the client signs in again for `scopes`."""

    def __init__(self, scopes: Sequence[str]) -> None:
        super().__init__(f"This needs a sign-in with these scopes: {' '.join(scopes)}.", "insufficient_scope")
        self.scopes = scopes


@dataclass(frozen=True)
class Access:
    scopes: Sequence[str] = ()
    """The caller's token needs all of these."""
    groups: Sequence[str] = ()
    """The caller needs to be in one of these."""

    def __post_init__(self) -> None:
        if isinstance(self.scopes, str | Iterator) or isinstance(self.groups, str | Iterator):
            raise TypeError('scopes and groups are lists, such as groups=["finance"]')

    def __bool__(self) -> bool:
        return bool(self.scopes or self.groups)

    def check(self) -> None:
        if refusal := self.refusal():
            raise refusal

    def refusal(self) -> Refusal | None:
        """Why the current caller is kept out, if they are."""
        if not self:
            return None
        user = require_user()
        if self.groups and user.groups.isdisjoint(self.groups):
            return Refusal(f"This is only for members of: {', '.join(self.groups)}.", "forbidden")
        return None if user.scopes.issuperset(self.scopes) else MissingScopes(self.scopes)


def admitted(groups: Sequence[str] | None) -> Sequence[str]:
    """The groups of an `Access`, given `groups=`. An empty list, as from a setting that is missing, admits nobody.

    It is not refused at once, because the build imports the app without its settings.
    """
    if groups is None:
        return ()
    return groups if any(groups) else [_NOBODY]


class Guards:
    """The access that each tool, resource and prompt requires. A resource is known by its URI or URI template."""

    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._required: dict[tuple[Kind, str], Access] = {}

    @property
    def scopes(self) -> list[str]:
        return sorted({scope for access in self._required.values() for scope in access.scopes})

    @property
    def groups(self) -> list[str]:
        return sorted({group for access in self._required.values() for group in access.groups} - {_NOBODY})

    def require(self, kind: Kind, name: str, access: Access) -> None:
        # The SDK keeps the first of two resources or prompts with one name, and only logs the second.
        if kind != "tool" and self._required.get((kind, name), access) != access:
            raise ConfigurationError(f"Two {kind}s are called {name!r}, with different guards. Rename one.")
        self._required[kind, name] = access
        if access:  # Replies now differ between users, so no cache that they share may keep one.
            hints = self._server.cache_hints
            hints.update({method: replace(hint, scope="private") for method, hint in hints.items()})

    def groups_of_any(self, kind: Kind, names: Sequence[str]) -> Access:
        """What admits whoever is in a group that one of these admits."""
        groups = [self._required[kind, name].groups for name in names]
        return Access(groups=sorted({group for each in groups for group in each}) if all(groups) else ())

    def scopes_of(self, kind: Kind, name: str) -> Sequence[str]:
        return self._required.get((kind, name), Access()).scopes

    def check(self, kind: Kind, name: str) -> None:
        if access := self._required.get((kind, name)):
            access.check()

    def is_listed(self, kind: Kind, name: str) -> bool:
        """What needs only a scope stays listed, because using it is what makes a client ask for that scope."""
        access, work = self._required.get((kind, name)), current_work.get()
        if not (access and access.groups and work):  # Outside a request it is the app's own tools that are looking.
            return True
        user = work.caller and work.caller.user
        return bool(user and not user.groups.isdisjoint(access.groups))
