"""CreateAcls: add ACLs. One that is already there counts as added."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int8, int16, int32, message, string


@message
class AclCreation:
    resource_type: int = int8()
    resource_name: str = string()
    resource_pattern_type: int = int8(3, since=1)  # literal
    principal: str = string()
    host: str = string()
    operation: int = int8()
    permission_type: int = int8()


@message
class CreateAclsRequest:
    creations: list[AclCreation] = array(AclCreation)


@message
class AclCreationResult:
    error_code: int = int16()
    error_message: str | None = string(None)


@message
class CreateAclsResponse:
    throttle_time_ms: int = int32()
    results: list[AclCreationResult] = array(AclCreationResult)  # in the request's order


CREATE_ACLS = Api(30, CreateAclsRequest, CreateAclsResponse, versions=range(4), flexible_since=2)
