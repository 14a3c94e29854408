"""What an image or video job does: order once, check back until it is ready, and keep the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypedDict

from lamplit import File, Job, Retry, ToolError, aws
from lamplit.telemetry import report
from lamplit_app.generation.media import files
from lamplit_app.generation.media.catalogue import Catalogue
from lamplit_app.generation.media.provider import NoAccess, Picture, Provider, Request, Task
from lamplit_app.generation.media.quotas import DailyQuotas


class Order(TypedDict):
    """A job's checkpoint. Once it is saved, no later run pays again."""

    model: str
    ticket: str | None
    """None from just before the order is sent until the provider's answer is saved."""


class MediaJobs:
    def __init__(self, catalogue: Catalogue, quotas: DailyQuotas) -> None:
        self._catalogue = catalogue
        self._quotas = quotas

    def run(
        self,
        job: Job,
        task: Task,
        model: str,
        prompt: str,
        aspect_ratio: str | None,
        source: Callable[[], Picture] | None = None,
    ) -> File:
        """One run of the job. It returns the file, or ends so as to be run again later."""
        provider = self._catalogue.provider_of(model)
        medium, pause = ("video", 10) if task == "generate_video" else ("image", 2)
        if job.checkpoint is not None:
            ticket = job.checkpoint["ticket"]
        else:
            self._catalogue.check_still_listed(task, model)
            request = Request(task, model, prompt, aspect_ratio, source() if source else None, job.key)
            job.progress(None, f"Making the {medium} with {model}")  # If the job was cancelled, this ends the run.
            self._quotas.charge(task, job.key)
            ticket = _order(job, provider, request)
        if ticket is None:
            raise ToolError(
                f"The server was interrupted while it ordered from {provider.name}. "
                "The request may have been charged, so it was not sent again."
            )

        path = job.folder / medium
        with path.open("wb") as output, _waiting_for_access():
            if not provider.collect(ticket, output):
                job.continue_later(pause)
        with path.open("rb") as output:
            kind = files.identify(output.read(16))
        if kind is None or not kind.content_type.startswith(medium):
            raise ToolError(f"What {model} made is no {medium} of a known type.")
        name = f"{medium}-{job.key[:8]}.{kind.extension}"
        return File(path, name, kind.content_type, {"model": model, "prompt": prompt})

    def cancel(self, order: Order) -> None:
        """Stop the provider's work for a job that was cancelled or has failed."""
        if order["ticket"] is not None:
            with _waiting_for_access():
                self._catalogue.provider_of(order["model"]).cancel(order["ticket"])


@contextmanager
def _waiting_for_access() -> Iterator[None]:
    """An order is paid for, so it is not given up at the first refusal. A deploy changes the role before the worker."""
    from botocore.exceptions import ClientError

    try:
        yield
    except NoAccess as error:
        raise Retry(str(error)) from error
    except ClientError as error:
        if aws.is_transient(error):
            raise
        report("AWS refused a call for a paid order", error=error)
        raise Retry("AWS refused this server the provider's secret or bucket. A deploy may have changed it.") from error


def _order(job: Job, provider: Provider, request: Request) -> str:
    try:
        if not provider.offers[request.task].idempotent:
            # If this worker dies before it saves the ticket, the next run must know not to pay again.
            job.save(Order(model=request.model, ticket=None))
        ticket = provider.start(request)
    except Exception as error:
        if isinstance(error, Retry) or aws.is_transient(error):
            job.save(None)  # No order was taken, so the next run may send it.
        raise
    try:
        job.save(Order(model=request.model, ticket=ticket))
    except Exception as error:
        if not aws.is_transient(error):  # The ticket may be the paid image itself, which only this run has.
            raise
    return ticket
