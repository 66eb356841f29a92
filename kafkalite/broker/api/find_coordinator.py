"""FindCoordinator: an id's coordinator is the leader of its partition of an internal topic."""

from kafkalite.broker.api.context import Context, Services
from kafkalite.broker.api.forwarding import administer
from kafkalite.broker.api.topics import with_defaults
from kafkalite.broker.coordination.placement import coordinator_of
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.find_coordinator import (
    GROUP_KEY,
    SHARE_KEY,
    TRANSACTION_KEY,
    Coordinator,
    FindCoordinatorRequest,
    FindCoordinatorResponse,
)

_TOPICS = {GROUP_KEY: OFFSETS_TOPIC, TRANSACTION_KEY: TRANSACTIONS_TOPIC}


async def find_coordinator(
    context: Context, request: FindCoordinatorRequest
) -> FindCoordinatorResponse:
    await context.services.lost_peers.wait_for_news()
    keys = request.coordinator_keys if context.version >= 4 else [request.key]
    if keys and request.key_type in _TOPICS:
        await ensure_topic(context.services, _TOPICS[request.key_type])
    found = []
    for key in keys:
        await context.pacer.share()
        found.append(entry := _find(context, request.key_type, key))
        entry.error_message = ErrorCode(entry.error_code).description if entry.error_code else None
    if context.version >= 4:
        return FindCoordinatorResponse(coordinators=found)
    (only,) = found
    return FindCoordinatorResponse(
        0, only.error_code, only.error_message, only.node_id, only.host, only.port
    )


async def ensure_topic(services: Services, name: str) -> None:
    if name not in services.cache.topics:
        await administer(services, [with_defaults(services, name)], 0)


def _find(context: Context, key_type: int, key: str) -> Coordinator:
    if key_type in _TOPICS:
        broker_id = coordinator_of(context.services.cache, _TOPICS[key_type], key)
        if address := context.address_of(broker_id):
            return Coordinator(key, broker_id, *address)
    elif key_type != SHARE_KEY or context.version < 6:
        return Coordinator(key, -1, "", -1, ErrorCode.INVALID_REQUEST)
    return Coordinator(key, -1, "", -1, ErrorCode.COORDINATOR_NOT_AVAILABLE)
