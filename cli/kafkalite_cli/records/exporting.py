"""`export`. A file appears under its name only once it is complete."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from kafkalite.client import KafkaError
from kafkalite_cli.records.files import OUTPUTS
from kafkalite_cli.records.printing import write
from kafkalite_cli.records.source import open_source
from kafkalite_cli.shared import stdout
from kafkalite_cli.shared.output import records_phrase
from kafkalite_cli.shared.progress import showing_progress


async def export(
    arguments: dict[str, Any],
    topic: str,
    partition: int | None,
    read_committed: bool,
    format: str,
    path: Path | None,
) -> None:
    output, count = OUTPUTS[format], 0
    async with open_source(arguments, topic, partition, read_committed) as source:
        progress = showing_progress(
            source.offsets_in_all,
            lambda: source.offsets_read,
            is_wanted=bool(path) or not sys.stdout.isatty(),
        )
        async with progress:
            try:
                with _opened(path) as file:
                    await write(output.start, file)
                    async for batch in source:
                        await write(output.encode(batch.records, source.partition_count), file)
                        count += len(batch.records)
            except BrokenPipeError:
                raise
            except (KafkaError, OSError) as error:
                cause = str(error)
                if isinstance(error, OSError):
                    cause = f"Cannot write to {path or 'standard output'}: {error.strerror}."
                raise click.ClickException(f"The export is incomplete. {cause}") from None
    click.echo(f"Exported {records_phrase(count)} from {topic}.", err=True)


@contextmanager
def _opened(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield stdout.unbuffered()
    elif path.exists() and not path.is_file():  # a device or a pipe
        with path.open("wb", buffering=0) as file:
            yield file
    else:
        path = path.resolve()
        partial = path.with_name(f".{path.name[:100]}.{os.getpid()}.partial")
        with partial.open("xb", buffering=0) as file:
            try:
                if path.exists():
                    shutil.copymode(path, partial)
                yield file
                os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
