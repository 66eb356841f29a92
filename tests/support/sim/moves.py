"""Moving and throttling partitions in the simulation."""

from kafkalite.protocol.errors import ErrorCode
from tests.support.sim.scenes import T0
from tests.support.sim.world import eventually

ONCE = range(1)


async def move(world, replicas, partition=T0):
    async with world.admin() as admin:
        refused = await admin.reassign_partitions({partition: replicas})
    return ErrorCode[refused[partition].code] if refused else None


async def throttle(world, side, rate, replicas="*"):
    async with world.admin() as admin:
        await admin.alter_configs(
            "topic", "t", {f"{side}.replication.throttled.replicas": replicas}
        )
        await admin.alter_configs("broker", "", {f"{side}.replication.throttled.rate": rate})


async def until_on(world, *replicas):
    await world.settle()
    await eventually(world.has_finished_moves, "the move is over")
    assert world.state("t").replicas == replicas
