import contextlib
import re
import time

import pytest
import trio

from kafkalite.client import BrokerError, Consumer, Producer, blocking
from kafkalite.protocol.messages.join_group import JOIN_GROUP
from kafkalite.protocol.messages.offset_commit import OFFSET_COMMIT
from kafkalite.protocol.messages.sync_group import SYNC_GROUP
from tests.support.client import PATIENCE, FaultyNetwork, numbers, read, until, write


@pytest.fixture
def member(bootstrap, name):
    def make(**options):
        return Consumer(bootstrap, group=name, offset_reset="earliest", **options)

    return make


class Reader:
    """A member that polls in the background and notes all that happens to it."""

    def __init__(self, consumer):
        self.consumer = consumer
        self.values = []
        self.events = []
        self.stop = trio.CancelScope()
        self.stopped = trio.Event()

    async def run(self, topics):
        def note(event):
            async def callback(partitions):
                self.events.append((event, len(partitions)))

            return callback

        async with self.consumer as consumer:
            await consumer.subscribe(
                topics, on_assign=note("assign"), on_revoke=note("revoke"), on_lose=note("lose")
            )
            with self.stop:
                async for record in consumer:
                    self.values.append(record.value)
        self.stopped.set()

    async def leave(self):
        self.stop.cancel()
        await self.stopped.wait()


@pytest.fixture
def start(nursery, member, topic):
    def start(topics=topic, **options):
        reader = Reader(member(**options))
        nursery.start_soon(reader.run, topics)
        return reader

    return start


async def shares(readers, sizes):
    await until(lambda: sorted(len(reader.consumer.assignment) for reader in readers) == sizes)


@pytest.mark.parametrize("assignor", ["range", "round-robin", "cooperative-sticky"])
async def test_members_come_and_go_and_each_record_is_read_once(
    bootstrap, topic, start, nursery, assignor
):
    sent = []

    async def keep_writing():
        async with Producer(bootstrap, keyless="round-robin") as producer:
            with writing:
                while True:
                    await producer.send(topic, value := b"%d" % len(sent))
                    sent.append(value)
                    await trio.sleep(0.002)

    writing = trio.CancelScope()
    nursery.start_soon(keep_writing)
    first = start(assignors=assignor)
    await until(lambda: first.values)
    second = start(assignors=assignor)
    await shares([first, second], [1, 2])
    await until(lambda: second.values)
    kept = len(first.consumer.assignment)
    moves = (
        [("revoke", 1)] if assignor == "cooperative-sticky" else [("revoke", 3), ("assign", kept)]
    )
    assert first.events == [("assign", 3), *moves]
    await first.leave()
    await shares([second], [3])
    writing.cancel()
    await until(lambda: set(first.values + second.values) >= set(sent))
    assert sorted(first.values + second.values, key=int) == sent


async def test_automatic_commits_cover_only_finished_records(
    bootstrap, topic, partitions, member, admin
):
    async def committed():
        return (await admin.list_group_offsets(topic)).get(partitions[0])

    await write(bootstrap, topic, numbers(10), partition=0)
    with contextlib.suppress(ZeroDivisionError):
        async with member(auto_commit_interval=0.01) as consumer:
            await consumer.subscribe(topic)
            await read(consumer, 3)
            assert (await anext(consumer)).offset == 3
            with trio.fail_after(PATIENCE):
                while await committed() != 3:
                    assert await committed() in (None, 0, 3)
            assert [record.offset for record in await consumer.poll(max_records=2)] == [4, 5]
            raise ZeroDivisionError
    assert await committed() == 4
    async with member() as consumer:
        await consumer.subscribe(topic)
        async for record in consumer:
            assert record.offset == 4
            break
    assert await committed() == 5


@pytest.mark.parametrize("how", ["subscribe", "assign"])
async def test_manual_commits(bootstrap, topic, partitions, member, admin, how):
    await write(bootstrap, topic, numbers(10), partition=0)
    async with member(auto_commit=False) as consumer:
        await (consumer.subscribe(topic) if how == "subscribe" else consumer.assign(partitions))
        await read(consumer, 4)
        await consumer.commit()
        assert (await admin.list_group_offsets(topic))[partitions[0]] == 4
        await consumer.commit({partitions[0]: 2})
        await read(consumer, 4)
    assert (await admin.list_group_offsets(topic))[partitions[0]] == 2


async def test_a_stuck_member_is_replaced_and_cannot_commit(bootstrap, topic, member, start):
    lost = []

    async def on_lose(partitions):
        lost.extend(partitions)

    await write(bootstrap, topic, numbers(2), partition=0)
    async with member(max_poll_interval=1) as stuck:
        await stuck.subscribe(topic, on_lose=on_lose)
        await read(stuck, 1)
        other = start()
        await until(lambda: other.values == numbers(2))
        with pytest.raises(BrokerError, match="no longer a member"):
            await stuck.commit()
        with trio.fail_after(PATIENCE):
            while not (lost and stuck.assignment):
                assert await stuck.poll(timeout=0.05) == []
        assert len(lost) == 3


def test_heartbeats_go_on_while_the_application_is_busy(bootstrap, topic, partitions):
    with blocking.Producer(bootstrap) as producer:
        producer.send(topic, b"slow", partition=0)
    options = {"group": topic, "offset_reset": "earliest", "session_timeout": 6}
    with blocking.Consumer(bootstrap, **options) as consumer:
        consumer.subscribe(topic)
        next(consumer)
        trio.run(trio.sleep, 7)  # The work outlasts the shortest session that brokers allow.
        consumer.commit()
    with blocking.Admin(bootstrap) as admin:
        assert admin.list_group_offsets(topic)[partitions[0]] == 1


async def test_a_static_member_restarts_without_disturbing_the_others(start):
    steady, restarting = start(instance_id="a"), start(instance_id="b")
    await shares([steady, restarting], [1, 2])
    share, events = restarting.consumer.assignment, list(steady.events)
    await restarting.leave()
    restarted = start(instance_id="b")
    await until(lambda: restarted.consumer.assignment == share)
    assert steady.events == events


async def test_a_second_member_with_the_same_instance_id_fences_the_first(
    bootstrap, topic, member, start
):
    await write(bootstrap, topic, [b"x"])
    async with member(instance_id="a", auto_commit=False) as first:
        await first.subscribe(topic)
        await read(first, 1)
        start(instance_id="a")
        with pytest.raises(BrokerError, match="an instance id of its own"):
            await first.poll(timeout=PATIENCE)


async def test_a_pattern_follows_new_topics_and_partitions(topic, start, admin, monkeypatch):
    monkeypatch.setattr("kafkalite.client._cluster._METADATA_MAX_AGE", 0.1)
    reader = start(re.compile(topic + ".*"))
    await shares([reader], [3])
    await admin.create_topic(topic + "-2", partitions=2)
    await shares([reader], [5])
    await admin.grow_topic(topic, partitions=4)
    await shares([reader], [6])


async def test_lost_responses_from_the_coordinator_are_ridden_out(
    bootstrap, topic, partitions, member, admin
):
    # The first join only asks for a member id. Were that lost, the group would wait for it.
    script = {JOIN_GROUP.key: [None, "lose-response"]}
    script |= {api.key: ["lose-response"] for api in (SYNC_GROUP, OFFSET_COMMIT)}

    def fault(_, key):
        return script[key].pop(0) if script.get(key) else None

    await write(bootstrap, topic, numbers(3), partition=0)
    async with member(_environment=FaultyNetwork(fault).environment) as consumer:
        await consumer.subscribe(topic)
        await read(consumer, 3)
        await consumer.poll(timeout=0)
    assert not any(script.values())
    assert (await admin.list_group_offsets(topic))[partitions[0]] == 3


async def test_a_callbacks_exception_comes_out_of_poll_once(bootstrap, topic, member):
    async def on_assign(partitions):
        raise KeyError

    await write(bootstrap, topic, [b"x"])
    async with member() as consumer:
        await consumer.subscribe(topic, on_assign=on_assign)
        with pytest.raises(KeyError):
            await read(consumer, 1)
        assert await read(consumer, 1)


async def test_admin_inspects_a_group_and_changes_it_once_it_is_empty(
    topic, partitions, start, admin
):
    reader = start(client_id="me")
    await shares([reader], [3])
    group = await admin.describe_group(topic)
    assert (group.state, group.protocol_type, group.assignor) == ("Stable", "consumer", "range")
    assert [(m.client_id, m.partitions) for m in group.members] == [("me", partitions)]
    assert group.coordinator in (await admin.describe_cluster()).brokers
    assert (await admin.list_groups())[topic] == "Stable"
    for refused in (
        admin.delete_group(topic),
        admin.alter_group_offsets(topic, {partitions[0]: 1}),
        admin.delete_group_offsets(topic, partitions),
    ):
        with pytest.raises(BrokerError, match=r"Stop (them|its consumers) first"):
            await refused

    await reader.leave()
    await admin.alter_group_offsets(topic, dict.fromkeys(partitions, 7))
    await admin.delete_group_offsets(topic, partitions[1:])
    assert await admin.list_group_offsets(topic) == {partitions[0]: 7}
    await admin.delete_group(topic)
    with pytest.raises(BrokerError, match="no such group"):
        await admin.describe_group(topic)


async def test_heartbeats_go_on_while_the_application_holds_the_loop(
    bootstrap, member, name, topic
):
    await write(bootstrap, topic, numbers(2), partition=0)
    async with member(auto_commit=False, session_timeout=6) as consumer:
        await consumer.subscribe(topic)
        await read(consumer, 1)
        time.sleep(7)
        await consumer.commit()
        assert [record.value for record in await read(consumer, 1)] == [b"1"]
