"""Partitions move while controllers, sources and destinations fail, and throttles hold."""

import pytest
import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import BrokerError, TopicPartition
from kafkalite.protocol.errors import ErrorCode
from tests.support.sim.moves import ONCE, move, throttle, until_on
from tests.support.sim.scenes import T0, is_acknowledged, play, read, scenario, until_isr, write
from tests.support.sim.world import eventually

RECORDS = [b"%d" % n for n in range(5)]


def has_log(machine):
    return any(each.topic_id_of(T0) for each in machine.broker.services.directories.all)


@pytest.mark.parametrize("applied", [False, True])
@pytest.mark.parametrize("writes_before", range(4))
def test_a_move_outlives_a_controller_in_doubt_at_any_write(writes_before, applied):
    async def script(world, *machines):
        await write(world, *RECORDS)
        controller = machines[-1]
        writer = controller.broker.services.election.controller._writer
        store, count = writer.write, iter(range(100))

        async def write_or_die(*ops):
            if next(count) == writes_before:
                if applied:
                    await store(*ops)
                world.nursery.start_soon(controller.kill)
                await trio.sleep_forever()
            await store(*ops)

        writer.write = write_or_die
        assert await move(world, [3, 4]) is None
        await eventually(lambda: not controller.is_running, "the controller has died")
        controller.start()
        await until_on(world, 3, 4)
        assert await read(world) == RECORDS

    play(script, 0, 5, (1, 2), 5, {})


@scenario(brokers=4, replicas=(1, 2), seeds=ONCE)
async def test_a_move_is_stored_as_kafka_stores_it(world, *machines):
    await write(world, *RECORDS)
    await throttle(world, "leader", 0)
    await move(world, [3, 2])
    async with world.zookeeper.client().connect() as store, world.admin() as admin:
        topic = znodes.decode("", await store.get(znodes.topic_path("t")), znodes.TopicZnode)
        assert topic.partitions == {0: (3, 2, 1)}
        assert (topic.adding_replicas, topic.removing_replicas) == ({0: (3,)}, {0: (1,)})
        assert await admin.list_reassignments() == {T0: ([3, 2, 1], [3], [1])}
        with pytest.raises(BrokerError, match="being moved"):
            await admin.grow_topic("t", partitions=2)
        assert await move(world, None) is None
        await until_on(world, 2, 1)
        assert await store.children(znodes.REMOVED_REPLICAS) == []
    assert await move(world, None) == ErrorCode.NO_REASSIGNMENT_IN_PROGRESS
    for replicas in ([], [1, 1], [1, 9]):
        assert await move(world, replicas) == ErrorCode.INVALID_REPLICA_ASSIGNMENT
    assert await move(world, [1], ("t", 1)) == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


@scenario(brokers=4, replicas=(1,), seeds=ONCE)
async def test_a_cancellation_keeps_the_only_complete_replica(world, old, new, slow, controller):
    await write(world, *RECORDS)
    await throttle(world, "follower", 0, "0:3")
    await move(world, [2, 3])
    await until_isr(world, old, new)
    await old.kill()
    await write(world, b"only on the new one")
    await move(world, None)
    await eventually(lambda: not has_log(slow), "the incomplete copy is gone")
    assert world.state("t").assignment == ((1, 2), (2,), (2,))
    old.start()
    await until_on(world, 1)
    assert await read(world) == [*RECORDS, b"only on the new one"]


@scenario(brokers=4, replicas=(1, 2), seeds=ONCE)
async def test_a_removed_replica_that_was_down_deletes_its_log_on_return(world, gone, *others):
    await write(world, *RECORDS)
    await gone.stop()
    await move(world, [2, 3])
    await eventually(lambda: world.state("t").removed == (1,), "the move is over")
    await others[-1].kill()  # the next controller knows only what is on record
    others[-1].start()
    gone.start()
    await until_on(world, 2, 3)
    assert not [name for name in gone.disk.names("/data") if name == "t-0"]


@scenario(brokers=4, replicas=(1, 2), seeds=ONCE)
async def test_a_topic_deleted_in_mid_move_leaves_no_log(world, gone, *others):
    await write(world, *RECORDS)
    await gone.stop()
    await move(world, [2])
    await throttle(world, "leader", 0)
    await move(world, [3])
    async with world.zookeeper.client().connect() as store, world.admin() as admin:
        await admin.delete_topic("t")
        assert await store.children(znodes.REMOVED_REPLICAS) == []
    gone.start()
    await world.settle()
    assert not any(map(has_log, (gone, *others)))


@scenario(replicas=(1,), seeds=range(4))
async def test_a_power_cut_after_a_move_loses_nothing_old(world, old, new, controller):
    await write(world, *RECORDS)
    await move(world, [2])
    await until_on(world, 2)
    await new.lose_power()
    new.start()
    await world.settle()
    assert await read(world) == RECORDS


@scenario(replicas=(1, 2), seeds=ONCE)
async def test_a_log_removed_from_a_full_disk_stays_removed(world, full, kept, controller):
    await write(world, *RECORDS)
    full.disk.is_full = True
    await move(world, [2])
    await eventually(world.has_finished_moves, "the removal is confirmed", within=1)
    after_power_cut = full.disk._find("/data").history  # any of these
    assert not any("t-0" in names for names in after_power_cut)


@scenario(replicas=(1, 2), seeds=ONCE)
async def test_a_replica_added_again_before_it_has_heard_starts_from_nothing(
    world, one, two, three
):
    await write(world, *RECORDS)
    old_log = two.partition("t").log
    world.partition_off(two, [three])
    await move(world, [1])
    await move(world, [1, 2])
    assert world.state("t").removed == (2,)
    world.heal()
    await until_on(world, 1, 2)
    assert old_log.is_closed
    assert two.partition("t").log.end_offset == len(RECORDS)


@scenario(brokers=4, seeds=ONCE, offsets_topic_num_partitions=1)
async def test_a_groups_offsets_move_with_their_partition(world, *machines):
    partition = TopicPartition(OFFSETS_TOPIC, 0)
    async with world.admin() as admin:
        await admin.alter_group_offsets("g", {T0: 7})
        leader = world.state(OFFSETS_TOPIC).leader
        others = [machine.id for machine in machines if machine.id != leader]
        await move(world, others, partition)
        await eventually(lambda: world.state(OFFSETS_TOPIC).leader != leader, "it has moved")
        assert await admin.list_group_offsets("g") == {T0: 7}


@scenario(brokers=2, seeds=ONCE, offsets_topic_num_partitions=1)
async def test_an_internal_topic_stays_off_a_retired_broker_until_that_restarts(world, *machines):
    kept = await world.controller()
    [retired] = [machine for machine in machines if machine is not kept]
    async with world.admin() as admin:
        await admin.alter_group_offsets("g", {T0: 7})
        assert await move(world, [kept.id], TopicPartition(OFFSETS_TOPIC, 0)) is None
        await trio.sleep(60)
        assert world.state(OFFSETS_TOPIC).replicas == (kept.id,)
        assert await admin.list_group_offsets("g") == {T0: 7}
    await retired.stop()
    retired.start()
    await eventually(lambda: len(world.state(OFFSETS_TOPIC).isr) == 2, "it has grown again")


@pytest.mark.parametrize("side", ["leader", "follower"])
def test_a_throttle_is_shared_by_partitions_and_spares_replicas_in_sync(side):
    async def script(world, *machines):
        # One leader sends to two followers, or two leaders send to one.
        second, target = ([1, 2], [1, 2, 4]) if side == "leader" else ([2, 1], [2, 1, 3])
        async with world.admin() as admin:
            await admin.grow_topic("t", partitions=2, assignment=[second])
        await throttle(world, side, 10_000)
        started = trio.current_time()
        async with world.producer(linger=0) as producer:
            for number in range(100):
                await (await producer.send("t", bytes(1930), partition=number % 2)).wait()
        assert trio.current_time() - started < 5

        started = trio.current_time()
        await move(world, [1, 2, 3])
        await move(world, target, ("t", 1))
        while not world.has_finished_moves():
            assert await is_acknowledged(world, b"meanwhile", within=0.5)
            await trio.sleep(0.5)
        assert 19 < trio.current_time() - started < 23  # for 200 kB

    play(script, 0, 4, (1, 2), 4, {})
