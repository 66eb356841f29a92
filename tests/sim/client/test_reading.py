"""Which records a consumer is handed."""

import pytest
import trio

from kafkalite.client._consumer.cursor import Cursor
from tests.support.sim.consumers import U0, create_u, drain
from tests.support.sim.scenes import T0, scenario, write


@scenario()
async def test_a_topic_that_is_created_again_is_read_from_its_start(world, *_):
    new = [b"new %d" % number for number in range(8)]
    await create_u(world, assignment=[(1, 2, 3)])
    await write(world, *[b"old" * 50] * 5, topic="u")
    async with world.consumer(group="g", fetch_size=100) as consumer, world.admin() as admin:
        await consumer.subscribe("u")
        await consumer.poll()
        await admin.delete_topic("u")
        await create_u(world, assignment=[(1, 2, 3)])
        await write(world, *new, topic="u")
        values = [record.value for record in await drain(consumer, 15)]
        assert [value for value in values if value.startswith(b"new")] == new
        assert await admin.list_group_offsets("g") == {U0: 8}


@scenario(seeds=[0])
async def test_without_a_group_subscribing_assigns_at_once(world, *_):
    await write(world, b"before")
    async with world.consumer(offset_reset="latest") as consumer:
        await consumer.subscribe("t")
        assert await consumer.position(T0) == 1
        await write(world, b"after")
        assert [record.value for record in await consumer.poll(timeout=5)] == [b"after"]


@scenario(seeds=[0])
async def test_a_paused_partition_waits_and_holds_up_no_other(world, *_):
    await create_u(world, assignment=[(1, 2, 3)])
    async with world.producer() as producer:
        for value in b"a", b"b":
            await producer.send("t", value * 200)
    async with world.consumer(fetch_size=100) as consumer:
        await consumer.assign([T0, U0])
        await consumer.pause([(await anext(consumer)).topic_partition])
        world.nursery.start_soon(lambda: write(world, b"c", topic="u"))
        with trio.fail_after(5):
            assert (await anext(consumer)).topic_partition == U0
        assert await consumer.poll(timeout=2) == []
        await consumer.resume([T0])
        assert [record.offset for record in await consumer.poll(timeout=None)] == [1]


@scenario(brokers=1, seeds=[0])
async def test_idle_partitions_are_not_searched_again_for_each_of_the_others(world, *_):
    count, looks = 300, []
    await create_u(world, assignment=[(1,)] * count)
    async with world.producer() as producer:
        for partition in range(count // 2, count):
            await producer.send("u", b"x", partition=partition)
    with pytest.MonkeyPatch.context() as patch:
        fill = Cursor.fill
        patch.setattr(Cursor, "fill", lambda cursor: looks.append(None) or fill(cursor))
        async with world.consumer() as consumer:
            await consumer.subscribe("u")
            for _ in range(count // 2):
                await consumer.poll(max_records=1)
    assert len(looks) < 20 * count
