"""One replica of one partition: an append-only sequence of record batches, in segments.

    start_offset <= stable_offset <= high_watermark <= end_offset

Everything below the high watermark is committed. What lies above it may yet be truncated. Below the
stable offset, every transaction has also been decided.
"""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field

from kafkalite.broker.log import state_file
from kafkalite.broker.log.aborted_transactions import AbortedTransaction
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.epochs import LeaderEpochs
from kafkalite.broker.log.health import Health
from kafkalite.broker.log.offset_gaps import with_gaps_confirmed
from kafkalite.broker.log.producers import Producers
from kafkalite.broker.log.recovery import CHECKPOINT_FILE, Checkpoint, Recovered, recover
from kafkalite.broker.log.segment import Batch, DamagedSegment, Segment
from kafkalite.broker.log.swap import CLEANED_SUFFIX
from kafkalite.broker.log.tail import Tail, TailCache, read_tail
from kafkalite.protocol.batch import (
    NO_LEADER_EPOCH,
    NO_TIMESTAMP,
    BatchHeader,
    read_header,
    split_batches,
    stamp,
)
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.parts import Buffer
from kafkalite.protocol.records import Record, read_records

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LogConfig:
    segment_bytes: int = 1024**3
    segment_ms: int = 7 * 24 * 3600 * 1000


@dataclass
class Storage:
    """What the logs in one data directory share."""

    disk: Disk
    now_ms: Callable[[], int]
    health: Health
    tail_cache: TailCache = field(default_factory=TailCache)
    # The logs whose start offset has moved, until a checkpoint has made that durable.
    trimmed: dict["Log", None] = field(default_factory=dict)
    # The logs whose high watermark has moved since it was saved. The idle ones then cost nothing.
    moved: dict["Log", None] = field(default_factory=dict)
    appends: int = 0  # so that work in the background can tell whether it is in anyone's way


class Log:
    def __init__(
        self,
        storage: Storage,
        directory: str,
        *,
        after_power_loss: bool = False,
        has_bare_gaps: bool = False,
    ) -> None:
        self.storage = storage
        self.directory = directory
        self.config = LogConfig()
        # Changes whenever stored bytes are taken back, which voids a sync that is under way.
        self.generation = 0
        self.is_closed = False
        self._tail: Tail = {}
        self._staged: list[Batch] = []
        self.damage: DamagedSegment | None = None
        disk, now_ms = storage.disk, storage.now_ms()
        recovered = recover(
            disk, directory, now_ms, after_power_loss=after_power_loss, has_bare_gaps=has_bare_gaps
        )
        self.lost_data = recovered.lost_data
        self._adopt(recovered)
        self.advance_high_watermark(recovered.gap_end)
        if recovered.damage:
            self.note_damage(recovered.damage)

    def _adopt(self, recovered: Recovered) -> None:
        checkpoint = recovered.checkpoint
        self.segments = recovered.segments
        self.epochs: LeaderEpochs = recovered.epochs
        self.producers: Producers = recovered.producers
        self.compaction = checkpoint.compaction
        self._saved_compaction = copy(self.compaction)
        self.cleaning_wanted_to = 0  # by a leader whose tombstones wait for this replica
        self.start_offset = checkpoint.start_offset
        self.high_watermark = self.synced_offset = checkpoint.offset
        self.end_offset = self.segments[-1].index.next_offset
        self.checkpointed = checkpoint.start_offset, checkpoint.offset
        self._active_since_ms: int | None = None
        self.storage.moved[self] = None

    @property
    def last_epoch(self) -> int:
        """The leader epoch of the last batch."""
        return self.epochs.at(self.end_offset - 1) if self.end_offset else NO_LEADER_EPOCH

    @property
    def stable_offset(self) -> int:
        """Kafka's last stable offset (LSO). `read_committed` consumers read only below it."""
        return max(self.producers.stable_offset(self.high_watermark), self.start_offset)

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)

    @property
    def is_checkpointed(self) -> bool:
        return (
            self.checkpointed == (self.start_offset, self.high_watermark)
            and self._saved_compaction == self.compaction
        )

    # Writing

    def begin_epoch(self, leader_epoch: int) -> None:
        """For a new leader. After an unclean election, it may reuse offsets that were compacted."""
        self.epochs.begin(leader_epoch, self.end_offset)
        if self.compaction.min_cleaned_offset > self.end_offset:
            self.compaction.min_cleaned_offset = self.end_offset

    def stage(self, batch: memoryview, leader_epoch: int) -> BatchHeader:
        """Give a validated batch the next offsets, in place. It lies beyond `end_offset`, where no
        reader looks, until `write_staged`. That must come before anything else changes the log.
        """
        if error := self.storage.health.write_error:
            raise OSError(*error.args)
        staged = self._staged
        stamp(batch, staged[-1][0].next_offset if staged else self.end_offset, leader_epoch)
        header = read_header(batch)
        staged.append((header, batch))
        if header.producer_id >= 0:  # now, since its producer's next batch is checked against it
            self.producers.record(header, batch, self.storage.now_ms())
        return header

    def write_staged(self) -> None:
        """If this fails, the batches from `end_offset` on are forgotten, as if never staged."""
        staged, self._staged = self._staged, []
        try:
            for run in self._runs(staged):
                self._write(run)
                self.storage.tail_cache.add(self._tail, run)
        except OSError:
            self.producers.truncate(self.end_offset)
            raise

    def append_as_follower(self, batches: Sequence[Batch]) -> None:
        first = batches[0][0]
        if first.base_offset < self.end_offset:
            if self.start_offset < self.end_offset:
                raise ApiError(ErrorCode.CORRUPT_MESSAGE, "the leader's batch overlaps our log")
            # The leader's log starts inside this batch, and ours was emptied to start there too.
            self.reset(first.base_offset)
        now_ms = self.storage.now_ms()
        for run in self._runs(with_gaps_confirmed(batches, self.end_offset, self.last_epoch)):
            self._write(run)
            for header, batch in run:
                if header.producer_id >= 0:
                    self.producers.record(header, batch, now_ms)

    def _runs(self, batches: Iterable[Batch]) -> Iterator[list[Batch]]:
        """Cut them where a segment may have to end. Each run must be written before the next."""
        run: list[Batch] = []
        room = latest_ms = 0
        for batch in batches:
            header = batch[0]
            room -= header.size
            if run and (room < 0 or header.max_timestamp > latest_ms):
                yield run
                run = []
            if not run:
                room, latest_ms = self._make_room(header)
            run.append(batch)
        if run:
            yield run

    def _make_room(self, header: BatchHeader) -> tuple[int, int]:
        """Roll if this batch needs it. Returns the bytes and the time that may then follow it."""
        if error := self.storage.health.write_error:
            raise OSError(*error.args)
        active, config = self.segments[-1], self.config
        time_ms = header.max_timestamp if header.max_timestamp >= 0 else self.storage.now_ms()
        room = config.segment_bytes - active.size - header.size
        try:
            if active.size and room >= 0:
                if self._active_since_ms is None:
                    self._active_since_ms = active.oldest_time_ms()
                if time_ms - self._active_since_ms <= config.segment_ms:
                    return room, self._active_since_ms + config.segment_ms
            self.roll()
        except OSError as error:
            self._note_write_error(error)
            raise
        # Noted now, or the next append would have to read it back.
        self._active_since_ms = time_ms if header.max_timestamp >= 0 else None
        return config.segment_bytes - header.size, time_ms + config.segment_ms

    def _write(self, run: list[Batch]) -> None:
        try:
            self.segments[-1].append(run)
        except OSError as error:
            self._note_write_error(error)
            raise
        # Derived state changes only after the write has succeeded.
        epoch = None
        for header, _ in run:
            if header.leader_epoch != epoch:
                epoch = header.leader_epoch
                self.epochs.begin(epoch, header.base_offset)
        self.end_offset = run[-1][0].next_offset
        self.storage.appends += 1

    def _note_write_error(self, error: OSError) -> None:
        if isinstance(error, DamagedSegment):
            self.note_damage(error)
        else:
            self.storage.health.write_failed(error)

    def roll(self) -> None:
        if self.segments[-1].size:
            self.segments.append(Segment.create(self.storage.disk, self.directory, self.end_offset))
            self._active_since_ms = None

    def advance_high_watermark(self, offset: int) -> None:
        offset = min(offset, self.end_offset)
        if offset > self.high_watermark:
            self.high_watermark = offset
            self.producers.commit(offset)
            self.storage.moved[self] = None

    def advance_start_offset(self, offset: int) -> None:
        """Hide the records before `offset`. Their segments go after the next checkpoint."""
        if offset > self.start_offset < self.high_watermark:
            self.start_offset = min(offset, self.high_watermark)
            self.storage.trimmed[self] = None

    def replace_segments(self, replaced: list[Segment], cleaned: Segment) -> None:
        first = self.segments.index(replaced[0])
        self.segments[first : first + len(replaced)] = [cleaned]
        self._tail = {}

    # Truncating

    def truncate(self, offset: int) -> None:
        """Drop the batch that holds `offset`, and all after it."""
        if offset < self.start_offset:
            self.reset(offset)
            return
        if offset < self.end_offset:
            self._forget_stored_bytes()
            if offset < self.high_watermark:
                self._truncate_committed(offset)
                return
            self._cut(offset)
        self.epochs.truncate(self.end_offset)
        self.producers.truncate(self.end_offset)
        self.synced_offset = min(self.synced_offset, self.end_offset)

    def _cut(self, offset: int) -> None:
        while self.segments[-1].base_offset > offset:
            self.segments.pop().delete()
        self.segments[-1].truncate(offset)
        self.end_offset = self.segments[-1].index.next_offset

    def _truncate_committed(self, offset: int) -> None:
        """Only an unclean election leads here. The checkpoint is void, so rebuild from the log."""
        start_offset = self.start_offset
        self._discard_checkpoint()
        self._cut(offset)
        self._adopt(recover(self.storage.disk, self.directory, self.storage.now_ms()))
        self.advance_high_watermark(offset)
        self.advance_start_offset(start_offset)

    def reset(self, offset: int) -> None:
        """Drop everything, and go on from `offset`."""
        disk = self.storage.disk
        # The new segment is made first, as only that can fail for want of space.
        empty = Segment.create(disk, self.directory, offset, CLEANED_SUFFIX)
        self._forget_stored_bytes()
        self._discard_checkpoint()
        for segment in reversed(self.segments):
            segment.delete()
        disk.rename(empty.path, Segment(disk, self.directory, offset).path)
        self._adopt(recover(disk, self.directory, self.storage.now_ms()))

    def close(self) -> None:
        self.is_closed = True
        self._forget_stored_bytes()

    def _forget_stored_bytes(self) -> None:
        self.generation += 1
        self._tail = {}
        self._active_since_ms = None

    def _discard_checkpoint(self) -> None:
        self.storage.disk.remove(f"{self.directory}/{CHECKPOINT_FILE}")
        self.storage.disk.sync_now(self.directory)

    def encode_checkpoint(self) -> bytes:
        start, end = self.start_offset, self.high_watermark
        epochs = self.epochs.between(start, end)
        producers, aborts = self.producers.committed(), self.producers.aborts
        self._saved_compaction = copy(self.compaction)
        aborts.forget_before(self.segments[0].base_offset)
        marker = self.producers.last_marker_offset
        return state_file.encode(
            Checkpoint(start, end, epochs, producers, self.compaction, aborts.before(end), marker)
        )

    # Reading

    def segments_from(self, offset: int) -> list[Segment]:
        first = bisect_right(self.segments, offset, key=lambda segment: segment.base_offset) - 1
        return self.segments[max(first, 0) :]

    def read(
        self, offset: int, end_offset: int, max_bytes: int, *, at_least_one: bool = True
    ) -> Sequence[Buffer]:
        """Batches from the one that holds `offset`, up to `end_offset` and about `max_bytes`."""
        if offset >= end_offset:
            return ()
        if offset in self._tail:
            return read_tail(self._tail, offset, end_offset, max_bytes, at_least_one)
        with self._watching_for_damage():
            segment = self.segments_from(offset)[0]
            self.check_joins_next(segment, segment.index.next_offset)
            if not (region := segment.region(offset, end_offset, max_bytes, at_least_one)):
                return ()
            return [segment.read_verified(region, self.epochs)]

    def file_range(self, offset: int, max_bytes: int) -> tuple[Segment, range] | None:
        """Roughly what `read` would take from a file. None if it has that in memory."""
        if offset in self._tail:
            return None
        with self._watching_for_damage():
            segment = self.segments_from(offset)[0]
            start = segment.index.position_before_offset(offset)
            return segment, range(start, min(start + max_bytes, segment.size))

    def may_have_empty_batches_at(self, offset: int) -> bool:
        """Whether `read` may return some. Producers cannot write them, so the tail has none."""
        if offset in self._tail:
            return False
        with self._watching_for_damage():
            return self.segments_from(offset)[0].index.has_empty_batches

    def size_between(self, offset: int, end_offset: int) -> int:
        """The bytes from the batch that holds `offset` up to `end_offset`."""
        with self._watching_for_damage():
            segments = [s for s in self.segments_from(offset) if s.base_offset < end_offset]
            size = sum(s.size for s in segments[:-1]) + segments[-1].position_of(end_offset)
            return size - segments[0].position_of(offset)

    def aborts_in(self, offset: int, part: Buffer) -> list[AbortedTransaction]:
        """The aborted transactions in what has just been read from `offset`."""
        aborts = self.producers.aborts
        if not aborts.has_any_from(offset):
            return []
        end = max((header.next_offset for header, _ in split_batches(part)), default=offset)
        return list(aborts.overlapping(offset, end))

    def batches(self, offset: int) -> Iterator[Batch]:
        """Each batch from the one that holds `offset`. The log must not be truncated meanwhile."""
        with self._watching_for_damage():
            for segment in self.segments_from(offset):
                yield from segment.batches(segment.index.position_before_offset(offset), offset)

    def headers(self, offset: int) -> Iterator[BatchHeader]:
        """As `batches`, but it neither reads nor checks their records."""
        with self._watching_for_damage():
            for segment in self.segments_from(offset):
                for _, header in segment.headers(*segment.index.entry_before(offset)):
                    if header.last_offset >= offset:
                        yield header

    def find_by_time(self, timestamp: int) -> Record | None:
        """The first record with this timestamp or a later one."""
        start = self.start_offset
        with self._watching_for_damage():
            for segment in self.segments_from(start):
                index = segment.index
                if index.max_timestamp < timestamp:
                    continue
                position = max(
                    index.position_before_time(timestamp), index.position_before_offset(start)
                )
                for header, batch in segment.batches(position, start):
                    for record in read_records(batch) if header.max_timestamp >= timestamp else ():
                        if record.timestamp >= timestamp and record.offset >= start:
                            return record
        return None

    def find_newest(self) -> Record | None:
        """The first record with the greatest timestamp."""
        if record := self.find_by_time(self.max_timestamp()):
            return record
        # That time was an empty batch's, whose records compaction has taken.
        times = (h.max_timestamp for h in self.headers(self.start_offset) if h.record_count)
        return self.find_by_time(max(times, default=NO_TIMESTAMP))

    def max_timestamp(self) -> int:
        with self._watching_for_damage():
            start = self.start_offset
            first, *later = self.segments_from(start)
            times = [segment.index.max_timestamp for segment in later]
            if start == first.base_offset:
                return max([first.index.max_timestamp, *times])
            # The first segment's index also counts the records that have been deleted.
            for position, header in first.headers(first.index.position_before_offset(start)):
                if header.base_offset >= start:
                    times.append(header.max_timestamp)
                elif header.last_offset >= start:
                    records = read_records(first.read(position, header.size))
                    times += (record.timestamp for record in records if record.offset >= start)
            return max([NO_TIMESTAMP, *times])

    # Damage

    def check_joins_next(self, segment: Segment, end_offset: int) -> None:
        """A segment that ends before the next begins has lost its end, or its neighbour."""
        following = self.segments_from(segment.base_offset)[1:2]
        if following and self.start_offset < following[0].base_offset != end_offset:
            raise DamagedSegment(segment.path, segment.size)

    def check_no_epoch_after(self, leader_epoch: int) -> None:
        """No leader can have written in an epoch that has not begun, so its bytes have changed."""
        if self.last_epoch > leader_epoch:
            self.note_damage(DamagedSegment(self.segments[-1].path, self.segments[-1].size))

    def note_damage(self, error: DamagedSegment) -> None:
        if self.damage is None:
            logger.error("%s", error.advice)
            self.damage = error
            self.storage.health.changed.set()

    @contextmanager
    def _watching_for_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedSegment as error:
            self.note_damage(error)
            raise
        except OSError as error:
            self.storage.health.note(error)
            raise
