"""ElectLeaders, which the controller carries out."""

from kafkalite.broker.api.authorization import on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole, explained
from kafkalite.broker.metadata.control import ElectLeader
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.elect_leaders import (
    ELECT_LEADERS,
    ElectLeadersRequest,
    ElectLeadersResponse,
    PartitionResult,
    ReplicaElectionResult,
)

_PREFERRED, _UNCLEAN = 0, 1


async def elect_leaders(context: Context, request: ElectLeadersRequest) -> ElectLeadersResponse:
    if request.election_type not in (_PREFERRED, _UNCLEAN):
        return ElectLeadersResponse(error_code=ErrorCode.INVALID_REQUEST)
    if request.topic_partitions is None:
        keys = [key for key, _ in context.services.cache.partitions()]
    else:
        keys = sorted((t.topic, index) for t in request.topic_partitions for index in t.partitions)
    elections = {key: ElectLeader(key, request.election_type == _UNCLEAN) for key in keys}
    outcomes = await administer(context.services, elections, request.timeout_ms)
    results: dict[str, list[PartitionResult]] = {}
    for (name, index), outcome in outcomes.items():
        # When asked about everything, Kafka lists only the partitions that needed an election.
        if request.topic_partitions or outcome.error_code != ErrorCode.ELECTION_NOT_NEEDED:
            result = PartitionResult(index, outcome.error_code, outcome.error_message)
            results.setdefault(name, []).append(result)
    topics = [ReplicaElectionResult(*topic) for topic in results.items()]
    return ElectLeadersResponse(replica_election_results=topics)


def _refuse(context: Context, request: ElectLeadersRequest, code: int) -> ElectLeadersResponse:
    response = ElectLeadersResponse(error_code=code)
    for topic in request.topic_partitions or ():
        results = [explained(PartitionResult(index, code)) for index in topic.partitions]
        response.replica_election_results.append(ReplicaElectionResult(topic.topic, results))
    return response


HANDLER = Handler(ELECT_LEADERS, elect_leaders, on_cluster(Operation.ALTER), Whole(_refuse))
