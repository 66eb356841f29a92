"""kl-get-offsets, the counterpart of kafka-get-offsets.sh."""

import re
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from kafkalite_cli.command import command, fail_if_any
from kafkalite_cli.formats.output import print_json
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.partitions import leaders

if TYPE_CHECKING:
    from kafkalite.client import Admin, TopicPartition

_ALL_PARTITIONS = range(flags.INT32)
_NUMBERED_TIMES = {"-1": "latest", "-2": "earliest", "-3": "max-timestamp"}
_RULE = re.compile(r"([^:]*)(?::(?:([0-9]{1,10})|([0-9]{0,10})-([0-9]{0,10}))?)?")


class Rule(NamedTuple):
    topics: re.Pattern[str]
    partitions: Container[int]

    def matches(self, partition: "TopicPartition") -> bool:
        topic, index = partition
        return bool(self.topics.fullmatch(topic)) and index in self.partitions


def parse_rule(text: str) -> Rule:
    found = _RULE.fullmatch(text.strip())
    if not found:
        raise click.UsageError(f"--topic-partitions takes a list like a:1,b:0-3, not {text!r}.")
    topic, only, start, end = found.groups()
    partitions = [int(only)] if only else range(int(start or 0), int(end or flags.INT32))
    return Rule(flags.topic_pattern(topic or ".*"), partitions)


def _time(ctx: click.Context, param: click.Parameter, text: str) -> str | int:
    text = _NUMBERED_TIMES.get(text, text.lower())
    if text in _NUMBERED_TIMES.values():
        return text
    if re.fullmatch("[0-9]{1,18}", text):
        return int(text)
    raise click.BadParameter(
        f"give earliest, latest, max-timestamp or milliseconds since 1970, not {text!r}."
    )


@command(example="kl-get-offsets --topic first_topic --time earliest")
@connecting.bootstrap_option("--broker-list")
@click.option("--topic", metavar="REGEX", help="Only these topics.")
@click.option("--partitions", metavar="0,1", help="Only these partitions.")
@click.option(
    "--topic-partitions",
    metavar="a:1,b:0-3",
    help="Topics with their partitions. A range leaves out its end.",
)
@click.option("--exclude-internal-topics", is_flag=True, help="Such as __consumer_offsets.")
@click.option(
    "--time",
    default="latest",
    callback=_time,
    help="latest (-1, the default), earliest (-2), max-timestamp (-3), or milliseconds since 1970.",
)
@flags.json_option
@connecting.config_option()
def main(
    bootstrap: str | None,
    topic: str | None,
    partitions: str | None,
    topic_partitions: str | None,
    exclude_internal_topics: bool,
    time: Any,
    as_json: bool,
    config_file: Path | None,
) -> None:
    """Print TOPIC:PARTITION:OFFSET for each partition that has such an offset."""
    flags.at_most_one("--topic-partitions", "--topic")
    flags.at_most_one("--topic-partitions", "--partitions")
    if topic_partitions:
        rules = [parse_rule(text) for text in topic_partitions.split(",") if text.strip()]
    else:
        indexes = flags.numbers("--partitions", partitions) if partitions else _ALL_PARTITIONS
        rules = [Rule(flags.topic_pattern(topic or ".*"), indexes)]

    async def report(admin: "Admin") -> None:
        topics = await admin.describe_topics()
        known = leaders(t for t in topics if not (t.is_internal and exclude_internal_topics))
        wanted = [p for p in known if any(rule.matches(p) for rule in rules)]
        if not wanted:
            raise click.ClickException("No partition matches. See kl-topics --describe.")
        offsets = await admin.list_offsets([p for p in wanted if known[p] is not None], at=time)
        if as_json:
            print_json([{**p._asdict(), "offset": offset} for p, offset in offsets.items()])
        else:
            for (name, index), offset in offsets.items():
                click.echo(f"{name}:{index}:{offset}")
        fail_if_any([f"{p} has no leader. Start its brokers." for p in wanted if known[p] is None])

    connecting.with_admin(bootstrap, config_file, report)
