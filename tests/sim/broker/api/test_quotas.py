"""Quotas, with their rates measured on virtual time."""

import json

import pytest
import trio

from kafkalite.client import BrokerError
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.alter_client_quotas import (
    ALTER_CLIENT_QUOTAS,
    AlterClientQuotasRequest,
    OpData,
    QuotaAlteration,
)
from kafkalite.protocol.messages.client_quotas import EntityData
from kafkalite.protocol.messages.fetch import FETCH, FetchPartition, FetchRequest, FetchTopic
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.logs import make_batch
from tests.support.sim import wire
from tests.support.sim.scenes import T0, scenario
from tests.support.sim.world import eventually
from tests.support.wire import produce_request

RATE = 1000
WRITE, READ = "producer_byte_rate", "consumer_byte_rate"
BATCH = make_batch(b"x" * 1930)  # two seconds' worth


async def set_quota(world, changes, **entity):
    async with world.admin() as admin:
        await admin.alter_quotas(changes, **entity)
    await trio.sleep(0.1)  # for the watches


async def produce(world, machine, count):
    """As a client that ignores what it is told. Returns the seconds taken, and what it was told."""
    began = trio.current_time()
    with await wire.connect(world, machine) as connection:
        request = produce_request("t", BATCH)
        replies = [await wire.call(connection, PRODUCE, request) for _ in range(count)]
    assert not any(reply.responses[0].partition_responses[0].error_code for reply in replies)
    return trio.current_time() - began, [reply.throttle_time_ms for reply in replies]


def fetch_request(machine, offset):
    wanted = [FetchPartition(0, -1, offset, partition_max_bytes=2**20)]
    topic = FetchTopic("t", machine.partition("t").topic_id, wanted)
    return FetchRequest(max_bytes=2**20, topics=[topic])


async def consume(world, machine, count):
    began, offset = trio.current_time(), 0
    with await wire.connect(world, machine) as connection:
        while offset < count:
            reply = await wire.call(connection, FETCH, fetch_request(machine, offset))
            for topic in reply.responses:
                offset += len(topic.partitions[0].records) // len(BATCH)
    return trio.current_time() - began


@scenario(seeds=[0])
async def test_a_producer_is_told_to_wait_and_made_to_until_its_quota_goes(world, one, *_):
    await set_quota(world, {WRITE: RATE}, client_id="test")
    seconds, told = await produce(world, one, 26)
    assert told[:5] == [0] * 5  # ten seconds' worth
    assert all(1500 < each <= 2001 for each in told[5:])  # it is rounded up
    assert seconds == pytest.approx(40, abs=0.5)
    await set_quota(world, {WRITE: None}, client_id="test")
    seconds, told = await produce(world, one, 26)
    assert seconds < 2
    assert not any(told)


@scenario(seeds=[0], connections_max_idle_ms=5000)
async def test_pipelined_produces_without_acks_are_held_and_none_is_dropped(world, one, *_):
    await set_quota(world, {WRITE: RATE}, user="ANONYMOUS")
    with await wire.connect(world, one) as connection:
        for _ in range(26):
            request = produce_request("t", BATCH, acks=0)
            await connection.send(PRODUCE.encode_request(request, 9, 1, "any"))
    log = one.partition("t").log
    await trio.sleep(21)
    assert log.end_offset == 16
    await eventually(lambda: log.end_offset == 26, "the rest is taken", within=20)


@scenario(seeds=[0])
async def test_consumers_share_a_quota_and_replication_is_not_counted(world, one, *_):
    await set_quota(world, {READ: RATE}, user="")
    seconds, _ = await produce(world, one, 20)
    assert seconds < 2
    times = []

    async def run():
        times.append(await consume(world, one, 20))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(run)
        nursery.start_soon(run)
    assert max(times) == pytest.approx(68, abs=2.5)  # 80 kB, less the burst and the last reply
    assert min(times) > 50
    refused = await wire.ask(world, one, FETCH, fetch_request(one, 0))
    assert refused.responses == []
    assert refused.throttle_time_ms > 0


@scenario(seeds=[0])
async def test_our_own_clients_are_slowed_and_get_everything_through_once(world, *_):
    await set_quota(world, {WRITE: 50_000, READ: 50_000}, client_id="")
    values, began = [bytes([number]) * 500_000 for number in range(12)], trio.current_time()
    async with world.producer(delivery_timeout=600) as producer:
        for value in values:
            await producer.send(T0.topic, value)
    assert 80 < trio.current_time() - began < 115  # nothing was sent twice
    began = trio.current_time()
    async with world.consumer() as consumer:
        await consumer.assign([T0])
        assert [(await anext(consumer)).value for _ in values] == values
    assert 80 < trio.current_time() - began < 125


@scenario(seeds=[0])
async def test_quotas_are_kept_in_kafkas_znodes_and_outlive_a_restart(world, one, *_):
    await set_quota(world, {WRITE: RATE}, user="", client_id="test")
    await set_quota(world, {READ: 5}, client_id="<default>")
    async with world.zookeeper.client().connect() as store:
        paths = "/config/users/<default>/clients/test", "/config/clients/%3Cdefault%3E"
        stored = [json.loads(node.data)["config"] for node in await store.get_many(paths)]
    assert stored == [{WRITE: "1000"}, {READ: "5"}]
    await one.stop()
    one.start()
    await world.settle()
    async with world.admin() as admin:
        expected = {("", "test"): {WRITE: RATE}, (None, "<default>"): {READ: 5}}
        assert await admin.describe_quotas() == expected
    assert one.broker.services.quotas.managers[WRITE].quota_of("u", "test").rate == RATE


@scenario(seeds=[0])
async def test_what_would_not_be_enforced_is_refused(world, one, *_):
    async with world.admin() as admin:
        for bad in 0, -1, 1.5, float("nan"), float("inf"), 1e30:
            with pytest.raises(BrokerError, match="must be a whole number"):
                await admin.alter_quotas({WRITE: bad}, user="u")
        for key in "request_percentage", "controller_mutation_rate", "SCRAM-SHA-512":
            with pytest.raises(BrokerError, match=f"are enforced, not '{key}'"):
                await admin.alter_quotas({READ: 1, key: 10}, user="u")
        entry = QuotaAlteration([EntityData("ip")], [OpData("connection_creation_rate", 1)])
        reply = await wire.ask(world, one, ALTER_CLIENT_QUOTAS, AlterClientQuotasRequest([entry]))
        assert reply.entries[0].error_code == ErrorCode.INVALID_REQUEST
    assert one.broker.services.entities.configs == {}


@scenario(seeds=[0])
async def test_a_password_cannot_be_removed_as_if_it_were_a_quota(world, one, *_):
    before = {"SCRAM-SHA-512": "kept", "request_percentage": "5"}
    await one.broker.services.entities.edit("users/u", lambda _: before)
    await set_quota(world, {"SCRAM-SHA-512": None, "request_percentage": None, READ: 7}, user="u")
    assert one.broker.services.entities.configs == {"users/u": {"SCRAM-SHA-512": "kept", READ: "7"}}
