"""One try at connecting, from the link to the code that confirms it.

Anyone may be handed a link, so finishing it in a browser connects nothing. It gives that browser a code, and the grant
counts only once the user who asked has entered the code through their own signed-in assistant.
"""

from __future__ import annotations

import hmac
import re
import secrets

from pydantic import Field

from lamplit import clock
from lamplit.connections.grant import Grant
from lamplit.connections.provider import Provider
from lamplit.connections.records import Record
from lamplit.storage import Item

LINK_MINUTES = 15
CODE_MINUTES = 10
MAX_TRIES = 5

# No vowels or digits, so a code spells no word and no character looks like another.
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 8
_EXCHANGE_SECONDS = 30


class Link(Record, frozen=True):
    id: str = Field(repr=False)
    """The last part of its URL."""
    verifier: str = Field(default_factory=lambda: secrets.token_urlsafe(48), repr=False)
    nonce: str = Field(default_factory=lambda: secrets.token_hex(16), repr=False)
    """Goes in `state`, so that knowing the link is not enough to forge the provider's reply."""
    expires_at: float = Field(default_factory=lambda: clock.now() + 60 * LINK_MINUTES)
    browser: str | None = Field(default=None, repr=False)
    """The cookie of the only browser that may go on with it."""
    provider: Provider | None = None
    """As it was declared when the browser was last sent to it."""
    exchanger: str | None = None
    exchanging_until: float = 0
    problem: str | None = None
    grant: Grant | None = None
    code: str | None = Field(default=None, repr=False)
    tries: int = 0

    def in_the_clear(self) -> Item:
        return {"expires_at": int(self.expires_at)}

    @property
    def is_exchanging(self) -> bool:
        return clock.now() < self.exchanging_until

    @property
    def takes_a_code(self) -> bool:
        return self.code is not None and self.tries < MAX_TRIES

    def belongs_to(self, browser: str | None) -> bool:
        return is_same(self.browser, browser)

    def opened(self, browser: str, provider: Provider) -> Link:
        if not self.browser:
            return self.but(browser=browser, provider=provider, expires_at=clock.now() + 60 * LINK_MINUTES)
        return self.but(provider=provider) if self.belongs_to(browser) and self.provider != provider else self

    def exchanging(self, exchanger: str) -> Link:
        """A provider that sees an authorization code twice may revoke what it gave for the first."""
        if self.grant or self.is_exchanging:
            return self
        return self.but(exchanger=exchanger, exchanging_until=clock.now() + _EXCHANGE_SECONDS)

    def failed(self, problem: str) -> Link:
        return self if self.grant else self.but(problem=problem, exchanging_until=0)

    def authorized(self, grant: Grant) -> Link:
        if self.grant:
            return self
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        return self.but(grant=grant, code=code, exchanging_until=0, expires_at=clock.now() + 60 * CODE_MINUTES)

    def tried(self) -> Link:
        return self.but(tries=self.tries + 1)


def as_a_code(typed: str) -> str | None:
    """People change the case of a code, and add spaces, dashes or quotes."""
    letters = re.sub(r"[\W_]", "", typed).upper()
    return letters if len(letters) == _CODE_LENGTH else None


def is_same(secret: str | None, given: str | None) -> bool:
    return bool(secret and given and given.isascii() and hmac.compare_digest(secret, given))
