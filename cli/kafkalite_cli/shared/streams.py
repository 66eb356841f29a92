"""Standard input and output for trio: waiting on them must not hold up heartbeats or sends.

The threads go around Python's buffers, whose locks an abandoned thread would hold at exit.
Either stream may have been left non-blocking by another program that shares it.
"""

import codecs
import select
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import BinaryIO, TextIO

import trio

_CHUNK_BYTES = 64 * 1024
_STUCK_AFTER = 0.5  # seconds


async def read_lines(before_waiting: Callable[[], None]) -> AsyncGenerator[list[bytes], None]:
    """Yield the lines that have arrived, without their LF or CRLF. The last may lack one."""
    source = _unbuffered(sys.stdin)
    pieces: list[bytes] = []
    mark = codecs.BOM_UTF8  # Editors on Windows put it before the first line.
    while True:
        before_waiting()
        chunk = await trio.to_thread.run_sync(_read_some, source, abandon_on_cancel=True)
        if not chunk:
            break
        pieces.append(chunk)
        if b"\n" in chunk:
            *lines, rest = b"".join(pieces).removeprefix(mark).replace(b"\r\n", b"\n").split(b"\n")
            pieces, mark = [rest], b""
            yield lines
    if rest := b"".join(pieces).removeprefix(mark):
        yield [rest]


async def write(data: bytes) -> None:
    """Only a write that is stuck can be cancelled, so the caller knows what has been printed."""
    target, token = _unbuffered(sys.stdout), trio.lowlevel.current_trio_token()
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


def _read_some(source: BinaryIO) -> bytes:
    while (chunk := source.read(_CHUNK_BYTES)) is None:
        select.select([source], [], [])
    return chunk


def _unbuffered(stream: TextIO) -> BinaryIO:
    return getattr(stream.buffer, "raw", stream.buffer)
