"""Gets one user's access token, and renews it when it is due."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from lamplit import aws, clock
from lamplit.connections.errors import GrantRefused, NotConnected, OtherUserNotConnected, ReplyLost, Unavailable
from lamplit.connections.grant import Grant
from lamplit.connections.provider import Provider
from lamplit.connections.records import Place
from lamplit.core.acting import acts_for_another_user
from lamplit.core.work import current_work, outside_work
from lamplit.storage.table import back_off

if TYPE_CHECKING:
    from lamplit.connections.oauth import OAuth

_WAIT_SECONDS = 12
# A reply that comes after the call was cut off may be lost with the instance, and the new refresh token with it.
_SECONDS_NEEDED = 3
# The reply must have time to arrive and be saved before another instance may take over.
_LEASE_NEEDED_SECONDS = 15
_SAVING_TRIES = 8


class Access:
    def __init__(self, provider: Provider, place: Place[Grant], oauth: Callable[[], OAuth]) -> None:
        self._provider = provider
        self._place = place
        self._oauth = oauth

    def grant(self) -> Grant | None:
        """None unless it suits the connection as that is declared now."""
        grant = self._place.read()
        return grant if grant and self._provider.accepts_grants_of(grant.provider) else None

    def working_grant(self, rejected: str | None, *, will_be_sent: bool = True) -> Grant:
        """A token that was refused, and cannot be renewed, is given again only to whoever will put it to the test."""
        attempt, give_up_at, has_lost_a_reply = 0, time.monotonic() + _WAIT_SECONDS, False
        while (grant := self.grant()) and (grant.is_alive or grant.may_come_back):
            tokens = grant.tokens
            if grant.has_lapsed and not (tokens.refresh or will_be_sent):
                break
            works = grant.is_alive and tokens.access != rejected and not tokens.has_expired
            if works and (not tokens.is_due or not tokens.refresh or grant.is_leased):
                return grant
            try:
                if time.monotonic() > give_up_at or _seconds_left() < _SECONDS_NEEDED:
                    raise Unavailable(self._provider)
                if not grant.is_leased and (renewed := self._renew(grant)):
                    return renewed
            except Unavailable as error:
                # Nobody has the new token then. A provider that takes the old one again may do so only for seconds.
                if isinstance(error, ReplyLost) and not has_lost_a_reply:
                    has_lost_a_reply = True
                elif works:
                    return grant
                else:
                    raise
            back_off(attempt := attempt + 1)
        raise (OtherUserNotConnected if acts_for_another_user() else NotConnected)(self._provider)

    def _renew(self, seen: Grant) -> Grant | None:
        """The grant with new tokens. None if it has changed in another way, and must be read again."""
        if not seen.tokens.refresh:
            self._place.change(seen, lambda it: it.revived(seen) if seen.has_lapsed else it.lapsed(seen))
            return None
        oauth, holder = self._oauth(), secrets.token_hex(8)  # What is slow or may fail comes before the lease.
        held = self._place.change(seen, lambda it: it.claimed(seen, holder))
        if not held or held.holder != holder:
            return None
        try:
            tokens = oauth.refresh(seen.tokens.refresh, before_sending=lambda: self._require_the_lease(held))
        except GrantRefused:
            self._settle(held, lambda it: it.lapsed(held))
            return None
        except Exception:
            self._settle(held, lambda it: it.released(held))
            raise
        saved = self._settle(held, lambda it: it.renewed(held, tokens))
        if saved is None:  # The user disconnected meanwhile, and could revoke only the tokens before these.
            oauth.revoke(tokens)
        return saved if saved and saved.tokens.access == tokens.access else None

    def _require_the_lease(self, held: Grant) -> None:
        """The instance may have been frozen since it took the lease."""
        if held.lease_until - clock.now() < _LEASE_NEEDED_SECONDS:
            raise Unavailable(self._provider)

    def _settle(self, held: Grant, step: Callable[[Grant], Grant]) -> Grant | None:
        """Goes on after the call has ended, and through faults: a new refresh token exists nowhere else."""
        with outside_work():
            for attempt in range(1, _SAVING_TRIES):
                try:
                    return self._place.change(held, step)
                except Exception as error:
                    if not aws.is_transient(error):
                        raise
                back_off(attempt)
            return self._place.change(held, step)


def _seconds_left() -> float:
    work = current_work.get()
    return work.seconds_left if work else _SECONDS_NEEDED
