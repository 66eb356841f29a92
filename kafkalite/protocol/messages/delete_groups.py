"""DeleteGroups: remove empty groups, and their offsets with them."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, int16, int32, message, string


@message
class DeleteGroupsRequest:
    groups_names: list[str] = array(STRING)


@message
class DeletableGroupResult:
    group_id: str = string()
    error_code: int = int16()


@message
class DeleteGroupsResponse:
    throttle_time_ms: int = int32()
    results: list[DeletableGroupResult] = array(DeletableGroupResult)


DELETE_GROUPS = Api(
    42, DeleteGroupsRequest, DeleteGroupsResponse, versions=range(3), flexible_since=2
)
