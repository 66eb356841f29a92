"""kl-records, which moves records and looks for them. Kafka has no counterpart."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kafkalite_cli.shared import client_keys, connecting, entries, flags, schemas, times
from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.connecting import FILE
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import INT64, F, Number
from kafkalite_cli.shared.signals import run_until_signalled

_SEARCH_TIMEOUT = 10.0
_COLUMN_FLAGS = ("--key-column", "--value-column", "--timestamp-column")
_CSV_FLAGS = ("--delimiter", "--header-line", "--totals-and-units")
_SHOWN_AS = "auto, schema, json, text, msgpack, integer or binary"


def _options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _choice(flag: str, *choices: str, **attributes: Any) -> Callable[[F], F]:
    return click.option(flag, type=click.Choice(choices, case_sensitive=False), **attributes)


_CLUSTER = _options(
    connecting.bootstrap_option(),
    connecting.config_option(),
    connecting.timeout_option(
        "How many milliseconds to wait for a cluster that makes no progress."
    ),
)
_READING = _options(
    click.option("--topic", metavar="NAME", help="The topic to read."),
    click.option("--partition", type=Number(), help="Read only this partition."),
    _choice(
        "--isolation-level",
        *("read_committed", "read_uncommitted"),
        default="read_committed",
        help="The second includes aborted and open transactions.",
    ),
)
_WRITING = _options(
    _choice("--partitions", "keep", "by-key", help="Keep each record's, or choose by its key."),
    _choice("--timestamps", "keep", "now", default="keep", help="Keep each record's, or not."),
    click.option("--ignore-retention", is_flag=True, help="Write what retention will soon delete."),
    click.option("--atomic", is_flag=True, help="Write all or nothing, in one transaction."),
    _choice("--compression-codec", "none", "gzip", "snappy", "lz4", "zstd", default="none"),
)
_SEARCHING = _options(
    click.option("--key", default="", help="Text that the key contains, in any letter case."),
    click.option("--value", default="", help="Likewise. Spaces in JSON do not matter."),
    click.option("--header", default="", metavar="NAME=VALUE", help="Likewise."),
    click.option("--exact", is_flag=True, help="Those three must be the whole, to the letter."),
    click.option(
        *("--from", "--since", "since"),
        metavar="TIME",
        help="Such as 2025-01-31T09:30 (UTC), milliseconds since 1970, or PT15M for so long ago.",
    ),
    click.option("--until", metavar="TIME", help="Likewise. It is included."),
    click.option("--key-format", default="auto", metavar="FORMAT", help=f"{_SHOWN_AS}."),
    click.option("--value-format", default="auto", metavar="FORMAT", help="Likewise."),
    schemas.registry_option(),
    click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, as export does."),
)


@group(
    example="""
    kl-records export --topic orders --output orders.jsonl
    kl-records tail --topic orders --key ada --follow
    """
)
def main() -> None:
    """Export, import, copy and search a topic's records."""


@main.command(example="kl-records export --topic orders > orders.jsonl")
@_READING
@click.option("--output", "-o", type=FILE, help="A file to write, in place of standard output.")
@_choice("--format", "records", "csv", help="Default: csv for a .csv file, or else records.")
@_CLUSTER
def export(
    topic: str | None,
    partition: int | None,
    isolation_level: str,
    output: Path | None,
    format: str | None,
) -> None:
    """Write a topic's records, up to its present end, as JSON Lines or CSV."""
    from kafkalite_cli.records.exporting import export

    name, arguments = topic or flags.ask_for("--topic"), _arguments()
    path, committed = _file(output), isolation_level == "read_committed"
    chosen = format or _format_of(path, ".csv")
    run_until_signalled(lambda: export(arguments, name, partition, committed, chosen, path))


@main.command(
    "import",
    example="""
    kl-records import --topic orders orders.jsonl
    kl-records import --topic people people.csv --key-column id --timestamp-column joined
    """,
)
@click.argument("file", type=FILE, required=False)
@click.option("--topic", metavar="NAME", help="The topic to write to. It is created if need be.")
@_choice(
    *("--format", "records", "json", "csv"),
    help="What export writes, one JSON object to a line, or a table. "
    "Default: csv for a .csv or .tsv file, or else records.",
)
@click.option("--key-column", metavar="NAME", help="The column or JSON field that has the key.")
@click.option("--value-column", metavar="NAME", help="Without it, the value is the whole row.")
@click.option("--timestamp-column", metavar="NAME", help="A date, or a number since 1970.")
@click.option("--timestamp-format", metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M'.")
@click.option("--delimiter", metavar="CHARACTER", help="Between cells, if it is not found.")
@click.option("--header-line", type=Number(1), help="The header's line, if it is not found.")
@_choice("--totals-and-units", "skip", "keep", help="What becomes of such rows in a table.")
@click.option("--encoding", metavar="NAME", help="If not UTF-8: cp1252 or utf-16, for instance.")
@click.option(
    "--value-schema",
    metavar="FILE",
    help="Write values by this schema, which is registered, or by the subject's 'latest'.",
)
@click.option("--key-schema", metavar="FILE", help="Likewise.")
@schemas.registry_option()
@_WRITING
@_CLUSTER
def import_(
    file: Path | None, topic: str | None, format: str | None, compression_codec: str, **rest: Any
) -> None:
    """Write the records in FILE, or in standard input, to a topic."""
    from kafkalite_cli.records.files.layout import Layout
    from kafkalite_cli.records.importing import import_records

    path, wishes = _file(file), _wishes(rest)
    schema_files = rest.pop("key_schema"), rest.pop("value_schema")
    format = format or _format_of(path, ".csv", ".tsv")
    if flags.given("--schema-registry") and not any(schema_files):
        raise click.UsageError("--schema-registry needs --value-schema or --key-schema.")
    flags.needs("--timestamp-format", "--timestamp-column")
    if format == "records" and (given := flags.given(*_COLUMN_FLAGS)):
        raise click.UsageError(f"{given[0]} needs --format csv or --format json.")
    if format != "csv" and (given := flags.given(*_CSV_FLAGS)):
        raise click.UsageError(f"{given[0]} needs --format csv.")
    for name, kind in ("delimiter", _delimiter), ("encoding", _encoding):
        if rest[name] is not None:
            rest[name] = Entry(f"the {name}", rest[name], f"--{name}").read(kind)
    layout = Layout(format, note=lambda text: click.echo(f"Note: {text}", err=True), **rest)
    name, arguments = topic or flags.ask_for("--topic"), _arguments()
    if any(schema_files):
        from kafkalite_cli.records.encoding import with_codecs

        layout = with_codecs(layout, name, *schema_files)
    run_until_signalled(
        lambda: import_records(arguments, compression_codec, name, path, layout, wishes)
    )


@main.command(
    example="""
    kl-records copy --topic orders --to-topic orders-backup
    kl-records copy --topic orders --to-bootstrap-server staging:9092
    """
)
@_READING
@click.option("--to-topic", metavar="NAME", help="It is created if need be. Default: --topic.")
@click.option("--to-bootstrap-server", metavar="HOST:PORT", help="Default: the same cluster.")
@click.option("--to-command-config", type=FILE, help="Client settings for that other cluster.")
@_WRITING
@_CLUSTER
def copy(
    topic: str | None,
    partition: int | None,
    isolation_level: str,
    to_topic: str | None,
    to_bootstrap_server: str | None,
    to_command_config: Path | None,
    compression_codec: str,
    **rest: Any,
) -> None:
    """Copy a topic's records, up to its present end, to another topic or cluster."""
    from kafkalite_cli.records.copying import copy
    from kafkalite_cli.records.source import open_source

    if not (to_topic or to_bootstrap_server or to_command_config):
        raise click.UsageError("Give --to-topic, --to-bootstrap-server, or both.")
    name, wishes = topic or flags.ask_for("--topic"), _wishes(rest)
    here = there = _arguments()
    if to_bootstrap_server or to_command_config:  # One cluster's login is not sent to another.
        settings = entries.from_file(to_command_config)
        if to_bootstrap_server:
            key = "bootstrap.servers"
            settings[key] = Entry(key, to_bootstrap_server, "--to-bootstrap-server")
        shared = {key: value for key, value in here.items() if key != "security"}
        there = shared | client_keys.client_arguments(settings, client_keys.ADMIN)

    async def run() -> None:
        committed = isolation_level == "read_committed"
        async with open_source(here, name, partition, committed) as source:
            await copy(source, there, compression_codec, to_topic or name, wishes)

    run_until_signalled(run)


@main.command(
    example="""
    kl-records find --topic orders --value '"status": "paid"' --from PT1H
    kl-records find --topic orders --key order-17 --exact --json
    """
)
@_READING
@_SEARCHING
@click.option("--first", "--limit", type=Number(1, INT64), help="Stop after this many matches.")
@click.option("--last", type=Number(1), help="Print only this many, the newest.")
@_CLUSTER
def find(first: int | None, last: int | None, **search: Any) -> None:
    """Print the records that match, oldest first."""
    flags.at_most_one("--first", "--last")
    _search({"first": first, "last": last}, **search)


@main.command(example="kl-records tail --topic orders -n 20 --follow")
@_READING
@_SEARCHING
@click.option("--last", "-n", type=Number(), default=10, help="How many to print. Default: 10.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new ones.")
@_CLUSTER
def tail(last: int, follow: bool, **search: Any) -> None:
    """Print the newest records that match."""
    flags.at_most_one("--until", "--follow")
    _search({"last": last, "follows": follow}, **search)


def _search(
    extent: dict[str, Any], topic: str | None, isolation_level: str, as_json: bool, **terms: Any
) -> None:
    from kafkalite.records.formats import FORMATS
    from kafkalite.records.query import Query
    from kafkalite_cli.records import printing
    from kafkalite_cli.records.finding import Finder

    shown_as = entries.one_of({name: name for name in ("auto", "schema", *FORMATS)})
    kinds: dict[str, tuple[str, entries.Kind[Any]]] = {
        "since": ("--from", _time),
        "until": ("--until", _time),
        "key_format": ("--key-format", shown_as),
        "value_format": ("--value-format", shown_as),
    }
    for name, (flag, kind) in kinds.items():
        if terms[name] is not None:
            terms[name] = Entry("it", terms[name], flag).read(kind)
    if None not in (terms["since"], terms["until"]) and terms["since"] > terms["until"]:
        raise click.UsageError("--from is later than --until.")
    if empty := [
        flag for flag in flags.given("--key", "--value", "--header") if not terms[flag[2:]]
    ]:
        raise click.UsageError(f"{empty[0]} is empty, so every record would match.")
    if terms["exact"] and not flags.given("--key", "--value", "--header"):
        raise click.UsageError("--exact needs --key, --value or --header.")
    committed = isolation_level == "read_committed"
    query = Query(topic or flags.ask_for("--topic"), read_committed=committed, **terms)
    is_needed = "schema" in (query.key_format, query.value_format)
    registry = schemas.open_registry({}, is_needed=is_needed)
    finder = Finder(query, printing.as_json if as_json else printing.Table(), registry, **extent)
    arguments = {"timeout": _SEARCH_TIMEOUT} | _arguments()
    run_until_signalled(lambda: finder.run(arguments))


def _arguments() -> dict[str, Any]:
    return {"client_id": "kl-records"} | connecting.arguments(client_keys.ADMIN)


def _wishes(options: dict[str, Any]) -> Any:
    """Takes the flags of `_WRITING` out of `options`."""
    from kafkalite_cli.records.target import Wishes

    return Wishes(*map(options.pop, ("partitions", "timestamps", "ignore_retention", "atomic")))


def _file(path: Path | None) -> Path | None:
    return None if path == Path("-") else path


def _format_of(path: Path | None, *csv_suffixes: str) -> str:
    return "csv" if path and path.suffix.lower() in csv_suffixes else "records"


def _time(text: str) -> int:
    if text.strip().upper().startswith("P"):
        return max(int(time.time() * 1000) - times.duration_ms(text), 0)
    if text.strip().isdigit() and len(text.strip()) in (8, 10):  # 20250131, or seconds
        raise ValueError("a date such as 2025-01-31, or milliseconds since 1970, in 13 digits")
    return max(times.timestamp_ms(text), 0)


def _delimiter(text: str) -> str:
    text = "\t" if text in (r"\t", "tab") else text
    if len(text) != 1 or text in '" \r\n':
        raise ValueError(r"one character, such as ; or \t")
    return text


def _encoding(text: str) -> str:
    try:
        b"\0\0\0\0".decode(text)
    except (LookupError, ValueError):
        raise ValueError("a name such as cp1252 or utf-16") from None
    return text
