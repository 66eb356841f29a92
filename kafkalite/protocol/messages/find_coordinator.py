"""FindCoordinator: the broker in charge of a group or transactional id; of many, from version 4."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, int8, int16, int32, message, string

# The types of key. Share groups are Kafka 4's, and are known from version 6.
GROUP_KEY, TRANSACTION_KEY, SHARE_KEY = range(3)


@message
class FindCoordinatorRequest:
    key: str = string(until=3)
    key_type: int = int8(since=1)
    coordinator_keys: list[str] = array(STRING, since=4)


@message
class Coordinator:
    key: str = string()
    node_id: int = int32()
    host: str = string()
    port: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)


@message
class FindCoordinatorResponse:
    throttle_time_ms: int = int32(since=1)
    error_code: int = int16(until=3)
    error_message: str | None = string(None, since=1, until=3)
    node_id: int = int32(until=3)
    host: str = string(until=3)
    port: int = int32(until=3)
    coordinators: list[Coordinator] = array(Coordinator, since=4)


FIND_COORDINATOR = Api(
    10, FindCoordinatorRequest, FindCoordinatorResponse, versions=range(7), flexible_since=3
)
