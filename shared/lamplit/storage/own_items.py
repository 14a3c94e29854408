"""Tells an app's own items from the kit's, and notes in the current work what the app does with them."""

from lamplit.core.work import current_work, refuse_a_stray_thread
from lamplit.storage.writes import Check, Item, Write, key_of

_KITS_PARTITIONS = frozenset(
    {"view", "collection", "index", "usage", "teams", "upload", "machines", "machine-names"}
    | {"jobs", "job-slots", "kit-jobs", "signals", "schedules"}
    | {"connection", "connection-link", "subscriptions", "subscribers"}
)


def is_the_apps(pk: str) -> bool:
    return pk.partition("#")[0] not in _KITS_PARTITIONS


def note_read(pk: str, sk: str | None) -> None:
    if (work := current_work.get()) and is_the_apps(pk):
        work.note_read(pk, sk)


def note_writes(*writes: Write) -> None:
    """Before they are sent, since one that raises may still have been applied."""
    keys = [key_of(write) for write in writes if not isinstance(write, Check) and is_the_apps(key_of(write)[0])]
    if work := current_work.get():
        work.changes.update(keys)
    elif keys:
        refuse_a_stray_thread("write to the table")


def keep_out_of_logs(item: Item) -> None:
    """Without its bytes, which can be large."""
    if (work := current_work.get()) and is_the_apps(item["pk"]):
        work.recently_read.append([value for value in item.values() if not isinstance(value, bytes)])
