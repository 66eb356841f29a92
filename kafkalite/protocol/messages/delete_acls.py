"""DeleteAcls: remove the ACLs that match any of several filters."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int8, int16, int32, message, string


@message
class DeleteAclsFilter:
    resource_type_filter: int = int8()
    resource_name_filter: str | None = string(None)  # None matches anything
    pattern_type_filter: int = int8(3, since=1)  # literal
    principal_filter: str | None = string(None)
    host_filter: str | None = string(None)
    operation: int = int8()
    permission_type: int = int8()


@message
class DeleteAclsRequest:
    filters: list[DeleteAclsFilter] = array(DeleteAclsFilter)


@message
class DeleteAclsMatchingAcl:
    error_code: int = int16()
    error_message: str | None = string(None)
    resource_type: int = int8()
    resource_name: str = string()
    pattern_type: int = int8(3, since=1)
    principal: str = string()
    host: str = string()
    operation: int = int8()
    permission_type: int = int8()


@message
class DeleteAclsFilterResult:
    error_code: int = int16()
    error_message: str | None = string(None)
    matching_acls: list[DeleteAclsMatchingAcl] = array(DeleteAclsMatchingAcl)


@message
class DeleteAclsResponse:
    throttle_time_ms: int = int32()
    filter_results: list[DeleteAclsFilterResult] = array(DeleteAclsFilterResult)


DELETE_ACLS = Api(31, DeleteAclsRequest, DeleteAclsResponse, versions=range(4), flexible_since=2)
