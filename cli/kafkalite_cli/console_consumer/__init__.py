"""kl-console-consumer, the counterpart of kafka-console-consumer.sh."""

import math
from pathlib import Path
from typing import Any, Literal

import click

from kafkalite.client import TopicPartition
from kafkalite_cli.console_consumer.formatters import FORMATTERS
from kafkalite_cli.shared import client_keys, connecting, entries, flags
from kafkalite_cli.shared.command import command, warn
from kafkalite_cli.shared.connecting import FILE, setting_option
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import INT64, Number
from kafkalite_cli.shared.signals import run_until_signalled

_DEFAULTS = {"client_id": "console-consumer", "read_committed": True}


@command(
    example="""
    kl-console-consumer --topic first_topic --from-beginning
    kl-console-consumer --topic first_topic --group my-app --property print.partition=true
    """
)
@connecting.bootstrap_option()
@click.option("--topic", metavar="NAME", help="The topic to read.")
@click.option("--include", "--whitelist", metavar="REGEX", help="Read every topic that matches.")
@setting_option(
    "group.id", "--group", metavar="NAME", help="Share the partitions, and commit offsets."
)
@setting_option(
    "auto.offset.reset",
    "--from-beginning",
    means="earliest",
    is_flag=True,
    help="Unless the group has committed an offset.",
)
@click.option("--partition", type=Number(), help="Read only this partition.")
@click.option("--offset", help="Where in --partition to start: earliest, latest or a number.")
@click.option("--max-messages", type=Number(-1, INT64), help="Stop after this many records.")
@click.option("--timeout-ms", type=Number(-1, INT64), help="Stop after this long without one.")
@setting_option(
    "isolation.level",
    "--isolation-level",
    metavar="LEVEL",
    help="read_committed (the default) or read_uncommitted.",
)
@flags.pairs(
    "--property",
    "properties",
    "What to print: print.timestamp, print.partition, print.offset, print.headers, print.key, "
    "print.value, key.separator, line.separator, headers.separator, null.literal, "
    "key.deserializer, value.deserializer, headers.deserializer, schema.registry.url, "
    "print.schema.ids.",
)
@click.option("--formatter-config", type=FILE, help="A file of --property keys.")
@click.option("--formatter", metavar="CLASS", help=f"One of {', '.join(FORMATTERS)}.")
@click.option("--key-deserializer", metavar="CLASS", help="Such as LongDeserializer.")
@click.option("--value-deserializer", metavar="CLASS", help="Likewise, or MsgpackDeserializer.")
@click.option("--skip-message-on-error", is_flag=True, help="Go past unreadable records.")
@flags.pairs("--consumer-property", "consumer_properties", "A client setting, by its Java key.")
@connecting.config_option("--consumer.config")
@flags.refused("--enable-systest-events", because="it serves only Kafka's own system tests.")
@flags.refused("--new-consumer", because="there is only one consumer. Leave the flag out.")
def main(
    topic: str | None,
    include: str | None,
    partition: int | None,
    offset: str | None,
    max_messages: int | None,
    timeout_ms: int | None,
    properties: tuple[str, ...],
    formatter_config: Path | None,
    formatter: str | None,
    key_deserializer: str | None,
    value_deserializer: str | None,
    skip_message_on_error: bool,
    consumer_properties: tuple[str, ...],
) -> None:
    """Print a topic's records as they arrive."""
    from kafkalite_cli.console_consumer.consuming import Printer, consume
    from kafkalite_cli.console_consumer.end_check import Source

    flags.at_most_one("--topic", "--include")
    flags.at_most_one("--include", "--partition")
    flags.at_most_one("--from-beginning", "--offset")
    flags.needs("--offset", "--partition")

    layout = entries.from_layout_file(formatter_config)
    for part, name in ("key", key_deserializer), ("value", value_deserializer):
        if name is not None:
            key = f"{part}.deserializer"
            layout[key] = Entry(key, name, f"--{part}-deserializer")
    layout |= entries.from_flag("--property", properties)
    chosen = Entry("the class", formatter or "DefaultMessageFormatter", "--formatter")
    printer = Printer(
        chosen.read(entries.java_class(FORMATTERS))(layout),
        limit=math.inf if max_messages is None or max_messages < 0 else max_messages,
        timeout=math.inf if timeout_ms is None or timeout_ms < 0 else timeout_ms / 1000,
        skips_errors=skip_message_on_error,
    )

    settings = connecting.file_settings()
    settings |= entries.from_flag("--consumer-property", consumer_properties)
    arguments = _consumer_arguments(settings, connecting.flag_settings())

    source: Source
    if include is not None:
        source = flags.TopicFilter(include)
    elif partition is None:
        source = topic or flags.ask_for("--topic")
    elif "group" in arguments:
        raise click.UsageError("A group chooses the partitions. Drop --partition, or the group.")
    else:
        source = TopicPartition(topic or flags.ask_for("--topic"), partition)
    start = None if offset is None else Entry("the offset", offset, "--offset").read(_offset)
    run_until_signalled(lambda: consume(arguments, source, start, printer))


def _consumer_arguments(settings: dict[str, Entry], shorthands: dict[str, Entry]) -> dict[str, Any]:
    settings = client_keys.without_blanks(settings)
    for key in "group.id", "auto.offset.reset":  # Kafka's tool, too, lets neither one win.
        if key in settings and (flag := shorthands.get(key)):
            _, kind = client_keys.CONSUMER[key]
            if settings[key].read(kind) != flag.read(kind):
                raise settings[key].error(f"is {settings[key].value!r}, against {flag.origin}.")
    settings = settings | shorthands
    if "group.id" not in settings:
        for key in client_keys.GROUP_KEYS:
            if unused := settings.pop(key, None):
                warn(f"{unused.origin}: {key} has no effect without --group.")
    return _DEFAULTS | client_keys.client_arguments(settings, client_keys.CONSUMER)


def _offset(text: str) -> int | Literal["earliest", "latest"]:
    for end in "earliest", "latest":
        if text.lower() == end:
            return end
    if text.isascii() and text.isdigit() and int(text) <= INT64:
        return int(text)
    raise ValueError("earliest, latest or a number from 0 up")
