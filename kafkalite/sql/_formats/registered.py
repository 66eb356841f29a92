"""The formats whose schemas are in a registry: AVRO, JSON_SR and PROTOBUF."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from kafkalite.client import LookupNeeded
from kafkalite.registry import (
    Codec,
    MemoryRegistry,
    Registry,
    RegistryError,
    Schema,
    Version,
    is_wire_format,
)
from kafkalite.sql._errors import SqlError
from kafkalite.sql._formats import avro, json, json_schema, protobuf
from kafkalite.sql._formats.format import Format, Row, RowCodec
from kafkalite.sql._formats.json import PREFIX_BYTES
from kafkalite.sql._formats.shapes import RECURSIVE, Path, Shape, adapter, holds, upper_case
from kafkalite.sql._types import Columns, StructType, contains
from kafkalite.sql._values.compounds import or_null, unchanged
from kafkalite.sql._values.documents import match_names

SCHEMA_TYPES = {"AVRO": "AVRO", "JSON_SR": "JSON", "PROTOBUF": "PROTOBUF"}
_NOT_FOUND = 404
_MOST_DECODERS = 1000
_ASK_AGAIN_S = 60

Decode = Callable[[bytes], Row | None]
Encode = Callable[[Row], bytes | None]


def subject_of(format: Format, topic: str) -> str:
    return f"{topic}-{format.part}"


def own_schema(format: Format, columns: Columns) -> Schema:
    module: Any = {"AVRO": avro, "JSON_SR": json_schema}.get(format.name, protobuf)
    schema: Schema = module.schema_of(format.whole(columns), format)
    return schema


def shape_of(codec: Codec, registry: Registry) -> Shape:
    if codec.schema.type == "JSON":
        return json_schema.Document(codec.schema, registry, {}).shape(Path())
    shape = avro.shape_of if codec.schema.type == "AVRO" else protobuf.shape_of
    return shape(codec.definition, Path())


def latest(registry: Registry, subject: str) -> Version | None:
    try:
        return registry.version(subject)
    except RegistryError as error:
        if error.status != _NOT_FOUND:
            raise
        return None


def _required(registry: Registry | None, format: Format) -> Registry:
    if registry is None:
        raise SqlError(f"{format.name} needs a schema registry. Set ksql.schema.registry.url.")
    return registry


@contextmanager
def _refusing(subject: str) -> Iterator[None]:
    try:
        yield
    except (RegistryError, ValueError) as error:
        raise SqlError(f"The schema for {subject}: {str(error).rstrip('.')}.") from None


def codec_by_id(format: Format, id: int, registry: Registry) -> Codec:
    if (found := registry.schema(id).type) != SCHEMA_TYPES[format.name]:
        raise ValueError(f"schema {id} is {found}, and the format is {format.name}")
    return registry.codec(id, format.full_name if format.name == "PROTOBUF" else None)


def infer_columns(format: Format, topic: str, registry: Registry | None) -> tuple[Format, Columns]:
    """Names are put in upper case, unless the schema was chosen by its id."""
    registry, subject = _required(registry, format), subject_of(format, topic)
    with _refusing(subject):
        id = format.schema_id
        if id is None:
            if not (version := latest(registry, subject)):
                raise ValueError(f"there is none. Register one, or list the {format.part} columns")
            id = version.id
        codec = codec_by_id(format, id, registry)
        whole = shape_of(codec, registry).type
        if contains(whole, RECURSIVE.name):
            raise ValueError("it is recursive, so list the columns that you need")
        whole = whole if format.schema_id is not None else upper_case(whole)
        if not format.wraps_one:
            return format, [("ROWKEY" if format.is_key else "ROWVAL", whole)]
        if not isinstance(whole, StructType):
            raise ValueError(f"it is {whole}, which has no fields. Use WRAP_SINGLE_VALUE=false")
        if not whole.fields:
            raise ValueError("it has no fields")
    if format.name == "PROTOBUF":
        format = dataclasses.replace(format, full_name=codec.definition.full_name)
    return format, whole.fields


def register_schema(
    format: Format,
    columns: Columns,
    topic: str,
    registry: Registry | None,
    *,
    only_if_absent: bool = False,
) -> None:
    """`only_if_absent` is for a source that is declared over a topic, which others may own."""
    if not format.infers or not columns:
        return
    registry, subject = _required(registry, format), subject_of(format, topic)
    with _refusing(subject):
        if format.schema_id is None:
            schema = own_schema(format, columns)
        else:
            codec = codec_by_id(format, format.schema_id, registry)
            _check_columns(format, columns, shape_of(codec, registry))
            schema = codec.schema
        if not (only_if_absent and latest(registry, subject)):
            registry.register(subject, schema)


def _check_columns(format: Format, columns: Columns, shape: Shape) -> None:
    """A schema that is chosen by its id must begin with the columns, in their order."""
    fits = holds(shape.type, format.whole(columns))
    if fits and format.wraps(columns) and isinstance(shape.type, StructType):
        names = [name for name, _ in shape.type.fields]
        fits = match_names([name for name, _ in columns], names) == names[: len(columns)]
    if not fits:
        raise ValueError(
            f"schema {format.schema_id} is {shape.type}, which does not begin with the columns of "
            f"{format.whole(columns)}"
        )


def value_reader(codec: Codec, shape: Shape) -> Callable[[bytes], Any]:
    """Make the function from a record to a value of the shape's type."""
    read, decode, raw = or_null(shape.read), codec.decode, codec.schema.type == "AVRO"
    return lambda data: read(decode(data, raw))


def _decoder(format: Format, columns: Columns, codec: Codec, shape: Shape) -> Decode:
    read = value_reader(codec, shape)
    whole = format.whole(columns)
    if format.wraps(columns) and isinstance(shape.type, StructType):
        types = dict(shape.type.fields)
        names = match_names([name for name, _ in columns], types)
        steps = [
            (name, unchanged if name is None else adapter(types[name], type, fills=True))
            for name, (_, type) in zip(names, columns, strict=True)
        ]
        is_plain = all(convert is unchanged for _, convert in steps)

        def to_row(struct: Any) -> Row:
            if is_plain:
                return tuple(map(struct.get, names))
            return tuple([convert(struct.get(name)) for name, convert in steps])
    else:
        adapt, wraps = adapter(shape.type, whole, fills=True), format.wraps(columns)

        def to_row(struct: Any) -> Row:
            return tuple(adapt(struct).values()) if wraps else (adapt(struct),)

    return lambda data: None if (value := read(data)) is None else to_row(value)


def _encoder(format: Format, columns: Columns, codec: Codec, shape: Shape) -> Encode:
    adapt = adapter(format.whole(columns), shape.type, fills=False)
    names, wraps = [name for name, _ in columns], format.wraps(columns)

    def encode(row: Row) -> bytes | None:
        value = dict(zip(names, row, strict=True)) if wraps else row[0]
        return None if value is None else codec.encode(shape.write(adapt(value)))

    return encode


class _Codec:
    def __init__(
        self, format: Format, columns: Columns, topic: str, registry: Registry, blocks: bool
    ) -> None:
        self._format, self._columns, self._registry = format, columns, registry
        self._subject, self._blocks = subject_of(format, topic), blocks
        self._decoders: dict[Any, Decode] = {}
        self._encode: Encode | None = None

    def _look_up(self, action: Callable[[], None]) -> None:
        if not self._blocks:
            raise LookupNeeded(action)
        action()

    def decode(self, data: bytes) -> Row | None:
        if decode := self._decoders.get(data[:PREFIX_BYTES]):
            return decode(data)
        if not is_wire_format(data):
            raise ValueError(f"it does not begin with a schema's id, as {self._format.name} does")
        self._look_up(lambda: self._find_decoder(data[:PREFIX_BYTES]))
        return self.decode(data)

    def _find_decoder(self, prefix: bytes) -> None:
        """A registry that is down is no fault of the record's, so that error is passed on."""
        if len(self._decoders) >= _MOST_DECODERS:
            self._decoders.clear()
        id = int.from_bytes(prefix)
        try:
            codec = codec_by_id(
                dataclasses.replace(self._format, full_name=None), id, self._registry
            )
            self._decoders[prefix] = self._decoder_of_any_message(codec)
        except (RegistryError, ValueError) as error:
            if isinstance(error, RegistryError) and error.status not in (_NOT_FOUND, 422):
                raise
            self._decoders[prefix] = self._refusal(prefix, f"schema {id}: {error}")

    def _decoder_of_any_message(self, first: Codec) -> Decode:
        def make(codec: Codec) -> Decode:
            return _decoder(self._format, self._columns, codec, shape_of(codec, self._registry))

        if first.schema.type != "PROTOBUF":
            return make(first)
        decoders: dict[Codec, Decode] = {}

        def decode(data: bytes) -> Row | None:
            if (codec := first.of_record(data)) not in decoders:
                decoders[codec] = make(codec)
            return decoders[codec](data)

        return decode

    def _refusal(self, prefix: bytes, reason: str) -> Decode:
        until = time.monotonic() + _ASK_AGAIN_S

        def refuse(data: bytes) -> NoReturn:
            if time.monotonic() > until:
                self._decoders.pop(prefix, None)
            raise ValueError(reason)

        return refuse

    def encode(self, row: Row) -> bytes | None:
        while self._encode is None:
            self._look_up(self._find_encoder)
        return self._encode(row)

    def _find_encoder(self) -> None:
        format, columns = self._format, self._columns
        id, is_own = (format.schema_id, False) if format.schema_id else self._choose_schema()
        if is_own and format.name == "JSON_SR":  # What is written needs no validating.
            prefix, encode = id.to_bytes(PREFIX_BYTES), json.encoder(columns, format.wraps(columns))
            self._encode = lambda row: (data := encode(row)) and prefix + data
        else:
            codec = codec_by_id(format, id, self._registry)
            self._encode = _encoder(format, columns, codec, shape_of(codec, self._registry))

    def _choose_schema(self) -> tuple[int, bool]:
        """Rows for a topic that others own are written in their schema, if it can hold them."""
        registry, own = self._registry, own_schema(self._format, self._columns)
        if version := latest(registry, self._subject):
            try:
                return registry.lookup(self._subject, own).id, True
            except RegistryError as error:
                if error.status != _NOT_FOUND:
                    raise
            theirs = shape_of(codec_by_id(self._format, version.id, registry), registry)
            if holds(theirs.type, self._format.whole(self._columns)):
                return version.id, False
        return registry.register(self._subject, own), True


def codec(
    format: Format, columns: Columns, topic: str, registry: Registry | None, blocks: bool
) -> RowCodec:
    made = _Codec(format, columns, topic, _required(registry, format), blocks)
    if format.name != "JSON_SR":
        return RowCodec(made.decode, made.encode)
    decode = json.decoder(columns, format.wraps(columns))  # JSON can be read without its schema.
    return RowCodec(lambda d: decode(d[PREFIX_BYTES:] if is_wire_format(d) else d), made.encode)


def bare_protobuf_codec(format: Format, columns: Columns) -> RowCodec:
    """PROTOBUF_NOSR is PROTOBUF without the prefix, with fields numbered as the columns are."""
    registry = MemoryRegistry()
    with _refusing(format.name):
        codec = registry.codec(registry.register("rows", own_schema(format, columns)))
    shape, prefix = shape_of(codec, registry), codec.encode({})
    decode, encode = (
        _decoder(format, columns, codec, shape),
        _encoder(format, columns, codec, shape),
    )
    return RowCodec(lambda d: decode(prefix + d), lambda row: (encode(row) or b"")[len(prefix) :])
