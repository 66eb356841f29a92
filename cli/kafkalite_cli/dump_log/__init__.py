"""kl-dump-log, the counterpart of kafka-dump-log.sh."""

import os
import stat
from pathlib import Path

import click

from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.flags import INT64, Number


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
@flags.switch("--offsets-decoder", "Decode the records of __consumer_offsets.")
@flags.switch("--transaction-log-decoder", "Decode the records of __transaction_state.")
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
    max_bytes: int | None,
) -> None:
    """Print the record batches in log segments, kafkalite's or Kafka's. Exits 1 on damage."""
    from kafkalite_cli.dump_log.segments import Decoder, RecordLayout, decode_transaction, dump

    decoder: Decoder | None = (lambda r: (r.key, r.value)) if print_data_log else None
    match flags.at_most_one("--offsets-decoder", "--transaction-log-decoder"):
        case "--offsets-decoder":
            from kafkalite_cli.shared import group_records

            decoder = group_records.dumped
        case "--transaction-log-decoder":
            decoder = decode_transaction
    layout = None
    if deep_iteration or decoder:
        layout = RecordLayout(not skip_record_metadata, decoder)
    elif skip_record_metadata:
        raise click.UsageError("--skip-record-metadata needs --print-data-log too.")

    names = [files] if os.path.exists(files) else [name.strip() for name in files.split(",")]
    paths = [path for name in [*names, *more_files] if name for path in _segments(Path(name))]
    if not paths:
        raise click.UsageError("--files names no file.")
    if damaged := [str(path) for path in paths if not dump(path, layout, max_bytes)]:
        raise click.ClickException(f"Found damage in {', '.join(damaged)}.")


def _segments(path: Path) -> list[Path]:
    if stat.S_ISDIR(path.stat().st_mode):  # Unlike is_dir, this reports a path that is missing.
        if found := [file for file in sorted(path.glob("*.log")) if file.stem.isdecimal()]:
            return found
        raise click.ClickException(f"{path} holds no segments. Give a directory like TOPIC-0.")
    if path.suffix != ".log":
        raise click.ClickException(f"{path} is not a segment. Give a file that ends in .log.")
    return [path]
