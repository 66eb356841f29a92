"""Every broker's log says when a setting changed, and from what to what."""

import logging

import pytest
import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.entities import edit_entity
from kafkalite.client import Acl
from kafkalite.store.interface import Create, Set
from tests.support.authorization import AUTHORIZER
from tests.support.sim.world import simulate

SECURED = AUTHORIZER | {"super.users": "User:ANONYMOUS"}


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "kafkalite")

    async def take():
        """What has been logged since the last call, if both brokers have said the same."""
        await trio.sleep(1)
        lines = [m for m in caplog.messages if m.startswith(("The settings of ", "ACL "))]
        caplog.clear()
        assert all(lines.count(line) == 2 for line in lines)
        return [line.removeprefix("The settings of ") for line in dict.fromkeys(lines)]

    return take


def test_changes_through_the_api(logged):
    async def script(world):
        async with world.admin() as admin:
            await admin.create_topic("t", replication_factor=2, configs={"retention.ms": 5})
            assert await logged() == ["topic t have changed: retention.ms from unset to '5'"]
            await admin.alter_configs("topic", "t", {"retention.ms": None, "segment.ms": 7})
            assert await logged() == [
                "topic t have changed: retention.ms from '5' to unset, segment.ms from unset to '7'"
            ]
            await admin.alter_configs("topic", "t", {"segment.ms": 7})
            assert await logged() == []
            for name, subject in ("", "all brokers"), (2, "broker 2"):
                await admin.alter_configs("broker", name, {"log.retention.ms": 9})
                assert await logged() == [
                    f"{subject} have changed: log.retention.ms from unset to '9'"
                ]
            await admin.alter_quotas({"producer_byte_rate": 100}, client_id="app")
            assert await logged() == [
                "clients/app have changed: producer_byte_rate from unset to '100'"
            ]
            await admin.create_acls(Acl("topic", "t", "User:alice", "read"))
            assert await logged() == [
                "ACL added: ALLOW READ to 'User:alice' from '*', on TOPIC 't' (LITERAL)"
            ]
        await world.machines[1].kill()  # a start and a new controller change nothing
        world.machines[1].start()
        await world.settle()
        assert await logged() == []

    simulate(0, script, brokers=2, settings=SECURED)


def test_changes_by_a_zookeeper_tool_and_never_a_secret(logged):
    async def script(world):
        async with world.admin() as admin, world.zookeeper.client().connect() as store:
            await admin.create_topic("t", replication_factor=2)
            config = znodes.ConfigZnode(config={"retention.ms": "1"})
            notice = znodes.ConfigChangeZnode(entity_path="topics/t")
            await store.write(
                Set(znodes.config_path("topics", "t"), znodes.encode(config)),
                Create(znodes.CONFIG_CHANGE_PREFIX, znodes.encode(notice), sequential=True),
            )
            assert await logged() == ["topic t have changed: retention.ms from unset to '1'"]
            await edit_entity(store, "users/alice", lambda _: {"SCRAM-SHA-256": "salt=first"})
            await logged()
            await edit_entity(store, "users/alice", lambda _: {"SCRAM-SHA-256": "salt=second"})
            assert await logged() == [
                "users/alice have changed: SCRAM-SHA-256 from [hidden] to [hidden]"
            ]

    simulate(0, script, brokers=2)
