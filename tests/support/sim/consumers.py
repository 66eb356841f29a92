"""What the tests of the client's consumer share."""

import contextlib
import logging

import trio

from kafkalite.client import TopicPartition
from tests.support.sim import workload
from tests.support.sim.scenes import T0, write

ONE = {"brokers": 1, "replicas": [1], "seeds": [0], "offsets_topic_num_partitions": 1}
ONE |= {"default_replication_factor": 1, "min_insync_replicas": 1}


@contextlib.contextmanager
def warnings():
    said = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: said.append(record.getMessage())
    logging.getLogger("kafkalite.client").addHandler(handler)
    try:
        yield said
    finally:
        logging.getLogger("kafkalite.client").removeHandler(handler)


async def recreate(world, *new):
    async with world.admin() as admin:
        await admin.delete_topic("t")
        await admin.create_topic("t", partitions=1)
    await write(world, *new)


U0 = TopicPartition("u", 0)


async def drain(consumer, seconds):
    records = []
    with trio.move_on_after(seconds):
        while True:
            records += await consumer.poll()
    return records


async def create_u(world, **options):
    async with world.admin() as admin:
        await admin.create_topic("u", **options)


async def committed(world):
    async with world.admin() as admin:
        return await admin.list_group_offsets("g")


async def committed_values(world, partition=T0):
    await trio.sleep(1)  # for the markers
    records, _ = await workload.read_all(world, [partition], read_committed=True)
    return [record.value for record in records.values()]
