"""Guards against freezegun, mocks, gevent and eventlet, which patch the standard library."""

import select
import socket
import threading
import time
from functools import partial

import trio

# freezegun and mocks replace `time.monotonic`, even where it has been imported by name.
_real_seconds = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
_CLOCK_TICK = 0.001  # in which any clock that is running will move


class RealClock(trio.abc.Clock):
    """Keeps a blocking client's timeouts and heartbeats going while a test stops or moves time."""

    current_time = staticmethod(_real_seconds)  # which a script may call for every record

    def start_clock(self) -> None:
        pass

    def deadline_to_sleep_time(self, deadline: float) -> float:
        return deadline - _real_seconds()


def require_running_clock() -> None:
    """The trio form shares the application's clock, without which no batch would ever leave."""
    first, give_up_at = trio.current_time(), _real_seconds() + _CLOCK_TICK
    while _real_seconds() < give_up_at:
        if trio.current_time() != first:
            return
    if trio.current_time() == first:
        raise RuntimeError(
            "trio's clock has been stopped, and the client needs it to run; "
            "with freezegun, pass ignore=['trio']"
        )


def require_real_threads() -> None:
    """trio waits in epoll or kqueue, which would stop every green thread, and which they remove."""
    start = getattr(threading, "_start_new_thread", None) or getattr(
        threading, "_start_joinable_thread", None
    )
    for function in start, select.select, socket.socket:
        library = str(getattr(function, "__module__", "")).partition(".")[0]
        if library in ("gevent", "eventlet"):
            raise RuntimeError(
                f"{library} has patched the standard library, and kafkalite's client cannot run "
                "on that; use it in a process that is not patched"
            )
