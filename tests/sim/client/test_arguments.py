"""A slip fails at the call that made it, and the client goes on working."""

import pytest

from kafkalite.client import BrokerError, Serializer
from tests.support.sim.scenes import T0, scenario, write


@scenario(seeds=[0])
async def test_a_consumer_refuses_bad_arguments(world, *_):
    await write(world, b"x")
    async with world.consumer(group="g") as consumer:
        await consumer.assign([T0])
        for error, call in (
            (TypeError, consumer.assign(T0)),
            (TypeError, consumer.assign([("t", "0")])),
            (TypeError, consumer.subscribe("t", on_assign="print")),
            (TypeError, consumer.seek(T0, 1.0)),
            (ValueError, consumer.seek(T0, -1)),
            (TypeError, consumer.seek_to_time(T0, 1e12)),
            (ValueError, consumer.seek_to_time(T0, -1)),
            (TypeError, consumer.commit({T0: "5"})),
            (ValueError, consumer.commit({T0: -5})),
            (TypeError, consumer.poll(max_records=1.5)),
            (ValueError, consumer.pause([T0, ("t", 1)])),
        ):
            with pytest.raises(error):
                await call
        assert len(await consumer.poll(timeout=5)) == 1


@scenario(seeds=[0])
async def test_a_refused_record_leaves_its_batch_sound(world, *_):
    unchanged = Serializer(lambda value: value, bytes)
    async with world.producer(value_serializer=unchanged, linger=1) as producer:
        await producer.send("t", b"one", headers=iter([["name", b"value"]]))
        for call in (
            producer.send("t", "text"),
            producer.send("t", b"", partition=0.0),
            producer.send(b"t", b""),
        ):
            with pytest.raises(TypeError):
                await call
        await producer.send("t", b"two")
    async with world.consumer() as consumer:
        await consumer.assign([T0])
        records = [(record.value, list(record.headers)) for record in await consumer.poll()]
    assert records == [(b"one", [("name", b"value")]), (b"two", [])]


@scenario(seeds=[0])
async def test_an_admin_takes_numbers_and_bools_as_settings_and_refuses_the_rest(world, *_):
    async with world.admin() as admin:
        await admin.create_topic("u", configs={"retention.ms": 1000})
        await admin.alter_configs("topic", "u", {"unclean.leader.election.enable": True})
        await world.settle()
        settings = (await admin.describe_configs("topic", "u"))["u"]
        assert settings["retention.ms"].value == "1000"
        assert settings["unclean.leader.election.enable"].value == "true"
        assert (await admin.describe_configs("broker", 2))["2"]["broker.id"].value == "2"
        for error, call in (
            (TypeError, admin.create_topic("v", partitions="3")),
            (ValueError, admin.create_topic("v", replication_factor=2**15)),
            (TypeError, admin.alter_configs("topic", "u", {"cleanup.policy": ["compact"]})),
            (TypeError, admin.list_offsets(T0)),
            (TypeError, admin.list_offsets([T0], at=1e12)),
            (TypeError, admin.delete_acls(None)),
            (TypeError, admin.alter_quotas([("producer_byte_rate", 1)], user="u")),
            (ValueError, admin.delete_records(T0, before=-1)),
            (ValueError, admin.alter_group_offsets("g", {T0: -5})),
        ):
            with pytest.raises(error):
                await call
        with pytest.raises(BrokerError, match=r"Did you mean retention\.ms\?$"):
            await admin.alter_configs("topic", "u", {"retension.ms": 1})
