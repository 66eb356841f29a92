"""Naming the new leader along with a leadership error saves the client a round trip (KIP-951)."""

from kafkalite.broker.api.context import Context
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.common import LeaderIdAndEpoch, NodeEndpoint

_LEADER_MOVED = (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.FENCED_LEADER_EPOCH)


def leader_hint(
    context: Context, key: PartitionKey, code: int, endpoints: list[NodeEndpoint]
) -> LeaderIdAndEpoch:
    """Also adds the leader's address to the response's `endpoints`."""
    cache = context.services.cache
    state = cache.partition(key) if code in _LEADER_MOVED else None
    if not (state and (address := context.address_of(state.leader))):
        return LeaderIdAndEpoch()
    if all(endpoint.node_id != state.leader for endpoint in endpoints):
        endpoints.append(NodeEndpoint(state.leader, *address, cache.brokers[state.leader].rack))
    return LeaderIdAndEpoch(state.leader, state.leader_epoch)
