"""Brokers on a real machine, in a process that reports its start and stops when it is told to."""

import argparse
import contextlib
import ctypes
import faulthandler
import os
import random
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import trio

from kafkalite.broker.config import ConfigError
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.metadata.znodes import MalformedZnode, NewerZnode
from kafkalite.broker.process.collector import freeze_survivors
from kafkalite.broker.process.log_format import log_exit_reason, log_to_stderr, printable
from kafkalite.net.tcp import TcpNetwork
from kafkalite.store.interface import Connector, Denied, StoreError, Unreachable, Untrusted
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
_TICK = 1.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The next request would take a page fault for each 4 KB of it, which costs more than copying it.
_KEPT_BYTES = 16 * 1024 * 1024

# Started in a nursery, with the file and overrides from the command line and the request to stop.
Service = Callable[[str, Sequence[str], trio.Event], Awaitable[None]]
# Given the same file and overrides, says what a start would find. It changes nothing.
Check = Callable[[str, Sequence[str]], Awaitable[str]]


class _Process:
    def __init__(self, ready_fd: int | None, lifeline_fd: int | None) -> None:
        self._ready_fd = ready_fd
        self._lifeline_fd = lifeline_fd
        self._stop_requested = trio.Event()
        self._starting = trio.CancelScope()

    async def run(self, serve: Callable[[trio.Event], Awaitable[None]]) -> None:
        async with trio.open_nursery() as helpers:
            await helpers.start(self._stop_on_signal)
            if self._lifeline_fd is not None:
                helpers.start_soon(self._stop_with_owner, self._lifeline_fd)
            async with trio.open_nursery() as nursery:
                with self._starting:
                    await nursery.start(serve, self._stop_requested)
                    helpers.start_soon(_exit_if_stuck)
                    freeze_survivors()
                    self.report("ready")
            helpers.cancel_scope.cancel()

    def report(self, line: str) -> None:
        """Tell whoever started this process how the start went."""
        if self._ready_fd is not None:
            with contextlib.suppress(OSError), open(self._ready_fd, "wb") as pipe:
                pipe.write(f"{line}\n".encode(errors="replace"))
            self._ready_fd = None

    async def _stop_on_signal(self, task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            task_status.started()
            async for _ in signals:
                self._stop()

    async def _stop_with_owner(self, lifeline_fd: int) -> None:
        await trio.lowlevel.wait_readable(lifeline_fd)
        self._stop()

    def _stop(self) -> None:
        self._stop_requested.set()
        self._starting.cancel()


async def _exit_if_stuck() -> None:
    """kazoo's own thread would keep the session alive, and with it every leadership, for ever."""
    missed_ticks = 0

    def count() -> None:
        # Ticks are counted rather than timed, so a process that was paused is not taken for stuck.
        nonlocal missed_ticks
        while missed_ticks * _TICK < _STUCK_AFTER:
            time.sleep(_TICK)
            missed_ticks += 1
        os.write(2, b"The broker has been stuck for %g s, so it is exiting.\n" % _STUCK_AFTER)
        faulthandler.dump_traceback()
        os._exit(1)

    threading.Thread(target=count, name="watchdog", daemon=True).start()
    while True:
        missed_ticks = 0
        await trio.sleep(_TICK)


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


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        # macOS starts at 256, and refuses more than 10,240 whatever its hard limit says.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))


def _keep_freed_memory() -> None:
    """Keep the C allocator from handing a megabyte back to the system after every large request."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # only glibc has these knobs
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
            mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)


def explain(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[0])
    if isinstance(error, Denied | Untrusted):
        return f"{error}. Check zookeeper.digest.file and the zookeeper.ssl.* settings."
    if isinstance(error, Unreachable):  # the store knows nothing of our commands and settings
        return f"{error}. Start it with kl-zookeeper-start, or correct zookeeper.connect."
    return str(error)


def run_process(serve: Service, check: Check | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m kafkalite.broker")
    parser.add_argument("file")
    parser.add_argument("--override", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--ready-fd", type=int, help="gets 'ready', or why the start failed")
    parser.add_argument("--lifeline-fd", type=int, help="the broker stops when this closes")
    parser.add_argument("--gate-fd", type=int, help="the broker starts once this closes")
    if check:
        purpose = "only see whether Kafka's data can be taken over"
        parser.add_argument("--check", action="store_true", help=purpose)
    arguments = parser.parse_args()
    if arguments.gate_fd is not None:
        with open(arguments.gate_fd, "rb") as gate:
            gate.read()
    raise_descriptor_limit()
    _keep_freed_memory()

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
