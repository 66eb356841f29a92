"""Where each API's response carries an error, for refusing a request or only parts of one.

What is refused is taken out of the request, so that the handler never sees it. The guards use
this, and so do the faults of `kafkalite.testing`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kafkalite.broker.api.context import Context, Disconnect, Handle
from kafkalite.broker.api.produce import RESULT_BYTES
from kafkalite.broker.api.produce_order import remember_refusal
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol import (
    add_partitions_to_txn,
    alter_client_quotas,
    alter_configs,
    alter_partition_reassignments,
    alter_user_scram_credentials,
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
    describe_user_scram_credentials,
    elect_leaders,
    fetch,
    find_coordinator,
    init_producer_id,
    join_group,
    list_offsets,
    list_partition_reassignments,
    offset_commit,
    offset_delete,
    offset_fetch,
    offset_for_leader_epoch,
    produce,
    txn_offset_commit,
    write_txn_markers,
)
from kafkalite.protocol.api import Api
from kafkalite.protocol.errors import ErrorCode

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


def _explained(result: Any) -> Any:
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
            answer = _explained(self.partition_result(self._index(each), code))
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
        refusals = (_explained(self.result(item, code)) for item, code in judged if code)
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


def refuse_additions(request: Any, verdict: PartitionVerdict) -> Any:
    """A transaction gains all the partitions of a request, or none."""

    def answer(topic: str, index: int) -> Any:
        code = verdict(topic, index) or ErrorCode.OPERATION_NOT_ATTEMPTED
        return add_partitions_to_txn.AddPartitionsToTxnPartitionResult(index, code)

    results = [
        add_partitions_to_txn.AddPartitionsToTxnTopicResult(
            topic.name, [answer(topic.name, index) for index in topic.partitions]
        )
        for topic in request.topics
    ]
    return add_partitions_to_txn.AddPartitionsToTxnResponse(results=results)


def refuse_offsets(topic: str, indexes: list[int], code: int) -> Any:
    partitions = [offset_fetch.OffsetFetchResponsePartition(i, error_code=code) for i in indexes]
    return offset_fetch.OffsetFetchResponseTopic(topic, partitions)


def _markers(request: Any, code: int) -> Any:
    def answer(topic: Any) -> Any:
        partitions = [
            write_txn_markers.WritableTxnMarkerPartitionResult(index, code)
            for index in topic.partition_indexes
        ]
        return write_txn_markers.WritableTxnMarkerTopicResult(topic.name, partitions)

    results = [
        write_txn_markers.WritableTxnMarkerResult(each.producer_id, [*map(answer, each.topics)])
        for each in request.markers
    ]
    return write_txn_markers.WriteTxnMarkersResponse(results)


def _elections(request: Any, code: int) -> Any:
    results = [
        elect_leaders.ReplicaElectionResult(
            topic.topic,
            [_explained(elect_leaders.PartitionResult(index, code)) for index in topic.partitions],
        )
        for topic in request.topic_partitions or ()
    ]
    return elect_leaders.ElectLeadersResponse(0, code, results)


def _reassignments(request: Any, code: int) -> Any:
    api = alter_partition_reassignments
    response = _explained(api.AlterPartitionReassignmentsResponse(error_code=code))
    for topic in request.topics:
        results = [
            api.ReassignablePartitionResponse(p.partition_index, code) for p in topic.partitions
        ]
        response.responses.append(
            api.ReassignableTopicResponse(topic.name, [*map(_explained, results)])
        )
    return response


def _listed_reassignments(request: Any, code: int) -> Any:
    api = list_partition_reassignments
    response = _explained(api.ListPartitionReassignmentsResponse(error_code=code))
    for topic in request.topics or ():
        results = [*map(api.OngoingPartitionReassignment, topic.partition_indexes)]
        response.topics.append(api.OngoingTopicReassignment(topic.name, results))
    return response


def _described_users(request: Any, code: int) -> Any:
    result = describe_user_scram_credentials.DescribeUserScramCredentialsResult
    results = [_explained(result(error_code=code)) for _ in request.users or ()]
    response = describe_user_scram_credentials.DescribeUserScramCredentialsResponse
    return _explained(response(error_code=code, results=results))


def _altered_users(request: Any, code: int) -> Any:
    names = dict.fromkeys(each.name for each in (*request.deletions, *request.upsertions))
    result = alter_user_scram_credentials.AlterUserScramCredentialsResult
    results = [_explained(result(name, code)) for name in names]
    return alter_user_scram_credentials.AlterUserScramCredentialsResponse(results=results)


def _whole(request: Any, version: int, code: int) -> Any:
    """The refusals that take more than an error code, and that the tables do not give."""
    match request:
        case add_partitions_to_txn.AddPartitionsToTxnRequest():
            return refuse_additions(request, lambda *_: code)
        case alter_partition_reassignments.AlterPartitionReassignmentsRequest():
            return _reassignments(request, code)
        case alter_user_scram_credentials.AlterUserScramCredentialsRequest():
            return _altered_users(request, code)
        case describe_user_scram_credentials.DescribeUserScramCredentialsRequest():
            return _described_users(request, code)
        case elect_leaders.ElectLeadersRequest():
            return _elections(request, code)
        case find_coordinator.FindCoordinatorRequest() if version < 4:
            return _explained(find_coordinator.FindCoordinatorResponse(0, code, None, -1, "", -1))
        case init_producer_id.InitProducerIdRequest():
            return init_producer_id.InitProducerIdResponse(0, code, -1, -1)
        case join_group.JoinGroupRequest() if version >= 7:
            return join_group.JoinGroupResponse(error_code=code, protocol_name=None)
        case list_partition_reassignments.ListPartitionReassignmentsRequest():
            return _listed_reassignments(request, code)
        case offset_delete.OffsetDeleteRequest():
            return offset_delete.OffsetDeleteResponse(code)
        case offset_fetch.OffsetFetchRequest() if version < 8:
            asked = request.topics or () if version < 2 else ()  # they have no code for the group
            topics = [refuse_offsets(topic.name, topic.partition_indexes, code) for topic in asked]
            return offset_fetch.OffsetFetchResponse(0, topics, code)
        case write_txn_markers.WriteTxnMarkersRequest():
            return _markers(request, code)
    return None


async def refuse_all(api: Api[Any, Any], code: int, context: Context, request: Any) -> Any:
    """The response to a request of which nothing is carried out."""

    async def do_nothing(_context: Context, _request: Any) -> Any:
        return api.response_type()

    if response := _whole(request, context.version, code):
        return response
    if shape := PER_PARTITION.get(api.name) or PER_ITEM.get(api.name):
        return await shape.refuse(lambda *_: code, do_nothing, context, request)
    return _explained(api.response_type(error_code=code))
