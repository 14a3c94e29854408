"""The scheduled look for jobs that no message will bring up: stranded ones, long sleepers and expired ones."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from lamplit.core.work import outside_work
from lamplit.jobs import payloads, queue, signals, transitions
from lamplit.jobs.due import KEPT, KITS, WATCHED
from lamplit.jobs.mailbox import SIGNALS
from lamplit.jobs.record import Record, State, showable_id
from lamplit.jobs.store import CallWorkers, Store, Transition, UnknownJob, record_in
from lamplit.storage import Item
from lamplit.telemetry import report

_BATCH_JOBS = 50
_THREADS = 10  # As many as the connections that a botocore client keeps.


def sweep(store: Store, seconds: float, *, has_kit_jobs: bool) -> dict[str, int]:
    stop_at = time.monotonic() + seconds
    counts = Counter(seen=0, errors=0)
    with ThreadPoolExecutor(_THREADS) as threads:
        for shard in (WATCHED, KITS, KEPT) if has_kit_jobs else (WATCHED, KEPT):
            keys = store.due(shard)
            batches = [keys[start : start + _BATCH_JOBS] for start in range(0, len(keys), _BATCH_JOBS)]
            for counted in threads.map(partial(_sweep_batch, store, stop_at), batches):
                counts.update(counted)
    return dict(counts)


def rescue(store: Store, job: Record, transition: Transition, call_workers: CallWorkers = queue.call_workers) -> None:
    """Apply `transition`, and count it if the job had lost its worker or had to be given up."""
    after = store.change(job, transition, call_workers)
    gave_up = after.state is State.FAILED and not job.finished and job.state is not State.ASKING
    if gave_up or after.failures > job.failures:
        report("job was stranded", {"JobsStranded": 1}, **after.log_fields)


@outside_work()  # Or its thread could be one that a job left behind.
def _sweep_batch(store: Store, stop_at: float, keys: Sequence[tuple[str, str]]) -> Counter[str]:
    """Jobs are read together and their messages are sent together. Only the writes, being conditional, go singly."""
    counts: Counter[str] = Counter()
    if time.monotonic() > stop_at:
        return counts
    items, to_call = None, list[Record]()
    with suppress(Exception):  # One bad item fails them all. Each is then read by itself, and that one is reported.
        items = {(item["pk"], item["sk"]): item for item in store.table.get_many(keys)}
    for pk, sk in keys:
        if time.monotonic() > stop_at:
            break
        counts["seen"] += 1
        try:
            _look_at(store, pk, sk, store.table.get(pk, sk) if items is None else items.get((pk, sk)), to_call.extend)
        except Exception as error:  # One job's trouble must not keep the rest waiting.
            counts["errors"] += 1
            report("job not swept", {"JobsStranded": 1}, error=error, job=showable_id(pk.split("#")[1], sk))
    queue.call_workers(to_call)
    return counts


def _look_at(store: Store, pk: str, sk: str, item: Item | None, call_workers: CallWorkers) -> None:
    owner = pk.split("#")[1]
    if pk.startswith(SIGNALS):
        signals.look_at(store, store.mailbox(owner))
        return
    try:
        rescue(store, record_in(item), transitions.catch_up, call_workers)
    except UnknownJob:
        # The files go first: while the record is there, a later sweep can still find them.
        payloads.delete_all(owner, sk)
        store.delete_expired(pk, sk)
