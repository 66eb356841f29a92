"""The flags that kl-consumer-groups was given, and the groups and partitions that they name."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import click

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import Admin, BrokerError, KafkaError, TopicPartition
from kafkalite_cli.shared import flags
from kafkalite_cli.shared.partitions import leaderless, leaders, no_leader

T = TypeVar("T")


@dataclass
class Request:
    groups: Sequence[str]  # empty for all
    topics: Sequence[str]  # empty for all
    times: bool
    members: bool
    verbose: bool
    state: str | None
    type: str | None
    to_offset: int | None
    to_datetime: str | None
    by_duration: str | None
    shift_by: int | None
    from_file: Path | None
    execute: bool
    export: bool
    as_json: bool


async def for_each_group(
    admin: Admin, names: Sequence[str], work: Callable[[str], Awaitable[T]]
) -> tuple[dict[str, T], list[str]]:
    """One group's failure does not stop the others. With no names, it is done for every group."""
    results, problems = {}, [] if names else await unlisted_groups(admin)
    wanted = list(dict.fromkeys(names or await admin.list_groups(skip_offline=True)))
    for tried, name in enumerate(wanted, start=1):
        try:
            results[name] = await work(name)
        except (BrokerError, click.ClickException) as error:
            problems.append(str(error))
        except KafkaError as error:  # An outage, which each of the rest would wait out in turn.
            rest = f" The groups after {name!r} were not tried." if tried < len(wanted) else ""
            problems.append(f"{error}{rest}")
            break
    return results, problems


async def named_partitions(admin: Admin, topics: Sequence[str]) -> list[TopicPartition]:
    partitions: set[TopicPartition] = set()
    for text in topics:
        name, colon, indexes = text.partition(":")
        if colon:
            partitions.update(TopicPartition(name, i) for i in flags.numbers("--topic T:", indexes))
        else:
            partitions.update(leaders(await admin.describe_topics(name)))
    return sorted(partitions)


async def unlisted_groups(admin: Admin) -> list[str]:
    """No broker lists the groups of a partition that has no leader."""
    return [
        f"The groups kept in {partition} are left out. {no_leader(partition)}"
        for partition in await leaderless(admin, OFFSETS_TOPIC)
    ]
