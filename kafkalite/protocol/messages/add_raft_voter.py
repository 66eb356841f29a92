"""AddRaftVoter: a controller joins the metadata quorum."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, message, string, uuid
from kafkalite.protocol.messages.describe_quorum import Listener


@message
class AddRaftVoterRequest:
    cluster_id: str | None = string(None)
    timeout_ms: int = int32()
    voter_id: int = int32()
    voter_directory_id: bytes = uuid()
    listeners: list[Listener] = array(Listener)


@message
class AddRaftVoterResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)


ADD_RAFT_VOTER = Api(
    80, AddRaftVoterRequest, AddRaftVoterResponse, versions=range(1), flexible_since=0
)
