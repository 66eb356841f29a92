"""Where each API names its topics and partitions, and how its response carries an error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from kafkalite.broker.api.context import Context, Disconnect, Handle
from kafkalite.broker.api.produce import remember_refusal
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol import (
    add_partitions_to_txn,
    alter_configs,
    alter_user_scram_credentials,
    create_partitions,
    create_topics,
    delete_groups,
    delete_records,
    delete_topics,
    describe_producers,
    fetch,
    list_offsets,
    offset_commit,
    offset_for_leader_epoch,
    produce,
    txn_offset_commit,
    write_txn_markers,
)
from kafkalite.protocol.errors import ErrorCode
from kafkalite.testing._faults import Rule


class Shape:
    """An API with one error code for the whole request."""

    selects_by: tuple[Literal["topic", "partition"], ...] = ()

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return True

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        """What the rule covers is not carried out. The rest of the request is."""
        return HANDLERS[rule.api_key].api.response_type(error_code=rule.error_code)


@dataclass
class _PerPartition(Shape):
    """Topics with partitions in them, both ways. The fields are the names of attributes."""

    topic_result: Callable[[Any], Any]
    partition_result: Callable[[int, int], Any]
    topics: str = "topics"
    name: str = "name"
    partitions: str = "partitions"
    index: str = "partition_index"
    results: str = "topics"
    partition_results: str = "partitions"

    selects_by = ("topic", "partition")

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return any(self._covered(rule, context, each) for each in getattr(request, self.topics))

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        topics = getattr(request, self.topics)
        refused = [(topic, self._covered(rule, context, topic)) for topic in topics]
        for topic, covered in refused:
            rest = [each for each in getattr(topic, self.partitions) if each not in covered]
            setattr(topic, self.partitions, rest)
        reply = await self._handle_rest(rule, handle, context, request, refused)
        response = reply.response if isinstance(reply, PendingReply) else reply  # type: ignore[attr-defined]
        results = getattr(response, self.results)
        for topic, covered in refused:
            name = self._name(context, topic)
            result = next((each for each in results if self._name(context, each) == name), None)
            if result is None:
                results.append(result := self.topic_result(topic))
            getattr(result, self.partition_results).extend(
                self.partition_result(getattr(each, self.index), rule.error_code)
                for each in covered
            )
        return reply

    async def _handle_rest(
        self,
        rule: Rule,
        handle: Handle,
        context: Context,
        request: Any,
        refused: list[tuple[Any, list[Any]]],
    ) -> Any:
        if isinstance(request, fetch.FetchRequest):
            request.max_wait_ms = 0
        elif isinstance(request, produce.ProduceRequest):
            if not request.acks:
                await handle(context, request)
                raise Disconnect("a produce with acks=0 was made to fail")
            # As with a real refusal, the batches that are pipelined behind must not overtake.
            for topic, covered in refused if ErrorCode(rule.error_code).retriable else ():
                for each in covered:
                    batch = memoryview(each.records or b"")
                    remember_refusal(context, (topic.name, each.index), batch)
        return await handle(context, request)

    def _covered(self, rule: Rule, context: Context, topic: Any) -> list[Any]:
        name, partitions = self._name(context, topic), getattr(topic, self.partitions)
        return [each for each in partitions if rule.covers(name, getattr(each, self.index))]

    def _name(self, context: Context, topic: Any) -> str | None:
        return _topic_name(context, topic, self.name)


class _AddPartitions(Shape):
    """A transaction gains all the partitions of a request, or none."""

    selects_by = ("topic", "partition")

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return any(rule.covers(t.name, index) for t in request.topics for index in t.partitions)

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        def answer(topic: str, index: int) -> Any:
            is_struck = rule.covers(topic, index)
            code = rule.error_code if is_struck else ErrorCode.OPERATION_NOT_ATTEMPTED
            return add_partitions_to_txn.AddPartitionsToTxnPartitionResult(index, code)

        results = [
            add_partitions_to_txn.AddPartitionsToTxnTopicResult(
                topic.name, [answer(topic.name, index) for index in topic.partitions]
            )
            for topic in request.topics
        ]
        return add_partitions_to_txn.AddPartitionsToTxnResponse(results=results)


class _Markers(Shape):
    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        def answer(topic: Any) -> Any:
            partitions = [
                write_txn_markers.WritableTxnMarkerPartitionResult(index, rule.error_code)
                for index in topic.partition_indexes
            ]
            return write_txn_markers.WritableTxnMarkerTopicResult(topic.name, partitions)

        results = [
            write_txn_markers.WritableTxnMarkerResult(each.producer_id, [*map(answer, each.topics)])
            for each in request.markers
        ]
        return write_txn_markers.WriteTxnMarkersResponse(results)


@dataclass
class _PerItem(Shape):
    """A list of things to change, and a list of results."""

    items: str
    results: str
    result: Callable[[Any, int], Any]
    selects_by: tuple[Literal["topic", "partition"], ...] = ()

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return bool(self._covered(rule, context, request))

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        covered = self._covered(rule, context, request)
        items = self._items(context, request)
        items[:] = [each for each in items if each not in covered]
        response = await handle(context, request)
        getattr(response, self.results).extend(self.result(c, rule.error_code) for c in covered)
        return response

    def _items(self, context: Context, request: Any) -> list[Any]:
        is_old = isinstance(request, delete_topics.DeleteTopicsRequest) and context.version < 6
        items: list[Any] = getattr(request, "topic_names" if is_old else self.items)
        return items

    def _covered(self, rule: Rule, context: Context, request: Any) -> list[Any]:
        items = self._items(context, request)
        return [each for each in items if not rule.topic or rule.covers(_topic_name(context, each))]


@dataclass
class _Lookup(Shape):
    """A request that changes nothing: it is answered as usual, and the answers are overwritten."""

    answers: Callable[[Any], list[Any]]
    blanks: dict[str, Any]

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        response = await handle(context, request)
        for answer in self.answers(response):
            if not rule.topic or rule.covers(answer.name):
                answer.error_code = rule.error_code
                for name, blank in self.blanks.items():
                    if hasattr(answer, name):
                        setattr(answer, name, blank)
        return response


class _Metadata(_Lookup):
    selects_by = ("topic",)

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        if request.topics is None or (context.version == 0 and not request.topics):
            return any(map(rule.covers, context.services.cache.topics))
        return any(rule.covers(_topic_name(context, topic)) for topic in request.topics)


def _topic_name(context: Context, topic: Any, attribute: str = "name") -> str | None:
    if isinstance(topic, str):
        return topic
    names = context.services.cache.topic_names
    return getattr(topic, attribute) or names.get(getattr(topic, "topic_id", b""))


def _refused_config(resource: Any, code: int) -> Any:
    kind, name = resource.resource_type, resource.resource_name
    return alter_configs.AlterConfigsResourceResponse(code, None, kind, name)


def _refused_deletion(topic: Any, code: int) -> Any:
    if isinstance(topic, str):
        return delete_topics.DeletableTopicResult(topic, error_code=code)
    return delete_topics.DeletableTopicResult(topic.name, topic.topic_id, code)


def _committed_offsets(response: Any) -> list[Any]:
    partitions = [each for topic in response.topics for each in topic.partitions]
    return [response, *response.groups, *partitions]


def _described_partitions(response: describe_producers.DescribeProducersResponse) -> list[Any]:
    return [each for topic in response.topics for each in topic.partitions]


_WHOLE = Shape()


# By the name of the API. One that is missing here can be delayed or dropped, but not failed.
class _Users(Shape):
    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        names = dict.fromkeys(each.name for each in (*request.deletions, *request.upsertions))
        result = alter_user_scram_credentials.AlterUserScramCredentialsResult
        return alter_user_scram_credentials.AlterUserScramCredentialsResponse(
            results=[result(name, rule.error_code) for name in names]
        )


SHAPES: dict[str, Shape] = {
    "Produce": _PerPartition(
        lambda topic: produce.TopicProduceResponse(topic.name),
        produce.PartitionProduceResponse,
        topics="topic_data",
        partitions="partition_data",
        index="index",
        results="responses",
        partition_results="partition_responses",
    ),
    "Fetch": _PerPartition(
        lambda topic: fetch.FetchableTopicResponse(topic.topic, topic.topic_id),
        lambda index, code: fetch.PartitionData(index, code, high_watermark=-1),
        name="topic",
        index="partition",
        results="responses",
    ),
    "ListOffsets": _PerPartition(
        lambda topic: list_offsets.ListOffsetsTopicResponse(topic.name),
        list_offsets.ListOffsetsPartitionResponse,
    ),
    "OffsetCommit": _PerPartition(
        lambda topic: offset_commit.OffsetCommitResponseTopic(topic.name),
        offset_commit.OffsetCommitResponsePartition,
    ),
    "TxnOffsetCommit": _PerPartition(
        lambda topic: txn_offset_commit.TxnOffsetCommitResponseTopic(topic.name),
        txn_offset_commit.TxnOffsetCommitResponsePartition,
    ),
    "AddPartitionsToTxn": _AddPartitions(),
    "WriteTxnMarkers": _Markers(),
    "DeleteRecords": _PerPartition(
        lambda topic: delete_records.DeleteRecordsTopicResult(topic.name),
        lambda index, code: delete_records.DeleteRecordsPartitionResult(index, -1, code),
    ),
    "OffsetForLeaderEpoch": _PerPartition(
        lambda topic: offset_for_leader_epoch.OffsetForLeaderTopicResult(topic.topic),
        lambda index, code: offset_for_leader_epoch.EpochEndOffset(code, index),
        name="topic",
        index="partition",
    ),
    "CreateTopics": _PerItem(
        "topics",
        "topics",
        lambda topic, code: create_topics.CreatableTopicResult(topic.name, error_code=code),
        ("topic",),
    ),
    "CreatePartitions": _PerItem(
        "topics",
        "results",
        lambda topic, code: create_partitions.CreatePartitionsTopicResult(topic.name, code),
        ("topic",),
    ),
    "DeleteTopics": _PerItem("topics", "responses", _refused_deletion, ("topic",)),
    "DeleteGroups": _PerItem("groups_names", "results", delete_groups.DeletableGroupResult),
    "AlterConfigs": _PerItem("resources", "responses", _refused_config),
    "IncrementalAlterConfigs": _PerItem("resources", "responses", _refused_config),
    "Metadata": _Metadata(lambda response: response.topics, {"partitions": []}),
    "FindCoordinator": _Lookup(
        lambda response: [response, *response.coordinators], {"node_id": -1, "host": "", "port": -1}
    ),
    "OffsetFetch": _Lookup(_committed_offsets, {"committed_offset": -1}),
    "DescribeGroups": _Lookup(lambda response: response.groups, {"members": []}),
    "DescribeTransactions": _Lookup(lambda response: response.transaction_states, {"topics": []}),
    "DescribeProducers": _Lookup(_described_partitions, {"active_producers": []}),
    "DescribeConfigs": _Lookup(lambda response: response.results, {"configs": []}),
    **dict.fromkeys(["JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup", "ListGroups"], _WHOLE),
    **dict.fromkeys(["ApiVersions", "DescribeCluster", "ElectLeaders"], _WHOLE),
    **dict.fromkeys(["AddOffsetsToTxn", "EndTxn", "ListTransactions"], _WHOLE),
    **dict.fromkeys(["InitProducerId", "OffsetDelete"], _WHOLE),
    **dict.fromkeys(["SaslHandshake", "SaslAuthenticate", "DescribeUserScramCredentials"], _WHOLE),
    "AlterUserScramCredentials": _Users(),
}


def shape_of(api_key: int) -> Shape:
    return SHAPES.get(HANDLERS[api_key].api.name, _WHOLE)
