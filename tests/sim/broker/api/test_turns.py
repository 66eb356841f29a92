"""Batches that arrive together, and so are written together at the end of a turn."""

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from tests.support.logs import make_batch
from tests.support.sim.damage import SEGMENT
from tests.support.sim.scenes import read, scenario
from tests.support.sim.wire import connect
from tests.support.sim.world import eventually, now_ms

VERSION = PRODUCE.versions[-1]
FAILED = (ErrorCode.KAFKA_STORAGE_ERROR, -1)


async def send_together(world, machine, sequences, acks=-1):
    """The error and offset for each. They reach the broker as one piece."""
    parts = []
    for number in sequences:
        producer = {"producer_id": 7, "producer_epoch": 0, "base_sequence": number}
        batch = make_batch(b"%d" % number, timestamp=now_ms(), **producer)
        topics = [TopicProduceData("t", [PartitionProduceData(0, batch)])]
        parts += PRODUCE.encode_request(ProduceRequest(None, acks, 1000, topics), VERSION, 1, "")
    with await connect(world, machine) as connection:
        connection._socket.other.arrive(b"".join(parts))
        replies = [PRODUCE.decode_response(await connection.receive(), VERSION) for _ in sequences]
    results = [reply.responses[0].partition_responses[0] for reply in replies]
    return [(result.error_code, result.base_offset) for result in results]


def count_writes(machine):
    file, sizes = machine.disk.open(SEGMENT), []
    write = file.write
    file.write = lambda position, buffers: sizes.append(len(buffers)) or write(position, buffers)
    return sizes


@scenario()
async def test_batches_share_a_write_on_every_replica_and_a_retry_is_known(world, *machines):
    writes = [count_writes(machine) for machine in machines]
    results = await send_together(world, machines[0], [0, 1, 0, 2, 4])
    assert results == [(0, 0), (0, 1), (0, 0), (0, 2), (ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, -1)]
    assert writes == [[3]] * 3
    assert await read(world) == [b"0", b"1", b"2"]


@pytest.mark.parametrize("acks", [1, -1])
def test_a_failed_write_is_reported_for_every_batch_of_the_turn(acks):
    @scenario(brokers=1, replicas=[1], min_insync_replicas=1, default_replication_factor=1)
    async def script(world, a):
        assert await send_together(world, a, [0], acks) == [(0, 0)]
        stored = bytes(a.disk.open(SEGMENT).data)
        a.disk.is_full = True
        assert await send_together(world, a, [1, 2, 1, 0], acks) == [*[FAILED] * 3, (0, 0)]
        assert (a.disk.open(SEGMENT).data, await read(world)) == (stored, [b"0"])
        a.disk.is_full = False
        health = a.broker.services.replicas.partitions["t", 0].log.storage.health
        await eventually(lambda: not health.write_error, "it takes records again")
        assert await send_together(world, a, [1, 2], acks) == [(0, 1), (0, 2)]
        assert await read(world) == [b"0", b"1", b"2"]

    script()
