"""Notes of the stored values and jobs that may refer to an upload.

A hold is written before the value or job is, and counts only while that really refers to the upload. So no failed write
or crash can leave a file without its hold, and a hold that is left over keeps nothing and gives no access.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from lamplit import clock
from lamplit.core.caller import APP, current_caller
from lamplit.core.refusals import Refusal
from lamplit.core.sharing import EVERYONE, SharedBy, owner_for
from lamplit.core.work import PartOfWork, current_work
from lamplit.files.uploads.config import ID_PATTERN
from lamplit.files.uploads.notes import current_notes
from lamplit.files.uploads.record import FILE, PARTITION, SETTLING_SECONDS, Record, locator_of
from lamplit.storage import ConditionFailed, Item, Put, Table, Update
from lamplit.storage.attachments import STORED_ID

_REFERENCE = re.compile(rf'[{{,] ?"{re.escape(STORED_ID)}": ?"({ID_PATTERN})"')
_HOLD = "hold#"
_IS_STAYING = "#is_going = :no"
_READ_AT_ONCE = 25


class UnknownUpload(Refusal):
    def __init__(self) -> None:
        message = "No upload of yours has this id. It may have expired. Have the file uploaded again."
        super().__init__(message, "unknown_upload")


def referred_to_in(stored_value: str) -> set[str]:
    return set(_REFERENCE.findall(stored_value))


class Holds:
    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, upload_id: str, pk: str, sk: str, shared_by: SharedBy = None, *, is_job: bool = False) -> None:
        """For the item at `pk` and `sk`, and so for its owner."""
        owner, claim = _whose(pk, shared_by)
        hold: Item = {
            "pk": PARTITION + locator_of(upload_id),
            "sk": _HOLD + hashlib.sha256(repr((pk, sk)).encode()).hexdigest()[:32],
            "owner": owner,
            "claim": claim,
            "item_pk": pk,
            "item_sk": sk,
            "is_job": is_job,
            "settles_at": int(clock.now()) + SETTLING_SECONDS,
        }
        try:
            self._table.transact(_looking_soon(hold["pk"]), Put(hold))
        except ConditionFailed:
            raise UnknownUpload from None

    def release(self, upload_pk: str) -> None:
        """Something may be about to let go of it. From now on it lasts only as long as something keeps it."""
        with suppress(ConditionFailed):
            self._table.transact(_looking_soon(upload_pk, ", #loose_until = :never"))

    def let_go(self, upload_id: str, pk: str, shared_by: SharedBy) -> None:
        """The current work may be moving the file to another value, perhaps by its id, so it keeps its access."""
        current_notes().let_go[upload_id] = _whose(pk, shared_by)
        self.release(PARTITION + locator_of(upload_id))

    def of(self, upload: Record) -> Iterator[Item]:
        return self._table.query(upload.pk, prefix=_HOLD)

    def in_force(self, upload: Record, holds: Iterable[Item]) -> Iterator[Item]:
        """Those of `holds` whose value still has the upload, or whose job may still need it."""
        return (hold for hold, _ in self._with_their_keepers(upload, holds))

    def gives_access(self, upload: Record) -> bool:
        """Whether the caller, their team or everyone keeps it."""
        if (whose := current_notes().let_go.get(upload.id)) and _is_the_callers(*whose):
            return True
        if self._is_kept_for_the_caller(upload, self.of(upload)):
            return True
        if not isinstance(work := current_work.get(), PartOfWork) or work.whole.caller is None:
            return False
        # A job's checkpoint is checked at its first use, which may be in a block that acts for someone else.
        with PartOfWork(work, work.whole.caller):
            return self._is_kept_for_the_caller(upload, (hold for hold in self.of(upload) if hold["is_job"]))

    def _is_kept_for_the_caller(self, upload: Record, holds: Iterable[Item]) -> bool:
        theirs = (hold for hold in holds if _is_the_callers(hold["owner"], hold.get("claim")))
        return any(
            not hold["is_job"] or _is_in_the_teams_of(item) for hold, item in self._with_their_keepers(upload, theirs)
        )

    def _with_their_keepers(self, upload: Record, holds: Iterable[Item]) -> Iterator[tuple[Item, Item]]:
        waiting = iter(holds)
        while batch := {(it["item_pk"], it["item_sk"]): it for it in islice(waiting, _READ_AT_ONCE)}:
            for item in self._table.get_many(batch):
                hold = batch[item["pk"], item["sk"]]
                if _may_still_run(item) if hold["is_job"] else upload.id in referred_to_in(item["value"]):
                    yield hold, item


def _whose(pk: str, shared_by: SharedBy) -> tuple[str, str | None]:
    return pk.split("#")[1], shared_by if isinstance(shared_by, str) else None


def _may_still_run(job: Item) -> bool:
    """One that has ended keeps its checkpoint until its `cleanup` is done."""
    record = json.loads(job["record"])  # A scheduled job's item has an expiry from the start, but its record does not.
    return not record.get("expires_at") or bool(record.get("checkpoint"))


def _is_in_the_teams_of(job: Item) -> bool:
    """Whoever has left them can no longer read the job, and its file may be a team's."""
    return all(_is_the_callers(team, claim) for claim, team in json.loads(job["record"]).get("teams", {}).items())


def _is_the_callers(owner: str, claim: str | None) -> bool:
    if owner == APP:  # A scheduled job. A block that acts for a team is the app too, but any call may enter one.
        caller = current_caller()
        return caller.is_the_app and not caller.team_claims
    with suppress(Refusal):  # They are in no team.
        return owner == EVERYONE.value or owner == owner_for(claim)
    return False


def _looking_soon(upload_pk: str, also: str = "") -> Update:
    """This also spoils any decision that the sweep is making, since each depends on `settles_at`.

    It does not put off a look that was already asked for, or a file in steady use would never lose its old holds.
    """
    values = {"soon": int(clock.now()) + SETTLING_SECONDS, "never": 0, "no": False}
    look = "#due_at = if_not_exists(#look_at, :soon), #look_at = if_not_exists(#look_at, :soon)"
    return Update(upload_pk, FILE, f"SET #settles_at = :soon, {look}{also}", _IS_STAYING, values)
