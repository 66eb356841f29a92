"""The driver: commits and uploads what each partition's `Cuts` allow, within one memory budget."""

import threading
import time
from abc import abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from kafkalite.client import Offset, TopicPartition
from kafkalite.connect import ConnectError, Fenced, Outage, Problem, Sink, SinkRecord
from kafkalite.connect._connectors.storage.cuts import Cuts
from kafkalite.connect._connectors.storage.files import File
from kafkalite.connect._connectors.storage.layout import Layout
from kafkalite.connect._connectors.storage.names import digest
from kafkalite.connect._connectors.storage.settings import StorageSettings
from kafkalite.connect._connectors.storage.store import Store
from kafkalite.connect._connectors.storage.survey import Listing, Survey
from kafkalite.connect._connectors.storage.writer import CannotRepeat, Writer

S = TypeVar("S", bound=StorageSettings)
T = TypeVar("T")

_UPLOADS_AT_ONCE = 8
_UPLOAD_TIMEOUT_MS = 900_000
_PROBE_TIMEOUT_S = 20
_FIRST_RETRY_MS = 200
_IDLE_COMMIT_MS = 1000  # between commits that only pass over markers and dropped records
_STEP_S = 0.05
_BUSY_STEPS = 20  # The consumer must be served, even while uploads keep the task waiting.
_PARTING_STEPS = 60


@dataclass
class _Partition:
    writer: Writer
    origin: str
    position: int | None  # as far as it is known


@dataclass
class _Upload:
    owner: _Partition
    file: File
    started: int = 0


class StorageSink(Sink[S]):
    @abstractmethod
    def connect(self) -> Store:
        """It does no I/O yet."""

    def now(self) -> int:
        return time.time_ns() // 1_000_000

    def start(self, job: Callable[[], T]) -> Future[T]:
        """On a thread of its own, which a store that never answers cannot make us wait for."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except BaseException as error:  # A panic in Rust is no `Exception`.
                future.set_exception(error)

        threading.Thread(target=run, name=f"{self.context.name}-store", daemon=True).start()
        return future

    def wait_for_any(self, futures: Iterable[Future[Any]]) -> None:
        wait(futures, _STEP_S, FIRST_COMPLETED)

    def check(self) -> Iterable[Problem]:
        store = self.connect()
        try:
            self.start(store.probe).result(_PROBE_TIMEOUT_S)
        except (ConnectError, TimeoutError) as error:
            message = str(error) or f"{store.location} did not answer in {_PROBE_TIMEOUT_S} s."
            yield Problem(store.key, message)

    def open(self) -> None:
        self._partitions: dict[TopicPartition, _Partition] = {}
        self._queued: deque[_Upload] = deque()
        self._running: dict[Future[None], _Upload] = {}
        self._paused: set[TopicPartition] = set()
        self._backoff = self._retry_at = self._committed_at = 0
        self._store = self.connect()
        self._layout = Layout(self.settings, self._store.location)
        self._transforms = digest(repr(sorted(self.context.transforms.items())))
        self.context.figures.update(files_written=0, buffered_bytes=0)

    def assigned(self, partitions: Sequence[TopicPartition]) -> None:
        committed = self.context.committed(partitions)
        self._begin({partition: committed.get(partition) for partition in partitions})

    def _begin(self, offsets: Mapping[TopicPartition, Offset | None]) -> None:
        self.context.resume(self._paused & offsets.keys())
        self.lost(list(offsets))
        starts: dict[int, int] = {}
        listing = Listing(self._store, self._layout, starts, self._ask)
        origins = {topic: self._origin(topic) for topic in {p.topic for p in offsets}}
        for partition, offset in offsets.items():
            origin = origins[partition.topic]
            cuts = Cuts[File](origin, self._layout.digest, self._transforms, offset)
            if note := cuts.endangered:
                raise ConnectError(
                    f"The files of {partition.topic}, partition {partition.partition}, from offset "
                    f"{note.offset} on were half stored when the transforms, the format or the "
                    "folders changed, so records could be lost. Run once with the former settings, "
                    "or remove those files and set the connector's offset to that one."
                )
            if cuts.is_of_other_topic:
                self.context.seek(partition, offset := Offset(0))
            survey, number, start = None, partition.partition, offset or 0
            if cuts.needs_survey:
                starts[number] = min(start, starts.get(number, start))
                survey = Survey(listing, number, origin)
            writer = Writer(self._layout, cuts, survey, self.context.reject)
            self._partitions[partition] = _Partition(writer, origin, offset)

    def _origin(self, topic: str) -> str:
        return digest(f"{topic} {self.context.topic_id(topic)}")

    def write(self, records: Sequence[SinkRecord]) -> None:
        batches: dict[tuple[str, int], list[SinkRecord]] = defaultdict(list)
        for key, run in groupby(records, attrgetter("original_topic", "original_partition")):
            batches[key] += run
        try:
            for key, batch in batches.items():
                self._write(TopicPartition(*key), batch)
        except BaseException:  # Part of the batch is missing, so nothing more may be committed.
            self.lost(list(self._partitions))
            raise

    def _write(self, partition: TopicPartition, records: list[SinkRecord]) -> None:
        state, first = self._partitions[partition], records[0].offset
        # The topic may have been made again since it was assigned.
        if first < (state.position or 0) or (
            not state.position and state.origin != self._origin(partition.topic)
        ):
            self._begin({partition: Offset(first)})
            state = self._partitions[partition]
        state.position = records[-1].offset + 1
        try:
            state.writer.add(records, self.now())
        except CannotRepeat:
            self._read_again(partition)

    def _read_again(self, partition: TopicPartition) -> None:
        """Without the note, and so with a survey of the files that it had led to."""
        note = self._partitions[partition].writer.cuts.to_repeat
        assert note
        self.context.seek(partition, note.offset)
        self._begin({partition: Offset(note.offset)})

    def tick(self) -> None:
        now, positions = self.now(), self.context.positions()
        for partition, state in list(self._partitions.items()):
            position = positions.get(partition)
            if position is not None and position < (state.position or 0):
                self._begin({partition: Offset(position)})
                continue
            state.position = state.position if position is None else position
            try:
                state.writer.tick(state.position, now)
            except CannotRepeat:
                self._read_again(partition)
        self._cut_for_memory()
        self._advance()
        for _ in range(_BUSY_STEPS):
            is_behind = any(state.writer.cuts.backlog > 1 for state in self._partitions.values())
            if not (self._running and (is_behind or self._is_full())):
                break
            self.wait_for_any(self._running)
            self._advance()
        self._pause_if_full()

    def flush(self, offsets: Mapping[TopicPartition, int]) -> Mapping[TopicPartition, int]:
        return {}

    def revoked(self, partitions: Sequence[TopicPartition]) -> None:
        """Finish the cuts under way, if that is quick. The next owner reads the rest again."""
        leaving = [self._partitions[p] for p in partitions if p in self._partitions]
        for state in leaving:
            state.writer.cuts.wind_down()
        for _ in range(_PARTING_STEPS):
            self._advance()
            if not (self._running and any(s.writer.cuts.is_under_way for s in leaving)):
                break
            self.wait_for_any(self._running)
        self.lost(partitions)

    def lost(self, partitions: Sequence[TopicPartition]) -> None:
        gone = {id(self._partitions.pop(p)) for p in partitions if p in self._partitions}
        self._queued = deque(one for one in self._queued if id(one.owner) not in gone)
        self._running = {f: one for f, one in self._running.items() if id(one.owner) not in gone}
        self._paused -= set(partitions)

    def _advance(self) -> None:
        now = self.now()
        self._collect(now)
        self._commit(now)
        while self._queued and len(self._running) < _UPLOADS_AT_ONCE and now >= self._retry_at:
            self._upload(self._queued.popleft(), now)

    def _collect(self, now: int) -> None:
        figures = self.context.figures
        for future, upload in list(self._running.items()):
            if not future.done():
                if now - upload.started > _UPLOAD_TIMEOUT_MS:
                    raise ConnectError(f"{self._store.location} has stopped answering.")
                continue
            del self._running[future]
            error = future.exception()
            if isinstance(error, Outage):
                self._queued.appendleft(upload)
                longest = self.settings.retry_backoff_ms
                self._backoff = min(max(2 * self._backoff, _FIRST_RETRY_MS), longest)
                self._retry_at = now + self._backoff
                figures["retrying"] = str(error)
            elif error:
                raise ConnectError(str(error)) from error
            else:
                upload.owner.writer.on_stored(upload.file)
                self._backoff = 0
                figures["files_written"] += 1
                figures.pop("retrying", None)

    def _commit(self, now: int) -> None:
        offsets, is_urgent = {}, False
        for partition, state in self._partitions.items():
            writer, cuts = state.writer, state.writer.cuts
            matters = cuts.is_under_way or cuts.backlog > 0
            if not matters and writer.survey and writer.survey.is_counting:
                continue
            if (offset := cuts.next_commit(writer.unwritten(state.position))) is not None:
                offsets[partition] = offset
                is_urgent |= matters
        if offsets and (is_urgent or abs(now - self._committed_at) >= _IDLE_COMMIT_MS):
            try:
                self.context.commit(offsets)
            except Fenced:  # The group is changing. Whatever it takes away will be `lost`.
                return
            self._committed_at = now
            for partition, offset in offsets.items():
                state = self._partitions[partition]
                self._queued += (_Upload(state, f) for f in state.writer.cuts.on_committed(offset))

    def _upload(self, upload: _Upload, now: int) -> None:
        file, name, upload.started = upload.file, upload.file.name(upload.owner.origin), now
        self._running[self.start(lambda: self._store.publish(name, file.contents()))] = upload

    def _cut_for_memory(self) -> None:
        """Half of the budget is for open files, so that reading goes on during uploads."""
        writers = [s.writer for s in self._partitions.values() if not s.writer.cuts.to_repeat]
        excess = sum(writer.open_bytes for writer in writers) - self.settings.buffer_memory // 2
        while excess > 0:
            largest = max(writers, key=lambda writer: writer.open_bytes)
            excess -= largest.open_bytes
            largest.cut()

    def _is_full(self) -> bool:
        writers = [state.writer for state in self._partitions.values()]
        closed = sum(writer.closed_bytes for writer in writers)
        held = closed + sum(writer.open_bytes for writer in writers)
        self.context.figures["buffered_bytes"] = held
        return closed > 0 and held > self.settings.buffer_memory

    def _pause_if_full(self) -> None:
        if self._is_full():
            if reading := self._partitions.keys() - self._paused:
                self.context.pause(reading)
                self._paused |= reading
        elif self._paused:
            self.context.resume(self._paused)
            self._paused = set()

    def _ask(self, question: Callable[[], T]) -> T:
        """Wait for the store in the middle of `write`."""
        future, started = self.start(question), self.now()
        while not future.done():
            if self.now() - started > _UPLOAD_TIMEOUT_MS:
                raise ConnectError(f"{self._store.location} has stopped answering.")
            self.context.wait(0)
            self.wait_for_any([future])
        try:
            return future.result()
        except Outage as error:  # Part of the batch has been taken, so it must not come again.
            raise ConnectError(str(error)) from error
