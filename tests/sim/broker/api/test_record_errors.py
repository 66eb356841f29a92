"""A refused batch's reply names its bad records, so that a client can spare the others."""

from kafkalite.protocol.batch import HEADER_SIZE, update_crc
from kafkalite.protocol.errors import BadRecords, ErrorCode
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from kafkalite.protocol.records import Record, build_batch
from tests.support.sim.scenes import read, scenario
from tests.support.sim.wire import ask
from tests.support.sim.world import now_ms

ALONE = {"brokers": 1, "replicas": (1,), "seeds": [0], "min_insync_replicas": 1}


async def refusals(world, machine, *batches):
    data = [PartitionProduceData(0, bytes(batch)) for batch in batches]
    request = ProduceRequest(None, -1, 1000, [TopicProduceData("t", data)])
    return (await ask(world, machine, PRODUCE, request)).responses[0].partition_responses


def named(result):
    return [each.batch_index for each in result.record_errors]


@scenario(**ALONE, log_cleanup_policy="compact")
async def test_records_without_a_key_are_named(world, a):
    records = [Record(n, now_ms(), None if n in (4, 70) else b"key", b"v") for n in range(100)]
    (result,) = await refusals(world, a, build_batch(records))
    assert (result.error_code, named(result)) == (ErrorCode.INVALID_RECORD, [4, 70])
    assert "needs a key" in result.record_errors[1].batch_index_error_message
    assert "record 4 of the batch, the first of 2" in result.error_message
    assert await read(world) == []


@scenario(**ALONE, log_message_timestamp_before_max_ms=60_000)
async def test_records_with_a_timestamp_out_of_range_are_named(world, a):
    times = now_ms(), 5, now_ms(), 6
    batch = build_batch([Record(n, at, None, b"v") for n, at in enumerate(times)])
    (result,) = await refusals(world, a, batch)
    assert (result.error_code, named(result)) == (ErrorCode.INVALID_TIMESTAMP, [1, 3])
    assert "timestamp 6 is outside" in result.record_errors[1].batch_index_error_message


@scenario(**ALONE)
async def test_a_malformed_record_is_named(world, a):
    batch = bytearray(build_batch([Record(n, now_ms(), None, b"v") for n in range(3)]))
    batch[batch.index(b"v", HEADER_SIZE) + 3] = 0xFF  # the second record's attributes
    update_crc(batch)
    (result,) = await refusals(world, a, batch)
    assert (result.error_code, named(result)) == (ErrorCode.INVALID_RECORD, [1])


@scenario(**ALONE, log_cleanup_policy="compact")
async def test_one_reply_names_only_so_many(world, a):
    keyless = build_batch([Record(n, now_ms(), None, b"") for n in range(3 * BadRecords.MAX_NAMED)])
    first, second = await refusals(world, a, keyless, keyless)
    assert (named(first), named(second)) == (list(range(BadRecords.MAX_NAMED)), [0])
    assert f"the first of {3 * BadRecords.MAX_NAMED} " in second.error_message
