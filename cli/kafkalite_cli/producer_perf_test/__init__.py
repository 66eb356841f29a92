"""kl-producer-perf-test, the counterpart of kafka-producer-perf-test.sh."""

import math
from pathlib import Path
from typing import Any

import click

from kafkalite import client
from kafkalite_cli.producer_perf_test import payloads
from kafkalite_cli.shared import client_keys, connecting, entries, flags
from kafkalite_cli.shared.client_keys import producer_arguments
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connecting import FILE
from kafkalite_cli.shared.flags import INT64, Number
from kafkalite_cli.shared.signals import run_until_signalled

# The Java client's, so that the same flags put the same load on a cluster.
_DEFAULTS: dict[str, Any] = {
    "client_id": "perf-producer-client",
    "linger": 0,
    "batch_size": 16 * 1024,
    "delivery_timeout": 120.0,
}
_TRANSACTIONAL_ID = "performance-producer-default-transactional-id"


def _rate(ctx: click.Context, param: click.Parameter, rate: float) -> float:
    if not (rate > 0 or rate < 0):
        raise click.BadParameter("give records per second, or -1 for no limit.")
    return rate if rate > 0 else math.inf


@command(
    example="""
    kl-producer-perf-test --topic load --num-records 100000 --record-size 1000 --throughput -1 \\
        --producer-props acks=all batch.size=65536
    """
)
@connecting.bootstrap_option()
@click.option("--topic", metavar="NAME", help="The topic to write to.")
@click.option("--num-records", required=True, type=Number(1, INT64), help="How many to write.")
@click.option(
    "--throughput",
    required=True,
    type=float,
    callback=_rate,
    metavar="N",
    help="The most records a second, or -1 for no limit.",
)
@click.option(
    "--record-size",
    type=Number(0, payloads.MAX_SIZE),
    help="Values are this many random capital letters.",
)
@click.option("--payload-file", type=FILE, help="Values are lines of this file, drawn at random.")
@click.option("--payload-delimiter", metavar="REGEX", help="What parts them, if not a newline.")
@flags.switch("--payload-monotonic", "Values are 0, 1, 2 and so on.")
@click.option(
    "--producer-props",
    multiple=True,
    metavar="KEY=VALUE...",
    help="Client settings, by their Java keys, with blanks between.",
)
@click.argument("more_props", nargs=-1, metavar="")
@connecting.config_option("--producer.config")
@click.option(
    "--transaction-duration-ms",
    type=Number(0, INT64),
    default=0,
    help="Write in transactions, and commit each after this long.",
)
@click.option("--transactional-id", metavar="ID", help="Tells apart tests that run at once.")
@flags.refused("--print-metrics", because="those are the Java client's JMX metrics.")
def main(
    topic: str | None,
    num_records: int,
    throughput: float,
    record_size: int | None,
    payload_file: Path | None,
    payload_delimiter: str | None,
    producer_props: tuple[str, ...],
    more_props: tuple[str, ...],
    transaction_duration_ms: int,
    transactional_id: str | None,
) -> None:
    """Write records as fast as allowed, and print the rate and the latencies."""
    from kafkalite_cli.producer_perf_test.producing import Load, produce

    if more_props and not producer_props:
        raise click.UsageError(f"{more_props[0]!r} follows no flag. Put --producer-props first.")
    flags.exactly_one("--record-size", "--payload-file", "--payload-monotonic")
    flags.needs("--payload-delimiter", "--payload-file")
    if transactional_id is not None and not (transactional_id and transaction_duration_ms):
        raise click.UsageError(
            "--transactional-id needs a name, and a --transaction-duration-ms above 0."
        )

    settings = connecting.file_settings()
    settings |= entries.from_flag("--producer-props", [*producer_props, *more_props])
    settings |= connecting.flag_settings()
    defaults = dict(_DEFAULTS)
    if transaction_duration_ms:
        in_file = settings.pop("transactional.id", None)
        defaults["transactional_id"] = (
            transactional_id or (in_file and in_file.value.strip()) or _TRANSACTIONAL_ID
        )
        if timeout := settings.pop("transaction.timeout.ms", None):
            defaults["transaction_timeout"] = timeout.read(entries.whole_number(1)) / 1000
    if misplaced := client_keys.without_blanks(settings).get("transactional.id"):
        raise misplaced.error("needs --transaction-duration-ms.")
    arguments = producer_arguments(settings, defaults)
    name = topic or flags.ask_for("--topic")

    if record_size is not None:
        values = payloads.random_letters(record_size, num_records)
    elif payload_file:
        choices = payloads.read_choices(payload_file, payload_delimiter)
        click.echo(f"Reading payloads from: {payload_file.absolute()}")
        click.echo(f"Number of messages read: {len(choices)}")
        values = payloads.drawn_from(choices)
    else:
        values = payloads.counting()
    load = Load(name, values, num_records, throughput, transaction_duration_ms / 1000)
    run_until_signalled(lambda: produce(client.Producer(**arguments), load))
