import itertools
import random
import time

import confluent_kafka
import pytest
import trio

from kafkalite.client import (
    Admin,
    BrokerError,
    Consumer,
    Producer,
    Receipt,
    TopicPartition,
    UnavailableError,
)
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.client import PATIENCE, FaultyNetwork, numbers, read


def read_with_librdkafka(bootstrap, topic, count):
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": topic,
            "enable.auto.commit": False,
            "enable.metrics.push": False,
            "check.crcs": True,
            "fetch.wait.max.ms": 10,
        }
    )
    consumer.assign([confluent_kafka.TopicPartition(topic, index, 0) for index in range(3)])
    try:
        return consumer.consume(count, PATIENCE)
    finally:
        consumer.close()


async def values_in(bootstrap, partition, count=None):
    async with Admin(bootstrap) as admin:
        end = count or (await admin.list_offsets([partition]))[partition]
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.assign([partition])
        return [record.value for record in await read(consumer, end)]


async def test_librdkafka_reads_every_field_in_every_codec(bootstrap, topic):
    codecs = "none", "gzip", "snappy", "lz4", "zstd"
    headers = [("a", b"1"), ("a", None)]
    now = int(time.time() * 1000)
    for offset, codec in enumerate(codecs):
        async with Producer(bootstrap, compression=codec) as producer:
            delivery = await producer.send(
                topic, codec.encode() * 99, key=b"k", headers=headers, partition=1, timestamp=now
            )
            assert await delivery.wait() == Receipt(topic, 1, offset)
    assert [
        (m.key(), m.value(), m.headers(), m.timestamp()[1])
        for m in read_with_librdkafka(bootstrap, topic, 5)
    ] == [(b"k", codec.encode() * 99, headers, now) for codec in codecs]


async def test_keys_land_where_librdkafkas_java_partitioner_puts_them(bootstrap, topic):
    theirs = {}
    other = confluent_kafka.Producer(
        {"bootstrap.servers": bootstrap, "partitioner": "murmur2", "enable.metrics.push": False}
    )
    for key in numbers(30):
        other.produce(topic, b"", key, on_delivery=lambda _, m: theirs.update({m.key(): m}))
    other.flush(PATIENCE)
    async with Producer(bootstrap) as producer:
        ours = {key: await producer.send(topic, None, key=key) for key in numbers(30)}
    for key, delivery in ours.items():
        assert (await delivery.wait()).partition == theirs[key].partition()


@pytest.mark.parametrize(("keyless", "counts"), [("sticky", [6]), ("round-robin", [2, 2, 2])])
async def test_records_without_keys(bootstrap, topic, keyless, counts):
    async with Producer(bootstrap, keyless=keyless, linger=60) as producer:
        deliveries = [await producer.send(topic, value) for value in numbers(6)]
        assert not any(delivery.done for delivery in deliveries)
    places = sorted([(await delivery.wait()).partition for delivery in deliveries])
    assert [len(list(run)) for _, run in itertools.groupby(places)] == counts


@pytest.mark.parametrize(("acks", "offset"), [(0, -1), (1, 0)])
async def test_weaker_acks(bootstrap, topic, partitions, acks, offset):
    async with Producer(bootstrap, acks=acks) as producer:
        assert (await (await producer.send(topic, b"x", partition=0)).wait()).offset == offset
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.assign(partitions)
        assert (await read(consumer, 1))[0].value == b"x"


async def test_a_missing_topic_is_created(bootstrap, name):
    async with Producer(bootstrap) as producer:
        assert (await (await producer.send(name, b"x")).wait()).offset == 0


async def test_lost_responses_repeat_and_reorder_nothing(bootstrap, topic, partitions):
    produces = itertools.count(1)

    def fault(_, key):
        return "lose-response" if key == PRODUCE.key and next(produces) % 9 == 0 else None

    async with Producer(
        bootstrap, batch_size=500, buffer_size=5000, _environment=FaultyNetwork(fault).environment
    ) as producer:
        deliveries = [await producer.send(topic, value, partition=0) for value in numbers(3000)]
    assert next(produces) > 50
    assert [(await delivery.wait()).offset for delivery in deliveries] == list(range(3000))
    assert await values_in(bootstrap, partitions[0]) == numbers(3000)


async def test_a_silent_connection_is_replaced(bootstrap, topic):
    fates = ["swallow"]
    network = FaultyNetwork(lambda _, key: fates.pop() if key == PRODUCE.key and fates else None)
    async with Producer(bootstrap, timeout=1.5, _environment=network.environment) as producer:
        assert (await (await producer.send(topic, b"x")).wait()).offset == 0
    assert not fates


async def test_a_full_buffer_waits_and_unacknowledged_records_time_out(bootstrap, topic):
    network = FaultyNetwork(lambda _, key: "swallow" if key == PRODUCE.key else None)
    async with Producer(
        bootstrap, buffer_size=1000, delivery_timeout=0.3, _environment=network.environment
    ) as producer:
        first = await producer.send(topic, bytes(1000))
        await producer.send(topic, b"")
        assert first.done
        with pytest.raises(UnavailableError, match="timed out and may or may not have been"):
            await producer.flush()


async def test_one_refused_record_fails_alone_and_is_not_overlooked(bootstrap, topic, partitions):
    values = [b"a" * 200, b"b" * 200, bytes(2_000_000), b"c" * 200, b"d" * 200]

    async def send_all():
        async with Producer(bootstrap, batch_size=100) as producer:
            for value in values:
                await producer.send(topic, value, partition=0)

    with pytest.raises(BrokerError, match=r"max\.message\.bytes"):
        await send_all()
    assert await values_in(bootstrap, partitions[0]) == values[:2] + values[3:]


@pytest.mark.parametrize("options", [{}, {"acks": 1}, {"compression": "lz4"}], ids=str)
async def test_a_batch_that_is_too_large_is_split(bootstrap, admin, name, options):
    await admin.create_topic(name, partitions=1, configs={"max.message.bytes": 2000})
    values = [random.randbytes(5000 if number == 700 else 100) for number in range(1500)]
    async with Producer(bootstrap, **options) as producer:
        deliveries = [await producer.send(name, value) for value in values]
        with pytest.raises(BrokerError, match=r"max\.message\.bytes"):
            await deliveries.pop(700).wait()
        del values[700]
    assert [(await delivery.wait()).offset for delivery in deliveries] == list(range(1499))
    assert await values_in(bootstrap, TopicPartition(name, 0), len(values)) == values


async def test_a_transaction_survives_a_split(bootstrap, admin, name):
    await admin.create_topic(name, partitions=1, configs={"max.message.bytes": 2000})
    async with Producer(bootstrap, transactional_id=name) as producer, producer.transaction():
        for value in numbers(1000):
            await producer.send(name, value)
    assert await values_in(bootstrap, TopicPartition(name, 0), 1000) == numbers(1000)


async def test_invalid_records_are_named_and_the_rest_of_their_batch_is_written(
    bootstrap, admin, name
):
    await admin.create_topic(name, partitions=1, configs={"cleanup.policy": "compact"})
    keys = [None if value in (b"4", b"7") else value for value in numbers(10)]
    async with Producer(bootstrap, linger=60) as producer:
        for key, value in zip(keys, numbers(10), strict=True):
            await producer.send(name, value, key=key, timestamp=1000 + int(value))
        with pytest.raises(
            BrokerError, match=r"no key, a value of 1 bytes and timestamp 1004.*key"
        ):
            await producer.flush()
    assert await values_in(bootstrap, TopicPartition(name, 0)) == list(filter(None, keys))


async def test_a_deleted_topic_is_created_again(bootstrap, admin, name):
    async with Producer(bootstrap, delivery_timeout=PATIENCE) as producer:
        await (await producer.send(name, b"old", partition=0)).wait()
        await admin.delete_topic(name)
        assert (await (await producer.send(name, b"new", partition=0)).wait()).offset == 0


async def test_records_are_delivered_when_the_block_is_cancelled(bootstrap, topic):
    with trio.CancelScope() as scope:
        async with Producer(bootstrap, linger=60) as producer:
            delivery = await producer.send(topic, b"x")
            scope.cancel()
    assert scope.cancelled_caught
    assert (await delivery.wait()).offset == 0


async def test_a_bad_record_is_refused_by_send(bootstrap, topic):
    async with Producer(bootstrap) as producer:
        with pytest.raises(TypeError, match="value_serializer"):
            await producer.send(topic, "text")
        with pytest.raises(TypeError, match="header"):
            await producer.send(topic, b"", headers={"a": "1"})
        with pytest.raises(ValueError, match="milliseconds"):
            await producer.send(topic, b"", timestamp=time.time())
        with pytest.raises(BrokerError, match="has no partition 3"):
            await producer.send(topic, b"", partition=3)
