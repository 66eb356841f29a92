"""Asking partitions' leaders for offsets: the first, the next to be written, or one by time."""

from collections.abc import Iterable

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import KafkaError, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import as_partitions
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.list_offsets import (
    EARLIEST_TIMESTAMP,
    LATEST_TIMESTAMP,
    LIST_OFFSETS,
    MAX_TIMESTAMP,
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)

NAMED_TIMES = {
    "earliest": EARLIEST_TIMESTAMP,
    "latest": LATEST_TIMESTAMP,
    "max-timestamp": MAX_TIMESTAMP,
}


async def list_offsets(
    cluster: Cluster, partitions: Iterable[TopicPartition], time: int, read_committed: bool
) -> dict[TopicPartition, int | None]:
    """None stands for a partition with no record at or after the time."""
    wanted = as_partitions(partitions)
    found: dict[TopicPartition, int | None] = {}

    async def attempt() -> None:
        missing = [partition for partition in wanted if partition not in found]
        await cluster.require(missing)
        offsets, errors = await ask_leaders(cluster, missing, time, read_committed)
        found.update(offsets)
        if errors:
            raise min(errors.values(), key=lambda error: error.retriable)

    await cluster.retry(attempt)
    return {partition: found[partition] for partition in wanted}


async def ask_leaders(
    cluster: Cluster, partitions: list[TopicPartition], time: int, read_committed: bool
) -> tuple[dict[TopicPartition, int | None], dict[TopicPartition, KafkaError]]:
    """Ask each leader once. Every partition ends up with either an offset or an error."""
    offsets: dict[TopicPartition, int | None] = {}
    errors: dict[TopicPartition, KafkaError] = {}

    def question(topic: str, index: int) -> ListOffsetsPartition:
        return ListOffsetsPartition(index, cluster.leader_epoch(TopicPartition(topic, index)), time)

    async def ask(leader: Address, led: list[TopicPartition]) -> None:
        topics = [
            ListOffsetsTopic(topic, [question(topic, index) for index in indexes])
            for topic, indexes in by_topic(led).items()
        ]
        request = ListOffsetsRequest(isolation_level=int(read_committed), topics=topics)
        oldest = 7 if time == MAX_TIMESTAMP else 0
        try:
            response = await cluster.pool.call(leader, LIST_OFFSETS, request, oldest=oldest)
        except KafkaError as error:
            errors.update(dict.fromkeys(led, error))
            return
        for topic in response.topics:
            for answer in topic.partitions:
                partition = TopicPartition(topic.name, answer.partition_index)
                if answer.error_code:
                    errors[partition] = refusal(answer.error_code, f"list offsets of {partition}")
                else:
                    offsets[partition] = answer.offset if answer.offset >= 0 else None

    by_leader: dict[Address, list[TopicPartition]] = {}
    for partition in partitions:
        if leader := cluster.leader(partition):
            by_leader.setdefault(leader, []).append(partition)
    async with trio.open_nursery() as nursery:
        for leader, led in by_leader.items():
            nursery.start_soon(ask, leader, led)
    for partition in partitions:
        if partition not in offsets and partition not in errors:
            code = ErrorCode.LEADER_NOT_AVAILABLE
            errors[partition] = refusal(code, f"list offsets of {partition}")
    return offsets, errors
