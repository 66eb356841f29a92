"""Standard output for trio: waiting for a slow reader must not hold up heartbeats.

The thread goes around Python's buffer, whose lock an abandoned thread would hold at exit. Another
program that shares the stream may have left it non-blocking.
"""

import select
import sys
from contextlib import suppress

import trio

_STUCK_AFTER = 0.5  # seconds


async def write(data: bytes) -> None:
    """Only a write that is stuck can be cancelled, so the caller knows what has been printed."""
    target = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
    token = trio.lowlevel.current_trio_token()
    done = trio.Event()
    errors: list[OSError] = []

    def write_all() -> None:
        rest = memoryview(data)
        try:
            while rest:
                if count := target.write(rest):
                    rest = rest[count:]
                else:
                    select.select([], [target], [])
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
