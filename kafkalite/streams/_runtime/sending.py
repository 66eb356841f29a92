"""Hands what tasks have made to a producer, in few calls."""

from collections.abc import Iterable, Sequence
from itertools import chain

from kafkalite.client import Delivery, Producer, TopicPartition
from kafkalite.streams._task import Output


async def send_outputs(
    producer: Producer, by_task: Iterable[Sequence[Output]]
) -> dict[TopicPartition, Delivery]:
    """Returns the last record for each partition that was named."""
    lasts = {}
    for group in _grouped(by_task):
        topic, partition, headers = group[0].topic, group[0].partition, None
        if any(each.headers for each in group):
            headers = chain.from_iterable(each.headers or [()] * len(each.keys) for each in group)
        sent = await producer.send_many(
            topic,
            chain.from_iterable(each.values for each in group),
            keys=chain.from_iterable(each.keys for each in group),
            timestamps=chain.from_iterable(each.timestamps for each in group),
            headers=headers,
            partition=partition,
        )
        if sent and partition is not None:
            lasts[TopicPartition(topic, partition)] = sent[-1]
    return lasts


def _grouped(by_task: Iterable[Sequence[Output]]) -> list[list[Output]]:
    """By destination, in an order that keeps each task's own order in each partition.

    A record that names its partition may meet one that is placed by its key. So whenever a task
    changes from one way to the other in a topic, what follows waits for the next round.
    """
    groups: dict[tuple[int, str, int | None], list[Output]] = {}
    for outputs in by_task:
        rounds: dict[str, int] = {}  # odd for named partitions
        for output in outputs:
            number = rounds.get(output.topic, 0)
            number = rounds[output.topic] = number + (number % 2 == (output.partition is None))
            groups.setdefault((number, output.topic, output.partition), []).append(output)
    return [groups[key] for key in sorted(groups, key=lambda key: key[0])]
