"""The search for hanging transactions (KIP-664).

One is open in a partition although its coordinator does not list that partition, so no marker will
ever come, and `read_committed` consumers wait behind it for good.
"""

import click

from kafkalite.client import Admin, ProducerInfo, TopicPartition

_PARTITIONS_PER_REQUEST = 500


async def partitions_to_search(
    admin: Admin, topic: str | None, partition: int | None, broker: int | None
) -> list[TopicPartition]:
    if topic is not None and partition is not None:
        return [TopicPartition(topic, partition)]
    if broker is not None and all(b.id != broker for b in (await admin.describe_cluster()).brokers):
        raise click.ClickException(f"No broker {broker} is running.")
    return [
        TopicPartition(described.name, each.partition)
        for described in await admin.describe_topics(topic)
        for each in described.partitions
        if broker is None or broker in each.replicas
    ]


async def find(
    admin: Admin, partitions: list[TopicPartition], broker: int | None, silent_since: int
) -> list[tuple[TopicPartition, ProducerInfo]]:
    suspects = []
    for start in range(0, len(partitions), _PARTITIONS_PER_REQUEST):
        some = partitions[start : start + _PARTITIONS_PER_REQUEST]
        suspects += [
            (partition, producer)
            for partition, known in (await admin.describe_producers(some, broker=broker)).items()
            for producer in known
            if producer.open_from is not None and producer.last_timestamp < silent_since
        ]
    if not suspects:
        return []
    live = {(p, txn.producer_id) for txn in await admin.list_transactions() for p in txn.partitions}
    return [(partition, each) for partition, each in suspects if (partition, each.id) not in live]
