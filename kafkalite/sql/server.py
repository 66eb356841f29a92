"""Runs the SQL server: as a process's work, or on a thread for the shell."""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import trio

from kafkalite.client import Security
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.registry import Registry
from kafkalite.sql._server.replies import refuse
from kafkalite.sql._server.routes import Routes
from kafkalite.sql._server.service import Service
from kafkalite.sql._server.settings import DEFAULT_PORT, Settings
from kafkalite.streams._runtime.retries import plain_errors
from kafkalite.system.private_files import write_private
from kafkalite.system.processes.records import state_directory
from kafkalite.web.api_server import ApiServer
from kafkalite.web.settings import LISTENERS, HttpSettings

__all__ = ["DEFAULT_PORT", "Embedded", "Settings", "embedded", "serve"]

_STOP_TIMEOUT = 8.0


async def serve(settings: Settings, on_ready: Callable[[list[str]], None]) -> None:
    """Until cancelled. `on_ready` is given its URLs, once it has replayed the command topic."""
    with ApiServer("SQL server", settings.http) as server, plain_errors():
        service = Service(settings, server.advertised_url)
        answer = partial(
            server.serve,
            Routes(service).all(),
            obstacles=service.obstacles,
            metrics=service.metrics,
            error_reply=refuse,
        )
        # Queries outlast a cancellation, to commit and hand their tasks to the other servers.
        working = trio.CancelScope(shield=True)

        async def work() -> None:
            with working:
                await service.run(lambda: on_ready(server.urls))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(work)
            try:
                await answer()
            finally:
                working.relative_deadline = _STOP_TIMEOUT if service.is_ready else 0
                service.stop()


class Embedded(NamedTuple):
    url: str
    login: tuple[str, str]


@contextlib.contextmanager
def embedded(
    bootstrap: str,
    *,
    security: Security | None = None,
    registry: Registry | None = None,
    service_id: str = "shell_",
    connect: ConnectWorker | None = None,
) -> Iterator[Embedded]:
    """A server on a thread and a free loopback port, for the length of a `with` block.

    It has a service id of its own by default, or it would take tasks from the real servers.
    """
    http = HttpSettings({LISTENERS: "http://127.0.0.1:0"}, DEFAULT_PORT)
    login = "kl-sql", _own_password(state_directory() / "sql-password")
    http.passwords = dict([login])  # The machine's other users must not borrow `security`.
    settings = Settings(http, bootstrap, security, registry, service_id, connect=connect)
    url: Future[Any] = Future()
    stopper: Future[Callable[[], None]] = Future()

    async def run() -> None:
        with trio.CancelScope() as scope:
            token = trio.lowlevel.current_trio_token()
            stopper.set_result(partial(token.run_sync_soon, scope.cancel))
            await serve(settings, lambda urls: url.set_result(urls[0]))

    with ThreadPoolExecutor(1, "sql-server") as pool:
        ended: Future[Any] = pool.submit(trio.run, run)
        try:
            wait([url, ended], return_when=FIRST_COMPLETED)
            if not url.done():
                ended.result()
            yield Embedded(url.result(), login)
        finally:
            with contextlib.suppress(trio.RunFinishedError):
                stopper.result()()
    ended.result()


def _own_password(path: Path) -> str:
    """One user's shells share it, since they pass pull queries on to each other."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, secrets.token_urlsafe())
    return path.read_text()
