"""One worker: in the command's own process, or in one that the supervisor has started."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click
import trio

from kafkalite.streams import ProcessingError, Worker
from kafkalite_cli.shared import client_warnings
from kafkalite_cli.shared.output import plural
from kafkalite_cli.shared.signals import endings
from kafkalite_cli.streams.launch import Launch
from kafkalite_cli.streams.loading import ProgramError, load_app

if TYPE_CHECKING:
    from kafkalite.streams._http.server import WorkerServer

_LOOK_S = 0.2


def work(launch: Launch, options: dict[str, Any]) -> None:
    app = load_app(launch.program)

    async def run() -> None:
        async with trio.open_nursery() as nursery:
            server = None if launch.http is None else stack.enter_context(_listen(launch))
            worker = Worker(app, **options, endpoint=server.advertised_url if server else None)
            starting = trio.CancelScope()

            def stop() -> None:
                starting.cancel()  # It may be waiting for the brokers.
                worker.stop()

            stack.enter_context(_stopping_on_signals(stop))
            if launch.number is not None:
                nursery.start_soon(_stop_with_supervisor, stop)
            if server:
                nursery.start_soon(server.serve_worker, worker)
                _say(launch, f"serves HTTP at {' and '.join(server.urls)}")
            nursery.start_soon(_tell_of_changes, launch, app.id, worker)
            async with trio.open_nursery() as working:
                with starting:
                    await working.start(worker.run)
            nursery.cancel_scope.cancel()

    try:
        with client_warnings.shown("kafkalite"), contextlib.ExitStack() as stack:
            trio.run(run)
    except* ProcessingError as failed:
        error: BaseException = failed
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise ProgramError(str(error), error.__cause__ or error) from None
    _say(launch, "has stopped")


def _listen(launch: Launch) -> "WorkerServer":
    from kafkalite.streams._http.server import WorkerServer  # Many workers do without.

    return WorkerServer(launch.http_settings())


@contextlib.contextmanager
def _stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The second signal ends the process by itself, even if a step never returns."""
    token = trio.lowlevel.current_trio_token()

    def on_signal(*_: object) -> None:
        for number in before:
            signal.signal(number, signal.SIG_DFL)
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(stop)

    before = {number: signal.getsignal(number) for number in endings()}
    try:
        for number in before:
            signal.signal(number, on_signal)
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def _stop_with_supervisor(stop: Callable[[], None]) -> None:
    """The supervisor closes this pipe to stop us, and so does its death."""
    await trio.lowlevel.wait_readable(sys.stdin)
    stop()


async def _tell_of_changes(launch: Launch, app_id: str, worker: Worker) -> None:
    told = ""
    while True:
        status = worker.status()
        if status.state in ("running", "restoring"):
            active = [task for task in status.tasks if task.role == "active"]
            standbys = [task for task in status.tasks if task.role == "standby"]
            news = f"is {status.state} {len(active)} task{plural(active)} of {app_id}"
            news += f", and keeps {len(standbys)} on standby" if standbys else ""
            if news != told:
                _say(launch, told := news)
        await trio.sleep(_LOOK_S)


def _say(launch: Launch, news: str) -> None:
    with contextlib.suppress(OSError):  # A closed terminal must not cost the last commit.
        click.echo(f"{launch.name} {news}")
