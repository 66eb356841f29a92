"""What members tell each other through JoinGroup and SyncGroup. The coordinator only relays it."""

import contextlib
from collections.abc import Iterable

from kafkalite.client._consumer.assignors import MemberSubscription, Share
from kafkalite.client._model import TopicPartition
from kafkalite.protocol import consumer_protocol as wire
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.messages.common import by_topic
from kafkalite.protocol.messages.describe_groups import DescribedGroupMember
from kafkalite.protocol.messages.join_group import JoinGroupResponseMember


def write_subscription(
    topics: list[str], owned: list[TopicPartition], generation: int, user_data: bytes
) -> bytes:
    return wire.encode_subscription(
        wire.ConsumerProtocolSubscription(topics, user_data or None, _by_topic(owned), generation)
    )


def read_member(member: JoinGroupResponseMember) -> MemberSubscription:
    try:
        subscription = wire.decode_subscription(member.metadata)
    except MalformedMessage:  # It gets nothing, and the others can still work.
        return MemberSubscription(member.member_id, ())
    return MemberSubscription(
        member.member_id,
        dict.fromkeys(subscription.topics),
        member.group_instance_id,
        _flatten(subscription.owned_partitions),
        subscription.generation_id,
        bytes(subscription.user_data or b""),
    )


def write_assignment(share: Share) -> bytes:
    # Later versions add nothing to an assignment, and every client reads the first.
    assignment = wire.ConsumerProtocolAssignment(_by_topic(share.partitions), share.user_data)
    return wire.encode_assignment(assignment, 0)


def read_assignment(data: bytes) -> Share:
    assignment = wire.decode_assignment(data)
    return Share(_flatten(assignment.assigned_partitions), bytes(assignment.user_data or b""))


def read_assigned(members: Iterable[DescribedGroupMember]) -> set[TopicPartition]:
    assigned: set[TopicPartition] = set()
    for member in members:
        with contextlib.suppress(MalformedMessage):  # It is whatever the group's leader wrote.
            assigned.update(read_assignment(member.member_assignment).partitions)
    return assigned


def _by_topic(partitions: Iterable[TopicPartition]) -> list[wire.TopicPartition]:
    return [wire.TopicPartition(*topic) for topic in by_topic(partitions).items()]


def _flatten(topics: Iterable[wire.TopicPartition]) -> list[TopicPartition]:
    return sorted(TopicPartition(t.topic, index) for t in topics for index in t.partitions)
