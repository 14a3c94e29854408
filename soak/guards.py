"""Guards that the soak can take out of its own app's processes, to show that it notices."""

import math
from contextlib import nullcontext
from datetime import timedelta
from pkgutil import resolve_name
from typing import NamedTuple

VARIABLE = "SOAK_WITHOUT"


class Guard(NamedTuple):
    scenario: str
    owner: str
    attribute: str
    replacement: object


GUARDS = {
    "job-revision": Guard("jobs", "lamplit.jobs.store", "IS_UNCHANGED", "attribute_exists(#pk)"),
    "job-limit": Guard("jobs", "lamplit.jobs.slots", "HAS_A_FREE_SLOT", None),
    "sweep": Guard("jobs", "lamplit.jobs.store:Store", "due", lambda self, shard: ()),
    "first-signal": Guard("signals", "lamplit.jobs.mailbox", "IS_FIRST", "attribute_not_exists(#closed_{payload})"),
    "signal-sweep": Guard("signals", "lamplit.jobs.signals", "look_at", lambda *_: None),
    "waiting-limit": Guard("signals", "lamplit.jobs.slots", "HAS_ROOM_TO_WAIT", None),
    "run-once": Guard("schedules", "lamplit.jobs.store", "IS_NOT_STARTED", None),
    "catch-up": Guard("schedules", "lamplit.jobs.schedules", "CATCH_UP_PERIOD", 60),
    "view-version": Guard("views", "lamplit.storage.value_writer", "_UNCHANGED", "attribute_exists(#pk)"),
    "work-ends": Guard("late", "lamplit.core.work:Work", "is_over", lambda self: False),
    "send-check": Guard("late", "lamplit.aws", "refuse_if_work_is_over", lambda **_: None),
    "lease-check": Guard("late", "lamplit.jobs.lease:Lease", "is_good", lambda self: True),
    "cancel-check": Guard("late", "lamplit.storage.fence", "_checks_of_the_hold", list),
    "replacement": Guard("hangs", "lamplit.runtime.instance:Instance", "is_stuck", False),
    "cancel-cut-off": Guard("hangs", "lamplit.jobs.run", "WIND_DOWN_SECONDS", math.inf),
    "unknown-fields": Guard("versions", "lamplit.storage.model_versions.unknown_fields", "match", lambda *_, **__: {}),
    "ignored-arguments": Guard("versions", "lamplit.jobs.arguments.validation:Validation", "restore", lambda _: None),
    "stored-defaults": Guard("versions", "lamplit.jobs.arguments.restoring", "_is_whole", lambda _: False),
    "approval-digest": Guard("versions", "lamplit.jobs.record:Question", "digest", "any"),
    "team-key": Guard("teams", "lamplit.storage.collection", "owner_for", lambda shared_by: "everyone"),
    "index-entries": Guard("teams", "lamplit.storage.value_writer:ValueWriter", "_reindexing", lambda *_: []),
    "index-in-force": Guard("teams", "lamplit.storage.filling:Filler", "guarding", lambda self, count: count),
    "job-guards": Guard("limits", "lamplit.jobs.service:Jobs", "_refusal", lambda *_: None),
    "allowance": Guard("limits", "lamplit.storage.allowance", "_HAS_ROOM", None),
    "quota-room": Guard("limits", "lamplit.server.quotas", "_HAS_ENOUGH_LEFT", None),
    "quota-receipt": Guard("limits", "lamplit.core.work:Work", "repeatable_id", lambda *_: None),
    "transaction-token": Guard("limits", "botocore.model:OperationModel", "idempotent_members", ()),
    "refresh-lease": Guard("refresh", "lamplit.connections.grant:Grant", "is_leased", False),
    "refresh-revision": Guard("refresh", "lamplit.connections.records", "_IS_UNCHANGED", "attribute_exists(#pk)"),
    "refresh-send-check": Guard("refresh", "lamplit.connections.access", "_LEASE_NEEDED_SECONDS", -math.inf),
    "refresh-late-save": Guard("refresh", "lamplit.connections.access", "outside_work", nullcontext),
    "refresh-save-tries": Guard("refresh", "lamplit.connections.access", "_SAVING_TRIES", 1),
    "refresh-order": Guard("refresh", "lamplit.connections.grant:Grant", "_has_newer_tokens_than", lambda *_: False),
    "event-audience": Guard("deliveries", "lamplit.events.event", "owner_for", lambda shared_by: "everyone"),
    "event-recheck": Guard("deliveries", "lamplit.events.delivery:Round", "_is_for", lambda *_: True),
    "event-retries": Guard("deliveries", "lamplit.events.delivery", "PAUSES", ()),
    "event-once": Guard("deliveries", "lamplit.core.work:Work", "repeatable_id", lambda *_: None),
    "event-rest": Guard("deliveries", "lamplit.events.subscriptions:Subscriptions", "note_health", lambda *_: None),
    "subscription-end": Guard("deliveries", "lamplit.events.subscribing", "_clamped", lambda *_: timedelta(days=999)),
    "subscription-limit": Guard("deliveries", "lamplit.events.subscriptions", "_NONE_WAS_ADDED", None),
    "fault-message": Guard("outages", "lamplit.aws", "is_transient", lambda error: False),
    "signature": Guard("hostile", "jwt.algorithms:OKPAlgorithm", "verify", lambda *_: True),
    "user-key": Guard("warm", "lamplit.core.user:User", "key", property(lambda self: "everyone")),
    "token-cache-limit": Guard("warm", "lamplit.auth.tokens", "MAX_REMEMBERED_TOKENS", math.inf),
}


def remove(name: str) -> None:
    guard = GUARDS[name]
    owner = resolve_name(guard.owner)
    getattr(owner, guard.attribute)  # A guard that was renamed must not pass for removed.
    setattr(owner, guard.attribute, guard.replacement)
