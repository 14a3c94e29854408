"""Lets a request through as its user, or answers with the challenge that starts a client's sign-in."""

from __future__ import annotations

from collections.abc import Sequence

import anyio.to_thread
from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lamplit.auth.config import SignInConfig
from lamplit.auth.errors import CannotVerify, TokenRefused
from lamplit.auth.metadata import metadata_routes, resource_metadata_url
from lamplit.core.caller import Caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.work import current_work
from lamplit.telemetry.calls import current_call


class SignIn:
    """Tokens are checked here rather than by a gateway authorizer, which cannot send the challenge."""

    def __init__(self, config: SignInConfig) -> None:
        # The JWT libraries are slow to import, and a public app never gets here.
        from lamplit.auth.tokens import Tokens

        self._config = config
        self._tokens = Tokens(config)

    @classmethod
    def required_unless(cls, is_public: bool) -> SignIn | None:
        """None only for a public app with no issuer set."""
        if config := SignInConfig.from_environment():
            return cls(config)
        if is_public:
            return None
        raise ConfigurationError(
            "Refusing to serve without sign-in. Set LAMPLIT_ISSUER to the issuer of your users' tokens "
            "(the template's SignIn parameter does that), or write App(..., public=True) to let anyone in."
        )

    def have_keys_ready(self, for_seconds: float) -> None:
        self._tokens.keys.have_ready(for_seconds)

    def routes(self) -> list[Route]:
        """The metadata documents, which need no token."""
        return metadata_routes(self._config)

    def protect(self, app: ASGIApp) -> ASGIApp:
        """Wrap `app` so that it runs only for a signed-in user, and as that user."""
        app = AuthContextMiddleware(app)

        async def protected(scope: Scope, receive: Receive, send: Send) -> None:
            work = current_work.get()
            assert work, "Every request is a piece of work."
            admitted = await self._admit(scope)
            if isinstance(admitted, Response):
                await admitted(scope, receive, send)
            else:
                work.caller = admitted
                await app(scope, receive, self._with_step_up(admitted, scope, receive, send))

        return protected

    def _with_step_up(self, caller: Caller, scope: Scope, receive: Receive, send: Send) -> Send:
        """Sends the challenge in place of the reply to a call that was refused for its scopes."""
        is_replaced = False

        async def send_or_challenge(message: Message) -> None:
            nonlocal is_replaced
            if message["type"] == "http.response.start" and caller.missing_scopes and _has_failed():
                is_replaced = True
                await self._insufficient_scope(caller, caller.missing_scopes, scope)(scope, receive, send)
            if not is_replaced:
                await send(message)

        return send_or_challenge

    def _insufficient_scope(self, caller: Caller, needed: Sequence[str], scope: Scope) -> Response:
        """The 403 that makes a client sign in again for more scopes."""
        held = caller.user.scopes if caller.user else frozenset()
        # A client may replace its token with one for just these scopes, so name those it already has too.
        kept = [name for name in self._config.optional_scopes if name in held]
        missing = " ".join(name for name in needed if name not in held)
        description = f"The token lacks the scope: {missing}"
        return self._challenge(scope, 403, "insufficient_scope", description, [*kept, *needed])

    async def _admit(self, scope: Scope) -> Caller | Response:
        """The caller, or the refusal."""
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return self._challenge(scope, 401, None, "Sign in to use this server.")
        token, url = token.strip(), scope["lamplit.url"]
        try:
            # Verifying can mean fetching keys, which must not hold up an ASGI server's other requests.
            verified = self._tokens.recall(token, url) or await anyio.to_thread.run_sync(
                self._tokens.verify, token, url
            )
        except TokenRefused as refusal:
            return self._challenge(scope, 401, "invalid_token", str(refusal))
        except CannotVerify as failure:
            # A 401 would make every client throw a good token away and ask its user to sign in again.
            return _refusal(503, "temporarily_unavailable", str(failure), {"Retry-After": "5"})

        caller, scope["user"] = Caller(verified.user, url), verified.sdk_user
        if call := current_call.get():
            call.user = verified.user.subject
        if not verified.user.scopes.issuperset(verified.required_scopes):
            return self._insufficient_scope(caller, verified.required_scopes, scope)
        return caller

    def _challenge(
        self, scope: Scope, status: int, error: str | None, description: str, more_scopes: Sequence[str] = ()
    ) -> Response:
        url = scope["lamplit.url"]
        # RFC 6750: the challenge reports no error when no token was sent.
        parameters = {"error": error, "error_description": description} if error else {}
        parameters["resource_metadata"] = resource_metadata_url(url)
        parameters["scope"] = " ".join(self._config.spelled_out([*self._config.scopes, *more_scopes], url))
        challenge = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parameters.items())
        return _refusal(status, error or "unauthorized", description, {"WWW-Authenticate": challenge})


def _has_failed() -> bool:
    """A tool may catch a refusal and go on. The challenge would lose its result, and make the client run it again."""
    call = current_call.get()
    return call is not None and call.outcome not in (None, "ok")


def _refusal(status: int, error: str, description: str, headers: dict[str, str]) -> Response:
    # Assistants hide the reason from their users, so the request's log line carries it too.
    if call := current_call.get():
        call.reason = description
    return JSONResponse({"error": error, "error_description": description}, status, headers)
