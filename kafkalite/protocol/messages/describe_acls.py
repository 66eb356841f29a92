"""DescribeAcls: list the ACLs that match a filter."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int8, int16, int32, message, string
from kafkalite.protocol.messages.delete_acls import DeleteAclsFilter


@message
class DescribeAclsRequest(DeleteAclsFilter):
    """One filter, of the kind that DeleteAcls has a list of."""


@message
class AclDescription:
    principal: str = string()
    host: str = string()
    operation: int = int8()
    permission_type: int = int8()


@message
class DescribeAclsResource:
    resource_type: int = int8()
    resource_name: str = string()
    pattern_type: int = int8(3, since=1)
    acls: list[AclDescription] = array(AclDescription)


@message
class DescribeAclsResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    resources: list[DescribeAclsResource] = array(DescribeAclsResource)


DESCRIBE_ACLS = Api(
    29, DescribeAclsRequest, DescribeAclsResponse, versions=range(4), flexible_since=2
)
