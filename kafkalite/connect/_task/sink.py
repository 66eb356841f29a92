"""A sink's task: a member of the connector's group, which commits only what has been flushed."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

from kafkalite.client import Batch, BrokerError, Offset, Record, TopicPartition, UnavailableError
from kafkalite.connect._connector import Sink
from kafkalite.connect._context import HasFileno, SinkContext
from kafkalite.connect._data.records import SinkRecord
from kafkalite.connect._data.schema import DataError
from kafkalite.connect._errors import BadRecord, ConnectError, Fenced, Outage, TaskStopped
from kafkalite.connect._task.dead_letters import DeadLetters
from kafkalite.connect._task.failures import Failure
from kafkalite.connect._task.task import Task

_TICK = 0.1
_OUTAGE_PATIENCE = 60.0  # Past this the task shows as failed, well before the group would drop it.
_MOVED_ON = ("REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID")


class SinkTask(Task):
    def _run(self) -> None:
        configured, common = self.configured, self.configured.common
        self.positions: dict[TopicPartition, int] = {}
        self._held: set[TopicPartition] = set()
        self._sought: set[TopicPartition] = set()  # since the last poll
        self._flushed: dict[TopicPartition, int] = {}  # `positions`, at the last flush
        self._stored: dict[TopicPartition, tuple[int, str]] = {}  # what this task has committed
        self._batches: Sequence[Batch] = ()
        self._rejected: list[tuple[Record, Failure]] = []  # not yet sent
        self._unreadable: list[tuple[Record, Failure]] = []  # beside the records being written
        self._is_over = False
        self._is_sound = True
        with ExitStack() as stack:
            self.hooks.before_start()
            has_topic = common.dead_letters and self.is_tolerant
            self._dead_letters = DeadLetters(self, stack) if has_topic else None
            member = configured.clients.member(configured.group, self.id, self.index)
            self.consumer = stack.enter_context(member)
            context = _Context(configured.name)
            context.owner = self
            context.transforms = {
                key: text
                for key, text in configured.config.items()
                if key.partition(".")[0] in ("transforms", "predicates")
            }
            self._sink: Sink[Any] = stack.enter_context(self.opened(context))
            try:
                self.consumer.subscribe(
                    common.topics_regex or common.topics,
                    on_assign=self._on_assign,
                    on_revoke=self._on_revoke,
                    on_lose=self._on_lose,
                )
                with self.excusing_interruption():
                    self._follow()
            except TaskStopped:
                if self._is_sound and not self.is_abandoned:
                    self._on_revoke(sorted(self._held))
            except Exception as error:
                if self._is_sound and not (self.is_abandoned or isinstance(error, Fenced)):
                    # Or each restart would write the records since the last commit once more.
                    with self.logging_errors("commit what it had written"):
                        self._flush()
                raise
            finally:
                with self.logging_errors("give up its partitions"):
                    self._on_lose(sorted(self._held))
                self._is_over = True

    def _follow(self) -> None:
        interval = self.configured.runtime.settings.offset_flush_interval_ms / 1000
        most = self.configured.clients.settings["consumer"].others.max_poll_records
        flushed_at = time.monotonic()
        while True:
            self.check_running()
            self._batches = self.consumer.poll_batches(timeout=_TICK, max_records=most)
            self.check_running()
            self._sought.clear()
            self._deliver()
            with self._calling_sink():
                self._sink.tick()
            self._send_rejected()
            is_quiet = not self._batches and self.positions != self._flushed
            if is_quiet or time.monotonic() >= flushed_at + interval:
                self._flush()
                flushed_at = time.monotonic()

    @contextmanager
    def _calling_sink(self, harmless: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        """A failed call may have lost a sink's buffer, so that sink must not be flushed."""
        try:
            yield
        except BaseException as error:
            self._is_sound &= isinstance(error, harmless) or type(self._sink).flush is Sink.flush
            raise

    def _deliver(self) -> None:
        """If no bad record is tolerated, those before the first are still written."""
        records: list[SinkRecord] = []
        bad: list[tuple[Record, Failure]] = []
        reached = {}
        for batch in self._batches:
            if not self._follows_on(batch):
                continue
            reached[batch.partition] = batch.next_offset
            if not batch.records or batch.partition.topic == self.configured.runtime.config_topic:
                continue
            self.hooks.on_topic(batch.partition.topic)
            self.counts.records_read += len(batch.records)
            good, failures = self.retrying(partial(self.pipeline.decode, batch.records))
            bad += [(batch.records[index], failures[index]) for index in sorted(failures)]
            if bad and not self.is_tolerant:
                end = reached[batch.partition] = bad[0][0].offset
                records += [record for record in good if record.offset < end]
                break
            records += good
        # They wait for the write, or each restart during an outage would send them once more.
        self._unreadable = bad if self.is_tolerant else []
        try:
            if records:
                self.retrying(partial(self._write, records), _OUTAGE_PATIENCE)
            self._send_rejected()
        finally:
            self._unreadable = []
        self.positions |= {p: offset for p, offset in reached.items() if p not in self._sought}
        if bad and not self.is_tolerant:
            self._note_bad(*bad[0])

    def _follows_on(self, batch: Batch) -> bool:
        """A log that was truncated, or deleted and made again, is a new partition to the sink."""
        partition = batch.partition
        first = batch.records[0].offset if batch.records else batch.next_offset
        if first < self.positions.get(partition, 0):
            self._on_lose([partition])
            self._on_assign([partition])
        return partition not in self._sought

    def _write(self, records: list[SinkRecord]) -> None:
        try:
            with self._calling_sink(harmless=(BadRecord, Outage)):
                self._sink.write(records)
        except BaseException:
            self._rejected.clear()  # They will be given to it again.
            raise
        self.counts.records_written += len(records) - len(self._rejected)
        self._send_rejected()

    def reject(self, record: SinkRecord, error: Exception) -> None:
        partition = TopicPartition(record.original_topic, record.original_partition)
        failure = Failure("TASK_PUT", self.configured.plugin.name, error)
        bad = self._original(partition, record.offset), failure
        if not self.is_tolerant:
            self._note_bad(*bad)
        self._rejected.append(bad)

    def _original(self, partition: TopicPartition, offset: int) -> Record:
        for batch in self._batches:
            if batch.partition == partition:
                at = bisect_left(batch.records, offset, key=attrgetter("offset"))
                if at < len(batch.records) and batch.records[at].offset == offset:
                    return batch.records[at]
        for record in self.consumer.read({partition: (offset, offset + 1)}):
            return record
        raise ConnectError(f"The bad record at offset {offset} of {partition} has been deleted.")

    def _note_bad(self, record: Record, failure: Failure) -> None:
        what = f"The record at offset {record.offset} of {record.topic_partition}"
        self.note_bad(what, record, failure)

    def _send_rejected(self) -> None:
        rejected = self._unreadable + self._rejected
        self._unreadable, self._rejected = [], []
        for record, failure in rejected:
            self._note_bad(record, failure)
            if self._dead_letters:
                self._dead_letters.send(record, failure)

    def _flush(self) -> None:
        self._flushed = dict(self.positions)
        with self._calling_sink():
            offsets = self._sink.flush(dict(self.positions))
        changed = {p: at for p, at in offsets.items() if self._stored.get(p) != _noted(at)}
        try:
            self.commit({p: offset for p, offset in changed.items() if p in self._held})
        except (Fenced, UnavailableError) as error:  # At worst, some records will come again.
            self.warn(f"Its offsets were not committed. {error}")

    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        if self.is_abandoned:
            raise TaskStopped
        if strangers := offsets.keys() - self._held:
            raise Fenced(f"This task no longer has {min(strangers)}.")
        if not offsets:
            return
        self._send_rejected()
        if self._dead_letters:
            self._dead_letters.flush()
        try:
            self.consumer.commit(offsets)
        except BrokerError as error:
            if error.code in _MOVED_ON:
                raise Fenced(str(error)) from None
            raise
        self._stored |= {partition: _noted(offset) for partition, offset in offsets.items()}
        self.counts.commits += 1

    def seek(self, partition: TopicPartition, offset: int) -> None:
        self.consumer.seek(partition, offset)
        self.positions[partition] = int(offset)
        self._sought.add(partition)

    def _on_assign(self, partitions: list[TopicPartition]) -> None:
        self._held.update(partitions)
        self._sink.assigned(partitions)

    def _on_revoke(self, partitions: list[TopicPartition]) -> None:
        if partitions and not self._is_over:
            self._flush()
            self._sink.revoked(partitions)
            self._forget(partitions)

    def _on_lose(self, partitions: list[TopicPartition]) -> None:
        if partitions and not self._is_over:
            self._forget(partitions)
            self._sink.lost(partitions)

    def _forget(self, partitions: list[TopicPartition]) -> None:
        self._held.difference_update(partitions)
        for partition in partitions:
            self.positions.pop(partition, None)
            self._stored.pop(partition, None)


def _noted(offset: int) -> tuple[int, str]:
    return int(offset), offset.metadata if isinstance(offset, Offset) else ""


class _Context(SinkContext):
    owner: SinkTask

    def wait(self, seconds: float, readable: int | HasFileno | None = None) -> bool:
        return self.owner.wait(seconds, readable)

    def reject(self, record: SinkRecord, cause: Exception | str) -> None:
        self.owner.reject(record, DataError(cause) if isinstance(cause, str) else cause)

    def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        self.owner.commit(offsets)

    def committed(self, partitions: Iterable[TopicPartition]) -> Mapping[TopicPartition, Offset]:
        return self.owner.consumer.committed(partitions)

    def positions(self) -> Mapping[TopicPartition, int]:
        return dict(self.owner.positions)

    def topic_id(self, topic: str) -> str:
        with self.owner.configured.clients.admin(self.owner.id) as admin:
            return admin.describe_topics(topic)[0].id

    def seek(self, partition: TopicPartition, offset: int) -> None:
        self.owner.seek(partition, offset)

    def pause(self, partitions: Iterable[TopicPartition]) -> None:
        self.owner.consumer.pause(partitions)

    def resume(self, partitions: Iterable[TopicPartition]) -> None:
        self.owner.consumer.resume(partitions)
