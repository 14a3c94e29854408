"""Read a file, publish it, undo it.

Publishing and undoing are jobs that ask first, and the dashboard answers them as any client does. A tool that did not
ask could not be kept from the model: a host without views lists the views' tools too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from mcp_types import ToolAnnotations
from pydantic import Field

from lamplit import EVERYONE, App, Job, ToolError, Upload, clock
from lamplit_app.revenue.admins import ADMIN_GROUP
from lamplit_app.revenue.hints import READS, REPLACES
from lamplit_app.revenue.loading.publish import Books
from lamplit_app.revenue.loading.questions import LoadError
from lamplit_app.revenue.loads.confirming import agrees_to_load, agrees_to_undo
from lamplit_app.revenue.loads.models import Answers, Changes, LastLoad, Outcome, Reading, RevenueLoaded
from lamplit_app.revenue.same_figures import ClaimAtTheCall, check_same_figures
from lamplit_app.revenue.source import RevenueSource
from lamplit_app.revenue.store import StoredLedger, current_organisation, organisation_claim

READ = "read-sales-file"
# More than fit in a day. A job that gave up would show as failed, although it may have changed the figures.
_ATTEMPTS = 1000
_DECLINED = Outcome(done=False, message="The user did not confirm, so nothing has changed.")
_DRAFTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


def register_loads(app: App[Any], source: RevenueSource) -> None:
    loaded = app.event("revenue.loaded", RevenueLoaded, shared_by=organisation_claim() or EVERYONE)

    def books() -> Books:
        return Books(app.table, current_organisation())

    @app.job(name=READ, title="Read a sales file", groups=[ADMIN_GROUP], estimate=3, wait=20, annotations=_DRAFTS)
    def read_sales_file(
        *,
        file: Annotated[Upload, Field(description="CSV, TSV, XLSX, XLS or ODS, with dates, regions and amounts.")],
        answers: Answers = {},  # noqa: B006
        ask_again: Annotated[bool, Field(description="Do without the answers that earlier loads left.")] = False,
        claim: ClaimAtTheCall = None,
        job: Job,
    ) -> Reading:
        """Read a sales export, and give questions about it or what it would change in each quarter. Changes nothing."""
        # Imported here because only the worker has the loader's libraries.
        from lamplit_app.revenue.loads.reading import read_upload

        check_same_figures(claim)
        if not isinstance(source(), StoredLedger):
            raise ToolError("These figures come from another system, so no file can be loaded here.")
        with _explained(f"{file.name}: "):
            return read_upload(books(), file, answers, job, ask_again=ask_again)

    changing = partial(
        app.job,
        groups=[ADMIN_GROUP],
        asks=True,
        attempts=_ATTEMPTS,
        estimate=1,
        wait=20,
        annotations=REPLACES,
    )

    def announce(changes: Changes) -> None:
        """Also on a repeat, since the run that published may have died first. The key makes it one event."""
        loaded.emit(RevenueLoaded.model_validate(changes.model_dump()), key=changes.load_id)

    def announce_if_published(confirmed: dict[str, Any]) -> None:
        """For a job that failed or that an erase ended, which may have been after the figures changed."""
        changes = Changes.model_validate(confirmed)
        if changes.load_id and books().publisher_of(changes.load_id) is not None:
            announce(changes)

    @changing("publish-revenue", title="Load the figures", cleanup=announce_if_published)
    def publish_revenue(
        reading_id: Annotated[str, Field(max_length=200, description=f"The id of the {READ} job that gave changes.")],
        job: Job,
    ) -> Outcome:
        """Store the changes that read-sales-file showed, for the whole team. It asks the user to confirm them first."""
        earlier = app.jobs.get(reading_id)
        reading = Reading.model_validate(earlier.result) if earlier.tool == READ and earlier.result else None
        if not (reading and (changes := reading.changes) and (load := changes.load_id)):
            raise ToolError(f"That job has no changes to publish. Give the id of a {READ} job that has.")
        if job.checkpoint is None:
            if not agrees_to_load(job, changes, reading.notes):
                return _DECLINED
            job.save(changes, cancellable=False)  # If the job was cancelled, this ends the run.
        as_last_load = LastLoad(load_id=load, changes=changes, loaded_at=datetime.fromtimestamp(clock.now(), UTC))
        with _explained():
            books().publish(load, job.key, as_last_load.model_dump_json())
        announce(changes)
        if (ledger := books().ledger()).manifest.load == load:
            return Outcome(done=True, message="Loaded.", version=ledger.version, quarter=changes.quarters[-1].quarter)
        if books().publisher_of(load) == job.key:
            return Outcome(done=True, message="Loaded, but the revenue has changed again since.")
        raise ToolError("These changes were loaded before, and the revenue has changed since. Read the file again.")

    @app.tool(name="get-last-revenue-load", title="Show the last load", groups=[ADMIN_GROUP], annotations=READS)
    def get_last_load() -> LastLoad:
        """Give the load that undo-revenue-load can take back, and what it changed."""
        if (last := books().last_load()) is None:
            return LastLoad(load_id=None)
        return LastLoad.model_validate_json(last.description) if last.description else LastLoad(load_id=last.id)

    @changing("undo-revenue-load", title="Undo the last load")
    def undo_revenue_load(
        load_id: Annotated[str, Field(max_length=200, description="From get-last-revenue-load.")], job: Job
    ) -> Outcome:
        """Put back the figures from before the last load, for the whole team. It asks the user to confirm first."""
        if job.checkpoint is None:
            if (last := get_last_load()).load_id != load_id:
                raise ToolError("Only the last load can be undone, and only once. The revenue has changed since.")
            if not agrees_to_undo(job, last.changes):
                return _DECLINED
            # A run that follows a crash must not take its own undo for someone else's change.
            job.save("confirmed", cancellable=False)
        with _explained():
            books().undo(load_id)
        return Outcome(done=True, message="Undid the last load.", version=source().version)


@contextmanager
def _explained(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except LoadError as error:
        raise ToolError(f"{prefix}{error}") from None
