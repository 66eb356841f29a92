"""WriteTxnMarkers: end a transaction in some partitions. Operators abort a hanging one with it."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT32, array, boolean, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicErrors


@message
class WritableTxnMarkerTopic:
    name: str = string()
    partition_indexes: list[int] = array(INT32)


@message
class WritableTxnMarker:
    producer_id: int = int64()
    producer_epoch: int = int16()
    transaction_result: bool = boolean()  # true: commit
    topics: list[WritableTxnMarkerTopic] = array(WritableTxnMarkerTopic)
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
