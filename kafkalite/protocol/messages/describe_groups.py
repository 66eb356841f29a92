"""DescribeGroups: the state of each group, with its members and their assignments."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, blob, boolean, int16, int32, message, string
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED


@message
class DescribeGroupsRequest:
    groups: list[str] = array(STRING)
    include_authorized_operations: bool = boolean(since=3)


@message
class DescribedGroupMember:
    member_id: str = string()
    group_instance_id: str | None = string(None, since=4)
    client_id: str = string()
    client_host: str = string()
    member_metadata: bytes = blob()
    member_assignment: bytes = blob()


@message
class DescribedGroup:
    error_code: int = int16()
    group_id: str = string()
    group_state: str = string()
    protocol_type: str = string()
    protocol_data: str = string()  # the chosen protocol's name, such as "range"
    members: list[DescribedGroupMember] = array(DescribedGroupMember)
    authorized_operations: int = int32(OPERATIONS_OMITTED, since=3)


@message
class DescribeGroupsResponse:
    throttle_time_ms: int = int32(since=1)
    groups: list[DescribedGroup] = array(DescribedGroup)


DESCRIBE_GROUPS = Api(
    15, DescribeGroupsRequest, DescribeGroupsResponse, versions=range(6), flexible_since=5
)
