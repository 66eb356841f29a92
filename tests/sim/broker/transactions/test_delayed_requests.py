"""Requests that the network delivers after their producer has gone on to its next transaction."""

import contextlib

import trio

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.broker.transactions.transaction import State
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import add_partitions_to_txn as adding
from kafkalite.protocol.messages import offset_commit as plain
from kafkalite.protocol.messages import txn_offset_commit as committing
from kafkalite.protocol.messages.add_offsets_to_txn import (
    ADD_OFFSETS_TO_TXN,
    AddOffsetsToTxnRequest,
)
from kafkalite.protocol.messages.end_txn import END_TXN
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.logs import make_batch
from tests.support.sim.scenes import T0
from tests.support.sim.transacting import GROUP
from tests.support.sim.transactions import (
    begin,
    read_committed,
    transactional,
)
from tests.support.sim.wire import call, connect
from tests.support.sim.world import eventually, now_ms
from tests.support.wire import produce_request


async def open_connection(world, machine):
    connection = await connect(world, machine)
    await trio.sleep(0.1)
    return connection


async def arrive(connection, api, request):
    """To the broker, a request that is sent late looks just like one that was delayed."""
    with connection, contextlib.suppress(ConnectionError):
        await call(connection, api, request)
    await trio.sleep(1)


def offset_request(producer, offset):
    partitions = [committing.TxnOffsetCommitRequestPartition(0, offset)]
    topics = [committing.TxnOffsetCommitRequestTopic("t", partitions)]
    return committing.TxnOffsetCommitRequest(producer.id, GROUP, *producer.producer, topics=topics)


@contextlib.asynccontextmanager
async def coordinator_away(world, producer, topic=TRANSACTIONS_TOPIC):
    """Its process and its connections last, and afterwards it coordinates again."""
    machine = producer.coordinator(topic)
    machine.cut_store()
    await eventually(lambda: producer.coordinator(topic) not in (machine, None), "another leads")
    machine.heal_store()
    await world.settle()
    yield
    async with world.admin() as admin:
        await admin.elect_leaders()
    await eventually(lambda: producer.coordinator(topic) is machine, "it has returned")
    await trio.sleep(1)


@transactional(seeds=[0])
async def test_a_delayed_commit_does_not_commit_the_next_transaction(world, a, b, c):
    producer = await begin(world)
    await producer.write(b"first")
    stalled = await open_connection(world, producer.coordinator())
    assert not await producer.end(True)
    await producer.write(b"to be aborted")
    await arrive(stalled, END_TXN, producer.end_request(True))
    assert not await producer.end(False)
    assert await read_committed(world) == [b"first"]


@transactional(seeds=[0])
async def test_a_delayed_abort_does_not_cut_the_next_transaction_in_two(world, a, b, c):
    producer = await begin(world)
    await producer.write(b"aborted")
    stalled = await open_connection(world, producer.coordinator())
    assert not await producer.end(False)
    await producer.write(b"first half")
    await arrive(stalled, END_TXN, producer.end_request(False))
    await producer.write(b"second half")
    assert not await producer.end(True)
    assert await read_committed(world) == [b"first half", b"second half"]


@transactional(seeds=[0])
async def test_a_delayed_end_is_dropped_by_a_coordinator_that_has_been_away(world, a, b, c):
    """It never saw the connection that replaced this one."""
    producer = await begin(world)
    await producer.write(b"first")
    stalled = await open_connection(world, producer.coordinator())
    async with coordinator_away(world, producer):
        assert not await producer.end(True)
        await producer.write(b"to be aborted")
    await arrive(stalled, END_TXN, producer.end_request(True))
    assert not await producer.end(False)
    assert await read_committed(world) == [b"first"]


@transactional(seeds=[0])
async def test_a_new_coordinator_takes_an_end_on_a_connection_that_it_already_had(world, a, b, c):
    """KafkaJS has one connection to each broker, and does not retry a commit."""
    producer = await begin(world)
    await producer.write(b"value")
    connections = {machine: await open_connection(world, machine) for machine in (a, b, c)}
    await producer.coordinator().kill()
    await trio.sleep(2)
    ended = await call(connections[producer.coordinator()], END_TXN, producer.end_request(True))
    assert not ended.error_code


@transactional(seeds=[0])
async def test_a_fenced_producer_does_not_displace_its_successors_connection(world, a, b, c):
    zombie = await begin(world)
    successor = await begin(world)
    await successor.write(b"value")
    kept = await open_connection(world, successor.coordinator())
    assert await zombie.end(True) == ErrorCode.PRODUCER_FENCED
    assert not (await call(kept, END_TXN, successor.end_request(True))).error_code


@transactional(seeds=[0])
async def test_a_delayed_addition_does_not_begin_a_transaction(world, a, b, c):
    """Nobody would end it, and its timeout would fence the producer."""
    producer = await begin(world)
    one, other = [await open_connection(world, producer.coordinator()) for _ in range(2)]
    await producer.write(b"value")
    assert not await producer.end(True)
    await producer.until(State.COMPLETE_COMMIT)
    sender, topics = (producer.id, *producer.producer), [adding.AddPartitionsToTxnTopic("t", [0])]
    await arrive(
        one, adding.ADD_PARTITIONS_TO_TXN, adding.AddPartitionsToTxnRequest(*sender, topics)
    )
    await arrive(other, ADD_OFFSETS_TO_TXN, AddOffsetsToTxnRequest(*sender, GROUP))
    assert producer.stored().state is State.COMPLETE_COMMIT


@transactional(seeds=[0])
async def test_a_delayed_offset_does_not_replace_the_next_transactions(world, a, b, c):
    producer = await begin(world)
    for moves in False, True:
        stalled = await open_connection(world, producer.coordinator(OFFSETS_TOPIC))
        away = coordinator_away(world, producer, OFFSETS_TOPIC)
        async with away if moves else contextlib.nullcontext():
            assert not await producer.send_offset(90)
            assert not await producer.end(False)
            assert not await producer.send_offset(10)
        await arrive(stalled, committing.TXN_OFFSET_COMMIT, offset_request(producer, 90))
        assert not await producer.end(True)
        await producer.until(State.COMPLETE_COMMIT)
        assert await producer.committed_offset() == 10


@transactional(seeds=[0])
async def test_a_delayed_write_does_not_join_the_next_transaction(world, a, b, c):
    """It would also make the write that has its sequence number pass for a retry."""
    producer = await begin(world)
    assert not await producer.add("t")
    stalled = await open_connection(world, a)
    id_, epoch = producer.producer
    sender = {"producer_id": id_, "producer_epoch": epoch, "is_transactional": True}
    late = produce_request("t", make_batch(b"late", timestamp=now_ms(), base_sequence=1, **sender))
    late.transactional_id = producer.id
    assert not await producer.end(False)
    await producer.write(b"one")
    await arrive(stalled, PRODUCE, late)
    await producer.write(b"two")
    assert not await producer.end(True)
    assert await read_committed(world) == [b"one", b"two"]


@transactional(seeds=[0])
async def test_an_init_that_was_queued_on_a_closed_connection_fences_nobody(world, a, b, c):
    producer = await begin(world)
    await producer.write(b"value")
    coordinator, request = producer.coordinator(), InitProducerIdRequest(producer.id, 60_000)
    with await open_connection(world, coordinator) as connection:
        coordinator.pause()
        await connection.send(INIT_PRODUCER_ID.encode_request(request, 4, 1, "test"))
    await trio.sleep(0.5)
    coordinator.resume()
    await trio.sleep(0.5)
    assert not await producer.end(True)


@transactional(seeds=[0])
async def test_a_commit_is_dropped_only_if_it_was_given_up_and_overtaken(world, a, b, c):
    def commit(offset):
        partitions = [plain.OffsetCommitRequestPartition(0, offset)]
        topics = [plain.OffsetCommitRequestTopic("t", partitions)]
        return plain.OffsetCommitRequest(GROUP, topics=topics)

    async def send_and_close(connection, offset):
        coordinator.pause()
        with connection:
            await connection.send(plain.OFFSET_COMMIT.encode_request(commit(offset), 8, 1, "test"))
        await trio.sleep(0.5)
        coordinator.resume()
        await trio.sleep(0.5)

    async with world.admin() as admin:
        await admin.alter_group_offsets(GROUP, {T0: 0})
        await world.settle()
        coordinator = world.leader(OFFSETS_TOPIC)
        stalled, pooled, newest = [await open_connection(world, coordinator) for _ in range(3)]
        await send_and_close(newest, 10)
        assert await admin.list_group_offsets(GROUP) == {T0: 10}
        await arrive(pooled, plain.OFFSET_COMMIT, commit(20))
        await send_and_close(stalled, 90)
        assert await admin.list_group_offsets(GROUP) == {T0: 20}
