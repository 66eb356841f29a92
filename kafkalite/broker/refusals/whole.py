"""Refusing a request of which nothing is carried out."""

from typing import Any

from kafkalite.broker.api.context import Context
from kafkalite.broker.refusals.parts import (
    PER_ITEM,
    PER_PARTITION,
    PartitionVerdict,
    explained,
    refuse_offsets,
)
from kafkalite.protocol.api import Api
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import (
    add_partitions_to_txn,
    alter_partition_reassignments,
    alter_user_scram_credentials,
    describe_user_scram_credentials,
    elect_leaders,
    find_coordinator,
    init_producer_id,
    join_group,
    list_partition_reassignments,
    offset_delete,
    offset_fetch,
    write_txn_markers,
)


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
            [explained(elect_leaders.PartitionResult(index, code)) for index in topic.partitions],
        )
        for topic in request.topic_partitions or ()
    ]
    return elect_leaders.ElectLeadersResponse(0, code, results)


def _reassignments(request: Any, code: int) -> Any:
    api = alter_partition_reassignments
    response = explained(api.AlterPartitionReassignmentsResponse(error_code=code))
    for topic in request.topics:
        results = [
            api.ReassignablePartitionResponse(p.partition_index, code) for p in topic.partitions
        ]
        response.responses.append(
            api.ReassignableTopicResponse(topic.name, [*map(explained, results)])
        )
    return response


def _listed_reassignments(request: Any, code: int) -> Any:
    api = list_partition_reassignments
    response = explained(api.ListPartitionReassignmentsResponse(error_code=code))
    for topic in request.topics or ():
        results = [*map(api.OngoingPartitionReassignment, topic.partition_indexes)]
        response.topics.append(api.OngoingTopicReassignment(topic.name, results))
    return response


def _described_users(request: Any, code: int) -> Any:
    result = describe_user_scram_credentials.DescribeUserScramCredentialsResult
    results = [explained(result(error_code=code)) for _ in request.users or ()]
    response = describe_user_scram_credentials.DescribeUserScramCredentialsResponse
    return explained(response(error_code=code, results=results))


def _altered_users(request: Any, code: int) -> Any:
    names = dict.fromkeys(each.name for each in (*request.deletions, *request.upsertions))
    result = alter_user_scram_credentials.AlterUserScramCredentialsResult
    results = [explained(result(name, code)) for name in names]
    return alter_user_scram_credentials.AlterUserScramCredentialsResponse(results=results)


def _special(request: Any, version: int, code: int) -> Any:
    """The refusals that take more than an error code, and that no table of `parts` gives."""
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
            return explained(find_coordinator.FindCoordinatorResponse(0, code, None, -1, "", -1))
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
    async def do_nothing(_context: Context, _request: Any) -> Any:
        return api.response_type()

    if response := _special(request, context.version, code):
        return response
    if shape := PER_PARTITION.get(api.name) or PER_ITEM.get(api.name):
        return await shape.refuse(lambda *_: code, do_nothing, context, request)
    return explained(api.response_type(error_code=code))
