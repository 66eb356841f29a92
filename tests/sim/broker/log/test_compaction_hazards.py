"""Compaction against replication, and against records that it could choke on."""

import trio

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.records import Record, build_batch, read_records
from tests.support.logs import make_batch
from tests.support.sim.scenes import (
    T0,
    end_in_order,
    read,
    restart_in_order,
    scenario,
    until_isr,
    until_led_by,
)
from tests.support.sim.wire import send
from tests.support.sim.world import DATA_DIRECTORY, eventually, now_ms

COMPACTED = {
    "log_cleanup_policy": "compact",
    "log_segment_bytes": 200,
    "log_cleaner_backoff_ms": 100,
    "leader_imbalance_check_interval_seconds": 30,
}


async def fill(world, leader):
    for _ in range(6):
        assert await send(world, leader, make_batch((b"k", b"v"))) == ErrorCode.NONE
    await trio.sleep(2)


@scenario(**COMPACTED)
async def test_extreme_timestamps_are_compacted_into_readable_batches(world, a, b, c):
    wrapping = [Record(0, -(2**63), b"k", b"old"), Record(1, -(2**63) - 1, b"j", b"kept")]
    tombstone = make_batch((b"gone", None), timestamp=-(2**63))
    for batch in (memoryview(build_batch(wrapping)), tombstone):
        assert await send(world, a, batch) == ErrorCode.NONE
    await fill(world, a)
    assert (await read(world))[:3] == [b"kept", None, b"v"]


@scenario(brokers=4, **COMPACTED)
async def test_compaction_does_not_hide_a_divergence(world, a, b, c, d):
    await send(world, a, make_batch((b"key", b"acknowledged")))
    world.partition_off(a, [b, c])
    await send(world, a, make_batch((b"key", b"never committed")), timeout_ms=100)
    await a.kill()
    await until_led_by(world, b)
    await trio.sleep(0.5)
    world.heal()
    await fill(world, b)  # epoch 1's first batch, at offset 1, is compacted away
    await c.lose_power(wipe=True)  # its new copy has epoch 1 starting later
    c.start()
    await trio.sleep(15)
    await until_isr(world, b, c)
    await b.stop()
    await until_led_by(world, c)
    a.start()
    b.start()
    await world.settle()
    await until_led_by(world, a, within=40)
    values = await read(world)
    assert b"acknowledged" in values
    assert b"never committed" not in values


# Every record is compacted within a second, and nothing but the replicas holds a tombstone back.
EAGER = {
    "log_cleanup_policy": "compact",
    "log_cleaner_backoff_ms": 300,
    "log_cleaner_min_cleanable_ratio": 0.01,
    "log_cleaner_max_compaction_lag_ms": 300,
    "log_cleaner_delete_retention_ms": 300,
    "log_flush_offset_checkpoint_interval_ms": 1000,
    "producer_id_expiration_ms": 1000,
    "auto_leader_rebalance_enable": "false",
    "seeds": range(2),
}


async def put(world, *pairs):
    for pair in pairs:
        batch = make_batch(pair, timestamp=now_ms())
        assert await send(world, world.leader("t"), batch) == ErrorCode.NONE


def stored(machine):
    batches = machine.partition("t").log.batches(0)
    return [
        (r.key, r.value) for h, batch in batches if not h.is_control for r in read_records(batch)
    ]


async def until_all_store(machines, *pairs):
    await eventually(
        lambda: all(m.broker and stored(m) == list(pairs) for m in machines),
        f"{machines} hold only {pairs}",
        within=30,
    )


async def move(world, *machines):
    ids = tuple(machine.id for machine in machines)
    async with world.admin() as admin:
        await admin.reassign_partitions({T0: ids})
    await eventually(lambda: world.state("t").replicas == ids, "the move is over")


@scenario(brokers=6, **EAGER | {"log_flush_offset_checkpoint_interval_ms": 60_000})
async def test_kills_lose_nothing_of_a_compacted_log_that_has_just_moved(world, a, b, c, *others):
    await put(world, (b"k", b"old"), (b"k", b"older"), (b"k", b"latest"))
    await until_all_store([a, b, c], (b"k", b"latest"))
    for machine in others:  # so that no pass has them write a checkpoint
        await machine.stop()
        machine.settings = {"log.cleaner.enable": "false"}
        machine.start()
    await world.settle()
    await move(world, *others)
    async with trio.open_nursery() as nursery:
        for machine in others:
            nursery.start_soon(machine.kill)
    await restart_in_order(*others)
    assert await read(world) == [b"latest"]


@scenario(brokers=4, **EAGER)
async def test_a_tombstone_waits_for_a_replica_that_is_down(world, a, b, c, d):
    """Through a change of leader and restarts, and then it goes."""
    await put(world, (b"alice", b"personal"), (b"carol", b"kept"))
    await c.kill()
    await until_isr(world, a, b)
    await put(world, (b"alice", None), (b"bob", b"1"), (b"bob", b"2"))
    for machine in a, b:
        await trio.sleep(3)
        await machine.kill()
        await restart_in_order(machine)
        await until_isr(world, a, b)
    await trio.sleep(3)
    assert stored(a) == stored(b) == [(b"carol", b"kept"), (b"alice", None), (b"bob", b"2")]
    c.start()
    await until_all_store([a, b, c], (b"carol", b"kept"), (b"bob", b"2"))
    assert c.partition("t").log.generation == 0  # it did not have to start again


@scenario(brokers=4, **EAGER)
async def test_a_tombstone_waits_until_no_replica_has_the_old_value(world, a, b, c, d):
    """One that has both could give a reader the value, and then hand over to one with neither."""
    await c.stop()
    c.settings = {"log.cleaner.enable": "false"}
    c.start()
    await world.settle()
    await put(world, (b"alice", b"personal"), (b"alice", None))
    await trio.sleep(5)
    assert stored(a) == stored(b) == [(b"alice", None)]
    await move(world, a, b, d)
    await until_all_store([a, b, d])


@scenario(brokers=4, log_roll_ms=1, **EAGER | {"log_cleaner_max_compaction_lag_ms": 10**9})
async def test_a_follower_compacts_as_far_as_its_leaders_tombstones_need(world, a, b, c, d):
    """Its segments end elsewhere, so the tombstone is in its active one, and no more is written."""
    await c.kill()
    c.settings = {"log.roll.ms": 10**9}
    await until_isr(world, a, b)
    for pair in (b"alice", b"personal"), (b"alice", None), (b"bob", b"1"):
        await put(world, pair)
        await trio.sleep(0.01)
    c.start()
    await until_all_store([a, b, c], (b"bob", b"1"))


@scenario(brokers=4, **EAGER)
async def test_a_backup_from_before_a_tombstone_that_has_gone_is_copied_again(world, a, b, c, d):
    await put(world, (b"alice", b"personal"), (b"carol", b"kept"))
    await c.stop()
    directory = f"{DATA_DIRECTORY}/t-0"
    backup = {name: c.disk.read(f"{directory}/{name}") for name in c.disk.names(directory)}
    c.start()
    await world.settle()
    await put(world, (b"alice", None), (b"bob", b"1"))
    await until_all_store([a, b, c], (b"carol", b"kept"), (b"bob", b"1"))
    await end_in_order(c, a, how="stop")  # the next leader knows only from the last what has gone
    for name in c.disk.names(directory):
        c.disk.remove(f"{directory}/{name}")
    for name, data in backup.items():
        c.disk.create(f"{directory}/{name}", data)
    await restart_in_order(c, a)
    await world.settle()
    assert stored(c) == [(b"carol", b"kept"), (b"bob", b"1")]


@scenario(brokers=3, replicas=(1, 2), unclean_leader_election_enable="true", **EAGER)
async def test_a_replica_that_was_compacted_by_lost_records_is_copied_again(world, a, b, c):
    async with world.admin() as admin:
        await admin.alter_configs("topic", "t", {"min.insync.replicas": 1})
    await put(world, (b"k", b"old"), (b"j", b"kept"))
    await b.kill()
    await until_isr(world, a)
    await put(world, (b"k", b"lost"))
    await until_all_store([a], (b"j", b"kept"), (b"k", b"lost"))
    await a.kill()
    b.start()
    await until_led_by(world, b)
    a.start()
    await world.settle()
    assert stored(a) == stored(b) == [(b"k", b"old"), (b"j", b"kept")]


def markers(machine):
    return sum(header.is_control for header in machine.partition("t").log.headers(0))


async def transact(world, pair, before_commit):
    async with world.producer(transactional_id="id") as producer, producer.transaction():
        await (await producer.send("t", pair[1], key=pair[0])).wait()
        await before_commit()


@scenario(brokers=4, **EAGER)
async def test_a_marker_waits_for_a_replica_that_is_down(world, a, b, c, d):
    await transact(world, (b"k", b"old"), c.kill)
    await until_isr(world, a, b)
    for number in range(8):
        await put(world, (b"k", b"%d" % number))
        await trio.sleep(1)
    assert (stored(a), markers(a), markers(b)) == ([(b"k", b"7")], 1, 1)
    c.start()
    await world.settle()
    for _ in range(4):
        await put(world, (b"k", b"new"))
        await trio.sleep(1)
    await eventually(lambda: not any(map(markers, (a, b, c))), "the marker is gone")
    log = c.partition("t").log
    assert (log.stable_offset, log.generation) == (log.end_offset, 0)


@scenario(brokers=4, replicas=(1, 2), **EAGER)
async def test_a_new_replica_that_misses_a_marker_between_leaders_starts_again(world, a, b, c, d):
    """It copies a transaction's record from a leader that has compacted less than the next."""
    await transact(world, (b"k", b"old"), trio.lowlevel.checkpoint)
    await trio.sleep(1)
    await put(world, (b"large", bytes(5000)))
    await until_all_store([a, b], (b"k", b"old"), (b"large", bytes(5000)))
    await trio.sleep(1)
    await a.stop()
    a.settings = {"log.cleaner.enable": "false"}
    a.start()
    await world.settle()
    while markers(b):
        await put(world, (b"k", b"new"))
        await trio.sleep(1)
    async with world.admin() as admin:
        await admin.elect_leaders([T0])
        await until_led_by(world, a)
        throttle = "leader.replication.throttled"
        await admin.alter_configs("topic", "t", {f"{throttle}.replicas": "*"})
        await admin.alter_configs("broker", "1", {f"{throttle}.rate": 1})
        await admin.reassign_partitions({T0: (1, 2, 3)})
    await eventually(lambda: T0 in c.broker.services.replicas.partitions and stored(c), "it copies")
    assert (stored(c), markers(c)) == ([(b"k", b"old")], 0)
    await a.kill()
    await until_isr(world, b, c)
    log = c.partition("t").log
    await eventually(lambda: log.stable_offset == log.end_offset, "no transaction is open", 10)
