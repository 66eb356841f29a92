"""Single requests to one simulated broker, without a client's retries."""

from kafkalite.net.connection import Connection
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.list_offsets import (
    LATEST_TIMESTAMP,
    LIST_OFFSETS,
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)
from kafkalite.protocol.messages.produce import (
    PRODUCE,
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from tests.support.logs import make_batch
from tests.support.sim.world import now_ms


async def connect(world, machine):
    return Connection(await world.internet.attach("client").connect(Address(machine.name, 9092)))


async def call(connection, api, request):
    await connection.send(api.encode_request(request, api.versions[-1], 1, "test"))
    return api.decode_response(await connection.receive(), api.versions[-1])


async def ask(world, machine, api, request):
    with await connect(world, machine) as connection:
        return await call(connection, api, request)


async def ask_latest_offset(world, machine):
    """The offset, or the name of the error."""
    topic = ListOffsetsTopic("t", [ListOffsetsPartition(0, timestamp=LATEST_TIMESTAMP)])
    response = await ask(world, machine, LIST_OFFSETS, ListOffsetsRequest(topics=[topic]))
    result = response.topics[0].partitions[0]
    return ErrorCode(result.error_code).name if result.error_code else result.offset


def idempotent(value):
    return make_batch(value, timestamp=now_ms(), producer_id=7, producer_epoch=0, base_sequence=0)


async def send(world, machine, batch, acks=-1, timeout_ms=1000):
    topic = TopicProduceData("t", [PartitionProduceData(0, batch)])
    response = await ask(world, machine, PRODUCE, ProduceRequest(None, acks, timeout_ms, [topic]))
    return ErrorCode(response.responses[0].partition_responses[0].error_code)


async def produce_once(world, machine, value, acks=-1):
    return await send(world, machine, make_batch(value), acks)
