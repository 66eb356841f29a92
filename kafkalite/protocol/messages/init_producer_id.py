"""InitProducerId: the id and epoch under which an idempotent producer numbers its batches."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import int16, int32, int64, message, string


@message
class InitProducerIdRequest:
    transactional_id: str | None = string(None)
    transaction_timeout_ms: int = int32()
    producer_id: int = int64(-1, since=3)
    producer_epoch: int = int16(-1, since=3)


@message
class InitProducerIdResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    producer_id: int = int64(-1)
    producer_epoch: int = int16()


INIT_PRODUCER_ID = Api(
    22, InitProducerIdRequest, InitProducerIdResponse, versions=range(6), flexible_since=2
)
