"""Members join and leave, offsets are committed, and every request is tried in every state."""

from kafkalite.protocol.messages import offset_commit as commit
from kafkalite.protocol.messages import offset_delete as deletion
from kafkalite.protocol.messages import offset_fetch as fetching
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.delete_groups import DELETE_GROUPS, DeleteGroupsRequest
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.heartbeat import HEARTBEAT, HeartbeatRequest
from kafkalite.protocol.messages.join_group import JOIN_GROUP, JoinGroupRequestProtocol
from kafkalite.protocol.messages.leave_group import LEAVE_GROUP, LeaveGroupRequest, MemberIdentity
from kafkalite.protocol.messages.list_groups import LIST_GROUPS, ListGroupsRequest
from kafkalite.protocol.messages.sync_group import SYNC_GROUP
from tests.support.differential.sequences.base import Sequence, by_topic, step
from tests.support.differential.sequences.membership import Member, Membership
from tests.support.differential.side import GROUP, AnyBut

STRANGER = "stranger"
_STATES = ("Stable", "empty", "PreparingRebalance", "CompletingRebalance", "Dead", "no such")


class Groups(Sequence):
    apis = (
        *(FIND_COORDINATOR, JOIN_GROUP, SYNC_GROUP, HEARTBEAT, LEAVE_GROUP),
        *(commit.OFFSET_COMMIT, fetching.OFFSET_FETCH, deletion.OFFSET_DELETE),
        *(DESCRIBE_GROUPS, LIST_GROUPS, DELETE_GROUPS),
    )
    steps = 500

    def set_up(self):
        self.topics = [self.create_topic([[1], [2]]).name for _ in range(2)]
        # Kafka keeps the offsets of version 0 in ZooKeeper, so that version has a group to itself.
        (self.old_group,) = self.neighbours(1, stem=f"old-{self.name()}")
        self.unused, *names = self.neighbours(4)
        self.groups = {}
        for name in names:
            self.found(name)

    def tear_down(self):
        for group in self.groups.values():
            group.disband()

    def found(self, name):
        """A refused request would leave an empty group in Kafka, so the first is never refused."""
        self.groups[name] = group = Membership(self, name, self.topics, self.meanwhile)
        if self.chance(0.5):
            group.add()
        else:
            offsets = [commit.OffsetCommitRequestPartition(0, 1)]
            topics = [commit.OffsetCommitRequestTopic(self.topics[0], offsets)]
            request = commit.OffsetCommitRequest(name, topics=topics)
            self.call(commit.OFFSET_COMMIT, request, group.coordinator, 9)

    def possible_outcomes(self, api, version):
        if api is LIST_GROUPS or (api is FIND_COORDINATOR and version == 0):
            return {"served"}  # nothing in these requests can be wrong
        return super().possible_outcomes(api, version)

    def meanwhile(self, group):
        """In the middle of a rebalance."""
        probes = (
            self.heartbeat,
            self.commit,
            self.describe,
            self.list_groups,
            self.bad_join,
            self.bad_sync,
        )
        for probe in self.some([*probes, self.delete_offsets, self.bad_leave], most=4):
            probe(group)

    def group(self, given=None):
        return given or self.pick(*self.groups.values())

    def broker(self, group):
        return self.mostly(group.coordinator, AnyBut(group.coordinator))

    def anyone(self, group):
        return (
            self.pick(*group.members) if group.members else Member(group.protocols(), id=STRANGER)
        )

    def claim(self, group):
        """A generation, member id and instance id, of which one may be wrong."""
        member = self.anyone(group)
        instances = [other.instance_id for other in group.members]
        return (
            self.mostly(group.generation, group.generation - 1, group.generation + 1, -1),
            self.mostly(member.id, STRANGER, ""),
            self.mostly(member.instance_id, None, STRANGER, *instances),
        )

    def partitions(self):
        keys = self.some([(topic, index) for topic in self.topics for index in (0, 1)])
        return keys + self.mostly([], [(self.topics[0], 2)], [(self.name(), 0)])

    @step(3)
    def change_members(self):
        group = self.group()
        member = self.anyone(group)
        if not group.members or (len(group.members) < 3 and self.chance(0.35)):
            group.add(self.pick(None, None, f"instance-{next(self._numbers)}"))
        elif member.instance_id and self.chance(0.5):
            group.restart(member)
        elif group.may_leave(member) and self.chance(0.7):
            group.remove(member)
        else:
            group.change_subscription(member)

    @step(1)
    def repeat(self):
        """A follower that missed its replies asks again."""
        group = self.group()
        if followers := [member for member in group.members if member.id != group.leader]:
            member = self.pick(*followers)
            self.call(JOIN_GROUP, group.join_request(member), group.coordinator)
            self.call(SYNC_GROUP, group.sync_request(member), group.coordinator)

    @step(2)
    def bad_join(self, group=None):
        group = self.group(group)
        request, to = group.join_request(self.anyone(group)), group.coordinator
        faults = [
            *({"session_timeout_ms": 5999}, {"session_timeout_ms": 1_800_001}, {"group_id": ""}),
            *({"member_id": STRANGER}, {"protocols": []}, {"protocol_type": ""}, {}),
            {"group_id": self.unused, "member_id": STRANGER},
        ]
        if group.members:
            faults += {"protocol_type": "other"}, {"protocols": [JoinGroupRequestProtocol("x")]}
        if not (fault := self.pick(*faults)):
            to = AnyBut(to)
        if self.chance(0.3):
            request.member_id = ""
        for name, value in fault.items():
            setattr(request, name, value)
        self.call(JOIN_GROUP, request, to)

    @step(1)
    def bad_sync(self, group=None):
        group, version = self.group(group), self.version(SYNC_GROUP)
        request = group.sync_request(self.anyone(group))
        faults = [("group_id", ""), ("group_id", self.unused), ("member_id", STRANGER)]
        faults += [("generation_id", group.generation + 1)]
        faults += [("group_instance_id", STRANGER)] * (version >= 3)
        faults += [("protocol_type", None), ("protocol_name", "other")] * (version >= 5)
        setattr(request, *self.pick(*faults))
        self.call(SYNC_GROUP, request, self.broker(group), version)

    @step(1)
    def bad_leave(self, group=None):
        group = self.group(group)
        instances = [None, STRANGER, *(member.instance_id for member in group.members)]
        leavers = [MemberIdentity(STRANGER, instance) for instance in self.some(instances)]
        request = LeaveGroupRequest(self.mostly(group.id, "", self.unused), STRANGER, leavers)
        self.call(LEAVE_GROUP, request, self.broker(group))

    @step(2)
    def heartbeat(self, group=None):
        group = self.group(group)
        request = HeartbeatRequest(self.mostly(group.id, "", self.unused), *self.claim(group))
        self.call(HEARTBEAT, request, self.broker(group))

    @step(3)
    def commit(self, group=None):
        def offset(index):
            note = self.mostly(self.pick("", "note"), None, "é" * 4096, "x" * 4097)
            position = self.mostly(self.rng.randrange(100), -1, -5)
            return commit.OffsetCommitRequestPartition(index, position, self.pick(-1, 3), -1, note)

        group, version = self.group(group), self.version(commit.OFFSET_COMMIT)
        claim = self.claim(group) if self.chance(0.8 if group.members else 0.2) else (-1, "", None)
        topics = by_topic((topic, offset(index)) for topic, index in self.partitions())
        request = commit.OffsetCommitRequest(
            group.id if version else self.old_group,
            *claim,
            topics=[commit.OffsetCommitRequestTopic(*item) for item in topics],
        )
        broker = self.broker(group) if version else group.coordinator
        self.call(commit.OFFSET_COMMIT, request, broker, version)

    @step(3)
    def fetch_offsets(self):
        group, version = self.group(), self.version(fetching.OFFSET_FETCH)

        def topics():
            if version >= 2 and self.chance(0.3):
                return None
            return [TopicIndexes(*item) for item in by_topic(self.partitions())]

        names = self.some([*self.groups, self.unused] if version else [self.old_group])
        groups = [fetching.OffsetFetchRequestGroup(name, topics=topics()) for name in names]
        request = fetching.OffsetFetchRequest(names[0], topics(), groups, self.chance(0.5))
        broker = self.broker(group) if version else group.coordinator
        self.call(fetching.OFFSET_FETCH, request, broker, version)

    @step(1)
    def delete_offsets(self, group=None):
        group = self.group(group)
        keys = by_topic((t, deletion.OffsetDeleteRequestPartition(i)) for t, i in self.partitions())
        topics = [deletion.OffsetDeleteRequestTopic(*item) for item in keys]
        request = deletion.OffsetDeleteRequest(self.mostly(group.id, "", self.unused), topics)
        self.call(deletion.OFFSET_DELETE, request, self.broker(group))
        self.refound_if_gone(group)

    @step(0.7)
    def delete(self):
        names = self.some([*self.groups, self.unused])
        self.call(DELETE_GROUPS, DeleteGroupsRequest(names), self.broker(self.group()))
        for group in list(self.groups.values()):
            self.refound_if_gone(group)

    def refound_if_gone(self, group):
        if not group.members:
            reply = self.call(DESCRIBE_GROUPS, DescribeGroupsRequest([group.id]), group.coordinator)
            if reply.groups[0].group_state == "Dead":
                self.found(group.id)

    @step(2)
    def describe(self, group=None):
        group = self.group(group)
        names = list(dict.fromkeys([group.id, *self.some([*self.groups, self.unused])]))
        request = DescribeGroupsRequest(names, self.chance(0.5))
        self.call(DESCRIBE_GROUPS, request, self.broker(group))

    @step(1)
    def list_groups(self, group=None):
        states, types = (
            self.pick([], self.some(_STATES)),
            self.mostly([], ["Classic"], ["consumer"]),
        )
        request, broker = ListGroupsRequest(states, types), self.broker(self.group(group))
        self.call(LIST_GROUPS, request, broker, only=("groups", "group_id"))

    @step(1)
    def find_coordinator(self):
        keys = self.some([f"key-{self.rng.random()}", "é😀", "", "polygenelubricants"])
        request = FindCoordinatorRequest(keys[0], self.pick(GROUP, GROUP, GROUP, 2, 9), keys)
        self.call(FIND_COORDINATOR, request)
