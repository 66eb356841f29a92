"""kl-get-offsets, the counterpart of kafka-get-offsets.sh."""

import re
from collections.abc import Collection, Container
from typing import Any, NamedTuple

import click

from kafkalite import client
from kafkalite.client import TopicPartition
from kafkalite_cli.shared import connecting, flags
from kafkalite_cli.shared.command import command, fail_if_any
from kafkalite_cli.shared.output import print_json
from kafkalite_cli.shared.partitions import leaders, no_leader, no_topic
from kafkalite_cli.shared.times import timestamp_ms

_ALL_PARTITIONS = range(flags.INT32)
_NUMBERED_TIMES = {"-1": "latest", "-2": "earliest", "-3": "max-timestamp"}
_RULE = re.compile(r"([^:]*)(?::(?:([0-9]{1,10})|([0-9]{0,10})-([0-9]{0,10}))?)?")


class Rule(NamedTuple):
    topics: flags.TopicFilter
    partitions: Container[int]  # A range may run past a topic's end, but those in a set must exist.

    def matches(self, partition: TopicPartition) -> bool:
        topic, index = partition
        return self.topics.matches(topic) and index in self.partitions


def parse_rule(text: str) -> Rule:
    found = _RULE.fullmatch(text.strip())
    if not found:
        raise click.UsageError(f"--topic-partitions takes a list like a:1,b:0-3, not {text!r}.")
    topic, only, start, end = found.groups()
    partitions = {int(only)} if only else range(int(start or 0), int(end or flags.INT32))
    return Rule(flags.TopicFilter(topic or ".*"), partitions)


def _select(
    rules: list[Rule], known: Collection[TopicPartition]
) -> tuple[set[TopicPartition], list[str]]:
    """The partitions that any rule matches, and what the rules name that is not there."""
    by_topic: dict[str, list[TopicPartition]] = {}
    for partition in known:
        by_topic.setdefault(partition.topic, []).append(partition)
    selected = set()
    problems: list[str] = []
    for rule in rules:
        problems += (no_topic(name) for name in rule.topics.names if name not in by_topic)
        topics = rule.topics.select(by_topic)
        found = [p for topic in topics for p in by_topic[topic] if rule.matches(p)]
        selected.update(found)
        if topics and isinstance(rule.partitions, set):
            absent = sorted(rule.partitions - {partition.partition for partition in found})
            which = f"Topic {topics[0]!r} has" if len(topics) == 1 else "Those topics have"
            problems += (f"{which} no partition {index}." for index in absent)
    return selected, problems


def _time(ctx: click.Context, param: click.Parameter, text: str) -> str | int:
    text = _NUMBERED_TIMES.get(text, text.lower())
    if text in _NUMBERED_TIMES.values():
        return text
    try:
        return timestamp_ms(text)
    except ValueError as allowed:
        message = f"give earliest, latest, max-timestamp, {allowed}, not {text!r}."
        raise click.BadParameter(message) from None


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
    help="latest (-1, the default), earliest (-2), max-timestamp (-3), a time like "
    "2025-01-31T09:30 (UTC), or milliseconds since 1970.",
)
@flags.json_option
@connecting.config_option()
def main(
    topic: str | None,
    partitions: str | None,
    topic_partitions: str | None,
    exclude_internal_topics: bool,
    time: Any,
    as_json: bool,
) -> None:
    """Print TOPIC:PARTITION:OFFSET for each partition that has such an offset."""
    flags.at_most_one("--topic-partitions", "--topic")
    flags.at_most_one("--topic-partitions", "--partitions")
    if topic_partitions:
        rules = [parse_rule(text) for text in topic_partitions.split(",") if text.strip()]
    else:
        indexes = {*flags.numbers("--partitions", partitions)} if partitions else _ALL_PARTITIONS
        rules = [Rule(flags.TopicFilter(topic or ".*"), indexes)]

    async def report(admin: "client.Admin") -> None:
        topics = await admin.describe_topics()
        known = leaders(t for t in topics if not (t.is_internal and exclude_internal_topics))
        selected, problems = _select(rules, known)
        if not (wanted := sorted(selected)):
            raise click.ClickException("No partition matches. See kl-topics --describe.")
        offsets = await admin.list_offsets([p for p in wanted if known[p] is not None], at=time)
        if as_json:
            print_json([{**p._asdict(), "offset": offset} for p, offset in offsets.items()])
        else:
            for (name, index), offset in offsets.items():
                click.echo(f"{name}:{index}:{offset}")
        fail_if_any(problems + [no_leader(p) for p in wanted if known[p] is None])

    connecting.with_admin(report)
