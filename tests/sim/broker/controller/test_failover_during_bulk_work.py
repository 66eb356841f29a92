"""Whatever the controller and the brokers are busy with, a failover waits for only a step of it.

Virtual time does not pass while a broker computes, so these count the work that is done meanwhile.
"""

import contextlib
from collections import Counter

import pytest
import trio

from kafkalite.broker.controller.jobs import STEP
from kafkalite.broker.controller.publisher import MAX_LOGS_PER_UPDATE
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.control import (
    ADMINISTER,
    AdminRequest,
    AlterConfig,
    ConfigEdit,
    CreateTopic,
    DeleteTopic,
    GrowTopic,
    MovePartition,
)
from kafkalite.broker.replication.manager import ReplicaManager
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.ids import NO_ID
from kafkalite.store.embedded import EmbeddedClient
from kafkalite.store.interface import Create, Delete, Set
from kafkalite.store.session import Write
from tests.support.sim.scenes import read, scenario, write
from tests.support.sim.world import DATA_DIRECTORY, eventually, simulate

NAMES = [f"old-{number}" for number in range(400)]
WIDE = 8 * STEP
# Broker 1 is the one that dies. It holds none of these, so its failover has nothing to do for them.
MANY = [CreateTopic(name, -1, -1, {0: (2,)}) for name in NAMES]
ONE = [CreateTopic("wide", -1, -1, dict.fromkeys(range(WIDE), (2,)))]
# A step reads, writes or watches a few znodes for each partition.
MOST_ZNODES = 8 * STEP


async def ask(world, operations):
    link = world.machines[2].broker.services.controller
    outcomes = (await link.call(ADMINISTER, AdminRequest(operations))).outcomes
    assert [outcome for outcome in outcomes if not outcome.ok] == []


async def as_a_tool(world, ops):
    async with world.zookeeper.client().connect() as store:
        await store.write(*ops)


async def reconnect(world):
    world.machines[3].cut_store()
    world.machines[3].heal_store()


def request(operations):
    return lambda world: ask(world, operations)


def by_tool(ops):
    return lambda world: as_a_tool(world, ops)


def cache_of(world):
    return world.machines[2].broker.services.cache


def logs_of(world, broker=2):
    return len(world.machines[broker].broker.services.directories.all[0].logs)


def are_reconfigured(world):
    return all(cache_of(world).topics[name].config for name in NAMES)


ASSIGNMENT = znodes.encode(znodes.TopicZnode(partitions={0: (2,)}))
CONFIG = znodes.encode(znodes.ConfigZnode(config={"retention.ms": "1"}))
NOTICES = [znodes.encode(znodes.ConfigChangeZnode(entity_path=f"topics/{n}")) for n in NAMES]

# What exists, the work, and how to tell that it has all been done.
CASES = {
    "create many": ([], request(MANY), lambda world: logs_of(world) == 401),
    "create wide": ([], request(ONE), lambda world: logs_of(world) == WIDE + 1),
    "create by tool": (
        [],
        by_tool([Create(znodes.topic_path(name), ASSIGNMENT) for name in NAMES]),
        lambda world: logs_of(world) == 401,
    ),
    "grow many": (
        MANY,
        request([GrowTopic(name, 2, [(2,)]) for name in NAMES]),
        lambda world: logs_of(world) == 801,
    ),
    "grow wide": (
        MANY[:1],
        request([GrowTopic(NAMES[0], WIDE, [(2,)] * (WIDE - 1))]),
        lambda world: logs_of(world) == WIDE + 1,
    ),
    "delete many": (
        MANY,
        request([DeleteTopic(name, NO_ID) for name in NAMES]),
        lambda world: logs_of(world) == 1,
    ),
    "delete wide": (ONE, request([DeleteTopic("wide", NO_ID)]), lambda world: logs_of(world) == 1),
    "delete by tool": (
        MANY,
        by_tool([Create(f"{znodes.DELETE_TOPICS}/{name}") for name in NAMES]),
        lambda world: logs_of(world) == 1,
    ),
    "settings": (
        MANY,
        request([AlterConfig("topics", n, [ConfigEdit("retention.ms", 0, "1")]) for n in NAMES]),
        are_reconfigured,
    ),
    "settings by tool": (
        MANY,
        by_tool(
            [Set(znodes.config_path("topics", name), CONFIG) for name in NAMES]
            + [Create(znodes.CONFIG_CHANGE_PREFIX, data, sequential=True) for data in NOTICES]
        ),
        are_reconfigured,
    ),
    "move": (
        MANY,
        request([MovePartition((name, 0), (3,)) for name in NAMES]),
        lambda world: (logs_of(world), logs_of(world, 3)) == (1, 401),
    ),
    "reorder": (
        [CreateTopic("wide", -1, -1, dict.fromkeys(range(WIDE), (2, 3)))],
        request([MovePartition(("wide", index), (3, 2)) for index in range(WIDE)]),
        lambda world: cache_of(world).partition(("wide", WIDE - 1)).replicas == (3, 2),
    ),
    "reconnect": (MANY, reconnect, lambda world: True),
}


@pytest.fixture
def work(monkeypatch):
    """Counts the znodes that brokers touch, and the most logs that one update makes or removes."""
    counts, serve, apply = Counter(), EmbeddedClient._serve, ReplicaManager.apply

    def count_znodes(self, lease, connection, request):
        many = request.ops if isinstance(request, Write) else getattr(request, "paths", [None])
        counts["znodes"] += len(many) if self._latency else 0  # a tool's link has none
        serve(self, lease, connection, request)

    def count_logs(self, update):
        logs = self._directories.all[0].logs
        before = set(logs)
        applied = apply(self, update)
        counts["logs"] = max(counts["logs"], len(before ^ set(logs)))
        return applied

    monkeypatch.setattr(EmbeddedClient, "_serve", count_znodes)
    monkeypatch.setattr(ReplicaManager, "apply", count_logs)
    return counts


@pytest.mark.parametrize("case", CASES)
def test_a_failover_waits_for_only_a_step(case, work):
    existing, bulk_work, is_done = CASES[case]

    async def script(world):
        await ask(world, [CreateTopic("t", -1, -1, {0: (1, 2, 3)}), *existing])
        await trio.sleep(3)
        work.clear()
        world.nursery.start_soon(bulk_work, world)
        await eventually(lambda: work["znodes"] >= 20, "it has begun", within=0.05)
        before = work["znodes"]
        await world.machines[1].kill()
        await eventually(lambda: world.machines[2].partition("t").leadership, "2 leads", within=0.1)
        waited_for = work["znodes"] - before
        await eventually(lambda: is_done(world), "the work is done", within=5)
        await trio.sleep(3)
        assert waited_for <= MOST_ZNODES
        assert waited_for < work["znodes"] / 2
        assert work["logs"] <= MAX_LOGS_PER_UPDATE

    simulate(0, script, first=3)


@scenario(seeds=[0])
async def test_a_small_request_does_not_wait_for_a_large_one(world, a, b, c):
    world.nursery.start_soon(ask, world, MANY)
    await eventually(lambda: NAMES[0] in cache_of(world).topics, "it has begun", within=0.2)
    world.nursery.start_soon(ask, world, [CreateTopic("small", 1, 1)])
    await eventually(lambda: "small" in cache_of(world).topics, "it is there", within=0.2)
    assert NAMES[200] not in cache_of(world).topics


@scenario(seeds=[0])
async def test_a_wide_topic_appears_whole_and_evenly_placed(world, a, b, c):
    """A producer that saw only some of its partitions would send keys to the wrong ones."""
    world.nursery.start_soon(ask, world, [CreateTopic("wide", 450, 2)])
    while "wide" not in cache_of(world).topics:
        await cache_of(world).wait_for_change()
    states = cache_of(world).topics["wide"].partitions.values()
    assert Counter(state.leader for state in states) == {1: 150, 2: 150, 3: 150}
    assert Counter(broker for state in states for broker in state.isr) == {1: 300, 2: 300, 3: 300}


@pytest.mark.parametrize("operation", [ONE[0], DeleteTopic("wide", NO_ID)], ids=type)
def test_the_next_controller_finishes_a_topic_that_is_half_stored(operation):
    is_creation = isinstance(operation, CreateTopic)

    async def script(world):
        await ask(world, [] if is_creation else ONE)
        controller = world.machines[3].broker.services.election.controller
        world.nursery.start_soon(
            _whatever_comes_of, controller.administer(AdminRequest([operation]))
        )
        async with world.zookeeper.client().connect() as store:
            with trio.fail_after(1):
                while not STEP < len(await store.children(znodes.partitions_path("wide"))) < WIDE:
                    await trio.sleep(0.001)
            await store.write(Delete(znodes.CONTROLLER))
            await trio.sleep(3)
            assert logs_of(world) == (WIDE if is_creation else 0)
            assert len(await store.children(znodes.partitions_path("wide"))) == logs_of(world)
            assert await store.children(znodes.TOPICS) == ["wide"] * is_creation
            assert await store.children(znodes.DELETE_TOPICS) == []
            assert await store.children(znodes.DELETED_TOPICS) == []
        assert world.is_healthy()

    simulate(0, script, first=3)


async def _whatever_comes_of(call):
    with contextlib.suppress(ApiError):
        await call


@scenario(seeds=[0])
async def test_a_name_is_reused_while_its_old_logs_wait_to_be_deleted(world, a, b, c):
    wide = CreateTopic("t", 300, 3)
    await ask(world, [DeleteTopic("t", NO_ID), wide])
    await write(world, b"old")
    await ask(world, [DeleteTopic("t", NO_ID), wide])
    await write(world, b"new")
    assert await read(world) == [b"new"]

    def logs():
        return [{n for n in m.disk.names(DATA_DIRECTORY) if n.startswith("t-")} for m in (a, b, c)]

    new = {f"t-{index}" for index in range(300)}
    await eventually(lambda: logs() == [new] * 3, "only the new logs are left", within=10)


@scenario(seeds=[0])
async def test_a_deletion_stays_on_record_until_the_last_log_has_gone(world, a, b, c):
    await ask(world, ONE)
    await as_a_tool(world, [Create(f"{znodes.DELETE_TOPICS}/wide")])
    await eventually(lambda: 1 < logs_of(world) < WIDE, "some logs have gone", within=0.1)
    await b.kill()
    await trio.sleep(3)
    b.start()
    await world.settle()
    await eventually(lambda: logs_of(world) == 1, "the rest have gone", within=3)


@pytest.mark.parametrize("fault", ["kill", "stop", "lose_power"])
def test_a_log_that_was_yet_to_be_created_does_not_count_as_lost(fault):
    async def script(world):
        controller = world.machines[3].broker.services.election.controller
        world.nursery.start_soon(_whatever_comes_of, controller.administer(AdminRequest(ONE)))
        await eventually(lambda: 1 < logs_of(world) < WIDE, "some logs are there", within=0.1)
        await getattr(world.machines[2], fault)()
        world.machines[2].start()
        await world.settle()
        assert logs_of(world) == WIDE
        assert {state.leader for _, state in cache_of(world).partitions()} == {2}

    simulate(0, script, first=3)
