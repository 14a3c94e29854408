"""What a user has allowed, and each step of renewing its tokens as a function from one record to the next.

A provider that rotates refresh tokens takes a second use of one for theft, and ends the grant. So an instance renews
only under a lease. Each lease is a numbered turn, which orders the results of holders that come back late.
"""

from __future__ import annotations

import secrets

from pydantic import Field

from lamplit import clock
from lamplit.connections.provider import Provider
from lamplit.connections.records import Record
from lamplit.connections.tokens import Tokens
from lamplit.storage import Item

GRANTS = "connection"
"""The first part of a grant's `pk`."""
LEASE_SECONDS = 30
RETRY_LAPSED_SECONDS = 5 * 60


class Grant(Record, frozen=True):
    provider: Provider
    tokens: Tokens
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    account: str | None = None
    """The same for each grant of one account. None if the provider did not say whose it is."""
    connected_at: float = Field(default_factory=clock.now)
    has_lapsed: bool = False
    lapsed_at: float = 0
    turn: int = 0
    tokens_turn: int = 0
    """The turn that gave these tokens."""
    holder: str | None = None
    lease_until: float = 0

    def in_the_clear(self) -> Item:
        return {"scopes": " ".join(self.provider.scopes), "connected_at": int(self.connected_at)}

    @property
    def is_leased(self) -> bool:
        return clock.now() < self.lease_until

    @property
    def is_alive(self) -> bool:
        return not self.has_lapsed and self.tokens.may_work

    @property
    def may_come_back(self) -> bool:
        """Providers refuse a good token from a misconfigured client in the same words as a dead one."""
        return self.has_lapsed and self.tokens.may_work and clock.now() >= self.lapsed_at + RETRY_LAPSED_SECONDS

    def claimed(self, seen: Grant, holder: str) -> Grant:
        if self.revision != seen.revision:
            return self
        return self.but(turn=self.turn + 1, holder=holder, lease_until=clock.now() + LEASE_SECONDS)

    def renewed(self, held: Grant, tokens: Tokens) -> Grant:
        """Also after the lease has run out or the grant has lapsed: these may be the only tokens that still work."""
        if self._has_newer_tokens_than(held):
            return self
        return self.released(held).but(tokens=tokens, tokens_turn=held.turn, has_lapsed=False)

    def lapsed(self, held: Grant) -> Grant:
        """Only if the tokens that were refused are still its own."""
        if self.id != held.id or self.tokens_turn != held.tokens_turn:
            return self.released(held)
        return self.released(held).but(has_lapsed=True, lapsed_at=clock.now())

    def revived(self, seen: Grant) -> Grant:
        """Without a refresh token, only the next request can show whether it still works."""
        return self.but(has_lapsed=False) if self.revision == seen.revision else self

    def _has_newer_tokens_than(self, held: Grant) -> bool:
        return self.id != held.id or self.tokens_turn >= held.turn

    def released(self, held: Grant) -> Grant:
        return self.but(holder=None, lease_until=0) if self.holder and self.holder == held.holder else self
