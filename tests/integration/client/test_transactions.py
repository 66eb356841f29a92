"""The client's transactions. Nothing here is particular to kafkalite's broker."""

import pytest
import trio

from kafkalite.client import AbortedError, Admin, BrokerError, Consumer, Producer, blocking
from kafkalite.protocol.messages.add_partitions_to_txn import ADD_PARTITIONS_TO_TXN
from kafkalite.protocol.messages.end_txn import END_TXN
from kafkalite.protocol.messages.produce import PRODUCE
from kafkalite.protocol.messages.txn_offset_commit import TXN_OFFSET_COMMIT
from tests.support.client import FaultyNetwork, numbers, read, write

WORKER = {"offset_reset": "earliest", "auto_commit": False}


async def committed_values(bootstrap, partition):
    """All that a read_committed consumer gets, up to a record that is written for the purpose."""
    await write(bootstrap, partition.topic, [b"end"], partition=partition.partition)
    async with Consumer(bootstrap, offset_reset="earliest", read_committed=True) as consumer:
        await consumer.assign([partition])
        values = []
        while (value := (await read(consumer, 1))[0].value) != b"end":
            values.append(value)
    return values


async def test_only_committed_transactions_are_read(bootstrap, topic, partitions):
    async with Producer(bootstrap, transactional_id=topic) as producer:
        with pytest.raises(RuntimeError, match="only inside"):
            await producer.send(topic, b"stray")
        for value in numbers(6):
            with trio.CancelScope() as scope:
                async with producer.transaction():
                    for index in range(3):
                        await producer.send(topic, value, partition=index)
                    if value in (b"1", b"2"):
                        await producer.flush()
                    if value in (b"1", b"2", b"4"):
                        scope.cancel()
                        await trio.lowlevel.checkpoint()
        async with producer.transaction():
            with pytest.raises(RuntimeError, match="in a transaction already"):
                async with producer.transaction():
                    pass
    for partition in partitions:
        assert await committed_values(bootstrap, partition) == [b"0", b"3", b"5"]


async def test_a_failed_record_fails_its_transaction_but_not_the_next(bootstrap, topic, partitions):
    async with Producer(bootstrap, transactional_id=topic) as producer:

        async def overlook_a_failure():
            async with producer.transaction():
                await producer.send(topic, b"small", partition=0)
                with pytest.raises(BrokerError):
                    await (await producer.send(topic, bytes(2_000_000), partition=0)).wait()

        with pytest.raises(BrokerError) as raised:
            await overlook_a_failure()
        assert raised.value.code == "MESSAGE_TOO_LARGE"
        async with producer.transaction():
            await producer.send(topic, b"next", partition=0)
    assert await committed_values(bootstrap, partitions[0]) == [b"next"]


@pytest.mark.parametrize("sends_more", [False, True])
async def test_a_new_producer_fences_the_old(bootstrap, topic, partitions, sends_more):
    async def be_replaced(old):
        async with old.transaction():
            await (await old.send(topic, b"old", partition=0)).wait()
            async with Producer(bootstrap, transactional_id=topic) as new, new.transaction():
                await new.send(topic, b"new", partition=0)
            if sends_more:
                await old.send(topic, b"zombie", partition=0)

    async with Producer(bootstrap, transactional_id=topic) as old:
        for _ in range(2):
            with pytest.raises(BrokerError, match="Another producer") as raised:
                await be_replaced(old)
            assert raised.value.code == "PRODUCER_FENCED"
    assert await committed_values(bootstrap, partitions[0]) == [b"new"]


async def test_an_admin_fences_a_producer_and_ends_its_transaction(bootstrap, topic, partitions):
    async def be_fenced(old):
        async with Admin(bootstrap) as admin, old.transaction():
            await (await old.send(topic, b"old", partition=0)).wait()
            await admin.fence_producers([topic])
            assert (await admin.describe_transaction(topic)).state == "Empty"

    async with Producer(bootstrap, transactional_id=topic) as old:
        with pytest.raises(BrokerError, match="Another producer"):
            await be_fenced(old)
    assert await committed_values(bootstrap, partitions[0]) == []


@pytest.mark.parametrize(
    "api", [ADD_PARTITIONS_TO_TXN, PRODUCE, TXN_OFFSET_COMMIT, END_TXN], ids=lambda api: api.name
)
async def test_a_lost_response_changes_nothing(bootstrap, topic, partitions, api):
    await write(bootstrap, topic, numbers(2), partition=1)
    fates = ["lose-response"]
    network = FaultyNetwork(lambda _, key: fates.pop() if fates and key == api.key else None)
    async with (
        Admin(bootstrap) as admin,
        Consumer(bootstrap, group=topic, **WORKER) as consumer,
        Producer(bootstrap, transactional_id=topic, _environment=network.environment) as producer,
    ):
        await consumer.assign([partitions[1]])
        for _ in range(2):
            async with producer.transaction(consumer):
                await producer.send(topic, (await read(consumer, 1))[0].value, partition=0)
        assert not fates
        # A request that went unanswered could still arrive, and only a new epoch shuts it out.
        assert (await admin.describe_transaction(topic)).producer_epoch == (api is not PRODUCE)
    assert await committed_values(bootstrap, partitions[0]) == numbers(2)


async def test_records_of_a_revoked_partition_abort_the_transaction(bootstrap, topic, partitions):
    await write(bootstrap, topic, [b"x"], partition=1)
    async with (
        Consumer(bootstrap, group=topic, **WORKER) as consumer,
        Producer(bootstrap, transactional_id=topic) as producer,
    ):

        async def lose_what_was_read():
            async with producer.transaction(consumer):
                await producer.send(topic, (await read(consumer, 1))[0].value, partition=0)
                await consumer.assign([])

        await consumer.assign([partitions[1]])
        with pytest.raises(AbortedError, match="taken from this consumer"):
            await lose_what_was_read()
    assert await committed_values(bootstrap, partitions[0]) == []


def test_a_consumer_goes_back_after_an_abort_and_its_successor_goes_on(bootstrap, topic):
    with blocking.Producer(bootstrap) as producer:
        for value in numbers(3):
            producer.send(topic, value, partition=0)

    def fail_after_reading(producer, consumer):
        with producer.transaction(consumer):
            raise LookupError(next(consumer).value.decode(), next(consumer).value.decode())

    with blocking.Producer(bootstrap, transactional_id=topic) as producer:
        for expected in 0, 1:
            with blocking.Consumer(bootstrap, group=topic, **WORKER) as consumer:
                consumer.subscribe(topic)
                with pytest.raises(LookupError) as raised:
                    fail_after_reading(producer, consumer)
                assert raised.value.args == (str(expected), str(expected + 1))
                with producer.transaction(consumer):
                    assert next(consumer).offset == expected
        with (
            blocking.Consumer(bootstrap, group=topic) as consumer,
            pytest.raises(ValueError, match="auto_commit=False"),
            producer.transaction(consumer),
        ):
            pass


async def test_admin_sees_an_open_transaction_and_will_not_tear_it(bootstrap, topic, partitions):
    partition = partitions[0]
    async with Admin(bootstrap) as admin, Producer(bootstrap, transactional_id=topic) as producer:
        with pytest.raises(BrokerError, match="no such transactional id"):
            await admin.describe_transaction(f"{topic}-other")
        async with producer.transaction():
            await (await producer.send(topic, b"x", partition=0)).wait()
            info = await admin.describe_transaction(topic)
            assert (info.state, info.timeout, info.partitions) == ("Ongoing", 60, [partition])
            assert info in await admin.list_transactions()
            assert info not in await admin.list_transactions(longer_than=3600)

            (state,) = (await admin.describe_producers(partitions))[partition]
            assert (state.id, state.last_sequence, state.open_from) == (info.producer_id, 0, 0)
            with pytest.raises(BrokerError, match="its coordinator has it as Ongoing"):
                await admin.abort_transaction(
                    partition,
                    producer_id=state.id,
                    producer_epoch=state.epoch,
                    coordinator_epoch=state.coordinator_epoch,
                )
        assert await committed_values(bootstrap, partition) == [b"x"]
