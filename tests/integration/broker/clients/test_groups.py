"""Consumer groups, as real clients use them."""

import contextlib
from collections import Counter
from functools import partial

import confluent_kafka
import pytest
from confluent_kafka.admin import AdminClient

from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.client import TopicPartition, blocking
from kafkalite.protocol.messages.offset_commit import (
    OFFSET_COMMIT,
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from tests.support.clients.members import CLIENTS, Member, aio, kafka_python, kcat, librdkafka, ours
from tests.support.wait import wait_until
from tests.support.wire import Wire

PARTITIONS = 6


class Scene:
    """One topic, and the group that reads it."""

    def __init__(self, stack, bootstrap, topic, replicas=None):
        self.bootstrap, self.topic = bootstrap, topic
        self.admin = stack.enter_context(blocking.Admin(bootstrap))
        self.admin.create_topic(topic, partitions=PARTITIONS, replication_factor=replicas)
        self.sent, self.members = [], []
        self._producer = stack.enter_context(blocking.Producer(bootstrap))
        self._stack = stack

    def join(self, client, **options):
        member = Member(partial(client, self.bootstrap, self.topic, **options))
        member.start()
        self._stack.callback(member.close)
        self.members.append(member)
        return member

    def write(self, each=5):
        for index in list(range(PARTITIONS)) * each:
            self.sent.append(b"%d" % len(self.sent))
            self._producer.send(self.topic, self.sent[-1], partition=index)
        self._producer.flush()

    def received(self):
        return Counter(value for member in self.members for value in list(member.values))

    def wait_until_shared(self, *members):
        wait_until(
            lambda: (
                all(member.held for member in members)
                and sorted(p for member in members for p in member.held) == [*range(PARTITIONS)]
                and len(self.describe().members) == len(members)
                and self.describe().state == "Stable"
            ),
            f"{len(members)} members to share the partitions",
        )

    def wait_until_read(self):
        wait_until(lambda: self.received().keys() == set(self.sent), "every record to be read")

    def describe(self):
        return self.admin.describe_group(self.topic)

    def committed(self):
        return sum(self.admin.list_group_offsets(self.topic).values())

    def wait_until_committed(self):
        wait_until(lambda: self.committed() == len(self.sent), "every record to be committed")

    def assert_read_once(self):
        self.wait_until_read()
        assert self.received() == Counter(self.sent)


@pytest.fixture
def make_scene(make_cluster, topic):
    """Depends on `make_cluster` so that clients close before their brokers do."""
    with contextlib.ExitStack() as stack:
        yield lambda bootstrap, replicas=None: Scene(stack, bootstrap, topic, replicas)


@pytest.fixture
def scene(make_scene, bootstrap):
    return make_scene(bootstrap)


@pytest.mark.parametrize("client", [librdkafka, ours])  # tests/compat/clients has the others
def test_two_members_share_a_topic_and_one_takes_over_from_the_other(scene, client):
    first, second = scene.join(client), scene.join(client)
    scene.wait_until_shared(first, second)
    scene.write()
    scene.wait_until_read()
    assert len(first.values) == len(second.values)
    first.close()
    scene.wait_until_shared(second)
    scene.write()
    scene.assert_read_once()
    second.close()
    assert (scene.committed(), scene.describe().state) == (len(scene.sent), "Empty")


def test_every_client_in_one_group(scene):
    members = [scene.join(client) for client in CLIENTS]
    scene.wait_until_shared(*members)
    scene.write()
    scene.assert_read_once()
    assert all(member.values for member in members)


def test_a_cooperative_rebalance_moves_only_what_it_must(scene):
    revoked, settings = [], {"partition.assignment.strategy": "cooperative-sticky"}
    first = scene.join(librdkafka, settings=settings, revoked=revoked)
    scene.wait_until_shared(first)
    scene.write()
    scene.wait_until_read()
    second = scene.join(librdkafka, settings=settings)
    scene.wait_until_shared(first, second)
    assert sorted(revoked) == sorted(second.held)
    assert scene.describe().assignor == "cooperative-sticky"


def test_a_static_member_restarts_without_a_rebalance(scene):
    revoked, settings = [], {"group.instance.id": "restarting"}
    other = scene.join(librdkafka, revoked=revoked)
    static = scene.join(librdkafka, settings=settings)
    scene.wait_until_shared(other, static)
    held = static.held
    revoked.clear()
    static.close()
    scene.write()
    restarted = scene.join(librdkafka, settings=settings)
    scene.assert_read_once()
    assert (restarted.held, revoked) == (held, [])


def test_listing_describing_and_deleting(scene):
    group, admin = scene.topic, AdminClient({"bootstrap.servers": scene.bootstrap})
    member = scene.join(librdkafka)
    scene.write()
    scene.wait_until_read()
    assert group in [listed.group_id for listed in admin.list_consumer_groups().result().valid]
    (described,) = admin.describe_consumer_groups([group])[group].result().members
    assert (described.host, len(described.assignment.topic_partitions)) == ("/127.0.0.1", 6)
    with pytest.raises(confluent_kafka.KafkaException, match="NON_EMPTY_GROUP"):
        admin.delete_consumer_groups([group])[group].result()
    member.close()
    assert scene.committed() == len(scene.sent)
    admin.delete_consumer_groups([group])[group].result()
    assert (group in scene.admin.list_groups(), scene.committed()) == (False, 0)


def test_a_topic_that_is_created_again_is_read_from_its_start(scene):
    member = scene.join(librdkafka)
    scene.write()
    scene.wait_until_read()
    member.close()
    assert scene.committed()
    scene.admin.delete_topic(scene.topic)
    scene.admin.create_topic(scene.topic, partitions=PARTITIONS)
    assert scene.committed() == 0


def test_no_record_is_skipped_when_the_coordinator_is_killed(make_cluster, make_scene):
    cluster = make_cluster()
    scene = make_scene(cluster.bootstrap, replicas=3)
    members = [scene.join(librdkafka, commit_each_poll=True)]
    members += [scene.join(client) for client in (kafka_python, aio, ours)]
    members.append(scene.join(kcat))
    scene.wait_until_shared(*members)
    before = scene.describe()

    def stream_until_more_is_committed():
        target = scene.committed()
        wait_until(lambda: scene.write(1) or scene.committed() > target + 50, "commits")

    stream_until_more_is_committed()
    scene.write(50)
    committed = scene.admin.list_group_offsets(scene.topic)
    cluster.kill(before.coordinator.id)
    survived = scene.admin.list_group_offsets(scene.topic)
    assert all(survived[key] >= offset for key, offset in committed.items())
    stream_until_more_is_committed()
    scene.wait_until_read()
    scene.wait_until_committed()
    assert scene.describe().coordinator != before.coordinator


def test_offsets_and_members_outlast_a_restart_of_every_broker(make_cluster, make_scene):
    cluster = make_cluster(2)
    scene = make_scene(cluster.bootstrap, replicas=2)
    scene.join(librdkafka, commit_each_poll=True)
    scene.write()
    scene.wait_until_committed()
    members = scene.describe().members
    for broker_id in cluster.broker_ids:
        cluster.kill(broker_id)
    for broker_id in cluster.broker_ids:
        cluster.start(broker_id)
    assert (scene.committed(), scene.describe().members) == (len(scene.sent), members)
    scene.write()
    scene.assert_read_once()
    scene.wait_until_committed()


def test_the_offsets_topic_grows_and_then_outlives_the_first_broker(make_cluster, make_scene):
    cluster = make_cluster()
    scene = make_scene(cluster.bootstrap, replicas=3)
    first, *later = cluster.broker_ids

    def isr_sizes():
        (described,) = scene.admin.describe_topics(OFFSETS_TOPIC)
        return {len(partition.isr) for partition in described.partitions}

    scene.write()
    for broker_id in later:
        cluster.stop(broker_id)
    wait_until(lambda: len(scene.admin.describe_cluster().brokers) == 1)
    member = scene.join(librdkafka)
    scene.wait_until_read()
    member.close()
    assert isr_sizes() == {1}

    for broker_id in later:
        cluster.start(broker_id)
    wait_until(lambda: isr_sizes() == {3}, "the offsets topic to grow")
    cluster.wait_ready()
    cluster.kill(first)
    scene.write()
    scene.join(librdkafka)
    scene.assert_read_once()


def test_offsets_expire(make_cluster, make_scene):
    """Only an old version of the protocol can ask for less than the least setting, a minute."""
    cluster = make_cluster(1, {"offsets.retention.check.interval.ms": 50})
    scene = make_scene(cluster.bootstrap)
    scene.admin.alter_group_offsets("lasting", {TopicPartition(scene.topic, 0): 1})
    offsets = [OffsetCommitRequestTopic(scene.topic, [OffsetCommitRequestPartition(0, 1)])]
    with Wire(cluster.bootstrap) as wire:
        request = OffsetCommitRequest("brief", retention_time_ms=200, topics=offsets)
        response = wire.call(OFFSET_COMMIT, request, version=2)
    assert response.topics[0].partitions[0].error_code == 0
    wait_until(lambda: list(scene.admin.list_groups()) == ["lasting"], "the group to expire")
