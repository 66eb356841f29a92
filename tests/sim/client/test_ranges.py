"""`read` and `read_batches` give all of their offsets, or fail."""

import contextlib

import pytest
import trio

from kafkalite.client import JSON, BadRecordError, BrokerError, TopicPartition, UnavailableError
from tests.support.client import numbers
from tests.support.sim.consumers import ONE, U0, create_u, recreate
from tests.support.sim.scenes import T0, scenario, write


async def values(records):
    return [record.value async for record in records]


async def states(consumer, what):
    return [(r.value, b.state) async for b in consumer.read_batches(what) for r in b.records]


async def transact(producer, *values, commit):
    with contextlib.suppress(ZeroDivisionError):
        async with producer.transaction():
            for value in values:
                await (await producer.send("t", value)).wait()
            assert 1 / commit
    await trio.sleep(1)  # for the marker


@scenario(seeds=[0])
async def test_a_topic_is_read_to_the_end_that_it_had_at_the_start(world, *_):
    await create_u(world, partitions=5, replication_factor=3)
    async with world.producer(keyless="round-robin", batch_size=100) as producer:
        for value in numbers(200):
            await producer.send("u", value)
    async with world.consumer(fetch_size=300) as consumer:
        records = consumer.read("u")
        first = await anext(records)
        await write(world, b"late", topic="u")
        assert sorted([first.value, *await values(records)], key=int) == numbers(200)
        assert await values(consumer.read("t")) == []
        assert consumer.assignment == []


@scenario(**ONE)
async def test_a_range_starts_and_stops_inside_stored_batches(world, *_):
    async with world.producer() as producer:
        for value in numbers(10):
            await producer.send("t", value)
    async with world.consumer() as consumer:
        (batch,) = [batch async for batch in consumer.read_batches({T0: (3, 6)})]
        assert [record.value for record in batch.records] == numbers(3, start=3)
        assert (batch.next_offset, batch.stable_offset, batch.end_offset) == (6, 10, 10)
        assert await values(consumer.read({T0: (None, 2)})) == numbers(2)
        assert await values(consumer.read({T0: (8, None)})) == numbers(2, start=8)
        with pytest.raises(UnavailableError, match="offsets 10 to 11 of t-0 are unread"):
            await values(consumer.read({T0: (8, 12)}))
        with pytest.raises(BrokerError, match=r"no partition 1, only partition 0\.$"):
            await values(consumer.read([TopicPartition("t", 1)]))
        with pytest.raises(BrokerError, match="does not exist"):
            await values(consumer.read("u"))
        with pytest.raises(TypeError, match="a pair of offsets"):
            consumer.read({T0: 3})


@scenario(seeds=[0])
async def test_each_record_has_its_transactions_state(world, *_):
    async with (
        world.producer(transactional_id="a") as quick,
        world.producer(transactional_id="b", transaction_timeout=600) as slow,
    ):
        await transact(quick, b"c1", b"c2", commit=True)
        await transact(quick, b"a1", b"a2", commit=False)
        stable = [(b"c1", "committed"), (b"c2", "committed"), (b"a1", "aborted")]
        stable += [(b"a2", "aborted")]
        async with slow.transaction():
            await (await slow.send("t", b"open")).wait()
            await write(world, b"plain")
            await transact(quick, b"c3", b"c4", commit=True)
            await transact(quick, b"a3", commit=False)
            unstable = [(b"open", "open"), (b"plain", "held-back"), (b"c3", "held-back")]
            unstable += [(b"c4", "held-back"), (b"a3", "aborted")]
            for fetch_size in 1, 10_000:  # With the first, no marker comes with its records.
                async with world.consumer(read_committed=False, fetch_size=fetch_size) as consumer:
                    assert await states(consumer, "t") == stable + unstable
                    assert await states(consumer, {T0: (8, 9)}) == [(b"c3", "held-back")]
            async with world.consumer(timeout=5) as consumer:
                with pytest.raises(UnavailableError, match="has been open from offset 6"):
                    await values(consumer.read("t"))
    async with world.consumer() as consumer:  # The log ends in a marker.
        assert await values(consumer.read("t")) == [b"c1", b"c2", b"open", b"plain", b"c3", b"c4"]


@scenario()
async def test_a_read_goes_on_through_a_failover_and_through_cancellations(world, *_):
    await write(world, *numbers(30))
    async with world.consumer(fetch_size=1) as consumer:
        records = consumer.read("t")
        seen = [(await anext(records)).value]
        await world.leader("t").kill()
        with contextlib.suppress(StopAsyncIteration):
            while True:
                with trio.move_on_after(0.001):
                    seen.append((await anext(records)).value)
        assert seen == numbers(30)


@scenario(**ONE)
async def test_records_that_go_during_a_read_make_it_fail(world, *_):
    await write(world, *numbers(10))
    async with world.consumer(fetch_size=1) as consumer, world.admin() as admin:
        trimmed, replaced = consumer.read("t"), consumer.read({T0: (7, None)})
        await anext(trimmed), await anext(replaced)
        await admin.delete_records(T0, before=7)
        with pytest.raises(BrokerError, match=r"read all of t-0: Offset \d is not in its log"):
            await values(trimmed)
        await recreate(world, *numbers(20))
        with pytest.raises(BrokerError, match="deleted during the read"):
            await values(replaced)


@scenario(seeds=[0], controller=1)
async def test_a_partition_with_no_leader_fails_the_read_after_the_others(world, *machines):
    await create_u(world, assignment=[(2,), (1,)])
    async with world.producer(acks=1) as producer:
        for partition in 0, 1:
            await producer.send("u", b"%d" % partition, partition=partition)
    await machines[1].kill()
    async with world.consumer(timeout=10) as consumer:
        records = consumer.read({U0: (0, 1), TopicPartition("u", 1): (0, 1)})
        assert (await anext(records)).value == b"1"
        with pytest.raises(UnavailableError, match="offsets 0 to 0 of u-0 are unread"):
            await anext(records)


@scenario(**ONE)
async def test_a_bad_record_is_raised_once_in_its_turn(world, *_):
    async with world.producer() as producer:
        for value in b"1", b"{", b"3", b"[":
            await producer.send("t", value)
    async with world.consumer(value_serializer=JSON) as consumer:
        records, seen = consumer.read("t"), []
        for _ in range(4):
            try:
                seen.append((await anext(records)).value)
            except BadRecordError as error:
                seen.append(error.record.value)
        assert seen + await values(records) == [1, b"{", 3, b"["]


@scenario(**ONE)
async def test_a_bad_record_outlasts_a_caller_that_is_cancelled_as_it_is_found(world, *_):
    await write(world, b"{")
    async with world.consumer(value_serializer=JSON) as consumer:
        records = consumer.read("t")
        await records._fill()  # The asyncio form drops the outcome of a cancelled call.
        with pytest.raises(BadRecordError, match="offset 0") as caught:
            await anext(records)
        assert isinstance(caught.value.__cause__, ValueError)
