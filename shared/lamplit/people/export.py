"""What goes into a person's export. Text is taken only from fields that are named here, so no secret gets in."""

import io
import json
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import asdict
from typing import Any

from lamplit import clock
from lamplit.connections.grant import GRANTS
from lamplit.jobs.arguments import without_notes
from lamplit.jobs.info import STATUS, timestamp
from lamplit.jobs.record import Record
from lamplit.jobs.store import record_in
from lamplit.people import subscriptions
from lamplit.people.archive import Archive, Name
from lamplit.people.connections import described
from lamplit.people.holdings import SHARED, UPLOAD, Holdings
from lamplit.people.uploads import TheirUploads
from lamplit.storage import Item

_NOT_ABOUT_THEM = frozenset({"pk", "sk", "format", "expires_at"})
_README = """\
This is what the server stored for you at {time}. Times are in UTC. Any text editor opens a .json file.
A file or folder is here only if you have data of its kind.

person.json     Who you are to the server, and your account if it keeps one.
collections/    What you saved, with a file for each collection.
views.json      The state of each view that you changed, such as its filters.
jobs/           A folder for each job: what you asked for, its result and its file.
uploads/        The files that you uploaded or saved. uploads.json lists them, and those that now belong to others.
connected.json  The other services that you let the server use as you. Its tokens for them are left out.
subscriptions.json  The events that your assistants asked to be told of.
shared.json     Your team's values that you were the last to change. What they hold belongs to the team.
other/          The server's own records about you, such as what you have used of a limit. Their text can be a
                secret of the server's, so "withheld" only names it.

Logs, backups and anything that the application keeps by its own means are not here.
"""

_LARGEST_ARGUMENTS = 50_000_000
"""Far more than a request can hold, with the kit's notes. Anything larger is streamed."""


def export(holdings: Holdings, account: Mapping[str, Any] | None, archive: Archive) -> Counter[str]:
    user = holdings.user
    archive.add_text(("README.txt",), _README.format(time=timestamp(clock.now())))
    archive.add_json(("person.json",), _present(issuer=user.issuer, subject=user.subject, account=account))
    exported: Counter[str] = Counter()
    uploads = TheirUploads(holdings)
    for kind, item in holdings.items():
        exported[kind] += 1
        name = "".join(item["pk"].split("#", 2)[2:])
        if kind == "jobs":
            exported["files"] += _add_job(holdings, record_in(item), archive)
        elif kind == "collection":
            archive.append(("collections", f"{name}.json"), {"collection": name, "key": item["sk"], **_saved(item)})
        elif kind == "view":
            archive.append(("views.json",), {"view": item["sk"], "id": name, **_saved(item)})
        elif kind == UPLOAD:
            uploads.export(item, archive)
        elif kind == GRANTS:
            archive.append(("connected.json",), described(item))
        elif subscriptions.is_subscription(item):
            archive.append(("subscriptions.json",), subscriptions.describe(item))
        elif kind == SHARED:
            archive.append(("shared.json",), {"collection": name, "key": item["sk"], **_times(item)})
        else:
            archive.append(("other", f"{kind}.json"), _without_text(name, item))
    if not exported and not account:
        raise holdings.nothing_found()
    return +exported


def _saved(item: Item) -> dict[str, Any]:
    return {**_times(item), "value": json.loads(item["value"])}


def _without_text(name: str, item: Item) -> dict[str, Any]:
    """For any other kind of item, whose text may be a token or a signing key."""
    attributes = {field: value for field, value in sorted(item.items()) if field not in _NOT_ABOUT_THEM}
    numbers = {field: value for field, value in attributes.items() if isinstance(value, int)}
    withheld = [field for field in attributes if field not in numbers]
    return _present(
        name=name or None, item=item["sk"], **_times(item), numbers=numbers or None, withheld=withheld or None
    )


def _add_job(holdings: Holdings, job: Record, archive: Archive) -> int:
    """Returns how many objects the bucket had for it."""
    folder = ("jobs", f"{timestamp(job.created_at)[:10]} {job.tool} {job.id}")
    archive.add_json((*folder, "job.json"), _about(job))
    names: dict[str, Name] = {job.file.key: ("file", job.file.name)} if job.file else {}
    for role, payload in {"arguments": job.arguments, "checkpoint": job.checkpoint, "result": job.result}.items():
        if payload and payload.key:
            names[payload.key] = (f"{role}.json",)
        elif payload and role == "arguments":
            archive.add_json((*folder, "arguments.json"), json.loads(without_notes(payload.text.encode())))
        elif payload:
            archive.add_text((*folder, f"{role}.json"), payload.text)
    s3, copied = holdings.resources.s3, 0
    for key in holdings.objects_of(job.id):
        # A running job deletes each checkpoint that it replaces.
        with suppress(s3.exceptions.NoSuchKey):
            stored = s3.get_object(Bucket=holdings.resources.bucket, Key=key)
            unnamed = key.rpartition("/")[2] + (".json" if stored.get("ContentType") == "application/json" else "")
            with closing(stored["Body"]) as body:
                name = (*folder, *names.get(key, ("earlier", unnamed)))
                if name[-1].endswith(".json") and stored["ContentLength"] <= _LARGEST_ARGUMENTS:
                    archive.add_stream(name, io.BytesIO(without_notes(body.read())))
                else:
                    archive.add_stream(name, body)
            copied += 1
    return copied


def _about(job: Record) -> dict[str, Any]:
    """Not the whole record, whose revision signs the links to its file."""
    return _present(
        id=job.id,
        tool=job.tool,
        status=STATUS[job.state],
        created_at=timestamp(job.created_at),
        expires_at=job.expires_at and timestamp(job.expires_at),
        user=job.user and job.user.model_dump(mode="json", exclude_defaults=True),
        progress=job.progress,
        message=job.message,
        questions=[asdict(question) for question in job.questions] or None,
        answers=job.answers or None,
        file=job.file and job.file.name,
        error=job.error,
    )


def _times(item: Item) -> dict[str, Any]:
    changed_ms, expires_at = item.get("changed_ms"), item.get("expires_at")
    return _present(
        changed_at=changed_ms and timestamp(changed_ms / 1000), expires_at=expires_at and timestamp(expires_at)
    )


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
