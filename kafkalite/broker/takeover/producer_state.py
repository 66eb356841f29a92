"""A log's producers as of its high watermark, from its batches and from Kafka's snapshots.

Neither is enough. Producer state outlives the records, which only a snapshot shows. But the last
snapshot is of the log's end, which may yet be truncated, and it keeps one batch for each producer
where five may be sent again.
"""

from kafkalite.broker.log.log import Storage
from kafkalite.broker.log.producers import Producers, ProducerState, WrittenBatch
from kafkalite.broker.takeover.kafka_files import SnapshotEntry, latest_snapshot


def committed_producers(
    storage: Storage, directory: str, producers: Producers, high_watermark: int, end_offset: int
) -> dict[int, ProducerState]:
    """`producers` has seen every batch, and has been committed up to the high watermark."""
    disk, now_ms = storage.disk, storage.now_ms()
    replayed = producers.committed()
    wrote_later = {id_ for id_, state in producers.states.items() if state is not replayed.get(id_)}
    _, earlier = latest_snapshot(disk, directory, high_watermark)
    states = {entry.producer_id: _state(entry, None, now_ms) for entry in earlier} | replayed
    offset, final = latest_snapshot(disk, directory, end_offset)
    if offset < end_offset:
        return states
    # Kafka has let the rest expire.
    return {id_: states[id_] for id_ in wrote_later if id_ in states} | {
        entry.producer_id: _state(entry, replayed.get(entry.producer_id), now_ms)
        for entry in final
        if entry.producer_id not in wrote_later
    }


def _state(entry: SnapshotEntry, replayed: ProducerState | None, now_ms: int) -> ProducerState:
    batches = replayed.batches if replayed else ()
    if not batches or batches[-1].next_offset != entry.last_offset + 1:
        batches = (_last_batch(entry),) if entry.last_offset >= 0 else ()
    return ProducerState(
        entry.epoch,
        batches,
        now_ms,
        entry.timestamp,
        entry.transaction_start,
        replayed.marker_offset if replayed else -1,
        entry.coordinator_epoch,
    )


def _last_batch(entry: SnapshotEntry) -> WrittenBatch:
    return WrittenBatch(
        (entry.last_sequence - entry.offset_delta) % 2**31,
        entry.last_sequence,
        entry.last_offset - entry.offset_delta,
        entry.last_offset + 1,
        entry.timestamp,
    )
