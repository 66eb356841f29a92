"""A source's task: it reads, transforms and converts, and leaves the sending to its `Writer`."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from operator import attrgetter
from typing import Any

from kafkalite.client import BrokerError
from kafkalite.client.blocking import Consumer
from kafkalite.connect._connector import Source, SourceBatch
from kafkalite.connect._context import HasFileno, Position, SourceContext
from kafkalite.connect._data.records import SourceRecord
from kafkalite.connect._data.schema import DataError
from kafkalite.connect._task.clients import ensure_topic
from kafkalite.connect._task.failures import Failure
from kafkalite.connect._task.offsets import as_json, identity
from kafkalite.connect._task.pipeline import Encoded
from kafkalite.connect._task.task import Task
from kafkalite.connect._task.writer import Parcel, Run, Timing, Writer

# A commit costs as much as thousands of records, so batches that follow closely share one.
_BY_POLL = Timing(longest=0.2, quiet=0.02)
_QUIET = 0.2  # at least once, where readers do not wait for the commit
_OVERHEAD = 100  # bytes of a Kafka batch and of a record in it, at most
_TOPIC, _PARTITION = attrgetter("topic"), attrgetter("partition")
_TIMESTAMP = attrgetter("timestamp")


class SourceTask(Task):
    _source: Source[Any] | None = None

    def _run(self) -> None:
        configured, runtime = self.configured, self.configured.runtime
        self._offsets = runtime.offsets(configured.config)
        self._offsets.create_topics()
        self._size_limits: dict[str, float] = {}  # of the topics seen so far
        self._is_flushed = True
        timing = self._timing()
        with ExitStack() as stack:
            if runtime.is_exactly_once:
                lasts = timing.longest if timing.quiet == math.inf > timing.longest else 0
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
                self._read(self._source)
            except Exception as error:
                if not self.is_stopping or error is self._writer.error:
                    raise
                self.warn(f"Its stop cut a call short. {error}")  # as `interrupt` is meant to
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
        with closing(_batches(source)) as batches:  # type: ignore[type-var]
            try:
                for batch in batches:
                    if batch.records or batch.offset is not None or batch.ends_transaction:
                        self._put(batch)
                    self.between_waits()
            except BaseException:
                # The generator is still open, so it can yet hear of its last commit.
                self._finish()
                raise
        self.wait(math.inf)

    def _put(self, batch: SourceBatch) -> None:
        is_empty = not batch.records and batch.offset is None
        if not (is_empty and self._is_flushed):
            self._writer.put(self._parcel(batch))
            self._is_flushed = is_empty

    def _finish(self) -> None:
        self._writer.close()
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

    _is_awaited = False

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
        records = batch.records
        if batch.is_encoded:
            headers = [[(header.name, header.value) for header in one.headers] for one in records]
            return Encoded(records, [r.key for r in records], [r.value for r in records], headers)
        encoded, bad = self.retrying(lambda: self.pipeline.encode(records))
        for record, failure in bad:
            self.note_bad(f"A record for topic {record.topic}", record, failure)
        return encoded

    def _add(self, parcel: Parcel, topic: str, encoded: Encoded) -> None:
        if topic not in self._size_limits:
            self._size_limits[topic] = self._prepare(topic)
        limit, has_headers = self._size_limits[topic], any(encoded.headers)
        size = sum(map(len, filter(None, encoded.values)))
        size += sum(map(len, filter(None, encoded.keys)))
        if has_headers or size + _OVERHEAD > limit:
            encoded = self._without_oversized(topic, encoded, limit)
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

    def _without_oversized(self, topic: str, encoded: Encoded, limit: float) -> Encoded:
        """The broker's refusal would come too late to tell this record from its neighbours."""
        parts = encoded.keys, encoded.values
        most = sum(max(map(len, filter(None, part)), default=0) for part in parts)
        if most + _OVERHEAD <= limit and not any(encoded.headers):
            return encoded
        kept = []
        for index, (record, key, value, headers) in enumerate(zip(*encoded, strict=True)):
            size = len(key or b"") + len(value or b"") + _OVERHEAD
            size += sum(len(name) + len(data or b"") + 4 for name, data in headers)
            if size <= limit:
                kept.append(index)
                continue
            error = DataError(f"It takes {size} bytes, and the topic's max.message.bytes is {limit}")
            failure = Failure("KAFKA_PRODUCE", "Producer", error)
            self.note_bad(f"A record for topic {topic}", record, failure)
        return encoded.only(kept)

    def _prepare(self, topic: str) -> float:
        """Create a topic if the settings ask for that, and return its limit on a record's size."""
        clients = self.configured.clients
        self.hooks.on_topic(topic)
        with clients.admin(self.id) as admin:
            if creation := next((c for c in self.configured.creations if c.rule.covers(topic)), None):
                counts = creation.rule.partitions, creation.rule.replication_factor or -1
                ensure_topic(admin, topic, *counts, creation.configs)
            if clients.settings["producer"].compression_type != "none":
                return math.inf
            try:
                self._writer.create(topic)
                configs = admin.describe_configs("topic", topic)[topic]
            except BrokerError:  # If it is more than a lack of rights, the producer will say so.
                return math.inf
        return int(configs["max.message.bytes"].value or 0) or math.inf


def _batches(source: Source[Any]) -> Iterator[SourceBatch]:
    batches = iter(source.read())
    try:
        for batch in batches:
            if not isinstance(batch, SourceBatch):
                raise TypeError(f"read() must yield SourceBatch, not {type(batch).__name__}")
            yield batch
    finally:
        if close := getattr(batches, "close", None):
            close()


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

    def flush(self) -> None:
        self.owner.flush()

    def topic_for(self, record: SourceRecord) -> str | None:
        return self.owner.pipeline.topic_for(record)

    def consumer(self) -> Consumer:
        return self.owner.configured.clients.reader(self.owner.id)
