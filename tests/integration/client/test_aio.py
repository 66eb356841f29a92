"""What only the asyncio form has to get right."""

import asyncio
import contextvars
import threading

import pytest
import trio

from kafkalite.client import BrokerError, KafkaError, UnavailableError
from kafkalite.client.aio import Admin, Consumer, Producer
from tests.support.client import PATIENCE, FaultyNetwork, numbers
from tests.support.forms import on_forms
from tests.support.wait import wait_until

on_asyncio = on_forms("asyncio")


@on_asyncio
async def test_waiting_calls_hold_no_threads(form, bootstrap, topic):
    async def send(value):
        delivery = await producer.send(topic, value, partition=0)
        threads.update(thread.name for thread in threading.enumerate())
        return await delivery.wait()

    async with Producer(bootstrap, buffer_size=500) as producer:
        await (await producer.send(topic, b"first", partition=0)).wait()
        threads = set(before := {thread.name for thread in threading.enumerate()})
        receipts = await asyncio.gather(*map(send, numbers(300)))
    assert sorted(receipt.offset for receipt in receipts) == list(range(1, 301))
    assert threads == before
    wait_until(lambda: "kafkalite-client" not in [thread.name for thread in threading.enumerate()])


@on_asyncio
async def test_a_cancellation_that_comes_after_the_result_gives_it_back(form, bootstrap, topic):
    async def cancel_late(call):
        """The loop stands still while the client's thread finishes the call."""
        task = asyncio.create_task(call)
        await asyncio.sleep(0)
        wait_until(lambda: started[-1].is_done)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    def record_calls(portal):
        start = portal._start
        portal._start = lambda call, work: (started.append(call), start(call, work))

    started = []
    async with (
        Producer(bootstrap) as producer,
        Consumer(bootstrap, offset_reset="earliest") as consumer,
    ):
        record_calls(producer._portal)
        record_calls(consumer._portal)
        await producer.send_many(topic, [b"x", bytes(2_000_000)], partition=0)
        await cancel_late(producer.flush())
        with pytest.raises(BrokerError):
            await producer.flush()
        await consumer.subscribe(topic)
        await cancel_late(consumer.poll())
        assert [record.value for record in await consumer.poll(timeout=PATIENCE)] == [b"x"]


@on_asyncio
async def test_a_flush_that_ends_at_once_still_follows_the_callbacks(form, bootstrap, topic):
    def start_and_finish(call, work):
        start(call, work)
        wait_until(lambda: call.is_done)

    fates = []
    async with Producer(bootstrap) as producer:
        await producer.send(topic, b"x", on_delivery=fates.append)
        start, producer._portal._start = producer._portal._start, start_and_finish
        await producer.flush()
        assert len(fates) == 1


@on_asyncio
async def test_callbacks_have_the_pollers_context_and_may_call_the_consumer(form, bootstrap, topic):
    async def on_assign(partitions):
        seen.append(request.get())
        await consumer.seek(partitions[0], 1)

    async def on_revoke(partitions):
        seen.append(await consumer.position(partitions[0]))
        await consumer.close()

    request, seen = contextvars.ContextVar("request"), []
    async with Producer(bootstrap) as producer:
        await producer.send_many(topic, numbers(2), partition=0)
    async with Consumer(bootstrap, group=topic) as consumer:
        await consumer.subscribe(topic, on_assign=on_assign, on_revoke=on_revoke)
        request.set("poller")
        async for record in consumer:
            assert record.offset == 1
            break
    assert seen == ["poller", 2]


@on_asyncio
async def test_closing_from_another_task_ends_a_loop(form, bootstrap, topic):
    async def read():
        return [record async for record in consumer]

    consumer = await Consumer(bootstrap).open()
    await consumer.subscribe(topic)
    reading = asyncio.create_task(read())
    await asyncio.sleep(0)
    await asyncio.gather(consumer.close(), consumer.close())
    assert await reading == []


@on_asyncio
async def test_closing_does_not_wait_for_a_cluster_that_is_down(
    form, bootstrap, topic, monkeypatch
):
    monkeypatch.setattr("kafkalite.client._forms.aio_portal._CLOSING_PATIENCE", 0.01)
    networks = [FaultyNetwork(lambda *_: None) for _ in range(3)]
    admin, producer, consumer = [
        await kind(bootstrap, timeout=1000, _environment=network.environment, **options).open()
        for kind, network, options in zip(
            (Admin, Producer, Consumer),
            networks,
            ({}, {"delivery_timeout": 1000}, {"group": topic, "offset_reset": "earliest"}),
            strict=True,
        )
    ]
    await producer.send(topic, b"x")
    await consumer.subscribe(topic)
    await consumer.poll()
    await consumer.poll(timeout=0)
    for network in networks:
        network.fault = lambda *_: "lose-response"
    await producer.send(topic, b"y")
    listing = asyncio.create_task(admin.list_topics())
    await asyncio.sleep(0)
    closings = (client.close() for client in (admin, producer, consumer))
    async with asyncio.timeout(PATIENCE):
        ends = await asyncio.gather(listing, *closings, return_exceptions=True)
    assert list(map(type, ends)) == [RuntimeError, type(None), KafkaError, UnavailableError]
    assert "1 record may not have been written" in str(ends[2])


@on_asyncio
async def test_a_cancelled_opening_leaves_no_thread(form, bootstrap):
    network = FaultyNetwork(lambda *_: "swallow")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Admin(bootstrap, _environment=network.environment).open(), 0.05)
    wait_until(lambda: "kafkalite-client" not in [thread.name for thread in threading.enumerate()])


def test_a_client_may_outlive_a_loop(bootstrap, topic):
    async def send():
        return await (await producer.send(topic, b"x", partition=0)).wait()

    producer = asyncio.run(Producer(bootstrap).open())
    assert [asyncio.run(send()).offset for _ in range(2)] == [0, 1]
    asyncio.run(producer.close())


def test_under_trio_it_names_the_form_to_use(bootstrap):
    with pytest.raises(RuntimeError, match=r"use kafkalite\.client under trio"):
        trio.run(Producer(bootstrap).open)
