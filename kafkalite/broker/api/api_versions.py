"""ApiVersions: the first thing that a client asks."""

import re

from kafkalite.broker.api.authorization import anyone
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import code_only
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.api_versions import (
    API_VERSIONS,
    ApiVersion,
    ApiVersionsRequest,
    ApiVersionsResponse,
)

# Kafka puts these in the names of metrics. A client that it would refuse should fail here too.
_SOFTWARE = re.compile(r"[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?")


async def api_versions(context: Context, request: ApiVersionsRequest) -> ApiVersionsResponse:
    software = request.client_software_name, request.client_software_version
    if context.version >= 3 and not all(map(_SOFTWARE.fullmatch, software)):
        return ApiVersionsResponse(ErrorCode.INVALID_REQUEST)
    apis = (each.api for each in context.services.handlers.values())
    return ApiVersionsResponse(
        api_keys=[ApiVersion(api.key, api.versions[0], api.versions[-1]) for api in apis]
    )


HANDLER = Handler(API_VERSIONS, api_versions, anyone, code_only(API_VERSIONS))
