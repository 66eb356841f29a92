"""Reading a compacted log into the last record of each key, without holding the broker up."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import trio

from kafkalite.broker.coordination.pending import PendingValues
from kafkalite.broker.coordination.records import NewerRecord
from kafkalite.broker.log.log import Log
from kafkalite.protocol.errors import ApiError, ErrorCode, MalformedMessage
from kafkalite.protocol.markers import read_marker
from kafkalite.protocol.records import Record, read_records

logger = logging.getLogger(__name__)

T = TypeVar("T")

# About a millisecond's work. A count, because a slice cut by the clock would not replay exactly.
SLICE_RECORDS = 200


@dataclass
class CompactedView:
    """Most records are overwritten by later ones, so only these are worth decoding."""

    latest: dict[bytes, Record] = field(default_factory=dict)
    pending: PendingValues[bytes, Record] = field(default_factory=PendingValues)

    def put(self, key: bytes, record: Record) -> None:
        if record.value is None:
            self.latest.pop(key, None)
        else:
            self.latest[key] = record


async def read_compacted(log: Log, canonical: Callable[[bytes], bytes] = bytes) -> CompactedView:
    """Raises `OSError` or `ApiError` if the log is damaged. It must not change meanwhile, except
    by compaction.
    """
    view, offset = CompactedView(), log.start_offset
    while offset < log.end_offset:
        offset = _read_slice(log, offset, view, canonical)
        await trio.lowlevel.checkpoint()
    return view


def _read_slice(
    log: Log, offset: int, view: CompactedView, canonical: Callable[[bytes], bytes]
) -> int:
    """Returns where to go on. The cleaner may replace segments between slices."""
    work = 0
    for header, batch in log.batches(offset):
        if not header.is_control:
            for record in read_records(batch):
                key = canonical(record.key or b"")
                if header.is_transactional:
                    view.pending.add(header.producer_id, key, record)
                else:
                    view.pending.supersede(key)
                    view.put(key, record)
        elif marker := read_marker(batch):
            for key, record in view.pending.end(marker.producer_id, marker.is_commit):
                view.put(key, record)
        work += header.record_count + 1
        if work >= SLICE_RECORDS:
            return header.next_offset
    return log.end_offset


async def restore_each(log: Log, items: Iterable[T], restore: Callable[[T], None]) -> None:
    """`restore` raises `MalformedMessage` for a kind of record that some later Kafka wrote.

    Those are skipped, as in Kafka. To skip a newer value would lose an offset or a transaction.
    """
    unreadable = 0
    for count, item in enumerate(items, 1):
        try:
            restore(item)
        except NewerRecord as error:
            raise ApiError(ErrorCode.UNSUPPORTED_VERSION, f"{error}. Upgrade kafkalite.") from None
        except MalformedMessage:
            unreadable += 1
        if not count % SLICE_RECORDS:
            await trio.lowlevel.checkpoint()
    if unreadable:
        logger.warning("Skipped %d records of an unknown kind in %s", unreadable, log.directory)
