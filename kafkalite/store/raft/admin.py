"""Kafka's APIs about the quorum. Whichever broker or voter is asked passes them to the leader."""

from typing import TypeVar

import trio

from kafkalite.net.calls import Call, Empty
from kafkalite.net.network import Address
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID, format_id, parse_id
from kafkalite.protocol.messages import describe_quorum as described
from kafkalite.protocol.messages.add_raft_voter import AddRaftVoterRequest, AddRaftVoterResponse
from kafkalite.protocol.messages.api_versions import (
    ApiVersionsResponse,
    FinalizedFeatureKey,
    SupportedFeatureKey,
)
from kafkalite.protocol.messages.describe_cluster import (
    CONTROLLER_ENDPOINTS,
    DescribeClusterBroker,
    DescribeClusterRequest,
    DescribeClusterResponse,
)
from kafkalite.protocol.messages.describe_quorum import (
    METADATA_TOPIC,
    DescribeQuorumRequest,
    DescribeQuorumResponse,
    ReplicaState,
)
from kafkalite.protocol.messages.remove_raft_voter import (
    RemoveRaftVoterRequest,
    RemoveRaftVoterResponse,
)
from kafkalite.store.raft.link import QuorumClient
from kafkalite.store.raft.wire import CHANGE_VOTER, DESCRIBE, Replica, VoterChange, directory_of

Arguments = TypeVar("Arguments")
Result = TypeVar("Result")

_LEADER_TIMEOUT = 5.0
_REMOVAL_TIMEOUT = 15.0
_MAX_ADDITION_TIMEOUT = 300.0


def with_features(response: ApiVersionsResponse) -> ApiVersionsResponse:
    """Clients choose their protocols by these, so only what is built is here."""
    name = "kraft.version"  # Version 1 is a quorum whose voters can change.
    response.supported_features = [SupportedFeatureKey(name, 1, 1)]
    response.finalized_features = [FinalizedFeatureKey(name, 1, 1)]
    response.finalized_features_epoch = 0
    return response


async def describe_quorum(
    client: QuorumClient, request: DescribeQuorumRequest, now_ms: int
) -> DescribeQuorumResponse:
    asked = [(t.topic_name, p.partition_index) for t in request.topics for p in t.partitions]
    if asked != [(METADATA_TOPIC, 0)]:
        message = f"The quorum's only log is {METADATA_TOPIC}-0."
        return DescribeQuorumResponse(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
    try:
        status = await _ask_leader(client, DESCRIBE, Empty())
    except ApiError as error:
        return DescribeQuorumResponse(error.code, error.message)

    def state(replica: Replica, directory: bytes = NO_ID) -> ReplicaState:
        ages = replica.silent_for, replica.behind_for
        times = (-1 if age is None else now_ms - int(age * 1000) for age in ages)
        return ReplicaState(replica.id, directory, replica.end_index, *times)

    log = described.PartitionData(0, 0, None, status.node_id, status.term, status.commit_index)
    response = DescribeQuorumResponse(topics=[described.TopicData(METADATA_TOPIC, [log])])
    for replica in sorted(status.replicas, key=lambda replica: replica.id):
        member = status.members[replica.id]
        group = log.current_voters if member.is_voter else log.observers
        group.append(state(replica, parse_id(directory_of(member))))
        listener = described.Listener(client.dialer.listener_name, *member.address)
        response.nodes.append(described.Node(replica.id, [listener]))
    log.observers += [state(each) for each in status.brokers if each.id not in status.members]
    return response


async def describe_controllers(
    client: QuorumClient, request: DescribeClusterRequest
) -> DescribeClusterResponse:
    if request.endpoint_type != CONTROLLER_ENDPOINTS:
        message = "This is a controller's listener. Connect to a broker's."
        return DescribeClusterResponse(0, ErrorCode.MISMATCHED_ENDPOINT_TYPE, message)
    try:
        status = await _ask_leader(client, DESCRIBE, Empty())
    except ApiError as error:
        return DescribeClusterResponse(0, error.code, error.message)
    members = [DescribeClusterBroker(node, *each.address) for node, each in status.members.items()]
    return DescribeClusterResponse(
        0, 0, None, CONTROLLER_ENDPOINTS, client.dialer.cluster_id, status.node_id, members
    )


async def add_voter(client: QuorumClient, request: AddRaftVoterRequest) -> AddRaftVoterResponse:
    name = client.dialer.listener_name
    addresses = [Address(each.host, each.port) for each in request.listeners if each.name == name]
    if not addresses:
        return AddRaftVoterResponse(0, ErrorCode.INVALID_REQUEST, f"It needs a listener {name}.")
    if request.timeout_ms <= 0:
        return AddRaftVoterResponse(0, ErrorCode.INVALID_REQUEST, "It needs a timeout above 0.")
    timeout = min(request.timeout_ms / 1000, _MAX_ADDITION_TIMEOUT)
    return AddRaftVoterResponse(0, *await _change(client, request, addresses[0], timeout))


async def remove_voter(
    client: QuorumClient, request: RemoveRaftVoterRequest
) -> RemoveRaftVoterResponse:
    return RemoveRaftVoterResponse(0, *await _change(client, request, None, _REMOVAL_TIMEOUT))


async def _change(
    client: QuorumClient,
    request: AddRaftVoterRequest | RemoveRaftVoterRequest,
    address: Address | None,
    timeout: float,
) -> tuple[int, str | None]:
    if request.cluster_id not in (None, client.dialer.cluster_id):
        return ErrorCode.INCONSISTENT_CLUSTER_ID, f"This is cluster {client.dialer.cluster_id}."
    change = VoterChange(request.voter_id, format_id(request.voter_directory_id), address, timeout)
    try:
        await _ask_leader(client, CHANGE_VOTER, change, timeout)
    except ApiError as error:
        return error.code, error.message
    return 0, None


async def _ask_leader(
    client: QuorumClient, call: Call[Arguments, Result], arguments: Arguments, takes: float = 0
) -> Result:
    with trio.move_on_after(_LEADER_TIMEOUT) as waiting, await client.dial_leader() as peer:
        waiting.relative_deadline = _LEADER_TIMEOUT + takes
        try:
            return await peer.call(call, arguments)
        except OSError as error:
            message = f"The quorum's leader did not answer: {error}."
            raise ApiError(ErrorCode.REQUEST_TIMED_OUT, message) from None
    raise ApiError(ErrorCode.REQUEST_TIMED_OUT, f"{client.explain(_LEADER_TIMEOUT)}.")
