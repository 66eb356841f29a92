"""Runs a connector with no broker: nothing is sent or committed, and no sink is written to."""

import select
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from kafkalite import client
from kafkalite.connect._connector import Connector, SourceBatch
from kafkalite.connect._context import HasFileno, Position, SourceContext
from kafkalite.connect._data.records import Record, SourceRecord
from kafkalite.connect._errors import ConnectError, Problem, TaskStopped
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.failures import cause_of
from kafkalite.connect._task.offsets import identity
from kafkalite.connect._task.pipeline import Pipeline
from kafkalite.connect._task.runtime import Runtime
from kafkalite.connect._task.source import batches_of
from kafkalite.connect._task.validation import accept, as_text

_NO_BROKER = "localhost:9092"  # never connected to


@dataclass
class DryRun:
    """`records` are as the transforms leave them. A source's are `encoded` too, key and value."""

    warnings: list[Problem]
    records: list[Record] = field(default_factory=list)
    encoded: list[tuple[bytes | None, bytes | None]] = field(default_factory=list)
    bad: list[str] = field(default_factory=list)


class _Context(SourceContext):
    stored: Mapping[str, Position]
    route: Callable[[Record], str | None]
    patience: float  # seconds of waiting that are left

    def wait(self, seconds: float, readable: int | HasFileno | None = None) -> bool:
        began = time.monotonic()
        if readable is None and seconds >= self.patience:
            raise TaskStopped
        sources = [] if readable is None else [readable]
        is_ready = bool(select.select(sources, [], [], max(0, min(seconds, self.patience)))[0])
        self.patience -= time.monotonic() - began
        if self.patience <= 0:
            raise TaskStopped
        return is_ready

    def offset(self, partition: Position) -> Position | None:
        return self.stored.get(identity(partition))

    def flush(self) -> None:
        pass

    def topic_for(self, record: SourceRecord) -> str | None:
        return self.route(record)

    def consumer(self) -> None:
        return None

    def settled_ends(self, topic: str) -> dict[Any, int]:
        return {}


def read_source(
    config: Mapping[str, object],
    *,
    offsets: Iterable[tuple[Position, Position]] = (),
    idle: float = 1.0,
    connector: type[Connector[Any]] | None = None,
) -> Generator[SourceBatch, None, None]:
    """The batches of each task in turn, until it would wait `idle` seconds for a record."""
    configured, _ = accept(config, Runtime({}, _NO_BROKER), connector)
    if configured.kind != "source":
        raise ConnectError(f"{configured.plugin.name} is a sink, and has nothing to read.")
    with closing(Pipeline(configured, is_dry_run=True)) as pipeline:
        yield from _read(configured, pipeline, offsets, idle)


def _read(
    configured: Configured,
    pipeline: Pipeline,
    offsets: Iterable[tuple[Position, Position]],
    idle: float,
) -> Generator[SourceBatch, None, None]:
    stored = {identity(partition): offset for partition, offset in offsets}
    for index, task_config in enumerate(configured.task_configs()):
        context = _Context(configured.name, index, configured.share(task_config), is_dry_run=True)
        context.stored, context.route, context.patience = stored, pipeline.topic_for, idle
        with closing(configured.connector(context)) as source, suppress(TaskStopped):
            source.open()
            with closing(batches_of(source)) as batches:
                for batch in batches:
                    if batch.records:
                        context.patience = idle
                    yield batch


def dry_run(
    config: Mapping[str, object],
    *,
    worker: Mapping[str, object] | None = None,
    records: Sequence[client.Record] = (),
    limit: int = 10,
    connector: type[Connector[Any]] | None = None,
) -> DryRun:
    """What a source's first records would be in Kafka, or what a sink would get for `records`."""
    configured, warnings = accept(config, Runtime(as_text(worker or {}), _NO_BROKER), connector)
    run = DryRun(warnings)
    try:
        with closing(Pipeline(configured, is_dry_run=True)) as pipeline:
            if configured.kind == "source":
                _try_source(run, configured, pipeline, limit)
            else:
                _try_sink(run, pipeline, records[:limit])
    except Exception as error:
        raise ConnectError(configured.scrub(cause_of(error))) from None
    run.bad = list(map(configured.scrub, run.bad))
    return run


def _try_source(run: DryRun, configured: Configured, pipeline: Pipeline, limit: int) -> None:
    with closing(_read(configured, pipeline, (), idle=1.0)) as batches:
        for batch in batches:
            room = limit - len(run.records) - len(run.bad)
            encoded, bad = pipeline.encode(batch.records[:room], is_encoded=batch.is_encoded)
            run.records += encoded.records
            run.encoded += zip(encoded.keys, encoded.values, strict=True)
            run.bad += [failure.about(f"A record for topic {one.topic}") for one, failure in bad]
            if len(run.records) + len(run.bad) >= limit:
                return


def _try_sink(run: DryRun, pipeline: Pipeline, records: Sequence[client.Record]) -> None:
    for partition, group in groupby(records, lambda record: record.topic_partition):
        given = list(group)
        good, failures = pipeline.decode(given)
        run.records += good
        run.bad += [
            failures[at].about(f"The record at offset {given[at].offset} of {partition}")
            for at in sorted(failures)
        ]
