"""kl-consumer-perf-test, the counterpart of kafka-consumer-perf-test.sh."""

import re
import secrets
from collections.abc import Callable
from datetime import datetime

import click

from kafkalite import client
from kafkalite_cli.shared import client_keys, connecting, flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.connecting import setting_option
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import INT64, Number
from kafkalite_cli.shared.signals import run_until_signalled

_DEFAULTS = {"client_id": "perf-consumer-client", "offset_reset": "earliest"}
_DATE_TOKEN = re.compile(r"''|'(?:[^']|'')+'|([A-Za-z])\1*|'")
_DATE_FIELDS = {"y": "%Y", "M": "%m", "d": "%d", "H": "%H", "m": "%M", "s": "%S", "S": "%f"}


@command(example="kl-consumer-perf-test --topic load --messages 100000")
@connecting.bootstrap_option("--broker-list")
@click.option("--topic", metavar="NAME", help="The topic to read.")
@click.option("--messages", required=True, type=Number(1, INT64), help="How many records to read.")
@setting_option("group.id", "--group", metavar="NAME", help="Default: a new one.")
@setting_option(
    "auto.offset.reset",
    "--from-latest",
    means="latest",
    is_flag=True,
    help="Start at the end, unless the group has offsets.",
)
@setting_option(
    "fetch.max.bytes", "--fetch-size", metavar="BYTES", help="The most to ask a broker for at once."
)
@click.option(
    "--timeout",
    type=Number(1),
    default=10_000,
    help="Fail after this many milliseconds without a record. Default: 10000.",
)
@click.option("--show-detailed-stats", is_flag=True, help="Print a row per interval, not a total.")
@click.option(
    "--reporting-interval",
    type=Number(1),
    default=5000,
    help="That interval, in milliseconds. Default: 5000.",
)
@click.option(
    "--date-format",
    "date_pattern",
    default="yyyy-MM-dd HH:mm:ss:SSS",
    metavar="PATTERN",
    help="Default: yyyy-MM-dd HH:mm:ss:SSS.",
)
@click.option("--hide-header", is_flag=True, help="Leave out the columns' names.")
@connecting.config_option("--consumer.config")
@flags.refused("--print-metrics", because="those are the Java client's JMX metrics.")
@flags.refused("--socket-buffer-size", because="the operating system sizes the socket's buffers.")
@flags.refused(
    "--threads",
    "--num-fetch-threads",
    because="Kafka ignores it too. Run several tests with one --group.",
)
def main(
    topic: str | None,
    messages: int,
    timeout: int,
    show_detailed_stats: bool,
    reporting_interval: int,
    date_pattern: str,
    hide_header: bool,
) -> None:
    """Read records in a group as fast as possible, and print the rate."""
    from kafkalite_cli.consumer_perf_test.consuming import ConsumerRun, Report

    flags.needs("--reporting-interval", "--show-detailed-stats")
    report = Report(
        Entry("the pattern", date_pattern, "--date-format").read(date_format),
        interval=reporting_interval / 1000 if show_detailed_stats else None,
        has_header=not hide_header,
    )
    arguments = connecting.arguments(client_keys.CONSUMER)
    arguments = _DEFAULTS | {"group": f"perf-consumer-{secrets.randbelow(10**9)}"} | arguments
    test = ConsumerRun(topic or flags.ask_for("--topic"), messages, timeout / 1000, report)
    run_until_signalled(lambda: test.run(client.Consumer(**arguments)))


def date_format(pattern: str) -> Callable[[datetime], str]:
    """The numeric part of Java's SimpleDateFormat. A letter is repeated for more digits."""

    def show(token: str, moment: datetime) -> str:
        if token.startswith("'") and len(token) > 1:
            return token[1:-1].replace("''", "'") or "'"
        if token[0] not in _DATE_FIELDS or token.startswith("MMM"):
            raise ValueError("made of yyyy, MM, dd, HH, mm, ss, SSS, punctuation and 'quoted text'")
        number = int(moment.strftime(_DATE_FIELDS[token[0]]))
        if token[0] == "S":
            number //= 1000  # Java's are milliseconds.
        return str(number % 100 if token == "yy" else number).zfill(len(token))

    def format_date(moment: datetime) -> str:
        return _DATE_TOKEN.sub(lambda found: show(found[0], moment), pattern)

    format_date(datetime.min)  # A bad pattern fails now, rather than after the work.
    return format_date
