"""Well-formed broker messages that would do harm if they were taken at their word."""

import pytest

from kafkalite.broker.controller.topic_totals import TopicTotals
from kafkalite.broker.controller.topics import check_size
from kafkalite.broker.metadata import control
from kafkalite.broker.metadata.model import Cluster, PartitionState, Topic
from kafkalite.protocol.errors import ApiError, ErrorCode
from tests.fuzz import stage
from tests.fuzz.broker_messages import frame_of

LED = {0: PartitionState((1,), 1, 0, 0, (1,))}
ID = b"\1" * 16


def update(*topics):
    def make(cache):
        brokers = list(cache.brokers.values())
        return control.UPDATE_CLUSTER, control.ClusterUpdate(
            1, *cache._version, 1, cache.broker_epoch, False, brokers, {}, list(topics), []
        )

    return make


def administer(*operations):
    return lambda _cache: (control.ADMINISTER, control.AdminRequest(list(operations)))


CASES = {
    "a topic name that is a path": (
        update(Topic("../x", ID, {}, LED)),
        ErrorCode.INVALID_TOPIC_EXCEPTION,
    ),
    "a setting that cannot be parsed": (
        update(Topic("u", ID, {"segment.bytes": "many"}, LED)),
        ErrorCode.INVALID_REQUEST,
    ),
    "an epoch that no reply could carry": (
        update(Topic("u", ID, {}, {0: PartitionState((1,), 1, 2**31, 0, (1,))})),
        ErrorCode.INVALID_REQUEST,
    ),
    "two topics with one id, both replaced": (
        update(Topic("a", ID), Topic("b", ID), Topic("a", b"a" * 16), Topic("b", b"b" * 16)),
        ErrorCode.NONE,
    ),
    "settings for a broker whose name is a path": (
        administer(control.AlterConfig("brokers", "a/../b", [])),
        ErrorCode.INVALID_REQUEST,
    ),
    "an election in a topic that is then deleted": (
        administer(control.ElectLeader(("t", 0), False), control.DeleteTopic("t", ID)),
        ErrorCode.INVALID_REQUEST,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_broker_answers_and_lives_on(name):
    make, code = CASES[name]

    async def scenario(world):
        await stage.prepare(world)
        cache = world.machines[1].broker.services.cache
        call, arguments = make(cache)
        reply = await stage.exchange(world, 1, frame_of(cache.cluster_id, call.name, arguments))
        assert int.from_bytes(reply[4:6]) == code
        await stage.assert_alive(world)

    stage.run(scenario, brokers=1)


def test_a_cluster_cannot_outgrow_the_message_that_describes_it():
    config = {"leader.replication.throttled.replicas": "x" * 900_000}
    cluster = Cluster(topics={str(n): Topic(str(n), ID, config, LED) for n in range(27)})
    totals = TopicTotals(cluster)
    for topic in cluster.topics.values():
        totals.expect(topic)
    check_size(totals, "small", {}, [(1, 2, 3)])
    with pytest.raises(ApiError, match="to describe"):
        check_size(totals, "large", config, [(1, 2, 3)])
    check_size(TopicTotals(Cluster()), "the most partitions", {}, [(1, 2, 3)] * 200_000)
