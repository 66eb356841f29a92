"""What comes and goes must leave nothing behind in a broker's memory."""

import gc
import weakref
from collections import Counter, deque

import trio

from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.replication.messages import ReplicaFetch
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from tests.support.sim.scenes import scenario, write
from tests.support.sim.wire import ask_latest_offset, call, connect

ROUNDS = 6
# Each has a limit of its own, which a few rounds do not reach.
BOUNDED = (
    "MetadataCache.deleted_topics",
    "TailCache._entries",
    "Log._tail",
    "LatestConnections._opened_at",
)


def table_sizes(world):
    """The entries in every container that the brokers can reach, by the attribute that has it."""
    sizes, seen = Counter(), set()
    unvisited = [(machine.broker.services, "") for machine in world.machines.values()]
    while unvisited:
        each, name = unvisited.pop()
        if id(each) in seen or name in BOUNDED:
            continue
        seen.add(id(each))
        kind = type(each)
        if isinstance(each, dict | list | set | deque | tuple):
            sizes[name] += len(each)
            unvisited += [(item, name) for item in gc.get_referents(each)]
        elif kind.__module__.startswith("kafkalite"):
            for field in *getattr(each, "__dict__", ()), *getattr(kind, "__slots__", ()):
                unvisited.append((getattr(each, field, None), f"{kind.__name__}.{field}"))
    return sizes


async def growing_tables(world, churn):
    sizes = []
    for numbers in range(2), range(2, 2 + ROUNDS):
        for number in numbers:
            await churn(number)
        await trio.sleep(70)
        sizes.append(table_sizes(world))
    assert "Producers.states" in sizes[0], "the search did not get far"
    return {name for name, count in (sizes[1] - sizes[0]).items() if count >= ROUNDS}


@scenario(seeds=[0], brokers=2, replicas=(1, 2), offsets_topic_num_partitions=1)
async def test_topics_and_groups_that_come_and_go(world, *_):
    async def churn(number):
        name = f"name-{number}"
        async with world.admin(client_id=name) as admin:
            await admin.create_topic(name, replication_factor=2)
            await write(world, b"value", topic=name)
            async with world.consumer(group=name) as consumer:
                await consumer.subscribe([name])
                assert await consumer.poll(timeout=10)
            await admin.delete_group(name)
            await admin.delete_topic(name)

    assert await growing_tables(world, churn) == set()


@scenario(seeds=[0], brokers=2, replicas=(1, 2))
async def test_sessions_and_controllers_that_come_and_go(world, *_):
    async def churn(_):
        controller = await world.controller()
        controller.cut_store()
        await trio.sleep(10)
        controller.heal_store()
        await world.settle()

    assert await growing_tables(world, churn) == set()


@scenario(seeds=[0], brokers=2, replicas=(1, 2), controller=1)
async def test_a_peer_that_dies_and_returns(world, a, b):
    async def churn(_):
        await b.kill()
        await trio.sleep(1)
        b.start()
        await world.settle()

    assert await growing_tables(world, churn) == set()


@scenario(seeds=[0], brokers=1, replicas=(1,))
async def test_followers_that_come_and_go(world, a):
    async def churn(number):
        fetch = ReplicaFetch(Identity(100 + number, 1), 0, 0, [], [])
        a.broker.services.replicas.follower_sessions.fetch(None, fetch)
        await trio.sleep(601)

    assert await growing_tables(world, churn) == set()


@scenario(seeds=[0], brokers=1, replicas=(1,))
async def test_a_connection_that_was_frozen_is_freed_without_a_thaw(world, a):
    with await connect(world, a) as connection:
        await call(connection, API_VERSIONS, ApiVersionsRequest("test", "1"))
        served = weakref.ref(list(a.broker.services.connections._clients)[-1])
        gc.collect()
        gc.freeze()
    try:
        await ask_latest_offset(world, a)  # since the loop that accepts holds the last one
        await trio.sleep(1)
        gc.collect()
        assert served() is None
    finally:
        gc.unfreeze()
