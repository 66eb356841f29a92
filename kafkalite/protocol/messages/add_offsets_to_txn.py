"""AddOffsetsToTxn: make a group's partition of `__consumer_offsets` part of a transaction."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import int16, int32, int64, message, string


@message
class AddOffsetsToTxnRequest:
    transactional_id: str = string()
    producer_id: int = int64()
    producer_epoch: int = int16()
    group_id: str = string()


@message
class AddOffsetsToTxnResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()


ADD_OFFSETS_TO_TXN = Api(
    25, AddOffsetsToTxnRequest, AddOffsetsToTxnResponse, versions=range(5), flexible_since=3
)
