"""Where another service's OAuth endpoints are, and how this server is known to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Required, Self, TypedDict, get_args
from urllib.parse import urlsplit

from lamplit.aws.secrets import Secrets
from lamplit.core.errors import ConfigurationError

ClientAuth = Literal["basic", "post", "none"]

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_PORTS = {"http": 80, "https": 443}


class ConnectionOptions(TypedDict, total=False):
    authorize_url: Required[str]
    """A query on it is kept, for a provider's own parameters such as `access_type=offline`."""
    token_url: Required[str]
    revoke_url: str | None
    api_urls: Sequence[str]
    """Where else `auth` may send a token, such as "https://api.example.com" or "https://*.example.com"."""
    scopes: Sequence[str]
    title: str
    """What users call the service. By default the connection's name."""
    client_id: str | None
    """By default the secret `<name>.client_id`."""
    client_auth: ClientAuth
    """How the secret `<name>.client_secret` is sent. "none" is for a client that has none."""


@dataclass(frozen=True)
class Provider:
    """Each grant keeps a copy, so that an erase can revoke it without the app's code."""

    name: str
    title: str
    authorize_url: str
    token_url: str
    revoke_url: str | None = None
    scopes: tuple[str, ...] = ()
    client_id: str | None = None
    client_auth: ClientAuth = "basic"
    api_urls: tuple[str, ...] = ()

    @classmethod
    def declared(cls, name: str, options: ConnectionOptions) -> Self:
        lists = {"scopes": options.get("scopes", ()), "api_urls": options.get("api_urls", ())}
        for option, given in lists.items():
            if isinstance(given, str):
                raise TypeError(f"{option} is a list, such as {option}=[{given!r}]")
            lists[option] = tuple(given)
        return cls(name, **{"title": name, **options, **lists})  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ConfigurationError(f"A connection has a short lowercase name such as 'crm', not {self.name!r}.")
        if self.client_auth not in get_args(ClientAuth):
            raise ConfigurationError(f"client_auth is basic, post or none, not {self.client_auth!r}.")
        for url in (self.authorize_url, self.token_url, *self.api_urls, *filter(None, [self.revoke_url])):
            if not _is_secure(url):
                raise ConfigurationError(f"The URLs of {self.name} must be https://, or on loopback. Not {url!r}.")

    def credentials(self, secrets: Secrets) -> tuple[str, str | None]:
        """The client's id and secret."""
        client_id = self.client_id or secrets.get(f"{self.name}.client_id")
        return client_id, None if self.client_auth == "none" else secrets.get(f"{self.name}.client_secret")

    def serves(self, scheme: str, host: str, port: int | None) -> bool:
        """A neighbouring host does not count unless it is declared, since many services rent those to anyone."""
        return any(
            (own.scheme, own.port or _PORTS[own.scheme]) == (scheme, port or _PORTS.get(scheme))
            and _covers(own.hostname or "", host)
            for own in map(urlsplit, (self.authorize_url, self.token_url, *self.api_urls))
        )

    def has_the_host_of(self, earlier: "Provider") -> bool:
        return urlsplit(self.token_url).hostname == urlsplit(earlier.token_url).hostname

    def accepts_grants_of(self, earlier: "Provider") -> bool:
        """After a deploy, a grant may lack a scope, or be from another host, which its tokens must not leave."""
        return self.has_the_host_of(earlier) and set(self.scopes) <= set(earlier.scopes)


def _covers(pattern: str, host: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


def _is_secure(url: str) -> bool:
    parts = urlsplit(url)
    return parts.hostname in _LOOPBACK if parts.scheme == "http" else parts.scheme == "https" and bool(parts.hostname)
