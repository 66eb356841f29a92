"""A classic group's state: its members, and the requests that they have waiting.

    Empty -> PreparingRebalance -> CompletingRebalance -> Stable

A rebalance has two phases. In the first the group waits for every member's JoinGroup, and answers
them all with a new generation. In the second it waits for the leader's SyncGroup, which says who
gets what. The broker never chooses an assignment: members' metadata is opaque to it.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from kafkalite.broker.coordination.records import NO_TIME
from kafkalite.broker.groups.classic.records import GroupEntry, GroupMetadataValue, MemberMetadata
from kafkalite.broker.groups.offsets.group import GroupOffsets
from kafkalite.broker.groups.step import LogEntry, Step, Waiter
from kafkalite.protocol.api import MAX_REQUEST_ELEMENTS
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE, SUBSCRIPTION
from kafkalite.protocol.errors import ApiError, ErrorCode, MalformedMessage
from kafkalite.protocol.messages.join_group import JoinGroupResponse
from kafkalite.protocol.messages.offset_commit import OffsetCommitRequest
from kafkalite.protocol.messages.sync_group import SyncGroupResponse


class GroupState(StrEnum):
    EMPTY = "Empty"
    PREPARING = "PreparingRebalance"
    COMPLETING = "CompletingRebalance"
    STABLE = "Stable"
    DEAD = "Dead"  # its tombstone is written, and not yet committed


TRANSITIONS = {
    GroupState.EMPTY: (GroupState.PREPARING, GroupState.DEAD),
    GroupState.PREPARING: (GroupState.COMPLETING, GroupState.EMPTY),
    GroupState.COMPLETING: (GroupState.STABLE, GroupState.PREPARING),
    GroupState.STABLE: (GroupState.PREPARING,),
    GroupState.DEAD: (),
}


@dataclass(slots=True)
class GroupMember:
    id: str
    instance_id: str | None  # a static member's name, which outlasts its process (KIP-345)
    client_id: str
    client_host: str
    session_timeout_ms: int
    rebalance_timeout_ms: int
    protocols: dict[str, bytes]  # its metadata for each, the preferred one first
    assignment: bytes = b""
    is_new: bool = False  # it has not yet been in a generation
    expires_at: float = math.inf


@dataclass(slots=True)
class InitialDelay:
    """The wait for more members, when an empty group gets its first (KIP-134)."""

    limit: float
    has_newcomer: bool = False


@dataclass(slots=True, eq=False)
class ClassicGroup:
    type: ClassVar[str] = "classic"

    id: str
    offsets: GroupOffsets = field(default_factory=GroupOffsets)
    state_since_ms: int = NO_TIME
    state: GroupState = GroupState.EMPTY
    generation: int = 0
    protocol_type: str = ""  # empty if the group only stores offsets
    protocol: str | None = None
    leader: str | None = None
    subscribed_topics: frozenset[str] | None = None  # if they are known

    members: dict[str, GroupMember] = field(default_factory=dict)
    instances: dict[str, GroupMember] = field(default_factory=dict)
    supporters: Counter[str] = field(default_factory=Counter)  # how many members have each protocol
    # Ids that were handed out and have not been used yet, and when each lapses (KIP-394).
    pending_members: dict[str, float] = field(default_factory=dict)

    joining: dict[str, Waiter[JoinGroupResponse]] = field(default_factory=dict)
    syncing: dict[str, Waiter[SyncGroupResponse]] = field(default_factory=dict)
    unsynced: dict[str, None] = field(default_factory=dict)  # no SyncGroup in this generation yet
    has_assignment: bool = False  # the leader has sent this generation's
    initial_delay: InitialDelay | None = None
    phase_deadline: float = math.inf  # for joining while PREPARING, and for syncing after that
    alarm: float = math.inf  # when to check the group's deadlines, none of which is earlier

    @property
    def is_blank(self) -> bool:
        """Whether there is nothing to tell it from a group that does not exist."""
        return self.state is GroupState.EMPTY and not (
            self.generation or self.pending_members or self.offsets
        )

    def become(self, step: Step, state: GroupState) -> None:
        assert state in TRANSITIONS[self.state], f"{self.state} cannot become {state}"
        self.state, self.state_since_ms = state, step.now_ms

    def require_alive(self) -> None:
        if self.state is GroupState.DEAD:
            raise ApiError(ErrorCode.COORDINATOR_NOT_AVAILABLE)

    # Members

    def add(self, member: GroupMember) -> None:
        self.members[member.id] = member
        self.supporters.update(member.protocols.keys())
        if member.instance_id is not None:
            self.instances[member.instance_id] = member
        if self.leader is None:
            self.leader = member.id

    def remove(self, member: GroupMember) -> None:
        del self.members[member.id]
        self.supporters -= Counter(member.protocols.keys())
        self.unsynced.pop(member.id, None)
        if member.instance_id is not None:
            self.instances.pop(member.instance_id, None)
        if self.leader == member.id:
            self.leader = next(iter(self.members), None)

    def rename(self, member: GroupMember, member_id: str) -> None:
        self.members[member_id] = self.members.pop(member.id)
        if member.id in self.unsynced:
            self.unsynced[member_id] = self.unsynced.pop(member.id)
        if self.leader == member.id:
            self.leader = member_id
        member.id = member_id

    def set_protocols(self, member: GroupMember, protocols: dict[str, bytes]) -> None:
        if protocols.keys() != member.protocols.keys():
            self.supporters -= Counter(member.protocols.keys())
            self.supporters.update(protocols.keys())
        member.protocols = protocols

    def require_member(
        self, member_id: str, instance_id: str | None, generation: int | None = None
    ) -> GroupMember:
        self.require_alive()
        member = (
            self.members.get(member_id) if instance_id is None else self.instances.get(instance_id)
        )
        if member is None:
            raise ApiError(ErrorCode.UNKNOWN_MEMBER_ID)
        if member.id != member_id:
            raise ApiError(ErrorCode.FENCED_INSTANCE_ID)
        if generation not in (None, self.generation):
            raise ApiError(ErrorCode.ILLEGAL_GENERATION)
        return member

    def is_shared(self, protocol: str) -> bool:
        return self.supporters[protocol] == len(self.members)

    def elect_protocol(self) -> str:
        """Each member votes for its favourite among the protocols that all of them have."""
        votes = Counter(next(filter(self.is_shared, m.protocols)) for m in self.members.values())
        return votes.most_common(1)[0][0]

    def metadata_of(self, member: GroupMember) -> bytes:
        assert self.protocol is not None
        return member.protocols[self.protocol]

    def read_subscriptions(self) -> None:
        """The only use that the broker makes of metadata: to keep the offsets that are in use."""
        self.subscribed_topics = None
        if self.protocol_type == PROTOCOL_TYPE:
            try:
                # Every version starts with the fields of version 0.
                self.subscribed_topics = frozenset(
                    topic
                    for member in self.members.values()
                    for topic in SUBSCRIPTION.decode_within(
                        self.metadata_of(member), 0, 2, MAX_REQUEST_ELEMENTS
                    )[0].topics
                )
            except MalformedMessage:
                return

    # Deadlines

    def wake_by(self, deadline: float) -> float:
        self.alarm = min(self.alarm, deadline)
        return deadline

    def keep_alive(self, step: Step, member: GroupMember) -> None:
        """Restart a member's session. While it waits for a reply, it cannot send heartbeats."""
        if member.is_new:
            return
        if member.id in self.joining or member.id in self.syncing:
            member.expires_at = math.inf
        else:
            member.expires_at = self.wake_by(step.after(member.session_timeout_ms))

    # The log

    def snapshot(self) -> GroupEntry:
        members = [
            MemberMetadata(
                *(m.id, m.instance_id, m.client_id, m.client_host),
                *(m.rebalance_timeout_ms, m.session_timeout_ms, self.metadata_of(m), m.assignment),
            )
            for m in self.members.values()
        ]
        value = GroupMetadataValue(
            *(self.protocol_type, self.generation, self.protocol, self.leader),
            *(self.state_since_ms, members),
        )
        return GroupEntry(self.id, value)

    def restore(self, value: GroupMetadataValue) -> None:
        """Only finished rebalances are stored, so a group comes back stable or empty."""
        self.state = GroupState.STABLE if value.members else GroupState.EMPTY
        self.state_since_ms, self.generation = value.current_state_timestamp, value.generation
        self.protocol_type, self.leader = value.protocol_type, value.leader
        self.protocol = (value.protocol or "") if value.members else None
        for m in value.members:
            protocols = {value.protocol or "": m.subscription}
            names = m.member_id, m.group_instance_id, m.client_id, m.client_host
            self.add(
                GroupMember(*names, m.session_timeout, m.rebalance_timeout, protocols, m.assignment)
            )
        self.read_subscriptions()

    # What offsets ask of a group. `offsets.group.Group` describes each.

    def check_commit(self, step: Step, request: OffsetCommitRequest, in_transaction: bool) -> None:
        """Anyone may commit for an empty group. Otherwise only a member of this generation may."""
        generation = request.generation_id_or_member_epoch
        if self.state is GroupState.EMPTY and generation < 0:
            return
        if in_transaction:
            self.require_alive()
            # Before KIP-447 a producer could not name its consumer, and relied on its own fencing.
            if generation >= 0 or request.member_id or request.group_instance_id is not None:
                self.require_member(request.member_id, request.group_instance_id, generation)
            return
        if self.is_blank:
            raise ApiError(ErrorCode.ILLEGAL_GENERATION)
        member = self.require_member(request.member_id, request.group_instance_id, generation)
        # While PREPARING, members still own their partitions, and commit before giving them up.
        if self.state is GroupState.COMPLETING:
            raise ApiError(ErrorCode.REBALANCE_IN_PROGRESS)
        self.keep_alive(step, member)

    def check_fetch(self, member_id: str | None, epoch: int) -> None:
        """Anyone may."""

    def check_offset_delete(self) -> None:
        self.require_alive()
        if self.is_blank:
            raise ApiError(ErrorCode.GROUP_ID_NOT_FOUND)
        if self.state is not GroupState.EMPTY and self.protocol_type != PROTOCOL_TYPE:
            raise ApiError(ErrorCode.NON_EMPTY_GROUP)

    def begin_delete(self) -> None:
        self.check_offset_delete()
        if self.state is not GroupState.EMPTY:
            raise ApiError(ErrorCode.NON_EMPTY_GROUP)
        self.pending_members.clear()

    def may_subscribe_to(self, topic: str) -> bool:
        topics = self.subscribed_topics
        return self.state is not GroupState.EMPTY and (topics is None or topic in topics)

    def unchanged_since_ms(self) -> int | None:
        return self.state_since_ms if self.state in (GroupState.EMPTY, GroupState.STABLE) else None

    def tombstone(self) -> GroupEntry | None:
        """A group that never had members has no record of its own."""
        is_unused = self.state is GroupState.EMPTY and self.generation and not self.pending_members
        return GroupEntry(self.id, None) if is_unused else None

    def is_ended_by(self, entry: LogEntry) -> bool:
        return isinstance(entry, GroupEntry) and entry.value is None

    def mark_dead(self, step: Step) -> None:
        self.become(step, GroupState.DEAD)
