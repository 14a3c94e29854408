"""Structured log lines. Each carries its own metrics, and never arguments or tokens."""

import json
import logging
import sys
import time
import traceback
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from lamplit.core.settings import settings
from lamplit.core.work import Work, current_work
from lamplit.telemetry.tracebacks import in_headers, traceback_without

NAMESPACE = "Lamplit"


def report(
    message: str, metrics: Mapping[str, float] | None = None, *, error: BaseException | None = None, **fields: Any
) -> None:
    """Write one line. `Duration` is in milliseconds; other metrics are counts.

    The current caller's token, claims, arguments and stored values are kept out of `error`'s traceback.
    """
    level = "ERROR" if error is not None or "exception" in fields else "INFO"
    # The alarms rely on the metrics, so no log level turns them off.
    if not metrics and not _is_wanted(level):
        return
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"level": level, "timestamp": timestamp, "service": settings().service, "message": message}
    line |= {name: value for name, value in fields.items() if value is not None}
    if error is not None:
        private = _private_to(work) if (work := current_work.get()) else None
        line |= {"exception_name": type(error).__name__, "exception": traceback_without(private, error)}
    if metrics:
        line |= _embedded(metrics)
    sys.stdout.write(f"{_as_json(line)}\n")
    sys.stdout.flush()


def report_without_message(what: str, error: BaseException) -> None:
    """For a failure in the background. Its message may quote a caller's values, and by now it is not known whose."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = "".join(traceback.format_tb(error.__traceback__))
    report(what, exception_name=type(error).__name__, exception=frames)


def quieten_libraries() -> None:
    """Below WARNING they log arguments, URLs and stored values. An app that lowers the root level expects none."""
    for library in map(logging.getLogger, ("mcp", "botocore", "httpx2", "sse_starlette", "aws_lambda_powertools")):
        if library.level == logging.NOTSET:
            library.setLevel(logging.WARNING)
    # These quote a result's values. The filter goes last, so that the app's own come first.
    warnings.filterwarnings("ignore", "Pydantic serializer warnings", UserWarning, append=True)


def _private_to(work: Work) -> list[object]:
    users = [caller.personal_details for caller in (work.caller, work.whole.caller) if caller]
    stored = [*work.recently_read.copy(), *work.last_listed.values()]
    return [*work.hidden_from_logs, *in_headers(work.headers), *users, *stored]


def _as_json(line: dict[str, Any]) -> str:
    try:
        return to_json(line, fallback=str, ensure_ascii=True).decode()
    except PydanticSerializationError:  # Such as bytes that are not text. A log line must not fail the call.
        return json.dumps(line, default=str, skipkeys=True)


def _is_wanted(level: str) -> bool:
    levels = logging.getLevelNamesMapping()
    return levels[level] >= levels.get((settings().get("POWERTOOLS_LOG_LEVEL") or "").upper(), logging.INFO)


def _embedded(metrics: Mapping[str, float]) -> dict[str, Any]:
    """CloudWatch's embedded metric format: the values, and a directive that says which fields they are."""
    return {**metrics, "_aws": {"Timestamp": int(time.time() * 1000), "CloudWatchMetrics": _directive(tuple(metrics))}}


@cache
def _directive(names: tuple[str, ...]) -> object:
    metrics = [{"Name": name, "Unit": "Milliseconds" if name == "Duration" else "Count"} for name in names]
    return [{"Namespace": NAMESPACE, "Dimensions": [["service"]], "Metrics": metrics}]
