"""The tables of kl-transactions, whose columns are padded and also separated by tabs."""

from collections.abc import Iterable, Sequence

from kafkalite.client import ProducerInfo, TopicPartition, TransactionInfo
from kafkalite_cli.shared.output import commas


def listing(transactions: Iterable[TransactionInfo]) -> str:
    rows = [(each.id, each.coordinator, each.producer_id, each.state) for each in transactions]
    return _table("TransactionalId Coordinator ProducerId TransactionState", rows)


def description(info: TransactionInfo, now_ms: int) -> str:
    cells = {
        "CoordinatorId": info.coordinator,
        "TransactionalId": info.id,
        "ProducerId": info.producer_id,
        "ProducerEpoch": info.producer_epoch,
        "TransactionState": info.state,
        "TransactionTimeoutMs": round(info.timeout * 1000),
        "CurrentTransactionStartTimeMs": info.started_at,
        "TransactionDurationMs": None if info.started_at is None else now_ms - info.started_at,
        "TopicPartitions": commas(info.partitions),
    }
    return _table(" ".join(cells), [list(cells.values())])


def producers(known: Iterable[ProducerInfo]) -> str:
    headings = (
        "ProducerId ProducerEpoch LatestCoordinatorEpoch LastSequence LastTimestamp "
        "CurrentTransactionStartOffset"
    )
    return _table(headings, known)


def hanging(found: Iterable[tuple[TopicPartition, ProducerInfo]], now_ms: int) -> str:
    headings = (
        "Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp "
        "Duration(min)"
    )
    rows = [
        (
            *partition,
            producer.id,
            producer.epoch,
            producer.coordinator_epoch,
            producer.open_from,
            producer.last_timestamp,
            (now_ms - producer.last_timestamp) // 60_000,
        )
        for partition, producer in found
    ]
    return _table(headings, rows)


def _table(headings: str, rows: Iterable[Sequence[object]]) -> str:
    cells = [headings.split(), *(list(map(str, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("\t".join(map(str.ljust, row, widths)).rstrip() for row in cells)
