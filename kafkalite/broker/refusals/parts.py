"""Refusing some partitions or items of a request, and carrying out the rest.

What is refused is taken out of the request, so that the handler never sees it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kafkalite.broker.api.context import Context, Disconnect, Handle
from kafkalite.broker.api.produce import RESULT_BYTES
from kafkalite.broker.api.produce_order import remember_refusal
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import (
    alter_client_quotas,
    alter_configs,
    create_acls,
    create_partitions,
    create_topics,
    delete_acls,
    delete_groups,
    delete_records,
    delete_topics,
    describe_configs,
    describe_groups,
    describe_producers,
    describe_transactions,
    fetch,
    find_coordinator,
    list_offsets,
    offset_commit,
    offset_delete,
    offset_fetch,
    offset_for_leader_epoch,
    produce,
    txn_offset_commit,
)

# Each gives the error code for one part of a request, or 0 to let it through.
PartitionVerdict = Callable[[str | None, int], int]  # no name is an unknown topic id
ItemVerdict = Callable[[Any], int]


def topic_name(context: Context, topic: Any, attribute: str = "name") -> str | None:
    """The name of a topic, however a request refers to it. None for an id that is not known."""
    if isinstance(topic, str):
        return topic
    name: str | None = getattr(topic, attribute)
    is_by_id = context.version >= 13 if isinstance(topic, fetch.FetchTopic) else name is None
    return context.services.cache.topic_names.get(topic.topic_id) if is_by_id else name


def explained(result: Any) -> Any:
    """Give a result the usual text of its error, if it has a place for one."""
    if hasattr(result, "error_message"):
        result.error_message = ErrorCode(result.error_code).description
    return result


@dataclass(frozen=True)
class PerPartition:
    """Topics with partitions in them, both ways. The texts are the names of attributes."""

    topic_result: Callable[[Any], Any]
    partition_result: Callable[[int, int], Any]
    topics: str = "topics"
    name: str = "name"
    partitions: str = "partitions"
    index: str | None = "partition_index"  # None where the partitions are bare numbers
    results: str = "topics"
    partition_results: str = "partitions"

    def names(self, context: Context, request: Any) -> list[str | None]:
        return [topic_name(context, topic, self.name) for topic in getattr(request, self.topics)]

    def keys(self, context: Context, request: Any) -> list[tuple[str | None, int]]:
        return [
            (topic_name(context, topic, self.name), self._index(each))
            for topic in getattr(request, self.topics)
            for each in getattr(topic, self.partitions)
        ]

    async def refuse(
        self, verdict: PartitionVerdict, handle: Handle, context: Context, request: Any
    ) -> Any:
        refused = []
        for topic in getattr(request, self.topics):
            name, rest = topic_name(context, topic, self.name), []
            for each in getattr(topic, self.partitions):
                if code := verdict(name, self._index(each)):
                    refused.append((topic, each, code))
                else:
                    rest.append(each)
            setattr(topic, self.partitions, rest)
        reply = await _handle_rest(handle, context, request, refused)
        response = reply.response if isinstance(reply, PendingReply) else reply  # type: ignore[attr-defined]
        results = getattr(response, self.results)
        by_topic = {self._identity(result): result for result in results}
        for topic, each, code in refused:
            if (key := self._identity(topic)) not in by_topic:
                by_topic[key] = self.topic_result(topic)
                results.append(by_topic[key])
            answer = explained(self.partition_result(self._index(each), code))
            getattr(by_topic[key], self.partition_results).append(answer)
        return reply

    def _index(self, partition: Any) -> int:
        index: int = getattr(partition, self.index) if self.index else partition
        return index

    def _identity(self, topic: Any) -> object:
        return getattr(topic, self.name), getattr(topic, "topic_id", None)


async def _handle_rest(
    handle: Handle, context: Context, request: Any, refused: list[tuple[Any, Any, int]]
) -> Any:
    if refused and isinstance(request, fetch.FetchRequest):
        request.max_wait_ms = 0
    if not (refused and isinstance(request, produce.ProduceRequest)):
        return await handle(context, request)
    # As with the handler's own refusals, batches that are pipelined behind must not overtake.
    for topic, data, code in refused:
        if ErrorCode(code).retriable:
            remember_refusal(context, (topic.name, data.index), memoryview(data.records or b""))
    reply = await handle(context, request)
    if not request.acks:
        raise Disconnect(f"a produce with acks=0 failed with {ErrorCode(refused[0][2]).name}")
    if isinstance(reply, PendingReply):
        reply.size += len(refused) * RESULT_BYTES
    return reply


@dataclass(frozen=True)
class PerItem:
    """A list of things to describe or change, and a list of results."""

    items: str
    results: str
    result: Callable[[Any, int], Any]

    def items_of(self, context: Context, request: Any) -> list[Any]:
        is_old = isinstance(request, delete_topics.DeleteTopicsRequest) and context.version < 6
        items: list[Any] = getattr(request, "topic_names" if is_old else self.items)
        return items

    async def refuse(
        self, verdict: ItemVerdict, handle: Handle, context: Context, request: Any
    ) -> Any:
        items = self.items_of(context, request)
        judged = [(item, verdict(item)) for item in items]
        items[:] = [item for item, code in judged if not code]
        response = await handle(context, request)
        refusals = (explained(self.result(item, code)) for item, code in judged if code)
        getattr(response, self.results).extend(refusals)
        return response


def _altered_config(resource: Any, code: int) -> Any:
    kind, name = resource.resource_type, resource.resource_name
    return alter_configs.AlterConfigsResourceResponse(code, None, kind, name)


def _described_config(resource: Any, code: int) -> Any:
    kind, name = resource.resource_type, resource.resource_name
    return describe_configs.DescribeConfigsResult(code, None, kind, name)


def _deleted_topic(topic: Any, code: int) -> Any:
    if isinstance(topic, str):
        return delete_topics.DeletableTopicResult(topic, error_code=code)
    return delete_topics.DeletableTopicResult(topic.name, topic.topic_id, code)


# These tables go by the name of the API.
PER_PARTITION = {
    "Produce": PerPartition(
        lambda topic: produce.TopicProduceResponse(topic.name),
        produce.PartitionProduceResponse,
        topics="topic_data",
        partitions="partition_data",
        index="index",
        results="responses",
        partition_results="partition_responses",
    ),
    "Fetch": PerPartition(
        lambda topic: fetch.FetchableTopicResponse(topic.topic, topic.topic_id),
        lambda index, code: fetch.PartitionData(index, code, high_watermark=-1),
        name="topic",
        index="partition",
        results="responses",
    ),
    "ListOffsets": PerPartition(
        lambda topic: list_offsets.ListOffsetsTopicResponse(topic.name),
        list_offsets.ListOffsetsPartitionResponse,
    ),
    "OffsetCommit": PerPartition(
        lambda topic: offset_commit.OffsetCommitResponseTopic(topic.name),
        offset_commit.OffsetCommitResponsePartition,
    ),
    "TxnOffsetCommit": PerPartition(
        lambda topic: txn_offset_commit.TxnOffsetCommitResponseTopic(topic.name),
        txn_offset_commit.TxnOffsetCommitResponsePartition,
    ),
    "OffsetDelete": PerPartition(
        lambda topic: offset_delete.OffsetDeleteResponseTopic(topic.name),
        offset_delete.OffsetDeleteResponsePartition,
    ),
    "DeleteRecords": PerPartition(
        lambda topic: delete_records.DeleteRecordsTopicResult(topic.name),
        lambda index, code: delete_records.DeleteRecordsPartitionResult(index, -1, code),
    ),
    "OffsetForLeaderEpoch": PerPartition(
        lambda topic: offset_for_leader_epoch.OffsetForLeaderTopicResult(topic.topic),
        lambda index, code: offset_for_leader_epoch.EpochEndOffset(code, index),
        name="topic",
        index="partition",
    ),
    "DescribeProducers": PerPartition(
        lambda topic: describe_producers.TopicResponse(topic.name),
        describe_producers.PartitionResponse,
        partitions="partition_indexes",
        index=None,
    ),
}

PER_ITEM = {
    "CreateTopics": PerItem(
        "topics",
        "topics",
        lambda topic, code: create_topics.CreatableTopicResult(topic.name, error_code=code),
    ),
    "CreatePartitions": PerItem(
        "topics",
        "results",
        lambda topic, code: create_partitions.CreatePartitionsTopicResult(topic.name, code),
    ),
    "DeleteTopics": PerItem("topics", "responses", _deleted_topic),
    "DescribeConfigs": PerItem("resources", "results", _described_config),
    "AlterConfigs": PerItem("resources", "responses", _altered_config),
    "IncrementalAlterConfigs": PerItem("resources", "responses", _altered_config),
    "FindCoordinator": PerItem(
        "coordinator_keys",
        "coordinators",
        lambda key, code: find_coordinator.Coordinator(key, -1, "", -1, code),
    ),
    "DescribeGroups": PerItem(
        "groups", "groups", lambda group, code: describe_groups.DescribedGroup(code, group)
    ),
    "DeleteGroups": PerItem("groups_names", "results", delete_groups.DeletableGroupResult),
    "OffsetFetch": PerItem(
        "groups",
        "groups",
        lambda group, code: offset_fetch.OffsetFetchResponseGroup(group.group_id, [], code),
    ),
    "DescribeTransactions": PerItem(
        "transactional_ids",
        "transaction_states",
        lambda id_, code: describe_transactions.TransactionState(code, id_),
    ),
    "AlterClientQuotas": PerItem(
        "entries",
        "entries",
        lambda entry, code: alter_client_quotas.QuotaResult(code, None, entry.entity),
    ),
    "CreateAcls": PerItem(
        "creations", "results", lambda _, code: create_acls.AclCreationResult(code)
    ),
    "DeleteAcls": PerItem(
        "filters", "filter_results", lambda _, code: delete_acls.DeleteAclsFilterResult(code)
    ),
}


def refuse_offsets(topic: str, indexes: list[int], code: int) -> Any:
    partitions = [offset_fetch.OffsetFetchResponsePartition(i, error_code=code) for i in indexes]
    return offset_fetch.OffsetFetchResponseTopic(topic, partitions)
