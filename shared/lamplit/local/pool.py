"""A function as Lambda scales it: instances start on demand, and each takes one event at a time."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from lamplit.local.process import FunctionError, FunctionProcess

# Starting an instance takes longer than most calls, so an event first waits this long for a busy one.
_WAIT_BEFORE_GROWING = 0.4
# Code that failed to load is tried again without an edit, because the fix may have been to install a package.
_LOAD_AGAIN_AFTER = 10


class Unavailable(FunctionError):
    """No instance can run: the code does not load, or the pool is closed. The event was not delivered."""


class Pool:
    def __init__(self, start: Callable[[], FunctionProcess], size: int) -> None:
        self._start = start
        self._size = size
        self._changed = threading.Condition()
        self._running: set[FunctionProcess] = set()
        self._current: set[FunctionProcess] = set()  # Those that run the latest code.
        self._idle: list[FunctionProcess] = []
        self._loading: FunctionProcess | None = None
        self._failure: str | None = None
        self._fails_until = 0.0

    @property
    def busy(self) -> list[FunctionProcess]:
        with self._changed:
            return list(self._running - {*self._idle, self._loading})

    def invoke(self, event: Any, timeout: float) -> Any:
        process = self._take(self._size)
        try:
            return process.invoke(event, timeout)
        finally:
            self._give_back(process)

    def try_loading(self) -> None:
        """Raises `Unavailable` if the code does not load. It starts an instance only if there is none."""
        self._give_back(self._take(1))

    def reload(self) -> None:
        """Later events get new instances. Those at work finish first, as they do in a deploy."""
        with self._changed:
            unwanted = [*self._idle, *filter(None, [self._loading])]
            self._retire_all(failure=None)
        for process in unwanted:
            self._discard(process)

    def close(self) -> None:
        with self._changed:
            unwanted = list(self._running)
            self._retire_all(failure="The server is stopping.")
        for process in unwanted:
            self._discard(process)

    def _take(self, grow_to: int) -> FunctionProcess:
        with self._changed:
            while True:
                if self._current:
                    self._changed.wait_for(lambda: self._idle, _WAIT_BEFORE_GROWING)
                while self._idle:
                    if (process := self._idle.pop()).alive:
                        return process
                    self._discard(process)
                if self._failure and time.monotonic() < self._fails_until:
                    raise Unavailable(self._failure)
                if self._loading is None and len(self._current) < grow_to:
                    self._loading = self._start()
                    self._running.add(self._loading)
                    self._current.add(self._loading)
                    threading.Thread(target=self._load, args=[self._loading], daemon=True).start()
                self._changed.wait()

    def _load(self, process: FunctionProcess) -> None:
        failure = None
        try:
            process.wait_until_loaded()
        except FunctionError as error:
            failure = str(error)
            process.kill()
        with self._changed:
            if process is self._loading:
                self._loading, self._failure = None, failure
                self._fails_until = time.monotonic() + _LOAD_AGAIN_AFTER
            self._give_back(process)

    def _give_back(self, process: FunctionProcess) -> None:
        with self._changed:
            if process in self._current and process.alive:
                self._idle.append(process)
            else:
                self._discard(process)
            self._changed.notify_all()

    def _discard(self, process: FunctionProcess) -> None:
        process.close()
        with self._changed:
            self._running.discard(process)
            self._current.discard(process)

    def _retire_all(self, failure: str | None) -> None:
        self._current, self._idle, self._loading, self._failure = set(), [], None, failure
        self._fails_until = math.inf
        self._changed.notify_all()
