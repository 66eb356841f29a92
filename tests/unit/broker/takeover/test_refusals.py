"""What stops a takeover. None of it may leave a trace."""

import struct
import zlib

import pytest

from kafkalite.broker.log.state_file import UnusableData
from kafkalite.protocol.ids import format_id
from kafkalite.store.interface import Create
from tests.support.kafka_data import LOG, TOPIC_ID, Stopped, at

FIRST, SECOND = f"t-0/{0:020d}.log", f"t-0/{2:020d}.log"


def old_message(magic):
    body = struct.pack(">bb", magic, 0) + bytes(8 * magic) + struct.pack(">ii", -1, 1) + b"v"
    return struct.pack(">qiI", 1, len(body) + 4, zlib.crc32(body)) + body


@pytest.fixture
async def kafka():
    return await Stopped.with_log({0: [at(0, b"a"), at(1, b"b")], 2: [at(2, b"c", epoch=4)]})


async def assert_refused(kafka, cause):
    before = kafka.files(), await kafka.znodes()
    with pytest.raises(UnusableData, match=cause):
        await kafka.take_over()
    assert (kafka.files(), await kafka.znodes()) == before


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        (FIRST, at(0, b"a") + old_message(0), "in format 0"),
        (FIRST, at(0, b"a") + old_message(1), "in format 1"),
        (FIRST, at(0, b"a")[:-1] + b"?" + at(1, b"b"), "damaged at byte 0"),
        (FIRST, at(0, b"a") + bytes(100) + at(1, b"b"), "damaged at byte 69"),
        (FIRST, at(0, b"a", epoch=1) + at(1, b"b"), "damaged at byte 69"),
        (FIRST, at(0, b"a", b"b", b"c"), "overlaps"),
        (SECOND, b"", "ends at offset 2, but Kafka left it ending at 3"),
        (f"{FIRST}.swap", b"", "replacing a segment"),
        ("t-0/partition.metadata", b"topic_id: " + b"A" * 22, "is of the topic with id AAAA"),
        ("t-0.0123-future/x", b"", "half a log"),
        ("__cluster_metadata-0/x", b"", "migration to KRaft"),
        ("meta.properties", b"version=1\nnode.id=1\n", "KRaft node"),
        ("meta.properties", b"broker.id=1\n", "which cluster"),
        ("log-start-offset-checkpoint", b"0\n2\nt 0 1\n", "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_files(kafka, name, data, cause):
    kafka.put(name, data)
    await assert_refused(kafka, cause)


@pytest.mark.parametrize("name", [".kafka_cleanshutdown", "recovery-point-offset-checkpoint"])
async def test_an_unclean_stop(kafka, name):
    kafka.disk.remove(f"/data/{name}")
    await assert_refused(kafka, "did not stop cleanly")


async def test_a_log_without_segments(kafka):
    for name in (FIRST, SECOND):
        kafka.disk.remove(f"/data/{name}")
    await assert_refused(kafka, f"{LOG} has lost its segments")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/migration", "migration to KRaft"),
        ("/admin/reassign_partitions", "asks for a reassignment"),
        ("/kafka-acl/Topic/t", "holds ACLs"),
        ("/kafka-acl-extended/prefixed/Group/g", "holds ACLs"),
        ("/brokers/topics/t", "does not describe a topic"),
    ],
)
async def test_znodes(kafka, path, cause):
    await kafka.set_znode(path, {})
    await assert_refused(kafka, cause)


async def test_a_broker_with_a_new_directory_checks_zookeeper_too(kafka):
    await kafka.set_znode("/kafka-acl/Topic/t", {})
    kafka.disk.wipe()
    kafka.disk.make_directory("/data")
    await assert_refused(kafka, "holds ACLs")


async def test_acls_are_kept_for_a_broker_with_the_authorizer(kafka):
    await kafka.set_znode("/kafka-acl/Topic/t", {"version": 1, "acls": []})
    kafka.settings["authorizer.class.name"] = "kafka.security.authorizer.AclAuthorizer"
    assert (await kafka.log()).end_offset == 3
    assert "/kafka-acl/Topic/t" in str(await kafka.znodes())


@pytest.mark.parametrize("change", ["adding_replicas", "removing_replicas"])
async def test_a_reassignment(kafka, change):
    await kafka.set_topic(topic_id=format_id(TOPIC_ID), **{change: {"0": [2]}})
    await assert_refused(kafka, "reassignment of topic t")


@pytest.mark.parametrize(
    ("entity", "name", "cause"),
    [
        ("topics/t", "remote.storage.enable", "tiered storage"),
        ("topics/t", "a.plugins.setting", "cannot be honoured"),
        ("topics/t", "retention.ms", "cannot be honoured"),
        ("brokers/<default>", "max.connections", "only from the broker's file"),
        ("brokers/2", "a.plugins.setting", "cannot be honoured"),
        ("clients/<default>", "producer_byte_rate", "quota"),
        ("users/u/clients/c", "request_percentage", "quota"),
    ],
)
async def test_settings(kafka, entity, name, cause):
    await kafka.set_config(entity, {name: "true"})
    await assert_refused(kafka, cause)


async def test_what_has_no_bearing_is_no_cause(kafka):
    await kafka.set_config("brokers/1", {"num.io.threads": "4", "log.retention.ms": "1000"})
    await kafka.set_config("brokers/2", {"replica.alter.log.dirs.io.max.bytes.per.second": "1"})
    await kafka.set_config("users/u", {"SCRAM-SHA-256": "salt=..."})
    await kafka.set_config("clients/c", {})
    await kafka.set_znode("/kafka-acl/Topic", {})
    assert (await kafka.log()).end_offset == 3


async def test_byte_rate_quotas_carry_over(kafka):
    await kafka.set_config("clients/<default>", {"producer_byte_rate": "1024"})
    await kafka.set_config("users/u/clients/c", {"consumer_byte_rate": "2048"})
    assert (await kafka.log()).end_offset == 3


async def test_a_zookeeper_that_is_older_than_the_logs(kafka):
    await kafka.set_state(leader_epoch=3)
    await assert_refused(kafka, "only reached 3")


@pytest.mark.parametrize("ran_kafkalite_before", [False, True])
async def test_a_kafka_broker_that_is_still_registered(kafka, ran_kafkalite_before):
    async with kafka.zookeeper.client().connect() as store:
        if ran_kafkalite_before:
            await store.ensure("/kafkalite/registrations/2")
        await store.ensure("/brokers/ids")
        await store.write(Create("/brokers/ids/2", ephemeral=True))
        await assert_refused(kafka, "still registered in ZooKeeper as broker 2")


async def test_a_stale_replica_that_an_unclean_election_would_choose(kafka):
    await kafka.set_state(isr=(2,))
    await kafka.set_config("topics/t", {"unclean.leader.election.enable": "true"})
    await assert_refused(kafka, "Start broker 2 first")
    await kafka.set_znode("/brokers/ids/2", {})
    assert (await kafka.log()).end_offset == 3
