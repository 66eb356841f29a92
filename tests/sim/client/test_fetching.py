"""What a consumer asks of its leaders, and over how many connections."""

import pytest
import trio

from kafkalite.client import JSON, Admin, BadRecordError, Consumer, Serializer, TopicPartition
from kafkalite.protocol.messages.fetch import FETCH
from tests.support.client import numbers, read
from tests.support.sim.consumers import ONE, U0, create_u
from tests.support.sim.scenes import T0, scenario, write


def note_connections(client):
    network, opened = client._cluster.environment.network, []
    connect = network.connect
    network.connect = lambda address: opened.append(address) or connect(address)
    return opened


def note_fetches(consumer):
    pool, requests = consumer._cluster.pool, []
    call = pool.call

    def note(address, api, request, **options):
        if api is FETCH:
            requests.append(request)
        return call(address, api, request, **options)

    pool.call = note
    return requests


@scenario(**ONE)
async def test_resuming_and_seeking_are_prompt_and_keep_their_connections(world, *_):
    await create_u(world, assignment=[(1,)])  # Its fetches wait, since it stays empty.
    await write(world, *numbers(20))
    async with world.consumer() as consumer:
        await consumer.assign([T0, U0])
        await read(consumer, 20)
        opened = note_connections(consumer)
        for offset in range(20):
            await consumer.pause([T0])
            await consumer.seek(T0, offset)
            await trio.sleep(0.11)
            await consumer.resume([T0])
            with trio.fail_after(0.1):
                assert (await anext(consumer)).offset == offset
        assert len(opened) <= 2


@scenario(**ONE)
async def test_behind_the_end_the_next_fetch_leaves_before_the_last_is_decoded(world, *_):
    for value in numbers(10):
        await write(world, value)
    count_fetches = Serializer(bytes, lambda _: len(requests))
    async with world.consumer(value_serializer=count_fetches, fetch_size=100) as consumer:
        requests = note_fetches(consumer)
        await consumer.assign([T0])
        records = await read(consumer, 9)
    assert all(record.value >= record.offset + 2 for record in records[:9])


@scenario(**ONE)
async def test_skipping_bad_records_fetches_nothing_again(world, *_):
    async with world.producer() as producer:
        for number in range(20):
            await producer.send("t", b"%d" % number if number % 2 else b"{", key=b"k")
    async with world.consumer(value_serializer=JSON) as consumer:
        requests, good, bad = note_fetches(consumer), [], []
        await consumer.assign([T0])
        while len(good) < 10:
            try:
                good += [record.value for record in await consumer.poll()]
            except BadRecordError as error:
                bad.append((error.record.offset, error.record.key, error.record.value))
                await consumer.seek(error.partition, error.next_offset)
    assert good == list(range(1, 20, 2))
    assert bad == [(offset, b"k", b"{") for offset in range(0, 20, 2)]
    assert {p.fetch_offset for r in requests for t in r.topics for p in t.partitions} == {0, 20}


@scenario(**ONE)
async def test_clients_share_connections_until_the_last_closes(world, *_):
    await write(world, b"x")
    before = set(world.internet.sockets)
    async with world.admin() as admin:
        opened = note_connections(admin)
        for _ in range(5):
            async with Admin(admin) as other:
                assert await other.list_topics() == ["t"]
            async with Consumer(admin) as consumer:
                assert [record.value async for record in consumer.read("t")] == [b"x"]
        assert opened == []
        with pytest.raises(ValueError, match="the other's security and client_id"):
            Consumer(admin, client_id="mine")
    assert not [s for s in world.internet.sockets if s.host == "client" and s not in before]


@scenario(**ONE)
async def test_a_session_names_only_what_has_changed_and_survives_a_restart(world, broker):
    await create_u(world, assignment=[(1,)] * 30)
    partitions = [TopicPartition("u", index) for index in range(30)]
    async with world.consumer() as consumer:
        await consumer.assign(partitions)
        await trio.sleep(2)
        requests = note_fetches(consumer)
        await write(world, b"a", topic="u")
        assert (await anext(consumer)).value == b"a"
        await consumer.pause(partitions[20:])
        await trio.sleep(2)
        assert [p.partition for r in requests for t in r.topics for p in t.partitions] == [0]
        forgotten = [i for r in requests for t in r.forgotten_topics_data for i in t.partitions]
        assert sorted(forgotten) == list(range(20, 30))
        await broker.stop()
        broker.start()
        await write(world, b"b", topic="u")
        assert (await anext(consumer)).value == b"b"
