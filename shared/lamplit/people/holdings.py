"""Finds what a stack holds for one person, expired items included: DynamoDB deletes those days late.

An item is theirs if their key is the second part of its `pk`. No list of kinds is kept, so none can be forgotten.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lamplit.core.user import User
from lamplit.jobs.record import Record
from lamplit.jobs.store import JOBS, record_in
from lamplit.people.errors import NothingFound, PeopleError
from lamplit.storage import Item, Table
from lamplit.storage.writes import FORMAT, decode, expressions

SHARED = "shared"
"""The kind of a team's value that the person was the last to change."""

UPLOAD = "upload"
"""An upload can outlast its uploader, so these items have their owner in an attribute."""
SUBSCRIBERS = "subscribers"
"""So does their entry in the list of those who subscribe to a team's event."""

_THEIRS_OR_CHANGED_BY_THEM = (
    "contains(#pk, :owner) OR #owner = :owner OR (begins_with(#pk, :collections) AND #changed_by = :subject)"
)


@dataclass(frozen=True)
class Resources:
    """The parts of one stack, with clients that reach them."""

    place: str
    """Names the stack in a message."""
    table: Table
    s3: Any
    bucket: str
    sqs: Any
    queue_url: str
    ssm: Any

    def keys_under(self, prefix: str) -> Iterator[str]:
        for page in self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix):
            yield from (stored["Key"] for stored in page.get("Contents", ()))


@dataclass(frozen=True)
class Holdings:
    resources: Resources
    user: User

    def items(self) -> Iterator[tuple[str, Item]]:
        """Each item with its kind, which is the first part of its `pk`, or `SHARED`. This reads the whole table."""
        values = {"owner": self.user.key, "subject": self.user.subject, "collections": "collection#"}
        for item in self._read("scan", expressions(values, FilterExpression=_THEIRS_OR_CHANGED_BY_THEM)):
            kind, *others = item["pk"].split("#")
            if others[:1] == [self.user.key] or (kind in (UPLOAD, SUBSCRIBERS) and item.get("owner") == self.user.key):
                # An app's own partition may have that name too.
                yield f"app-{kind}" if kind == SHARED else kind, _of_a_known_format(item)
            elif kind == "collection" and item.get("changed_by") == self.user.subject:
                yield SHARED, _of_a_known_format(item)

    def jobs(self) -> Iterator[Record]:
        request = expressions({"pk": JOBS + self.user.key}, KeyConditionExpression="#pk = :pk")
        return (record_in(_of_a_known_format(item)) for item in self._read("query", request))

    def objects_of(self, job_id: str) -> Iterator[str]:
        """The keys in the bucket, also those that the job's record no longer names."""
        return self.resources.keys_under(f"jobs/{job_id}/")

    def nothing_found(self) -> NothingFound:
        return NothingFound(
            f"Nothing was found in {self.resources.place} for the subject {self.user.subject!r} of {self.user.issuer}. "
            "If you expected data, check all three."
        )

    def _read(self, operation: str, request: Item) -> Iterator[Item]:
        table = self.resources.table
        for page in table.client.get_paginator(operation).paginate(
            TableName=table.name, ConsistentRead=True, **request
        ):
            yield from map(decode, page["Items"])


def _of_a_known_format(item: Item) -> Item:
    if item.get("format", FORMAT) > FORMAT:
        raise PeopleError(f"The table holds format {item['format']}, from a newer Lamplit. Upgrade this one.")
    return item
