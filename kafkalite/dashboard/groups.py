"""Asks one broker about the consumer groups that it coordinates."""

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.client._admin.groups import read_members
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check
from kafkalite.dashboard.model import Group
from kafkalite.net.network import Address
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.list_groups import LIST_GROUPS, ListGroupsRequest
from kafkalite.protocol.messages.offset_fetch import OFFSET_FETCH, OffsetFetchRequest


async def read_groups(
    cluster: Cluster, broker_id: int, address: Address, *, with_offsets: bool
) -> dict[str, Group]:
    listed = await cluster.pool.call(address, LIST_GROUPS, ListGroupsRequest())
    check(listed.error_code, "list groups")
    if not listed.groups:
        return {}
    request = DescribeGroupsRequest([group.group_id for group in listed.groups])
    groups = {}
    for group in (await cluster.pool.call(address, DESCRIBE_GROUPS, request)).groups:
        if not group.error_code and group.group_state != "Dead":
            name, members = group.group_id, read_members(group)
            committed = await _committed(cluster, address, name) if with_offsets else {}
            groups[name] = Group(
                name, group.group_state, group.protocol_data, broker_id, members, committed
            )
    return groups


async def _committed(cluster: Cluster, address: Address, group: str) -> dict[PartitionKey, int]:
    response = await cluster.pool.call(address, OFFSET_FETCH, OffsetFetchRequest(group, None))
    return {
        (topic.name, partition.partition_index): partition.committed_offset
        for topic in response.topics
        for partition in topic.partitions
        if partition.committed_offset >= 0
    }
