"""Compaction against replication, and against records that it could choke on."""

import trio

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.records import Record, build_batch
from tests.sim.scenes import read, scenario, until_isr, until_led_by
from tests.sim.wire import send
from tests.support.logs import make_batch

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
