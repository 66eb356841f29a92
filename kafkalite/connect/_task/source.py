"""A source's task: it reads, transforms and converts, and leaves the sending to its `Writer`."""

import json
import math
from collections.abc import Generator
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Consumer
from kafkalite.connect._connector import Source, SourceBatch
from kafkalite.connect._context import HasFileno, Position, SourceContext
from kafkalite.connect._data.records import SourceRecord
from kafkalite.connect._data.schema import DataError
from kafkalite.connect._task.failures import Failure
from kafkalite.connect._task.offsets import as_json, identity
from kafkalite.connect._task.pipeline import Encoded, RawHeaders
from kafkalite.connect._task.settings import topic_name
from kafkalite.connect._task.task import Task
from kafkalite.connect._task.topics import Topics, settled_ends
from kafkalite.connect._task.writer import Parcel, Run, Timing, Writer

# A commit costs as much as thousands of records, so batches that follow closely share one.
_BY_POLL = Timing(longest=0.2, quiet=0.02)
_QUIET = 0.2  # at least once, where readers do not wait for the commit
_ALWAYS_FITS = 16 * 1024  # No topic is asked for its limit on a smaller record.
_OVERHEAD = 72  # bytes of a Kafka batch and of a record in it
_TOPIC, _PARTITION = attrgetter("topic"), attrgetter("partition")
_TIMESTAMP = attrgetter("timestamp")


class SourceTask(Task):
    _source: Source[Any] | None = None
    _is_awaited = False  # a commit, by `flush`

    def _run(self) -> None:
        configured, runtime = self.configured, self.configured.runtime
        self._offsets = runtime.offsets(configured.config)
        self._offsets.create_topics()
        timing = self._timing()
        self._follows_connector = timing.follows_connector
        with ExitStack() as stack:
            self._topics = Topics(configured, self.id, stack)
            if runtime.is_exactly_once:
                lasts = 0 if timing.follows_connector else timing.longest
                name = runtime.transactional_id(configured.name, self.index)
                producer = stack.enter_context(configured.clients.producer(self.id, name, lasts))
                offset_producer = producer
            else:
                producer = stack.enter_context(configured.clients.producer(self.id))
                offset_producer = stack.enter_context(self._offsets.producer())
            self.hooks.before_start()
            self.stored = {identity(p): offset for p, offset in self._offsets.read(configured.name)}
            self._writer = Writer(
                producer,
                offset_producer,
                self._offsets,
                timing,
                is_abandoned=lambda: self.is_abandoned,
                on_change=self.wake,
            )
            stack.callback(self._writer.close)
            context = _Context(configured.name)
            context.owner, context.is_exactly_once = self, runtime.is_exactly_once
            self._source = stack.enter_context(self.opened(context))
            try:
                with self.excusing_interruption():
                    self._read(self._source)
            finally:
                self._finish()

    def _timing(self) -> Timing:
        common, runtime = self.configured.common, self.configured.runtime
        interval = runtime.settings.offset_flush_interval_ms
        if not runtime.is_exactly_once:
            return Timing(interval / 1000, _QUIET)
        if common.transaction_boundary == "connector":
            return Timing(math.inf, follows_connector=True)
        if common.transaction_boundary == "interval":
            own = common.transaction_boundary_interval_ms
            return Timing((interval if own is None else own) / 1000)
        return _BY_POLL

    def _read(self, source: Source[Any]) -> None:
        with closing(batches_of(source)) as batches:
            for batch in batches:
                if batch.records or batch.offset is not None or self._follows_connector:
                    self._writer.put(self._parcel(batch))
                self.between_waits()
        self.wait(math.inf)

    def _finish(self) -> None:
        self._writer.finish()
        with self.logging_errors("note its last commit"):
            self._tell_commits()
        if self._writer.error and not self._writer.has_aborted:
            raise self._writer.error

    def between_waits(self) -> None:
        self.check_running()
        self._tell_commits()
        if self._writer.error:
            raise self._writer.error

    def _tell_commits(self) -> None:
        while self._writer.commits and not self.is_abandoned:
            commit = self._writer.commits.popleft()
            self.counts.records_written += commit.count
            self.counts.commits += 1
            self._is_awaited &= not commit.is_urgent
            for name, (partition, offset) in commit.offsets.items():
                self.stored[name] = offset
                assert self._source
                self._source.committed(partition, offset)

    def flush(self) -> None:
        self._is_awaited = True
        self._writer.put(Parcel(is_urgent=True))
        while self._is_awaited:
            self.wait(0.01)

    def _parcel(self, batch: SourceBatch) -> Parcel:
        parcel = Parcel(ends_transaction=batch.ends_transaction)
        if batch.records:
            self.counts.records_read += len(batch.records)
            for topic, encoded in _by_topic(self._encode(batch)):
                self._add(parcel, topic, encoded)
        if batch.partition is not None and batch.offset is not None:
            # Copies, as the connector may go on changing its own.
            partition, offset = json.loads(as_json([dict(batch.partition), dict(batch.offset)]))
            parcel.changes = self._offsets.encode(self.configured.name, partition, offset)
            parcel.offsets = {identity(partition): (partition, offset)}
        return parcel

    def _encode(self, batch: SourceBatch) -> Encoded:
        encode = partial(self.pipeline.encode, batch.records, is_encoded=batch.is_encoded)
        encoded, bad = self.retrying(encode)
        for record, failure in bad:
            self.note_bad(f"A record for topic {record.topic}", record, failure)
        return encoded

    def _add(self, parcel: Parcel, topic: str, encoded: Encoded) -> None:
        try:
            if topic_name(topic) in self.configured.runtime.internal_topics:
                raise ValueError(f"the workers keep their state in {topic}")
        except ValueError as error:  # A transform may have made it from the record's own data.
            for record in encoded.records:
                failure = Failure("KAFKA_PRODUCE", "Producer", DataError(str(error)))
                self.note_bad("A record", record, failure)
            return
        self.hooks.on_topic(topic)
        self._topics.ensure(topic)
        has_headers = any(encoded.headers)
        sizes = [list(map(len, filter(None, part))) for part in (encoded.keys, encoded.values)]
        size = sum(map(sum, sizes))
        if has_headers:
            distinct = dict(zip(map(id, encoded.headers), encoded.headers, strict=True))
            sizes.append(list(map(_header_bytes, distinct.values())))
        if sum(max(part, default=0) for part in sizes) > _ALWAYS_FITS:
            encoded = self._without_oversized(topic, encoded)
        parcel.size += size
        parcel.count += len(encoded.records)
        for partition, run in _by_partition(encoded):
            stamps = list(map(_TIMESTAMP, run.records))
            parcel.runs.append(
                Run(
                    topic,
                    partition,
                    list(run.keys),
                    list(run.values),
                    list(run.headers) if has_headers else None,
                    stamps if stamps.count(None) < len(stamps) else None,
                )
            )

    def _without_oversized(self, topic: str, encoded: Encoded) -> Encoded:
        """The broker's refusal would come too late to tell this record from its neighbours."""
        kept = []
        for index, (record, key, value, headers) in enumerate(zip(*encoded, strict=True)):
            size = len(key or b"") + len(value or b"") + _OVERHEAD
            size += _header_bytes(headers)
            if size <= _ALWAYS_FITS or size <= (limit := self._topics.size_limit(topic)):
                kept.append(index)
                continue
            error = DataError(
                f"it takes {size} bytes, and the topic's max.message.bytes is {limit}"
            )
            failure = Failure("KAFKA_PRODUCE", "Producer", error)
            self.note_bad(f"A record for topic {topic}", record, failure)
        return encoded.only(kept)


def batches_of(source: Source[Any]) -> Generator[SourceBatch, None, None]:
    batches = source.read()
    with closing(batches) if isinstance(batches, Generator) else nullcontext():
        for batch in batches:
            if not isinstance(batch, SourceBatch):
                raise TypeError(f"read() must yield a SourceBatch, not a {type(batch).__name__}")
            yield batch


def _header_bytes(headers: RawHeaders) -> int:
    return sum(len(name) + len(data or b"") + 4 for name, data in headers)


def _grouped(encoded: Encoded, labels: list[Any]) -> list[tuple[Any, Encoded]]:
    if not labels or labels.count(labels[0]) == len(labels):
        return [(labels[0], encoded)] if labels else []
    indexes: dict[Any, list[int]] = {}
    for index, label in enumerate(labels):
        indexes.setdefault(label, []).append(index)
    return [(label, encoded.only(own)) for label, own in indexes.items()]


def _by_topic(encoded: Encoded) -> list[tuple[str, Encoded]]:
    return _grouped(encoded, list(map(_TOPIC, encoded.records)))


def _by_partition(encoded: Encoded) -> list[tuple[int | None, Encoded]]:
    labels = list(map(_PARTITION, encoded.records))
    if 0 < labels.count(None) < len(labels):  # Any of those may share a partition with the others.
        runs = groupby(range(len(labels)), labels.__getitem__)
        return [(label, encoded.only(list(indexes))) for label, indexes in runs]
    return _grouped(encoded, labels)


class _Context(SourceContext):
    owner: SourceTask

    def wait(self, seconds: float, readable: int | HasFileno | None = None) -> bool:
        return self.owner.wait(seconds, readable)

    def offset(self, partition: Position) -> Position | None:
        return self.owner.stored.get(identity(partition))

    def reject(self, what: str, cause: Exception | str) -> None:
        error = DataError(cause) if isinstance(cause, str) else cause
        failure = Failure("TASK_POLL", self.owner.configured.plugin.name, error)
        self.owner.note_bad(what, SourceRecord(""), failure)

    def flush(self) -> None:
        self.owner.flush()

    def topic_for(self, record: SourceRecord) -> str | None:
        return self.owner.pipeline.topic_for(record)

    def consumer(self) -> Consumer:
        return self.owner.configured.clients.reader(self.owner.id)

    def settled_ends(self, topic: str) -> dict[TopicPartition, int]:
        self.flush()
        with self.owner.configured.clients.admin(self.owner.id) as admin:
            return settled_ends(admin, topic, self.wait)
