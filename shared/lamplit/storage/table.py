"""The table: consistent reads that hide expired items, and conditional writes."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from lamplit import aws, clock
from lamplit.core.errors import ConfigurationError
from lamplit.core.settings import settings
from lamplit.storage import own_items
from lamplit.storage.expiry import is_blind_to_expiry, removal, unless_expired
from lamplit.storage.writes import (
    FORMAT,
    Check,
    Delete,
    Item,
    Put,
    Update,
    Write,
    decode,
    encode,
    expressions,
    key,
    key_of,
)

TRANSACTION_WRITES = 100
TRANSACTION_BYTES = 3_000_000
"""DynamoDB takes 4 MB. The rest is for keys, and for the write that goes over this."""

_BATCH_KEYS = 100
_CONTENDED_SECONDS = 15
_MAX_QUERY_LIMIT = 2**31 - 1
_SINGLE_SEND_TRIES = 3
# A write that met a transaction, and a transaction that an on-demand table throttled.
_NOT_RETRIED_BY_BOTOCORE = frozenset({"TransactionConflict", "ThrottlingError"})
_MAY_BE_APPLIED = (
    "A write's condition did not hold when it was sent again, so its first try may have been applied. "
    "Use transact, which DynamoDB recognises when it is repeated."
)


class ConditionFailed(Exception):
    """Nothing was written. `failed` maps the position of each refused write to its item as it stands."""

    def __init__(
        self, failed: Mapping[int, Item | None], expired: Sequence[int] = (), *, was_resent: bool = False
    ) -> None:
        super().__init__("A write's condition did not hold")
        self.failed = failed
        self.expired = expired
        self.was_resent = was_resent
        """botocore had tried before. Outside a transaction that try may have been applied, and its reply lost."""

    @property
    def current(self) -> Item | None:
        return next(iter(self.failed.values()))


class Table:
    def __init__(self, name: str | None = None, client: Any = None) -> None:
        """The stack's table by default. Nothing is looked up until the first call."""
        self._name = name
        self._client = client

    @property
    def name(self) -> str:
        return self._name or settings().table

    @property
    def client(self) -> Any:
        return self._client or aws.client("dynamodb")

    def get(self, pk: str, sk: str) -> Item | None:
        own_items.note_read(pk, sk)
        request = {"TableName": self.name, "ConsistentRead": True, **key(pk, sk)}
        return _live(self.client.get_item(**request).get("Item"))

    def get_many(self, keys: Iterable[tuple[str, str]]) -> list[Item]:
        """The items that exist among `(pk, sk)` pairs, in no set order."""
        pending = []
        for pk, sk in dict.fromkeys(keys):
            own_items.note_read(pk, sk)
            pending.append(key(pk, sk)["Key"])
        found: list[Item] = []
        attempt = 0
        while pending:
            batch, pending = pending[:_BATCH_KEYS], pending[_BATCH_KEYS:]
            reply = self.client.batch_get_item(RequestItems={self.name: {"Keys": batch, "ConsistentRead": True}})
            found += filter(None, map(_live, reply["Responses"].get(self.name, ())))
            # DynamoDB raises unless it read at least one key, so this ends.
            if left := reply.get("UnprocessedKeys", {}).get(self.name):
                pending += left["Keys"]
                back_off(attempt := attempt + 1)
        return found

    def query(
        self,
        pk: str,
        *,
        prefix: str = "",
        between: tuple[str, str] | None = None,
        descending: bool = False,
        after: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Item]:
        """The items under `pk` in key order, from the one that follows sort key `after`.

        Their sort keys start with `prefix`, or lie `between` two keys, both included.
        """
        if between and prefix:
            raise TypeError("Give prefix or between, not both.")
        own_items.note_read(pk, None)
        first, last = between or ("", "")
        narrowed = (
            " AND #sk BETWEEN :first AND :last" if between else " AND begins_with(#sk, :prefix)" if prefix else ""
        )
        values = {"pk": pk, "prefix": prefix, "first": first, "last": last}
        request = expressions(values, KeyConditionExpression=f"#pk = :pk{narrowed}")
        request |= {"ConsistentRead": True, "ScanIndexForward": not descending}
        if after:
            request["ExclusiveStartKey"] = encode({"pk": pk, "sk": after})
        return islice(self._pages(request, limit), limit)

    def due(self, shard: str, until: int, *, limit: int | None = None) -> Iterator[Item]:
        """The keys of items whose `due_at` has come, oldest first. The index lags, so read each one again."""
        condition = "#due_shard = :shard AND #due_at <= :until"
        request = expressions({"shard": shard, "until": until}, KeyConditionExpression=condition)
        return islice(self._pages(request | {"IndexName": "due"}, limit), limit)

    def write(self, write: Put | Update | Delete) -> Item | None:
        """Returns the item as an update left it, or as a delete found it."""
        own_items.note_writes(write)
        if isinstance(write, Update):  # It gives the item back.
            own_items.note_read(write.pk, write.sk)
        try:
            return self._write(unless_expired(write))
        except ConditionFailed as failure:
            if not self._remove_expired([write], failure):
                if failure.was_resent and own_items.is_the_apps(key_of(write)[0]):
                    raise RuntimeError(_MAY_BE_APPLIED) from None
                raise
        return self.write(write)

    def transact(self, *writes: Write) -> None:
        """All of the writes or none. At most 100, each to a different item."""
        own_items.note_writes(*writes)
        items = [{_action(it): {"TableName": self.name, **unless_expired(it).request()}} for it in writes]
        try:
            self._send(self.client.transact_write_items, {"TransactItems": items})
        except ConditionFailed as failure:
            if not self._remove_expired(writes, failure):
                raise
            self.transact(*writes)

    def _write(self, write: Put | Update | Delete) -> Item | None:
        request = {"TableName": self.name, **write.request()}
        match write:
            case Put():
                reply = self._send(self.client.put_item, request)
            case Update():
                update = self.client.update_item if write.is_repeatable else self._update_at_most_once
                reply = self._send(update, request | {"ReturnValues": "ALL_NEW"})
            case Delete():
                reply = self._send(self.client.delete_item, request | {"ReturnValues": "ALL_OLD"})
        return _live(reply.get("Attributes"))

    def _remove_expired(self, writes: Sequence[Write], failure: ConditionFailed) -> bool:
        """Returns whether an expired item was in the way."""
        in_the_way = [writes[position] for position in failure.expired if is_blind_to_expiry(writes[position])]
        for write in in_the_way:
            with suppress(ConditionFailed):  # Someone else was first.
                self._write(removal(write))
        return bool(in_the_way)

    def _update_at_most_once(self, **request: Any) -> Any:
        """botocore sends a request again when its reply is lost, which would count twice. This raises instead."""
        client = self._client or aws.client("dynamodb", retries={"mode": "standard", "total_max_attempts": 1})
        for attempt in range(1, _SINGLE_SEND_TRIES):
            try:
                return client.update_item(**request)
            except Exception as error:
                if not aws.was_not_applied(error):
                    raise
            back_off(attempt)
        return client.update_item(**request)

    def _pages(self, request: Item, limit: int | None) -> Iterator[Item]:
        request = {**request, "TableName": self.name} | ({"Limit": min(limit, _MAX_QUERY_LIMIT)} if limit else {})
        while True:
            page = self.client.query(**request)
            yield from filter(None, map(_live, page["Items"]))
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _send(self, operation: Callable[..., Item], request: Item) -> Item:
        attempt, give_up_at = 1, time.monotonic() + _CONTENDED_SECONDS
        while True:
            try:
                return operation(**request)
            except self.client.exceptions.ClientError as error:
                reasons = error.response.get("CancellationReasons") or [error.response["Error"] | error.response]
                codes = [reason["Code"].removesuffix("Exception") for reason in reasons]
                failed = [index for index, code in enumerate(codes) if code == "ConditionalCheckFailed"]
                if failed:
                    current = {index: _live(reasons[index].get("Item")) for index in failed}
                    expired = [index for index in failed if reasons[index].get("Item") and current[index] is None]
                    was_resent = bool(error.response.get("ResponseMetadata", {}).get("RetryAttempts"))
                    raise ConditionFailed(current, expired, was_resent=was_resent) from None
                if _NOT_RETRIED_BY_BOTOCORE.isdisjoint(codes) or time.monotonic() > give_up_at:
                    raise
            back_off(attempt)
            attempt += 1


def back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, min(0.5, 0.01 * 2 ** min(attempt, 10))))


def _action(write: Write) -> str:
    return "ConditionCheck" if isinstance(write, Check) else type(write).__name__


def _live(stored: Mapping[str, Item] | None) -> Item | None:
    """DynamoDB deletes expired items days late, so every read checks the time itself."""
    if not stored:
        return None
    item = decode(stored)
    if item.get("format", FORMAT) > FORMAT:
        raise ConfigurationError(f"The table holds format {item['format']}, from a newer Lamplit. Upgrade this one.")
    own_items.keep_out_of_logs(item)
    # As in DynamoDB itself, only a number expires an item.
    return None if type(expiry := item.get("expires_at")) is int and expiry <= clock.now() else item
