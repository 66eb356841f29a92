"""Calls about many things succeed, and their cost grows no faster than the number of things."""

import random

import pytest
import trio

from kafkalite.broker.api import configs
from kafkalite.broker.metadata.control import ADMINISTER, AdminRequest, CreateTopic, DeleteTopic
from kafkalite.broker.security.acls import Entry, Filter, FilterIndex, Pattern
from kafkalite.client import Acl, BrokerError, TopicPartition
from kafkalite.protocol.acls import Operation, PatternType, Permission, Resource
from kafkalite.protocol.messages.alter_client_quotas import (
    ALTER_CLIENT_QUOTAS,
    AlterClientQuotasRequest,
    OpData,
    QuotaAlteration,
)
from kafkalite.protocol.messages.alter_user_scram_credentials import (
    ALTER_USER_SCRAM_CREDENTIALS,
    AlterUserScramCredentialsRequest,
    ScramCredentialUpsertion,
)
from kafkalite.protocol.messages.client_quotas import QuotaEntity
from kafkalite.protocol.messages.delete_acls import DELETE_ACLS, DeleteAclsFilter, DeleteAclsRequest
from tests.support.authorization import AUTHORIZER
from tests.support.sim.scenes import scenario
from tests.support.sim.wire import ask
from tests.support.sim.world import eventually, simulate

SECURED = AUTHORIZER | {"super.users": "User:ANONYMOUS"}
ALONE = {"brokers": 1, "replicas": (1,), "seeds": [0]}


async def administer(machine, operations):
    result = await machine.broker.services.controller.call(ADMINISTER, AdminRequest(operations))
    assert all(outcome.ok for outcome in result.outcomes)


def test_thousands_of_acls_are_added_and_removed_on_a_slow_zookeeper(monkeypatch):
    acls = [Acl("topic", f"t{n}", f"User:u{n}", "read") for n in range(2000)]
    tries, matches = [], Filter.matches_pattern
    monkeypatch.setattr(Filter, "matches_pattern", lambda *both: tries.append(1) or matches(*both))

    async def script(world):
        broker = world.machines[1]
        broker.store_delay = 0.01  # so that a write for each would take longer than is allowed
        async with world.admin() as admin:
            await admin.create_acls(acls)
            assert await admin.describe_acls() == sorted(acls)
            tries.clear()
            by_name = [DeleteAclsFilter(1, acl.name, 2, None, None, 1, 1) for acl in acls[:1000]]
            by_user = [
                DeleteAclsFilter(1, None, 1, acl.principal, None, 1, 1) for acl in acls[1000:]
            ]
            response = await ask(world, broker, DELETE_ACLS, DeleteAclsRequest(by_name + by_user))
            removed = [[a.resource_name for a in r.matching_acls] for r in response.filter_results]
            assert removed == [[acl.name] for acl in acls]
            assert len(tries) <= 2 * len(acls)
            assert await admin.describe_acls() == []

    simulate(0, script, brokers=1, settings=SECURED)


def test_the_index_finds_the_filter_that_trying_each_would():
    rng, names = random.Random(0), ["a", "ab", "abc", "b", "*"]
    resources, types = [Resource.TOPIC, Resource.GROUP], [PatternType.LITERAL, PatternType.PREFIXED]
    patterns = [Pattern(r, name, t) for r in resources for name in names for t in types]
    entries = [Entry(who, at, Operation.READ, Permission.ALLOW) for who in "xy" for at in "*h"]
    choices = (
        [Resource.ANY, *resources],
        [PatternType.ANY, PatternType.MATCH, *types],
        [Operation.ANY, Operation.READ, Operation.WRITE],
        [Permission.ANY, Permission.ALLOW],
        *([None, *names], [None, "x", "y"], [None, "*", "h"]),
    )
    for _ in range(100):
        filters = [Filter(*map(rng.choice, choices)) for _ in range(10)]
        index = FilterIndex(filters, patterns)
        for pattern in patterns:
            for entry in entries:
                fits = [f.matches_pattern(pattern) and f.matches_entry(entry) for f in filters]
                assert index.first_match(pattern, entry) == (
                    fits.index(True) if any(fits) else None
                )


@scenario(**ALONE, **SECURED)
async def test_an_acl_that_is_refused_stops_no_others(world, broker):
    acls = [Acl("topic", "no/slash", "User:u", "read")]
    acls += [Acl("topic", "t", f"User:u{n}", "read") for n in range(5001)]
    async with world.admin() as admin:
        with pytest.raises(BrokerError, match="no/slash"):
            await admin.create_acls(acls)
        assert len(await admin.describe_acls()) == 5001


@scenario(**ALONE)
async def test_many_quotas_and_users_share_their_trips_to_zookeeper(world, broker):
    names = [f"u{n:03}" for n in range(500)]
    rate = [OpData("producer_byte_rate", 1000.0, False)]
    quotas = [QuotaAlteration(QuotaEntity(name, "app").to_wire(), rate) for name in names]
    users = [ScramCredentialUpsertion(name, 1, 4096, b"salt", bytes(32)) for name in names]
    broker.store_delay = 0.01
    with trio.fail_after(10):  # one after another, they would take over a minute
        altered = await ask(world, broker, ALTER_CLIENT_QUOTAS, AlterClientQuotasRequest(quotas))
        request = AlterUserScramCredentialsRequest(upsertions=users)
        added = await ask(world, broker, ALTER_USER_SCRAM_CREDENTIALS, request)
    assert [each.error_code for each in (*altered.entries, *added.results)] == [0] * 1000
    await broker.kill()
    broker.start()
    broker.store_delay = 0.01
    await eventually(lambda: broker.broker, "it has read them all, and started", within=8)
    async with world.admin() as admin:
        assert list(await admin.describe_users()) == names
        assert set(await admin.describe_quotas()) == {(name, "app") for name in names}


def test_more_topics_are_described_than_one_request_may_name(monkeypatch):
    monkeypatch.setattr(configs, "_MAX_DESCRIBED", 200)
    names = [f"t{n}" for n in range(201)]

    async def script(world):
        await administer(world.machines[1], [CreateTopic(name, 1, 1) for name in names])
        async with world.admin() as admin:
            assert list(await admin.describe_configs("topic", names)) == names
            with pytest.raises(BrokerError, match=r"'absent'.*does not exist"):
                await admin.describe_configs("topic", [*names, "absent"])

    simulate(0, script, brokers=1)


@scenario(**ALONE)
async def test_more_partitions_are_named_than_one_request_may_hold(world, broker):
    """Each move is an element of the request, and so is each of its replicas."""
    targets = {TopicPartition("t", index): range(1, 25) for index in range(4100)}
    async with world.admin() as admin:
        assert list(await admin.reassign_partitions(targets)) == list(targets)


@scenario(**ALONE)
async def test_more_offsets_are_set_than_one_batch_may_hold(world, broker):
    name = "x" * 249
    await administer(broker, [CreateTopic(name, -1, -1, dict.fromkeys(range(4000), (9,)))])
    offsets = {TopicPartition(name, index): index for index in range(4000)}
    async with world.admin() as admin:
        await admin.alter_group_offsets("g", offsets)
        assert await admin.list_group_offsets("g") == offsets
        await admin.delete_group_offsets("g", list(offsets))
        assert await admin.list_group_offsets("g") == {}


@scenario(**ALONE)
async def test_many_topics_are_deleted_by_id_and_leave_no_watch(world, broker):
    services = broker.broker.services
    watches = set(services.store._watchers)
    await administer(broker, [CreateTopic(f"t{n}", 1, 1) for n in range(100)])
    ids = [topic.id for name, topic in services.cache.topics.items() if name != "t"]
    await administer(broker, [DeleteTopic(None, topic_id) for topic_id in ids])
    await trio.sleep(1)
    assert list(services.cache.topics) == ["t"]
    assert set(services.store._watchers) - watches <= {"/brokers/topics"}
