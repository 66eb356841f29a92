"""What each fetch in a session is told, and what it costs."""

import pytest
import trio

from kafkalite.broker.api import fetch_session
from kafkalite.broker.replication.manager import ReplicaManager
from kafkalite.client import Acl, TopicPartition
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.fetch import FETCH, ForgottenTopic
from tests.support.authorization import AUTHORIZER
from tests.support.sim import wire
from tests.support.sim.disk import SimFile
from tests.support.sim.scenes import T0, play, scenario, until_led_by, write
from tests.support.sim.world import eventually
from tests.support.wire import fetch_request

ALONE = {"brokers": 1, "replicas": (1,), "seeds": [0]}
WAIT = {"max_wait_ms": 20_000, "min_bytes": 1}


class Session:
    def __init__(self, connection, topic_id):
        self.connection, self.topic_id = connection, topic_id
        self.id = self.epoch = 0

    @classmethod
    async def on(cls, world, machine, topic="t"):
        return cls(await wire.connect(world, machine), machine.partition(topic).topic_id)

    async def call(self, offsets=None, forget=(), **options):
        options = {"session_id": self.id, "session_epoch": self.epoch} | options
        request = fetch_request(self.topic_id, offsets or {}, **options)
        request.forgotten_topics_data = [ForgottenTopic("", self.topic_id, list(forget))]
        self.response = response = await wire.call(self.connection, FETCH, request)
        if not response.error_code:
            self.id, self.epoch = response.session_id, self.epoch + 1 if response.session_id else 0
        return response

    async def fetch(self, *arguments, **options):
        """For each partition in the answer, its error or the base offsets of its batches."""
        response = await self.call(*arguments, **options)
        assert not response.error_code
        return {
            data.partition_index: data.error_code
            or [header.base_offset for header, _ in split_batches(data.records)]
            for topic in response.responses
            for data in topic.partitions
        }


async def create(world, machine, partitions):
    async with world.admin() as admin:
        await admin.create_topic("wide", assignment=[[machine.id]] * partitions)
    held = machine.broker.services.replicas.partitions
    await eventually(lambda: all(("wide", n) in held for n in range(partitions)), "it has them all")
    return await Session.on(world, machine, "wide")


async def put(world, *partitions):
    async with world.producer() as producer:
        for partition in partitions:
            await (await producer.send("wide", b"v", partition=partition)).wait()


@scenario(**ALONE)
async def test_only_what_has_changed_is_asked_and_answered(world, a):
    session = await create(world, a, 3)
    assert await session.fetch({0: 0, 1: 0}) == {0: [], 1: []}
    assert session.id
    assert await session.fetch() == {}
    await put(world, 1, 2)
    assert await session.fetch() == {1: [0]}
    assert await session.fetch() == {1: [0]}  # since it has not moved on
    assert await session.fetch({1: 1}) == {}
    assert await session.fetch({2: 0}, forget=[1]) == {2: [0]}
    await put(world, 1)
    assert await session.fetch({2: 1}) == {}
    async with world.admin() as admin:
        await admin.delete_records(TopicPartition("wide", 2), before=1)
    assert await session.fetch() == {2: []}
    assert session.response.responses[0].partitions[0].log_start_offset == 1
    assert await session.fetch({0: 5}) == {0: ErrorCode.OFFSET_OUT_OF_RANGE}
    assert await session.fetch() == {0: ErrorCode.OFFSET_OUT_OF_RANGE}
    assert await session.fetch({0: 0}) == {0: []}
    assert await session.fetch(forget=[0, 2], **WAIT) == {}
    assert session.id == 0


def test_idle_partitions_are_not_looked_at(monkeypatch):
    looks, leader = [], ReplicaManager.leader
    monkeypatch.setattr(
        ReplicaManager,
        "leader",
        lambda self, key, *rest: looks.append(key) or leader(self, key, *rest),
    )

    async def script(world, a):
        session = await create(world, a, 200)
        assert len(await session.fetch(dict.fromkeys(range(200), 0))) == 200
        looks.clear()
        began = trio.current_time()
        assert await session.fetch(**WAIT) == {}
        assert (looks, round(trio.current_time() - began)) == ([], 20)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(put, world, 77)
            assert await session.fetch(**WAIT) == {77: [0]}
        assert trio.current_time() - began < 25
        assert {key for key in looks if key[0] == "wide"} == {("wide", 77)}

    play(script, 0, 1, (1,), 1, {})


@scenario(**ALONE)
async def test_partitions_take_turns_when_not_all_fit(world, a):
    session = await create(world, a, 3)
    await put(world, 0, 1, 2)
    answers = [await session.fetch({0: 0, 1: 0, 2: 0}, max_bytes=1)]
    answers += [await session.fetch(max_bytes=1) for _ in range(3)]
    assert answers == [{0: [0], 1: [], 2: []}, {1: [0]}, {2: [0]}, {0: [0]}]


@scenario(**ALONE)
async def test_a_session_is_its_connections_alone_and_ends_with_it(world, a):
    mine, other = await Session.on(world, a), await Session.on(world, a)
    sessions, readers = a.broker.services.fetch_sessions, a.partition("t").readers
    await mine.fetch({0: 0})
    response = await other.call(session_id=mine.id, session_epoch=1)
    assert response.error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
    await other.call({0: 0}, session_id=mine.id, session_epoch=-1)
    assert (await mine.call(session_epoch=2)).error_code == ErrorCode.INVALID_FETCH_SESSION_EPOCH
    assert await mine.fetch() == {}
    await mine.fetch({0: 0}, session_id=0, session_epoch=0)
    assert (sessions.partition_count, len(readers)) == (1, 1)
    await mine.fetch({0: 0}, session_epoch=-1)
    assert (mine.id, sessions.partition_count, readers) == (0, 0, {})
    await mine.fetch({0: 0})
    mine.connection.close()
    await eventually(lambda: not (sessions.partition_count or readers), "it is forgotten")


@scenario(**ALONE)
async def test_past_the_limit_a_consumer_gets_full_fetches(world, a):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fetch_session, "MAX_SESSION_PARTITIONS", 2)
        first, second = await create(world, a, 3), await Session.on(world, a, "wide")
        await first.fetch({0: 0, 1: 0})
        assert (await second.fetch({2: 0}), second.id) == ({2: []}, 0)
        assert (await first.call({2: 0})).error_code == ErrorCode.FETCH_SESSION_ID_NOT_FOUND
        await second.fetch({2: 0})
        assert second.id


@scenario(seeds=[0], replicas=(1, 2))
async def test_a_waiting_session_hears_of_a_new_leader_and_of_a_deletion(world, a, b, *_):
    session = await Session.on(world, b)
    assert await session.fetch({0: 0}) == {0: ErrorCode.NOT_LEADER_OR_FOLLOWER}
    await a.stop()
    await until_led_by(world, b)
    await eventually(lambda: b.partition("t").leadership, "it knows")
    assert await session.fetch() == {0: []}
    a.start()
    await world.settle()
    async with world.admin() as admin, trio.open_nursery() as nursery:
        nursery.start_soon(admin.elect_leaders, [T0])
        assert await session.fetch(**WAIT) == {0: ErrorCode.NOT_LEADER_OR_FOLLOWER}
    assert session.response.responses[0].partitions[0].current_leader.leader_id == a.id

    await eventually(lambda: a.partition("t").leadership, "it knows")
    session = await Session.on(world, a)
    await session.fetch({0: 0})
    async with world.admin() as admin, trio.open_nursery() as nursery:
        nursery.start_soon(admin.delete_topic, "t")
        assert await session.fetch(**WAIT) == {0: ErrorCode.UNKNOWN_TOPIC_ID}


@scenario(**ALONE, **AUTHORIZER, allow_everyone_if_no_acl_found="true")
async def test_a_permission_that_is_taken_away_ends_the_reading(world, a):
    session = await Session.on(world, a)
    await session.fetch({0: 0})
    only_writing = Acl("topic", "t", "User:ANONYMOUS", "write")
    async with world.admin() as admin:
        await admin.create_acls([only_writing])
        await trio.sleep(1)
        assert await session.fetch() == {0: ErrorCode.TOPIC_AUTHORIZATION_FAILED}
        await write(world, b"secret")
        assert await session.fetch() == {0: ErrorCode.TOPIC_AUTHORIZATION_FAILED}
        await admin.delete_acls("topic")
        await trio.sleep(1)
    assert await session.fetch() == {0: [0]}


@scenario(**ALONE)
async def test_a_throttled_fetch_keeps_its_session_and_its_changes(world, a):
    for _ in range(2):
        await write(world, bytes(20_000))
    async with world.admin() as admin:
        await admin.alter_quotas({"consumer_byte_rate": 1000}, client_id="test")
    await trio.sleep(1)
    session, greedy = await Session.on(world, a), await Session.on(world, a)
    await session.fetch({0: 2})
    known = session.id
    await greedy.fetch({0: 0})
    assert await session.fetch({0: 1}) == {}
    assert (session.id, session.response.throttle_time_ms > 0) == (known, True)
    assert await session.fetch() == {0: [1]}


@scenario(**ALONE)
async def test_others_are_served_while_a_fetch_waits_for_the_disk(world, a):
    await write(world, b"old")
    await a.stop()
    a.start()
    await world.settle()
    is_read, answers = trio.Event(), []

    async def fetch():
        answers.append(await (await Session.on(world, a)).fetch({0: 0}))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SimFile, "is_cached", lambda *_: False)
        patch.setattr(SimFile, "prefetch", lambda *_: is_read.wait())
        async with trio.open_nursery() as nursery:
            nursery.start_soon(fetch)
            await trio.sleep(1)
            await write(world, b"new")
            assert not answers
            is_read.set()
    assert answers == [{0: [0, 1]}]
