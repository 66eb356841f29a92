"""A format with its options, and which columns it can hold."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafkalite.sql._errors import SqlError, did_you_mean, listed
from kafkalite.sql._types import (
    BIGINT,
    BOOLEAN,
    INTEGER,
    STRING,
    ArrayType,
    Columns,
    MapType,
    SqlType,
    StructType,
    is_simple,
    parts,
)

FORMATS = ("AVRO", "DELIMITED", "JSON", "JSON_SR", "KAFKA", "NONE", "PROTOBUF", "PROTOBUF_NOSR")
_PROTOBUF = ("PROTOBUF", "PROTOBUF_NOSR")
_REGISTERED = ("AVRO", "JSON_SR", "PROTOBUF")
_NAMED_DELIMITERS = {"TAB": "\t", "SPACE": " "}
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

Row = tuple[Any, ...]


class RowCodec(NamedTuple):
    """Both raise ValueError for what does not fit. None is a null key or value."""

    decode: Callable[[bytes], Row | None]
    encode: Callable[[Row], bytes | None]
    for_lists: tuple[Callable[[list[Any]], list[Any]], Callable[[list[Any]], list[Any]]] | None = (
        None
    )
    """Quicker ways to encode and to decode many. They may raise where the others would not."""


@dataclass(frozen=True)
class Format:
    name: str = "JSON"
    is_key: bool = False
    wrap: bool | None = None
    """Whether a single column is inside an object, if the statement said."""
    delimiter: str | None = None
    schema_id: int | None = None
    full_name: str | None = None
    nullable_representation: str | None = None

    def __post_init__(self) -> None:
        if self.name not in FORMATS:
            hint = did_you_mean(self.name, FORMATS) or f" Use {listed(FORMATS, 'or')}."
            raise SqlError(f"There is no format {self.name}.{hint}")
        for option, value, formats in (
            ("DELIMITER", self.delimiter, ("DELIMITED",)),
            ("SCHEMA_ID", self.schema_id, _REGISTERED),
            ("SCHEMA_FULL_NAME", self.full_name, _REGISTERED),
            ("PROTOBUF_NULLABLE_REPRESENTATION", self.nullable_representation, _PROTOBUF),
        ):
            if value is not None and self.name not in formats:
                option = f"{self.part.upper()}_{option}"
                raise SqlError(f"{option} is for {listed(formats)}, not for {self.name}.")
        if len(self.separator) != 1 or self.separator in '"\r\n' or self.delimiter in (" ", "\t"):
            raise SqlError("A delimiter is 'TAB', 'SPACE', or one other character but a quote.")
        if self.full_name is not None and not all(
            map(_IDENTIFIER.fullmatch, self.full_name.split("."))
        ):
            raise SqlError("A schema's full name must be like 'com.example.Order'.")
        if (self.nullable_representation or "OPTIONAL").upper() not in ("OPTIONAL", "WRAPPER"):
            raise SqlError("A nullable representation must be 'OPTIONAL' or 'WRAPPER'.")
        if self.wrap is not None and not self.can_wrap(self.wrap):
            raise SqlError(f"{self.name} cannot have WRAP_SINGLE_VALUE={str(self.wrap).lower()}.")

    @property
    def part(self) -> str:
        return "key" if self.is_key else "value"

    @property
    def infers(self) -> bool:
        return self.name in _REGISTERED

    @property
    def separator(self) -> str:
        written = "," if self.delimiter is None else self.delimiter
        return _NAMED_DELIMITERS.get(written.upper(), written)

    def can_wrap(self, wrap: bool) -> bool:
        never = ("KAFKA", "DELIMITED") if wrap else _PROTOBUF
        return self.name not in (*never, "NONE")

    @property
    def can_choose_wrapping(self) -> bool:
        return self.can_wrap(True) and self.can_wrap(False)

    @property
    def wraps_one(self) -> bool:
        """Whether a single column is inside an object. By default a value is, and a key is not."""
        if self.wrap is not None:
            return self.wrap
        return not self.can_wrap(False) if self.is_key else self.can_wrap(True)

    def wraps(self, columns: Columns) -> bool:
        return len(columns) != 1 or self.wraps_one

    def whole(self, columns: Columns) -> SqlType:
        """The type of all that is written."""
        return StructType(tuple(columns)) if self.wraps(columns) else columns[0][1]

    def check(self, columns: Columns) -> None:
        if self.name == "NONE" and (columns or not self.is_key):
            raise SqlError("The format NONE is only for the key of a stream with no key column.")
        if self.name == "KAFKA" and len(columns) > 1:
            names = listed(name for name, _ in columns)
            raise SqlError(f"The format KAFKA holds one column, and the {self.part} has {names}.")
        if self.wrap is not None and len(columns) > 1 and not self.is_key:
            raise SqlError("WRAP_SINGLE_VALUE is only for a value that has one column.")
        for name, type in columns:
            for problem in self._problems(name if self.wraps(columns) else None, type):
                raise SqlError(f"The format {self.name} cannot hold the column {name}: {problem}.")

    def _problems(self, name: str | None, type: SqlType) -> Iterator[str]:
        is_protobuf = self.name in _PROTOBUF
        if name and (is_protobuf or self.name == "AVRO") and not _IDENTIFIER.fullmatch(name):
            yield f"a name needs a letter, then letters, digits or _, unlike `{name}`"
        if self.name in ("KAFKA", "DELIMITED") and not is_simple(type):
            yield f"it has no {type.name}"
        if self.name == "KAFKA" and type.name in ("BOOLEAN", "DECIMAL"):
            yield f"it has no {type.name}"
        keys = (STRING, INTEGER, BIGINT, BOOLEAN) if is_protobuf else (STRING,)
        if isinstance(type, MapType) and type.key not in keys:
            yield f"a MAP's keys must be {listed(keys, 'or')}"
        if isinstance(type, StructType):
            for field in type.fields:
                yield from self._problems(*field)
            return
        for part in parts(type):
            if is_protobuf and isinstance(part, ArrayType | MapType):
                yield f"{part} must be in a STRUCT to be in {type.name}"
            yield from self._problems(None, part)
