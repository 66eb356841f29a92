"""Planned queries. Each makes an application of `kafkalite.streams`, for someone else to run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kafkalite.sql._catalogue.sources import Fields, Source
from kafkalite.sql._errors import SqlError
from kafkalite.sql._formats import Schemas
from kafkalite.sql._planning.planner import Planned
from kafkalite.sql._planning.reading import Wiring, time_reader
from kafkalite.sql._planning.rows import Context, Row, State, Step
from kafkalite.sql._planning.serializers import (
    RAW,
    can_stay_raw,
    key_serializer,
    plain_key_serializer,
    unraw,
    value_serializer,
    window_key_serializer,
)
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._settings import LOG_RECORDS, Settings
from kafkalite.streams import App


class _QueryApp(App):
    """A query reads a table as a stream of changes, so its steps do not show what is a table."""

    def __init__(self, id: str, tables: set[str], **options: Any) -> None:
        super().__init__(id, **options)
        self._tables = tables

    @property
    def table_topics(self) -> set[str]:
        return self._tables


@dataclass(frozen=True)
class Query:
    statement: str
    settings: Settings
    planned: Planned
    context: Context

    @property
    def sources(self) -> list[Source]:
        return self.context.names.sources

    @property
    def table_topics(self) -> set[str]:
        """Those that must be read from the beginning, wherever streams start."""
        return {source.topic for source in self.sources if source.kind == "TABLE"}

    @property
    def columns(self) -> Fields:
        return (*self.planned.result.keys, *self.planned.result.values)

    def explain(self) -> str:
        """A line for each step, with those that feed it indented below."""
        lines = [self._ending()]
        for depth, step in self.planned.step.walk(1):
            stored = f" [state: {step.state.name}]" if step.state else ""
            lines.append(f"{'  ' * depth}{step.text}{stored}")
        return "\n".join(lines)

    def _ending(self) -> str:
        return "Send to the client"

    def _results(self, wiring: Wiring) -> Any:
        def attach(step: Step) -> Any:
            return step.attach(*map(attach, step.inputs)) if step.inputs else step.attach(wiring)

        return attach(self.planned.step)


@dataclass(frozen=True)
class PushQuery(Query):
    limit: int | None
    is_bounded: bool
    """A pull query on a stream: it reads from the start, and stops at the present end."""

    @property
    def is_table(self) -> bool:
        return self.planned.is_table

    @property
    def key_columns(self) -> tuple[str, ...] | None:
        return self.planned.key_columns

    def app(
        self,
        id: str,
        emit: Callable[[Row, bool], object],
        schemas: Schemas | None,
        log: ProcessingLog,
        **options: Any,
    ) -> App:
        """`emit` gets each row, and whether it tells of a table's row that was deleted."""
        is_table, deleted_row = self.is_table, self.planned.deleted_row

        def send(key: Any, row: Row | None) -> None:
            if row is not None:
                emit(row, False)
            elif is_table and key is not None:
                emit(deleted_row(key, None), True)

        on_error = log.handler(id, self.settings[LOG_RECORDS])
        app = _QueryApp(id, self.table_topics, on_error=on_error, **options)
        self._results(Wiring(app, schemas)).peek(send)
        return app


@dataclass(frozen=True)
class PersistentQuery(Query):
    id: str
    sink: Source
    is_insert: bool = False
    paused: bool = False

    def app(self, id: str, schemas: Schemas | None, log: ProcessingLog, **options: Any) -> App:
        on_error = log.handler(self.id, self.settings[LOG_RECORDS])
        app = _QueryApp(id, self.table_topics, on_error=on_error, **options)
        stream, sink = self._results(Wiring(app, schemas)), self.sink
        if sink.read_only:  # Its query is only there to store the rows.
            return app
        has_window_keys, is_raw = self.planned.has_window_keys, self.planned.has_raw_keys
        if is_raw and not can_stay_raw(sink):
            stream, is_raw = stream.select_key(lambda key, _: unraw(key)), False
        if sink.time and not self.is_insert:
            read_time = time_reader(sink.time, sink.keys, sink.values)
            stream = stream.with_timestamp(
                (lambda key, row: read_time(key.key, row)) if has_window_keys else read_time
            )
        if has_window_keys:
            key = window_key_serializer(
                sink, RAW if is_raw else plain_key_serializer(sink, schemas)
            )
        else:
            key = RAW if is_raw else key_serializer(sink, schemas)
        stream.to(sink.topic, key=key, value=value_serializer(sink, schemas))
        return app

    def check_upgrade(self, new: "PersistentQuery") -> None:
        """The new query goes on from this one's offsets, with this one's state."""
        if _inputs(self) != _inputs(new):
            raise SqlError(f"{self.id} cannot change what it reads. DROP the {self.sink} first.")
        before, after = _states(self), _states(new)
        if before != after:
            old, changed = (
                "; ".join(s.form for s in each) or "nothing" for each in (before, after)
            )
            raise SqlError(
                f"{self.id} stores {old}, and the new query would store {changed}. "
                f"DROP the {self.sink} first."
            )

    def _ending(self) -> str:
        if self.sink.read_only:
            return "Keep for pull queries"
        return f"Write the {self.sink} to the topic {self.sink.topic}"


def _inputs(query: Query) -> list[object]:
    return [(s.kind, s.topic, s.keys, s.key_format, s.window, s.time) for s in query.sources]


def _states(query: Query) -> list[State]:
    return [step.state for _, step in query.planned.step.walk() if step.state]
