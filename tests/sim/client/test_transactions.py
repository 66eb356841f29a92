"""The transactional producer and its consumer, when the cluster fails or the application stops."""

import pytest
import trio

from kafkalite.broker.metadata.topic_names import TRANSACTIONS_TOPIC
from kafkalite.client import AbortedError, BrokerError, UnavailableError
from kafkalite.protocol.batch import read_header
from kafkalite.protocol.messages.end_txn import END_TXN
from kafkalite.protocol.records import Record, build_batch
from kafkalite_cli.transactions import hanging
from tests.support.sim.consumers import committed_values
from tests.support.sim.scenes import T0, scenario, write
from tests.support.sim.world import now_ms

SMALL = {"transaction_state_log_num_partitions": 1, "offsets_topic_num_partitions": 1, "seeds": [0]}


def silence_before(api, producer, world, *, replies_only):
    """Cut clients off from every broker just as the producer first makes such a request."""
    pool = producer._cluster.pool
    call = pool.call

    async def cut_and_call(address, called, *args, **options):
        if called is api:
            pool.call = call
            for machine in world.machines.values():
                route = machine.name, "client"
                world.internet.blocked.add(route if replies_only else route[::-1])
        return await call(address, called, *args, **options)

    pool.call = cut_and_call


async def commit_in_doubt(world, *, arrives):
    """Returns the next record that the consumer hands over."""
    await write(world, b"first", b"second")
    async with (
        world.consumer(group="g", auto_commit=False) as consumer,
        world.producer(transactional_id="id", transaction_timeout=5, timeout=2) as producer,
    ):
        await consumer.assign([T0])
        silence_before(END_TXN, producer, world, replies_only=arrives)
        with pytest.raises(UnavailableError, match="may or may not commit"):
            async with producer.transaction(consumer):
                await anext(consumer)
        await trio.sleep(20)
        world.heal()
        return (await anext(consumer)).value


@scenario(**SMALL)
async def test_a_consumer_goes_on_if_an_unconfirmed_commit_succeeded(world, *_):
    assert await commit_in_doubt(world, arrives=True) == b"second"


@scenario(**SMALL)
async def test_a_consumer_goes_back_if_an_unconfirmed_commit_failed(world, *_):
    assert await commit_in_doubt(world, arrives=False) == b"first"


@scenario(**SMALL)
async def test_a_transaction_outlives_its_coordinator(world, *_):
    async with world.producer(transactional_id="id") as producer, producer.transaction():
        await (await producer.send("t", b"before")).wait()
        await world.leader(TRANSACTIONS_TOPIC).kill()
        await producer.send("t", b"after")
    assert await committed_values(world) == [b"before", b"after"]


@scenario(**SMALL)
async def test_cancellation_at_any_moment_leaves_the_producer_usable(world, *_):
    async with world.producer(transactional_id="id") as producer:
        finished = []
        for step in range(40):
            with trio.move_on_after(step / 700):
                async with producer.transaction():
                    for _ in range(2):
                        await producer.send("t", b"%d" % step)
                finished.append(b"%d" % step)
            await trio.sleep(0.1)
    values = await committed_values(world)
    assert values[::2] == values[1::2]
    assert 0 < len(finished) < len(values[::2]) < 40
    assert set(finished) <= set(values)


@scenario(brokers=4, replicas=[4], controller=1, min_insync_replicas=1, **SMALL)
async def test_a_record_that_times_out_aborts_its_transaction_but_not_the_next(world, *machines):
    async with world.producer(transactional_id="id", delivery_timeout=3, timeout=10) as producer:

        async def write_while_the_leader_is_down():
            async with producer.transaction():
                await (await producer.send("t", b"aborted")).wait()
                await machines[3].stop()
                await producer.send("t", b"late")

        with pytest.raises(AbortedError, match="timed out"):
            await write_while_the_leader_is_down()
        machines[3].start()
        await world.settle()
        async with producer.transaction():
            await producer.send("t", b"next")
    assert await committed_values(world) == [b"next"]


@scenario(**SMALL)
async def test_a_transaction_that_times_out_fences_its_producer(world, *_):
    async with world.producer(transactional_id="id", transaction_timeout=1) as producer:

        async def dawdle():
            async with producer.transaction():
                await producer.send("t", b"slow")
                await trio.sleep(12)

        with pytest.raises(BrokerError, match="timed out") as raised:
            await dawdle()
    assert raised.value.code == "PRODUCER_FENCED"
    assert await committed_values(world) == []


@scenario(**SMALL)
async def test_a_hanging_transaction_is_found_and_aborted(world, *_):
    record = Record(0, now_ms(), None, b"stray")
    stray = build_batch(
        [record], producer_id=99, producer_epoch=0, base_sequence=0, is_transactional=True
    )
    world.leader("t").partition("t").append(
        memoryview(stray), read_header(stray), needs_isr=True, now=trio.current_time()
    )
    async with world.admin() as admin, world.producer(transactional_id="id") as producer:
        async with producer.transaction():
            await (await producer.send("t", b"live")).wait()
            assert await hanging.find(admin, [T0], None, record.timestamp) == []
            ((_, found),) = await hanging.find(admin, [T0], None, now_ms() + 1)
        assert (found.id, found.open_from, await committed_values(world)) == (99, 0, [])
        await admin.abort_transaction(T0, producer_id=99, producer_epoch=0, coordinator_epoch=-1)
    assert await committed_values(world) == [b"live"]
