"""AWS clients, made on first use so that an app which needs none never loads botocore."""

from __future__ import annotations

import sys
import threading
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

from lamplit.aws.stale_requests import refuse_if_work_is_over
from lamplit.core.collector import collector_paused
from lamplit.core.settings import settings

if TYPE_CHECKING:
    from botocore.exceptions import ClientError
    from botocore.session import Session

# Three tries at these limits end before the gateway's time-out does.
_DEFAULTS = {
    "connect_timeout": 2,
    "read_timeout": 5,
    "retries": {"mode": "standard", "total_max_attempts": 3},
    "tcp_keepalive": True,
}

# DynamoDB's reasons for cancelling a transaction, which botocore does not count as throttling.
_CONTENTION = (
    "ProvisionedThroughputExceeded",
    "ThrottlingError",
    "TransactionConflict",
    "TransactionConflictException",
)

_clients: dict[tuple[str, str], Any] = {}
_making_a_client = threading.Lock()  # Clients are thread-safe, but a session is not.


@cache
def session() -> Session:
    import botocore.session

    created = botocore.session.get_session()
    created.get_component("event_emitter").register_last("before-send.dynamodb", refuse_if_work_is_over)
    # The quick loader knows only botocore's own models, and AWS_DATA_PATH adds others.
    if settings().on_lambda and not created.get_config_variable("data_path"):
        from lamplit.aws.models import QuickLoader

        created.register_component("data_loader", QuickLoader())
    return created


def client(service: str, **config: Any) -> Any:
    """The process's client for `service`. Keywords are those of botocore's `Config`."""
    key = (service, repr(config))
    with _making_a_client:
        if key not in _clients:
            with collector_paused() if settings().on_lambda else nullcontext():
                from botocore.config import Config

                options = {"region_name": settings().get("AWS_REGION"), **_DEFAULTS, **config}
                _clients[key] = session().create_client(service, config=Config(**options))
        return _clients[key]


def forget_clients() -> None:
    _clients.clear()
    session.cache_clear()


def is_transient(error: BaseException) -> bool:
    """Whether AWS throttled, failed or could not be reached, so that a later try may work."""
    if isinstance(error, BaseExceptionGroup):  # From a task group.
        return any(map(is_transient, error.exceptions))
    if "botocore.exceptions" not in sys.modules:
        return False
    from botocore.exceptions import ClientError, ConnectionError, HTTPClientError

    if not isinstance(error, ClientError):
        return isinstance(error, ConnectionError | HTTPClientError)
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500 or _was_throttled(error)


def was_not_applied(error: BaseException) -> bool:
    """Whether a passing fault certainly came before AWS acted, so that any request can be sent again."""
    from botocore.exceptions import ClientError, ConnectTimeoutError, EndpointConnectionError

    if isinstance(error, ClientError):
        return _was_throttled(error)
    return isinstance(error, ConnectTimeoutError | EndpointConnectionError)


def _was_throttled(error: ClientError) -> bool:
    from botocore.retries.standard import RetryContext, ThrottledRetryableChecker

    codes = {error.response.get("Error", {}).get("Code")}
    codes |= {reason.get("Code") for reason in error.response.get("CancellationReasons", ())}
    return (
        error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 429
        or not codes.isdisjoint(_CONTENTION)
        or ThrottledRetryableChecker().is_retryable(RetryContext(attempt_number=1, parsed_response=error.response))
    )
