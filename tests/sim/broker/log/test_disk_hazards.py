"""Power cuts, full disks, failing disks and damaged logs, on whole brokers."""

import copy

import pytest
import trio

from kafkalite.protocol.errors import ErrorCode
from tests.support.sim.damage import LOG, SEGMENT, VALUES, damage, start_and_settle
from tests.support.sim.disk import SimDisk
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
from tests.support.sim.wire import ask_latest_offset, idempotent, produce_once, send
from tests.support.sim.world import DATA_DIRECTORY, eventually, now_ms, simulate


async def lose_power_together(*machines):
    async with trio.open_nursery() as nursery:
        for machine in machines:
            nursery.start_soon(machine.lose_power)


@pytest.mark.parametrize("acks", [1, "all"])
@pytest.mark.parametrize(
    "setting", [{"log_flush_interval_messages": 1}, {"log_flush_interval_ms": 0}]
)
def test_with_a_sync_for_every_write_all_machines_may_lose_power(acks, setting):
    @scenario(**setting)
    async def script(world, *machines):
        await write(world, *VALUES, acks=acks)
        for machine in machines[: 1 if acks == 1 else 3]:
            file = machine.disk.open(SEGMENT)
            assert file.synced == file.data
        await lose_power_together(*machines)
        await start_and_settle(world, *machines)
        assert await read(world) == VALUES

    script()


@scenario(log_flush_interval_ms=200)
async def test_flush_ms_syncs_what_no_later_write_would(world, *machines):
    await write(world, b"v")
    files = [machine.disk.open(SEGMENT) for machine in machines]
    await eventually(lambda: all(file.synced for file in files), "all have synced", within=0.3)


@scenario(log_flush_offset_checkpoint_interval_ms=100, log_segment_bytes=100)
async def test_a_slow_sync_holds_up_no_request(world, a, b, c):
    """KAFKA-15046: segments roll and checkpoints fall due while the disk takes a minute to sync."""
    a.disk.sync_delay = 60
    for value in VALUES:
        assert await is_acknowledged(world, value, within=0.1)
        await trio.sleep(0.2)
    assert await read(world) == VALUES


@scenario()
async def test_a_leader_with_a_full_disk_hands_over_and_returns_when_there_is_room(world, a, b, c):
    a.disk.is_full = True
    refusal = await produce_once(world, a, b"refused")
    assert (refusal, refusal.retriable) == (ErrorCode.KAFKA_STORAGE_ERROR, True)
    await until_led_by(world, b, within=1)
    assert await is_acknowledged(world, b"stored", within=1)
    await trio.sleep(20)
    await until_isr(world, b, c, within=1)
    a.disk.is_full = False
    await until_isr(world, a, b, c, within=5)
    assert await read(world) == [b"stored"]


@scenario()
async def test_a_follower_with_a_full_disk_does_not_hold_writes_up(world, a, b, c):
    b.disk.is_full = True
    assert await is_acknowledged(world, b"stored", within=1)


@scenario(brokers=1, replicas=(1,))
async def test_a_lone_broker_with_a_full_disk_serves_reads_even_after_a_restart(world, a):
    await write(world, *VALUES)
    a.disk.is_full = True
    assert not await is_acknowledged(world, b"refused")
    assert await read(world) == VALUES
    await a.kill()
    await start_and_settle(world, a)
    assert await read(world) == VALUES
    a.disk.is_full = False
    assert await write(world, b"stored") == len(VALUES)


@scenario(brokers=1, replicas=(1,), log_segment_bytes=100, log_retention_check_interval_ms=1000)
async def test_retention_frees_a_disk_that_has_no_room_even_for_a_checkpoint(world, a):
    await write(world, *VALUES)
    await trio.sleep(61)  # until there is a checkpoint that names the first segment
    a.disk.is_full = True
    async with world.admin() as admin:
        await admin.alter_configs("topic", "t", {"retention.bytes": "1"})
    await eventually(lambda: a.disk.read(SEGMENT) is None, "old segments are gone", within=2)
    await a.stop()
    assert a.refusal is None
    await start_and_settle(world, a)
    assert a.partition("t").log.damage is None


@scenario(log_flush_interval_messages=1)
async def test_a_failed_sync_acknowledges_nothing_and_stops_the_broker(world, a, b, c):
    await write(world, b"first")
    a.disk.fail_next_sync = True
    with pytest.raises(ConnectionError):
        await produce_once(world, a, b"in doubt", acks=1)
    await eventually(lambda: not a.is_running, "it has stopped")
    assert "Check the disk" in str(a.refusal)
    assert a.disk.read(f"{DATA_DIRECTORY}/broker.checkpoint") is None
    await start_and_settle(world, a)


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.parametrize("everyone", [False, True])
def test_a_damaged_log_is_set_aside_and_fetched_again(how, everyone):
    """After a stop, a read or the scrub finds it. After a kill, recovery does."""

    @scenario()
    async def script(world, a, b, c):
        await write(world, *VALUES)
        await trio.sleep(1)
        await end_in_order(*(c, b, a) if everyone else (a,), how=how)
        damaged = damage(a)
        await restart_in_order(a, b, c)
        await eventually(lambda: a.disk.read(SEGMENT) == b.disk.read(SEGMENT), "it is whole again")
        await world.settle()
        assert await read(world) == VALUES
        (stray,) = [name for name in a.disk.names(DATA_DIRECTORY) if name.endswith("-stray")]
        assert a.disk.read(SEGMENT.replace("t-0", stray)) == damaged

    script()


@scenario(log_flush_interval_messages=1, log_flush_offset_checkpoint_interval_ms=1000)
async def test_an_unreadable_log_does_not_hold_up_the_election_after_a_power_cut(world, a, b, c):
    await write(world, *VALUES)
    await trio.sleep(3)
    await lose_power_together(a, b, c)
    damage(a)
    await start_and_settle(world, a, b, c)
    assert await read(world) == VALUES


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_with_no_other_replica_a_damaged_log_is_refused_and_left_as_it_is(how, caplog):
    @scenario(brokers=1, replicas=(1,))
    async def script(world, a):
        await write(world, *VALUES)
        await getattr(a, how)()
        damaged = damage(a)
        await start_and_settle(world, a)
        with trio.move_on_after(20):
            async with world.consumer() as consumer:
                await consumer.subscribe("t")
                async for record in consumer:
                    assert record.offset < 2
        assert a.disk.read(SEGMENT) == damaged

    script()
    assert f"{SEGMENT} has no valid record batch at byte" in caplog.text


@pytest.mark.parametrize("meanwhile", ["the volume was not mounted", "it was only a backup"])
def test_an_older_directory_is_not_trusted(meanwhile):
    @scenario()
    async def script(world, a, b, c):
        await write(world, b"old")
        await a.stop()
        older = copy.deepcopy(a.disk)
        if meanwhile == "the volume was not mounted":
            a.disk = SimDisk(world.fork_rng(), now_ms)
        await start_and_settle(world, a)
        await write(world, b"new")
        await end_in_order(c, b, a, how="stop")
        a.disk = older
        await restart_in_order(a, b, c)
        await world.settle()
        assert await read(world) == [b"old", b"new"]

    script()


@scenario(brokers=1, replicas=(1,), log_flush_interval_messages=1)
async def test_a_retry_after_a_kill_is_acknowledged_only_once_synced(world, a):
    a.disk.sync_delay = 5
    assert await send(world, a, idempotent(b"X")) == ErrorCode.REQUEST_TIMED_OUT
    await a.kill()
    a.disk.sync_delay = 0
    await start_and_settle(world, a)
    assert await send(world, a, idempotent(b"X")) == ErrorCode.NONE
    file = a.disk.open(SEGMENT)
    assert file.synced == file.data


@scenario(log_flush_interval_messages=1)
async def test_a_follower_elected_in_mid_sync_finishes_it(world, a, b, c):
    await write(world, b"first")
    b.disk.sync_delay = 0.5
    assert await send(world, a, idempotent(b"X"), timeout_ms=100) == ErrorCode.REQUEST_TIMED_OUT
    await a.kill()
    await until_led_by(world, b)
    b.disk.sync_delay = 0
    await trio.sleep(20)
    assert await ask_latest_offset(world, b) == 2
    assert await send(world, b, idempotent(b"X")) == ErrorCode.NONE


@scenario(brokers=4)
async def test_a_kill_just_after_a_topic_deletion_loses_no_trust(world, a, b, c, d):
    await write(world, b"v")
    async with world.admin() as admin:
        await admin.create_topic("u", assignment=[(1, 2, 3)])
        await write(world, b"v", topic="u")
        await trio.sleep(6)
        await c.kill()  # and it stays away
        await until_isr(world, a, b)
        await admin.delete_topic("u")
    for machine in (a, b):
        await machine.kill()
    for machine in (a, b):
        machine.start()
    assert await is_acknowledged(world, b"w", within=60), world.state("t")


@pytest.mark.parametrize("path", [LOG, SEGMENT])
def test_what_vanished_soon_after_its_creation_is_missed(path):
    @scenario(brokers=4)
    async def script(world, a, b, c, d):
        await write(world, *VALUES)
        await end_in_order(c, b, a)
        a.disk.remove(path)
        await restart_in_order(a, b, c)
        await world.settle()
        assert await read(world) == VALUES

    script()


@scenario(brokers=4, min_insync_replicas=1, unclean_leader_election_enable="true")
async def test_an_unreadable_last_replica_gives_way_to_an_unclean_election(world, a, b, c, d):
    await write(world, *VALUES)
    await end_in_order(c, b, a)
    damage(a)
    await restart_in_order(a, b, c)
    await trio.sleep(30)
    assert await is_acknowledged(world, b"w", within=60), world.state("t")


@scenario(brokers=4, min_insync_replicas=1)
async def test_moving_an_unreadable_last_replica_away_lets_the_others_be_elected(world, a, b, c, d):
    await write(world, *VALUES)
    await end_in_order(c, b, a)
    damage(a)
    for machine in (a, b, c):
        machine.start()
    assert not await is_acknowledged(world, b"refused", within=20)
    await a.stop()
    a.disk.remove(LOG)
    a.start()
    await accept_the_loss(world, a)
    await world.settle()
    assert await read(world) == VALUES


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.parametrize("batch", [2, 4])
@pytest.mark.parametrize("byte", [7, 10, 15], ids=["offset", "length", "epoch"])
def test_a_flip_outside_the_crc_is_not_passed_on(how, batch, byte):
    async def script(world):
        a, b, c, _ = world.machines.values()
        async with world.admin() as admin:
            await admin.create_topic("t", assignment=[(1, 2, 3)])
        await write(world, *VALUES)
        await end_in_order(c, b, a, how=how)
        data = a.disk.open(SEGMENT).data
        data[len(data) // 5 * batch + byte] ^= 8
        await restart_in_order(a, b, c)
        await world.settle()
        assert await write(world, b"next") == len(VALUES)
        assert await read(world) == [*VALUES, b"next"]
        await eventually(lambda: a.disk.read(SEGMENT) == b.disk.read(SEGMENT), "they are alike")

    simulate(0, script, brokers=4, first=4)


@scenario()
async def test_restarts_on_full_disks_cost_no_trust(world, a, b, c):
    await write(world, *VALUES)
    for machine in (a, b, c):
        machine.disk.is_full = True
    for _ in range(2):
        for machine in (a, b, c):
            await machine.stop()
        await restart_in_order(a, b, c)
        assert not world.state("t").last_known_eligible
    assert await read(world) == VALUES


@scenario(log_flush_interval_messages=1)
async def test_a_full_disk_does_not_hold_up_the_election_after_a_power_cut(world, a, b, c):
    await write(world, *VALUES)
    a.disk.is_full = True
    async with world.admin() as admin:
        await admin.create_topic("no-room-for-its-log", assignment=[(1,)])
    await lose_power_together(a, b, c)
    await restart_in_order(a, b, c)
    assert await is_acknowledged(world, b"next", within=30)
    assert await read(world) == [*VALUES, b"next"]


@scenario(log_segment_bytes=100, log_retention_check_interval_ms=1000)
async def test_a_full_follower_frees_what_its_leader_has_expired(world, a, b, c):
    await write(world, *VALUES)
    await trio.sleep(1)
    b.disk.is_full = True
    await write(world, *VALUES)
    async with world.admin() as admin:
        await admin.alter_configs("topic", "t", {"retention.bytes": "200"})
    await eventually(lambda: b.disk.read(SEGMENT) is None, "its first segment is gone")


@scenario(brokers=1, replicas=(1,), log_flush_interval_messages=1)
async def test_a_restart_does_not_turn_a_failed_sync_into_a_success(world, a):
    a.disk.fail_next_sync = True
    with pytest.raises(ConnectionError):
        await send(world, a, idempotent(b"retried"))
    await eventually(lambda: not a.is_running, "it has stopped")
    await start_and_settle(world, a)
    assert await send(world, a, idempotent(b"retried")) == ErrorCode.NONE
    assert b"retried" in a.disk.open(SEGMENT).synced


@scenario(brokers=4, log_flush_interval_messages=1)
async def test_an_unreadable_last_replica_gives_way_to_those_that_lost_power(world, a, b, c, d):
    await write(world, *VALUES)
    world.partition_off(a, [b, c])
    for machine in (b, c):
        await machine.lose_power()
    await restart_in_order(b, c)
    await eventually(lambda: world.state("t").isr == (1,), "only broker 1 is trusted")
    await a.kill()
    damage(a)
    world.heal()
    await start_and_settle(world, a)
    assert await read(world) == VALUES
