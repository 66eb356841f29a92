"""Damaging a simulated log, and starting its broker again."""

from tests.support.sim.world import DATA_DIRECTORY

VALUES = [b"value %d" % number for number in range(5)]
LOG = f"{DATA_DIRECTORY}/t-0"
SEGMENT = f"{LOG}/{0:020d}.log"


def damage(machine):
    data = machine.disk.open(SEGMENT).data
    data[len(data) // 2] ^= 1
    return bytes(data)


async def start_and_settle(world, *machines):
    for machine in machines:
        machine.start()
    await world.settle()
