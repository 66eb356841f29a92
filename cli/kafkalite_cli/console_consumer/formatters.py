"""What the console consumer prints for records."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from kafkalite import client
from kafkalite.protocol.errors import MalformedMessage
from kafkalite_cli.console_consumer.deserializers import Undecodable, deserializer
from kafkalite_cli.shared.entries import Entry, Kind, boolean, raw_bytes, read_all

Formatter = Callable[[Sequence["client.Record"]], bytes]

_FIELDS = ("timestamp", "partition", "offset", "headers", "key", "value")  # in the order printed
_KINDS: dict[str, Kind[Any]] = {
    **{f"print.{field}": boolean for field in _FIELDS},
    **{f"{field}.deserializer": deserializer for field in ("key", "value", "headers")},
    **{f"{part}.separator": raw_bytes for part in ("key", "line", "headers")},
    "null.literal": raw_bytes,
}


def default_formatter(properties: Mapping[str, Entry], *, has_schemas: bool = False) -> Formatter:
    values: dict[str, Any] = {}
    if has_schemas or "schema.registry.url" in properties:
        from kafkalite_cli.console_consumer.registered import take_deserializers

        found = take_deserializers(properties := dict(properties))
        values = {f"{field}.deserializer": each for field, each in found.items()}
    values |= read_all(properties, _KINDS)
    null: bytes = values.get("null.literal", b"null")
    between_fields: bytes = values.get("key.separator", b"\t")
    between_headers: bytes = values.get("headers.separator", b",")
    ending: bytes = values.get("line.separator", b"\n")

    def printer_of(field: str) -> Callable[[bytes | None], bytes]:
        deserialize = values.get(f"{field}.deserializer", bytes)
        return lambda data: null if data is None else deserialize(data)

    show_key, show_value, show_header = map(printer_of, ("key", "value", "headers"))

    def headers(record: "client.Record") -> bytes:
        pairs = [raw_bytes(name) + b":" + show_header(value) for name, value in record.headers]
        return between_headers.join(pairs) if pairs else b"NO_HEADERS"

    fields: dict[str, Callable[[client.Record], bytes]] = {
        "timestamp": lambda record: f"{record.timestamp_type}:{record.timestamp}".encode(),
        "partition": lambda record: b"Partition:%d" % record.partition,
        "offset": lambda record: b"Offset:%d" % record.offset,
        "headers": headers,
        "key": lambda record: show_key(record.key),
        "value": lambda record: show_value(record.value),
    }
    shown = [fields[field] for field in _FIELDS if values.get(f"print.{field}", field == "value")]
    if not shown:
        return silent_formatter({})
    is_plain = shown == [fields["value"]] and values.get("value.deserializer", bytes) is bytes

    def show_all(records: Sequence["client.Record"]) -> bytes:
        if is_plain:
            lines = [null if record.value is None else record.value for record in records]
        else:
            lines = [between_fields.join([show(record) for show in shown]) for record in records]
        return ending.join([*lines, b""])

    return show_all


def silent_formatter(properties: Mapping[str, Entry]) -> Formatter:
    read_all(properties, {})
    return lambda records: b""


def commit_formatter(properties: Mapping[str, Entry], *, as_json: bool) -> Formatter:
    from kafkalite_cli.shared.group_records import commit_line

    read_all(properties, {})

    def show(records: Sequence["client.Record"]) -> bytes:
        try:
            return b"".join([commit_line(record, as_json=as_json) for record in records])
        except MalformedMessage as error:
            raise Undecodable(f"it is not a record of __consumer_offsets ({error})") from None

    return show


FORMATTERS: dict[str, Callable[[Mapping[str, Entry]], Formatter]] = {
    "DefaultMessageFormatter": default_formatter,
    # A record's id says which type of schema it has, so these three are one.
    "AvroMessageFormatter": partial(default_formatter, has_schemas=True),
    "JsonSchemaMessageFormatter": partial(default_formatter, has_schemas=True),
    "ProtobufMessageFormatter": partial(default_formatter, has_schemas=True),
    "NoOpMessageFormatter": silent_formatter,
    "OffsetsMessageFormatter": partial(commit_formatter, as_json=True),
    "GroupMetadataManager$OffsetsMessageFormatter": partial(commit_formatter, as_json=False),
}
