"""The main job, simulated: a leader and then the controller die under load, and nothing is lost."""

import os
import subprocess
import sys

import pytest
import trio

from kafkalite.client import TopicPartition
from tests.support.history import History
from tests.support.sim import workload
from tests.support.sim.invariants import Invariants
from tests.support.sim.world import eventually, simulate

PARTITIONS = [TopicPartition("events", index) for index in range(3)]


def run_failover(seed):
    """Returns a digest of every byte that crossed the network, and when it did."""
    history, invariants = History(), Invariants()

    async def kill_and_restart(world, victim):
        await victim.kill()
        before = len(history.acknowledged)
        await eventually(
            lambda: all(world.state("events", p).leader not in (victim.id, -1) for p in range(3)),
            "every partition has a live leader",
            within=1,
        )
        await eventually(lambda: len(history.acknowledged) > before + 50, "writes go on")
        victim.start()
        await world.settle()

    async def scenario(world):
        async with world.admin() as admin:
            await admin.create_topic("events", partitions=3)
        pace = workload.Pace(world.fork_rng(), pause=0.002)
        world.nursery.start_soon(invariants.run, world)
        world.nursery.start_soon(workload.follow, world, history, PARTITIONS)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(workload.write, world, history, PARTITIONS, pace)
            await eventually(lambda: len(history.acknowledged) > 50, "writes begin")
            controller = await world.controller()
            leaders = (world.leader("events", index) for index in range(3))
            await kill_and_restart(world, next(m for m in leaders if m is not controller))
            await kill_and_restart(world, controller)
            assert await world.controller() not in (controller, None)
            pace.stop()
        records, _ = await workload.read_all(world, PARTITIONS)
        history.check_final({place: record.value for place, record in records.items()})
        invariants.check_everything_again(world)
        assert len(records) == len(history.acknowledged) == len(history.sent)
        return world.internet.trace.hexdigest()

    return simulate(seed, scenario, on_start=invariants.watch)


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_lost_when_a_leader_and_then_the_controller_die(seed):
    run_failover(seed)


def test_a_seed_replays_identically_even_in_another_process():
    program = (
        "from tests.sim.broker.controller.test_failover import run_failover; print(run_failover(7))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    elsewhere = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert run_failover(7) == run_failover(7) == elsewhere.strip()
    assert run_failover(8) != run_failover(7)
