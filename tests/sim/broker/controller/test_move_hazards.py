"""Moves that meet failed directories, damaged logs and brokers that are gone for good."""

import errno
from unittest import mock

import click
import pytest
import trio

from kafkalite.broker.metadata import znodes
from kafkalite.store.interface import Create
from kafkalite_cli.reassign_partitions.rebalancing import rebalance
from tests.support.sim.damage import SEGMENT, damage
from tests.support.sim.directories import VALUES, fail_in, on_two_directories
from tests.support.sim.moves import ONCE, move, throttle, until_on
from tests.support.sim.scenes import T0, accept_the_loss, read, scenario, until_isr, write
from tests.support.sim.world import DATA_DIRECTORY, eventually


async def until_moved(world, *replicas):
    await eventually(lambda: world.state("t").replicas == replicas, "the move is over", 10)


@on_two_directories(replicas=(1, 2), min_insync_replicas=1, seeds=ONCE)
async def test_what_a_failed_directory_once_had_does_not_end_a_move(world, old, failed):
    failed.disk.failed_directory = DATA_DIRECTORY
    await until_isr(world, old)
    await move(world, [2])
    failed.pause()  # so the leader is the first to speak to the next controller
    world.machines[3].cut_store()
    await (await world.controller()).kill()
    await trio.sleep(3)
    world.heal()
    await trio.sleep(3)
    assert world.state("t").replicas == (2, 1)
    assert await read(world) == VALUES


@scenario(replicas=(1,), seeds=ONCE)
async def test_an_unclean_election_ends_a_move_from_a_broker_that_is_gone(world, gone, *_):
    await gone.kill()
    await move(world, [2])
    async with world.admin() as admin:
        await admin.elect_leaders([T0], unclean=True)
    await until_moved(world, 2)


@on_two_directories(replicas=(1, 2), seeds=ONCE)
async def test_a_move_ends_when_the_failure_of_its_source_elects_its_target(world, old, kept):
    world.partition_off(kept, [old])
    await write(world, b"never committed", acks=1)
    await until_isr(world, old)
    await move(world, [2])
    old.disk.failed_directory = DATA_DIRECTORY
    await until_moved(world, 2)
    assert await read(world) == VALUES


@scenario(replicas=(1,), seeds=ONCE, log_flush_offset_checkpoint_interval_ms=1000)
async def test_a_move_does_not_delete_a_log_that_it_could_not_copy(world, old, *_):
    await write(world, *VALUES)
    await trio.sleep(3)
    await throttle(world, "leader", 0)
    await move(world, [2])
    await old.lose_power()
    damaged = damage(old)
    old.start()
    await accept_the_loss(world, old)
    await until_on(world, 2)
    (name,) = (name for name in old.disk.names(DATA_DIRECTORY) if name.endswith("-stray"))
    assert old.disk.read(f"{DATA_DIRECTORY}/{name}/{0:020d}.log") == damaged


@scenario(replicas=(1,), seeds=ONCE)
async def test_a_removal_that_kafka_has_since_undone_deletes_nothing(world, a, b, controller):
    await write(world, *VALUES)
    path = znodes.removed_path(a.partition("t").topic_id, 0)
    async with world.zookeeper.client().connect() as store:
        await store.write(Create(path, znodes.encode(znodes.RemovedZnode(brokers=(1,)))))
    await controller.kill()
    await trio.sleep(3)
    assert await read(world) == VALUES


@on_two_directories(replicas=(1, 2), seeds=ONCE)
async def test_damage_in_a_log_that_is_no_replica_disturbs_nobody(world, left, kept):
    await left.stop()
    left.disk.rename(f"{DATA_DIRECTORY}/t-0", f"{DATA_DIRECTORY}/copy")
    await move(world, [2, 3])
    left.start()
    await until_on(world, 2, 3)
    await left.stop()
    left.disk.rename(f"{DATA_DIRECTORY}/copy", f"{DATA_DIRECTORY}/t-0")
    damage(left)
    before = world.state("t")
    left.start()
    await trio.sleep(10)
    assert world.state("t") == before


@scenario(replicas=(1,), seeds=ONCE)
async def test_a_broker_is_not_called_retired_for_topics_hidden_from_the_user(world, *_):
    async def no_topic_may_be_described():
        return {}

    async with world.admin() as admin:
        admin.list_assignments = no_topic_may_be_described
        with pytest.raises(click.ClickException, match="Broker 1 still has a log of t-0"):
            await rebalance(
                admin, [1], throttle=None, by_rack=True, dry_run=False, reduce_replicas=False
            )


@pytest.mark.parametrize("replicas", [(1,), (1, 2)], ids=["a new copy", "one that was there"])
def test_the_copy_that_stays_is_synced_before_the_old_one_goes(replicas):
    @scenario(replicas=replicas, min_insync_replicas=1, log_flush_interval_messages=10**9)
    async def script(world, old, kept, _):
        await write(world, *VALUES)
        kept.disk.sync_delay = 0.5
        await move(world, [2])
        values = list(VALUES)
        while old.disk.exists(SEGMENT):
            values.append(b"%d" % len(values))
            await write(world, values[-1])
            await trio.sleep(3)
        await kept.lose_power()
        kept.start()
        await world.settle()
        assert await read(world) == values

    script()


@pytest.mark.parametrize("how", ["fails", "is unmounted", "fails its syncs"])
def test_a_move_does_not_end_on_a_disk_that_has_failed_unnoticed(how):
    @on_two_directories(replicas=(1, 2), min_insync_replicas=1, seeds=ONCE)
    async def script(world, old, kept):
        sync = kept.disk.sync
        if how == "fails":
            kept.disk.failed_directory = DATA_DIRECTORY
        elif how == "is unmounted":
            kept.disk.remove(f"{DATA_DIRECTORY}/meta.properties")  # its open files still work
        else:
            sync = fail_in(DATA_DIRECTORY, sync, errno.EIO)
        with mock.patch.object(kept.disk, "sync", sync):
            await move(world, [2])
            await trio.sleep(20)
        state = world.state("t")
        assert (state.replicas, state.leader, state.offline) == ((2, 1), 1, (2,))
        assert await read(world) == VALUES

    script()
