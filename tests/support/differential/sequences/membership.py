"""One group's members, taken through rebalances. A sequence may act at each stage of one."""

from dataclasses import dataclass

from kafkalite.protocol import consumer_protocol
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.delete_groups import DELETE_GROUPS, DeleteGroupsRequest
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.join_group import (
    JOIN_GROUP,
    JoinGroupRequest,
    JoinGroupRequestProtocol,
)
from kafkalite.protocol.messages.leave_group import LEAVE_GROUP, LeaveGroupRequest, MemberIdentity
from kafkalite.protocol.messages.sync_group import (
    SYNC_GROUP,
    SyncGroupRequest,
    SyncGroupRequestAssignment,
)
from tests.support.differential.side import Coordinator

SESSION_MS = 300_000  # nothing here depends on how long a step takes


@dataclass(eq=False)
class Member:
    protocols: list
    instance_id: str | None = None
    id: str = ""


class Membership:
    def __init__(self, sequence, group_id, topics, meanwhile=lambda _group: None):
        self.id, self.coordinator = group_id, Coordinator(group_id)
        self.members, self.leader = [], None
        self.generation, self.protocol = 0, None
        self.protocol_type = sequence.pick("consumer", "consumer", "connect")
        self._sequence, self._pair = sequence, sequence.pair
        self._topics, self._meanwhile = topics, meanwhile

    def protocols(self):
        """All prefer them in the same order, since Kafka breaks a tied vote by hash."""
        draw = self._sequence
        subscription = consumer_protocol.ConsumerProtocolSubscription(
            [draw.pick(*self._topics)], draw.rng.randbytes(4)
        )
        metadata = consumer_protocol.encode_subscription(subscription, draw.pick(0, 1, 2, 3))
        names = draw.pick(["range"], ["sticky", "range"])
        return [JoinGroupRequestProtocol(name, metadata) for name in names]

    def join_request(self, member):
        who = member.id, member.instance_id
        timeouts = SESSION_MS, SESSION_MS
        return JoinGroupRequest(self.id, *timeouts, *who, self.protocol_type, member.protocols)

    def sync_request(self, member):
        who = member.id, member.instance_id
        return SyncGroupRequest(self.id, self.generation, *who, self.protocol_type, self.protocol)

    def add(self, instance_id=None):
        member = Member(self.protocols(), instance_id)
        self.members.append(member)
        version = self._join_version(member)
        if version >= 4 and instance_id is None:
            reply = self._begin_join(member, version)()
            assert reply.error_code == ErrorCode.MEMBER_ID_REQUIRED
            member.id = reply.member_id
        self._rebalance({member: self._begin_join(member, version)})

    def change_subscription(self, member):
        member.protocols = self.protocols()
        self._rebalance({member: self._begin_join(member)})

    def restart(self, member):
        """A static member comes back without its id, and nobody else is disturbed."""
        is_leader, member.id = member.id == self.leader, ""
        member.id = self._begin_join(member)().member_id
        self.leader = member.id if is_leader else self.leader

    def may_leave(self, member):
        """Among several, Kafka picks the next leader by the hash of a random id."""
        return member.id != self.leader or len(self.members) <= 2

    def remove(self, member):
        self.members.remove(member)
        draw = self._sequence
        named = "" if member.instance_id and draw.chance(0.5) else member.id
        request = LeaveGroupRequest(self.id, member.id, [MemberIdentity(named, member.instance_id)])
        draw.call(LEAVE_GROUP, request, self.coordinator)
        if self.members:
            self._rebalance({})
        else:
            self._wait_for("Empty")
            self.generation += 1

    def disband(self):
        for side in self._pair.sides:
            wire = side.wire(self.coordinator)
            (group,) = wire.call(DESCRIBE_GROUPS, DescribeGroupsRequest([self.id])).groups
            leavers = [MemberIdentity(m.member_id, m.group_instance_id) for m in group.members]
            wire.call(LEAVE_GROUP, LeaveGroupRequest(self.id, members=leavers))
            wire.call(DELETE_GROUPS, DeleteGroupsRequest([self.id]))

    def _join_version(self, member):
        return self._sequence.version(JOIN_GROUP, since=5 if member.instance_id else 0)

    def _begin_join(self, member, version=None):
        version = self._join_version(member) if version is None else version
        return self._begin(JOIN_GROUP, self.join_request(member), version, member)

    def _begin(self, api, request, version, member):
        line = self.members.index(member)
        return self._pair.begin(api, request, version, self.coordinator, line)

    def _rebalance(self, joins):
        if len(joins) < len(self.members):
            self._wait_for("PreparingRebalance")
            self._meanwhile(self)
        joins |= {m: self._begin_join(m) for m in self.members if m not in joins}
        for member, finish in joins.items():
            reply = finish()
            assert not reply.error_code, reply
            member.id, self.leader = reply.member_id, reply.leader
            self.generation, self.protocol = reply.generation_id, reply.protocol_name
        self._meanwhile(self)
        self._sync()

    def _sync(self):
        draw, syncs = self._sequence, []
        for member in draw.rng.sample(self.members, len(self.members)):
            request = self.sync_request(member)
            if member.id == self.leader:
                request.assignments = [
                    SyncGroupRequestAssignment(other.id, draw.rng.randbytes(5))
                    for other in self.members
                    if draw.chance(0.9)
                ]
            syncs.append(self._begin(SYNC_GROUP, request, draw.version(SYNC_GROUP), member))
        for finish in syncs:
            finish()

    def _wait_for(self, state):
        def has_come(side):
            reply = side.wire(self.coordinator).call(
                DESCRIBE_GROUPS, DescribeGroupsRequest([self.id])
            )
            return reply.groups[0].group_state == state

        self._pair.settle(has_come, f"{self.id} to be {state}")
