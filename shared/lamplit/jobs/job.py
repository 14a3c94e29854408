"""What a job's body sees."""

import hashlib
import math
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from lamplit import clock
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import as_a_delay
from lamplit.core.work import PartOfWork, current_work
from lamplit.jobs import payloads, questions, signals, transitions
from lamplit.jobs.config import DAY, MAX_PERIOD, require_positive
from lamplit.jobs.record import Question, storable

if TYPE_CHECKING:
    from lamplit.jobs.lease import Lease
    from lamplit.jobs.leased_work import LeasedWork

Form = TypeVar("Form", bound=BaseModel)
UNCHANGED: Any = object()
# A wait runs out this long before the job's life does, so that the body can still deal with that.
_LAST_HOUR = 60 * 60


class Interruption(BaseException):
    """Ends a run from inside the body. It is not an `Exception`, so that `except Exception` lets it through."""


class Stopped(Interruption):
    """The job is no longer this run's to work on."""


@dataclass
class ContinueLater(Interruption):
    seconds: float


@dataclass
class Ask(Interruption):
    questions: list[Question]


@dataclass
class AwaitSignal(Interruption):
    name: str
    until: float


class Job:
    """The running job. Add a parameter of this type to a job's function to get it.

    The function can run more than once for one job, each time from the top: after a fault, `continue_later`,
    a question or a wait. `checkpoint` and `key` let it pick up where it was.
    """

    def __init__(
        self, lease: "Lease", work: "LeasedWork", lifespan: Any, folder: Path, before_save: Callable[[object], None]
    ) -> None:
        self._before_save = before_save
        self._lease = lease
        self._work = work
        self._answered: set[str] = set()
        self._timed_out: dict[str, int] = {}
        self._received: set[str] = set()
        self._latest: list[Any] = [None]
        """The checkpoint, in a list that the log's filter shares."""
        self._step = ""
        self._saves = 0
        self._numbering = threading.RLock()
        record = lease.record
        self.id = record.id
        self.user = record.user
        self.attempt = record.failures + 1
        """1, plus the passing faults since the job last continued."""
        self.lifespan = lifespan
        """What the app's lifespan yielded."""
        self.folder = folder
        """An empty folder for this run. It is removed once a returned `File` has been stored."""
        self._checkpoint_round = record.checkpoint_round
        checkpoint = payloads.load(record.checkpoint)
        self._take_checkpoint(checkpoint, _digest(checkpoint))
        work.hidden_from_logs += [*self._latest, self._latest]
        work.step = record.key

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> NoReturn:
        """Reached only when a `Job` would become an argument that the caller sends."""
        raise ConfigurationError("Only a function under @app.job() gets a Job, in a parameter of exactly that type.")

    @property
    def key(self) -> str:
        """The same on every run, for idempotency tokens and `app.jobs.signal`. It cannot read or cancel the job."""
        self._lease.note_mailbox()  # Whoever gets it can send a signal, even if the job never waits for one.
        return self._lease.record.key

    @property
    def checkpoint(self) -> Any:
        """The JSON value that was last saved, or None."""
        # What the body does next depends on it. So a quota takes its next spend for a new one if it has changed.
        self._work.go_on_from(self._step)
        return self._latest[0]

    @property
    def cancelled(self) -> bool:
        """Whether to stop working: the job was cancelled, ran out of time or went to another worker."""
        return self._lease.stop.is_set()

    def progress(self, fraction: float | None = None, message: str | None = None) -> None:
        """Say how far the job is, from 0 to 1. Cheap enough for a tight loop. Ends the run if it was cancelled."""
        if fraction is not None:
            fraction = round(float(fraction), 4)  # Nine ninths add up to a little over 1.
            if not 0 <= fraction <= 1:
                raise ValueError(f"Progress is a fraction from 0 to 1, not {fraction!r}")
        self._lease.report(fraction, storable(message))
        self._stop_if_cancelled()

    def sleep(self, seconds: float) -> None:
        """Block for a short while, and end the run if it is cancelled. Lambda bills this, unlike `continue_later`."""
        self._lease.stop.wait(seconds)
        self._stop_if_cancelled()

    def save(self, checkpoint: Any, *, cancellable: bool = True) -> None:
        """Store a JSON value for later runs and for the `cleanup` function. Ends the run if it was cancelled.

        Pass `cancellable=False` before a step that cannot be taken back. From then on a cancel leaves the job running.
        """
        # A thread may have no context, and an `Upload` needs a caller.
        with self._numbering, nullcontext() if current_work.get() else PartOfWork(self._work, self._work.caller):
            text, as_json = _as_stored(checkpoint)
            self._before_save((checkpoint, as_json))  # Only the JSON still has what a generator gave.
            step_before = self._step
            if (digest := _digest(as_json)) != self._digest:
                self._checkpoint_round = self._lease.record.rounds
            self._take_checkpoint(as_json, digest)
            number = self._saves = self._saves + 1
        self._work.step = self._step
        if self._step != step_before:
            self._work.note_new_checkpoint()
        self._lease.note_warnings(self._work.warnings or ())  # A later run will not repeat what led to them.
        stored = None if checkpoint is None else payloads.store(self.id, text)
        self._lease.save(stored, self._checkpoint_round, number, cancellable=cancellable)
        self._stop_if_cancelled()

    def continue_later(self, seconds: float = 0, checkpoint: Any = UNCHANGED) -> NoReturn:
        """End this run, and run the function again after `seconds`. No Lambda runs in between."""
        pause = ContinueLater(as_a_delay(seconds))
        if checkpoint is not UNCHANGED:
            self.save(checkpoint)
        self._pause(pause)

    def ask(self, key: str, message: str, form: type[Form]) -> Form | None:
        """The user's answer to a question, or None if they declined. Each question of a job needs its own `key`.

        The first call ends the run. When the answer is in, the function runs again and this call returns it.
        If `message` or the form has changed by then, the user is asked again.
        """
        answer: Form | None = self.ask_all({key: (message, form)})[key]
        return answer

    def ask_all(self, asked: Mapping[str, tuple[str, type[BaseModel]]]) -> dict[str, Any]:
        """Like `ask`, for several questions that the user can answer in any order: `{key: (message, form)}`."""
        # One answer would stand for both. Or each would replace the other's, and the job would never stop asking.
        if repeated := self._answered.intersection(map(str, asked)):
            raise ConfigurationError(
                f'two questions have the key {min(repeated)!r}. Give each its own, such as f"item-{{number}}". '
                "To use one answer twice, keep it in a variable."
            )
        found = {key: questions.look_up(self._lease.record, str(key), *question) for key, question in asked.items()}
        if unanswered := [each for each in found.values() if isinstance(each, Question)]:
            questions.check_size(unanswered)
            self._pause(Ask(unanswered))
        for key in asked:
            self._answered.add(str(key))
            self._work.note_passing(f"question#{key}")
        return found

    def wait_for(self, name: str, *, timeout: float = DAY, again: bool = False) -> Any:
        """The payload of the signal `name`. Until `app.jobs.signal` has sent it, this ends the run.

        Raises `TimeoutError` once `timeout` seconds have passed since the job first waited for this name. Later runs
        get the same outcome, even if the signal has come by then. To wait on, pass `again` and a longer `timeout`.
        """
        signals.check_name(name)
        timeout = max(timeout, 1)  # One that is worked out from a due time is negative in the runs after that time.
        require_positive("timeout", timeout, at_most=MAX_PERIOD)
        timeout = math.ceil(timeout)
        if name in self._timed_out and (not again or timeout <= self._timed_out[name]):
            raise ConfigurationError(
                f"the wait for {name!r} has already run out. A timeout counts from the first wait for its signal, so "
                "give a longer one, and again=True, to wait on."
            )
        if name in self._received and not again:
            raise ConfigurationError(
                f"the signal {name!r} has already been waited for, and would give the same payload. Keep that, or "
                'number the signals that repeat, such as f"part-{number}".'
            )
        contents = (mailbox := self._lease.mailbox).read()
        mailbox.take_back_slot(contents)
        self._lease.note_mailbox()
        if not again and (ran_out_after := contents.longest_time_out(name)):
            # A deploy may have made it longer, after the job acted on its running out.
            timeout = min(timeout, ran_out_after)
        if timeout > contents.longest_time_out(name) and not contents.has(name):
            since = contents.waiting_since(name) or clock.now()
            until = min(since + timeout, transitions.end_of_life(self._lease.record) - _LAST_HOUR)
            if clock.now() < until:
                self._pause(AwaitSignal(name, until))
            contents = mailbox.note_time_out(name, timeout)
        if timeout <= contents.longest_time_out(name):
            self._timed_out[name] = timeout
            raise signals.SignalTimeout(name)
        self._received.add(name)
        self._work.note_passing(f"signal#{name}")
        self._work.hidden_from_logs.append(payload := contents.payload(name))
        return payload

    def _take_checkpoint(self, checkpoint: Any, digest: str) -> None:
        self._latest[0], self._digest = checkpoint, digest
        self._step = f"{self._lease.record.key}#{digest}#{self._checkpoint_round}"
        self._work.recently_read.append(checkpoint)

    def _pause(self, pause: Interruption) -> NoReturn:
        self._lease.pause = pause
        raise pause

    def _stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise Stopped


def _as_stored(checkpoint: Any) -> tuple[bytes, Any]:
    try:
        return payloads.to_whole_json(checkpoint, for_python=True)
    except payloads.NotANumber as error:
        raise ConfigurationError(f"in the job's checkpoint, {error}. Save None or text in its place.") from None
    except payloads.Withheld as error:
        raise ConfigurationError(f"a checkpoint is stored as JSON, which {error}.") from None


def _digest(checkpoint: Any) -> str:
    return hashlib.sha256(to_json(checkpoint)).hexdigest()
