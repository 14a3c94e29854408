"""The tokens that a provider gave."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, Field

from lamplit import clock
from lamplit.core.work import current_work
from lamplit.telemetry.tracebacks import credential

_RENEW_EARLY_SECONDS = 60


class Tokens(BaseModel, frozen=True, hide_input_in_errors=True):
    access: str = Field(min_length=1, repr=False)
    refresh: str | None = Field(repr=False)
    expires_at: float | None
    """None if the provider did not say. Then only a 401 shows that it has expired."""
    renew_at: float | None
    given_to: str | None = None
    """A digest of what the secrets said about the client then."""

    @classmethod
    def from_reply(cls, reply: Mapping[str, Any], asked_at: float, given_to: str) -> Self:
        lifetime = float(reply.get("expires_in") or 0)
        expires_at = asked_at + lifetime if lifetime > 0 else None
        return cls(
            access=reply.get("access_token", ""),
            refresh=reply.get("refresh_token") or None,
            expires_at=expires_at,
            renew_at=expires_at and expires_at - min(_RENEW_EARLY_SECONDS, lifetime / 2),
            given_to=given_to,
        )

    def model_post_init(self, _: object) -> None:
        if work := current_work.get():
            hidden = [credential(token) for token in (self.access, self.refresh) if token]
            if hidden not in work.hidden_from_logs:  # A job may read its tokens for each of many requests.
                work.hidden_from_logs.append(hidden)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= clock.now()

    @property
    def may_work(self) -> bool:
        return bool(self.refresh) or not self.has_expired

    @property
    def is_due(self) -> bool:
        return self.renew_at is not None and self.renew_at <= clock.now()
