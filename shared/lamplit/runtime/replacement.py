"""Has Lambda replace an instance that is stuck, without failing anybody's request."""

import json
import os
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any

from lamplit.core.settings import settings
from lamplit.telemetry import report


def reply_and_exit(response: object, context: Any) -> None:
    """Once a handler returns, the process is frozen until the next caller. So this posts the reply itself, first.

    Lambda takes the exit for a crash: it logs `Runtime.ExitError`, and starts a new process for the next invocation.
    If the reply is not accepted this returns, so that the runtime sends it, and the next invocation tries again.

    Away from Lambda it only logs. The local tools read the handler's `is_stuck`, and replace the process themselves.
    """
    report("work that was cut off may still be running", {"InstancesReplaced": 1})
    if not (runtime_api := settings().get("AWS_LAMBDA_RUNTIME_API")):
        return
    with suppress(OSError, HTTPException), closing(HTTPConnection(runtime_api)) as connection:
        path = f"/2018-06-01/runtime/invocation/{context.aws_request_id}/response"
        connection.request("POST", path, json.dumps(response), {"Content-Type": "application/json"})
        if connection.getresponse().status == HTTPStatus.ACCEPTED:
            os._exit(0)  # A plain exit would wait for the stuck threads.
