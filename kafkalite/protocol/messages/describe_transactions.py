"""DescribeTransactions: what the coordinator knows of some transactional ids."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import STRING, array, int16, int32, int64, message, string
from kafkalite.protocol.messages.common import TopicPartitions


@message
class DescribeTransactionsRequest:
    transactional_ids: list[str] = array(STRING)


@message
class TransactionState:
    error_code: int = int16()
    transactional_id: str = string()
    transaction_state: str = string()
    transaction_timeout_ms: int = int32()
    transaction_start_time_ms: int = int64()
    producer_id: int = int64()
    producer_epoch: int = int16()
    topics: list[TopicPartitions] = array(TopicPartitions)


@message
class DescribeTransactionsResponse:
    throttle_time_ms: int = int32()
    transaction_states: list[TransactionState] = array(TransactionState)


DESCRIBE_TRANSACTIONS = Api(
    65,
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
    versions=range(1),
    flexible_since=0,
)
