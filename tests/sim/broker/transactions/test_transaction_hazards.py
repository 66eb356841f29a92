"""Ways in which transactions have been torn or left hanging, each played out on whole brokers."""

import pytest
import trio
from msgspec.structs import replace

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.broker.transactions.markers import Delivery, WriteMarkers
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch, State
from kafkalite.client import TopicPartition
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages import write_txn_markers as marking
from kafkalite.protocol.messages.common import READ_COMMITTED, TopicIndexes
from kafkalite.protocol.messages.end_txn import END_TXN
from tests.support.sim.scenes import write
from tests.support.sim.transacting import GROUP, fetch_once, patiently
from tests.support.sim.transactions import begin, read_committed, topic_led_away_from, transactional
from tests.support.sim.wire import ask, connect
from tests.support.sim.world import eventually, now_ms
from tests.support.wire import records_in

UNSTABLE = ErrorCode.UNSTABLE_OFFSET_COMMIT.name


@transactional()
async def test_a_retry_after_a_failover_is_not_stored_twice(world, a, b, c):
    """T1: the new leader knows the open transaction and its sequence from the log."""
    producer = await begin(world)
    await producer.write(b"once")
    await a.kill()
    await eventually(lambda: world.leader("t") is b, "the next replica leads")
    producer.sequences["t"] -= 1
    await producer.write(b"once")
    assert not await producer.end(True)
    assert await read_committed(world) == [b"once"]


@transactional()
async def test_a_producer_whose_epochs_run_out_gets_a_new_id(world, a, b, c):
    """T2: the last epoch can still be fenced, and a retry finds the new id."""
    producer = await begin(world)
    shard = producer.coordinator().broker.services.transactions.shard_of(producer.id)
    last = producer.producer = ProducerIdAndEpoch(producer.producer[0], 2**15 - 2)
    await shard.store(producer.id, replace(producer.stored(), producer=last), Wakeup())
    assert not await producer.init(last)
    renewed = producer.producer
    assert renewed[0] != last.id
    assert renewed[1] == 0
    assert not await producer.init(last)
    assert producer.producer == renewed

    last = producer.producer = ProducerIdAndEpoch(renewed[0], 2**15 - 2)
    await shard.store(producer.id, replace(producer.stored(), producer=last), Wakeup())
    await producer.write(b"fenced")
    successor = await begin(world)
    assert successor.producer[0] != last.id
    assert await read_committed(world) == []


@transactional()
async def test_a_write_that_comes_after_the_abort_is_refused(world, a, b, c):
    """T3 (KIP-890)."""
    producer = await begin(world)
    assert await producer.send_once(b"never added") == ErrorCode.TRANSACTION_ABORTABLE
    await producer.write(b"aborted")
    assert not await producer.end(False)
    await producer.until(State.COMPLETE_ABORT)
    assert await producer.send_once(b"late") == ErrorCode.TRANSACTION_ABORTABLE
    assert await producer.send_offset(1, add=False) == ErrorCode.TRANSACTION_ABORTABLE
    assert await read_committed(world) == []


@transactional()
async def test_a_write_whose_transaction_ends_as_it_is_verified_is_refused(world, a, b, c):
    """T3 (KAFKA-15459): the coordinator's yes is overtaken by the marker."""
    producer = await begin(world)
    assert not await producer.add("t")
    verifier = a.broker.services.verifier
    verify = verifier.verify

    async def verify_slowly(*arguments):
        permits = await verify(*arguments)
        await a.broker.services.connections.turns.leave()
        assert not await producer.end(False)
        await producer.until(State.COMPLETE_ABORT)
        return permits

    verifier.verify = verify_slowly
    assert await producer.send_once(b"late") == ErrorCode.INVALID_TXN_STATE
    assert await read_committed(world) == []


@transactional()
async def test_a_leader_that_cannot_reach_the_coordinator_has_the_write_retried(world, a, b, c):
    """T3 (KAFKA-14561): any other error would be fatal to the transaction."""
    producer = await begin(world)
    leader = await topic_led_away_from(world, producer.coordinator())
    assert not await producer.add("u")
    world.partition_off(leader, [producer.coordinator()])
    assert await producer.send_once(b"value", "u") == ErrorCode.NOT_ENOUGH_REPLICAS
    world.heal()
    await producer.write(b"value", "u")
    assert not await producer.end(True)
    assert await read_committed(world, "u") == [b"value"]


@transactional(seeds=[0])
async def test_a_deposed_coordinator_cannot_let_a_write_in(world, a, b, c):
    """T3: it has the transaction as open, but its successor's marker is in the partition."""
    producer = await begin(world)
    assert not await producer.add("t")
    successor = world.state(*producer.home()).leader_epoch + 1
    abort = Delivery(Marker(*producer.producer, False, successor), [(("t", 0), -1)])
    assert await a.broker.services.markers.write([abort]) == [[ErrorCode.NONE]]
    assert await producer.send_once(b"late") == ErrorCode.NOT_ENOUGH_REPLICAS
    assert await read_committed(world) == []


@transactional()
async def test_an_end_that_was_queued_on_a_closed_connection_is_dropped(world, a, b, c):
    """T4: it would commit the first half of the next transaction."""
    producer = await begin(world)
    coordinator = producer.coordinator()
    await producer.write(b"first")
    with await connect(world, coordinator) as connection:
        await trio.sleep(0.1)
        coordinator.pause()
        await connection.send(END_TXN.encode_request(producer.end_request(True), 4, 1, "test"))
    await trio.sleep(0.5)
    coordinator.resume()
    await trio.sleep(0.5)
    assert producer.stored().state is State.ONGOING


@transactional()
async def test_a_new_producer_aborts_and_fences_the_last(world, a, b, c):
    """T5 (KAFKA-5231)."""
    zombie = await begin(world)
    await zombie.write(b"zombie")
    assert not await zombie.send_offset(7)
    successor = await begin(world)
    await successor.write(b"successor")
    assert await zombie.send_once(b"late") == ErrorCode.INVALID_PRODUCER_EPOCH
    assert await zombie.send_offset(8, add=False) == ErrorCode.INVALID_PRODUCER_EPOCH
    assert await zombie.add("t") == await zombie.end(True) == ErrorCode.PRODUCER_FENCED
    assert await zombie.init(zombie.producer) == ErrorCode.PRODUCER_FENCED
    assert not await successor.end(True)
    assert await read_committed(world) == [b"successor"]
    assert await successor.committed_offset() == -1


@transactional()
async def test_a_lost_epoch_bump_can_be_retried_at_the_next_coordinator(world, a, b, c):
    """T5 (KIP-360)."""
    producer = await begin(world)
    old = producer.producer
    assert not await producer.init(old)
    await producer.coordinator().kill()
    assert not await producer.init(old)
    assert producer.producer == (old[0], old[1] + 1)


@transactional()
async def test_the_next_coordinator_finishes_a_prepared_commit(world, a, b, c):
    """T6 (KAFKA-9749): the first one dies with no marker sent."""
    producer = await begin(world)
    coordinator = producer.coordinator()
    await topic_led_away_from(world, coordinator)
    await producer.write(b"t")
    await producer.write(b"u", "u")
    assert not await producer.send_offset(5)
    shard = coordinator.broker.services.transactions.shard_of(producer.id)
    shard._deliver = lambda *_: trio.sleep_forever()
    assert not await producer.end(True)
    await coordinator.kill()
    assert await read_committed(world) == [b"t"]
    assert await read_committed(world, "u") == [b"u"]
    await producer.until(State.COMPLETE_COMMIT)
    assert await producer.committed_offset() == 5
    assert not await producer.end(True)
    assert await producer.end(False) == ErrorCode.INVALID_TXN_STATE


@transactional(replicas=(1,))
async def test_markers_are_retried_until_the_partition_returns_or_is_deleted(world, a, b, c):
    """T6 (KAFKA-5202)."""
    producer = await begin(world)
    for is_deleted in False, True:
        await producer.write(b"value")
        await a.stop()
        assert not await producer.end(True)
        await trio.sleep(30)
        assert await producer.add_once("t") == ErrorCode.CONCURRENT_TRANSACTIONS
        if is_deleted:
            async with world.admin() as admin:
                await admin.delete_topic("t")
        else:
            a.start()
            assert await read_committed(world) == [b"value"]
        await producer.until(State.COMPLETE_COMMIT)


def test_a_marker_that_keeps_being_refused_is_logged_once(caplog):
    """Its producer hears only CONCURRENT_TRANSACTIONS, and readers hear nothing."""

    @transactional(seeds=[0])
    async def script(world, *_):
        producer = await begin(world)
        await producer.write(b"value")
        topics = [TopicIndexes("t", [0])]
        marker = marking.WritableTxnMarker(*producer.producer, False, topics, 99)
        request = marking.WriteTxnMarkersRequest([marker])
        await ask(world, world.leader("t"), marking.WRITE_TXN_MARKERS, request)
        assert not await producer.end(False)
        await trio.sleep(70)

    script()
    (line,) = [message for message in caplog.messages if "marker" in message]
    assert "t-0 (TRANSACTION_COORDINATOR_FENCED)" in line


@transactional()
async def test_a_delayed_marker_does_not_end_the_next_transaction(world, a, b, c):
    """T6 (KAFKA-9144): a copy from an old coordinator, call or leader epoch."""
    producer = await begin(world)
    await producer.coordinator().stop()
    await eventually(lambda: producer.coordinator() in world.up(), "another coordinates")
    coordinator = producer.coordinator()
    leader = next(machine for machine in world.up() if machine is not coordinator)
    async with world.admin() as admin:
        await admin.create_topic("u", assignment=[[leader.id, coordinator.id]])
    await producer.write(b"first", "u")
    assert not await producer.end(True)
    await producer.write(b"second", "u")

    epoch = world.state(*producer.home()).leader_epoch
    markers, sender = leader.broker.services.markers, coordinator.broker.services.cache.identity

    def copy(coordinator_epoch, leader_epoch):
        return [
            Delivery(
                Marker(*producer.producer, True, coordinator_epoch), [(("u", 0), leader_epoch)]
            )
        ]

    with pytest.raises(ApiError):
        await markers.answer(WriteMarkers(sender, 0, copy(epoch, 0)))
    assert await markers.write(copy(epoch - 1, 0)) == [[ErrorCode.TRANSACTION_COORDINATOR_FENCED]]
    assert await markers.write(copy(epoch, 1)) == [[ErrorCode.UNKNOWN_LEADER_EPOCH]]
    assert not await producer.end(False)
    assert await read_committed(world, "u") == [b"first"]


@transactional()
async def test_a_partition_is_added_only_once_that_is_replicated(world, a, b, c):
    """T7: an answer from memory would be forgotten by the next coordinator."""
    producer = await begin(world)
    coordinator = producer.coordinator()
    world.partition_off(coordinator)
    assert await producer.add_once("t") == ErrorCode.COORDINATOR_NOT_AVAILABLE
    assert await producer.add_once("t") == ErrorCode.CONCURRENT_TRANSACTIONS
    await coordinator.lose_power()
    world.heal()
    await eventually(lambda: world.leader("t") in world.up(), "t has a leader")
    await producer.write(b"value")
    assert not await producer.end(True)
    assert await read_committed(world) == [b"value"]


@transactional(seeds=[0])
async def test_a_transaction_that_is_too_large_to_grow_can_still_end(world, a, b, c):
    producer = await begin(world)
    await producer.write(b"value")
    async with world.admin() as admin:
        await admin.create_topic("u")
        await admin.alter_configs("topic", producer.home()[0], {"max.message.bytes": 100})
    await world.settle()
    assert await producer.add("u") == ErrorCode.UNKNOWN_SERVER_ERROR
    assert not await producer.end(True)
    assert await read_committed(world) == [b"value"]
    await producer.until(State.COMPLETE_COMMIT)


@transactional()
async def test_read_committed_stops_before_the_first_open_transaction(world, a, b, c):
    """T8."""
    producer = await begin(world)
    await write(world, b"plain")
    await trio.sleep(1)
    began_ms = now_ms()
    await producer.write(b"open")
    await write(world, b"behind")

    async def look_up(timestamp, isolation_level):
        topic = listing.ListOffsetsTopic("t", [listing.ListOffsetsPartition(0, -1, timestamp)])
        request = listing.ListOffsetsRequest(isolation_level=isolation_level, topics=[topic])
        return (await ask(world, a, listing.LIST_OFFSETS, request)).topics[0].partitions[0].offset

    answer = await fetch_once(world, READ_COMMITTED)
    assert (answer.last_stable_offset, answer.high_watermark) == (1, 3)
    assert [record.value for record in records_in(answer.records)] == [b"plain"]
    assert [await look_up(time, READ_COMMITTED) for time in (-1, began_ms)] == [1, -1]
    assert [await look_up(time, 0) for time in (-1, began_ms)] == [3, 1]

    async with trio.open_nursery() as nursery:
        nursery.start_soon(producer.end, False)
        min_bytes = len(answer.records) + 1
        answer = await fetch_once(world, READ_COMMITTED, min_bytes=min_bytes, max_wait_ms=60_000)
    assert [(t.producer_id, t.first_offset) for t in answer.aborted_transactions] == [
        (producer.producer[0], 1)
    ]
    assert (await fetch_once(world, 0)).aborted_transactions is None


@transactional()
async def test_offsets_in_an_open_transaction_are_unstable_on_any_coordinator(world, a, b, c):
    """T9 (KAFKA-9346)."""
    producer = await begin(world)
    for offset, commit, expected in (3, True, 3), (9, False, 3), (12, True, 12):
        before = await producer.committed_offset()
        assert not await producer.send_offset(offset)
        for _ in range(2):
            assert await producer.committed_offset() == UNSTABLE
            assert await producer.committed_offset(require_stable=False) == before
            await (machine := producer.coordinator(OFFSETS_TOPIC)).kill()
            machine.start()
            await world.settle()
        assert not await producer.end(commit)
        await producer.until(State.COMPLETE_COMMIT if commit else State.COMPLETE_ABORT)
        assert await producer.committed_offset() == expected


@transactional()
async def test_a_refused_offset_leaves_nothing_pending(world, a, b, c):
    """T9 (KAFKA-16371)."""
    producer = await begin(world)
    refusal = await producer.send_offset(4, generation_id=1, member_id="gone")
    assert refusal == ErrorCode.UNKNOWN_MEMBER_ID
    assert await producer.committed_offset() == -1


@transactional()
async def test_the_offset_written_last_counts_whichever_is_committed_last(world, a, b, c):
    """That is the one which compaction keeps, so a replay must find what was served."""
    first, second = await begin(world), await begin(world, id_="other")

    async def check(expected):
        for producer in first, second:
            assert not await producer.end(True)
            await producer.until(State.COMPLETE_COMMIT)
        assert await first.committed_offset() == expected
        await (machine := first.coordinator(OFFSETS_TOPIC)).kill()
        machine.start()
        await world.settle()
        assert await first.committed_offset() == expected

    assert not await second.send_offset(1)
    assert not await first.send_offset(2)
    await check(2)
    assert not await first.send_offset(3)
    async with world.consumer(group=GROUP, auto_commit=False) as consumer:
        await consumer.commit({TopicPartition("t", 0): 4})
    await check(4)


@transactional(
    transactional_id_expiration_ms=60_000,
    transaction_remove_expired_transaction_cleanup_interval_ms=20_000,
)
async def test_an_abandoned_transaction_is_aborted_and_its_id_forgotten(world, a, b, c):
    producer = await begin(world, timeout_ms=20_000)
    await producer.write(b"abandoned")
    await (machine := producer.coordinator()).kill()  # the clock goes on at the next one
    machine.start()
    await trio.sleep(15)
    assert producer.stored().state is State.ONGOING
    await producer.until(State.COMPLETE_ABORT, within=20)
    assert await read_committed(world) == []
    assert await producer.end(True) == ErrorCode.PRODUCER_FENCED
    assert await patiently(lambda: producer.send_once(b"late")) == ErrorCode.INVALID_PRODUCER_EPOCH
    await eventually(lambda: producer.stored() is None, "the id has expired", 90)
    assert await producer.end(True) == ErrorCode.INVALID_PRODUCER_ID_MAPPING
