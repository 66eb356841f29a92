"""Brokers with two data directories. Topic `t` is in the first of them, and `u` in the second."""

import errno
from unittest import mock

import pytest
import trio

from kafkalite.protocol.errors import ErrorCode
from tests.support.sim.directories import VALUES, fail_in, on_two_directories
from tests.support.sim.scenes import (
    accept_the_loss,
    end_in_order,
    is_acknowledged,
    read,
    restart_in_order,
    scenario,
    until_isr,
    until_led_by,
    write,
)
from tests.support.sim.wire import produce_once
from tests.support.sim.world import DATA_DIRECTORY, SECOND_DIRECTORY, TWO_DIRECTORIES, eventually


async def layout(world, machine):
    async with world.admin() as admin:
        (found,) = (await admin.describe_log_dirs([machine.id])).values()
    return {d.path: None if d.is_offline else [p.topic for p in d.replicas] for d in found}


def is_trusted(world, machine, topic):
    state = world.state(topic)
    return machine.id in state.isr + state.eligible


@on_two_directories()
async def test_a_failed_directory_takes_only_its_own_replicas_offline(world, a, b, c):
    assert await layout(world, a) == {DATA_DIRECTORY: ["t"], SECOND_DIRECTORY: ["u"]}
    a.disk.failed_directory = DATA_DIRECTORY
    assert await produce_once(world, a, b"refused") == ErrorCode.KAFKA_STORAGE_ERROR
    await until_led_by(world, b, within=1)
    assert await is_acknowledged(world, b"stored", within=1)
    async with world.admin() as admin:
        await admin.create_topic("v", assignment=[(1,)])
    assert await layout(world, a) == {DATA_DIRECTORY: None, SECOND_DIRECTORY: ["u", "v"]}

    await (await world.controller()).kill()  # its successor has to be told again
    await trio.sleep(10)
    t, u = world.state("t"), world.state("u")
    assert (t.isr, t.offline, u.leader, u.isr, u.offline) == ((2, 3), (1,), 1, (1, 2, 3), ())
    await trio.sleep(10)
    assert world.state("t") == t

    await a.stop()
    a.disk.repair_directory()
    await restart_in_order(*world.machines.values())
    await world.settle()
    assert not world.state("t").offline
    assert await read(world) == [*VALUES, b"stored"]


@on_two_directories()
async def test_a_follower_in_a_failed_directory_does_not_hold_writes_up(world, a, b, c):
    b.disk.failed_directory = DATA_DIRECTORY
    for value in VALUES:
        assert await is_acknowledged(world, value, within=1)


@on_two_directories()
async def test_the_broker_stops_when_no_directory_is_left(world, a, b, c):
    for path in DATA_DIRECTORY, SECOND_DIRECTORY:
        await trio.sleep(1)
        assert a.is_running
        a.disk.remove(path)  # with no write to notice it by
        await trio.sleep(6)
    assert "removed, unmounted or replaced" in str(a.refusal)


@on_two_directories()
async def test_a_full_directory_withdraws_only_its_own_replicas(world, a, b, c):
    a.disk.full_directory = DATA_DIRECTORY
    assert await is_acknowledged(world, b"stored", within=2)
    async with world.admin() as admin:
        for name in "vw":
            await admin.create_topic(name, assignment=[(1,)])
    await trio.sleep(20)
    assert (world.state("t").isr, world.leader("u")) == ((2, 3), a)
    assert await layout(world, a) == {DATA_DIRECTORY: ["t"], SECOND_DIRECTORY: ["u", "v", "w"]}
    a.disk.full_directory = None
    await until_isr(world, a, b, c, within=5)


@on_two_directories()
async def test_a_full_directory_stays_online_although_a_log_has_no_segment(world, a, b, c):
    await a.kill()
    a.disk.remove(f"{DATA_DIRECTORY}/t-0/{0:020d}.log")
    a.disk.full_directory = DATA_DIRECTORY
    await restart_in_order(a)
    a.disk.full_directory = None
    await until_isr(world, a, b, c)
    assert await read(world) == VALUES


@on_two_directories(replicas=(1,))
async def test_no_empty_log_stands_in_for_one_in_a_missing_directory(world, a):
    await a.stop()
    a.disk.rename(DATA_DIRECTORY, "/unmounted")
    for _ in range(2):
        await restart_in_order(a)
        assert not await is_acknowledged(world, b"refused")
        assert (world.leader("t"), world.leader("u")) == (None, a)
        assert await layout(world, a) == {DATA_DIRECTORY: None, SECOND_DIRECTORY: ["u"]}
        await a.kill()
    a.disk.rename("/unmounted", DATA_DIRECTORY)
    a.start()
    await world.settle()
    assert await read(world) == VALUES


def replace_it_empty(machine):
    machine.disk.remove(DATA_DIRECTORY)
    machine.disk.make_directory(DATA_DIRECTORY)


def take_it_out_of_the_setting(machine):
    machine.settings["log.dirs"] = SECOND_DIRECTORY


def leave_it_unreadable(machine):
    machine.disk.failed_directory = DATA_DIRECTORY


def add_one(machine):
    machine.settings["log.dirs"] = f"/third,{TWO_DIRECTORIES}"


def swap_them(machine):
    names = DATA_DIRECTORY, "/spare", SECOND_DIRECTORY
    for source, target in ((0, 1), (2, 0), (1, 2)):
        machine.disk.rename(names[source], names[target])


def move_the_log(machine):
    """As `mv` does between two disks, where it copies and syncs nothing."""
    disk, source, target = machine.disk, f"{DATA_DIRECTORY}/t-0", f"{SECOND_DIRECTORY}/t-0"
    disk.make_directory(target)
    for name in disk.names(source):
        disk.create(f"{target}/{name}", disk.read(f"{source}/{name}"))
    disk.remove(source)


@pytest.mark.parametrize(
    ("change", "trusted"),
    [
        (replace_it_empty, "u"),
        (take_it_out_of_the_setting, "u"),
        (leave_it_unreadable, "u"),
        (add_one, "tu"),
        (swap_them, "tu"),
        (move_the_log, ""),
    ],
)
def test_each_directory_is_judged_by_itself(change, trusted):
    @on_two_directories(min_insync_replicas=1, seeds=[0])
    async def script(world, a, b, c):
        await end_in_order(c, b, a, how="stop")
        change(a)
        await restart_in_order(a)
        assert "".join(topic for topic in "tu" if world.leader(topic) is a) == trusted
        await restart_in_order(b, c)
        if a.disk.failed_directory:
            assert world.leader("t") is None  # only that log is known to have had everything
            await a.kill()
            a.disk.repair_directory()
            a.start()
        elif change in (replace_it_empty, take_it_out_of_the_setting):
            await accept_the_loss(world, a)
        await world.settle()
        assert await read(world) == VALUES

    script()


@pytest.mark.parametrize("old", [[], VALUES], ids=["empty", "written"])
@pytest.mark.parametrize("new", [[], [b"new"]], ids=["idle", "written to"])
def test_a_log_that_was_moved_by_hand_is_synced_at_the_start(old, new):
    @scenario(brokers=1, replicas=(1,), log_dirs=TWO_DIRECTORIES, log_segment_bytes=100)
    async def script(world, a):
        for value in old:
            await write(world, value)
        await a.stop()
        move_the_log(a)
        await restart_in_order(a)
        for value in new:
            await write(world, value)
        await a.lose_power()
        await restart_in_order(a)
        assert await read(world) == [*old, *new]

    script()


@on_two_directories(min_insync_replicas=1)
async def test_a_directory_that_was_left_out_is_refused_and_then_doubted(world, a, b, c):
    await a.stop()
    take_it_out_of_the_setting(a)
    a.start()
    await world.settle()
    await write(world, b"new")
    await end_in_order(c, b, a, how="stop")
    a.settings.clear()
    await restart_in_order(a)
    assert "/data/t-0 and /second/t-0 are logs of the same partition" in str(a.refusal)
    a.disk.remove(f"{SECOND_DIRECTORY}/t-0")  # the wrong one
    await restart_in_order(a, b, c)
    await accept_the_loss(world, a)
    await world.settle()
    assert await read(world) == [*VALUES, b"new"]


@on_two_directories(min_insync_replicas=1)
async def test_a_failure_that_the_controller_never_heard_of_is_remembered(world, a, b, c):
    await end_in_order(c, b)
    await trio.sleep(6)
    world.partition_off(a)
    a.disk.failed_directory = DATA_DIRECTORY
    await eventually(lambda: a.has_offline_directory, "it has noticed")
    await a.kill()
    a.disk.repair_directory()
    world.heal()
    await restart_in_order(a)
    assert (is_trusted(world, a, "t"), is_trusted(world, a, "u")) == (False, True)
    await restart_in_order(b, c)
    await world.settle()
    assert not any(name.endswith(".failed") for name in a.disk.names(SECOND_DIRECTORY))


@on_two_directories(replicas=(1,))
async def test_a_topic_that_was_made_again_while_its_directory_was_away(world, a):
    a.disk.failed_directory = DATA_DIRECTORY
    await eventually(lambda: a.has_offline_directory, "it has noticed")
    async with world.admin() as admin:
        await admin.delete_topic("t")
        await admin.create_topic("t", assignment=[(1,)])
    await write(world, b"new")
    await a.stop()
    a.disk.repair_directory()
    a.start()
    await world.settle()
    assert await read(world) == [b"new"]
    await trio.sleep(1)
    assert not any(name.startswith("t-0") for name in a.disk.names(DATA_DIRECTORY))
    assert not any(name.endswith(".deleted") for name in a.disk.names(SECOND_DIRECTORY))


@on_two_directories(replicas=(1,), seeds=[0])
async def test_a_disk_is_missed_though_another_is_mounted_in_its_place(world, a):
    await a.stop()
    a.disk.rename(DATA_DIRECTORY, "/unmounted")
    a.disk.rename(SECOND_DIRECTORY, DATA_DIRECTORY)
    await restart_in_order(a)
    assert await layout(world, a) == {DATA_DIRECTORY: ["u"], SECOND_DIRECTORY: None}
    assert world.leader("t") is None


@on_two_directories(replicas=(1,), seeds=[0])
async def test_a_disk_is_missed_though_no_other_can_be_read(world, a):
    await a.stop()
    a.disk.rename(DATA_DIRECTORY, "/unmounted")
    with mock.patch.object(a.disk, "lock", fail_in(SECOND_DIRECTORY, a.disk.lock)):
        await restart_in_order(a)
    assert "Cannot use /second" in str(a.refusal)
    assert not a.disk.exists(DATA_DIRECTORY)


@on_two_directories(replicas=(1,), seeds=[0])
async def test_a_deletion_waits_for_room_to_rename_the_log(world, a):
    with mock.patch.object(a.disk, "rename", fail_in(DATA_DIRECTORY, a.disk.rename, errno.ENOSPC)):
        async with world.admin() as admin:
            await admin.delete_topic("t")
        await trio.sleep(1)
    await trio.sleep(1)
    assert await layout(world, a) == {DATA_DIRECTORY: [], SECOND_DIRECTORY: ["u"]}
    assert not any(name.startswith("t-0") for name in a.disk.names(DATA_DIRECTORY))
