"""Finding and aborting hanging transactions (KIP-664).

One is open in a partition although its coordinator does not list that partition, so no marker will
ever come, and `read_committed` consumers wait behind it for good.
"""

import click

from kafkalite import client
from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC
from kafkalite.client import ProducerInfo, TopicPartition, TransactionInfo
from kafkalite_cli.shared.partitions import leaderless, live_racks, no_leader

_PARTITIONS_PER_REQUEST = 500


async def partitions_to_search(
    admin: "client.Admin", topic: str | None, partition: int | None, broker: int | None
) -> list[TopicPartition]:
    if topic is not None and partition is not None:
        return [TopicPartition(topic, partition)]
    if broker is not None and broker not in await live_racks(admin):
        raise click.ClickException(f"No broker {broker} is running.")
    return [
        TopicPartition(described.name, each.partition)
        for described in await admin.describe_topics(topic)
        for each in described.partitions
        if broker is None or broker in each.replicas
    ]


async def find(
    admin: "client.Admin", partitions: list[TopicPartition], broker: int | None, silent_since: int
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
    live = {(p, txn.producer_id) for txn in await all_transactions(admin) for p in txn.partitions}
    return [(partition, each) for partition, each in suspects if (partition, each.id) not in live]


async def abort(
    admin: "client.Admin", partition: TopicPartition, target: int | tuple[int, int, int]
) -> None:
    """`target` is the offset at which it begins, or its producer's id and the two epochs."""
    known = (await admin.describe_producers([partition]))[partition]
    if isinstance(target, int):
        if not (found := next((each for each in known if each.open_from == target), None)):
            raise click.ClickException(
                f"No open transaction begins at offset {target} of {partition}."
            )
        target = found.id, found.epoch, found.coordinator_epoch
    id_, epoch, coordinator_epoch = target
    if not any(each.id == id_ and each.open_from is not None for each in known):
        raise click.ClickException(f"Producer {id_} has no open transaction in {partition}.")
    await admin.abort_transaction(
        partition, producer_id=id_, producer_epoch=epoch, coordinator_epoch=coordinator_epoch
    )


async def all_transactions(
    admin: "client.Admin", longer_than: float | None = None
) -> list[TransactionInfo]:
    """Fails at once if some ids have no coordinator, and so would be left out."""
    if lost := await leaderless(admin, TRANSACTIONS_TOPIC):
        raise click.ClickException(f"Some transactions are out of reach: {no_leader(lost[0])}")
    return await admin.list_transactions(longer_than=longer_than)
