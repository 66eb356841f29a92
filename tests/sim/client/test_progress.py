"""What a consumer can say of how far it has got."""

import pytest
import trio

from kafkalite.client import AbortedError, BrokerError, Offset, TopicPartition
from tests.support.client import numbers, read
from tests.support.sim.consumers import ONE, U0, create_u, recreate
from tests.support.sim.scenes import T0, scenario, write


@scenario(**ONE)
async def test_commits_ends_and_lag(world, *_):
    await write(world, *numbers(10))
    async with world.consumer(group="g", auto_commit=False) as consumer, world.admin() as admin:
        assert await consumer.lag() == {}
        await consumer.assign([T0])
        assert await consumer.committed() == {}
        assert await consumer.lag() == await consumer.end_offsets() == {T0: 10}
        await read(consumer, 3)
        await consumer.commit()
        await read(consumer, 1)
        assert (await consumer.committed(), await consumer.lag()) == ({T0: 3}, {T0: 6})
        await admin.delete_records(T0, before=8)
        assert await consumer.lag() == {T0: 2}
        await recreate(world, b"new")
        await trio.sleep(10)
        assert await consumer.committed([T0]) == {}


@scenario(**ONE)
async def test_metadata_stays_with_its_offset(world, *_):
    await write(world, *numbers(3))
    async with world.consumer(group="g") as consumer:
        await consumer.assign([T0])
        await read(consumer, 2)
        await consumer.commit({T0: Offset(2, "time 12 €")})
    async with world.consumer(group="g") as consumer:
        await consumer.assign([T0])
        await trio.sleep(12)  # It renews its commit meanwhile.
        assert (await consumer.committed())[T0].metadata == "time 12 €"
        assert (await anext(consumer)).offset == 2
        await consumer.commit()
        offset = (await consumer.committed())[T0]
        assert (offset, offset.metadata) == (3, "")
        with pytest.raises(BrokerError, match="metadata"):
            await consumer.commit({T0: Offset(3, "x" * 5000)})


@scenario(**ONE)
async def test_a_seek_is_followed_by_a_batch_with_fresh_ends(world, *_):
    await write(world, *numbers(2))
    async with world.consumer() as consumer:
        await consumer.assign([T0])
        await consumer.poll_batches()
        for more in [], [b"written in the pause"]:
            await consumer.pause([T0])
            await trio.sleep(1)
            for value in more:
                await write(world, value)
            await consumer.seek(T0, 2)
            await consumer.resume([T0])
            (batch,) = await consumer.poll_batches(timeout=0.2)
            assert batch.end_offset == 2 + len(more)


@scenario(**ONE)
async def test_the_end_of_a_partition_is_unconfirmed_while_its_leader_is_silent(world, *_):
    async with world.consumer() as consumer:
        await consumer.assign([T0])
        for change, expected in (list, []), (world.leader("t").pause, [T0]), (world.heal, []):
            change()
            await trio.sleep(3)
            assert consumer.unconfirmed == expected


@scenario(**ONE)
async def test_a_member_that_is_removed_joins_again(world, *_):
    async with world.consumer(group="g") as consumer, world.admin() as admin:
        await consumer.subscribe("t")
        await consumer.poll(timeout=5)
        (member,) = (await admin.describe_group("g")).members
        for group in "g", "g", "no such group":
            await admin.remove_group_member(group, member.id)
        assert (await admin.describe_group("g")).members == []
        await consumer.poll(timeout=5)
        (again,) = (await admin.describe_group("g")).members
        assert again.id != member.id


@scenario(seeds=[0])
async def test_batches_tell_an_idle_partition_from_a_lagging_one(world, *_):
    async def poll(**options):
        batches = await consumer.poll_batches(timeout=3, **options)
        return {b.partition: (len(b.records), b.next_offset, b.end_offset) for b in batches}

    await create_u(world, assignment=[(1, 2, 3)])
    await write(world, *numbers(5))
    async with world.consumer() as consumer, world.producer(transactional_id="a") as producer:
        await consumer.assign([T0, U0])
        await trio.sleep(2)
        assert await poll(max_records=3) == {T0: (3, 3, 5), U0: (0, 0, 0)}
        assert await poll() == {T0: (2, 5, 5)}
        assert await poll() == {}
        async with producer.transaction():
            await (await producer.send("u", b"x")).wait()
            (batch,) = await consumer.poll_batches(timeout=3)
            assert (batch.records, batch.stable_offset, batch.end_offset) == ([], 0, 1)
        assert await poll() == {U0: (1, 2, 2)}


@scenario(**ONE)
async def test_a_late_commit_names_max_poll_interval(world, *_):
    await write(world, b"slow")
    async with world.consumer(group="g", auto_commit=False, max_poll_interval=2) as consumer:
        await consumer.subscribe("t")
        await consumer.poll()
        await trio.sleep(4)
        with pytest.raises(BrokerError, match=r"more than 2 s between polls \(max_poll_interval\)"):
            await consumer.commit()
        await consumer.poll()
        await consumer.commit()


@scenario(**ONE)
async def test_a_partition_number_that_is_too_high_is_named(world, *_):
    await create_u(world, assignment=[(1,)] * 3)
    high, message = TopicPartition("u", 3), r"no partition 3, only partitions 0 to 2\.$"
    async with world.consumer(group="g") as consumer:
        for call in consumer.assign, consumer.end_offsets, consumer.committed:
            with pytest.raises(BrokerError, match=message):
                await call([high])
        with pytest.raises(BrokerError, match=message):
            await consumer.commit({high: 0})
        with pytest.raises(ValueError, match=message):
            await consumer.seek(high, 0)


async def commit_up_to(producer, consumer, offsets):
    async with producer.transaction(consumer) as transaction:
        transaction.offsets = offsets


@scenario(seeds=[0])
async def test_a_task_that_buffers_commits_only_what_it_has_dealt_with(world, *_):
    async def on_revoke(partitions):
        await commit_up_to(producer, consumer, {T0: 4})

    await write(world, *numbers(6))
    async with (
        world.producer(transactional_id="a") as producer,
        world.consumer(group="g", auto_commit=False) as consumer,
    ):
        await consumer.subscribe("t", on_revoke=on_revoke)
        await read(consumer, 6)
        await commit_up_to(producer, consumer, {T0: 2})
        assert (await consumer.committed(), await consumer.position(T0)) == ({T0: 2}, 6)
        with pytest.raises(ValueError, match="u-0 is not assigned"):
            await commit_up_to(producer, consumer, {T0: 3, U0: 0})
        assert [record.offset for record in await read(consumer, 4)] == [2, 3, 4, 5]
        await consumer.rejoin()
        assert [record.offset for record in await read(consumer, 2)] == [4, 5]
        await commit_up_to(producer, consumer, {T0: 5})  # Nothing was lost in the rebalance.
        assert await consumer.committed() == {T0: 5}


@scenario(seeds=[0])
async def test_a_task_that_still_holds_records_of_a_revoked_partition_is_aborted(world, *_):
    await write(world, *numbers(3))
    async with (
        world.producer(transactional_id="a") as producer,
        world.consumer(group="g", auto_commit=False) as consumer,
    ):
        await consumer.subscribe("t")
        await read(consumer, 3)
        await commit_up_to(producer, consumer, {T0: 2})
        await consumer.rejoin()
        assert [record.offset for record in await read(consumer, 1)] == [2]  # a second time
        with pytest.raises(AbortedError, match="have been taken from this consumer"):
            await commit_up_to(producer, consumer, {T0: 3})
        assert await consumer.committed() == {T0: 2}


@scenario(seeds=[0])
async def test_chosen_offsets_do_not_commit_once_their_records_are_another_members(world, *_):
    await write(world, *numbers(2))
    async with (
        world.consumer(group="g", auto_commit=False, max_poll_interval=2) as consumer,
        world.producer(transactional_id="a") as producer,
    ):
        await consumer.subscribe("t")
        await read(consumer, 2)
        await consumer.rejoin()
        await read(consumer, 2)
        with pytest.raises(AbortedError, match="have been taken from this consumer"):
            await commit_up_to(producer, consumer, {T0: 2})
        await read(consumer, 2)
        await trio.sleep(4)
        with pytest.raises(AbortedError, match="max_poll_interval"):
            await commit_up_to(producer, consumer, {T0: 2})
        assert await consumer.committed() == {}
