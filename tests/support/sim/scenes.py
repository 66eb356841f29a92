"""Steps for scripted scenarios, around one topic `t` with one partition."""

import contextlib

import trio

from kafkalite.client import KafkaError, TopicPartition
from tests.support.sim import workload
from tests.support.sim.invariants import Invariants
from tests.support.sim.world import eventually, simulate

T0 = TopicPartition("t", 0)


def scenario(
    *, brokers=3, replicas=(1, 2, 3), controller=None, seeds=range(3), together=(), **settings
):
    """Make a test of `async def test(world, *machines)`. Settings are spelt with `_` for `.`."""

    def decorate(script):
        def test():
            for seed in seeds:
                play(script, seed, brokers, replicas, controller or brokers, settings, together)

        test.__doc__ = script.__doc__
        return test

    return decorate


def play(script, seed, brokers, replicas, controller, settings, together=()):
    invariants = Invariants()

    async def main(world):
        async with world.admin() as admin:
            await admin.create_topic("t", assignment=[replicas])
        world.nursery.start_soon(invariants.run, world)
        await script(world, *world.machines.values())
        invariants.check_everything_again(world)

    settings = {name.replace("_", "."): value for name, value in settings.items()}
    simulate(
        seed,
        main,
        brokers=brokers,
        first=controller,
        settings=settings,
        on_start=invariants.watch,
        together=together,
    )


async def write(world, *values, topic="t", **options):
    """Returns the last offset, once all are acknowledged."""
    async with world.producer(**options) as producer:
        for value in values:
            receipt = await (await producer.send(topic, value, partition=0)).wait()
    return receipt.offset


async def is_acknowledged(world, value, within=3, **options):
    with trio.move_on_after(within + 1), contextlib.suppress(KafkaError):
        await write(world, value, delivery_timeout=within, **options)
        return True
    return False


async def read(world):
    records, _ = await workload.read_all(world, [T0])
    return [record.value for record in records.values()]


async def until_led_by(world, *machines, within=30):
    await eventually(lambda: world.leader("t") in machines, f"one of {machines} leads", within)


async def until_isr(world, *machines, within=60):
    ids = {machine.id for machine in machines}
    await eventually(lambda: set(world.state("t").isr) == ids, f"the ISR is {ids}", within)


async def until_lost(world, *machines):
    ids = {machine.id for machine in machines}
    await eventually(lambda: (s := world.state("t")) and set(s.lost) == ids, f"{ids} are lost")
    assert not await is_acknowledged(world, b"refused")


async def accept_the_loss(world, *machines):
    """Once the partition is offline for want of these machines' logs."""
    await until_lost(world, *machines)
    async with world.admin() as admin:
        assert (await admin.elect_leaders([T0], unclean=True)).elected


async def end_in_order(*machines, how="kill"):
    """Each leaves the ISR before the next goes."""
    for machine in machines:
        await getattr(machine, how)()
        await trio.sleep(0.5)


async def restart_in_order(*machines):
    for machine in machines:
        machine.start()
        await trio.sleep(1)
