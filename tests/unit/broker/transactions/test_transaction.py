"""The state machine alone. tests/sim has the coordinator, its log and its markers."""

import pytest

from kafkalite.broker.transactions import transaction
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch, State, Transaction
from kafkalite.protocol.errors import ApiError
from kafkalite.protocol.errors import ErrorCode as E

PRODUCER = ProducerIdAndEpoch(1, 4)
TIMEOUT_MS, NOW_MS = 1000, 20
SAME = "the same object, so nothing is written"


def in_state(state):
    return Transaction(PRODUCER, TIMEOUT_MS, 9, state, started_ms=5)


def outcome(event, current, *arguments):
    try:
        txn = event(current, *arguments, NOW_MS)
    except ApiError as error:
        return error.code
    return SAME if txn is current else txn.state


@pytest.mark.parametrize(
    ("state", "on_commit", "on_abort"),
    [
        (State.EMPTY, E.INVALID_TXN_STATE, E.INVALID_TXN_STATE),
        (State.ONGOING, State.PREPARE_COMMIT, State.PREPARE_ABORT),
        (State.PREPARE_COMMIT, E.CONCURRENT_TRANSACTIONS, E.INVALID_TXN_STATE),
        (State.PREPARE_ABORT, E.INVALID_TXN_STATE, E.CONCURRENT_TRANSACTIONS),
        (State.COMPLETE_COMMIT, SAME, E.INVALID_TXN_STATE),
        (State.COMPLETE_ABORT, E.INVALID_TXN_STATE, SAME),
    ],
)
def test_an_end_may_be_repeated_but_never_reversed(state, on_commit, on_abort):
    assert outcome(transaction.end, in_state(state), PRODUCER, True) == on_commit
    assert outcome(transaction.end, in_state(state), PRODUCER, False) == on_abort


@pytest.mark.parametrize(
    ("producer", "error"),
    [
        (ProducerIdAndEpoch(2, 4), E.INVALID_PRODUCER_ID_MAPPING),
        (ProducerIdAndEpoch(1, 3), E.PRODUCER_FENCED),
        (ProducerIdAndEpoch(1, 5), E.PRODUCER_FENCED),
    ],
)
def test_only_the_present_producer_changes_a_transaction(producer, error):
    current = in_state(State.ONGOING)
    assert outcome(transaction.add_partitions, current, producer, [("t", 0)]) == error
    assert outcome(transaction.end, current, producer, True) == error


def test_the_timeout_counts_from_the_first_partition():
    first = transaction.add_partitions(in_state(State.EMPTY), PRODUCER, [("t", 0)], 100)
    second = transaction.add_partitions(first, PRODUCER, [("t", 1)], 900)
    assert not second.has_timed_out(100 + TIMEOUT_MS)
    assert second.has_timed_out(101 + TIMEOUT_MS)


def test_a_new_epoch_keeps_the_start_of_the_last_transaction():
    """Kafka goes on reporting it."""
    last = in_state(State.COMPLETE_COMMIT)
    assert transaction.init(last, None, TIMEOUT_MS, None, NOW_MS).started_ms == 5
