"""A log's producers as of its high watermark, from its batches and from Kafka's snapshots.

Neither is enough. Producer state outlives the records, which only a snapshot shows. But the last
snapshot is of the log's end, which may yet be truncated, and it keeps one batch for each producer
where five may be sent again.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from kafkalite.broker.log.log import Storage
from kafkalite.broker.log.producers import ProducerState, WrittenBatch
from kafkalite.broker.takeover.kafka_files import SnapshotEntry, latest_snapshot


def committed_producers(
    storage: Storage,
    directory: str,
    *,
    replayed: Mapping[int, ProducerState],
    high_watermark: int,
    end_offset: int,
    wrote_later: Collection[int],
) -> dict[int, ProducerState]:
    """`replayed` is from the batches below the high watermark, and `wrote_later` from the rest."""
    disk, now_ms = storage.disk, storage.now_ms()
    _, earlier = latest_snapshot(disk, directory, high_watermark)
    states = {entry.producer_id: _state(entry, None, now_ms) for entry in earlier} | dict(replayed)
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
    state = ProducerState(
        entry.epoch,
        _last_batch(entry),
        now_ms,
        entry.timestamp,
        entry.transaction_start,
        replayed.marker_offset if replayed else -1,
        entry.coordinator_epoch,
    )
    if replayed and replayed.batches and replayed.batches[-1].next_offset == entry.last_offset + 1:
        return replace(state, batches=replayed.batches)
    return state


def _last_batch(entry: SnapshotEntry) -> tuple[WrittenBatch, ...]:
    if entry.last_offset < 0:
        return ()
    return (
        WrittenBatch(
            (entry.last_sequence - entry.offset_delta) % 2**31,
            entry.last_sequence,
            entry.last_offset - entry.offset_delta,
            entry.last_offset + 1,
            entry.timestamp,
        ),
    )
