"""ListTransactions: the transactional ids that one broker coordinates."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import INT64, STRING, array, int16, int32, int64, message, string


@message
class ListTransactionsRequest:
    state_filters: list[str] = array(STRING)
    producer_id_filters: list[int] = array(INT64)
    duration_filter: int = int64(-1, since=1)  # only those that began more than so many ms ago


@message
class TransactionState:
    transactional_id: str = string()
    producer_id: int = int64()
    transaction_state: str = string()


@message
class ListTransactionsResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    unknown_state_filters: list[str] = array(STRING)
    transaction_states: list[TransactionState] = array(TransactionState)


LIST_TRANSACTIONS = Api(
    66, ListTransactionsRequest, ListTransactionsResponse, versions=range(2), flexible_since=0
)
