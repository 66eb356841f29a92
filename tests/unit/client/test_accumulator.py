import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from kafkalite.client import BrokerError, Receipt
from kafkalite.client._producer.accumulator import Accumulator
from kafkalite.client._producer.deliveries import Deliveries
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode

RECORD = 0, None, bytes(100), ()


@pytest.fixture
def accumulator():
    return Accumulator(
        compression=Compression.NONE, batch_size=300, buffer_size=400, linger=5, delivery_timeout=60
    )


async def flush(accumulator):
    accumulator.raise_unseen(await accumulator.drain())


def answer(queue, code=0, offset=0):
    batch, _ = queue.take(1)
    queue.answered(batch, 0, code, offset)


async def test_a_batch_lingers_until_it_is_full(accumulator, mock_clock):
    queue = accumulator.queue("t", 0)
    accumulator.start_batch(queue, RECORD)
    second = accumulator.join_batch(queue, RECORD)
    assert queue.ready_at(0) == 5
    assert accumulator.join_batch(queue, RECORD) is None
    assert queue.ready_at(0) <= 0
    answer(queue, offset=10)
    assert await second.wait() == Receipt("t", 0, 11)


async def test_deliveries_are_in_the_order_of_the_call_across_batches(accumulator):
    first, second = accumulator.queue("t", 0), accumulator.queue("t", 1)
    runs = accumulator.add_all(first, [RECORD] * 4, [0, 2, 3, 5])
    runs += accumulator.add_all(second, [RECORD] * 2, [1, 4])
    sent = Deliveries(accumulator.make_delivery, runs)
    accumulator.close_batches()
    for queue, offset in (first, 10), (first, 12), (second, 20):
        answer(queue, offset=offset)
    assert [(await each.wait()).offset for each in sent] == [10, 20, 11, 12, 21, 13]
    assert sent[-1] == sent[len(sent) - 1] != sent[3]


async def test_a_full_buffer_stops_lingering_and_waits_for_an_answer(accumulator, nursery):
    queues = [accumulator.queue("t", index) for index in range(3)]
    for queue in queues:
        accumulator.start_batch(queue, RECORD)
    nursery.start_soon(accumulator.wait_for_room)
    await wait_all_tasks_blocked()
    assert nursery.child_tasks
    assert queues[0].ready_at(0) <= trio.current_time()
    for queue in queues:
        answer(queue)
    await wait_all_tasks_blocked()
    assert not nursery.child_tasks
    assert accumulator.room == 400


@pytest.mark.parametrize("seen", [0, 1, 2])
async def test_flush_reports_once_the_failures_that_nobody_has_seen(accumulator, seen):
    queue = accumulator.queue("t", 0)
    deliveries = [accumulator.start_batch(queue, RECORD), accumulator.join_batch(queue, RECORD)]
    answer(queue, ErrorCode.INVALID_RECORD)
    for delivery in deliveries[:seen] * 2:
        with pytest.raises(BrokerError):
            await delivery.wait()
    if seen < 2:
        with pytest.raises(BrokerError, match="Cannot write to t-0"):
            await flush(accumulator)
    await flush(accumulator)


async def test_flushes_that_overlap_all_report_a_failure(accumulator):
    async def fail_to_flush():
        with pytest.raises(BrokerError):
            await flush(accumulator)

    queue = accumulator.queue("t", 0)
    accumulator.start_batch(queue, RECORD)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(fail_to_flush)
        nursery.start_soon(fail_to_flush)
        await wait_all_tasks_blocked()
        answer(queue, ErrorCode.INVALID_RECORD)
