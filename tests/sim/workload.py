"""Clients that write and read, and note in a history all that they are told."""

import trio

from kafkalite.client import KafkaError, TopicPartition


async def write(world, history, topic, count, *, name, stop, pause=0.1, keys=None):
    """Write to `count` partitions in small bursts until `stop` is set, then wait for the rest."""
    rng = world.fork_rng()

    async def note(value, delivery):
        try:
            history.acknowledge(value, tuple(await delivery.wait()))
        except KafkaError:
            return  # it may or may not have been written

    async with world.producer(delivery_timeout=60) as producer, trio.open_nursery() as nursery:
        while not stop.is_set():
            for _ in range(rng.randint(1, 4)):
                value = history.next_value(name)
                key = keys(value) if keys else None
                try:
                    delivery = await producer.send(
                        topic, value, key=key, partition=rng.randrange(count)
                    )
                except KafkaError:
                    break
                nursery.start_soon(note, value, delivery)
            await trio.sleep(rng.uniform(0, 2 * pause))


async def follow(world, history, topic, count):
    """Read from the start, for ever."""
    async with world.consumer() as consumer:
        await consumer.assign(TopicPartition(topic, index) for index in range(count))
        while True:
            try:
                for record in await consumer.poll(timeout=1):
                    history.read(record.value, (topic, record.partition, record.offset))
            except KafkaError as error:
                if not error.retriable:
                    raise


async def read_all(world, topic):
    """What a new reader finds: the records by place, and each partition's first offset."""
    records = {}
    async with world.consumer() as consumer, world.admin() as admin:
        partitions = await consumer.partitions(topic)
        starts = await admin.list_offsets(partitions, at="earliest")
        ends = await admin.list_offsets(partitions, at="latest")
        await consumer.assign(partitions)
        with trio.fail_after(60):
            while any([await consumer.position(p) < ends[p] for p in partitions]):
                for record in await consumer.poll(timeout=1):
                    records[topic, record.partition, record.offset] = record
    return records, starts
