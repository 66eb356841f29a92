"""Ways in which replicated logs have lost data, each played out on whole brokers."""

import pytest
import trio

from kafkalite.broker.replication.follower import follow, position_of
from kafkalite.broker.replication.messages import Position, Progress, ReplicaFetch
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from tests.support.logs import make_batch
from tests.support.sim.scenes import (
    T0,
    accept_the_loss,
    is_acknowledged,
    read,
    scenario,
    until_isr,
    until_led_by,
    write,
)
from tests.support.sim.wire import ask_latest_offset, call, connect, idempotent, produce_once, send
from tests.support.sim.world import eventually


@scenario(replicas=(1, 2), min_insync_replicas=2)
async def test_a_follower_that_restarts_keeps_what_is_above_its_high_watermark(
    world, a, b, controller
):
    """KIP-101: it has an acknowledged record but has not heard that it is committed, then leads."""
    await write(world, b"acknowledged")
    assert b.partition("t").log.high_watermark == 0
    world.partition_off(a, [b])
    await b.kill()
    b.start()
    await eventually(lambda: b.broker, "it is back")
    await trio.sleep(2)
    await a.lose_power(wipe=True)
    world.heal()
    await until_led_by(world, b)
    a.start()
    await world.settle()
    assert await read(world) == [b"acknowledged"]


@scenario(replicas=(1, 2), min_insync_replicas=1, unclean_leader_election_enable="true")
async def test_logs_converge_after_epochs_that_the_other_never_saw(world, a, b, controller):
    """KIP-279: each leads in turn while the other is down, so no single question finds the fork."""
    await write(world, b"shared")
    for number, (up, down) in enumerate([(a, b), (b, a), (a, b), (b, a)]):
        await down.kill()
        up.start()
        await eventually(lambda up=up: up.broker and world.leader("t") is up, "it leads")
        await write(world, b"%d" % number)
    a.start()
    await world.settle()
    assert await read(world) == [b"shared", b"1", b"3"]
    assert list(a.partition("t").log.batches(0)) == list(b.partition("t").log.batches(0))


@scenario()
async def test_a_deposed_leaders_records_are_truncated_and_never_read(world, a, b, c):
    """KIP-320: it is cut off, goes on taking writes, and is fenced when it returns."""
    await write(world, b"before")
    world.partition_off(a)
    a.cut_store()
    await write(world, b"doomed", acks=1)
    await until_led_by(world, b, c, within=6 + 2)
    await write(world, b"after")
    assert a.partition("t").leadership
    assert a.partition("t").log.high_watermark == 1
    world.heal()
    await world.settle()
    assert await read(world) == [b"before", b"after"]
    fenced, unknown = ErrorCode.FENCED_LEADER_EPOCH, ErrorCode.UNKNOWN_LEADER_EPOCH
    for epoch, code in [(-2, fenced), (0, fenced), (9, unknown)]:
        with pytest.raises(ApiError) as refusal:
            world.leader("t").partition("t").require_leader(epoch)
        assert refusal.value.code == code


@scenario(replica_lag_time_max_ms=2000)
async def test_a_leader_left_alone_acknowledges_nothing(world, a, b, c):
    """Jepsen, 2013, and KAFKA-15583: the ISR shrinks to the leader, which then disappears."""
    await write(world, b"safe")
    world.internet.blocked |= {(b.name, a.name), (c.name, a.name)}
    assert not await is_acknowledged(world, b"unsafe", within=10)
    await write(world, b"unconfirmed", acks=1)
    await trio.sleep(5)
    assert a.partition("t").log.high_watermark == 1
    await a.lose_power(wipe=True)
    world.heal()
    await until_led_by(world, b, c)
    await write(world, b"next")
    assert await read(world) in ([b"safe", b"next"], [b"safe", b"unsafe", b"next"])


@scenario(replica_lag_time_max_ms=2000)
async def test_a_stalled_follower_leaves_the_isr_and_returns(world, a, b, c):
    world.partition_off(b, [a])
    await write(world, b"waits for the shrink")
    await until_isr(world, a, c)
    world.heal()
    await until_isr(world, a, b, c)


@pytest.mark.parametrize("min_isr", [1, 2])
@pytest.mark.parametrize("wipe", [False, True])
def test_the_last_replica_in_sync_comes_back_with_less(min_isr, wipe):
    """KIP-966: it must not lead, and make the others truncate what it has lost."""

    @scenario(min_insync_replicas=min_isr, controller=1, seeds=range(4))
    async def script(world, a, b, c):
        await write(world, b"1", b"2", b"3")
        await c.kill()
        await until_isr(world, a, b)
        await write(world, b"4")
        await b.kill()
        await until_isr(world, a)
        await a.lose_power(wipe=wipe)
        for machine in (a, c):
            machine.start()
            await eventually(lambda machine=machine: machine.broker, "it is back")
            assert not await is_acknowledged(world, b"too soon", idempotent=False)
        b.start()
        if wipe and min_isr == 1:  # for all that anyone knows, it went on alone
            await accept_the_loss(world, a)
        await world.settle()
        assert await read(world) == [b"1", b"2", b"3", b"4"]

    script()


@scenario(brokers=4)
async def test_the_latest_offset_never_goes_back(world, a, b, c, controller):
    """KIP-207: the new leader's high watermark is behind until its follower has fetched."""
    await write(world, b"1")
    assert await ask_latest_offset(world, a) == 1
    world.partition_off(b, [c])
    await a.kill()
    await eventually(lambda: b.partition("t").leadership, "broker 2 leads")
    assert await ask_latest_offset(world, b) == ErrorCode.OFFSET_NOT_AVAILABLE.name
    world.heal()
    await eventually(lambda: b.partition("t").log.high_watermark, "it has caught up")
    assert await ask_latest_offset(world, b) == 1


@scenario()
async def test_a_follower_returns_to_a_log_that_starts_inside_a_batch(world, a, b, c):
    """KAFKA-9491."""
    await b.kill()
    await write(world, b"0")
    async with world.producer() as producer:
        for value in (b"1", b"2", b"3"):
            await producer.send("t", value)
    async with world.admin() as admin:
        await admin.delete_records(T0, before=2)
    b.start()
    await world.settle()
    await a.kill()
    await until_led_by(world, b)
    await write(world, b"4")
    assert await read(world) == [b"2", b"3", b"4"]


@scenario()
async def test_a_retry_after_a_failover_is_not_stored_twice(world, a, b, c):
    """Jepsen on Redpanda: the acknowledgement is lost, and the retry goes to the next leader."""
    async with world.producer() as producer:
        await (await producer.send("t", b"first")).wait()
        world.internet.blocked.add((a.name, "client"))
        delivery = await producer.send("t", b"second")
        await eventually(lambda: a.partition("t").log.high_watermark == 2, "it is committed")
        await a.kill()
        world.heal()
        assert (await delivery.wait()).offset == 1
    assert await read(world) == [b"first", b"second"]


@scenario(brokers=4, log_flush_interval_messages=1)
async def test_a_later_epoch_that_committed_nothing_is_not_the_fullest(world, a, b, c, d):
    """Raft's figure 8."""
    await write(world, b"first")
    await c.kill()
    await until_isr(world, a, b)
    world.partition_off(a, [b])
    assert await send(world, a, idempotent(b"X")) == ErrorCode.REQUEST_TIMED_OUT  # on a only
    await a.kill()
    await until_led_by(world, b)
    await trio.sleep(0.5)
    assert await produce_once(world, b, b"Y", acks=1) == ErrorCode.NONE  # on b only, later epoch
    await b.kill()
    world.heal()
    a.start()
    c.start()
    await until_isr(world, a, c)
    await trio.sleep(1)
    assert await send(world, a, idempotent(b"X")) == ErrorCode.NONE  # the retry is acknowledged
    assert await read(world) == [b"first", b"X"]
    async with trio.open_nursery() as nursery:
        for machine in (a, c):
            nursery.start_soon(machine.lose_power)
    for machine in (a, b, c):
        machine.start()
    await world.settle()
    assert await read(world) == [b"first", b"X"]


@scenario(brokers=4)
async def test_a_fetch_from_another_epoch_commits_nothing(world, a, b, c, d):
    """KAFKA-14704: nor does one whose log has diverged, however far it claims to have got."""
    await write(world, b"first")
    world.partition_off(a, [b, c])
    await produce_once(world, a, b"uncopied", acks=1)
    partition = a.partition("t")
    for epoch, end_offset, last_epoch, high_watermark in [(1, 2, 0, 1), (0, 3, 0, 1), (0, 2, 0, 2)]:
        for follower in (b, c):
            position = Position(T0, partition.topic_id, epoch, 0, end_offset, last_epoch)
            fetch = ReplicaFetch(follower.broker.services.cache.identity, 10**6, 0, [position], [])
            a.broker.services.replicas.follower_sessions.fetch(None, fetch)
        assert partition.log.high_watermark == high_watermark


@scenario(brokers=4)
async def test_an_answer_that_lands_after_a_change_of_leader_is_dropped(world, a, b, c, d):
    """KAFKA-13207 and KAFKA-13141: the old leader's word on where to truncate no longer counts."""
    await write(world, b"kept")
    late = Progress(position_of(c.partition("t")), start_offset=0, diverges=(0, 0))
    await a.kill()
    await eventually(lambda: c.partition("t").state.leader == b.id, "broker 3 follows broker 2")
    follow(c.partition("t"), late, memoryview(b""))
    assert c.partition("t").log.end_offset == 1


async def produce_on(connection, sequence, timeout_ms=1000):
    batch = make_batch(b"%d" % sequence, producer_id=7, producer_epoch=0, base_sequence=sequence)
    topic = TopicProduceData("t", [PartitionProduceData(0, batch)])
    response = await call(connection, PRODUCE, ProduceRequest(None, -1, timeout_ms, [topic]))
    return ErrorCode(response.responses[0].partition_responses[0].error_code)


@pytest.mark.parametrize("first", [0, 1], ids=["unknown producer", "known producer"])
def test_a_batch_behind_a_refused_one_is_not_called_out_of_order(first):
    """librdkafka would start a new epoch, and send again what other partitions already hold."""

    @scenario(replicas=(1, 2))
    async def script(world, a, b, controller):
        with await connect(world, a) as connection:
            for sequence in range(first):
                assert await produce_on(connection, sequence) == ErrorCode.NONE
            await b.kill()
            await eventually(lambda: a.partition("t").state.isr == (1,), "the leader is alone")
            assert await produce_on(connection, first) == ErrorCode.NOT_ENOUGH_REPLICAS
            b.start()
            await world.settle()
            assert await produce_on(connection, first + 1) == ErrorCode.NOT_ENOUGH_REPLICAS
            for sequence in (first, first + 1):
                assert await produce_on(connection, sequence) == ErrorCode.NONE
            gap = await produce_on(connection, first + 3)
            assert gap == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER

    script()


@pytest.mark.parametrize("is_sent_again", [True, False])
def test_a_batch_that_reaches_a_new_leader_early_gets_one_retry(is_sent_again):
    """librdkafka can send it while it puts back the one that the old leader has refused."""

    @scenario(seeds=[0])
    async def script(world, a, b, c):
        with await connect(world, a) as connection:
            assert await produce_on(connection, 0) == ErrorCode.NONE
        await a.kill()
        await eventually(lambda: b.partition("t").leadership, "broker 2 leads")
        with await connect(world, b) as connection:
            assert await produce_on(connection, 2) == ErrorCode.NOT_ENOUGH_REPLICAS
            if is_sent_again:
                assert await produce_on(connection, 1) == ErrorCode.NONE
            expected = ErrorCode.NONE if is_sent_again else ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
            assert await produce_on(connection, 2) == expected

    script()


@scenario(brokers=4, leader_imbalance_check_interval_seconds=1)
async def test_a_batch_behind_a_truncated_one_is_not_called_out_of_order(world, a, b, c, d):
    with await connect(world, a) as connection:
        assert await produce_on(connection, 0) == ErrorCode.NONE
        world.partition_off(a, [b, c])
        assert await produce_on(connection, 1, timeout_ms=100) == ErrorCode.REQUEST_TIMED_OUT
        a.store.expire()
        await until_led_by(world, b)
        await trio.sleep(0.5)
        world.heal()
        await until_led_by(world, a)
        await world.settle()
        assert a.partition("t").log.end_offset == 1
        assert await produce_on(connection, 2) == ErrorCode.NOT_ENOUGH_REPLICAS


@scenario()
async def test_produces_that_timed_out_are_forgotten_though_the_isr_cannot_shrink(world, a, b, c):
    await write(world, b"before")
    world.partition_off(a)
    for machine in a, b, c:
        machine.cut_store()
    for _ in range(5):
        assert await produce_once(world, a, b"unconfirmed") == ErrorCode.REQUEST_TIMED_OUT
    await eventually(lambda: not a.partition("t")._awaiting_commit, "nobody waits", within=40)
    assert len(a.partition("t").state.isr) == 3


@scenario()
async def test_only_a_partition_with_writes_in_flight_is_checked_for_lag(world, a, b, c):
    watched = a.broker.services.replicas._watched
    await write(world, b"first")
    await eventually(lambda: not watched, "the idle partition is left alone", within=40)
    world.partition_off(a, [b])
    await write(world, b"second", acks=1)
    await until_isr(world, a, c)
