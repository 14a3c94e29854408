"""MCP Events by webhook. Experimental, and imported only by apps that have events.

`protocol` and `subscribing` answer a client, and `subscriptions` stores what it asked for. `event` emits, `service`
makes a job of that, and `delivery` runs it for those whose `filters` match. Whatever leaves for a `callback` goes
through `network`.
"""

from lamplit.events.event import Event, EventOptions
from lamplit.events.service import Events

__all__ = ["Event", "EventOptions", "Events"]
