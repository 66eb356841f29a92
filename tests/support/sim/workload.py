"""Clients that write and read, and note in a history all that they are told."""

import trio

from kafkalite.client import KafkaError

DURATION = 0.008  # roughly, of a burst of writes


class Pace:
    """Tells clients when to act: now and then, and at once when stirred."""

    def __init__(self, rng, pause):
        self.is_stopped = False
        self._rng = rng
        self._pause = pause
        self._stirred = trio.Event()

    def stir(self):
        self._stirred.set()
        self._stirred = trio.Event()

    def stop(self):
        self.is_stopped = True
        self.stir()

    async def wait(self):
        """Returns whether to go on."""
        with trio.move_on_after(0 if self.is_stopped else self._rng.uniform(0, 2 * self._pause)):
            await self._stirred.wait()
        return not self.is_stopped


async def write(world, history, partitions, pace, key_of=lambda value: None):
    """Write in small bursts until stopped, then wait for the outcome of all that was sent."""
    rng = world.fork_rng()

    async def note(value, delivery):
        try:
            history.acknowledge(value, tuple(await delivery.wait()))
        except KafkaError:
            return  # it may or may not have been written

    async with world.producer(linger=0) as producer, trio.open_nursery() as nursery:
        while await pace.wait():
            for topic, index in rng.choices(partitions, k=rng.randint(2, 6)):
                value = history.next_value("writer")
                try:
                    delivery = await producer.send(topic, value, key=key_of(value), partition=index)
                except KafkaError:
                    break
                nursery.start_soon(note, value, delivery)
                await trio.sleep(rng.choice([0, 0.002]))


async def follow(world, history, partitions, **options):
    """Read from the start, for ever."""
    async with world.consumer(**options) as consumer:
        await consumer.assign(partitions)
        while True:
            try:
                for record in await consumer.poll():
                    history.read(record.value, place_of(record))
            except KafkaError as error:
                if not error.retriable:
                    raise


async def read_all(world, partitions, *, read_committed=False):
    """What a new reader finds: the records by place, and each partition's first offset."""
    records = {}
    async with world.consumer(read_committed=read_committed) as consumer, world.admin() as admin:
        ends = await admin.list_offsets(partitions, read_committed=read_committed)
        await consumer.assign(partitions)
        with trio.fail_after(60):
            while any([await consumer.position(p) < ends[p] for p in partitions]):
                for record in await consumer.poll(timeout=0.1):
                    records[place_of(record)] = record
        return records, await admin.list_offsets(partitions, at="earliest")


def place_of(record):
    return record.topic, record.partition, record.offset
