"""Keeps several workers running, each in a process of its own.

A worker that is killed is started again. One that fails stops them all, since its task would move
to another worker and fail there too.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence

import click
import trio

from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.signals import endings
from kafkalite_cli.streams.launch import Launch

_RESTART_DELAY_S = 1
_MOST_RESTARTS, _RESTARTS_WITHIN_S = 4, 60
_STOP_TIMEOUT_S = 60


def supervise(launches: Sequence[Launch]) -> None:
    supervisor = _Supervisor()
    trio.run(supervisor.run, launches)
    click.echo(supervisor.failure, err=True, nl=False)
    raise click.exceptions.Exit(supervisor.status)


class _Supervisor:
    def __init__(self) -> None:
        self.status, self.failure = 0, ""
        self._stopping = trio.Event()
        self._patience = trio.CancelScope()

    async def run(self, launches: Sequence[Launch]) -> None:
        with trio.open_signal_receiver(*endings()) as signals:
            async with trio.open_nursery() as helpers:
                helpers.start_soon(self._obey, signals)
                with self._patience:
                    async with trio.open_nursery() as workers:
                        for launch in launches:
                            workers.start_soon(self._keep_running, launch)
                helpers.cancel_scope.cancel()
        if self._patience.cancelled_caught:
            self._fail(f"Error: Killed the workers that had not stopped in {_STOP_TIMEOUT_S} s.\n")

    async def _obey(self, signals: AsyncIterator[int]) -> None:
        await anext(signals)
        self._stop()
        number = await anext(signals)
        self.status = self.status or 128 + number
        self._patience.cancel()

    def _stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self._patience.deadline = trio.current_time() + _STOP_TIMEOUT_S

    def _fail(self, text: str) -> None:
        if not self.status:
            self.status, self.failure = 1, text
        self._stop()

    async def _keep_running(self, launch: Launch) -> None:
        deaths: list[float] = []
        while not self._stopping.is_set():
            status, report = await self._run_once(launch)
            now = trio.current_time()
            deaths = [*(at for at in deaths if now - at < _RESTARTS_WITHIN_S), now]
            fate = f"{launch.name} {_fate(status)}"
            if status > 0 or (status and self._stopping.is_set()):
                self._fail(report or f"Error: {fate}.\n")
            elif len(deaths) > _MOST_RESTARTS:
                self._fail(f"Error: {fate}, and has ended {len(deaths)} times in a minute.\n")
            elif not self._stopping.is_set():
                warn(f"{fate}. It is started again.")
                with trio.move_on_after(_RESTART_DELAY_S):
                    await self._stopping.wait()

    async def _run_once(self, launch: Launch) -> tuple[int, str]:
        """The exit status, and the error that it would have printed."""
        ours, theirs = os.pipe()
        async with trio.lowlevel.FdStream(ours) as reports:
            command = [sys.executable, "-P", "-m", "kafkalite_cli.streams.supervised", str(theirs)]
            try:
                # In a session of its own, a Ctrl-C does not reach it and count as a second signal.
                process = await trio.lowlevel.open_process(
                    command, stdin=subprocess.PIPE, pass_fds=[theirs], start_new_session=True
                )
            finally:
                os.close(theirs)
            try:
                report = await self._attend(process, launch, reports)
            finally:
                process.kill()
                with trio.CancelScope(shield=True):
                    status = await process.wait()
        return status, report.decode(errors="replace")

    async def _attend(
        self, process: trio.Process, launch: Launch, reports: trio.abc.ReceiveStream
    ) -> bytearray:
        report = bytearray()

        async def instruct() -> None:
            assert process.stdin
            with contextlib.suppress(trio.BrokenResourceError):
                async with process.stdin:
                    await process.stdin.send_all(pickle.dumps(launch))
                    await self._stopping.wait()

        async def listen() -> None:
            async for chunk in reports:
                report.extend(chunk)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(instruct)
            async with trio.open_nursery() as listening:
                listening.start_soon(listen)
                await process.wait()
                # A process that the user's code forked may hold the pipe open.
                listening.cancel_scope.deadline = trio.current_time() + 1
            nursery.cancel_scope.cancel()
        return report


def _fate(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else "was stopped from outside"
