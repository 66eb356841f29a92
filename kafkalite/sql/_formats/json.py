"""The format JSON. Times are numbers, and bytes are base64.

Names match in any case and values are coerced, which is slow to do for each record. But a topic's
records are mostly alike. So the decoder learns their keys and types, and has msgspec read straight
into a struct of those. A record that does not fit the struct takes the slow way.
"""

import contextlib
from collections.abc import Callable, Container
from typing import Annotated, Any

import msgspec

from kafkalite.registry import is_wire_format
from kafkalite.sql._expressions.program import Program, tuple_source
from kafkalite.sql._formats.format import Row, RowCodec
from kafkalite.sql._types import DOUBLE, ArrayType, Columns, MapType, SqlType, contains
from kafkalite.sql._values.compounds import Convert, deep, unchanged
from kafkalite.sql._values.documents import (
    encode_json,
    exact_decoder,
    from_document,
    json_double,
    match_names,
    parse_json,
    row_reader,
    text_keys,
)
from kafkalite.system.java.times import DAY_MS

PREFIX_BYTES = 5
"""A record that has a registered schema begins with a zero and the schema's id."""
_MOST_LESSONS = 30
_MOST_KEYS = 2000
_INT = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
_LONG = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_NATIVE: dict[str, Any] = {
    "BOOLEAN": bool,
    "INTEGER": _INT,
    "BIGINT": _LONG,
    "DOUBLE": float,
    "STRING": str,
    "TIMESTAMP": _LONG,
    "DATE": _INT,
    "TIME": Annotated[int, msgspec.Meta(ge=0, lt=DAY_MS)],
}


def codec(columns: Columns, wrapped: bool, unread: Container[str] = ()) -> RowCodec:
    """Columns that are `unread` are checked like the others, but may come out as NULL."""
    encode, encode_all = _encoders(columns, wrapped)
    if not wrapped:
        return RowCodec(decoder(columns, wrapped), encode)
    objects = _ObjectDecoder(columns, unread)
    return RowCodec(objects.decode, encode, (encode_all, objects.decode_all))


def _parse(data: bytes) -> Any:
    return parse_json(
        data[PREFIX_BYTES:] if is_wire_format(data) else data.removeprefix(b"\xef\xbb\xbf")
    )


def decoder(columns: Columns, wrapped: bool) -> Callable[[bytes], Row | None]:
    if wrapped:
        return _ObjectDecoder(columns).decode
    read = from_document(columns[0][1])
    return lambda data: None if (document := _parse(data)) is None else (read(document),)


def _native(type: SqlType) -> Any:
    """The type as msgspec can check it, or None if its values need converting."""
    if isinstance(type, ArrayType):
        found = (item := _native(type.item)) and list[item]  # type: ignore[valid-type]
    elif isinstance(type, MapType):
        found = (value := _native(type.value)) and dict[str, value]  # type: ignore[valid-type]
    else:
        found = _NATIVE.get(type.name)
    return found and found | None


class _ObjectDecoder:
    def __init__(self, columns: Columns, unread: Container[str] = ()) -> None:
        self._columns, self._unread = columns, unread
        self._names = [name for name, _ in columns]
        self._read = row_reader(columns)
        self._natives = [_native(type) for _, type in columns]
        self._spellings: list[str | None] = [None] * len(columns)
        self._unused: set[str] = set()
        self._lessons = 0
        self._program = Program()
        self._slow = self._program.constant(self._decode_slowly)
        self.decode = self._program.define(f"def decode(data): return {self._slow}(data)")
        self._decode_all: Callable[[list[Any]], list[Any]] | None = None

    def decode_all(self, items: list[Any]) -> list[Any]:
        return self._decode_all(items) if self._decode_all else list(map(self.decode, items))

    def _decode_slowly(self, data: bytes) -> Row | None:
        if (document := _parse(data)) is None:
            return None
        row = self._read(document)
        if self._lessons < _MOST_LESSONS and self._learn(document):
            self._lessons += 1
            with contextlib.suppress(ValueError):  # msgspec refuses a key that has a quote in it.
                # Callers hold `decode` itself, so that no record pays for a call in between.
                decode, self._decode_all = self._fast_decoders()
                self.decode.__code__ = decode.__code__
        return row

    def _learn(self, document: dict[str, Any]) -> bool:
        """Note a record's keys, and which columns needed coercing. True if anything was new."""
        before = (list(self._spellings), list(self._natives), len(self._unused))
        for position, key in enumerate(match_names(self._names, document)):
            if key is not None:
                self._spellings[position] = key
                try:
                    exact_decoder(self._natives[position] or Any).decode(encode_json(document[key]))
                except msgspec.DecodeError:
                    self._natives[position] = None
        if len(self._unused) + len(document) < _MOST_KEYS:
            used = {name.upper() for name in self._names}
            self._unused.update(key for key in document if key.upper() not in used)
        return before != (self._spellings, self._natives, len(self._unused))

    def _fast_decoders(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        program = self._program
        types: dict[str, Any] = {}
        values = []
        for (column, type), key, native in zip(
            self._columns, self._spellings, self._natives, strict=True
        ):
            if key is None:
                values.append("None")
                continue
            if key in types or sum(name.upper() == key.upper() for name in self._names) > 1:
                raise ValueError("columns differ only in case")
            value = "None" if native and column in self._unread else f"s.f{len(types)}"
            values.append(value if native else f"{program.constant(from_document(type))}({value})")
            types[key] = native or Any
        types |= dict.fromkeys(self._unused, msgspec.Raw)
        # A key that is not known may be a column in a new spelling.
        struct = msgspec.defstruct(
            "Record",
            [(f"f{n}", type, None) for n, type in enumerate(types.values())],
            rename={f"f{n}": key for n, key in enumerate(types)},
            forbid_unknown_fields=True,
            gc=False,
        )
        read, row = program.constant(exact_decoder(struct).decode), tuple_source(values)
        one = program.define(
            "def decode(data):\n"
            "    try:\n"
            f"        s = {read}(data)\n"
            f"        return {row}\n"
            "    except Exception:\n"
            "        pass\n"
            f"    return {self._slow}(data)"
        )
        return one, program.define(f"def decode(items): return [{row} for s in map({read}, items)]")


def to_json(type: SqlType) -> Convert:
    """Make the function that replaces what JSON lacks: NaN, Infinity, and a map's NULL key."""
    if type == DOUBLE:
        return lambda number: number and json_double(number)
    doubles: Convert = unchanged
    if contains(type, "DOUBLE"):
        doubles = deep(type, lambda part: json_double if part == DOUBLE else unchanged)
    return (lambda value: text_keys(doubles(value))) if contains(type, "MAP") else doubles


def encoder(columns: Columns, wrapped: bool) -> Callable[[Row], bytes | None]:
    return _encoders(columns, wrapped)[0]


def _encoders(columns: Columns, wrapped: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """For one row, and for a list of them."""
    program = Program()
    names = [program.variable() for _ in columns]
    values = []
    for name, (_, type) in zip(names, columns, strict=True):
        convert = to_json(type)
        value = name if convert is unchanged else f"{program.constant(convert)}({name})"
        is_finite = f"{name} is None or {name} - {name} == 0.0"
        values.append(f"({name} if {is_finite} else {value})" if type == DOUBLE else value)
    encode = program.constant(encode_json)
    if wrapped:
        keys = (program.constant(name) for name, _ in columns)
        result = f"{encode}({{{', '.join(map('{}: {}'.format, keys, values))}}})"
    else:
        result = f"None if {names[0]} is None else {encode}({values[0]})"
    row = tuple_source(names)
    return (
        program.define(f"def encode(row): {row} = row; return {result}"),
        program.define(f"def encode(rows): return [{result} for {row} in rows]"),
    )
