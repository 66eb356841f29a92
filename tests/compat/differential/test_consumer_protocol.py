"""KIP-848's APIs, for which the judge is Kafka 4: the same seeded steps get the same answers."""

import random

import pytest

from kafkalite.client import blocking
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import offset_commit as commits
from kafkalite.protocol.messages.consumer_group_describe import (
    CONSUMER_GROUP_DESCRIBE,
    ConsumerGroupDescribeRequest,
)
from kafkalite.protocol.messages.consumer_group_heartbeat import CONSUMER_GROUP_HEARTBEAT
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from tests.support.apache_kafka.kraft import KraftCluster
from tests.support.consumer_members import ConsumerMember
from tests.support.wait import wait_until
from tests.support.wire import Wire

SETTINGS = {"group.consumer.assignment.interval.ms": 0, "offsets.topic.num.partitions": 1}
KAFKA_SETTINGS = SETTINGS | {"group.consumer.assignor.offload.enable": "false"}


def prepare(wire):
    wire.create("t", 5, 1)
    wait_until(lambda: len(wire.describe("t").partitions) == 5, "the topic")

    def has_coordinator():
        wire.call(FIND_COORDINATOR, FindCoordinatorRequest(coordinator_keys=["g"]))
        (group,) = wire.call(CONSUMER_GROUP_DESCRIBE, ConsumerGroupDescribeRequest(["g"])).groups
        return group.error_code == ErrorCode.GROUP_ID_NOT_FOUND

    wait_until(has_coordinator, "the coordinator")


def answers(wire, seed):
    rng, group = random.Random(seed), f"group-{seed}"
    instances = {"a": None, "b": None, "c": None} | ({"c": "i", "d": "i"} if seed % 2 else {})
    members = [
        ConsumerMember(name, ["t"], group, i, None, "range") for name, i in instances.items()
    ]
    for step in range(150):
        member, draw, version = rng.choice(members), rng.random(), rng.randrange(2)
        if draw < 0.55 or not step:
            epoch = rng.choice([None] * 12 + [-1, -2, -3, 1000]) if step else None
            response = wire.call(CONSUMER_GROUP_HEARTBEAT, member.request(epoch), version)
            error = member.hear(response)
            # Kafka would not let it back in, which is a documented difference.
            if member.instance and error == ErrorCode.FENCED_MEMBER_EPOCH:
                wire.call(CONSUMER_GROUP_HEARTBEAT, member.request(-1))
            yield member.id, error, member.epoch, sorted(index for _, index in member.assigned)
        elif draw < 0.75:
            member.revoke()
        elif draw < 0.9:
            offsets = [commits.OffsetCommitRequestPartition(rng.randrange(5), step)]
            request = commits.OffsetCommitRequest(
                group, member.epoch + rng.randint(-1, 1), member.id
            )
            request.topics = [commits.OffsetCommitRequestTopic("t", offsets)]
            (topic,) = wire.call(commits.OFFSET_COMMIT, request).topics
            yield "commit", member.id, topic.partitions[0].error_code
        else:
            request = ConsumerGroupDescribeRequest([group])
            (found,) = wire.call(CONSUMER_GROUP_DESCRIBE, request, version).groups
            epochs = sorted((m.member_id, m.member_epoch, m.member_type) for m in found.members)
            yield found.error_code, found.group_state, found.group_epoch, epochs


@pytest.mark.timeout(900)  # The first use fetches Kafka.
def test_both_answer_alike(make_cluster, tmp_path):
    with KraftCluster(tmp_path / "kafka", 1, KAFKA_SETTINGS) as kafka:
        seen = []
        for address in kafka.bootstrap, make_cluster(1, SETTINGS).bootstrap:
            with Wire(address) as wire, blocking.Admin(address) as admin:
                prepare(wire)
                seen.append([(seed, *each) for seed in range(6) for each in answers(wire, seed)])
                member = ConsumerMember("a", group="described")
                wire.call(CONSUMER_GROUP_HEARTBEAT, member.request())
                found = admin.describe_group("described")
                assert (found.state, found.assignor) == ("Stable", "uniform")
                assert [len(each.partitions) for each in found.members] == [5]
                assert "described" in admin.list_groups(protocol="consumer")
    for place, (kafkas, ours) in enumerate(zip(*seen, strict=True)):
        assert ours == kafkas, seen[0][max(place - 8, 0) : place]
