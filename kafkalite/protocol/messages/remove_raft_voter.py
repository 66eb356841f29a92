"""RemoveRaftVoter: a controller leaves the metadata quorum."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import int16, int32, message, string, uuid


@message
class RemoveRaftVoterRequest:
    cluster_id: str | None = string(None)
    voter_id: int = int32()
    voter_directory_id: bytes = uuid()


@message
class RemoveRaftVoterResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)


REMOVE_RAFT_VOTER = Api(
    81, RemoveRaftVoterRequest, RemoveRaftVoterResponse, versions=range(1), flexible_since=0
)
