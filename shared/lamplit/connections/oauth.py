"""The requests of OAuth, made by Authlib. It is slow to import, and a call with a good token needs none of them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2
import jwt
from authlib.integrations.httpx_client import OAuth2Client, OAuthError

from lamplit import clock
from lamplit.aws.secrets import Secrets, command_to_set
from lamplit.connections.errors import GrantRefused, ReplyLost, Unavailable
from lamplit.connections.grant import Grant
from lamplit.connections.provider import Provider
from lamplit.connections.tokens import Tokens
from lamplit.core.errors import ConfigurationError
from lamplit.telemetry import report

_TIMEOUT = httpx2.Timeout(10, connect=3)
_METHODS = {"basic": "client_secret_basic", "post": "client_secret_post", "none": "none"}
# RFC 6749's names, and those of GitHub and Slack, which send their errors with the status 200.
_PASSING = ("temporarily_unavailable", "server_error", "slow_down", "internal_error", "service_unavailable")
# Several servers use the second for a dead refresh token too.
_ABOUT_THE_GRANT = ("invalid_grant", "invalid_request")
_ABOUT_THE_CLIENT = (
    *("invalid_client", "unauthorized_client", "unsupported_grant_type"),
    *("incorrect_client_credentials", "invalid_client_id", "bad_client_secret"),
)
_FROM_A_GATEWAY = (502, 504)
# Any other claim may say which of the person's organisations the grant is for, since each provider has its own.
_CLAIMS_OF_ONE_SIGN_IN = (
    *("iat", "nbf", "exp", "jti", "nonce", "auth_time", "acr", "amr", "sid", "at_hash", "c_hash", "s_hash"),
    *("session_state", "origin_jti", "event_id", "aio", "rh", "uti"),  # Keycloak's, Cognito's and Microsoft's.
)


class OAuth:
    """No request is repeated here, and none follows a redirect."""

    def __init__(self, provider: Provider, secrets: Secrets, *, is_declared: bool = False) -> None:
        """Unless the app declares `provider` now, the secrets may since have become those of another service."""
        self._provider = provider
        self._is_declared = is_declared
        self._client_id, self._client_secret = provider.credentials(secrets)

    def authorization_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        with self._client() as client:
            request = {"redirect_uri": redirect_uri, "scope": " ".join(self._provider.scopes) or None}
            return client.create_authorization_url(self._provider.authorize_url, state, verifier, **request)[0]

    def exchange(self, code: str, redirect_uri: str, verifier: str) -> Grant:
        with self._client() as client:
            request: dict[str, Any] = {"code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
            tokens = self._tokens(client, partial(client.fetch_token, grant_type="authorization_code", **request))
            return Grant(provider=self._provider, tokens=tokens, account=_account_in(client.token or {}))

    def refresh(self, refresh_token: str, before_sending: Callable[[], None]) -> Tokens:
        """`before_sending` is called once connected, and may raise to keep the token from leaving."""

        def trace(step: str, _: object) -> None:
            if step.endswith(".send_request_body.started"):
                before_sending()

        with self._client() as client:
            client.event_hooks["request"].append(lambda request: request.extensions.update(trace=trace))
            tokens = self._tokens(client, partial(client.refresh_token, refresh_token=refresh_token))
        return tokens.model_copy(update={"refresh": tokens.refresh or refresh_token})

    def revoke(self, tokens: Tokens) -> bool:
        """Whether the provider confirmed it."""
        if not self._provider.revoke_url or not (self._is_declared or tokens.given_to in (None, self._client_digest)):
            return False
        token, kind = (tokens.refresh, "refresh_token") if tokens.refresh else (tokens.access, "access_token")
        try:
            with self._client() as client:
                return client.revoke_token(self._provider.revoke_url, token, kind).is_success
        except httpx2.HTTPError:
            return False

    @property
    def _client_digest(self) -> str:
        """It changes with a move to another service. Where the id is a secret too, a rotation leaves it alone."""
        telling = self._client_secret if self._provider.client_id else self._client_id
        return hashlib.sha256((telling or "").encode()).hexdigest()[:32]

    def _client(self) -> OAuth2Client:
        method = _METHODS[self._provider.client_auth]
        return OAuth2Client(
            self._client_id, self._client_secret, method, method, code_challenge_method="S256", timeout=_TIMEOUT
        )

    def _tokens(self, client: OAuth2Client, request: Callable[[str], Mapping[str, Any]]) -> Tokens:
        asked_at, statuses = clock.now(), []
        client.event_hooks["response"].append(lambda response: statuses.append(response.status_code))
        try:
            return Tokens.from_reply(request(self._provider.token_url), asked_at, self._client_digest)
        except (OAuthError, httpx2.HTTPError, TypeError, ValueError) as error:
            # Its message is the provider's own text, which may quote a token.
            code = str(error.error) if isinstance(error, OAuthError) else None
            status = statuses[-1] if statuses else None
            is_lost = isinstance(error, httpx2.TransportError) or status in _FROM_A_GATEWAY
            failure = ReplyLost(self._provider) if is_lost else self._meaning_of(status, code)
            reason = type(failure if status else error).__name__
            report("no tokens from a provider", connection=self._provider.name, status=status, reason=reason)
        raise failure

    def _meaning_of(self, status: int | None, code: str | None) -> Exception:
        """A grant is given up only for a refusal that is about the grant."""
        if status is None or status in (408, 429) or status >= 500 or code in _PASSING:
            return Unavailable(self._provider)
        if code in _ABOUT_THE_CLIENT or (status == 401 and code not in _ABOUT_THE_GRANT):
            name = self._provider.name
            return ConfigurationError(
                f"{self._provider.title} does not accept this server as its client. Check the client id and "
                f"client_auth of the connection {name}, and `{command_to_set(f'{name}.client_secret')}`."
            )
        return GrantRefused() if code or status == 400 else Unavailable(self._provider)


def _account_in(reply: Mapping[str, Any]) -> str | None:
    """For an ID token that came straight from the token endpoint, OpenID Connect lets TLS stand for the signature."""
    with suppress(jwt.InvalidTokenError):
        claims = jwt.decode(reply.get("id_token", ""), options={"verify_signature": False})
        if claims.get("sub"):
            lasting = {name: value for name, value in claims.items() if name not in _CLAIMS_OF_ONE_SIGN_IN}
            return hashlib.sha256(json.dumps(lasting, sort_keys=True).encode()).hexdigest()[:32]
    return None
