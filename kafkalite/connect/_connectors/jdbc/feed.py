"""One table or query: what each poll of it reads, and its stored offset."""

import datetime
import json
import logging
import time
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from kafkalite.connect import ConnectError, Position, SourceBatch
from kafkalite.connect._connectors.jdbc.databases.base import (
    Database,
    Row,
    Table,
    TableName,
    bound,
    quoted,
    table_clause,
)
from kafkalite.connect._connectors.jdbc.order import Chooser
from kafkalite.connect._connectors.jdbc.reading import MICROSECOND, RowReader
from kafkalite.connect._connectors.jdbc.scan import Horizon, Scan, beyond, earliest_stamp, pages
from kafkalite.connect._connectors.jdbc.settings import SourceSettings
from kafkalite.connect._connectors.jdbc.tables import names_of
from kafkalite.connect._data.logical import timestamp_from_ms, timestamp_to_ms

log = logging.getLogger(__name__)

_WARN_AFTER_S = 60


class Feed:
    def __init__(self, database: Database, table: TableName | None, settings: SourceSettings):
        self._database, self._table, self._settings = database, table, settings
        self.name = f"the table {table}" if table else "the query"
        self.due = 0.0
        self.waiting_for: str | None = None
        self._has_warned = False
        self._offset: dict[str, Any] = {}
        self._scans: list[Scan] = []

    # Setting up

    def partitions(self) -> list[Position]:
        """The one that offsets are stored under, then those that Java workers may have used."""
        if not self._table:
            return [{"query": "query"}]
        names = [str(self._table), *names_of(self._table, self._database.catalog)]
        return [*({"protocol": "1", "table": name} for name in names), {"table": self._table.name}]

    def prepare(self) -> None:
        """Find the columns to follow. Raises `ConnectError` if they will not do."""
        database, table = self._database, self._table
        with database.stream(self._everything().limit(0)) as result:
            result.fetch(1)
        RowReader(result.columns, (), None, self._settings)
        self._relation = self._from([column.name for column in result.columns])
        self._shape = self._reflect()
        names = names_of(table, database.catalog) if table else []
        chooser = Chooser(result.columns, self._shape, self._settings, database.has_loose_types)
        self._order = chooser.order(names)
        counter, waits = self._order.counter, self._settings.wait_for_open_transactions
        is_by_id = waits and not self._order.stamps
        if is_by_id and table and counter and database.hands_out_blocks(table, counter.name):
            raise ConnectError(
                f"the sequence of {counter.name} has a CACHE, so ids are not used in order and "
                "rows would be missed. Give it CACHE 1, or poll by timestamp"
            )
        is_utc = any(column.kind == "instant" for column in self._order.stamps)
        self._zone: datetime.tzinfo = datetime.UTC if is_utc else self._settings.zone

    def _reflect(self) -> Table | None:
        """A view or a query does not say which columns are keys, or may be NULL."""
        shape = self._database.reflect(self._table) if self._table else None
        return shape if shape and not shape.is_view else None

    def _from(self, columns: Sequence[str] = ()) -> sa.FromClause:
        if self._table:
            return table_clause(self._table, columns)
        query = _verbatim((self._settings.query or "").rstrip("; \t\r\n"))
        return query.columns(*(sa.column(quoted(name)) for name in columns)).subquery("q")

    def _everything(self) -> sa.Select[Any]:
        return sa.select(sa.text("*")).select_from(self._from())

    def resume(self, offset: Position | None) -> None:
        self._offset = dict(offset or {})
        order, columns = self._order, self._relation.c
        counters = [columns[order.counter.name]] if order.counter else []
        # Rows that these conditions find have no place in any order.
        self._unordered = [key.is_(None) for key in counters if order.counter_may_be_null]
        if not order.stamps:
            position = self._stored("incrementing")
            self._scans = [Scan(counters, 1, False, sa.true(), position)] if counters else []
            return
        stamps = [self._database.timestamp_key(columns[one.name]) for one in order.stamps]
        stamp = sa.func.coalesce(*stamps) if len(stamps) > 1 else stamps[0]
        keys = [stamp, *counters, *(columns[name] for name in order.tie)]
        self._scans = [Scan(keys, 1 + len(counters), True, sa.true(), self._stored_stamp())]
        if order.stamp_may_be_null:
            if order.serial:
                position = self._stored("undated_incrementing")
                serials = [columns[order.serial.name]]
                self._scans.append(Scan(serials, 1, False, stamp.is_(None), position))
            else:
                self._unordered.append(stamp.is_(None))

    # Offsets

    def _stored(self, name: str) -> Row:
        return () if self._offset.get(name) is None else (self._offset[name],)

    def _stored_stamp(self) -> Row:
        offset, initial = self._offset, self._settings.timestamp_initial
        if offset.get("timestamp") is None:
            if initial is None:
                return ()
            offset["timestamp"] = timestamp_to_ms(self._database.now()) if initial < 0 else initial
        when = timestamp_from_ms(offset["timestamp"])
        if (nanos := offset.get("timestamp_nanos")) is not None:
            when = when.replace(microsecond=nanos // 1000)
        rest = self._stored("incrementing") if self._order.counter else ()
        if "last_key" in offset:
            last = json.loads(offset["last_key"])
            if list(last) == list(self._order.tie):
                rest = tuple(last.values())
            else:  # The key has changed, so all the rows of this timestamp are read again.
                when -= MICROSECOND
        local = when.astimezone(self._zone).replace(tzinfo=None, fold=0)
        return (self._database.timestamp_bound(local), *rest)

    def _advance(self, scan: Scan, position: Row) -> Position:
        scan.position, offset = position, self._offset
        if not scan.by_time:
            name = "undated_incrementing" if self._order.stamps else "incrementing"
            offset[name] = _whole(position[0])
            return dict(offset)
        if str(position[0]).startswith("0000"):  # MariaDB's zero date comes before any offset.
            return dict(offset)
        when = _instant(position[0], self._zone)
        offset.update(timestamp=timestamp_to_ms(when), timestamp_nanos=when.microsecond * 1000)
        offset.pop("last_key", None)
        if self._order.counter:
            offset["incrementing"] = _whole(position[1])
        elif self._order.tie:
            offset["last_key"] = json.dumps(dict(zip(self._order.tie, position[1:], strict=True)))
        return dict(offset)

    def opening(self) -> Iterator[SourceBatch]:
        """Stores "now" as the start at once. After a restart it would be a later time."""
        if self._settings.timestamp_initial == -1 and set(self._offset) == {"timestamp"}:
            yield SourceBatch((), self.partitions()[0], dict(self._offset))

    # Polling

    def poll(self) -> Iterator[SourceBatch]:
        """Read what is safe to read, and set `due`."""
        self.waiting_for = None
        if not self._scans:
            yield from self._read(self._everything(), None)
        held = [scan for scan in self._scans if scan.horizon]
        if self._scans and not held:
            self._refuse_unordered()
            for scan in self._scans:
                scan.horizon = self._observe(scan)
        pause = self._settings.poll_interval_ms / 1000
        for scan in self._scans:
            if not (horizon := scan.horizon):
                continue
            if who := horizon.writers():
                waited_s = time.monotonic() - horizon.since
                self._note_wait(who, waited_s)
                pause = min(max(waited_s / 20, 0.02), 1)
            else:
                scan.horizon, self._has_warned = None, False
                yield from self._read(self._up_to(scan, horizon.top), scan)
        self.due = time.monotonic() + pause

    def _note_wait(self, who: str, waited_s: float) -> None:
        self.waiting_for = who
        if waited_s > _WARN_AFTER_S and not self._has_warned:
            self._has_warned = True
            log.warning("New rows of %s have waited %d s for %s", self.name, waited_s, who)

    def _select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._relation)

    def _refuse_unordered(self) -> None:
        for condition in self._unordered:
            if self._database.run(self._select(sa.text("1")).where(condition).limit(1)):
                raise ConnectError(
                    "a row has no timestamp or no incrementing value, so it would never be read. "
                    "Give it one, or leave it out with a query"
                )

    def _observe(self, scan: Scan) -> Horizon | None:
        database, settings, key = self._database, self._settings, scan.keys[0]
        highest = self._select(sa.func.max(key)).where(scan.unread())
        if scan.by_time:
            delay = datetime.timedelta(milliseconds=settings.timestamp_delay_interval_ms)
            is_date = any(column.kind == "date" for column in self._order.stamps)
            limit = earliest_stamp(database.now() - delay, self._zone, is_date)
            highest = highest.where(key < bound(database.timestamp_bound(limit)))
        [(top,)] = database.run(highest)
        if top is None:
            return None
        if not settings.wait_for_open_transactions:
            return Horizon(top, lambda: None)
        return Horizon(top, database.writers(self._table if self._shape else None, scan.by_time))

    def _up_to(self, scan: Scan, top: Any) -> sa.Select[Any]:
        select = self._select(sa.text("*")).where(scan.unread(), scan.keys[0] <= bound(top))
        if self._settings.wait_for_open_transactions and (
            stop := self._database.first_uncommitted(select, scan.keys, scan.ordered)
        ):
            self.waiting_for = "a row that has not committed"
            select = select.where(beyond(scan.keys, stop, upward=False))
        return select.order_by(*scan.keys)

    def _read(self, select: sa.Select[Any], scan: Scan | None) -> Iterator[SourceBatch]:
        settings, partition = self._settings, self.partitions()[0]
        keys, name = scan.keys if scan else (), self._table.name if self._table else None
        computed = {
            f"kafkalite_key_{n}": key
            for n, key in enumerate(keys)
            if not isinstance(key, sa.ColumnClause)
        }
        select = select.add_columns(*(key.label(label) for label, key in computed.items()))
        if settings.query_suffix:
            select = select.suffix_with(_verbatim(settings.query_suffix))
        shape = self._reflect()
        required = [n for n, one in shape.columns.items() if not one.is_nullable] if shape else []
        with self._database.stream(select) as result:
            # The types are the result's own, so they follow an ALTER TABLE exactly.
            columns = result.columns[: len(result.columns) - len(computed)]
            reader = RowReader(columns, required, name, settings)
            if not scan:
                while rows := result.fetch(settings.batch_max_rows):
                    yield SourceBatch(reader.records(rows), partition)
                return
            names = [column.name for column in result.columns]
            labels = iter(computed)
            places = [
                names.index(key.name if isinstance(key, sa.ColumnClause) else next(labels))
                for key in keys
            ]
            for rows, position in pages(result, settings.batch_max_rows, places):
                records = reader.records(rows)
                offset = self._advance(scan, position) if position else None
                yield SourceBatch(records, partition, offset)


def _verbatim(sql: str) -> sa.TextClause:
    """The user's own SQL, in which a colon is no parameter and a comment may end the line."""
    return sa.text(sql.replace(":", "\\:") + "\n")


def _whole(counter: Any) -> int:
    if not isinstance(counter, int | Decimal):  # In SQLite, only the values can show this.
        raise ConnectError("the incrementing column does not hold integers")
    return int(counter)


def _instant(stamp: Any, zone: datetime.tzinfo) -> datetime.datetime:
    """Of a time that the zone's clock shows twice or never, the earlier reading."""
    when = datetime.datetime.fromisoformat(str(stamp))
    if when.tzinfo:
        return when
    return min(when.replace(tzinfo=zone, fold=fold).astimezone(datetime.UTC) for fold in (0, 1))
