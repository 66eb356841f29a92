"""Answers that once differed from Kafka's. tests/compat/differential is where they come from."""

import pytest

from kafkalite.protocol.compression import Compression
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import write_txn_markers as marking
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED, TopicIndexes
from kafkalite.protocol.messages.delete_topics import (
    DELETE_TOPICS,
    DeleteTopicsRequest,
    DeleteTopicState,
)
from kafkalite.protocol.messages.describe_cluster import DESCRIBE_CLUSTER, DescribeClusterRequest
from kafkalite.protocol.messages.describe_configs import ResourceType
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.incremental_alter_configs import ConfigOperation
from kafkalite.protocol.messages.list_offsets import MAX_TIMESTAMP
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from tests.support.wire import batch_of, create_topic


@pytest.mark.parametrize("name", ["", "a b", "-a", "a."])
def test_a_clients_name_must_suit_kafka(wire, name):
    reply = wire.call(API_VERSIONS, ApiVersionsRequest(name, "1"))
    assert (reply.error_code, reply.api_keys) == (ErrorCode.INVALID_REQUEST, [])


def test_an_unknown_kind_of_endpoint_is_unsupported(wire):
    reply = wire.call(DESCRIBE_CLUSTER, DescribeClusterRequest(endpoint_type=0))
    assert reply.error_code == ErrorCode.UNSUPPORTED_ENDPOINT_TYPE


def test_metadata_takes_ids_only_from_version_12(wire):
    request = MetadataRequest([MetadataRequestTopic(b"x" * 16, None)])
    codes = [wire.call(METADATA, request, version).topics[0].error_code for version in (11, 12)]
    assert codes == [ErrorCode.INVALID_REQUEST, ErrorCode.UNKNOWN_TOPIC_ID]
    request.include_topic_authorized_operations = True
    assert wire.call(METADATA, request).topics[0].topic_authorized_operations == OPERATIONS_OMITTED


def test_a_topic_that_is_named_twice_is_answered_twice(wire, topic):
    request = creation.CreateTopicsRequest([creation.CreatableTopic(topic)] * 2)
    created = wire.call(creation.CREATE_TOPICS, request).topics
    assert [result.error_code for result in created] == [ErrorCode.INVALID_REQUEST] * 2
    deleted = wire.call(DELETE_TOPICS, DeleteTopicsRequest(topic_names=[topic] * 2), 5).responses
    assert [result.name for result in deleted] == [topic] * 2


def test_counts_are_judged_before_names_and_assignments_before_settings(wire, topic):
    assert wire.create(".", partitions=0).error_code == ErrorCode.INVALID_PARTITIONS
    result = wire.create(topic, on=[[1, 1]], config={"no.such": "1"})
    assert result.error_code == ErrorCode.INVALID_REPLICA_ASSIGNMENT


def test_a_question_that_is_too_new_is_refused_whatever_the_topic(wire, topic):
    found = wire.list_offset(topic, MAX_TIMESTAMP, version=6)
    assert found.error_code == ErrorCode.UNSUPPORTED_VERSION


def test_each_key_without_a_coordinator_has_a_message(wire):
    request = FindCoordinatorRequest(key_type=9, coordinator_keys=["a"])
    assert wire.call(FIND_COORDINATOR, request).coordinators[0].error_message


def test_a_refused_producer_is_told_where_the_log_starts(wire, log):
    wire.write(log, batch_of(b"a", producer_id=7, producer_epoch=0, base_sequence=0))
    result = wire.produce(log, batch_of(b"b", producer_id=7, producer_epoch=0, base_sequence=5))
    assert (result.error_code, result.log_start_offset) == (
        ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
        0,
    )


def test_settings_are_described_in_kafkas_spelling_and_with_its_synonyms(wire, log):
    given = {"cleanup.policy": "delete, compact", "min.cleanable.dirty.ratio": "1"}
    given |= {"retention.ms": " +900000 ", "preallocate": "TRUE"}
    assert wire.alter(log, given).error_code == 0
    settings = wire.settings(log, include_synonyms=True)
    assert [settings[name].value for name in given] == ["delete,compact", "1.0", "900000", "true"]
    assert [synonym.value for synonym in settings["retention.ms"].synonyms] == ["900000"]
    assert settings["flush.ms"].synonyms == settings["remote.storage.enable"].synonyms == []
    settings = wire.settings("1", ResourceType.BROKER)
    assert (settings["log.roll.ms"].value, settings["log.roll.hours"].value) == (None, "168")


def test_settings_without_effect_are_checked_all_the_same(wire, log):
    for name, value in [
        ("leader.replication.throttled.replicas", "1"),
        ("message.format.version", "-3"),
        ("compression.gzip.level", "0"),
        ("remote.log.copy.disable", "true"),
    ]:
        assert wire.alter(log, {name: value}).error_code == ErrorCode.INVALID_CONFIG


def test_any_negative_retention_size_means_no_limit(wire, log):
    assert wire.alter(log, {"retention.bytes": "-3"}).error_code == 0


def test_an_unknown_setting_may_be_deleted_but_no_topic_is_the_default(wire, log):
    assert wire.alter(log, {"no.such": None}, operation=ConfigOperation.DELETE).error_code == 0
    assert wire.alter("", {"retention.ms": "1"}).error_code == ErrorCode.INVALID_REQUEST


def test_a_topic_may_be_deleted_by_its_name_and_its_id_at_once(wire, log):
    twice = [DeleteTopicState(log), DeleteTopicState(None, wire.describe(log).topic_id)]
    results = wire.call(DELETE_TOPICS, DeleteTopicsRequest(twice)).responses
    assert [(result.name, result.error_code) for result in results] == [(log, 0)] * 2


def test_old_producers_are_judged_by_their_own_codec_and_old_consumers_by_the_topics(
    shared_cluster, wire, topic
):
    unsupported = ErrorCode.UNSUPPORTED_COMPRESSION_TYPE
    create_topic(shared_cluster, topic, [[1]], {"compression.type": "zstd"})
    assert wire.fetch(topic, version=9).error_code == unsupported
    assert wire.produce(topic, batch_of(b"a"), version=6).error_code == 0
    assert wire.alter(topic, {"compression.type": "uncompressed"}).error_code == 0
    batch = batch_of(b"b", codec=Compression.ZSTD)
    assert wire.produce(topic, batch, version=6).error_code == unsupported


def test_a_broker_without_a_replica_knows_no_partition_to_mark(shared_cluster, wire, topic):
    create_topic(shared_cluster, topic, [[2]])
    marker = marking.WritableTxnMarker(topics=[TopicIndexes(topic, [0])])
    reply = wire.call(marking.WRITE_TXN_MARKERS, marking.WriteTxnMarkersRequest([marker]))
    [result] = reply.markers[0].topics[0].partitions
    assert result.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
