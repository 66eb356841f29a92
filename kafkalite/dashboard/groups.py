"""Asks one broker about the consumer groups that it coordinates."""

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.client import BrokerInfo, Brokers
from kafkalite.dashboard.model import Group
from kafkalite.net.network import Address
from kafkalite.protocol.messages.offset_fetch import OFFSET_FETCH, OffsetFetchRequest


async def read_groups(
    client: Brokers, broker_id: int, address: Address, *, with_offsets: bool
) -> dict[str, Group]:
    groups = {}
    for group in await client.describe_groups(BrokerInfo(broker_id, *address, None)):
        committed = await _committed(client, address, group.name) if with_offsets else None
        groups[group.name] = Group(
            group.name, group.state, group.assignor, broker_id, group.members, committed
        )
    return groups


async def _committed(
    client: Brokers, address: Address, group: str
) -> dict[PartitionKey, int] | None:
    response = await client.call(address, OFFSET_FETCH, OffsetFetchRequest(group, None))
    if response.error_code:
        return None
    return {
        (topic.name, partition.partition_index): partition.committed_offset
        for topic in response.topics
        for partition in topic.partitions
        if partition.committed_offset >= 0
    }
