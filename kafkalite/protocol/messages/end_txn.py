"""EndTxn: commit or abort a producer's open transaction."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import boolean, int16, int32, int64, message, string


@message
class EndTxnRequest:
    transactional_id: str = string()
    producer_id: int = int64()
    producer_epoch: int = int16()
    committed: bool = boolean()


@message
class EndTxnResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()


END_TXN = Api(26, EndTxnRequest, EndTxnResponse, versions=range(5), flexible_since=3)
