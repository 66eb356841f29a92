import contextlib
import itertools
import re

import confluent_kafka
import pytest
import trio

from kafkalite.client import (
    JSON,
    TEXT,
    Admin,
    BadRecordError,
    BrokerError,
    Consumer,
    Producer,
    Record,
    TopicPartition,
)
from kafkalite.protocol.messages.fetch import FETCH
from tests.support.client import PATIENCE, FaultyNetwork, numbers, read, write


async def test_reads_what_librdkafka_wrote_in_every_codec(bootstrap, topic, partitions):
    codecs = "none", "gzip", "snappy", "lz4", "zstd"
    for codec in codecs:
        producer = confluent_kafka.Producer(
            {
                "bootstrap.servers": bootstrap,
                "compression.type": codec,
                "enable.metrics.push": False,
            }
        )
        producer.list_topics(topic, PATIENCE)
        producer.produce(topic, codec * 99, "k", 2, timestamp=2**40, headers=[("h", b"v")])
        producer.flush(PATIENCE)
    async with Consumer(bootstrap, offset_reset="earliest", value_serializer=TEXT) as consumer:
        await consumer.assign(partitions)
        assert await read(consumer, 5) == [
            Record(topic, 2, offset, 2**40, b"k", codec * 99, (("h", b"v"),), "CreateTime")
            for offset, codec in enumerate(codecs)
        ]


async def test_latest_sees_only_what_comes_after(bootstrap, topic, partitions):
    await write(bootstrap, topic, [b"old"], partition=0)
    async with Consumer(bootstrap) as consumer:
        await consumer.assign(await consumer.partitions(topic))
        assert consumer.assignment == partitions
        assert await consumer.position(partitions[0]) == 1
        assert await consumer.poll(timeout=0.05) == []
        await write(bootstrap, topic, [b"new"], partition=0)
        assert [record.value for record in await read(consumer, 1)] == [b"new"]


async def test_seeking(bootstrap, topic, partitions):
    partition = partitions[0]
    async with Producer(bootstrap) as producer:
        for number in range(10):
            await producer.send(topic, b"", partition=0, timestamp=2**40 + 10 * number)
    async with Consumer(bootstrap) as consumer:
        await consumer.assign([partition])
        for target, offset in (7, 7), ("earliest", 0), (3, 3):
            await consumer.seek(partition, target)
            assert (await anext(consumer)).offset == offset
            assert await consumer.position(partition) == offset + 1
        await consumer.seek_to_time(partition, 2**40 + 41)
        assert (await anext(consumer)).offset == 5
        await consumer.seek_to_time(partition, 2**41)
        assert await consumer.position(partition) == 10
        with pytest.raises(ValueError, match="not assigned"):
            await consumer.seek(partitions[1], 0)


async def test_an_offset_outside_the_log_resets_or_raises(bootstrap, topic, partitions):
    await write(bootstrap, topic, numbers(2), partition=0)
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.assign(partitions[:1])
        await consumer.seek(partitions[0], 99)
        assert (await read(consumer, 1))[0].offset == 0
    async with Consumer(bootstrap, offset_reset="error") as consumer:
        await consumer.assign(partitions[:1])
        await consumer.seek(partitions[0], 99)
        with pytest.raises(BrokerError, match="Seek, or change offset_reset"):
            await read(consumer, 1)
        await consumer.seek(partitions[0], 1)
        assert (await read(consumer, 1))[0].offset == 1


async def test_broken_fetches_and_cancelled_polls_skip_nothing(bootstrap, topic, partitions):
    async with Producer(bootstrap, batch_size=500, keyless="round-robin") as producer:
        for value in numbers(3000):
            await producer.send(topic, value)
    fetches = itertools.count(1)
    network = FaultyNetwork(
        lambda _, key: "lose-response" if key == FETCH.key and next(fetches) % 5 == 0 else None
    )
    records = []
    async with Consumer(
        bootstrap, offset_reset="earliest", fetch_size=1000, _environment=network.environment
    ) as consumer:
        await consumer.assign(partitions)
        with trio.fail_after(PATIENCE):
            while len(records) < 3000:
                with trio.move_on_after(0.001):
                    records += await consumer.poll(max_records=70)
    assert next(fetches) > 20
    for index in range(3):
        assert [r.offset for r in records if r.partition == index] == list(range(1000))


async def test_a_record_that_cannot_be_decoded_can_be_skipped(bootstrap, topic, partitions):
    await write(bootstrap, topic, [b"1", b"{", None], partition=0)
    async with Consumer(bootstrap, offset_reset="earliest", value_serializer=JSON) as consumer:
        await consumer.assign(partitions)
        assert [record.value for record in await consumer.poll(timeout=PATIENCE)] == [1]
        with pytest.raises(BadRecordError, match="at offset 1") as caught:
            await consumer.poll(timeout=PATIENCE)
        await consumer.seek(caught.value.partition, caught.value.next_offset)
        assert [record.value for record in await read(consumer, 1)] == [None]


async def test_without_a_group_a_subscription_reads_every_partition(bootstrap, topic, partitions):
    await write(bootstrap, topic, [b"first"], partition=2)
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.subscribe(re.compile(topic[:-1] + "."))
        assert (await read(consumer, 1))[0].value == b"first"
        assert consumer.assignment == partitions
        await consumer.subscribe([topic + "-later"])
        await write(bootstrap, topic + "-later", [b"second"])
        assert (await read(consumer, 1))[0].value == b"second"
        assert {partition.topic for partition in consumer.assignment} == {topic + "-later"}


async def test_a_missing_topic_is_created_only_on_request(bootstrap, name):
    async with Consumer(bootstrap) as consumer:
        with pytest.raises(BrokerError, match="does not exist"):
            await consumer.assign([TopicPartition(name, 0)])
    async with Consumer(bootstrap, auto_create_topics=True) as consumer, Admin(bootstrap) as admin:
        assert name not in await admin.list_topics()
        assert TopicPartition(name, 0) in await consumer.partitions(name)


async def test_a_read_gives_each_records_transaction_state(bootstrap, topic, partitions):
    async def send(producer, value):
        await (await producer.send(topic, value, partition=0)).wait()

    async def abort(producer, value):
        with contextlib.suppress(KeyError):
            async with producer.transaction():
                await send(producer, value)
                raise KeyError

    async def states():
        batches = consumer.read_batches(topic)
        return {record.value: batch.state async for batch in batches for record in batch.records}

    async with (
        Producer(bootstrap, transactional_id=f"{topic}-quick") as quick,
        Producer(bootstrap, transactional_id=f"{topic}-slow") as slow,
        Consumer(bootstrap, read_committed=False, fetch_size=1) as consumer,
    ):
        await abort(quick, b"a")
        async with slow.transaction():
            await send(slow, b"b")
            await abort(quick, b"c")
            async with quick.transaction():
                await send(quick, b"d")
            with trio.fail_after(PATIENCE):  # for the three markers
                while (await consumer.end_offsets(partitions))[partitions[0]] < 7:
                    await trio.sleep(0.05)
            expected = {b"a": "aborted", b"b": "open", b"c": "aborted", b"d": "held-back"}
            assert await states() == expected


async def test_batches_follow_partitions_that_leave_and_join_a_fetch(bootstrap, topic, partitions):
    async def ends_once_read(count):
        with trio.fail_after(PATIENCE):
            while count > 0 or len(ends) < len(partitions):
                for batch in await consumer.poll_batches():
                    ends[batch.partition] = batch.next_offset, batch.end_offset
                    count -= len(batch.records)
        return [ends[partition] for partition in partitions]

    ends = {}
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.assign(partitions)
        assert await ends_once_read(0) == [(0, 0)] * 3
        await consumer.pause(partitions[:2])
        for index in range(3):
            await write(bootstrap, topic, numbers(index + 1), partition=index)
        assert await ends_once_read(3) == [(0, 0), (0, 0), (3, 3)]
        await consumer.resume(partitions)
        await consumer.seek(partitions[2], 1)
        assert await ends_once_read(5) == [(1, 1), (2, 2), (3, 3)]
        assert await consumer.lag() == dict.fromkeys(partitions, 0)
