"""SyncGroup: the group's leader hands in the assignments, and each member collects its own."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, blob, int16, int32, message, string


@message
class SyncGroupRequestAssignment:
    member_id: str = string()
    assignment: bytes = blob()


@message
class SyncGroupRequest:
    group_id: str = string()
    generation_id: int = int32()
    member_id: str = string()
    group_instance_id: str | None = string(None, since=3)
    protocol_type: str | None = string(None, since=5)
    protocol_name: str | None = string(None, since=5)
    assignments: list[SyncGroupRequestAssignment] = array(SyncGroupRequestAssignment)


@message
class SyncGroupResponse:
    throttle_time_ms: int = int32(since=1)
    error_code: int = int16()
    protocol_type: str | None = string(None, since=5)
    protocol_name: str | None = string(None, since=5)
    assignment: bytes = blob()


SYNC_GROUP = Api(14, SyncGroupRequest, SyncGroupResponse, versions=range(6), flexible_since=4)
