"""The topic that is written to, and whether it can keep records as they are."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import click

from kafkalite.client import Admin, BrokerError, TopicInfo, TopicPartition
from kafkalite_cli.records.chunk import Chunk, distinct, place
from kafkalite_cli.shared.output import format_instant


class Refusal(Exception):
    pass


class Wishes(NamedTuple):
    partitions: str | None  # "keep" or "by-key", if the user has said
    timestamps: str  # "keep" or "now"
    ignores_retention: bool
    is_atomic: bool

    def applied_to(self, chunk: Chunk) -> Chunk:
        if self.partitions == "by-key":
            chunk = chunk._replace(partitions=[None] * len(chunk.places))
        if self.timestamps == "now":
            chunk = chunk._replace(timestamps=[None] * len(chunk.places))
        return chunk


@dataclass
class Needs:
    """What records ask of a topic, each with the place of the record that asks it."""

    count: int = 0
    partition_counts: dict[int, str] = field(default_factory=dict)
    highest_partition: tuple[int, str] | None = None
    oldest_timestamp: tuple[int, str] | None = None

    @property
    def partitions(self) -> int | None:
        """How many a new topic should have, if the records say."""
        enough = [self.highest_partition[0] + 1] if self.highest_partition else []
        return max([*self.partition_counts, *enough], default=None)

    def add(self, chunk: Chunk) -> None:
        self.count += len(chunk.places)
        for count in _given(chunk.partition_counts):
            number = chunk.places[chunk.partition_counts.index(count)]
            self.partition_counts.setdefault(count, place(number, chunk.source))
        highest = max(_given(chunk.partitions), default=None)
        if highest is not None and highest > (self.highest_partition or (-1,))[0]:
            number = chunk.places[chunk.partitions.index(highest)]
            self.highest_partition = highest, place(number, chunk.source)
        oldest = min(_given(chunk.timestamps), default=None)
        if oldest is not None and oldest < (self.oldest_timestamp or (2**63,))[0]:
            number = chunk.places[chunk.timestamps.index(oldest)]
            self.oldest_timestamp = oldest, place(number, chunk.source)


def _given(column: Sequence[int | None]) -> Iterable[int]:
    """A timestamp of -1 is Kafka's for none."""
    return [number for number in distinct(column) if number is not None and number >= 0]


async def find_topic(admin: Admin, name: str) -> TopicInfo | None:
    try:
        return (await admin.describe_topics(name))[0]
    except BrokerError as error:
        if error.code != "UNKNOWN_TOPIC_OR_PARTITION":
            raise
        return None


async def create_topic(
    admin: Admin, name: str, partitions: int | None, configs: Mapping[str, str]
) -> int:
    """Returns its number of partitions."""
    await admin.create_topic(name, partitions=partitions, configs=configs)
    await admin.list_offsets([TopicPartition(name, 0)])  # which waits until brokers know of it
    count = partitions or len((await admin.describe_topics(name))[0].partitions)
    click.echo(f"Created topic {name} with {_partitions_phrase(count)}.", err=True)
    return count


def _partitions_phrase(count: int) -> str:
    return f"{count} partition{'s' * (count > 1)}"


class Target:
    def __init__(self, admin: Admin, name: str, partitions: int, wishes: Wishes) -> None:
        self.name = name
        self.wishes = wishes
        self._admin = admin
        self._partitions = partitions
        self._configs: dict[str, str] = {}

    async def check(self, needs: Needs) -> None:
        for count, where in needs.partition_counts.items():
            if count != self._partitions and self.wishes.partitions is None:
                raise Refusal(
                    f"{where} is from a topic with {_partitions_phrase(count)} and {self.name} has "
                    f"{self._partitions}, so keys belong in other partitions there. "
                    "Add --partitions by-key to move them, or --partitions keep."
                )
        if needs.highest_partition and needs.highest_partition[0] >= self._partitions:
            partition, where = needs.highest_partition
            raise Refusal(
                f"{where} is for partition {partition}, but the last of {self.name} is "
                f"{self._partitions - 1}. Add partitions, or add --partitions by-key."
            )
        if needs.oldest_timestamp:
            await self._check_timestamp(*needs.oldest_timestamp)

    async def _check_timestamp(self, timestamp: int, where: str) -> None:
        if not self._configs:
            found = (await self._admin.describe_configs("topic", self.name))[self.name]
            self._configs = {name: config.value or "" for name, config in found.items()}
        if self._configs["message.timestamp.type"] == "LogAppendTime":
            raise Refusal(
                f"{self.name} has message.timestamp.type=LogAppendTime, so it would replace the "
                "records' timestamps. Set it to CreateTime, or add --timestamps now."
            )
        retention = int(self._configs["retention.ms"])
        if "delete" not in self._configs["cleanup.policy"] or self.wishes.ignores_retention:
            return
        if 0 <= retention < time.time() * 1000 - timestamp:
            raise Refusal(
                f"{where} is from {format_instant(timestamp)}, which retention.ms={retention} "
                f"would delete at once. Run kl-configs --alter --topic {self.name} --add-config "
                "retention.ms=-1, or add --timestamps now or --ignore-retention."
            )
