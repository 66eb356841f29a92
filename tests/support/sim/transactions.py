"""A transactional producer's requests, sent one at a time to simulated brokers."""

from kafkalite.client import TopicPartition
from tests.support.sim.scenes import scenario
from tests.support.sim.transacting import Transactor
from tests.support.sim.world import eventually


def transactional(**options):
    """Small internal topics keep these quick."""
    sizes = {"transaction_state_log_num_partitions": 1, "offsets_topic_num_partitions": 1}
    return scenario(**{"seeds": range(2)} | sizes | options)


async def begin(world, **options):
    producer = Transactor(world, **options)
    assert not await producer.init()
    await world.settle()
    return producer


async def read_committed(world, topic="t"):
    """Everything, once no transaction is open."""

    def is_stable():
        leader = world.leader(topic)
        log = leader in world.up() and leader.partition(topic).log
        return log and log.stable_offset == log.end_offset

    await eventually(is_stable, f"{topic} has no open transaction")
    end, values = world.leader(topic).partition(topic).log.end_offset, []
    async with world.consumer(read_committed=True) as consumer:
        partition = TopicPartition(topic, 0)
        await consumer.assign([partition])
        while await consumer.position(partition) < end:
            values += [record.value for record in await consumer.poll(timeout=1)]
    return values


async def topic_led_away_from(world, machine):
    """Creates `u`, and returns its leader."""
    others = [other.id for other in world.machines.values() if other is not machine]
    async with world.admin() as admin:
        await admin.create_topic("u", assignment=[[*others, machine.id]])
    await world.settle()
    return world.machines[others[0]]
