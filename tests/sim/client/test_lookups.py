"""Deserializers that see a record's context, and look things up."""

from functools import partial

import pytest
import trio

from kafkalite.client import ContextSerializer, LookupNeeded, Serializer
from tests.support.client import read
from tests.support.sim.consumers import ONE, U0, create_u
from tests.support.sim.scenes import T0, scenario, write


class Registry:
    def __init__(self):
        self.cache, self.asked, self.is_down = {b"known": "KNOWN"}, [], False
        self.serializer = Serializer(str.encode, self.decode)

    def decode(self, data):
        if data not in self.cache:
            raise LookupNeeded(partial(self.fetch, data))
        return self.cache[data]

    async def fetch(self, data):
        self.asked.append(data)
        await trio.sleep(1)
        if self.is_down:
            raise ConnectionError("the registry is down")
        self.cache[data] = data.decode().upper()


@scenario(**ONE)
async def test_a_deserializer_sees_the_topic_and_the_headers(world, *_):
    async with world.producer() as producer:
        for number in b"1", b"2":
            await producer.send("t", b"v", key=b"k", headers=[("n", number)])
    told = ContextSerializer(None, lambda data, context: (data, *context))
    async with world.consumer(key_serializer=told, value_serializer=told) as consumer:
        await consumer.assign([T0])
        first, second = await read(consumer, 2)
    assert first.key == (b"k", "t", True, [("n", b"1")])
    assert second.value == (b"v", "t", False, [("n", b"2")])


@scenario(**ONE)
async def test_a_lookup_outlasts_short_polls_and_holds_up_no_other_partition(world, *_):
    await create_u(world, assignment=[(1,)])
    await write(world, b"a", b"a", b"b")
    await write(world, b"known", topic="u")
    registry, values = Registry(), []
    async with world.consumer(value_serializer=registry.serializer) as consumer:
        await consumer.assign([T0, U0])
        while len(values) < 4:
            with trio.move_on_after(0.005):
                values += [record.value for record in await consumer.poll()]
    assert (values, registry.asked) == (["KNOWN", "A", "A", "B"], [b"a", b"b"])


@scenario(**ONE)
async def test_a_failed_lookup_is_no_bad_record_and_is_tried_again(world, *_):
    await write(world, b"a")
    registry = Registry()
    async with world.consumer(value_serializer=registry.serializer) as consumer:
        await consumer.assign([T0])
        for records in consumer, consumer.read("t"):
            registry.cache, registry.is_down = {}, True
            with pytest.raises(ConnectionError, match="registry is down"):
                await anext(records)
            registry.is_down = False
            assert (await anext(records)).value == "A"


@scenario(**ONE)
async def test_a_lookup_that_never_helps_is_found_out(world, *_):
    def decode(data):
        raise LookupNeeded(trio.lowlevel.checkpoint)

    await write(world, b"a")
    async with world.consumer(value_serializer=Serializer(bytes, decode)) as consumer:
        await consumer.assign([T0])
        with pytest.raises(RuntimeError, match="must store what it finds"):
            await consumer.poll()
