"""FindCoordinator: a group's coordinator is the leader of its partition of `__consumer_offsets`."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.topics import with_defaults
from kafkalite.groups.placement import home_of
from kafkalite.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.find_coordinator import (
    Coordinator,
    FindCoordinatorRequest,
    FindCoordinatorResponse,
)

_GROUP, _TRANSACTION, _SHARE = 0, 1, 2


async def find_coordinator(
    context: Context, request: FindCoordinatorRequest
) -> FindCoordinatorResponse:
    services = context.services
    keys = request.coordinator_keys if context.version >= 4 else [request.key]
    if keys and request.key_type == _GROUP and OFFSETS_TOPIC not in services.cache.topics:
        await administer(services, [with_defaults(services, OFFSETS_TOPIC)], 0)
    found = [_find(context, request.key_type, key) for key in keys]
    if context.version >= 4:
        return FindCoordinatorResponse(coordinators=found)
    (only,) = found
    message = ErrorCode(only.error_code).description if only.error_code else None
    return FindCoordinatorResponse(0, only.error_code, message, only.node_id, only.host, only.port)


def _find(context: Context, key_type: int, key: str) -> Coordinator:
    cache = context.services.cache
    if key_type == _GROUP:
        home = home_of(cache, key)
        state = cache.partition(home) if home else None
        if state and (address := context.address_of(state.leader)):
            return Coordinator(key, state.leader, *address)
    elif key_type != _TRANSACTION and (key_type != _SHARE or context.version < 6):
        return Coordinator(key, -1, "", -1, ErrorCode.INVALID_REQUEST)
    return Coordinator(key, -1, "", -1, ErrorCode.COORDINATOR_NOT_AVAILABLE)
