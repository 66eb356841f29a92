"""DescribeUserScramCredentials: which mechanisms each user has a password for."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, int8, int16, int32, message, string


@message
class UserName:
    name: str = string()


@message
class DescribeUserScramCredentialsRequest:
    users: list[UserName] | None = array(UserName)  # none means all


@message
class CredentialInfo:
    mechanism: int = int8()
    iterations: int = int32()


@message
class DescribeUserScramCredentialsResult:
    user: str = string()
    error_code: int = int16()
    error_message: str | None = string(None)
    credential_infos: list[CredentialInfo] = array(CredentialInfo)


@message
class DescribeUserScramCredentialsResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    results: list[DescribeUserScramCredentialsResult] = array(DescribeUserScramCredentialsResult)


DESCRIBE_USER_SCRAM_CREDENTIALS = Api(
    50,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
    versions=range(1),
    flexible_since=0,
)
