"""The ping that the stack sends each minute, so that a call after a quiet spell finds an instance that is ready."""

import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from mcp_types import methods
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION
from pydantic import ValidationError

from lamplit import aws
from lamplit.core.work import outside_work
from lamplit.telemetry import report_without_message

READY_FOR_SECONDS = 90
"""Until the next ping, even if that is late."""
# Lambda starts another instance only while those that it has are busy.
_BUSY_SECONDS = 0.2


def keep_warm(ping: Mapping[str, Any], context: Any, get_ready: Callable[[], None]) -> None:
    """A failure is only logged: raising would make Lambda send the ping again, and count an error."""
    others = int(ping.get("instances", 1)) - 1
    try:
        with ThreadPoolExecutor(max(others, 1)) as threads:
            passed_on = [threads.submit(_pass_on, context.invoked_function_arn) for _ in range(others)]
            _build_validators()
            get_ready()
            for each in passed_on:
                each.result()
    except Exception as error:
        report_without_message("not kept warm", error)
    if ping.get("passed_on"):
        time.sleep(_BUSY_SECONDS)


@outside_work()  # Or its thread could be one that a call left behind.
def _pass_on(function: str) -> None:
    client = aws.client("lambda", read_timeout=15, retries={"total_max_attempts": 1}, max_pool_connections=50)
    client.invoke(FunctionName=function, Payload=json.dumps({"lamplit": "warm", "passed_on": True}))["Payload"].read()


def _build_validators() -> None:
    """The cold start leaves these for the first call."""
    for version in (LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION):
        for method in ("tools/list", "tools/call"):
            with suppress(ValidationError):
                methods.validate_client_request(method, version, {})
            with suppress(ValidationError):
                methods.serialize_server_result(method, version, {})
