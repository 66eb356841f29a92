"""Topics that are missing, deleted or slow to appear, and what the client logs about them."""

import pytest
import trio

from kafkalite.client import BrokerError, UnavailableError
from kafkalite.protocol.messages.metadata import METADATA
from tests.support.client import logged_warnings
from tests.support.sim.scenes import read, scenario

ONE = {"brokers": 1, "replicas": (1,), "seeds": [0], "default_replication_factor": 1}


async def delete(world, topic):
    async with world.admin() as admin:
        await admin.delete_topic(topic)


def intercept_metadata(client, see):
    call = client._cluster.pool.call

    async def intercepted(address, api, request, **options):
        if api is METADATA:
            see(request)
        return await call(address, api, request, **options)

    client._cluster.pool.call = intercepted


@scenario()
async def test_a_producer_has_a_deleted_topic_created_again(world, *_):
    async with world.producer() as producer:
        await (await producer.send("u", b"old")).wait()
        await delete(world, "u")
        with trio.fail_after(3), logged_warnings() as warnings:
            deliveries = [await producer.send("u", b"%d" % number) for number in range(3)]
            assert [(await delivery.wait()).offset for delivery in deliveries] == [0, 1, 2]
        assert warnings == ["Topic 'u' no longer exists. Asking the broker to create it again."]


@scenario(seeds=[0], transaction_state_log_num_partitions=1)
async def test_so_has_a_transactional_producer(world, *_):
    async with world.producer(transactional_id="id") as producer:
        for _ in range(2):
            with trio.fail_after(3):
                async with producer.transaction():
                    delivery = await producer.send("u", b"x")
            assert (await delivery.wait()).offset == 0
            await trio.sleep(1)
            await delete(world, "u")


@scenario(auto_create_topics_enable=False)
async def test_records_for_a_topic_that_stays_deleted_fail_soon_and_free_the_buffer(world, *_):
    async with world.admin() as admin:
        await admin.create_topic("u")
    async with world.producer(buffer_size=1000) as producer:
        await (await producer.send("u", b"old")).wait()
        await delete(world, "u")
        with trio.fail_after(3):
            lost = await producer.send("u", bytes(1000))
            await (await producer.send("t", b"other")).wait()
            with pytest.raises(BrokerError, match="'u': It does not exist"):
                await lost.wait()
    assert await read(world) == [b"other"]


@scenario(**ONE)
async def test_records_fail_if_their_topic_comes_back_without_their_partition(world, *_):
    async with world.admin() as admin:
        await admin.create_topic("u", partitions=3)
    async with world.producer() as producer:
        await (await producer.send("u", b"old", partition=2)).wait()
        await delete(world, "u")
        with trio.fail_after(3), pytest.raises(BrokerError, match="has no partition 2"):
            await (await producer.send("u", b"new", partition=2)).wait()


@scenario(**ONE)
async def test_a_producer_stops_asking_about_a_deleted_topic(world, *_):
    async with world.producer() as producer:
        for topic in "t", "u":
            await (await producer.send(topic, b"x")).wait()
        await delete(world, "u")
        await trio.sleep(15)
        asked = set()
        intercept_metadata(producer, lambda request: asked.update(t.name for t in request.topics))
        await trio.sleep(15)
        assert asked == {"t"}
        assert (await (await producer.send("u", b"x")).wait()).offset == 0


@scenario(**ONE)
async def test_send_waits_for_a_topic_that_is_slow_to_be_created(world, *_):
    """As with KRaft, the broker calls the topic unknown meanwhile."""

    def delay(request):
        request.allow_auto_topic_creation &= trio.current_time() > created_at

    async with world.producer(timeout=10) as producer:
        intercept_metadata(producer, delay)
        created_at = trio.current_time() + 8
        assert (await (await producer.send("slow", b"x")).wait()).offset == 0
        created_at += 60
        with pytest.raises(UnavailableError, match="broker has not created it"):
            await producer.send("slower", b"x")


@scenario(**ONE, auto_create_topics_enable=False)
async def test_send_does_not_wait_for_a_broker_that_creates_no_topics(world, *_):
    async with world.producer() as producer:
        with trio.fail_after(2), pytest.raises(BrokerError, match="does not exist"):
            await producer.send("typo", b"x")


@scenario(**ONE)
async def test_a_misspelt_topic_is_warned_of_and_an_idle_one_is_not(world, *_):
    with logged_warnings() as warnings:
        async with world.consumer() as consumer:
            await consumer.subscribe(["t", "typo"])
            await consumer.poll(timeout=100)
        assert warnings == ["Topic 'typo' does not exist. Waiting for it to be created."] * 2


@scenario(**ONE)
async def test_a_producer_warns_of_a_topic_that_it_creates(world, *_):
    with logged_warnings() as warnings:
        async with world.producer() as producer:
            for topic in "t", "typo", "typo":
                await producer.send(topic, b"x")
    assert warnings == ["Topic 'typo' did not exist, and was created."]


@scenario(**ONE)
async def test_many_missing_topics_do_not_flood_the_log(world, *_):
    with logged_warnings() as warnings:
        async with world.consumer() as consumer:
            await consumer.subscribe([f"typo-{number}" for number in range(100)])
            await consumer.poll(timeout=10)
    assert len(warnings) == 20
    assert "Further warnings are held back" in warnings[-1]


@scenario(**ONE)
async def test_a_dead_cluster_is_warned_of_once_a_minute(world, machine):
    async with world.producer() as producer:
        await (await producer.send("t", b"x")).wait()
        with logged_warnings() as warnings:
            await machine.kill()
            delivery = await producer.send("t", b"y")
            await trio.sleep(90)
        assert [warning.split(":")[0] for warning in warnings] == ["No broker is available"] * 2
        machine.start()
        await delivery.wait()
