"""Brokers on a real machine, in a process that reports its start and stops when it is told to."""

import argparse
import contextlib
import random
import resource
import signal
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import trio

from kafkalite.broker.config import ConfigError
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata.znodes import MalformedZnode, NewerZnode
from kafkalite.broker.process.allocator import keep_freed_memory
from kafkalite.broker.process.collector import freeze_survivors
from kafkalite.broker.process.log_format import log_exit_reason, log_to_stderr, printable
from kafkalite.broker.process.watchdog import watch_loop
from kafkalite.net.tcp import TcpNetwork
from kafkalite.store.interface import (
    Connector,
    Denied,
    NoQuorum,
    StoreError,
    Unreachable,
    Untrusted,
)
from kafkalite.system.descriptors import raise_descriptor_limit
from kafkalite.system.properties import PropertiesError

EXPECTED_ERRORS = (
    BrokerError,
    ConfigError,
    MalformedZnode,
    NewerZnode,
    OSError,
    PropertiesError,
    StoreError,
    UnusableData,
)

_STUCK_AFTER = 120.0

# Started in a nursery, with the file and overrides from the command line and the request to stop.
Service = Callable[[str, Sequence[str], trio.Event], Awaitable[None]]
# Given the same file and overrides, says what a start would find. It changes nothing.
Check = Callable[[str, Sequence[str]], Awaitable[str]]


class _Process:
    def __init__(self, ready_fd: int | None, lifeline_fd: int | None) -> None:
        self._ready_fd = ready_fd
        self._lifeline_fd = lifeline_fd
        self._stop_requested = trio.Event()

    async def run(self, serve: Callable[[trio.Event], Awaitable[None]]) -> None:
        async with trio.open_nursery() as helpers:
            starting = trio.CancelScope()
            await helpers.start(self._stop_on_signal, starting)
            if self._lifeline_fd is not None:
                helpers.start_soon(self._stop_with_owner, self._lifeline_fd, starting)
            async with trio.open_nursery() as nursery:
                with starting:
                    started = await nursery.start(serve, self._stop_requested)
                    helpers.start_soon(watch_loop, _STUCK_AFTER)
                    freeze_survivors()
                    self.report("waiting" if getattr(started, "is_waiting", False) else "ready")
            helpers.cancel_scope.cancel()

    def report(self, line: str) -> None:
        """Tell whoever started this process how the start went."""
        if self._ready_fd is not None:
            with contextlib.suppress(OSError), open(self._ready_fd, "wb") as pipe:
                pipe.write(f"{line}\n".encode(errors="replace"))
            self._ready_fd = None

    async def _stop_on_signal(
        self, starting: trio.CancelScope, task_status: trio.TaskStatus[None]
    ) -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            task_status.started()
            async for _ in signals:
                self._stop(starting)

    async def _stop_with_owner(self, lifeline_fd: int, starting: trio.CancelScope) -> None:
        await trio.lowlevel.wait_readable(lifeline_fd)
        self._stop(starting)

    def _stop(self, starting: trio.CancelScope) -> None:
        self._stop_requested.set()
        starting.cancel()


def real_host(connect_store: Connector) -> Host:
    return Host(
        name=socket.gethostname(),
        network=TcpNetwork(),
        disk=OsDisk(),
        connect_store=connect_store,
        rng=random.Random(),
        now_ms=lambda: time.time_ns() // 1_000_000,
        max_descriptors=resource.getrlimit(resource.RLIMIT_NOFILE)[0],
    )


def explain(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[0])
    if isinstance(error, Denied | Untrusted):
        return f"{error}. Check zookeeper.digest.file and the zookeeper.ssl.* settings."
    if isinstance(error, NoQuorum):
        return f"{error}. Start the controllers, or correct the controller.quorum.* settings."
    if isinstance(error, Unreachable):  # the store knows nothing of our commands and settings
        return f"{error}. Start it with kl-zookeeper-start, or correct zookeeper.connect."
    return str(error)


def run_process(serve: Service, check: Check | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m kafkalite.broker")
    parser.add_argument("file")
    parser.add_argument("--override", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--ready-fd", type=int, help="gets 'ready', 'waiting', or why it failed")
    parser.add_argument("--lifeline-fd", type=int, help="the broker stops when this closes")
    parser.add_argument("--gate-fd", type=int, help="the broker starts once this closes")
    if check:
        parser.add_argument(
            "--check", action="store_true", help="only see whether Kafka's data can be taken over"
        )
    arguments = parser.parse_args()
    if arguments.gate_fd is not None:
        with open(arguments.gate_fd, "rb") as gate:
            gate.read()
    raise_descriptor_limit()
    keep_freed_memory()

    process = _Process(arguments.ready_fd, arguments.lifeline_fd)
    status = 0
    try:
        log_to_stderr()
        if check and arguments.check:
            print(trio.run(check, arguments.file, arguments.override))
        else:
            trio.run(process.run, partial(serve, arguments.file, arguments.override))
    except* EXPECTED_ERRORS as group:
        message = explain(group)
        log_exit_reason(message)
        process.report(printable(message))
        status = 1
    return status
