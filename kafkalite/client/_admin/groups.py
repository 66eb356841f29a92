"""Looking at consumer groups from outside, and removing them or their offsets."""

from kafkalite.client._admin.coordinators import find_all
from kafkalite.client._admin.repeats import make_once
from kafkalite.client._admin.results import BrokerInfo, GroupInfo, MemberInfo
from kafkalite.client._cluster import Cluster
from kafkalite.client._consumer.group_protocol import read_assigned
from kafkalite.client._coordinator import GroupCoordinator
from kafkalite.client._errors import BrokerError, check
from kafkalite.client._model import TopicPartition
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import consumer_group_describe as consumer
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.delete_groups import DELETE_GROUPS, DeleteGroupsRequest
from kafkalite.protocol.messages.describe_groups import (
    DESCRIBE_GROUPS,
    DescribedGroup,
    DescribeGroupsRequest,
)
from kafkalite.protocol.messages.leave_group import LEAVE_GROUP, LeaveGroupRequest, MemberIdentity
from kafkalite.protocol.messages.list_groups import LIST_GROUPS, ListGroupsRequest
from kafkalite.protocol.messages.offset_delete import (
    OFFSET_DELETE,
    OffsetDeleteRequest,
    OffsetDeleteRequestPartition,
    OffsetDeleteRequestTopic,
)


async def list_all(cluster: Cluster, skip_offline: bool, protocol: str | None) -> dict[str, str]:
    """Each broker knows only the groups that it coordinates."""
    await find_all(cluster, None if skip_offline else "__consumer_offsets", "list groups")
    states: dict[str, str] = {}
    for address in list(cluster.brokers.values()):
        response = await cluster.pool.call(address, LIST_GROUPS, ListGroupsRequest())
        check(response.error_code, "list groups")
        for group in response.groups:
            if protocol in (None, group.group_type.lower() or "classic"):
                states[group.group_id] = group.group_state
    return dict(sorted(states.items()))


async def describe(cluster: Cluster, coordinator: GroupCoordinator) -> GroupInfo:
    broker_id, (host, port) = await coordinator.find()
    response = await coordinator.call(DESCRIBE_GROUPS, DescribeGroupsRequest([coordinator.group]))
    group = response.groups[0]
    coordinator.check(group.error_code, "describe")
    newer = None
    if group.group_state == "Dead":  # how a coordinator says that it has no such classic group
        newer = await _describe_newer(coordinator)
        coordinator.check(newer.error_code, "describe")
    racks = {broker.node_id: broker.rack for broker in (await cluster.metadata([])).brokers}
    broker = BrokerInfo(broker_id, host, port, racks.get(broker_id))
    return read_consumer_group(newer, broker) if newer else read_classic_group(group, broker)


async def _describe_newer(coordinator: GroupCoordinator) -> consumer.DescribedGroup:
    """A broker that lacks the consumer protocol has no group of it."""
    request = consumer.ConsumerGroupDescribeRequest([coordinator.group])
    try:
        [group] = (await coordinator.call(consumer.CONSUMER_GROUP_DESCRIBE, request)).groups
    except BrokerError as error:
        if error.code != ErrorCode.UNSUPPORTED_VERSION.name:
            raise
        group = consumer.DescribedGroup(ErrorCode.UNSUPPORTED_VERSION)
    if group.error_code == ErrorCode.UNSUPPORTED_VERSION or group.group_state == "Dead":
        group.error_code = ErrorCode.GROUP_ID_NOT_FOUND
    return group


def read_consumer_group(group: consumer.DescribedGroup, coordinator: BrokerInfo) -> GroupInfo:
    members = [
        MemberInfo(
            *(member.member_id, member.instance_id, member.client_id, member.client_host),
            sorted(
                TopicPartition(topic.topic_name, index)
                for topic in member.assignment.topic_partitions
                for index in topic.partitions
            ),
        )
        for member in sorted(group.members, key=lambda member: member.member_id)
    ]
    return GroupInfo(
        group.group_id, group.group_state, PROTOCOL_TYPE, group.assignor_name, coordinator, members
    )


def read_classic_group(group: DescribedGroup, coordinator: BrokerInfo) -> GroupInfo:
    protocol = group.protocol_type, group.protocol_data
    return GroupInfo(group.group_id, group.group_state, *protocol, coordinator, _members(group))


def _members(group: DescribedGroup) -> list[MemberInfo]:
    return [
        MemberInfo(
            member.member_id,
            member.group_instance_id,
            member.client_id,
            member.client_host,
            sorted(read_assigned([member])) if group.protocol_type == PROTOCOL_TYPE else [],
        )
        for member in sorted(group.members, key=lambda member: member.member_id)
    ]


async def delete(cluster: Cluster, coordinator: GroupCoordinator) -> None:
    names = [coordinator.group]

    async def attempt() -> None:
        response = await coordinator.call(DELETE_GROUPS, DeleteGroupsRequest(names))
        coordinator.check(response.results[0].error_code, "delete")

    async def is_gone() -> bool:
        [group] = (await coordinator.call(DESCRIBE_GROUPS, DescribeGroupsRequest(names))).groups
        coordinator.check(group.error_code, "delete")
        if group.group_state != "Dead":
            return False
        if (
            code := (await _describe_newer(coordinator)).error_code
        ) != ErrorCode.GROUP_ID_NOT_FOUND:
            coordinator.check(code, "delete")
        return code == ErrorCode.GROUP_ID_NOT_FOUND

    await make_once(cluster, attempt, is_gone)


async def remove_member(coordinator: GroupCoordinator, member_id: str) -> None:
    request = LeaveGroupRequest(coordinator.group, members=[MemberIdentity(member_id)])
    response = await coordinator.call(LEAVE_GROUP, request, oldest=3)
    for code in response.error_code, *(member.error_code for member in response.members):
        if code != ErrorCode.UNKNOWN_MEMBER_ID:  # It has gone, perhaps by an earlier attempt.
            coordinator.check(code, "remove a member of")


async def delete_offsets(coordinator: GroupCoordinator, partitions: list[TopicPartition]) -> None:
    topics = [
        OffsetDeleteRequestTopic(topic, [OffsetDeleteRequestPartition(i) for i in indexes])
        for topic, indexes in by_topic(partitions).items()
    ]
    response = await coordinator.call(OFFSET_DELETE, OffsetDeleteRequest(coordinator.group, topics))
    coordinator.check(response.error_code, "delete offsets of")
    for topic in response.topics:
        for answer in topic.partitions:
            action = f"delete the offset of {topic.name}-{answer.partition_index} for"
            coordinator.check(answer.error_code, action)
