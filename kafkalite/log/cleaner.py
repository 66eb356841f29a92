"""Compaction: of the records that share a key, only the latest is kept.

A pass first maps each key in the dirty part of the log to its latest offset, then rewrites the
segments without the records that the map supersedes. Offsets never change; they only gain gaps.

An aborted transaction's records supersede nothing, and go at the first pass. A marker goes in
steps, each durable before the next: its transaction's last batch, then its entry among the log's
aborts, and `delete.retention.ms` later the marker itself. In any other order, readers would take
aborted records for committed ones, or the reverse.

This is Python work for every record. A thread would slow the loop more, so it runs on the loop and
gives way after each small slice. While it is keeping up it also rests then, since every replica
compacts at about the same time, and they may be sharing their cores.
"""

import hashlib
import math
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import trio

from kafkalite.log.log import Log
from kafkalite.log.segment import Batch, DamagedSegment, Segment
from kafkalite.log.swap import CLEANED_SUFFIX, swap_in
from kafkalite.protocol.batch import (
    LOG_APPEND_TIME,
    NO_PRODUCER_EPOCH,
    NO_PRODUCER_ID,
    NO_SEQUENCE,
    BatchHeader,
    read_header,
    set_max_timestamp,
)
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import Record, build_batch, read_records

T = TypeVar("T")

_BYTES_PER_KEY = 140  # in a dict, with its offset
_SLICE_RECORDS = 100  # a request may wait for a slice at each of its steps, on each broker
_REST = 0.001
_BYTES_PER_RECORD = 1024  # reading this much costs as much as decoding one record
_RECORDS_PER_BATCH = 8  # and handling a batch as much as decoding this many
_HUGE_BATCH_RECORDS = 10_000
_MAX_TIME_MS = 2**62 - 1  # the difference between any two times in a batch must fit in 64 bits


@dataclass(frozen=True, slots=True)
class CompactionPolicy:
    min_lag_ms: int
    max_lag_ms: int
    min_dirty_ratio: float
    delete_retention_ms: int
    buffer_bytes: int
    has_lagging_replica: bool = False  # which may hold a transaction's records, but not its marker
    hurry_at: float = -math.inf  # by trio's clock: from then on, no rests


class _Overtaken(Exception):
    """The log was truncated, trimmed or deleted during the pass, which is simply dropped."""


def cleanable_end(log: Log, policy: CompactionPolicy) -> int | None:
    """The offset up to which the log should be compacted now, if it should be."""
    now_ms = log.storage.now_ms()

    def is_overdue(segment: Segment) -> bool:
        return bool(segment.size) and now_ms - segment.oldest_time_ms() > policy.max_lag_ms

    if is_overdue(log.segments[-1]):
        log.roll()
    clean_bytes, dirty, end_offset = 0, [], 0
    for segment, following in zip(log.segments, log.segments[1:], strict=False):
        if following.base_offset <= log.compaction.cleaned_offset:
            clean_bytes += segment.size
        elif following.base_offset > log.stable_offset:
            break  # a record that may yet be truncated or aborted must not supersede another
        elif policy.min_lag_ms and now_ms - segment.newest_time_ms() < policy.min_lag_ms:
            break
        else:
            dirty.append(segment)
        end_offset = following.base_offset
    dirty_bytes = sum(segment.size for segment in dirty)
    tombstones_due_ms = log.compaction.tombstones_due_ms
    if (
        (dirty and dirty_bytes >= policy.min_dirty_ratio * (clean_bytes + dirty_bytes))
        or (dirty and is_overdue(dirty[0]))
        or (end_offset and tombstones_due_ms is not None and tombstones_due_ms <= now_ms)
    ):
        return end_offset
    return None


async def compact(log: Log, policy: CompactionPolicy, end_offset: int) -> None:
    """One pass. The log must just have been checkpointed, so that recovery never replays it."""
    try:
        await _Pass(log, policy).run(end_offset)
    except _Overtaken:
        return
    except DamagedSegment as error:
        log.note_damage(error)


class _Pass:
    def __init__(self, log: Log, policy: CompactionPolicy) -> None:
        self._log = log
        self._policy = policy
        self._generation = log.generation
        self._now_ms = log.storage.now_ms()
        self._latest: dict[bytes, int] = {}
        self._mapped_to = max(log.compaction.cleaned_offset, log.start_offset)
        self._next_horizon_ms = math.inf
        self._work = 0
        self._in_transaction: set[int] = set()  # producers with a batch since their last marker
        self._spent_aborts: set[int] = set()  # by their markers' offsets

    async def run(self, end_offset: int) -> None:
        log = self._log
        await self._map_keys([s for s in log.segments if s.base_offset < end_offset])
        limit = min(self._mapped_to, end_offset)
        for group in _groups(
            [s for s in log.segments if s.base_offset < limit], log.config.segment_bytes
        ):
            await self._rewrite(group)
        log.producers.aborts.forget(self._spent_aborts)
        log.compaction.cleaned_offset = limit
        horizon = self._next_horizon_ms
        log.compaction.tombstones_due_ms = None if horizon == math.inf else int(horizon)

    async def _map_keys(self, segments: list[Segment]) -> None:
        """Stops when the map is full. The next pass goes on from there."""
        room = self._policy.buffer_bytes // _BYTES_PER_KEY
        async with aclosing(self._batches(segments, self._mapped_to)) as batches:
            async for header, batch in batches:
                if not (header.is_control or self._log.producers.aborts.cover(header)):
                    for record in await _run(header, partial(read_records, batch)):
                        if record.key is not None:
                            self._latest[_fingerprint(record.key)] = record.offset
                self._mapped_to = header.next_offset
                if len(self._latest) >= room:
                    return

    async def _rewrite(self, group: list[Segment]) -> None:
        log, disk = self._log, self._log.storage.disk
        self._check_current(group[0])
        for segment in group:
            end_offset = segment.index.next_offset
            log.check_joins_next(segment, end_offset)
        cleaned = Segment.create(disk, log.directory, group[0].base_offset, CLEANED_SUFFIX)
        try:
            async with aclosing(self._batches(group, 0)) as batches:
                async for header, batch in batches:
                    kept = await self._clean(header, batch)
                    # From an empty batch, a new replica learns where a segment or epoch ends.
                    if not kept and (
                        header.next_offset == end_offset
                        or log.epochs.at(header.base_offset - 1) != header.leader_epoch
                    ):
                        kept = _placeholder(header)
                    self._check_current(group[0])
                    if kept:
                        cleaned.append([(read_header(kept), kept)])
            await disk.sync(cleaned.path)
            self._check_current(group[0])
            swap_in(disk, cleaned, group, end_offset)
        except (_Overtaken, OSError):
            if not log.is_closed:
                disk.remove(cleaned.path)
            raise
        log.replace_segments(group, cleaned)

    async def _clean(self, header: BatchHeader, batch: Buffer) -> Buffer | None:
        if header.base_offset >= self._mapped_to:
            return batch
        if header.is_control:
            return self._clean_marker(header, batch)
        producers, kept = self._log.producers, None
        if header.is_transactional:
            self._in_transaction.add(header.producer_id)
        if not producers.aborts.cover(header):
            kept = await _run(header, partial(self._filter, header, batch))
        if not kept and producers.wrote_last(header):  # a new replica needs its sequence
            return _rebuild(header, [], None)
        return kept

    def _clean_marker(self, header: BatchHeader, batch: Buffer) -> Buffer | None:
        producers = self._log.producers
        if header.producer_id in self._in_transaction:
            self._in_transaction.remove(header.producer_id)
            return batch
        if is_listed := producers.aborts.cover(header):
            self._spent_aborts.add(header.base_offset)
        if producers.wrote_last(header) or self._policy.has_lagging_replica:
            return batch
        horizon = self._horizon(header)
        if header.has_delete_horizon and horizon <= self._now_ms and not is_listed:
            return None
        self._next_horizon_ms = min(self._next_horizon_ms, horizon)
        return (
            batch if header.has_delete_horizon else _rebuild(header, read_records(batch), horizon)
        )

    def _horizon(self, header: BatchHeader) -> int:
        """A tombstone or marker is stamped once, and goes when readers have had time to see it
        (KIP-534). File times would be reset by every rewrite, and by a new replica.
        """
        if header.has_delete_horizon:
            return header.base_timestamp
        return min(self._now_ms + self._policy.delete_retention_ms, _MAX_TIME_MS)

    def _filter(self, header: BatchHeader, batch: Buffer) -> Buffer | None:
        horizon = self._horizon(header)
        keep_tombstones = not header.has_delete_horizon or self._now_ms < horizon
        kept = [
            record
            for record in read_records(batch)
            if record.key is not None
            and record.offset >= self._latest.get(_fingerprint(record.key), -1)
            and (record.value is not None or keep_tombstones)
        ]
        has_tombstones = any(record.value is None for record in kept)
        if has_tombstones:
            self._next_horizon_ms = min(self._next_horizon_ms, horizon)
        if not kept:
            return None
        if len(kept) == header.record_count and has_tombstones == header.has_delete_horizon:
            return batch
        return _rebuild(header, kept, horizon if has_tombstones else None)

    async def _batches(self, segments: list[Segment], offset: int) -> AsyncGenerator[Batch, None]:
        for segment in segments:
            self._check_current(segment)
            for header, batch in segment.batches(
                segment.index.position_before_offset(offset), offset
            ):
                yield header, batch
                self._work += (
                    _RECORDS_PER_BATCH + header.record_count + header.size // _BYTES_PER_RECORD
                )
                if self._work >= _SLICE_RECORDS:
                    self._work = 0
                    await trio.sleep(_REST if trio.current_time() < self._policy.hurry_at else 0)
                self._check_current(segment)

    def _check_current(self, segment: Segment) -> None:
        log = self._log
        if log.generation != self._generation or segment.base_offset < log.segments[0].base_offset:
            raise _Overtaken


async def _run(header: BatchHeader, work: Callable[[], T]) -> T:
    """One batch cannot be sliced, so for a huge one a thread is the lesser evil."""
    if header.record_count > _HUGE_BATCH_RECORDS:
        return await trio.to_thread.run_sync(work)
    return work()


def _fingerprint(key: bytes) -> bytes:
    return key if len(key) < 16 else hashlib.blake2b(key, digest_size=16).digest()


def _groups(segments: list[Segment], max_bytes: int) -> Iterator[list[Segment]]:
    """Neighbours that earlier passes have shrunk are merged."""
    group: list[Segment] = []
    size = 0
    for segment in segments:
        if group and size + segment.size > max_bytes:
            yield group
            group, size = [], 0
        group.append(segment)
        size += segment.size
    if group:
        yield group


def _placeholder(header: BatchHeader) -> bytearray:
    """It names no producer, so that it opens no transaction whose marker would have to stay."""
    nobody = header._replace(
        attributes=header.attributes & LOG_APPEND_TIME,
        producer_id=NO_PRODUCER_ID,
        producer_epoch=NO_PRODUCER_EPOCH,
        base_sequence=NO_SEQUENCE,
    )
    return _rebuild(nobody, [], None)


def _rebuild(header: BatchHeader, records: list[Record], delete_horizon: int | None) -> bytearray:
    if any(abs(record.timestamp) > _MAX_TIME_MS for record in records):
        records = [
            record._replace(timestamp=max(-_MAX_TIME_MS, min(record.timestamp, _MAX_TIME_MS)))
            for record in records
        ]
    batch = build_batch(
        records,
        header.compression if records else Compression.NONE,
        producer_id=header.producer_id,
        producer_epoch=header.producer_epoch,
        base_sequence=header.base_sequence,
        is_transactional=header.is_transactional,
        is_control=header.is_control,
        leader_epoch=header.leader_epoch,
        base_offset=header.base_offset,
        last_offset=header.last_offset,
        delete_horizon=delete_horizon,
    )
    if header.has_log_append_time or not records:
        set_max_timestamp(batch, header.max_timestamp, log_append_time=header.has_log_append_time)
    return batch
