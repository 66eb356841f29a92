"""ApiVersions: the first thing that a client asks."""

import re
from collections.abc import Mapping

from kafkalite.broker.api.context import Context
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import (
    ApiVersion,
    ApiVersionsRequest,
    ApiVersionsResponse,
)

# Kafka puts these in the names of metrics. A client that it would refuse should fail here too.
_SOFTWARE = re.compile(r"[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?")


def api_versions(
    context: Context, request: ApiVersionsRequest, offered: Mapping[int, range]
) -> ApiVersionsResponse:
    software = request.client_software_name, request.client_software_version
    if context.version >= 3 and not all(map(_SOFTWARE.fullmatch, software)):
        return ApiVersionsResponse(ErrorCode.INVALID_REQUEST)
    return ApiVersionsResponse(
        api_keys=[ApiVersion(key, versions[0], versions[-1]) for key, versions in offered.items()]
    )
