"""LeaveGroup: take members out of a group without waiting for their sessions to expire."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int16, int32, message, string


@message
class MemberIdentity:
    member_id: str = string()
    group_instance_id: str | None = string(None)
    reason: str | None = string(None, since=5)


@message
class LeaveGroupRequest:
    group_id: str = string()
    member_id: str = string(until=2)
    members: list[MemberIdentity] = array(MemberIdentity, since=3)


@message
class MemberResponse:
    member_id: str = string()
    group_instance_id: str | None = string(None)
    error_code: int = int16()


@message
class LeaveGroupResponse:
    throttle_time_ms: int = int32(since=1)
    error_code: int = int16()
    members: list[MemberResponse] = array(MemberResponse, since=3)


LEAVE_GROUP = Api(13, LeaveGroupRequest, LeaveGroupResponse, versions=range(6), flexible_since=4)
