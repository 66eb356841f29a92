"""Ctrl-C, `kill` and a closed terminal all let a command clean up before it ends."""

import contextlib
import signal
from collections.abc import Awaitable, Callable

import click

from kafkalite_cli.shared import client_warnings


def treat_termination_as_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    for number in _not_ignored(signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


def run_until_signalled(work: Callable[[], Awaitable[None]], *, has_log: bool = False) -> None:
    """A signal cancels the work, and gives the exit status. A log has the client's warnings."""
    import trio

    received: list[int] = []

    async def run() -> None:
        async def watch() -> None:
            received.append(await anext(signals))
            nursery.cancel_scope.cancel()

        with trio.open_signal_receiver(*endings()) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(watch)
                await work()
                nursery.cancel_scope.cancel()

    with contextlib.nullcontext() if has_log else client_warnings.shown():
        trio.run(run)
    if received:
        raise click.exceptions.Exit(128 + received[0])


def endings() -> list[signal.Signals]:
    return _not_ignored(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _not_ignored(*numbers: signal.Signals) -> list[signal.Signals]:
    """Under nohup, for one, SIGHUP is ignored and must stay so."""
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
