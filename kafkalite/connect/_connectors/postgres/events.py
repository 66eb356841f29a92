"""Turns the rows of one table into change records."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from kafkalite.connect import ConnectError, Header, Schema, SourceRecord
from kafkalite.connect._connectors.postgres import catalog, envelope
from kafkalite.connect._connectors.postgres.catalog import Column
from kafkalite.connect._connectors.postgres.columns import Forms, zero
from kafkalite.connect._connectors.postgres.envelope import Struct
from kafkalite.connect._connectors.postgres.pgoutput import UNCHANGED, Change, Row
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.settings import PostgresSettings, allows, lengths


def is_in_value(settings: PostgresSettings, table: str, column: Column) -> bool:
    name = f"{table}.{column.name}"
    return allows(settings.column_include_list, settings.column_exclude_list, name)


def is_computable(session: Session, table: str, column: Column) -> bool:
    """The stream evaluates a generated column's expression, which must be safe for it to run."""
    if not column.is_trusted:
        session.warn(
            f"The generated column {table}.{column.name} is left out: it uses a function or a "
            "domain whose owner is neither the connector's role nor a superuser."
        )
    return column.is_trusted


class Events:
    """`columns` describes the rows that it is given. `order` is that of the schema's fields."""

    def __init__(
        self,
        session: Session,
        headers: Sequence[Header],
        name: tuple[str, str],
        columns: list[Column],
        key: Sequence[str],
        order: Sequence[str] = (),
    ) -> None:
        self._session = session
        self._settings = settings = session.settings
        self._headers = headers
        self.schema, self.table = name
        self.name = ".".join(name)
        self.topic = settings.topic(*name)
        self._skipped = settings.skipped_operations or ()

        types = catalog.types(session.db, {column.type for column in columns})
        forms = Forms(settings, types, catalog.money_scale(session.db))
        field = {c.name: _adjusted(c.name, settings.field_name_adjustment_mode) for c in columns}
        if len(set(field.values())) < len(field):
            raise ConnectError(f"field.name.adjustment.mode gives two of {self.name} one name.")
        places = {name: place for place, name in enumerate(order)}
        ordered = sorted(columns, key=lambda column: places.get(column.name, len(places)))
        shown = [c for c in ordered if is_in_value(settings, self.name, c)]
        used = [c for c in columns if c.name in key or c in shown]

        self._names = list(field.values())
        self._key = [field[name] for name in key]
        self._forms = {field[c.name]: forms.of(c) for c in used}
        self._parsers = [(name, form.parse) for name, form in self._forms.items() if form.parse]
        self._hidden = [field[c.name] for c in columns if c not in shown]
        self._masks: dict[str, Callable[[Any], Any]] = {}
        self._mask_notes: dict[str, dict[str, str]] = {}  # parameters for their schemas
        for column in shown:
            self._add_mask(column, field[column.name])
        self._shown = [field[c.name] for c in shown]
        self._make_schemas()

    def _make_schemas(self) -> None:
        stem = f"{self._settings.topic_prefix}.{self.name}"
        stem = _adjusted(stem, self._settings.schema_name_adjustment_mode, keep=".")
        schemas = {name: form.schema for name, form in self._forms.items()}
        self._required = [name for name, schema in schemas.items() if not schema.optional]
        key = {name: schemas[name] for name in self._key}
        self.key_schema = Schema.struct(key, name=f"{stem}.Key") if key else None
        shown = {name: schemas[name] for name in self._shown}
        for name, note in self._mask_notes.items():
            shown[name] = shown[name].replace(parameters={**shown[name].parameters, **note})
        row = Schema.struct(shown, name=f"{stem}.Value", optional=True)
        self.value_schema = envelope.schema_around(row, f"{stem}.Envelope")

    def _add_mask(self, column: Column, field: str) -> None:
        name, schema = f"{self.name}.{column.name}", self._forms[field].schema
        masks = [n for n, names in lengths(self._settings.column_mask_with) if names.match(name)]
        cuts = [n for n, names in lengths(self._settings.column_truncate_to) if names.match(name)]
        if masks:
            if schema.type != "string":
                raise ConnectError(f"{name} is not text, so it cannot be masked. Exclude it.")
            self._masks[field] = lambda _: "*" * masks[0]
            self._mask_notes[field] = {"masked": "true"}
        elif cuts and schema.type in ("string", "bytes") and not schema.logical:
            self._masks[field] = lambda value: value and value[: cuts[0]]
            self._mask_notes[field] = {"truncateLength": str(cuts[0])}

    def read(self, texts: Row, blank: Struct) -> SourceRecord:
        """The record of a row that a snapshot read."""
        value = blank.copy()
        key, value["after"] = self._parse(texts)
        return SourceRecord(
            self.topic, value, self.value_schema, key, self.key_schema, None, None, self._headers
        )

    def changed(self, change: Change, blank: Struct, source: Struct) -> list[SourceRecord]:
        old_key = before = key = after = None
        if change.old is not None:
            old_key, before = self._parse(change.old, is_whole=change.is_old_whole)
        if change.new is not None:
            key, after = self._parse(change.new)
        value = blank.copy()
        value["source"] = source
        if after is None:
            return self._deleted(old_key, before, value, self._headers)
        headers = self._headers
        records = []
        op = change.op
        if old_key is not None and old_key != key:
            moved_to = Header("__debezium.newkey", key, self.key_schema)
            records = self._deleted(old_key, before, value.copy(), (moved_to, *headers))
            headers = (Header("__debezium.oldkey", old_key, self.key_schema), *headers)
            op, before = "c", None
        elif (
            change.is_old_whole and self._settings.skip_messages_without_change and before == after
        ):
            return []
        if op not in self._skipped:
            value["before"], value["after"], value["op"] = before, after, op
            records.append(self.record(key, value, headers))
        return records

    def count(self, change: Change) -> int:
        """How many records `changed` will make, apart from tombstones. It reads only the texts."""
        old, new = change.old, change.new
        if old is None or new is None:
            return int(change.op not in self._skipped)
        pairs = zip(self._names, old, new, strict=False)
        altered = {name for name, was, now in pairs if now is not UNCHANGED and now != was}
        if altered.intersection(self._key):
            return sum(op not in self._skipped for op in "dc")
        if self._settings.skip_messages_without_change and change.is_old_whole:
            return int("u" not in self._skipped and not altered.isdisjoint(self._shown))
        return int("u" not in self._skipped)

    def _deleted(
        self, key: Struct | None, before: Struct | None, value: Struct, headers: Sequence[Header]
    ) -> list[SourceRecord]:
        if "d" in self._skipped:
            return []
        value["before"], value["op"] = before, "d"
        records = [self.record(key, value, headers)]
        if self._settings.tombstones_on_delete and key is not None:
            records.append(records[0].replace(value=None, value_schema=None))
        return records

    def record(self, key: Struct | None, value: Struct, headers: Sequence[Header]) -> SourceRecord:
        key_schema = None if key is None else self.key_schema
        return SourceRecord(self.topic, value, self.value_schema, key, key_schema, headers=headers)

    def sample(self, source: Struct) -> SourceRecord:
        """A record such as the table has, to ask the transforms where they would send it."""
        row = {name: zero(form) for name, form in self._forms.items()}
        value = envelope.blank("r", source) | {"after": {name: row[name] for name in self._shown}}
        return self.record({name: row[name] for name in self._key} or None, value, self._headers)

    def _parse(self, texts: Row, is_whole: bool = True) -> tuple[Struct | None, Struct]:
        row = dict(zip(self._names, texts, strict=True))
        has_nulls = None in texts
        try:
            if UNCHANGED in texts:
                raise ValueError
            for name, parse in self._parsers:
                text = row[name]
                if text is not None:
                    row[name] = parse(text)
        except ValueError:
            row, has_nulls = self._parse_with_care(texts), True
        if has_nulls:
            for name in self._required:
                if row[name] is None:
                    row[name] = self._for_missing(name, is_whole)
        names = self._key
        if len(names) == 1:
            key = {names[0]: row[names[0]]}
        else:
            key = {name: row[name] for name in names} or None  # type: ignore[assignment]
        if self._hidden or self._masks:
            for name in self._hidden:
                del row[name]
            for name, mask in self._masks.items():
                row[name] = mask(row[name])
        return key, row

    def _for_missing(self, name: str, is_whole: bool) -> Any:
        form = self._forms[name]
        if not is_whole:
            return zero(form)
        # The catalog is newer than this row: the column became NOT NULL later.
        self._forms[name] = form._replace(schema=form.schema.replace(optional=True))
        self._make_schemas()
        return None

    def _parse_with_care(self, texts: Row) -> Struct:
        row = dict(zip(self._names, texts, strict=True))
        for name, form in self._forms.items():
            if row[name] is UNCHANGED:
                row[name] = self._placeholder(form.schema)
            elif row[name] is not None and form.parse:
                try:
                    row[name] = form.parse(row[name])
                except ValueError as error:
                    row[name] = None
                    self._unconverted(name, error)
        return row

    def _unconverted(self, name: str, error: ValueError) -> None:
        mode = self._settings.event_converting_failure_handling_mode
        message = f"A value of {self.name}.{name} cannot be converted: {error}."
        if mode == "fail" or name in self._key:
            raise ConnectError(
                f"{message} To send null in place of such values outside the key, "
                "set event.converting.failure.handling.mode to warn."
            )
        if mode == "warn":
            self._session.warn(f"{message} It was sent as null.")

    def _placeholder(self, schema: Schema) -> str | bytes | None:
        text = self._settings.unavailable_value_placeholder
        if schema.type == "bytes" and not schema.logical:
            return text.encode()
        return text if schema.type == "string" else None


def _adjusted(name: str, mode: str, keep: str = "") -> str:
    if mode == "none":
        return name
    return re.sub(r"^(?=[0-9])", "_", re.sub(f"[^a-zA-Z0-9_{keep}]", "_", name))
