"""Heartbeat: keeps a member in its group, and tells it when a rebalance has begun."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import int16, int32, message, string


@message
class HeartbeatRequest:
    group_id: str = string()
    generation_id: int = int32()
    member_id: str = string()
    group_instance_id: str | None = string(None, since=3)


@message
class HeartbeatResponse:
    throttle_time_ms: int = int32(since=1)
    error_code: int = int16()


HEARTBEAT = Api(12, HeartbeatRequest, HeartbeatResponse, versions=range(5), flexible_since=4)
