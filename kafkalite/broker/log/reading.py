"""Reading for consumers, who must be spared the empty batches that compaction leaves.

Replicas need those. But given nothing else, KafkaJS stops, kafka-go goes back to offset 1 and
librdkafka reports errors, and kafka-go also fails on two in a row. So a consumer is sent one only
where it ends what can be read, since its position could not reach that end otherwise.
"""

from kafkalite.broker.log.log import Log
from kafkalite.protocol.batch import split_batches
from kafkalite.protocol.parts import Buffer

_SKIP_BYTES = 64 * 1024  # read at a time while there are only empty batches


def has_records(log: Log, offset: int, end_offset: int) -> bool:
    """Whether there is more than empty batches between the two offsets."""
    if offset >= end_offset:
        return False
    if not log.may_have_empty_batches_at(offset):
        return True
    for header in log.headers(offset):
        if header.base_offset >= end_offset:
            break
        if header.record_count:
            return True
    return False


def read_for_consumer(
    log: Log, offset: int, end_offset: int, max_bytes: int, *, at_least_one: bool
) -> Buffer:
    if log.may_have_empty_batches_at(offset):
        return b"".join(_without_empty_batches(log, offset, end_offset, max_bytes, at_least_one))
    parts = log.read(offset, end_offset, max_bytes, at_least_one=at_least_one)
    return parts[0] if len(parts) == 1 else b"".join(parts)


def _without_empty_batches(
    log: Log, offset: int, end_offset: int, room: int, at_least_one: bool
) -> list[Buffer]:
    """It goes on into later segments, as compaction may have left next to nothing in this one."""
    kept: list[Buffer] = []
    size = room
    while offset < end_offset:
        try:
            parts = log.read(offset, end_offset, size, at_least_one=at_least_one and not kept)
        except OSError:
            if kept:
                break  # what lies before the damage can still be served
            raise
        if not parts:
            break
        for part in parts:
            for header, batch in split_batches(part):
                offset = header.next_offset
                if header.record_count or offset == end_offset:
                    room -= header.size
                    if room < 0 and (kept or not at_least_one):
                        return kept
                    kept.append(batch)
        size = room if kept else max(room, _SKIP_BYTES)
    return kept
