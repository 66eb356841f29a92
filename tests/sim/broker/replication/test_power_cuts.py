"""A record that was acknowledged with `acks=all`, or read, outlasts one machine's power cut."""

import pytest
import trio

from kafkalite.broker.replication.partition import Partition
from kafkalite.client import TopicPartition
from tests.support.history import Violation
from tests.support.sim.damage import SEGMENT, VALUES, start_and_settle
from tests.support.sim.run import run_seed, shares_a_machine
from tests.support.sim.scenes import T0, is_acknowledged, read, scenario, until_isr, write
from tests.support.sim.wire import ask_latest_offset
from tests.support.sim.world import eventually

ONE_BROKER = {"brokers": 1, "replicas": (1,)}
LOCAL_CLUSTER = {"together": (1, 2, 3)}
on_one_machine = pytest.mark.parametrize(
    "layout",
    [ONE_BROKER, LOCAL_CLUSTER, {"replicas": (1,)}, {"replicas": (1, 2), "together": (1, 2)}],
    ids=["one broker", "a local cluster", "one replica", "both replicas in one host's containers"],
)


def is_synced(machine):
    file = machine.disk.open(SEGMENT)
    return file.synced == file.data


async def cut_power(world, machine):
    await machine.lose_power()
    await start_and_settle(world, *machine.neighbours)


@on_one_machine
def test_records_survive(layout):
    @scenario(**layout)
    async def script(world, a, *_):
        await write(world, *VALUES)
        assert is_synced(a)
        await cut_power(world, a)
        assert await read(world) == VALUES

    script()


@pytest.mark.parametrize("layout", [ONE_BROKER, LOCAL_CLUSTER])
def test_committed_offsets_and_transactions_survive(layout):
    partitions = {"offsets_topic_num_partitions": 1, "transaction_state_log_num_partitions": 1}

    @scenario(**layout, **partitions)
    async def script(world, a, *_):
        async with world.admin() as admin:
            await admin.alter_group_offsets("readers", {T0: 7})
        async with world.producer(transactional_id="till") as producer, producer.transaction():
            await producer.send("t", b"paid")
        await cut_power(world, a)
        async with world.admin() as admin:
            assert await admin.list_group_offsets("readers") == {T0: 7}
        async with world.consumer(read_committed=True) as consumer:
            await consumer.subscribe("t")
            assert [record.value for record in await consumer.poll(timeout=30)] == [b"paid"]

    script()


@scenario(**ONE_BROKER)
async def test_acks_1_does_not_wait_for_the_disk_but_consumers_do(world, a):
    a.disk.sync_delay = 1
    assert await is_acknowledged(world, b"v", within=0.5, acks=1, idempotent=False)
    assert await ask_latest_offset(world, a) == 0
    await eventually(lambda: a.partition("t").log.high_watermark, "it may be read")
    assert is_synced(a)


@scenario(**ONE_BROKER, seeds=[0])
async def test_writes_that_wait_together_share_a_sync(world, a):
    await write(world, b"first")
    a.disk.sync_delay, before = 0.1, a.disk.sync_count
    async with trio.open_nursery() as nursery:
        for _ in range(20):
            nursery.start_soon(write, world, b"v")
    assert 1 <= a.disk.sync_count - before <= 2


@scenario(together=(1, 2), seeds=[0])
async def test_the_leader_syncs_only_while_no_other_machine_is_in_sync(world, a, b, c):
    await write(world, b"also on another machine")
    assert not is_synced(a)
    await c.kill()
    await eventually(lambda: is_synced(a), "the earlier record is synced", within=1)
    await write(world, b"only on this one")
    assert is_synced(a)
    c.start()
    await until_isr(world, a, b, c)
    await write(world, b"on both again")
    assert not is_synced(a)


@scenario(seeds=[0])
async def test_a_machine_that_cannot_be_told_is_taken_for_the_same(world, a, b, c):
    await a.stop()
    a.disk.__class__ = type("NoBootId", (type(a.disk),), {"boot_id": None})
    await start_and_settle(world, a)
    async with world.admin() as admin:
        await admin.elect_leaders([TopicPartition("t", 0)])
    await write(world, b"v")
    assert is_synced(a)


@pytest.mark.parametrize("rack", ["", "the-host"])
def test_records_survive_a_power_cut_to_the_host_of_virtual_machines(rack):
    @scenario(broker_rack=rack)
    async def script(world, *guests):
        await write(world, *VALUES)
        async with trio.open_nursery() as nursery:
            for guest in guests:
                nursery.start_soon(guest.lose_power)
        await start_and_settle(world, *guests)
        assert await read(world) == VALUES

    script()


@pytest.mark.parametrize("where", ["broker", "topic"])
def test_flush_messages_overrides(where):
    never = {"log_flush_interval_messages": 2**63 - 1} if where == "broker" else {}

    @scenario(**LOCAL_CLUSTER, **never, seeds=[0])
    async def script(world, a, b, c):
        if where == "topic":
            async with world.admin() as admin:
                await admin.alter_configs("topic", "t", {"flush.messages": "1000"})
        await write(world, *VALUES)
        assert not is_synced(a)

    script()


def test_a_leader_that_counts_on_its_own_machine_is_caught(monkeypatch):
    monkeypatch.setattr(Partition, "_has_copy_on_another_machine", lambda self: True)

    def run_many():
        for seed in filter(shares_a_machine, range(200)):
            run_seed(seed)

    with pytest.raises(Violation, match=r"committed|held|lost|withdrawn"):
        run_many()
