"""FindCoordinator: an id's coordinator is the leader of its partition of an internal topic."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.create_topics import ensure_topic
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerItem, Whole, explained
from kafkalite.broker.coordination.placement import coordinator_of
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.find_coordinator import (
    FIND_COORDINATOR,
    GROUP_KEY,
    SHARE_KEY,
    TRANSACTION_KEY,
    Coordinator,
    FindCoordinatorRequest,
    FindCoordinatorResponse,
)

_TOPICS = {GROUP_KEY: OFFSETS_TOPIC, TRANSACTION_KEY: TRANSACTIONS_TOPIC}
_RESOURCES = {GROUP_KEY: Resource.GROUP, TRANSACTION_KEY: Resource.TRANSACTIONAL_ID}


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
        found.append(_find(context, request.key_type, key))
    if context.version >= 4:
        return FindCoordinatorResponse(coordinators=found)
    (only,) = found
    return FindCoordinatorResponse(
        0, only.error_code, only.error_message, only.node_id, only.host, only.port
    )


def _find(context: Context, key_type: int, key: str) -> Coordinator:
    if key_type in _TOPICS:
        broker_id = coordinator_of(context.services.cache, _TOPICS[key_type], key)
        if address := context.address_of(broker_id):
            return Coordinator(key, broker_id, *address)
    elif key_type != SHARE_KEY or context.version < 6:
        return _refused(key, ErrorCode.INVALID_REQUEST)
    return _refused(key, ErrorCode.COORDINATOR_NOT_AVAILABLE)


async def _guard(
    call: Call[FindCoordinatorRequest, FindCoordinatorResponse],
) -> FindCoordinatorResponse:
    def verdict(key: str) -> int:
        if resource := _RESOURCES.get(call.request.key_type):
            return call.denial(Operation.DESCRIBE, resource, key)
        if call.request.key_type == SHARE_KEY and call.context.version >= 6:
            return call.denial(Operation.CLUSTER_ACTION, Resource.CLUSTER)
        return 0  # the handler refuses any other type

    if call.context.version >= 4:
        return await call.per_item(_PER_KEY, verdict)
    return await call.unless(verdict(call.request.key))


def _refuse(
    context: Context, request: FindCoordinatorRequest, code: int
) -> FindCoordinatorResponse:
    if context.version >= 4:
        return _PER_KEY.refuse(context, request, code)
    return explained(FindCoordinatorResponse(0, code, None, -1, "", -1))


def _refused(key: str, code: int) -> Coordinator:
    return explained(Coordinator(key, -1, "", -1, code))


_PER_KEY = PerItem(
    FIND_COORDINATOR,
    _refused,
    items=lambda request: request.coordinator_keys,
    results=lambda response: response.coordinators,
)
HANDLER = Handler(FIND_COORDINATOR, find_coordinator, _guard, Whole(_refuse))
