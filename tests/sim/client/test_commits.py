"""What a consumer's group is told has been done, and what a closing producer still writes."""

from contextlib import suppress

import trio

from kafkalite.client import KafkaError
from tests.support.sim.consumers import committed
from tests.support.sim.scenes import T0, read, scenario, write

TEN = [b"x"] * 10


@scenario(seeds=[0])
async def test_an_automatic_commit_does_not_undo_an_explicit_one(world, *_):
    await write(world, *TEN)
    async with world.consumer(group="g") as consumer:
        await consumer.subscribe("t")
        assert len(await consumer.poll()) == 10
        for offsets, expected in ({T0: 4}, 4), (None, 10):
            await consumer.commit(offsets)
            await trio.sleep(6)
            assert await committed(world) == {T0: expected}
    assert await committed(world) == {T0: 10}


@scenario(seeds=[0])
async def test_closing_leaves_a_commit_that_came_before_the_position_was_known(world, *_):
    await write(world, *TEN)
    for offset in 7, 2:
        async with world.consumer(group="g", auto_commit_interval=1) as consumer:
            await consumer.assign([T0])
            await trio.sleep(0.0001)  # The old offset has been asked for.
            await consumer.commit({T0: offset})
            await consumer.position(T0)
        assert await committed(world) == {T0: offset}


@scenario(seeds=[0])
async def test_an_explicit_commit_stands_until_a_seek_or_a_record_beyond_it(world, *_):
    async def stored():
        await trio.sleep(2)
        return (await committed(world))[T0]

    await write(world, *TEN)
    async with world.consumer(group="g", auto_commit_interval=1) as consumer:
        await consumer.subscribe("t")
        await anext(consumer)
        await consumer.commit({T0: 3})
        assert [await stored() for _ in range(2) if await anext(consumer)] == [3, 3]
        assert [(await anext(consumer)).offset for _ in range(3)] == [3, 4, 5]
        assert await stored() == 5
        await consumer.poll()
        await consumer.poll(timeout=0)
        await consumer.commit({T0: 1})
        await consumer.poll(timeout=0)
        assert await stored() == 1
        await consumer.seek(T0, 8)
    assert await committed(world) == {T0: 8}


@scenario(seeds=[0])
async def test_closing_commits_a_record_from_the_loop_but_not_the_last_polled_list(world, *_):
    await write(world, *TEN)
    async with world.consumer(group="g") as consumer:
        await consumer.subscribe("t")
        await anext(consumer)
        await consumer.poll(max_records=2)
        assert len(await consumer.poll()) == 7
    assert await committed(world) == {T0: 3}
    async with world.consumer(group="g") as consumer:
        await consumer.subscribe("t")
        await consumer.poll(max_records=2)
        async for _ in consumer:
            break
    assert await committed(world) == {T0: 6}


@scenario(seeds=[0])
async def test_nothing_is_committed_for_an_on_assign_that_is_slow_and_then_fails(world, *_):
    async def on_assign(partitions):
        await trio.sleep(6)
        raise KeyError

    await write(world, b"x")
    with suppress(KeyError):
        async with world.consumer(group="g", offset_reset="latest") as consumer:
            await consumer.subscribe("t", on_assign=on_assign)
            await consumer.poll()
    assert await committed(world) == {}


@scenario(seeds=[0], offsets_retention_minutes=1, offsets_retention_check_interval_ms=5000)
async def test_an_assigned_consumer_keeps_its_offsets_on_a_quiet_partition(world, *_):
    await write(world, b"x")
    async with world.consumer(group="g") as consumer:
        await consumer.assign([T0])
        await consumer.poll()
        await consumer.poll(timeout=80)
        assert await committed(world) == {T0: 1}


@scenario(seeds=[0])
async def test_a_producer_flushes_on_the_way_out_of_an_exception(world, *_):
    for ending in SystemExit, KeyboardInterrupt, KeyError:
        with suppress(ending):
            async with world.producer(linger=60) as producer:
                await producer.send("t", ending.__name__.encode())
                raise ending
    assert await read(world) == [b"SystemExit", b"KeyboardInterrupt", b"KeyError"]


@scenario(seeds=[0])
async def test_a_closing_producer_takes_no_record_that_it_would_not_write(world, *_):
    taken = []

    async def keep_sending(producer):
        with suppress(RuntimeError):
            while True:
                await producer.send("t", b"x")
                taken.append(b"x")
                await trio.sleep(0.001)

    async with trio.open_nursery() as nursery, world.producer() as producer:
        nursery.start_soon(keep_sending, producer)
        await trio.sleep(0.1)
    assert await read(world) == taken != []


@scenario(seeds=[0])
async def test_a_block_that_fails_outwaits_an_outage_or_raises_its_loss(world, *machines):
    async def fail_in_an_outage(value, seconds, cancel_after=1000):
        async def heal():
            await trio.sleep(seconds)
            world.heal()

        async with trio.open_nursery() as nursery:
            with trio.move_on_after(cancel_after):
                try:
                    async with world.producer() as producer:
                        await (await producer.send("t", b"first")).wait()
                        world.internet.blocked |= {("client", each.name) for each in machines}
                        await producer.send("t", value)
                        began = trio.current_time()
                        nursery.start_soon(heal)
                        raise KeyError
                except (KeyError, KafkaError) as error:
                    return error, trio.current_time() - began

    error, _ = await fail_in_an_outage(b"late", 30)
    assert isinstance(error, KeyError)
    assert await read(world) == [b"first", b"late"]

    error, waited = await fail_in_an_outage(b"stuck", 30, cancel_after=2)
    assert "1 record may not have been written" in str(error)
    assert waited < 2 + 5.2
