"""A broker comes back to a data directory that is not as it left it."""

import copy

import pytest
import trio
from msgspec.structs import replace

from kafkalite.broker.log.layout import partition_metadata
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metrics.readiness import obstacles
from kafkalite.store.interface import Set
from tests.support.kafka_data import files_on
from tests.support.sim.damage import LOG, SEGMENT, VALUES, start_and_settle
from tests.support.sim.scenes import (
    accept_the_loss,
    end_in_order,
    read,
    restart_in_order,
    scenario,
    until_lost,
    write,
)
from tests.support.sim.world import DATA_DIRECTORY, TWO_DIRECTORIES, eventually

REMEDY = "kl-leader-election --election-type unclean --topic t --partition 0"
METADATA = f"{LOG}/partition.metadata"


def alone(**settings):
    return scenario(brokers=1, replicas=(1,), seeds=[0], **settings)


def copy_tree(disk, source, target):
    """As `cp -r` does, with no sync."""
    try:
        names = disk.names(source)
    except NotADirectoryError:
        disk.create(target, disk.read(source))
        return
    disk.make_directory(target)
    for name in names:
        copy_tree(disk, f"{source}/{name}", f"{target}/{name}")


def restore(disk, backup):
    disk.remove(DATA_DIRECTORY)
    copy_tree(disk, backup, DATA_DIRECTORY)


@pytest.mark.parametrize("how", ["stop", "kill", "lose_power"])
@pytest.mark.parametrize(
    "files",
    [
        [METADATA],
        [f"{DATA_DIRECTORY}/broker.checkpoint"],
        [METADATA, f"{LOG}/partition.checkpoint", f"{DATA_DIRECTORY}/broker.checkpoint"],
    ],
    ids=["partition.metadata", "broker.checkpoint", "all three"],
)
@pytest.mark.parametrize("brokers", [1, 3])
def test_records_are_served_without_the_files_beside_them(brokers, files, how):
    @scenario(
        brokers=brokers, replicas=(1, 2, 3)[:brokers], together=(1, 2, 3)[:brokers], seeds=[0]
    )
    async def script(world, *machines):
        await write(world, *VALUES)
        expected = partition_metadata(machines[0].partition("t").topic_id)
        await end_in_order(*machines, how=how)
        for machine in machines:
            for file in files:
                machine.disk.remove(file)
        await start_and_settle(world, *machines)
        assert await read(world) == VALUES
        assert all(machine.disk.read(METADATA) == expected for machine in machines)

    script()


@scenario(brokers=2, replicas=(1,), seeds=[0])
async def test_a_log_without_an_id_is_not_taken_for_a_later_topic_of_its_name(world, a, b):
    await write(world, b"deleted")
    await a.stop()
    async with world.admin() as admin:
        await admin.delete_topic("t")
        await admin.create_topic("t", assignment=[(2, 1)])
    for file in METADATA, f"{DATA_DIRECTORY}/broker.checkpoint":
        a.disk.remove(file)
    await start_and_settle(world, a)
    assert a.partition("t").log.end_offset == 0
    assert b"deleted" in a.disk.read(SEGMENT)


@alone()
async def test_what_is_not_the_brokers_own_is_left_as_it_is(world, a):
    await write(world, *VALUES)
    await a.stop()
    disk = a.disk
    for name in "t-20240101", "t-0-backup-1", "u-0", "t-0.old-delete", "t-00":
        copy_tree(disk, LOG, f"{DATA_DIRECTORY}/{name}")
    disk.create(f"{DATA_DIRECTORY}/u-0/{7:020d}.log", b"recovery would cut this off")
    for name in "photos-2024", "to-delete", "v-0":
        disk.make_directory(f"{DATA_DIRECTORY}/{name}")
        disk.create(f"{DATA_DIRECTORY}/{name}/keep.tmp", b"mine")
    for name in "notes-1", "w-0", "backup.failed":
        disk.create(f"{DATA_DIRECTORY}/{name}", b"mine")
    own = f"{LOG}/", f"{DATA_DIRECTORY}/broker.", f"{DATA_DIRECTORY}/meta."

    def others():
        files = files_on(disk).items()
        return {path: data for path, data in files if not path.startswith(own) and "+" not in path}

    before = others()
    del before[LOG]
    await start_and_settle(world, a)
    assert await read(world) == VALUES
    async with world.admin() as admin:
        await admin.delete_topic("t")
        for topic in "uvw":
            await admin.create_topic(topic, assignment=[(1,)])
            assert await write(world, b"first", topic=topic) == 0
    await a.stop()
    await start_and_settle(world, a)
    for topic in "uvw":
        assert await write(world, b"second", topic=topic) == 1
    assert others() == before


def unmount(disk):
    disk.rename(DATA_DIRECTORY, "/unmounted")
    disk.make_directory(DATA_DIRECTORY)
    return lambda: disk.rename("/unmounted", DATA_DIRECTORY)


def lose_the_directory(disk):
    disk.rename(DATA_DIRECTORY, "/unmounted")
    return lambda: disk.rename("/unmounted", DATA_DIRECTORY)


def move_the_log_away(disk):
    disk.rename(LOG, f"{LOG}.away")
    return lambda: disk.rename(f"{LOG}.away", LOG)


def rename_the_log(disk):
    disk.rename(LOG, f"{DATA_DIRECTORY}/old-0")
    return lambda: disk.rename(f"{DATA_DIRECTORY}/old-0", LOG)


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.parametrize("lose", [unmount, lose_the_directory, move_the_log_away, rename_the_log])
@pytest.mark.parametrize("brokers", [1, 2])
def test_the_only_copy_is_waited_for_until_it_is_back(brokers, lose, how, caplog):
    @scenario(brokers=brokers, replicas=(1,), seeds=[0])
    async def script(world, a, *_):
        await write(world, *VALUES)
        await getattr(a, how)()
        put_back = lose(a.disk)
        for _ in range(2):  # a restart does not make it forget
            a.start()
            await eventually(lambda: a.broker, "it is up")
            await until_lost(world, a)
            assert not a.disk.exists(LOG)
            (obstacle,) = await obstacles(a.broker.services, trio.Event())
            assert obstacle.startswith("Logs that it has lost: 1.")
            await getattr(a, how)()
        put_back()
        await start_and_settle(world, a)
        assert await read(world) == VALUES

    script()
    assert REMEDY in caplog.text
    assert "may have lost records" not in caplog.text


def test_the_loss_can_be_accepted_and_that_is_logged(caplog):
    @alone()
    async def script(world, a):
        await write(world, *VALUES)
        await a.stop()
        unmount(a.disk)
        a.start()
        await accept_the_loss(world, a)
        assert await write(world, b"first") == 0
        await a.lose_power()
        await start_and_settle(world, a)
        assert await read(world) == [b"first"]

    script()
    assert (
        "t-0 may have lost records. After an unclean election, broker 1 leads in epoch 2, and its "
        "log ends at offset 0." in caplog.text
    )


def test_an_election_that_the_setting_allows_is_logged_too(caplog):
    @scenario(replicas=(1, 2), min_insync_replicas=1, unclean_leader_election_enable="true")
    async def script(world, a, b, _):
        await end_in_order(b, a)
        b.start()
        await eventually(lambda: world.leader("t") is b, "it leads")

    script()
    assert "After an unclean election, broker 2 leads" in caplog.text


def test_an_election_after_a_power_cut_is_logged(caplog):
    @alone(log_flush_interval_messages=1000)
    async def script(world, a):
        await write(world, *VALUES)
        await a.lose_power()
        await start_and_settle(world, a)

    script()
    assert "t-0 may have lost records. Brokers [1] had every record, and have lost" in caplog.text


@pytest.mark.parametrize("taken", ["after a stop", "while it ran", "as a snapshot"])
@pytest.mark.parametrize("starts_empty_first", [False, True])
def test_an_older_copy_does_not_lead(taken, starts_empty_first):
    @alone()
    async def script(world, a):
        await write(world, b"old")
        if taken != "while it ran":
            await a.stop()
        copy_tree(a.disk, DATA_DIRECTORY, "/backup")
        snapshot = copy.deepcopy(a.disk)
        await start_and_settle(world, a)
        await write(world, b"new")
        await a.kill()
        if starts_empty_first:
            unmount(a.disk)
            a.start()
            await until_lost(world, a)
            await a.stop()
        if taken == "as a snapshot":
            a.disk = snapshot
        else:
            restore(a.disk, "/backup")
        for _ in range(2):
            await a.stop()
            a.start()
            await until_lost(world, a)
        await accept_the_loss(world, a)
        assert await read(world) == [b"old"]

    script()


@pytest.mark.parametrize(("how", "after"), [("stop", 0), ("kill", 6)])
def test_a_rollback_to_a_snapshot_of_the_running_broker_does_not_lead(how, after):
    @alone()
    async def script(world, a):
        await write(world, b"old")
        await trio.sleep(6)
        snapshot = copy.deepcopy(a.disk)
        snapshot._locks.clear()
        await write(world, b"new")
        await trio.sleep(after)
        await getattr(a, how)()
        a.disk = snapshot
        a.start()
        await accept_the_loss(world, a)
        assert await read(world) == [b"old"]

    script()


@alone(log_dirs=TWO_DIRECTORIES)
async def test_a_stop_in_the_middle_of_a_count_leaves_no_directory_behind(world, a):
    first, second = a.broker.services.directories.all
    probe_first, probe_second = first.probe, second.probe
    is_counting, has_reached_second = trio.Event(), trio.Event()

    async def slow_once():
        await probe_first()
        if not is_counting.is_set():
            is_counting.set()
            with trio.move_on_after(1):
                await has_reached_second.wait()

    async def noted():
        await probe_second()
        has_reached_second.set()

    async with world.admin() as admin:
        await admin.create_topic("u", assignment=[(1,)])
    first.probe, second.probe = slow_once, noted
    await write(world, b"on the second disk", topic="u")
    await is_counting.wait()
    await a.stop()
    a.start()
    await eventually(lambda: a.broker and a.partition("u").leadership, "it leads again")
    assert await write(world, b"more", topic="u") == 1


@alone()
async def test_a_process_that_comes_back_in_a_snapshot_does_not_lead(world, a):
    await write(world, b"old")
    await trio.sleep(6)
    a.cut_store()
    path = znodes.registration_path(a.id)
    async with world.zookeeper.client().connect() as store:  # as if it had gone on writing
        node = await store.get(path)
        record = znodes.decode(path, node, znodes.RegistrationZnode)
        later = replace(record, start_count=record.start_count + 1)
        await store.write(Set(path, znodes.encode(later), node.version))
    await trio.sleep(10)
    a.heal_store()
    await eventually(lambda: "snapshot is restored" in str(a.refusal), "it has stopped")
    a.start()
    await until_lost(world, a)


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_a_rollback_is_told_from_the_return_of_a_failed_directory(is_rolled_back):
    @alone(log_dirs=TWO_DIRECTORIES)
    async def script(world, a):
        async with world.admin() as admin:
            await admin.create_topic("u", assignment=[(1,)])
        await write(world, b"on the second disk", topic="u")
        await write(world, b"old")
        await trio.sleep(6)
        a.broker.services.directories.all[1].health.fail(OSError("it has failed"))
        snapshot = copy.deepcopy(a.disk)
        snapshot._locks.clear()
        for _ in range(3):
            await write(world, b"new")
            await trio.sleep(6)
        await a.kill()
        if is_rolled_back:
            a.disk = snapshot
        a.start()
        if is_rolled_back:
            await accept_the_loss(world, a)
        await world.settle()
        assert len(await read(world)) == (1 if is_rolled_back else 4)
        assert a.partition("u").log.high_watermark == 1

    script()


@pytest.mark.parametrize("how", ["stop", "kill", "lose_power"])
@pytest.mark.parametrize("what", ["the log", "its last segment"])
def test_a_log_that_is_shorter_than_it_was_does_not_lead(what, how):
    @alone(log_segment_bytes=100, log_flush_offset_checkpoint_interval_ms=1000)
    async def script(world, a):
        await write(world, b"old")
        copy_tree(a.disk, LOG, "/backup")
        await write(world, b"new")
        await trio.sleep(6)
        await getattr(a, how)()
        if what == "the log":
            a.disk.remove(LOG)
            copy_tree(a.disk, "/backup", LOG)
        else:
            a.disk.remove(f"{LOG}/{1:020d}.log")
        a.start()
        await accept_the_loss(world, a)
        assert await read(world) == [b"old"]

    script()


@scenario(brokers=1, replicas=(1,))
async def test_a_directory_that_was_copied_after_a_stop_is_trusted_and_synced(world, a):
    await write(world, *VALUES)
    await a.stop()
    copy_tree(a.disk, DATA_DIRECTORY, "/backup")
    restore(a.disk, "/backup")
    await start_and_settle(world, a)
    await a.lose_power()
    await start_and_settle(world, a)
    assert await read(world) == VALUES


@scenario(together=(1, 2, 3))
async def test_followers_that_lost_power_do_not_stand_in_for_the_leaders_disk(world, a, b, c):
    """Only the leader had synced, and its disk is not mounted after the reboot."""
    await write(world, *VALUES)
    await a.lose_power()
    put_back = unmount(a.disk)
    await restart_in_order(a, b, c)
    await until_lost(world, a)
    await a.stop()
    put_back()
    await start_and_settle(world, a)
    assert await read(world) == VALUES


@scenario(brokers=1, replicas=(1,), seeds=range(10))
async def test_a_log_that_never_reached_the_disk_is_not_waited_for(world, a):
    a.disk.sync_delay = 5
    async with world.admin() as admin:
        await admin.create_topic("u", assignment=[(1,)])
    await a.lose_power()
    a.disk.sync_delay = 0
    await start_and_settle(world, a)
