"""Standard output for trio: waiting for a slow reader must not hold up heartbeats.

The thread goes around Python's buffer, whose lock an abandoned thread would hold at exit. Another
program that shares the stream may have left it non-blocking.
"""

import select
import sys
from contextlib import suppress
from typing import BinaryIO

import trio

_STUCK_AFTER = 0.5  # seconds


def unbuffered() -> BinaryIO:
    return getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)


async def write(data: bytes, file: BinaryIO | None = None) -> None:
    """Only a write that is stuck can be cancelled, so the caller knows what has been printed."""
    target = file or unbuffered()
    if target.seekable():  # A file has no reader to wait for.
        _write_all(target, data)
        return
    token = trio.lowlevel.current_trio_token()
    done = trio.Event()
    errors: list[OSError] = []

    def write_all() -> None:
        try:
            _write_all(target, data)
        except OSError as error:
            errors.append(error)

    def announce(outcome: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    trio.lowlevel.start_thread_soon(write_all, announce)
    while True:
        with trio.move_on_after(_STUCK_AFTER, shield=True):
            await done.wait()
            break
        await trio.lowlevel.checkpoint()
    if errors:
        raise errors[0]


def _write_all(target: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        if count := target.write(rest):
            rest = rest[count:]
        else:
            select.select([], [target], [])
