"""`import`. A file is checked whole before any of it is written. A pipe can be read only once."""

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
            if not file.seekable() and (wishes.is_atomic or not found):
                spool = stack.enter_context(tempfile.TemporaryFile())
                async for block in _Reader(file, _blocks(file)):
                    spool.write(block)
                spool.seek(0)
                file = spool
            needs = Needs()
            try:
                if file.seekable():
                    await _survey(file, replace(layout, is_survey=True), wishes, needs)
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
            async with showing_progress(needs.count or None, lambda: writer.written):
                await writer.write(_Reader(file, files.read(_blocks(file), layout)))
        if file.seekable() and writer.written != needs.count:
            raise click.ClickException(
                f"The file changed during the import. It had {records_phrase(needs.count)} when it "
                f"was checked, and {writer.written:,} got written."
            )
    click.echo(f"Imported {records_phrase(writer.written)} into {topic}.", err=True)


async def _survey(file: BinaryIO, layout: Layout, wishes: Wishes, needs: Needs) -> None:
    start = file.tell()
    async with showing_progress(None, lambda: needs.count, "Checking"):
        async for chunk in _Reader(file, files.read(_blocks(file), layout)):
            needs.add(wishes.applied_to(chunk))
    file.seek(start)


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
