"""kl-dump-log, the counterpart of kafka-dump-log.sh."""

import os
import stat
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.flags import INT64, Number

if TYPE_CHECKING:
    from kafkalite_cli.dump_log.segments import RecordLayout


@command(example="kl-dump-log --print-data-log --files ~/.kafkalite/kafka-logs/first_topic-0/*.log")
@click.option(
    "--files",
    required=True,
    metavar="FILE,...",
    help="Segments (.log), or the directories of partitions.",
)
@click.argument("more_files", nargs=-1, metavar="[FILE]...", type=click.Path())
@click.option("--deep-iteration", is_flag=True, help="Print a line for each record too.")
@click.option("--print-data-log", is_flag=True, help="Print each record with its key and value.")
@click.option("--skip-record-metadata", is_flag=True, help="Print only keys and values of records.")
@click.option("--offsets-decoder", is_flag=True, help="Decode the records of __consumer_offsets.")
@click.option(
    "--transaction-log-decoder", is_flag=True, help="Decode the records of __transaction_state."
)
@click.option("--max-bytes", type=Number(0, INT64), help="Read only this much of each file.")
@flags.refused(
    "--index-sanity-check",
    "--verify-index-only",
    "--max-message-size",
    because="kafkalite's indexes are not Kafka's, and a broker checks and rebuilds them itself.",
)
@flags.refused(
    "--key-decoder-class", "--value-decoder-class", because="Java classes cannot be loaded."
)
@flags.refused("--cluster-metadata-decoder", because="metadata is in ZooKeeper, not in a log.")
@flags.refused("--remote-log-metadata-decoder", because="there is no tiered storage.")
def main(
    files: str,
    more_files: tuple[str, ...],
    deep_iteration: bool,
    print_data_log: bool,
    skip_record_metadata: bool,
    offsets_decoder: bool,
    transaction_log_decoder: bool,
    max_bytes: int | None,
) -> None:
    """Print the record batches in log segments, kafkalite's or Kafka's. Exits 1 on damage."""
    from kafkalite_cli.dump_log.segments import Decoder, RecordLayout

    decoder: Decoder | None = (lambda r: (r.key, r.value)) if print_data_log else None
    flags.at_most_one("--offsets-decoder", "--transaction-log-decoder")
    if offsets_decoder:
        from kafkalite_cli.shared import group_records

        decoder = group_records.dumped
    elif transaction_log_decoder:
        from kafkalite_cli.dump_log import transaction_records

        decoder = transaction_records.dumped
    layout = None
    if deep_iteration or decoder:
        layout = RecordLayout(not skip_record_metadata, decoder)
    elif skip_record_metadata:
        raise click.UsageError("--skip-record-metadata needs --print-data-log too.")

    names = [files] if os.path.exists(files) else [name.strip() for name in files.split(",")]
    paths = [path for name in [*names, *more_files] if name for path in _segments(Path(name))]
    if not paths:
        raise click.UsageError("--files names no file.")
    damaged = [str(path) for path in paths if not _dump(path, layout, max_bytes)]
    if damaged:
        raise click.ClickException(f"Found damage in {', '.join(damaged)}.")


def _segments(path: Path) -> list[Path]:
    if stat.S_ISDIR(path.stat().st_mode):  # Unlike is_dir, this reports a path that is missing.
        if found := [file for file in sorted(path.glob("*.log")) if file.stem.isdecimal()]:
            return found
        raise click.ClickException(f"{path} holds no segments. Give a directory like TOPIC-0.")
    if path.suffix != ".log":
        raise click.ClickException(f"{path} is not a segment. Give a file that ends in .log.")
    return [path]


def _dump(path: Path, layout: "RecordLayout | None", max_bytes: int | None) -> bool:
    """Returns whether all that was read is sound."""
    from kafkalite.protocol.batch import is_intact
    from kafkalite.protocol.errors import ApiError
    from kafkalite.protocol.records import read_records
    from kafkalite_cli.dump_log.segments import batch_line, read_batches

    is_sound = True
    position = 0
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        limit = size if max_bytes is None else min(size, max_bytes)
        _print(f"Dumping {path}")
        if path.stem.isdecimal():  # A copy may have been renamed.
            _print(f"Log starting offset: {int(path.stem)}")
        for header, batch in read_batches(file, limit):
            is_valid = is_intact(batch, header)
            is_sound &= is_valid
            _print(batch_line(header, position, is_valid))
            position += header.size
            if layout:
                try:
                    for record in read_records(batch):
                        _print(layout.line(header, record))
                except ApiError as error:
                    is_sound = False
                    _print(f"| {error}")
    if position < limit == size:
        _print(f"Found {size - position} invalid bytes at the end of {path.name}")
        return False
    return is_sound


def _print(line: str | bytes) -> None:
    sys.stdout.buffer.write(os.fsencode(line) + b"\n")
