"""The columns by which a table or a query is followed."""

from collections.abc import Sequence
from dataclasses import dataclass

from kafkalite.connect import ConnectError
from kafkalite.connect._connectors.jdbc.databases.base import Column, Table
from kafkalite.connect._connectors.jdbc.settings import ColumnRules, SourceSettings

_INTEGERS = ("int8", "int16", "int32", "int64")
_TIMES = ("timestamp", "instant", "date")


@dataclass(frozen=True)
class Order:
    stamps: Sequence[Column]
    counter: Column | None  # the incrementing column
    serial: Column | None  # orders the rows that have no timestamp
    tie: Sequence[str]  # the primary key, which orders equal timestamps where there is no counter
    stamp_may_be_null: bool
    counter_may_be_null: bool


@dataclass(frozen=True)
class Chooser:
    columns: Sequence[Column]
    shape: Table | None  # None for a view or a query
    settings: SourceSettings
    has_loose_types: bool

    def order(self, table_names: Sequence[str]) -> Order:
        """Raises `ConnectError` if the columns that the settings name will not do."""
        key = [one for one in self.columns if self.shape and one.name in self.shape.key]
        serial = key[0] if len(key) == 1 and _is_whole(key[0]) else None
        stamps = self._stamps(table_names) if "timestamp" in self.settings.mode else []
        counter = None
        if "incrementing" in self.settings.mode:
            counter = serial = self._counter(table_names, serial)
        fits_an_offset = all(one.kind in (*_INTEGERS, "string") for one in key)
        return Order(
            stamps,
            counter,
            serial,
            [one.name for one in key] if fits_an_offset and not counter else [],
            # In SQLite, text that is no time sorts as NULL does.
            bool(stamps) and (self._may_be_null(stamps) or self.has_loose_types),
            counter is not None and self._may_be_null([counter]),
        )

    def _stamps(self, table_names: Sequence[str]) -> list[Column]:
        settings = self.settings
        ruled = _ruled(settings.timestamp_columns_mapping, table_names)
        names = ruled or settings.timestamp_column_name
        if not (stamps := [self._named(name, "timestamp.column.name") for name in names]):
            raise ConnectError("timestamp.columns.mapping has no rule for it")
        for column in stamps:
            if column.kind not in _TIMES and not self.has_loose_types:
                raise ConnectError(f"the column {column.name} is not a timestamp")
        kinds = {column.kind for column in stamps}
        if "instant" in kinds and len(kinds) > 1 and settings.zone.key != "UTC":
            raise ConnectError("only some of its timestamp columns have a time zone")
        return stamps

    def _counter(self, table_names: Sequence[str], serial: Column | None) -> Column:
        ruled = _ruled(self.settings.incrementing_column_mapping, table_names)
        name = ruled[0] if ruled else self.settings.incrementing_column_name
        counter = self._named(name, "incrementing.column.name") if name else serial
        if not counter:
            raise ConnectError("it has no integer key, so set incrementing.column.name")
        is_unknown = self.has_loose_types and not self.shape
        if not (_is_whole(counter) or is_unknown):
            raise ConnectError(f"the incrementing column {counter.name} does not hold integers")
        return counter

    def _named(self, name: str, key: str) -> Column:
        # A query's columns have lost their tables' names, as in o.id.
        for wanted in (name, name.rpartition(".")[2].strip('"`')):
            alike = [one for one in self.columns if one.name.lower() == wanted.lower()]
            if alike:
                return next((one for one in alike if one.name == wanted), alike[0])
        names = ", ".join(one.name for one in self.columns)
        raise ConnectError(f"{key} is {name}, but the columns are {names}")

    def _may_be_null(self, columns: Sequence[Column]) -> bool:
        if not self.shape:
            return True
        may_be = all(self.shape.columns[one.name].is_nullable for one in columns)
        if may_be and self.settings.validate_non_null:
            names = ", ".join(one.name for one in columns)
            raise ConnectError(f"{names} may be NULL. Forbid that, or set validate.non.null=false")
        return may_be


def _ruled(rules: ColumnRules | None, table_names: Sequence[str]) -> Sequence[str]:
    return next((to for rule, to in rules or () if any(map(rule.fullmatch, table_names))), ())


def _is_whole(column: Column) -> bool:
    return column.kind in _INTEGERS or (column.kind == "decimal" and column.scale == 0)
