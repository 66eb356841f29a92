"""A leader's answer counts for the epoch in which it was asked, though metadata has moved on."""

from types import SimpleNamespace

import trio

from kafkalite.client import TopicPartition
from kafkalite.client._cluster import Cluster
from kafkalite.client._consumer.cursor import Cursor, OutOfRange
from kafkalite.client._consumer.fetcher import Fetcher
from kafkalite.client._consumer.latest import LatestOffsets
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.fetch import FetchableTopicResponse, FetchResponse, PartitionData
from kafkalite.protocol.messages.list_offsets import (
    ListOffsetsPartitionResponse,
    ListOffsetsResponse,
    ListOffsetsTopicResponse,
)
from kafkalite.protocol.messages.metadata import MetadataResponsePartition, MetadataResponseTopic


def cluster_in_election(response):
    """The leader of epoch 1 gives `response`, and the client hears of epoch 2 before it arrives."""
    partition = MetadataResponsePartition(leader_id=0, leader_epoch=1)

    async def call(*_, **__):
        partition.leader_id, partition.leader_epoch = -1, 2
        return response

    cluster = Cluster("h:1", "test", 1, None)
    cluster.pool = SimpleNamespace(call=call)
    cluster.brokers[0] = Address("h", 1)
    cluster.topics["t"] = MetadataResponseTopic(name="t", partitions=[partition])
    return cluster


async def fetch_during_election(cursor, answer):
    topic = FetchableTopicResponse("t", partitions=[answer])
    cluster = cluster_in_election(FetchResponse(responses=[topic]))
    async with trio.open_nursery() as nursery:
        fetcher = Fetcher(cluster, 1000, False, on_change=nursery.cancel_scope.cancel)
        fetcher.cursors[cursor.partition] = cursor
        nursery.start_soon(fetcher.run)


def cursor_at(offset, *epoch):
    cursor = Cursor(TopicPartition("t", 0), None, None)
    cursor.start_at(offset, *epoch)
    return cursor


async def test_a_former_leader_cannot_reset_a_commit_from_a_later_epoch():
    out_of_range = PartitionData(error_code=ErrorCode.OFFSET_OUT_OF_RANGE)
    later, same = cursor_at(50, 2), cursor_at(50, 1)
    await fetch_during_election(later, out_of_range)
    await fetch_during_election(same, out_of_range)
    assert (later.reset, later.position) == (None, 50)
    assert same.reset == OutOfRange(50)


async def test_an_offset_that_a_former_leader_found_is_checked_with_the_next():
    cursor = cursor_at(50)
    await fetch_during_election(cursor, PartitionData())
    assert cursor.epoch_before(50) == 1


async def test_so_is_the_end_that_a_former_leader_gave():
    topic = ListOffsetsTopicResponse("t", [ListOffsetsPartitionResponse(offset=50)])
    cluster = cluster_in_election(ListOffsetsResponse(topics=[topic]))
    committer = SimpleNamespace(coordinator=None)
    latest = LatestOffsets(cluster, Fetcher(cluster, 1000, False, None), committer)
    cursor = Cursor(TopicPartition("t", 0), None, None)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(latest.run)
        await latest.mark([cursor.partition])
        nursery.cancel_scope.cancel()
    end = latest.take(cursor)
    assert (end.offset, end.leader_epoch) == (50, 1)
