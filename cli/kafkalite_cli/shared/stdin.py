"""Standard input for trio: waiting for the next line must not hold up sends.

The thread goes around Python's buffer, whose lock an abandoned thread would hold at exit. Another
program that shares the stream may have left it non-blocking.
"""

import codecs
import select
import sys
from collections.abc import AsyncGenerator
from typing import BinaryIO

import click
import trio

_CHUNK_BYTES = 1024 * 1024  # enough for a large batch in each of several partitions


def unbuffered() -> BinaryIO:
    return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)


async def read_lines() -> AsyncGenerator[list[bytes], None]:
    """Yield the lines that have arrived. As in Kafka, each ends at LF, CRLF, CR or the very end."""
    source = unbuffered()
    pieces: list[bytes] = []
    mark = codecs.BOM_UTF8  # Editors on Windows put it before the first line.
    rest_of_ending = b""  # A CR ends its line at once, and the LF of a CRLF may come later.
    while True:
        if sys.stdin.isatty() and sys.stdout.isatty():
            click.echo(">", nl=False)
        if source.seekable():  # A file has no writer to wait for.
            chunk = read_some(source, _CHUNK_BYTES)
        else:
            chunk = await trio.to_thread.run_sync(
                read_some, source, _CHUNK_BYTES, abandon_on_cancel=True
            )
        if not chunk:
            break
        text = chunk.removeprefix(rest_of_ending)
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        rest_of_ending = b"\n" if chunk.endswith(b"\r") else b""
        pieces.append(text)
        if b"\n" in text:
            *lines, rest = b"".join(pieces).removeprefix(mark).split(b"\n")
            pieces, mark = [rest], b""
            yield lines
    if rest := b"".join(pieces).removeprefix(mark):
        yield [rest]


def read_some(source: BinaryIO, size: int) -> bytes:
    while (chunk := source.read(size)) is None:
        select.select([source], [], [])
    return chunk
