"""What KRaft mode adds: DescribeQuorum, AddRaftVoter, RemoveRaftVoter, and its feature."""

from kafkalite.broker.api.api_versions import api_versions
from kafkalite.broker.api.authorization import anyone, on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler, ServedApi
from kafkalite.broker.api.refusal import code_and_message, code_only
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.messages.add_raft_voter import (
    ADD_RAFT_VOTER,
    AddRaftVoterRequest,
    AddRaftVoterResponse,
)
from kafkalite.protocol.messages.api_versions import (
    API_VERSIONS,
    ApiVersionsRequest,
    ApiVersionsResponse,
)
from kafkalite.protocol.messages.describe_quorum import (
    DESCRIBE_QUORUM,
    DescribeQuorumRequest,
    DescribeQuorumResponse,
)
from kafkalite.protocol.messages.remove_raft_voter import (
    REMOVE_RAFT_VOTER,
    RemoveRaftVoterRequest,
    RemoveRaftVoterResponse,
)
from kafkalite.store.raft import admin
from kafkalite.store.raft.link import QuorumClient


def handlers(client: QuorumClient) -> list[ServedApi]:
    async def describe(context: Context, request: DescribeQuorumRequest) -> DescribeQuorumResponse:
        async with context.services.forwarding:
            return await admin.describe_quorum(client, request, context.services.now_ms())

    async def add(context: Context, request: AddRaftVoterRequest) -> AddRaftVoterResponse:
        async with context.services.forwarding:
            return await admin.add_voter(client, request)

    async def remove(context: Context, request: RemoveRaftVoterRequest) -> RemoveRaftVoterResponse:
        async with context.services.forwarding:
            return await admin.remove_voter(client, request)

    async def versions(context: Context, request: ApiVersionsRequest) -> ApiVersionsResponse:
        return admin.with_features(await api_versions(context, request))

    reads, alters = Operation.DESCRIBE, Operation.ALTER
    return [
        Handler(API_VERSIONS, versions, anyone, code_only(API_VERSIONS)),
        Handler(DESCRIBE_QUORUM, describe, on_cluster(reads), code_and_message(DESCRIBE_QUORUM)),
        Handler(ADD_RAFT_VOTER, add, on_cluster(alters), code_and_message(ADD_RAFT_VOTER)),
        Handler(REMOVE_RAFT_VOTER, remove, on_cluster(alters), code_and_message(REMOVE_RAFT_VOTER)),
    ]
