"""The methods of MCP Events, for webhook delivery.

There are two forms of it: the working group's draft, which ChatGPT follows, and the extension that SEP-3415 made of it.
A client that declares the extension gets that form.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from anyio.to_thread import run_sync
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError
from mcp_types import PaginatedRequestParams, RequestParams
from pydantic import BaseModel, SecretStr

from lamplit import clock
from lamplit.core.caller import current_user
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.events.errors import Kind, Rejection
from lamplit.events.event import Event
from lamplit.events.subscriptions import Subscription, Wish
from lamplit.jobs.info import timestamp
from lamplit.server.access import Guards
from lamplit.server.errors import protocol_error

if TYPE_CHECKING:
    from lamplit.events.subscribing import Subscribing

EXTENSION = "io.modelcontextprotocol/events"

RequestContext = ServerRequestContext[Any, Any]
Reply = dict[str, Any]
Params = TypeVar("Params", bound=RequestParams)

_NOT_ALLOWED = frozenset({"forbidden", "insufficient_scope", "no_team", "no_user"})


class Delivery(BaseModel, defer_build=True):
    mode: str = "webhook"
    url: str = ""
    secret: SecretStr = SecretStr("")


class SubscriptionParams(RequestParams, defer_build=True):
    name: str
    arguments: dict[str, Any] | None = None
    delivery: Delivery
    ttl_ms: int | None = None
    """Null asks for no expiry. That is never granted, because rights can only be checked against a token."""

    @property
    def wish(self) -> Wish:
        return Wish(self.name, self.arguments or {}, self.delivery.url)


class Methods:
    def __init__(
        self,
        offered: Callable[[], Mapping[str, Event[Any]]],
        subscribing: Callable[[], "Subscribing"],
        on_subscribed: Callable[[Subscription], None],
        guards: Guards,
    ) -> None:
        self._on_subscribed = on_subscribed
        self._guards = guards
        self._offered = offered
        self._subscribing = subscribing

    def add_to(self, server: Server[Any]) -> None:
        server.add_request_handler("events/list", PaginatedRequestParams, self._list)
        server.add_request_handler("events/subscribe", SubscriptionParams, _with_codes(self._subscribe))
        server.add_request_handler("events/unsubscribe", SubscriptionParams, _with_codes(self._unsubscribe))
        server.extensions[EXTENSION] = {}
        server.middleware.append(_add_the_drafts_capability)

    async def _list(self, ctx: RequestContext, params: PaginatedRequestParams) -> Reply:
        """Without sign-in there are none, because the protocol lets only a known user subscribe."""
        events = self._offered().values() if current_user() else ()
        return {"events": [it.listing for it in events if self._guards.is_listed("event", it.name)]}

    async def _subscribe(self, ctx: RequestContext, params: SubscriptionParams) -> Reply:
        delivery, secret = params.delivery, params.delivery.secret.get_secret_value()
        if work := current_work.get():
            work.hidden_from_logs += [delivery.url, secret]
        if (event := self._offered().get(params.name)) is None:
            raise Rejection(Kind.NOT_FOUND, "No event has this name. events/list gives those that exist.", kind="event")
        if delivery.mode != "webhook":
            message = "Events are delivered by webhook only."
            raise Rejection(Kind.UNSUPPORTED, message, feature="deliveryMode", value=delivery.mode)
        subscription = await self._subscribing().subscribe(event, params.wish, secret, params.ttl_ms)
        await run_sync(self._on_subscribed, subscription)
        return {
            "id": subscription.id,
            "refreshBefore": timestamp(subscription.expires_at),
            "cursor": None,  # Nothing is kept to be replayed.
            "truncated": False,
            "deliveryStatus": _status(subscription),
        }

    async def _unsubscribe(self, ctx: RequestContext, params: SubscriptionParams) -> Reply:
        if not await self._subscribing().unsubscribe(params.wish) and not _follows_draft(ctx):
            raise Rejection(Kind.NOT_FOUND, "You have no such subscription.", kind="subscription")
        return {}


def _status(subscription: Subscription) -> Reply:
    status: Reply = {"active": True, "lastError": subscription.last_error}
    if subscription.slow_until is not None:
        status |= {"throttled": True, "retryAfterMs": max(round((subscription.slow_until - clock.now()) * 1000), 0)}
    return status


def _with_codes(
    method: Callable[[RequestContext, Params], Awaitable[Reply]],
) -> Callable[[RequestContext, Params], Awaitable[Reply]]:
    async def handler(ctx: RequestContext, params: Params) -> Reply:
        try:
            return await method(ctx, params)
        except Rejection as rejection:
            raise MCPError(rejection.kind.code(_follows_draft(ctx)), str(rejection), rejection.data) from None
        except Refusal as refusal:
            if refusal.code not in _NOT_ALLOWED:
                raise
            raise protocol_error(refusal, Kind.FORBIDDEN.code(_follows_draft(ctx))) from None

    return handler


def _follows_draft(ctx: RequestContext) -> bool:
    capabilities = ctx.session.client_capabilities
    return capabilities is None or EXTENSION not in (capabilities.extensions or {})


async def _add_the_drafts_capability(ctx: RequestContext, call_next: CallNext) -> HandlerResult:
    """The SDK's models have no place for it, so it goes into the finished result."""
    result = await call_next(ctx)
    if ctx.method in ("server/discover", "initialize") and isinstance(result, dict):
        return result | {"capabilities": result["capabilities"] | {"events": {}}}
    return result
