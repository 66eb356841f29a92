"""JoinGroup: enter a group's next generation. Its leader is told of every member."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, blob, boolean, int16, int32, message, string


@message
class JoinGroupRequestProtocol:
    name: str = string()
    metadata: bytes = blob()


@message
class JoinGroupRequest:
    group_id: str = string()
    session_timeout_ms: int = int32()
    rebalance_timeout_ms: int = int32(-1, since=1)
    member_id: str = string()  # empty on a first join
    group_instance_id: str | None = string(None, since=5)
    protocol_type: str = string()
    protocols: list[JoinGroupRequestProtocol] = array(JoinGroupRequestProtocol)
    reason: str | None = string(None, since=8)


@message
class JoinGroupResponseMember:
    member_id: str = string()
    group_instance_id: str | None = string(None, since=5)
    metadata: bytes = blob()


@message
class JoinGroupResponse:
    throttle_time_ms: int = int32(since=2)
    error_code: int = int16()
    generation_id: int = int32(-1)
    protocol_type: str | None = string(None, since=7)
    protocol_name: str | None = string(nullable_since=7)
    leader: str = string()
    skip_assignment: bool = boolean(since=9)
    member_id: str = string()
    members: list[JoinGroupResponseMember] = array(JoinGroupResponseMember)


JOIN_GROUP = Api(11, JoinGroupRequest, JoinGroupResponse, versions=range(10), flexible_since=6)
