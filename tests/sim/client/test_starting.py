"""Where a consumer starts, and where it goes when its place in a log is gone."""

import re
from contextlib import suppress

import pytest
import trio

from kafkalite.client import BrokerError, TopicPartition
from kafkalite.client._model import Commit
from kafkalite.protocol.ids import NO_ID
from tests.support.sim.consumers import ONE, U0, committed, create_u, drain, recreate, warnings
from tests.support.sim.scenes import T0, scenario, until_isr, until_led_by, write

LATEST = {"group": "g", "offset_reset": "latest"}
T1 = TopicPartition("t", 1)


async def values(consumer, seconds=8):
    return [record.value for record in await drain(consumer, seconds)]


async def run_once(world, topics="t", **options):
    async with world.consumer(**LATEST | options) as consumer:
        await consumer.subscribe(topics)
        return await values(consumer, 2)


async def write_to(world, partition, value):
    async with world.producer() as producer:
        await producer.send(partition.topic, value, partition=partition.partition)


async def grow(world):
    async with world.admin() as admin:
        await admin.grow_topic("t", partitions=2)


@scenario(**ONE)
async def test_a_group_that_retention_has_overtaken_reads_what_is_left(world, *_):
    await write(world, b"a", b"b", b"c", b"d")
    async with world.admin() as admin:
        await admin.alter_group_offsets("g", {T0: 1})
        await admin.delete_records(T0, before=3)
    with warnings() as said:
        assert await run_once(world) == [b"d"]
    assert said == [
        "Resetting t-0 to offset 3. Offsets 1 to 2 were deleted before they could be read."
    ]


@scenario(**ONE)
async def test_a_commit_beyond_the_end_skips_nothing_but_a_seek_there_does(world, *_):
    await write(world, b"a")
    async with world.admin() as admin:
        await admin.alter_group_offsets("g", {T0: 99})
    async with world.consumer(**LATEST) as consumer:
        await consumer.assign([T0])
        assert await values(consumer, 2) == [b"a"]
        await consumer.seek(T0, 99)
        assert await values(consumer, 2) == []
        assert await consumer.position(T0) == 1


@scenario(**ONE)
async def test_partitions_and_topics_that_appear_are_read_from_their_start(world, *_):
    await write(world, b"before")
    async with world.consumer(**LATEST) as member, world.consumer(offset_reset="latest") as alone:
        for consumer in member, alone:
            await consumer.subscribe(re.compile("t|u"))
            assert await values(consumer, 1) == []
        await grow(world)
        await write_to(world, T1, b"new partition")
        await write_to(world, U0, b"new topic")
        for consumer in member, alone:
            assert sorted(await values(consumer)) == [b"new partition", b"new topic"]


@scenario(**ONE)
async def test_what_appeared_while_a_group_was_down_is_read_from_its_start(world, *_):
    await write(world, b"before")
    with warnings() as said:
        assert await run_once(world, re.compile("t|u")) == []
    assert ["starts at the end of 't'" in line for line in said] == [True]
    await grow(world)
    await write_to(world, T1, b"new partition")
    await write_to(world, U0, b"new topic")
    with warnings() as said:
        assert sorted(await run_once(world, re.compile("t|u"))) == [b"new partition", b"new topic"]
    assert ["Reading t-1 and 1 more from the beginning" in line for line in said] == [True]


@scenario(**ONE, group_initial_rebalance_delay_ms=3000)
async def test_latest_is_where_the_log_ended_on_subscribing(world, *_):
    await write(world, b"before")
    async with world.consumer(**LATEST) as consumer:
        await consumer.subscribe(["t", "u"])
        await write(world, b"after")
        await write_to(world, U0, b"first")
        assert sorted(await values(consumer, 10)) == [b"after", b"first"]


@scenario(**ONE)
async def test_a_group_that_has_committed_nothing_itself_has_still_started(world, *_):
    await write(world, b"before")
    assert await run_once(world, auto_commit=False) == []
    await write(world, b"while down")
    assert await run_once(world, auto_commit=False) == [b"while down"]


@scenario(**ONE)
async def test_a_group_whose_only_topic_is_new_does_not_look_new_itself(world, *_):
    async with world.consumer(**LATEST, auto_commit=False) as consumer:
        await consumer.subscribe("t")
        await drain(consumer, 1)
        await recreate(world, b"unfinished")
        assert await values(consumer) == [b"unfinished"]
    assert await run_once(world) == [b"unfinished"]


@scenario(**ONE, offsets_retention_check_interval_ms=1000)
async def test_nor_does_one_whose_only_topic_was_replaced_while_it_was_down(world, machine):
    await write(world, b"before")
    assert await run_once(world) == []
    await recreate(world, b"a", b"b")
    await machine.stop()
    machine.start()
    await trio.sleep(10)
    assert await committed(world) == {}
    assert await run_once(world) == [b"a", b"b"]
    await write_to(world, U0, b"x")
    assert await run_once(world, "u") == [b"x"]
    async with world.admin() as admin:
        await admin.delete_topic("t")
    await trio.sleep(2)
    assert [list(group.offsets.committed) for group in machine.broker.services.groups.groups()] == [
        [U0]
    ]


@scenario(**ONE, max_groups=1)
async def test_a_group_that_its_coordinator_has_no_room_for_is_told_why(world, *_):
    await run_once(world)
    with pytest.raises(BrokerError, match=r"max\.groups"):
        await run_once(world, group="another")
    async with world.consumer(group="another", offset_reset="latest", auto_commit=False) as reader:
        with warnings() as said:
            await reader.assign([T0])
            await write(world, b"x")
            assert await values(reader, 1) == [b"x"]
        assert ["A restart may pass over records" in line for line in said] == [True]


@scenario(**ONE)
async def test_a_first_start_covers_the_partitions_of_other_members(world, *_):
    await grow(world)
    await write_to(world, T1, b"before")
    async with world.consumer(**LATEST) as first, world.consumer(**LATEST) as second:
        await first.assign([T0])
        await first.position(T0)
        await write_to(world, T1, b"after")
        await second.assign([T1])
        assert await values(second, 1) == [b"after"]


@scenario(brokers=2, replicas=[1], seeds=[0], default_replication_factor=1, min_insync_replicas=1)
async def test_a_first_start_waits_for_a_partition_with_no_leader(world, a, b):
    await write(world, b"before")
    await a.stop()
    async with world.consumer(**LATEST) as consumer:
        await consumer.subscribe("t")
        with warnings() as said:
            await drain(consumer, 15)
        assert ["Reading t-0 has been held up" in line for line in said] == [True]
        a.start()
        assert await values(consumer) == []
        await write(world, b"after")
        assert await values(consumer, 1) == [b"after"]


@scenario(**ONE)
async def test_a_recreated_topic_is_read_from_its_start_whatever_the_policy(world, *_):
    for group in "g", None:
        async with world.consumer(group=group, offset_reset="latest") as consumer:
            await consumer.subscribe("t")
            await write(world, b"old")
            assert await values(consumer, 1) == [b"old"]
            with warnings() as said:
                await recreate(world, b"a", b"b", b"c", b"d", b"e")
                assert await values(consumer) == [b"a", b"b", b"c", b"d", b"e"]
            assert said == ["Resetting t-0 to offset 0. Its topic was deleted and created again."]


@scenario(**ONE)
async def test_no_commit_for_a_deleted_topic_is_stored_for_its_namesake(world, *_):
    for wait in 0, 7:  # before the consumer has heard of it, and after
        async with world.consumer(group="g") as consumer:
            await write(world, b"old")
            await consumer.subscribe("t")
            record = await anext(consumer)
            await consumer.pause([T0])
            await recreate(world, b"a", b"b")
            await trio.sleep(wait)
            await consumer.commit({T0: record.offset + 1})
            await consumer.commit()
        assert await committed(world) == {}


@scenario(**ONE)
async def test_a_commit_that_crossed_the_recreation_of_its_topic_is_ignored(world, *_):
    async with world.admin() as admin:
        old_id = world.machines[1].broker.services.cache.topics["t"].id
        await recreate(world, b"a", b"b")
        async with world.consumer(group="g") as consumer:
            late = {T0: Commit(1, 0, old_id)}
            await consumer._cluster.retry(lambda: consumer._coordinator.commit(late))
        assert await admin.list_group_offsets("g") == {T0: 1}
    assert await run_once(world) == [b"a", b"b"]


UNCLEAN = {"replicas": [1, 2], "seeds": [0], "min_insync_replicas": 1}
UNCLEAN |= {"unclean_leader_election_enable": "true"}


async def write_to_the_leader_alone(world, a, b):
    await write(world, b"kept")
    await b.stop()
    await until_isr(world, a)
    await write(world, b"lost", b"lost")


async def fail_over_and_write(world, dying, returning, *new):
    await dying.kill()
    returning.start()
    await until_led_by(world, returning)
    await write(world, *new)


@scenario(**UNCLEAN)
async def test_a_truncation_is_noticed_though_the_log_has_grown_past_it(world, a, b, c):
    await write_to_the_leader_alone(world, a, b)
    async with (
        world.consumer() as reader,
        world.consumer(offset_reset="latest") as idler,
        world.consumer(offset_reset="error") as strict,
    ):
        for consumer in reader, idler, strict:
            await consumer.assign([T0])
        await strict.seek(T0, 3)
        for consumer in reader, idler, strict:
            await drain(consumer, 1)
            await consumer.pause([T0])
        await fail_over_and_write(world, a, b, b"x", b"y", b"z")
        for consumer in reader, idler:
            await consumer.resume([T0])
            with warnings() as said:
                assert await values(consumer, 3) == [b"x", b"y", b"z"]
            assert said == [
                "Resetting t-0 to offset 1. Its log was truncated, and has lost offsets 1 to 2."
            ]
        await strict.resume([T0])
        with pytest.raises(BrokerError, match="lost offsets 1 to 2"):
            await drain(strict, 3)


@scenario(**UNCLEAN, offsets_topic_num_partitions=1)
async def test_a_commit_remembers_its_leader_epoch(world, a, b, c):
    await write_to_the_leader_alone(world, a, b)
    assert len(await run_once(world, offset_reset="earliest")) == 3
    await fail_over_and_write(world, a, b, b"x", b"y", b"z")
    assert await run_once(world) == [b"x", b"y", b"z"]


@scenario(**UNCLEAN)
async def test_a_log_that_returns_is_read_from_where_it_differs(world, a, b, c):
    """KIP-279: the first leader comes back with a longer log, all of it in the old epoch."""
    await write_to_the_leader_alone(world, a, b)
    await fail_over_and_write(world, a, b, b"x")
    async with world.consumer() as consumer:
        await consumer.assign([T0])
        assert await values(consumer, 1) == [b"kept", b"x"]
        await fail_over_and_write(world, b, a, b"y")
        assert await values(consumer) == [b"lost", b"lost", b"y"]


@scenario(seeds=[0])
async def test_clean_failovers_reset_nothing(world, a, b, c):
    await write(world, b"before")
    await a.stop()
    async with world.consumer(**LATEST) as consumer:
        await consumer.subscribe("t")
        await drain(consumer, 2)  # in an epoch that writes nothing
        a.start()
        await world.settle()
        with warnings() as said:
            await world.leader("t").stop()
            await write(world, b"after")
            assert await values(consumer) == [b"after"]
        assert said == []


@scenario(**ONE)
async def test_a_broker_without_topic_ids_is_read_by_name(world, *_):
    """Apache Kafka 3.x with an old inter.broker.protocol.version offers Fetch 13 all the same."""
    await write(world, b"x")
    consumer = world.consumer(group="g")
    metadata = consumer._cluster.metadata

    async def without_ids(*arguments, **options):
        response = await metadata(*arguments, **options)
        for topic in response.topics:
            topic.topic_id = NO_ID
        return response

    consumer._cluster.metadata = without_ids
    async with consumer:
        await consumer.subscribe("t")
        assert await values(consumer, 2) == [b"x"]
    assert await committed(world) == {T0: 1}


@scenario(**ONE)
async def test_a_deleted_topic_holds_up_neither_the_others_nor_closing(world, *_):
    for polls_on in True, False:
        await create_u(world, partitions=1)
        await write(world, b"x", topic="u")
        with trio.fail_after(10):
            async with world.consumer(group="g") as consumer, world.admin() as admin:
                await consumer.subscribe(["t", "u"])
                await anext(consumer)
                await admin.delete_topic("u")
                for _ in range(10 if polls_on else 1):
                    end = await write(world, b"y") + 1
                    assert await values(consumer, 0.6) == [b"y"]
        assert await committed(world) == {T0: end}


@scenario(**ONE)
async def test_a_topic_that_is_missing_or_held_up_is_not_taken_for_an_idle_one(world, *_):
    async def said_about(topics):
        with warnings() as said:
            async with world.consumer(group="g") as consumer:
                await consumer.subscribe(topics)
                await drain(consumer, 15)
        return " ".join(said)

    assert await said_about("t") == ""
    assert "'tt' does not exist" in await said_about("tt")
    assert "No topic matches 'x.*'" in await said_about(re.compile("x.*"))
    async with world.producer(transactional_id="id") as producer:
        with suppress(KeyError):
            async with producer.transaction():
                await producer.send("t", b"x")
                assert "A transaction has been open from offset 0" in await said_about("t")
                raise KeyError
    await write(world, b"plain")
    assert await run_once(world) == [b"plain"]
