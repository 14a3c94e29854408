"""What the protocol's subscribe and unsubscribe do for the current caller."""

import json
import math
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count
from typing import Any

from anyio.to_thread import run_sync
from httpx2 import URL

from lamplit import clock
from lamplit.aws.encryption import Unreadable
from lamplit.core.caller import require_user
from lamplit.core.refusals import Refusal
from lamplit.events import callback, errors
from lamplit.events.errors import Kind, Rejection
from lamplit.events.event import MIN_TTL, Event
from lamplit.events.network import Failure, Network, Sender
from lamplit.events.subscriptions import Callback, Held, Key, Subscription, Subscriptions, Terms, Wish, digest
from lamplit.server.quotas import QuotaExceeded, RateLimit
from lamplit.storage import ConditionFailed, Table
from lamplit.storage.table import back_off

MAX_SUBSCRIPTIONS = 100
MAX_ARGUMENT_BYTES = 2000
VERIFICATIONS_AN_HOUR = 200

_SHORT_CLAIM_BYTES = 100


class Subscribing:
    def __init__(self, table: Table, network: Network, team_claims: Set[str]) -> None:
        self._subscriptions = Subscriptions(table)
        self._network = network
        self._team_claims = team_claims
        self._verifications = RateLimit(table, "callback verifications", VERIFICATIONS_AN_HOUR, "hour")

    async def subscribe(self, event: Event[Any], wish: Wish, secret: str, ttl_ms: int | None) -> Subscription:
        """Subscribing again refreshes."""
        try:
            audience = event.audience_of_caller()
        except Refusal:
            await self.unsubscribe(wish)  # Their token shows that what they had is no longer theirs.
            raise
        terms = self._terms(event, wish, audience)
        callback.check_secret(secret)

        held = await run_sync(self._held_with_room_for, wish.key)
        if all(each.terms.url_digest != terms.url_digest for each in held.subscriptions.values()):
            await self._verify(Callback(wish.url, secret), wish.key)
        asked = event.max_ttl if ttl_ms is None else _clamped(ttl_ms, event.max_ttl)
        subscription = Subscription(wish.key.id, terms, math.floor(clock.now() + asked.total_seconds()))
        return await run_sync(self._save, subscription, Callback(wish.url, secret), held)

    async def unsubscribe(self, wish: Wish) -> bool:
        return await run_sync(self._subscriptions.delete, wish.key)

    def _terms(self, event: Event[Any], wish: Wish, audience: str) -> Terms:
        callback.check_url(self._network, wish.url)
        if len(json.dumps(wish.arguments)) > MAX_ARGUMENT_BYTES:
            raise errors.invalid(f"The arguments of a subscription can take {MAX_ARGUMENT_BYTES:,} bytes at most.")
        user = require_user()
        teams = {name: value for name, value in user.claims.items() if self._may_name_a_team(name, value)}
        rights = user.model_dump(include={"issuer", "subject", "scopes", "groups"}) | {"claims": teams}
        return Terms(
            event=event.name,
            filters=event.filtering.asked_for(wish.arguments),
            user=user.model_validate(rights),
            audience=audience,
            since=clock.now(),
            host=URL(wish.url).host,
            url_digest=digest(user.key, wish.url),
        )

    def _may_name_a_team(self, claim: str, value: object) -> bool:
        """A deploy can start to share by a claim while the subscription lasts."""
        return claim in self._team_claims or len(json.dumps(value)) <= _SHORT_CLAIM_BYTES

    def _held_with_room_for(self, key: Key) -> Held:
        held = self._subscriptions.held_by(key.owner)
        if key.id not in held.subscriptions and len(held.subscriptions) >= MAX_SUBSCRIPTIONS:
            message = f"You have {MAX_SUBSCRIPTIONS} subscriptions, which is the limit. End one first."
            raise Rejection(Kind.EXHAUSTED, message, limit="subscriptions", max=MAX_SUBSCRIPTIONS)
        return held

    async def _verify(self, unverified: Callback, key: Key) -> None:
        try:
            await run_sync(self._verifications.spend)
            await callback.verify(Sender(self._network), unverified, key.id)
        except QuotaExceeded as error:
            raise Rejection(Kind.EXHAUSTED, str(error), limit="verifications", max=VERIFICATIONS_AN_HOUR) from None
        except Failure as failure:
            message = (
                f"The callback was not verified ({failure.reason}). It must be on the public internet, and echo the "
                "challenge at once, without a redirect."
            )
            raise Rejection(Kind.CALLBACK, message, reason=failure.reason) from None

    def _save(self, new: Subscription, target: Callback, held: Held) -> Subscription:
        attempts = count(1)
        while True:
            before = held.subscriptions.get(new.id)
            subscription = _refreshed(before, new, target) if before else new.leading_to(target)
            try:
                self._subscriptions.save(subscription, held)
            except ConditionFailed:
                back_off(next(attempts))
                held = self._held_with_room_for(new.key)
            else:
                return subscription


def _refreshed(before: Subscription, new: Subscription, target: Callback) -> Subscription:
    """In another team it starts afresh, and hears nothing from before."""
    since = before.terms.since if before.terms.audience == new.terms.audience else new.terms.since
    terms = new.terms.model_copy(update={"since": since})
    with suppress(Unreadable):  # If the stack's key was lost, the refresh mends it.
        target = before.callback().with_secret(target.secret)
    return replace(before, terms=terms, expires_at=new.expires_at).leading_to(target)


def _clamped(ttl_ms: int, longest: timedelta) -> timedelta:
    millisecond = timedelta(milliseconds=1)
    return min(max(ttl_ms, MIN_TTL // millisecond), longest // millisecond) * millisecond
