"""How ACLs get from ZooKeeper to every broker. The brokers and the client are super users here."""

import json
from logging import WARNING

import pytest
import trio

from kafkalite.client import Acl, BrokerError
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.messages.create_acls import CREATE_ACLS, AclCreation, CreateAclsRequest
from kafkalite.store.interface import Create, Delete, Set
from tests.support.authorization import AUTHORIZER
from tests.support.sim.scenes import scenario, write
from tests.support.sim.wire import ask
from tests.support.sim.world import eventually

SECURED = AUTHORIZER | {"super.users": "User:ANONYMOUS"}
READ = Acl("topic", "t", "User:alice", "read")
ENTRY = {"principal": "User:alice", "permissionType": "Allow", "operation": "Read", "host": "*"}


def may_read(machine, topic="t"):
    authorizer = machine.broker.services.acls.authorizer
    return authorizer.allows("User:alice", "client", Operation.READ, Resource.TOPIC, topic)


def znode(version=1, **changes):
    return json.dumps({"version": version, "acls": [ENTRY | changes]}).encode()


async def write_znodes(world, *ops):
    async with world.zookeeper.client().connect() as store:
        await store.write(*ops)


@scenario(seeds=[0], **SECURED)
async def test_acls_are_stored_as_kafka_stores_them(world, *machines):
    prefixed = Acl("transactional_id", "x", "User:*", "all", "deny", "192.0.2.1", "prefixed")
    async with world.admin() as admin, world.zookeeper.client().connect() as store:
        await admin.create_acls([READ, prefixed, READ])
        await eventually(lambda: all(map(may_read, machines)), "every broker allows it", 1)
        assert await admin.describe_acls() == [READ, prefixed]
        assert json.loads((await store.get("/kafka-acl/Topic/t")).data) == json.loads(znode())
        assert await store.get("/kafka-acl-extended/prefixed/TransactionalId/x")
        assert (await store.get("/kafka-acl-changes/acl_changes_0000000000")).data == b"TOPIC:t"
        notice = await store.get("/kafka-acl-extended-changes/acl_changes_0000000000")
        assert json.loads(notice.data) == {
            "version": 1,
            "resourceType": "TRANSACTIONAL_ID",
            "name": "x",
            "patternType": "PREFIXED",
        }
        assert await admin.delete_acls("any", principal="User:alice") == [READ]
        await eventually(lambda: not any(map(may_read, machines)), "every broker denies it", 1)
        assert await store.get("/kafka-acl/Topic/t") is None

        await admin.create_acls(READ._replace(name=f"t{n}") for n in range(150))
        assert len(await store.children("/kafka-acl-changes")) == 100


@scenario(seeds=[0], **SECURED)
async def test_acls_outlast_a_session_and_changes_made_meanwhile_follow(world, one, *_):
    await write_znodes(world, *(Create(f"/kafka-acl/Topic/{name}", znode()) for name in "abc"))
    await eventually(lambda: may_read(one, "c"), "it is allowed", 1)
    one.cut_store()
    await trio.sleep(20)
    await write_znodes(
        world,
        Delete("/kafka-acl/Topic/a"),
        Set("/kafka-acl/Topic/b", znode(permissionType="DENY")),
        Create("/kafka-acl-extended/prefixed/Topic/d", znode()),
    )
    await trio.sleep(5)
    assert [may_read(one, name) for name in "abcd"] == [True, True, True, False]
    one.heal_store()
    await eventually(lambda: may_read(one, "d"), "it has caught up")
    assert [may_read(one, name) for name in "abcd"] == [False, False, True, True]
    await write_znodes(world, Set("/kafka-acl/Topic/c", znode(operation="Write")))
    await eventually(lambda: not may_read(one, "c"), "the new session watches too", 1)


@scenario(seeds=range(3), **SECURED)
async def test_a_deleted_acl_is_forgotten_until_it_comes_back(world, *machines):
    async with world.admin() as admin:
        await admin.create_acls(READ._replace(name=name) for name in "abt")
        await trio.sleep(1)
        await admin.delete_acls("any")
    await trio.sleep(1)
    assert not any(machine.broker.services.acls._watched for machine in machines)
    for pause in range(12):  # so that it comes back at each step of a broker's reading
        machines[0].store_delay = 0.02
        await write_znodes(world, Create("/kafka-acl/Topic/t", znode()))
        await eventually(lambda: all(map(may_read, machines)), "every broker allows it", 1)
        await write_znodes(world, Delete("/kafka-acl/Topic/t"))
        await trio.sleep(pause / 100)
        await write_znodes(world, Create("/kafka-acl/Topic/t", znode()))
        await trio.sleep(0.5)
        assert all(map(may_read, machines))
        await write_znodes(world, Delete("/kafka-acl/Topic/t"))
        await eventually(lambda: not any(map(may_read, machines)), "every broker denies it", 1)


@scenario(seeds=range(5), **SECURED)
async def test_an_allowance_never_overtakes_an_earlier_denial(world, one, *_):
    await write_znodes(world, Create("/kafka-acl/Topic/*", znode(operation="Create")))
    await trio.sleep(1)
    one.store_delay = 0.1
    await write_znodes(world, Set("/kafka-acl/Topic/*", znode(operation="Alter")))
    await trio.sleep(0.11)  # it has heard of that, and its read is on the way
    await write_znodes(world, Create("/kafka-acl/Topic/t", znode(permissionType="Deny")))
    await write_znodes(world, Set("/kafka-acl/Topic/*", znode()))
    await eventually(lambda: may_read(one, "other"), "it is allowed", 2)
    assert not may_read(one)


@scenario(seeds=[0], **SECURED, **{"allow.everyone.if.no.acl.found": "true"})
async def test_a_malformed_znode_denies_everyone_until_it_is_removed(world, one, *_):
    spoilt = [b"", b"{", znode(0), znode(permissionType="Dney"), znode(principal="alice")]
    names = [f"t{number}" for number in range(len(spoilt))]
    await one.kill()
    await write_znodes(world, *map(Create, [f"/kafka-acl/Topic/{n}" for n in names], spoilt))
    await write_znodes(world, Create("/kafka-acl/Topic/t0/a", znode()))  # Kafka's for "t0/a"
    one.start()
    await eventually(lambda: one.broker, "it has started")
    assert [name for name in ["t", *names] if may_read(one, name)] == ["t"]
    async with world.admin() as admin:
        with pytest.raises(BrokerError, match="/kafka-acl/Topic/t1 is malformed"):
            await admin.create_acls(READ._replace(name="t1"))
        for name in "t0", "t1":
            locked = Acl("topic", name, "User:*", "all", "deny")
            assert await admin.delete_acls("topic", name) == [locked]
            await eventually(lambda name=name: may_read(one, name), "it is open again", 1)


@scenario(seeds=range(3), **SECURED)
async def test_brokers_that_edit_one_znode_at_once_lose_nothing(world, *machines):
    async with trio.open_nursery() as nursery:
        for machine in machines:
            acl = AclCreation(2, "t", 3, f"User:{machine.id}", "*", 3, 3)
            nursery.start_soon(ask, world, machine, CREATE_ACLS, CreateAclsRequest([acl]))
    async with world.admin() as admin:
        assert len(await admin.delete_acls("topic", "t")) == 3


@scenario(seeds=[0], **SECURED)
async def test_what_cannot_be_an_acl_is_refused(world, *_):
    async with world.admin() as admin:
        for changes, cause in [
            *(({"name": name}, "No ACL can name") for name in ("", "..", "a/b", "a\n", "a" * 2000)),
            ({"principal": "alice"}, "such as User:alice"),
            ({"resource_type": "cluster"}, "always kafka-cluster"),
        ]:
            with pytest.raises(BrokerError, match=cause):
                await admin.create_acls(READ._replace(**changes))
        with pytest.raises(ValueError, match="operation must be one of 'all', 'read'"):
            await admin.create_acls(READ._replace(operation="any"))
        assert await admin.describe_acls() == []


@scenario(seeds=[0])
async def test_without_an_authorizer_there_are_no_acls(world, *_):
    async with world.admin() as admin:
        for call in admin.create_acls(READ), admin.describe_acls(), admin.delete_acls("any"):
            with pytest.raises(BrokerError, match=r"Set authorizer\.class\.name"):
                await call


async def restart(machine, settings):
    await machine.stop()
    machine.settings = settings
    machine.start()
    await eventually(lambda: machine.broker or machine.refusal, "it has started, or refused to")


@scenario(seeds=[0], **SECURED)
async def test_a_broker_without_the_authorizer_starts_only_once_there_are_no_acls(world, *machines):
    async with world.admin() as admin:
        await admin.create_acls([READ])
        await restart(machines[2], {"authorizer.class.name": ""})
        assert "/kafka-acl/Topic/t, which would not be enforced" in str(machines[2].refusal)
        await admin.delete_acls("any")
        await restart(machines[2], {"authorizer.class.name": ""})
        await world.settle()


@scenario(seeds=[0], **SECURED)
async def test_no_acl_is_added_while_a_broker_would_ignore_it(world, *machines):
    await restart(machines[2], {"authorizer.class.name": ""})
    async with world.admin() as admin:
        with pytest.raises(BrokerError, match="Broker 3 has no authorizer"):
            await admin.create_acls([READ])
        assert await admin.describe_acls() == []
        await restart(machines[2], {})
        await admin.create_acls([READ])


@scenario(seeds=[0])
async def test_one_that_finds_acls_in_a_new_session_ends(world, *machines):
    machines[2].cut_store()
    await trio.sleep(10)
    async with world.zookeeper.client().connect() as store:
        await store.ensure("/kafka-acl/Topic")
        await store.write(Create("/kafka-acl/Topic/t", znode()))
    machines[2].heal_store()
    await eventually(lambda: "would not be enforced" in str(machines[2].refusal), "it ends")


def test_a_user_without_rights_is_told_which_one_it_lacks(caplog):
    @scenario(seeds=[0], brokers=1, replicas=[1], **SECURED)
    async def play(world, machine):
        async with world.admin() as admin:
            await admin.create_acls(Acl("cluster", "kafka-cluster", "User:*", "cluster_action"))
        await machine.stop()
        machine.settings["super.users"] = "User:admin"
        machine.start()
        await world.settle()
        with pytest.raises(BrokerError, match="needs Write on some topic"):
            await write(world, b"v")

        await write_znodes(world, Delete("/kafka-acl/Cluster/kafka-cluster"))
        await machine.stop()
        machine.start()

        def warnings():
            return [record.getMessage() for record in caplog.records if record.levelno == WARNING]

        await eventually(lambda: "need ClusterAction" in str(warnings()), "the broker warns")

    play()
