"""The worker function's entry point, for messages from the queue and the dead-letter queue, and for the sweep."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from lamplit.core.settings import settings
from lamplit.core.work import outside_work
from lamplit.jobs.worker import Worker
from lamplit.runtime.instance import Instance
from lamplit.runtime.replacement import reply_and_exit

SWEEP_EVENT = {"lamplit": "sweep"}
# The next sweep starts a minute after this one, and takes what is left.
SWEEP_SECONDS = 50
# Kept back from Lambda's time, to store a result and record the outcome.
RESERVE_SECONDS = 10


class WorkerHandler:
    def __init__(self, worker: Worker, instance: Instance, *chores: Callable[[float], None]) -> None:
        """Each sweep ends with the `chores`, which are given the seconds that are left."""
        self._chores = chores
        self._worker = worker
        self._instance = instance

    @property
    def is_stuck(self) -> bool:
        return self._instance.is_stuck

    def __call__(self, event: dict[str, Any], context: LambdaContext) -> Any:
        with outside_work():  # A test can invoke the worker from inside a call.
            response = self._handle(event, context)
        if self.is_stuck:
            reply_and_exit(response, context)
        return response

    def close(self) -> None:
        """Leave the app's lifespan."""
        self._instance.close()

    def _handle(self, event: dict[str, Any], context: LambdaContext) -> Any:
        if event == SWEEP_EVENT:
            stop_at = time.monotonic() + min(_seconds_left(context), SWEEP_SECONDS)
            counts = self._worker.sweep(stop_at - time.monotonic())
            with ThreadPoolExecutor() as threads:  # Side by side, so that a backlog of one holds up no other.
                chores = [threads.submit(copy_context().run, it, stop_at - time.monotonic()) for it in self._chores]
            for chore in chores:
                chore.result()
            return counts
        processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
        return process_partial_response(event, partial(self._receive, context), processor, context)

    def _receive(self, context: LambdaContext, record: SQSRecord) -> None:
        is_dead = record.get("eventSourceARN", "") == settings().dead_letter_queue_arn
        self._worker.receive(record.message_id, record.body, _seconds_left(context), is_dead_letter=is_dead)


def _seconds_left(context: LambdaContext) -> float:
    seconds: float = context.get_remaining_time_in_millis() / 1000
    return seconds - min(RESERVE_SECONDS, max(seconds / 4, 1))
