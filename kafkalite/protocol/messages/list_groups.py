"""ListGroups: the groups that one broker coordinates."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, int16, int32, message, string


@message
class ListGroupsRequest:
    # An empty filter lets every group through.
    states_filter: list[str] = array(STRING, since=4)
    types_filter: list[str] = array(STRING, since=5)


@message
class ListedGroup:
    group_id: str = string()
    protocol_type: str = string()
    group_state: str = string(since=4)
    group_type: str = string(since=5)


@message
class ListGroupsResponse:
    throttle_time_ms: int = int32(since=1)
    error_code: int = int16()
    groups: list[ListedGroup] = array(ListedGroup)


LIST_GROUPS = Api(16, ListGroupsRequest, ListGroupsResponse, versions=range(6), flexible_since=3)
