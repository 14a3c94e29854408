"""Puts the local stack together for `lamplit dev`, and keeps it running the latest code."""

from __future__ import annotations

import errno
import os
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from lamplit.local.errors import LocalError, abort
from lamplit.local.events import DESCRIBE, SET_UP
from lamplit.local.gateway import Gateway
from lamplit.local.issuer import LocalIssuer
from lamplit.local.locks import announce_dev
from lamplit.local.loopback import listen, origin_of
from lamplit.local.pool import Pool, Unavailable
from lamplit.local.process import FunctionError, FunctionProcess
from lamplit.local.site import Site
from lamplit.local.stack import API_TIMEOUT, LocalStack
from lamplit.local.triggers import Triggers, worker_pool

API_INSTANCES = 8
_SET_UP_WITHIN = 900


class DevStack:
    def __init__(
        self,
        app_name: str,
        data_dir: Path,
        port: int,
        log: Callable[[str], None],
        *,
        auth: bool,
        claims: Mapping[str, str],
    ) -> None:
        self._app_name = app_name
        self._stack = LocalStack(data_dir)
        self._port = port
        self._log = log
        self._auth = auth
        self._claims = claims
        self._is_stopping = False

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            listener = resources.enter_context(_listen(self._port))
            self.url = origin_of(listener)
            stack = resources.enter_context(self._stack)
            resources.enter_context(announce_dev(stack.data_dir, self.url, auth=self._auth))

            issuer = LocalIssuer(stack.data_dir, self.url)
            environment = stack.process_environment() | issuer.environment() | {"LAMPLIT_PUBLIC_URL": f"{self.url}/mcp"}
            self._api = Pool(
                lambda: FunctionProcess(self._app_name, "api", environment, self._log, explain=True), API_INSTANCES
            )
            resources.enter_context(closing(self._api))
            self._workers = worker_pool(self._app_name, environment, self._log)
            self._site = Site(listener, Gateway(self._api, self._log), issuer, auth=self._auth, claims=self._claims)
            try:
                self._site.allow(**self._api.invoke({SET_UP: self._claims}, _SET_UP_WITHIN))
            except FunctionError as error:
                raise LocalError(f"{self._app_name} did not start.\n{error}") from None

            resources.enter_context(Triggers(stack, self._workers, self._log, abort=abort))
            resources.enter_context(self._site.serving())
            self._try_the_worker()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._is_stopping = True
        self._resources.close()

    def reload(self, changed: list[Path]) -> None:
        self._api.reload()
        self._workers.reload()
        what = changed[0].name if len(changed) == 1 else f"{len(changed)} files"
        try:
            self._site.allow(**self._api.invoke({DESCRIBE: True}, API_TIMEOUT))
            self._log(f"{time.strftime('%H:%M:%S')}  Reloaded after a change to {what}.")
            self._try_the_worker()
        except FunctionError as error:
            self._log(f"{error}\n{time.strftime('%H:%M:%S')}  The app does not load. Fix that and save again.")
        self._site.announce_reload()

    def _try_the_worker(self) -> None:
        """Its handler is another module, whose failure would otherwise stay unseen until the first job."""

        def load() -> None:
            try:
                self._workers.try_loading()
            except Unavailable as error:
                if not self._is_stopping:
                    self._log(f"{error}\n{time.strftime('%H:%M:%S')}  The worker does not load, so jobs wait.")

        threading.Thread(target=load, daemon=True).start()


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise LocalError(f"--port is a number from 0 to 65535, not {port}.")
    try:
        return listen(port)
    except OSError as error:
        reason = "another program is using it" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise LocalError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from None
