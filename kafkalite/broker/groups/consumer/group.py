"""A consumer group's state. Three epochs say how far a change has come.

1. The group's epoch rises when its members, their subscriptions or their topics change.
2. The assignment's epoch catches up when an assignor has made each member's target.
3. A member's epoch catches up when it has given up whatever is not in its target.

Each member takes the last step alone, so there is no moment at which the whole group stops.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, TypeVar

from kafkalite.broker.coordination.records import NO_TIME
from kafkalite.broker.groups.consumer.records import ConsumerGroupEntry
from kafkalite.broker.groups.offsets.group import GroupOffsets
from kafkalite.broker.groups.step import LogEntry, Step
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.offset_commit import OffsetCommitRequest

Key = TypeVar("Key")

# A topic's id and an index. By its id, a topic is never taken for an earlier one of its name.
Partition = tuple[bytes, int]
Held = dict[Partition, int]  # the member's epoch when it was given each

FIRST_EPOCH = 1  # of a group that has had no member. A member that says 0 is joining.


class ConsumerGroupState(StrEnum):
    EMPTY = "Empty"
    ASSIGNING = "Assigning"
    RECONCILING = "Reconciling"
    STABLE = "Stable"
    DEAD = "Dead"  # its tombstone is written, or it has become a classic group


@dataclass(slots=True)
class Member:
    id: str
    instance_id: str | None = None
    rack_id: str | None = None
    client_id: str = ""
    client_host: str = ""
    rebalance_timeout_ms: int = 0
    topic_names: frozenset[str] = frozenset()
    pattern: str | None = None
    matched_topics: frozenset[str] = frozenset()
    assignor: str | None = None
    epoch: int = 0
    previous_epoch: int = 0
    assigned: Held = field(default_factory=dict)
    revoking: Held = field(default_factory=dict)  # still its own, until it says that they are not
    # Only a member that speaks the classic protocol has these.
    classic_session_timeout_ms: int = 0
    classic_protocols: dict[str, bytes] = field(default_factory=dict)

    # The rest is not stored.
    target: frozenset[Partition] = frozenset()
    knows_assignment: bool = False
    expires_at: float = math.inf
    must_act_by: float = math.inf  # to revoke, or if it is classic, to join or to sync

    @property
    def topics(self) -> frozenset[str]:
        if self.topic_names and self.matched_topics:
            return self.topic_names | self.matched_topics
        return self.topic_names or self.matched_topics


@dataclass(slots=True, eq=False)
class ConsumerGroup:
    type: ClassVar[str] = "consumer"
    protocol_type: ClassVar[str] = PROTOCOL_TYPE

    id: str
    offsets: GroupOffsets = field(default_factory=GroupOffsets)
    epoch: int = FIRST_EPOCH
    epoch_since_ms: int = NO_TIME
    assignment_epoch: int = FIRST_EPOCH
    is_dead: bool = False

    members: dict[str, Member] = field(default_factory=dict)
    instances: dict[str, Member] = field(default_factory=dict)
    owners: dict[Partition, Member] = field(default_factory=dict)  # by `assigned` and `revoking`
    subscribers: Counter[str] = field(default_factory=Counter)  # how many each topic has
    classic_members: int = 0
    supporters: Counter[str] = field(default_factory=Counter)  # of each classic protocol

    # The id and the partition count of each subscribed topic. None until it is first looked up.
    topics: dict[str, tuple[bytes, int]] | None = None
    metadata_version: int = -1  # at which `topics` was last compared with the cluster
    next_assignment_at: float = -math.inf
    alarm: float = math.inf  # when to check the group's deadlines, none of which is earlier

    # Records, by member id. None stands for the group's own.
    unwritten: dict[str | None, None] = field(default_factory=dict)
    uncommitted: Counter[str | None] = field(default_factory=Counter)

    @property
    def is_blank(self) -> bool:
        """Whether there is nothing to tell it from a group that does not exist."""
        return self.epoch_since_ms == NO_TIME and not (self.members or self.offsets)

    @property
    def state(self) -> ConsumerGroupState:
        if self.is_dead:
            return ConsumerGroupState.DEAD
        if not self.members:
            return ConsumerGroupState.EMPTY
        if self.assignment_epoch < self.epoch:
            return ConsumerGroupState.ASSIGNING
        if all(map(self.is_reconciled, self.members.values())):
            return ConsumerGroupState.STABLE
        return ConsumerGroupState.RECONCILING

    @property
    def subscribed_topics(self) -> Collection[str]:
        return self.subscribers.keys()

    def is_reconciled(self, member: Member) -> bool:
        is_current = member.epoch == self.assignment_epoch and not member.revoking
        return is_current and member.assigned.keys() == member.target

    def require_alive(self) -> None:
        if self.is_dead:
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    def raise_epoch(self, step: Step) -> None:
        self.epoch += 1
        self.epoch_since_ms = step.now_ms
        self.unwritten[None] = None

    def wake_by(self, deadline: float) -> float:
        self.alarm = min(self.alarm, deadline)
        return deadline

    # Members

    def add(self, member: Member) -> None:
        self.members[member.id] = member
        if member.instance_id is not None:
            self.instances[member.instance_id] = member
        self.owners.update(dict.fromkeys(member.assigned | member.revoking, member))
        self.subscribers.update(member.topics)
        self.classic_members += bool(member.classic_protocols)
        self.supporters.update(member.classic_protocols.keys())
        self.unwritten[member.id] = None

    def remove(self, member: Member) -> None:
        del self.members[member.id]
        if member.instance_id is not None:
            self.instances.pop(member.instance_id, None)
        self.release(member.assigned | member.revoking)
        count_down(self.subscribers, member.topics)
        self.classic_members -= bool(member.classic_protocols)
        count_down(self.supporters, member.classic_protocols)
        self.unwritten[member.id] = None

    def release(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            self.owners.pop(partition, None)

    def static_member(self, instance_id: str | None) -> Member | None:
        return None if instance_id is None else self.instances.get(instance_id)

    def require_member(self, member_id: str, instance_id: str | None = None) -> Member:
        self.require_alive()
        member = (
            self.members.get(member_id) if instance_id is None else self.instances.get(instance_id)
        )
        if member is None:
            raise ApiError(ErrorCode.UNKNOWN_MEMBER_ID)
        if member.id != member_id:
            raise ApiError(ErrorCode.FENCED_INSTANCE_ID)
        return member

    # What offsets ask of a group. `offsets.group.Group` describes each.

    def check_commit(self, step: Step, request: OffsetCommitRequest, in_transaction: bool) -> None:
        self.require_alive()
        epoch = request.generation_id_or_member_epoch
        is_anonymous = not request.member_id and request.group_instance_id is None
        if epoch < 0 and (not self.members or (in_transaction and is_anonymous)):
            return
        member = self.require_member(request.member_id)
        if epoch == member.epoch:
            return
        # A commit may cross the heartbeat that raises the epoch. That does no harm if the
        # partitions have been the member's all along (KIP-1251).
        held = member.assigned | member.revoking
        if epoch < member.epoch and all(
            held.get((step.topics[topic.name].id, partition.partition_index), math.inf) <= epoch
            for topic in request.topics
            if topic.name in step.topics
            for partition in topic.partitions
        ):
            return
        # Neither a producer nor a classic member knows the newer error.
        if in_transaction or member.classic_protocols:
            raise ApiError(ErrorCode.ILLEGAL_GENERATION)
        raise ApiError(ErrorCode.STALE_MEMBER_EPOCH)

    def check_fetch(self, member_id: str | None, epoch: int) -> None:
        if member_id is None and epoch < 0:
            return
        member = self.require_member(member_id or "")
        if epoch != member.epoch:
            if member.classic_protocols:
                raise ApiError(ErrorCode.ILLEGAL_GENERATION)
            raise ApiError(ErrorCode.STALE_MEMBER_EPOCH)

    def check_offset_delete(self) -> None:
        self.require_alive()

    def begin_delete(self) -> None:
        self.require_alive()
        if self.members:
            raise ApiError(ErrorCode.NON_EMPTY_GROUP)
        if self.unwritten:  # the log would keep members that have no group
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    def may_subscribe_to(self, topic: str) -> bool:
        return topic in self.subscribers

    def unchanged_since_ms(self) -> int | None:
        return None if self.is_dead else self.epoch_since_ms

    def tombstone(self) -> ConsumerGroupEntry | None:
        is_unused = not (self.members or self.unwritten or self.is_dead)
        return ConsumerGroupEntry(self.id, None) if is_unused else None

    def is_ended_by(self, entry: LogEntry) -> bool:
        return isinstance(entry, ConsumerGroupEntry) and entry.value is None

    def mark_dead(self, step: Step) -> None:
        self.is_dead = True


def count_down(counts: Counter[Key], keys: Iterable[Key]) -> None:
    """`Counter`'s own subtraction either keeps zeros, or looks at every key to drop them."""
    for key in keys:
        counts[key] -= 1
        if not counts[key]:
            del counts[key]
