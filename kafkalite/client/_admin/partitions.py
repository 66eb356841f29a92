"""Trimming a partition's log, and choosing its leader."""

from kafkalite.client._admin.results import ElectionResult
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check, refusal
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import milliseconds
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import TopicPartitions, by_topic
from kafkalite.protocol.messages.delete_records import (
    DELETE_RECORDS,
    DeleteRecordsPartition,
    DeleteRecordsRequest,
    DeleteRecordsTopic,
)
from kafkalite.protocol.messages.elect_leaders import (
    ELECT_LEADERS,
    ElectLeadersRequest,
)


async def delete_records(cluster: Cluster, partition: TopicPartition, before: int) -> int:
    action = f"delete records of {partition}"
    leader = cluster.require_leader(partition, action)
    topic = DeleteRecordsTopic(partition.topic, [DeleteRecordsPartition(partition[1], before)])
    request = DeleteRecordsRequest([topic], milliseconds(cluster.timeout))
    result = (await cluster.pool.call(leader, DELETE_RECORDS, request)).topics[0].partitions[0]
    check(result.error_code, action)
    return result.low_watermark


async def elect_leaders(
    cluster: Cluster, partitions: list[TopicPartition] | None, unclean: bool
) -> ElectionResult:
    topics = (
        None if partitions is None else [TopicPartitions(*t) for t in by_topic(partitions).items()]
    )
    request = ElectLeadersRequest(int(unclean), topics, milliseconds(cluster.timeout))
    response = await cluster.ask_controller(ELECT_LEADERS, request)
    check(response.error_code, "elect leaders")
    answers = {
        TopicPartition(topic.topic, answer.partition_id): answer
        for topic in response.replica_election_results
        for answer in topic.partition_result
    }
    result = ElectionResult([], [], {})
    for partition, answer in sorted(answers.items()):
        action = f"elect a leader for {partition}"
        match answer.error_code:
            case ErrorCode.NONE:
                result.elected.append(partition)
            case ErrorCode.ELECTION_NOT_NEEDED:
                result.not_needed.append(partition)
            case ErrorCode.NOT_CONTROLLER:
                raise refusal(answer.error_code, action)
            case code:
                result.failed[partition] = refusal(code, action, answer.error_message)
    return result
