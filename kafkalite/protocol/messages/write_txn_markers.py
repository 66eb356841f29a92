"""WriteTxnMarkers: end a transaction in some partitions. Operators abort a hanging one with it."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, int16, int32, int64, message
from kafkalite.protocol.messages.common import TopicErrors, TopicIndexes


@message
class WritableTxnMarker:
    producer_id: int = int64()
    producer_epoch: int = int16()
    transaction_result: bool = boolean()  # true: commit
    topics: list[TopicIndexes] = array(TopicIndexes)
    coordinator_epoch: int = int32()


@message
class WriteTxnMarkersRequest:
    markers: list[WritableTxnMarker] = array(WritableTxnMarker)


@message
class WritableTxnMarkerResult:
    producer_id: int = int64()
    topics: list[TopicErrors] = array(TopicErrors)


@message
class WriteTxnMarkersResponse:
    markers: list[WritableTxnMarkerResult] = array(WritableTxnMarkerResult)


WRITE_TXN_MARKERS = Api(
    27, WriteTxnMarkersRequest, WriteTxnMarkersResponse, versions=range(2), flexible_since=1
)
