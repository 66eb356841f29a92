"""A simulated cluster to send hostile frames to, and the words that mean something to it."""

import contextlib

import trio

from kafkalite.broker.metadata import config_keys
from kafkalite.net.connection import Connection
from kafkalite.net.network import Address
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import offset_commit as commit
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.sim.world import simulate
from tests.support.wire import batch_of, produce_request

TOPIC = "t"
_WORDS = [TOPIC] * 8 + ["", "", "u", "1", "consumer", "__consumer_offsets", "broker-1", "broker-2"]
_ODD_WORDS = ["..", "../x", "a/b", "\0", "²", "x" * 249, "x" * 32767, "🙂" * 8191, "<default>"]
_VALUES = ["1", "0", "-1", "14", "true", "compact", "gzip", "LogAppendTime", "nan", str(2**63 - 1)]
_SETTINGS = [
    *config_keys.BY_TOPIC_NAME,
    *(n for n, s in config_keys.BY_BROKER_NAME.items() if s.live),
]


def text(choices):
    return choices.pick(_ODD_WORDS if choices.one_in(6) else _WORDS)


def setting(choices):
    return choices.pick(_SETTINGS), text(choices) if choices.one_in(8) else choices.pick(_VALUES)


def topic_id(choices, cache):
    return choices.pick([*cache.topic_names, bytes(16), b"\1" * 16])


def run(scenario, brokers):
    """Raises whatever a broker raised, or logged as unexpected."""
    settings = {
        "default.replication.factor": brokers,
        "min.insync.replicas": 1,
        "offsets.topic.num.partitions": 1,
    }
    simulate(0, scenario, brokers=brokers, settings=settings)


async def exchange(world, broker_id, frame):
    """The reply, unless the broker closes the connection or keeps it waiting."""
    with contextlib.suppress(OSError), trio.move_on_after(0.5):
        socket = await world.internet.attach("client").connect(Address(f"broker-{broker_id}", 9092))
        with Connection(socket) as connection:
            await connection.send([len(frame).to_bytes(4), frame])
            return await connection.receive()
    return None


async def call(world, broker_id, api, request):
    version = api.versions[-1]
    frame = b"".join(api.encode_request(request, version, 1, None))[4:]
    reply = await exchange(world, broker_id, frame)
    return reply and api.decode_response(reply, version)


async def write(world, broker_id):
    """Commit an offset and produce a batch, whether or not the broker will take them."""
    topic = commit.OffsetCommitRequestTopic(TOPIC, [commit.OffsetCommitRequestPartition()])
    await call(
        world, broker_id, commit.OFFSET_COMMIT, commit.OffsetCommitRequest("g", topics=[topic])
    )
    request = produce_request(TOPIC, batch_of(b"a", b"b", times=[1, 2], key=b"k"))
    return await call(world, broker_id, PRODUCE, request)


async def prepare(world):
    topic = creation.CreatableTopic(TOPIC, 2, -1)
    await call(world, 1, creation.CREATE_TOPICS, creation.CreateTopicsRequest([topic]))
    await call(world, 1, FIND_COORDINATOR, FindCoordinatorRequest(coordinator_keys=["g"]))
    response = await write(world, world.leader(TOPIC).id)
    assert response.responses[0].partition_responses[0].error_code == 0


async def assert_alive(world):
    await trio.sleep(2)  # for what the messages set in motion
    for machine in world.machines.values():
        assert machine.broker, machine.refusal
        assert await call(world, machine.id, API_VERSIONS, ApiVersionsRequest("fuzz", "1"))
