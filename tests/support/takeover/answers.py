"""All that a broker which leads every partition says of its cluster, in a form to compare."""

from collections import defaultdict

from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.messages import describe_producers, offset_for_leader_epoch
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.describe_configs import ConfigSource, ResourceType
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.describe_transactions import (
    DESCRIBE_TRANSACTIONS,
    DescribeTransactionsRequest,
)
from kafkalite.protocol.messages.list_groups import LIST_GROUPS, ListGroupsRequest
from kafkalite.protocol.messages.list_transactions import LIST_TRANSACTIONS, ListTransactionsRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from kafkalite.protocol.messages.offset_fetch import OFFSET_FETCH, OffsetFetchRequest
from kafkalite.protocol.records import read_records
from tests.support.wait import wait_until

_DYNAMIC = (
    ConfigSource.DYNAMIC_TOPIC_CONFIG,
    ConfigSource.DYNAMIC_BROKER_CONFIG,
    ConfigSource.DYNAMIC_DEFAULT_BROKER_CONFIG,
)


def settled(ask, error=lambda answer: answer.error_code):
    """The first answer without an error. Leaders and coordinators take a moment to load."""
    answers = []

    def is_settled():
        answers[:] = [ask()]
        return not error(answers[0])

    try:
        wait_until(is_settled, "an answer without an error", 60)
    except AssertionError as timeout:
        raise AssertionError(f"{timeout}: {answers}") from None
    return answers[0]


def ask_everything(wire, broker_id, topics):
    metadata = wire.call(METADATA, MetadataRequest(None))
    described = {t.name: t for t in metadata.topics if t.name in topics or t.is_internal}
    keys = [(name, p.partition_index) for name in topics for p in described[name].partitions]
    return {
        "cluster id": metadata.cluster_id,
        "topics": {
            name: (topic.topic_id, {p.partition_index: p.replica_nodes for p in topic.partitions})
            for name, topic in described.items()
        },
        "topic settings": {name: _dynamic(wire.settings(name)) for name in described},
        "broker settings": _dynamic(wire.settings(str(broker_id), ResourceType.BROKER)),
        "records": {key: read(wire, *key) for key in keys},
        "committed records": {key: read(wire, *key, isolation_level=1) for key in keys},
        "offsets": {key: _offsets(wire, *key) for key in keys},
        "leader epochs": {key: _epoch_ends(wire, *key) for key in keys},
        "producers": {key: _producers(wire, *key) for key in keys},
        "groups": _groups(wire),
        "transactions": _transactions(wire),
    }


def read(wire, topic, partition=0, isolation_level=0):
    """Each record as a consumer gets it, with its batch's leader epoch."""
    offset = settled(lambda: wire.list_offset(topic, -2, partition)).offset
    found = []
    while True:
        data = wire.fetch(topic, offset, partition, isolation_level=isolation_level)
        assert data.error_code == 0, data
        if offset >= (data.last_stable_offset if isolation_level else data.high_watermark):
            return found
        aborted = defaultdict(list)
        for transaction in data.aborted_transactions or ():
            aborted[transaction.producer_id].append(transaction.first_offset)
        batches = list(split_batches(data.records))
        assert batches, f"a consumer of {topic}-{partition} is stuck at offset {offset}"
        for header, batch in batches:
            starts = aborted[header.producer_id]
            if header.is_control:
                starts[:] = [start for start in starts if start > header.base_offset]
            elif not any(start <= header.last_offset for start in starts):
                found += [
                    (r, header.leader_epoch) for r in read_records(batch) if r.offset >= offset
                ]
        offset = header.next_offset


def _dynamic(entries):
    """An older name for a setting is listed or not, as each broker sees fit."""
    return {
        name: (entry.value, entry.config_source)
        for name, entry in entries.items()
        if entry.config_source in _DYNAMIC and entry.value is not None
    }


def _offsets(wire, topic, partition):
    data = wire.fetch(topic, wire.bounds(topic, partition)[1], partition)
    times = {record.timestamp for record, _ in read(wire, topic, partition)}
    by_time = {time: wire.list_offset(topic, time, partition).offset for time in sorted(times)[::7]}
    return data.log_start_offset, data.last_stable_offset, data.high_watermark, by_time


def _epoch_ends(wire, topic, partition):
    ends, api = {}, offset_for_leader_epoch
    for epoch in {epoch for _, epoch in read(wire, topic, partition)}:
        wanted = api.OffsetForLeaderTopic(
            topic, [api.OffsetForLeaderPartition(partition, -1, epoch)]
        )
        request = api.OffsetForLeaderEpochRequest(-1, [wanted])
        ends[epoch] = wire.call(api.OFFSET_FOR_LEADER_EPOCH, request).topics[0].partitions[0]
    return ends


def _producers(wire, topic, partition):
    api = describe_producers
    request = api.DescribeProducersRequest([TopicIndexes(topic, [partition])])
    answer = wire.call(api.DESCRIBE_PRODUCERS, request).topics[0].partitions[0]
    assert answer.error_code == 0, answer
    return {producer.producer_id: producer for producer in answer.active_producers}


def committed_offsets(wire, group_id):
    answer = settled(lambda: wire.call(OFFSET_FETCH, OffsetFetchRequest(group_id, None), 7))
    return {(t.name, p.partition_index): p for t in answer.topics for p in t.partitions}


def _groups(wire):
    listed = settled(lambda: wire.call(LIST_GROUPS, ListGroupsRequest())).groups
    request = DescribeGroupsRequest([group.group_id for group in listed])
    return {
        group.group_id: (group, committed_offsets(wire, group.group_id))
        for group in wire.call(DESCRIBE_GROUPS, request).groups
    }


def _transactions(wire):
    listed = settled(lambda: wire.call(LIST_TRANSACTIONS, ListTransactionsRequest()))
    request = DescribeTransactionsRequest([t.transactional_id for t in listed.transaction_states])
    states = wire.call(DESCRIBE_TRANSACTIONS, request).transaction_states
    for state in states:
        state.topics.sort(key=lambda topic: topic.topic)
        # Kafka stores -1 here, but tells the last transaction's time until its next failover.
        if state.transaction_state == "Empty":
            state.transaction_start_time_ms = -1
    return {state.transactional_id: state for state in states}
