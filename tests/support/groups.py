"""A coordinator with its real handlers, partition and log, on virtual time and a simulated disk.

The test plays the controller, the follower and the clients.
"""

import random
from types import SimpleNamespace
from unittest.mock import Mock

import trio
import trio.testing
from msgspec.structs import replace

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.groups import records
from kafkalite.broker.groups.coordinator import GroupCoordinator
from kafkalite.broker.limits import Limits
from kafkalite.broker.log.health import Health
from kafkalite.broker.log.log import Log, Storage
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import ClusterUpdate
from kafkalite.broker.metadata.lost_peers import LostPeers
from kafkalite.broker.metadata.model import BrokerInfo, PartitionState, Topic
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.broker.network.connections import LatestConnections
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.network import Address
from kafkalite.protocol.api import read_request_header
from kafkalite.protocol.consumer_protocol import ConsumerProtocolSubscription, encode_subscription
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import (
    delete_groups,
    describe_groups,
    heartbeat,
    join_group,
    leave_group,
    list_groups,
    offset_commit,
    offset_delete,
    offset_fetch,
    sync_group,
)
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.records import read_records
from tests.support.sim.disk import SimDisk

GROUP = "g"
SESSION = 10  # seconds
REBALANCE = 60
NO_OFFSET = -1

idle = trio.testing.wait_all_tasks_blocked


def now_ms():
    return 1_700_000_000_000 + round(trio.current_time() * 1000)


def subscription(*topics):
    return encode_subscription(ConsumerProtocolSubscription(list(topics)))


class Rig:
    def __init__(self, nursery, settings=None):
        self.nursery = nursery
        values = {name: str(value) for name, value in (settings or {}).items()}
        values["log.flush.interval.messages"] = str(2**63 - 1)  # nothing here would sync the log
        self.cache = MetadataCache("cluster", 1, Settings.static(values))
        self.disk = SimDisk(random.Random(0), now_ms)
        self.disk.make_directory("/log")
        self.log = Log(Storage(self.disk, now_ms, Health(self.disk, "/")), "/log")
        self.partition = Partition((OFFSETS_TOPIC, 0), bytes(16), self.log, self.cache, Mock())
        self.groups = GroupCoordinator(self.cache, random.Random(0), now_ms, nursery)
        self._topic_ids = random.Random(1)
        for name, count in (OFFSETS_TOPIC, 1), ("t", 3), ("u", 3):
            self.create_topic(name, count)
        self._update(replicas=(1, 2), isr=(1,))
        nursery.start_soon(self.groups.run)

    # The controller

    def create_topic(self, name, count=3):
        partitions = dict.fromkeys(range(count), PartitionState((1,), leader=1))
        self._publish([Topic(name, self._topic_ids.randbytes(16), {}, partitions)], [])

    def delete_topic(self, name):
        self._publish([], [self.cache.topics[name].id])

    def mislay_topic(self, name):
        """It goes with no deletion, as when its znode is unreadable. Returns what restores it."""
        topic = self.cache.topics[name]
        self._publish([t for t in self.cache.topics.values() if t is not topic], [], True)
        return lambda: self._publish([topic], [])

    def _publish(self, topics, deleted, is_complete=False):
        me = BrokerInfo(1, 1, {"PLAINTEXT": Address("broker-1", 9092)})
        self.cache.apply(ClusterUpdate(1, 1, 1, 1, 1, is_complete, [me], {}, topics, deleted))

    def elect(self, leader=1):
        """Returns before the load has begun."""
        self._update(leader=leader, leader_epoch=self.partition.state.leader_epoch + 1)
        self.groups.shards.role_changed(self.partition)

    async def fail_over(self):
        self.elect()
        await idle()

    def _update(self, **changes):
        state = self.partition.state
        state = replace(state, partition_epoch=state.partition_epoch + 1, **changes)
        self.partition.update(state, self.cache.settings, trio.current_time())

    # The follower

    def stall(self):
        """Nothing more is committed, because a replica in the ISR does not fetch."""
        self._update(isr=(1, 2), eligible=())

    def freeze(self):
        """Nothing more is committed or appended, because the ISR is too small."""
        self._update(isr=(1,), eligible=(2,))

    async def flow(self):
        self._update(isr=(1,), eligible=())
        await idle()

    def entries(self):
        batches = self.log.batches(0)
        return [records.decode(record) for _, batch in batches for record in read_records(batch)]

    # The clients

    async def call(self, api, request, version=None):
        """Both ways, the message is cut down to its version by going through the codec."""
        version = api.versions[-1] if version is None else version
        frame = b"".join(api.encode_request(request, version, 1, "client"))[4:]
        header = read_request_header(frame)
        services = SimpleNamespace(
            cache=self.cache,
            groups=self.groups,
            acls=None,
            lost_peers=LostPeers(),
            limits=Limits(self.cache),
            connections=SimpleNamespace(latest=LatestConnections()),
        )
        context = Context(services, "PLAINTEXT", Address("10.0.0.7", 5000), header=header)
        with trio.fail_after(3600):
            response = await HANDLERS[api.key].handle(context, api.decode_request(frame, header))
        return api.decode_response(b"".join(api.encode_response(response, version, 1))[4:], version)

    async def start(self, request):
        """Send a request that may have to wait."""
        pending = Pending()

        async def run():
            pending.response = await request
            pending.answered_at = trio.current_time()

        self.nursery.start_soon(run)
        await idle()
        return pending

    def client(self, **options):
        return Client(self, **options)

    async def stable(self, *clients):
        """Make these a stable group, led by the first. Each is assigned its own id."""
        leader, *others = clients
        await leader.join()
        if others:
            joins = [await self.start(other.join()) for other in others]
            await leader.join()
            await idle()
            assert [join.response.error_code for join in joins] == [0] * len(others)
        await leader.sync({client.id: client.id.encode() for client in clients})
        for other in others:
            await other.sync()
        assert await self.state() == "Stable"
        return clients

    async def commit(self, offsets, version=None, group=GROUP, extra=None, **fields):
        """Returns the one error that all the partitions got, or else each one's."""
        topics = [
            offset_commit.OffsetCommitRequestTopic(
                name, [offset_commit.OffsetCommitRequestPartition(index, offset, **extra or {})]
            )
            for (name, index), offset in offsets.items()
        ]
        request = offset_commit.OffsetCommitRequest(group, topics=topics, **fields)
        return _errors(await self.call(offset_commit.OFFSET_COMMIT, request, version))

    async def fetch(self, keys=None, version=None, group=GROUP, require_stable=False):
        """Returns the group's error, or else each partition's result."""
        topics = keys and [TopicIndexes(name, [i]) for name, i in keys]
        groups = [offset_fetch.OffsetFetchRequestGroup(group, topics=topics)]
        request = offset_fetch.OffsetFetchRequest(group, topics, groups, require_stable)
        response = await self.call(offset_fetch.OFFSET_FETCH, request, version)
        (found,) = response.groups or [response]
        if found.error_code:
            return ErrorCode(found.error_code)
        return {(t.name, p.partition_index): p for t in found.topics for p in t.partitions}

    async def offsets(self, group=GROUP):
        found = await self.fetch(group=group)
        return {key: result.committed_offset for key, result in found.items()}

    async def delete_offsets(self, *keys, group=GROUP):
        topics = [
            offset_delete.OffsetDeleteRequestTopic(
                name, [offset_delete.OffsetDeleteRequestPartition(index)]
            )
            for name, index in keys
        ]
        request = offset_delete.OffsetDeleteRequest(group, topics)
        response = await self.call(offset_delete.OFFSET_DELETE, request)
        return ErrorCode(response.error_code) or _errors(response)

    async def delete(self, group=GROUP, version=None):
        request = delete_groups.DeleteGroupsRequest([group])
        response = await self.call(delete_groups.DELETE_GROUPS, request, version)
        return ErrorCode(response.results[0].error_code)

    async def describe(self, group=GROUP, version=None):
        request = describe_groups.DescribeGroupsRequest([group], True)
        return (await self.call(describe_groups.DESCRIBE_GROUPS, request, version)).groups[0]

    async def state(self):
        return (await self.describe()).group_state

    async def members(self):
        return [member.member_id for member in (await self.describe()).members]

    async def list(self, version=None, **filters):
        request = list_groups.ListGroupsRequest(**filters)
        response = await self.call(list_groups.LIST_GROUPS, request, version)
        return ErrorCode(response.error_code) or [group.group_id for group in response.groups]

    async def wait(self, seconds, *clients):
        """Let time pass, while these clients send heartbeats."""
        end = trio.current_time() + seconds
        while trio.current_time() < end:
            await trio.sleep_until(min(end, trio.current_time() + SESSION / 2) if clients else end)
            await idle()
            for client in clients:
                await client.heartbeat()


class Pending:
    response = answered_at = None


class Client:
    def __init__(self, rig, instance=None, protocols=None, kind="consumer", group=GROUP):
        self.rig = rig
        self.id, self.generation, self.protocol = "", -1, ""
        self.instance, self.kind, self.group = instance, kind, group
        self.protocols = {"range": subscription("t")} if protocols is None else protocols
        self.session_ms, self.rebalance_ms = SESSION * 1000, REBALANCE * 1000

    async def join_once(self, version=None):
        request = join_group.JoinGroupRequest(
            *(self.group, self.session_ms, self.rebalance_ms, self.id, self.instance, self.kind),
            [join_group.JoinGroupRequestProtocol(*item) for item in self.protocols.items()],
        )
        response = await self.rig.call(join_group.JOIN_GROUP, request, version)
        if response.error_code in (ErrorCode.NONE, ErrorCode.MEMBER_ID_REQUIRED):
            self.id, self.generation = response.member_id, response.generation_id
            self.protocol = response.protocol_name or ""
        return response

    async def join(self, version=None):
        response = await self.join_once(version)
        if response.error_code == ErrorCode.MEMBER_ID_REQUIRED:
            response = await self.join_once(version)
        return response

    async def sync(self, assignments=None, version=None):
        request = sync_group.SyncGroupRequest(
            *(self.group, self.generation, self.id, self.instance, self.kind, self.protocol),
            [sync_group.SyncGroupRequestAssignment(*item) for item in (assignments or {}).items()],
        )
        return await self.rig.call(sync_group.SYNC_GROUP, request, version)

    async def heartbeat(self, version=None):
        request = heartbeat.HeartbeatRequest(self.group, self.generation, self.id, self.instance)
        return ErrorCode((await self.rig.call(heartbeat.HEARTBEAT, request, version)).error_code)

    async def leave(self, version=None):
        identity = leave_group.MemberIdentity(self.id, self.instance)
        request = leave_group.LeaveGroupRequest(self.group, self.id, [identity])
        response = await self.rig.call(leave_group.LEAVE_GROUP, request, version)
        return ErrorCode((response.members or [response])[0].error_code)

    async def commit(self, offsets, version=None):
        identity = {"member_id": self.id, "group_instance_id": self.instance}
        return await self.rig.commit(
            offsets, version, self.group, generation_id_or_member_epoch=self.generation, **identity
        )


def _errors(response):
    errors = {
        (topic.name, result.partition_index): ErrorCode(result.error_code)
        for topic in response.topics
        for result in topic.partitions
    }
    return next(iter(errors.values())) if len(set(errors.values())) == 1 else errors
