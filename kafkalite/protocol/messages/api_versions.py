"""ApiVersions: a connection's first request, which learns the versions that the broker speaks."""

from kafkalite.protocol.api import Api, RequestHeader
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.fields import array, boolean, int16, int32, int64, message, string
from kafkalite.protocol.parts import Buffer, Part


@message
class ApiVersionsRequest:
    client_software_name: str = string(since=3)
    client_software_version: str = string(since=3)


@message
class ApiVersion:
    api_key: int = int16()
    min_version: int = int16()
    max_version: int = int16()


@message
class SupportedFeatureKey:
    name: str = string()
    min_version: int = int16()
    max_version: int = int16()


@message
class FinalizedFeatureKey:
    name: str = string()
    max_version_level: int = int16()
    min_version_level: int = int16()


@message
class ApiVersionsResponse:
    error_code: int = int16()
    api_keys: list[ApiVersion] = array(ApiVersion)
    throttle_time_ms: int = int32(since=1)
    supported_features: list[SupportedFeatureKey] = array(SupportedFeatureKey, since=3, tag=0)
    finalized_features_epoch: int = int64(-1, since=3, tag=1)
    finalized_features: list[FinalizedFeatureKey] = array(FinalizedFeatureKey, since=3, tag=2)
    zk_migration_ready: bool = boolean(since=3, tag=3)


class _ApiVersionsApi(Api[ApiVersionsRequest, ApiVersionsResponse]):
    """The one exchange that must work before the two sides have agreed on a version.

    A request at an unknown version reads as empty, and whatever the response to it, what is sent is
    UNSUPPORTED_VERSION and this API's own range, laid out as version 0. The client tries again
    within that range (KIP-511).
    """

    def decode_and_count(
        self, frame: Buffer, header: RequestHeader
    ) -> tuple[ApiVersionsRequest, int]:
        if header.api_version not in self.versions:
            return ApiVersionsRequest(), 0
        return super().decode_and_count(frame, header)

    def encode_response(
        self, response: ApiVersionsResponse, version: int, correlation_id: int
    ) -> list[Part]:
        if version not in self.versions:
            own_range = ApiVersion(self.key, self.versions[0], self.versions[-1])
            response = ApiVersionsResponse(ErrorCode.UNSUPPORTED_VERSION, [own_range])
        if response.error_code == ErrorCode.UNSUPPORTED_VERSION:
            version = 0
        return super().encode_response(response, version, correlation_id)

    def decode_response(self, frame: Buffer, version: int) -> ApiVersionsResponse:
        if int.from_bytes(frame[4:6]) == ErrorCode.UNSUPPORTED_VERSION:
            version = 0
        return super().decode_response(frame, version)

    def _has_response_header_tags(self, version: int) -> bool:
        # So the error code is in the same place at every version.
        return False


API_VERSIONS: Api[ApiVersionsRequest, ApiVersionsResponse] = _ApiVersionsApi(
    18, ApiVersionsRequest, ApiVersionsResponse, versions=range(5), flexible_since=3
)
