"""`import`. A file is checked before any of it is written. A pipe can be read only once."""

import math
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import click
import trio

from kafkalite.client import Admin
from kafkalite_cli.records import files
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine
from kafkalite_cli.records.target import Needs, Refusal, Target, Wishes, create_topic, find_topic
from kafkalite_cli.records.writing import Writer
from kafkalite_cli.shared import stdin
from kafkalite_cli.shared.output import records_phrase
from kafkalite_cli.shared.progress import showing_progress

T = TypeVar("T")

_BLOCK_BYTES = 256 * 1024
# The rest of an export, which a program wrote, is checked as it is sent: decoding is the main cost.
_SURVEYED_BYTES = 4 * 1024 * 1024


async def import_records(
    arguments: dict[str, Any],
    compression: str,
    topic: str,
    path: Path | None,
    layout: Layout,
    wishes: Wishes,
) -> None:
    if not path and sys.stdin.isatty():
        raise click.UsageError("Give a file to read, or send one to standard input.")
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb", buffering=0)) if path else stdin.unbuffered()
        async with Admin(**arguments) as admin:
            found = await find_topic(admin, topic)
            must_see_all = wishes.is_atomic or not found
            if must_see_all and not file.seekable():
                spool = stack.enter_context(tempfile.TemporaryFile())
                async for block in _Reader(file, _blocks(file)):
                    spool.write(block)
                spool.seek(0)
                file = spool
            needs, total, size = Needs(), None, None
            try:
                if file.seekable():
                    is_whole = must_see_all or layout.format != "records" or layout.encode
                    limit = math.inf if is_whole else _SURVEYED_BYTES
                    total, size = await _survey(file, layout, wishes, needs, limit)
                    layout = replace(layout, note=lambda text: None)
                if found:
                    count = len(found.partitions)
                else:
                    count = await create_topic(admin, topic, needs.partitions, {})
                target = Target(admin, topic, count, wishes)
                await target.check(needs)
            except (BadLine, Refusal) as error:
                raise click.ClickException(f"{error} Nothing was written.") from None
            writer = Writer(arguments | {"compression": compression}, target)
            async with showing_progress(total, lambda: writer.written):
                await writer.write(_Reader(file, files.read(_blocks(file), layout)))
        if size is not None and (file.tell() != size or total not in (None, writer.written)):
            raise click.ClickException(
                "The file changed during the import, which ended after "
                f"{records_phrase(writer.written)}."
            )
    click.echo(f"Imported {records_phrase(writer.written)} into {topic}.", err=True)


async def _survey(
    file: BinaryIO, layout: Layout, wishes: Wishes, needs: Needs, limit: float
) -> tuple[int | None, int]:
    """Returns the file's number of records, unless it has over `limit` bytes, and its size."""
    start, layout = file.tell(), replace(layout, is_survey=not layout.encode)
    async with showing_progress(None, lambda: needs.count, "Checking"):
        async for chunk in _Reader(file, files.read(_blocks(file), layout)):
            needs.add(wishes.applied_to(chunk))
            if file.tell() - start > limit:
                total, size = None, file.seek(0, os.SEEK_END)
                break
        else:
            total, size = needs.count, file.tell()
    file.seek(start)
    return total, size


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stdin.read_some, file, _BLOCK_BYTES), b"")


class _Reader(AsyncIterator[T]):
    """Waiting for a pipe must hold up neither sending nor Ctrl-C."""

    def __init__(self, file: BinaryIO, items: Iterator[T]) -> None:
        self._may_wait = not file.seekable()
        self._items = items

    async def __anext__(self) -> T:
        if self._may_wait:
            item = await trio.to_thread.run_sync(next, self._items, None, abandon_on_cancel=True)
        else:
            await trio.lowlevel.checkpoint()
            item = next(self._items, None)
        if item is None:
            raise StopAsyncIteration
        return item
