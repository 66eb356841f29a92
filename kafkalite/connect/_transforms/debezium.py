"""Debezium's ExtractNewRecordState, which turns a change event into the row itself."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from kafkalite.connect._data.inference import zero_of
from kafkalite.connect._data.mapping import expected, fill_defaults
from kafkalite.connect._data.plugins import CACHED_SCHEMAS, R, Transform
from kafkalite.connect._data.records import Header
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import setting
from kafkalite.connect._transforms.base import NullSettings, field_of, with_fields

# What becomes of a delete, and whether the tombstone that follows it is kept.
_MODES = {
    "drop": ("drop", False),
    "tombstone": ("none", False),
    "delete-to-tombstone": ("none", False),
    "rewrite": ("rewrite", False),
    "rewrite-with-tombstone": ("rewrite", True),
}
_STRUCT_OF = {
    **dict.fromkeys(("op", "ts_ms", "ts_us", "ts_ns")),
    **dict.fromkeys(("id", "total_order", "data_collection_order"), "transaction"),
}
_DELETED = "__deleted"
_EVENT_FIELDS = {"before", "after", "source", "op"}
_STRING = Schema("string")
_NO_KEY = object()


class UnwrapSettings(NullSettings):
    refused = {  # noqa: RUF012
        "drop.fields.header.name": "It needs ExtractChangedRecordState, which is not here."
    }
    ignored = ("drop.fields.from.key", "drop.fields.keep.schema.compatible")  # options of that

    delete_tombstone_handling_mode: (
        Literal["tombstone", "drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"]
        | None
    ) = setting(default=None, doc="What a delete becomes. By default, a tombstone.")
    drop_tombstones: bool | None = setting(default=None, doc="The older setting for tombstones.")
    delete_handling_mode: Literal["drop", "rewrite", "none"] | None = setting(
        default=None, doc="The older setting for deletes."
    )
    add_fields: tuple[str, ...] = setting(default=(), doc="Such as op,table,source.ts_ms:when.")
    add_fields_prefix: str = setting(default="__", doc="What begins an added field's name.")
    add_headers: tuple[str, ...] = setting(default=(), doc="As add.fields, for headers.")
    add_headers_prefix: str = setting(default="__", doc="What begins an added header's name.")
    route_by_field: str = setting(default="", doc="A column whose value is the topic.")

    def check(self) -> Iterable[Problem]:
        for key, specs in ("add.fields", self.add_fields), ("add.headers", self.add_headers):
            for spec in specs:
                if spec.count(":") > 1 or spec.partition(":")[0].count(".") > 1:
                    yield Problem(key, f"{spec!r} is not FIELD, STRUCT.FIELD or either with :NAME.")

    @property
    def passes_deletes(self) -> bool:
        """Whether a tombstone is dropped only because its delete has been passed on already."""
        is_asked = self.drop_tombstones and not self.delete_tombstone_handling_mode
        return self.handling[0] == "rewrite" or (self.handling[0] == "none" and not is_asked)

    @property
    def handling(self) -> tuple[str, bool]:
        """The new setting outranks the old two, whose defaults were to drop both records."""
        has_old = self.drop_tombstones is not None or self.delete_handling_mode is not None
        if self.delete_tombstone_handling_mode or not has_old:
            return _MODES[self.delete_tombstone_handling_mode or "tombstone"]
        return self.delete_handling_mode or "drop", self.drop_tombstones is False


class _Extra(NamedTuple):
    """A field of the event that is added to the row, or to the headers."""

    name: str
    struct: str | None
    field: str
    schema: Schema | None = None

    @staticmethod
    def parse(prefix: str, spec: str) -> "_Extra":
        path, _, name = spec.partition(":")
        struct, _, field = path.rpartition(".")
        name = prefix + (name or path.replace(".", "_"))
        return _Extra(name, struct or _STRUCT_OF.get(field, "source"), field)

    def within(self, event: Schema) -> "_Extra | None":
        """A field that its struct lacks is looked for at the top, and else left out."""
        for struct in self.struct, None:
            parent = event.by_name.get(struct) if struct else event
            if parent and (schema := parent.by_name.get(self.field)):
                found = schema.replace(optional=True, default=None)
                return self._replace(struct=struct, schema=found)
        return None

    def value(self, event: dict[str, Any]) -> Any:
        parent = event.get(self.struct) if self.struct else event
        return parent.get(self.field) if isinstance(parent, dict) else None


class _Plan(NamedTuple):
    row: Schema | None
    fields: list[_Extra]
    headers: list[_Extra]
    fill: Any = None


class ExtractNewRecordState(Transform):
    """Keeps the row as it is after a change. Any record that is no change event is passed on."""

    settings: UnwrapSettings

    def __init__(self, settings: UnwrapSettings) -> None:
        super().__init__(settings)
        self._on_delete, self._keeps_tombstones = settings.handling
        self._plain = _Plan(
            None,
            [_Extra.parse(settings.add_fields_prefix, spec) for spec in settings.add_fields],
            [_Extra.parse(settings.add_headers_prefix, spec) for spec in settings.add_headers],
        )
        # The key of each partition's last record, if that was a delete.
        self._deleted: dict[tuple[str, int | None], Any] = {}
        self._rows: dict[str, Schema | None] = {}  # each topic's last schema, under `rewrite`
        self._plan = lru_cache(CACHED_SCHEMAS)(self._new_plan)

    def _new_plan(self, event: Schema) -> _Plan | None:
        if not (event.name or "").endswith(".Envelope"):
            return None
        fields, headers = (
            [found for extra in extras if (found := extra.within(event))]
            for extras in (self._plain.fields, self._plain.headers)
        )
        row = field_of(event, "after")
        deleted = [(_DELETED, _STRING.replace(optional=True))] * (self._on_delete == "rewrite")
        added = [*row.fields, *deleted, *((extra.name, extra.schema) for extra in fields)]
        fill = fill_defaults(row, None) if self.settings.replace_null_with_default else None
        return _Plan(with_fields(row, added).replace(optional=False), fields, headers, fill)

    def apply(self, record: R) -> R | None:
        event = record.value
        place = record.topic, record.partition
        deleted = self._deleted.pop(place, _NO_KEY)
        if event is None:
            # After a truncate or compaction no event comes first, so only this can delete the row.
            is_needed = self.settings.passes_deletes and deleted != record.key
            if not (self._keeps_tombstones or is_needed):
                return None
            added = [Header(h.name, "d", _STRING) for h in self._plain.headers if h.field == "op"]
            record = replace(record, headers=(*record.headers, *added))
            is_rewritten = self._on_delete == "rewrite" and not self._keeps_tombstones
            return self._as_deleted_row(record) if is_rewritten else record
        if record.value_schema:
            plan = self._plan(record.value_schema)
        else:
            plan = (
                self._plain if isinstance(event, dict) and event.keys() >= _EVENT_FIELDS else None
            )
        if plan is None:
            return record
        is_delete = event.get("after") is None
        row = event.get("before" if is_delete else "after")
        if (row is None and event.get("op") != "d") or (is_delete and self._on_delete == "drop"):
            return None  # With no row, it is a truncate.
        if not isinstance(row, dict | None):
            raise expected("a struct as the changed row", row)
        if plan.headers:
            added = [Header(each.name, each.value(event), each.schema) for each in plan.headers]
            record = replace(record, headers=(*record.headers, *added))
        if self.settings.route_by_field and row:
            record = self._routed(record, row)
        if is_delete:
            self._deleted[place] = record.key
        if is_delete and (self._on_delete == "none" or row is None):
            return replace(record, value=None, value_schema=None)
        row = plan.fill(row) if plan.fill else row
        if self._on_delete == "rewrite":
            row = row | {_DELETED: "true" if is_delete else "false"}
            self._rows[place[0]] = plan.row
        if plan.fields:
            row = row | {each.name: each.value(event) for each in plan.fields}
        return replace(record, value=row, value_schema=plan.row)

    def _as_deleted_row(self, tombstone: R) -> R:
        """As from a table that logs only the key of a deleted row."""
        key, key_schema = tombstone.key, tombstone.key_schema
        if not isinstance(key, dict):
            return tombstone
        schema = self._rows.get(tombstone.topic)
        if not schema and key_schema and key_schema.type == "struct":
            schema = Schema.struct([*key_schema.fields, (_DELETED, _STRING.replace(optional=True))])
        row = (
            key | {_DELETED: "true"} | {f.name: "d" for f in self._plain.fields if f.field == "op"}
        )
        if schema:
            row = {name: row.get(name, zero) for name, zero in zero_of(schema).items()}
        return replace(tombstone, value=row, value_schema=schema)

    def _routed(self, record: R, row: dict[str, Any]) -> R:
        name = self.settings.route_by_field
        if name not in row or not isinstance(topic := row[name], str | None):
            raise DataError(f"route.by.field needs a text column called {name!r}")
        return replace(record, topic=topic) if topic and topic.strip() else record
