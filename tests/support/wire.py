"""Kafka's protocol with no client in between: nothing is retried, reordered or put right."""

import itertools
import socket
import struct
import time

import msgspec

from kafkalite.net.peer import PEER_API_KEY, PEER_API_VERSION
from kafkalite.protocol.api import read_correlation_id
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import fetch as fetching
from kafkalite.protocol.messages import incremental_alter_configs as altering
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages import produce as producing
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    ResourceType,
)
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from kafkalite.protocol.records import Record, build_batch, read_records
from tests.support.wait import wait_until

MB = 1024**2
LAST_FETCH_BY_NAME = 12


def now_ms():
    return time.time_ns() // 1_000_000


def batch_of(*values, times=None, codec=Compression.NONE, key=None, **producer):
    times = times or [now_ms()] * len(values)
    records = [Record(i, times[i], key, value) for i, value in enumerate(values)]
    return build_batch(records, codec, **producer)


def records_in(data):
    return [record for _, batch in split_batches(data) for record in read_records(batch)]


def values_in(data):
    return [record.value for record in records_in(data)]


def produce_request(topic, batch, partition=0, acks=-1, timeout_ms=20_000):
    data = [producing.TopicProduceData(topic, [producing.PartitionProduceData(partition, batch)])]
    return producing.ProduceRequest(None, acks, timeout_ms, data)


def fetch_request(topic, offsets, limit=MB, epoch=-1, **options):
    """`topic` is a name or an id, and `offsets` has one entry for each partition."""
    wanted = [
        fetching.FetchPartition(index, epoch, offset, partition_max_bytes=limit)
        for index, offset in offsets.items()
    ]
    named = {"topic": topic} if isinstance(topic, str) else {"topic_id": topic}
    return fetching.FetchRequest(
        topics=[fetching.FetchTopic(partitions=wanted, **named)], **options
    )


class Wire:
    """One connection. The shorthand methods return the answer for their one topic or partition."""

    def __init__(self, address):
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self.socket.makefile("rb")
        self._ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self._input.close()
        self.socket.close()

    def send(self, api, request, version=None):
        """Return what `receive` needs to read the response."""
        version, id_ = api.versions[-1] if version is None else version, next(self._ids)
        self.socket.sendall(b"".join(api.encode_request(request, version, id_, "tests")))
        return api, version, id_

    def receive(self, sent):
        api, version, id_ = sent
        frame = self.frame()
        assert frame is not None, f"the broker closed the connection on {api.name} v{version}"
        assert read_correlation_id(frame) == id_
        return api.decode_response(frame, version)

    def frame(self):
        """The next frame, or None if the broker closes the connection instead."""
        try:
            length = self._input.read(4)
        except ConnectionResetError:
            return None
        return self._input.read(int.from_bytes(length)) if length else None

    def call(self, api, request, version=None):
        return self.receive(self.send(api, request, version))

    def produce(self, topic, batch, version=None, **options):
        response = self.call(producing.PRODUCE, produce_request(topic, batch, **options), version)
        return response.responses[0].partition_responses[0]

    def write(self, topic, batch, **options):
        """Produce, which must succeed. Returns the batch's offset."""
        result = self.produce(topic, batch, **options)
        assert result.error_code == 0, result
        return result.base_offset

    def fetch(self, topic, offset=0, partition=0, version=LAST_FETCH_BY_NAME, **options):
        request = fetch_request(topic, {partition: offset}, **options)
        return self.call(fetching.FETCH, request, version).responses[0].partitions[0]

    def list_offset(self, topic, timestamp, partition=0, version=None, epoch=-1):
        wanted = [listing.ListOffsetsPartition(partition, epoch, timestamp)]
        request = listing.ListOffsetsRequest(topics=[listing.ListOffsetsTopic(topic, wanted)])
        return self.call(listing.LIST_OFFSETS, request, version).topics[0].partitions[0]

    def bounds(self, topic, partition=0):
        ends = listing.EARLIEST_TIMESTAMP, listing.LATEST_TIMESTAMP
        return tuple(self.list_offset(topic, end, partition).offset for end in ends)

    def describe(self, topic, version=None, create=False):
        request = MetadataRequest([MetadataRequestTopic(name=topic)], create)
        return self.call(METADATA, request, version).topics[0]

    def create(self, topic, partitions=-1, replicas=-1, config=None, on=(), version=None, **rest):
        """`on` lists the replicas of each partition."""
        assignments = [creation.CreatableReplicaAssignment(*item) for item in enumerate(on)]
        configs = [creation.CreatableTopicConfig(*item) for item in (config or {}).items()]
        wanted = creation.CreatableTopic(topic, partitions, replicas, assignments, configs)
        request = creation.CreateTopicsRequest([wanted], **rest)
        return self.call(creation.CREATE_TOPICS, request, version).topics[0]

    def settings(self, name, kind=ResourceType.TOPIC, version=None, **options):
        request = DescribeConfigsRequest([DescribeConfigsResource(kind, name)], **options)
        result = self.call(DESCRIBE_CONFIGS, request, version).results[0]
        assert result.error_code == 0, result
        return {entry.name: entry for entry in result.configs}

    def alter(self, name, config, kind=ResourceType.TOPIC, operation=0, version=None, **options):
        edits = [altering.AlterableConfig(key, operation, value) for key, value in config.items()]
        resources = [altering.AlterConfigsResource(kind, name, edits)]
        request = altering.IncrementalAlterConfigsRequest(resources, **options)
        return self.call(altering.INCREMENTAL_ALTER_CONFIGS, request, version).responses[0]


def create_topic(cluster, topic, on, config=None):
    """Create a topic on these replicas, and return once each first replica serves as leader."""
    with Wire(cluster.address(on[0][0])) as wire:
        result = wire.create(topic, on=on, config=config)
        assert result.error_code == 0, result
    for index, replicas in enumerate(on):
        wait_for_leader(cluster, replicas[0], topic, index)


def wait_for_leader(cluster, broker_id, topic, partition=0):
    with Wire(cluster.address(broker_id)) as wire:
        wait_until(
            lambda: (
                wire.list_offset(topic, listing.LATEST_TIMESTAMP, partition).error_code == 0
                and wire.describe(topic).error_code == 0
            ),
            f"broker {broker_id} to lead {topic}-{partition}",
        )


def segment_files(cluster, broker_id, topic, partition=0):
    return sorted((cluster.broker(broker_id).data / f"{topic}-{partition}").glob("*.log"))


def stored_bytes(cluster, broker_id, topic, partition=0):
    return b"".join(f.read_bytes() for f in segment_files(cluster, broker_id, topic, partition))


def stored_headers(cluster, broker_id, topic, partition=0):
    return [h for h, _ in split_batches(stored_bytes(cluster, broker_id, topic, partition))]


def frame_of(cluster_id, name, arguments):
    header = struct.pack(">hhih", PEER_API_KEY, PEER_API_VERSION, 1, len(cluster_id))
    return header + cluster_id.encode() + msgspec.msgpack.encode((name, arguments))
