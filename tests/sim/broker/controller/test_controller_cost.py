"""The controller's trips to ZooKeeper are made for whole steps, not for each topic or partition."""

from collections import Counter

import pytest
import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.control import ADMINISTER, AdminRequest, CreateTopic
from kafkalite.protocol.errors import ErrorCode
from kafkalite.store.embedded import EmbeddedClient
from kafkalite.store.interface import Delete
from kafkalite.store.session import Read, Write
from tests.support.sim.world import simulate


async def create(world, *topics):
    link = world.machines[1].broker.services.controller
    return (await link.call(ADMINISTER, AdminRequest(list(topics)))).outcomes


@pytest.mark.parametrize(
    ("topics", "partitions", "cost_of_creation"), [(1, 200, (3, 7)), (200, 1, (16, 37))]
)
def test_requests_to_zookeeper(monkeypatch, topics, partitions, cost_of_creation):
    requests, serve = Counter(), EmbeddedClient._serve

    def count(self, lease, connection, request):
        # A watch takes a request of its own, but those on topics are sent without waiting.
        is_watch = isinstance(request, Read) and request.path.startswith(f"{znodes.TOPICS}/")
        requests[
            "watches" if is_watch else "writes" if isinstance(request, Write) else "reads"
        ] += 1
        serve(self, lease, connection, request)

    monkeypatch.setattr(EmbeddedClient, "_serve", count)

    async def cost(work):
        requests.clear()
        await work
        await trio.sleep(2)
        assert requests["watches"] <= topics
        return requests["writes"], requests["reads"]

    async def depose(world):
        async with world.zookeeper.client().connect() as store:
            await store.write(Delete(znodes.CONTROLLER))

    async def script(world):
        await trio.sleep(2)
        wanted = [CreateTopic(f"t{n}", partitions, 3) for n in range(topics)]
        assert await cost(create(world, *wanted)) == cost_of_creation
        writes, reads = await cost(depose(world))
        assert writes <= 4  # the deletion, and a claim by each broker
        assert reads <= 36 + topics / 25  # their settings, as the watches are set
        controller = await world.controller()
        victim = next(m for m in world.machines.values() if m is not controller)
        writes, reads = await cost(victim.kill())
        assert writes == 2  # the eviction, and all the new states
        assert reads <= 10
        states = [state for _, state in controller.broker.services.cache.partitions()]
        assert [len(state.isr) for state in states] == [2] * 200

    simulate(0, script)


def test_topics_that_are_made_together_are_judged_and_placed_as_if_one_by_one():
    async def script(world):
        huge = {"leader.replication.throttled.replicas": "0:1," * 260_000 + "0:1"}
        outcomes = await create(
            world,
            CreateTopic("a.b", 1, 1),
            CreateTopic("a_b", 1, 1),
            CreateTopic("huge", 1, 1, config=huge),
            CreateTopic("c", 1, 1),
            CreateTopic("c", 1, 1),
            CreateTopic("d", 1, 1),
        )
        assert [ErrorCode(outcome.error_code).name for outcome in outcomes] == [
            *("NONE", "INVALID_TOPIC_EXCEPTION", "INVALID_REQUEST"),
            *("NONE", "TOPIC_ALREADY_EXISTS", "NONE"),
        ]
        assert [world.state(name).leader for name in ("a.b", "c", "d")] == [1, 2, 3]
        async with world.admin() as admin:
            await admin.delete_topic("a.b")
            await admin.create_topic("a_b", replication_factor=1)
        assert world.state("a_b").leader == 1

    simulate(0, script)
