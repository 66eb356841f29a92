"""One Kafka broker with TLS, SCRAM users, ACLs, a quota and three data directories."""

import json

import pytest

from kafkalite.client import Acl, AuthenticationError, BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Consumer, Producer
from tests.support.apache_kafka import jvm
from tests.support.apache_kafka.secured import kafka_like, wait_until_serving
from tests.support.authorization import AUTHORIZER
from tests.support.security import SecuredCluster
from tests.support.twin import Successor
from tests.support.wait import wait_until

pytestmark = pytest.mark.timeout(900)

TOPICS = {"orders": 4, "public.news": 1, "public.pay": 1}
PARTITIONS = [TopicPartition(name, i) for name, count in TOPICS.items() for i in range(count)]
TRIMMED = PARTITIONS[:3]  # one in each directory, which has its own checkpoints
# The second is a name that its znode has to spell otherwise.
MECHANISM_OF = {"erin": "SCRAM-SHA-512", "d ~*@": "SCRAM-SHA-256"}
ACLS = [
    Acl("topic", "orders", "User:erin", "read"),
    Acl("topic", "public.", "User:*", "read", pattern_type="prefixed"),
    Acl("topic", "public.pay", "User:erin", "all", "deny", "127.0.0.1"),
    Acl("group", "*", "User:erin", "read"),
    Acl("transactional_id", "till", "User:erin", "write"),
    Acl("cluster", "kafka-cluster", "User:erin", "describe"),
]


def as_super_user(kind, secured, **options):
    return kind(secured.address(), security=secured.security(), **options)


def write(secured, value):
    with as_super_user(Producer, secured) as producer:
        for topic, index in PARTITIONS:
            producer.send(topic, value, partition=index)


def give_a_past(secured):
    with as_super_user(Admin, secured) as admin:
        for name, count in TOPICS.items():
            admin.create_topic(name, partitions=count)
        for user, mechanism in MECHANISM_OF.items():
            admin.set_password(user, "right", mechanism=mechanism, iterations=8192)
        admin.create_acls(ACLS)
        admin.alter_quotas({"producer_byte_rate": 1_000_000}, user="erin")
        write(secured, b"first")
        write(secured, b"second")
        admin.alter_group_offsets("readers", dict.fromkeys(PARTITIONS, 1))
        for partition in TRIMMED:
            admin.delete_records(partition, before=1)


def move_a_log(secured, source, target):
    """The old copy stays for a minute, so two directories have a log of this partition."""
    name = min(source.glob("orders-*")).name
    entry = {"topic": "orders", "partition": int(name[-1]), "replicas": [1]}
    plan = secured.directory / "plan.json"
    plan.write_text(json.dumps({"version": 1, "partitions": [entry | {"log_dirs": [str(target)]}]}))
    result = jvm.run_tool(
        "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
        *("--bootstrap-server", secured.address(), "--command-config", secured.client_file()),
        *("--execute", "--reassignment-json-file", plan),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    wait_until((target / name).exists, "the move", 60)


def readable(secured, user, password="right"):
    security = secured.security("SASL_SSL", MECHANISM_OF[user], user, password)
    topics = set()
    for topic in TOPICS:
        with Consumer(secured.address(), security=security, offset_reset="earliest") as consumer:
            try:
                consumer.assign([TopicPartition(topic, 0)])
                assert consumer.poll(timeout=60)
                topics.add(topic)
            except BrokerError as error:
                assert "AUTHORIZATION_FAILED" in repr(error)  # noqa: PT017
    return topics


def ask_everything(secured):
    with as_super_user(Admin, secured) as admin:
        starts, ends = (admin.list_offsets(PARTITIONS, at=at) for at in ("earliest", "latest"))
        with as_super_user(Consumer, secured, offset_reset="earliest") as consumer:
            consumer.assign(PARTITIONS)
            records = [next(consumer) for p in PARTITIONS for _ in range(starts[p], ends[p])]
        return {
            "records": sorted((r.topic, r.partition, r.offset, r.value) for r in records),
            "committed": admin.list_group_offsets("readers"),
            "logs": {each.path: set(each.replicas) for each in admin.describe_log_dirs()[1]},
            "users": admin.describe_users(),
            "acls": set(admin.describe_acls()),
            "quotas": admin.describe_quotas(),
            "readable": {user: readable(secured, user) for user in MECHANISM_OF},
        }


def test_a_secured_broker_with_several_disks_there_and_back(tmp_path, zookeeper_connect):
    disks = [tmp_path / f"disk-{number}" for number in (1, 2, 3)]
    settings = AUTHORIZER | {
        "super.users": "User:broker;User:alice",
        "log.dirs": ",".join(map(str, disks)),
        "offsets.topic.num.partitions": 3,
    }
    secured = SecuredCluster(tmp_path, zookeeper_connect, 1, settings)
    with kafka_like(secured) as kafka:
        wait_until_serving(secured)
        give_a_past(secured)
        move_a_log(secured, disks[2], disks[0])
        kafkas = ask_everything(secured)
        kafka.stop(1)
    assert list(disks[2].glob("orders-*-delete"))
    assert [bool(logs) for logs in kafkas["logs"].values()] == [True] * len(disks)
    assert len(kafkas["records"]) == 2 * len(PARTITIONS) - len(TRIMMED)
    assert kafkas["users"].keys() > MECHANISM_OF.keys()
    assert (kafkas["acls"], len(kafkas["quotas"])) == (set(ACLS), 1)
    assert kafkas["readable"] == {
        "erin": {"orders", "public.news"},
        "d ~*@": {"public.news", "public.pay"},
    }

    with Successor(kafka) as successor:
        successor.start(1)
        assert ask_everything(secured) == kafkas
        with pytest.raises(AuthenticationError):
            readable(secured, "erin", "wrong")
        write(secured, b"since the takeover")
        with as_super_user(Admin, secured) as admin:
            admin.delete_acls("topic", "public.pay")
            admin.set_password("erin", "right", iterations=5000)
        ours = ask_everything(secured)
        assert ours["readable"]["erin"] == TOPICS.keys()
        successor.stop(1)
        assert not successor.errors()

    with kafka:
        wait_until_serving(secured)
        theirs = ask_everything(secured)
    # Kafka does not learn of a log start offset inside a segment.
    theirs["records"] = [r for r in theirs["records"] if r[:2] not in TRIMMED or r[2] > 0]
    assert theirs == ours
