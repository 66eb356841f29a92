"""Connect's schemas, and the plain Python values that they describe.

    boolean        bool              array       list
    int8..int64    int               map         dict
    float, double  float             struct      dict, by the fields' names
    string         str               Decimal     decimal.Decimal
    bytes          bytes             Date, Time  datetime.date, datetime.time
                                     Timestamp   datetime.datetime, in UTC

The last four are logical types: a plain type with a well-known name. Any other name, such as
Debezium's `io.debezium.time.MicroTimestamp`, leaves the value as its plain type has it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from kafkalite.connect._errors import ConnectError

Type = Literal[
    "boolean",
    "int8",
    "int16",
    "int32",
    "int64",
    "float",
    "double",
    "string",
    "bytes",
    "array",
    "map",
    "struct",
]
Logical = Literal["Decimal", "Date", "Time", "Timestamp"]

INTEGER_BITS: dict[Type, int] = {"int8": 8, "int16": 16, "int32": 32, "int64": 64}

_PACKAGE = "org.apache.kafka.connect.data."
_LOGICAL: dict[tuple[str, str | None], Logical] = {
    ("bytes", _PACKAGE + "Decimal"): "Decimal",
    ("int32", _PACKAGE + "Date"): "Date",
    ("int32", _PACKAGE + "Time"): "Time",
    ("int64", _PACKAGE + "Timestamp"): "Timestamp",
}


class DataError(ConnectError):
    """This record is bad, and trying again would not help. An outage is never a `DataError`."""


class Field(NamedTuple):
    """A member of a struct."""

    name: str
    schema: "Schema"


@dataclass(frozen=True, repr=False)
class Schema:
    """The type of a key, a value or a part of one.

    Make each schema once and give the same object to every record: converters and transforms
    prepare their work when they first see it.
    """

    type: Type
    optional: bool = False
    name: str | None = None
    version: int | None = None
    doc: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    default: Any = None
    fields: tuple[Field, ...] = ()  # of a struct
    keys: "Schema | None" = None  # of a map
    values: "Schema | None" = None  # of a map or an array

    @staticmethod
    def struct(
        fields: "Mapping[str, Schema] | Iterable[tuple[str, Schema]]", **more: Any
    ) -> "Schema":
        pairs = fields.items() if isinstance(fields, Mapping) else fields
        members = tuple(Field(*pair) for pair in pairs)
        seen = set()
        for member in members:
            if member.name in seen:
                raise DataError(f"a struct cannot have two fields called {member.name!r}")
            seen.add(member.name)
        return Schema("struct", fields=members, **more)

    @staticmethod
    def array(items: "Schema", **more: Any) -> "Schema":
        return Schema("array", values=items, **more)

    @staticmethod
    def map(keys: "Schema", values: "Schema", **more: Any) -> "Schema":
        return Schema("map", keys=keys, values=values, **more)

    @staticmethod
    def decimal(scale: int, precision: int | None = None, **more: Any) -> "Schema":
        parameters = {"scale": str(scale)}
        if precision is not None:
            parameters["connect.decimal.precision"] = str(precision)
        parameters.update(more.pop("parameters", {}))
        return Schema("bytes", name=_PACKAGE + "Decimal", version=1, parameters=parameters, **more)

    @staticmethod
    def date(**more: Any) -> "Schema":
        return Schema("int32", name=_PACKAGE + "Date", version=1, **more)

    @staticmethod
    def time(**more: Any) -> "Schema":
        return Schema("int32", name=_PACKAGE + "Time", version=1, **more)

    @staticmethod
    def timestamp(**more: Any) -> "Schema":
        return Schema("int64", name=_PACKAGE + "Timestamp", version=1, **more)

    def replace(self, **changes: Any) -> "Schema":
        """A copy with some attributes changed, as in `schema.replace(optional=True)`."""
        return replace(self, **changes)

    @cached_property
    def logical(self) -> Logical | None:
        return _LOGICAL.get((self.type, self.name))

    @cached_property
    def by_name(self) -> "Mapping[str, Schema]":
        """The schemas of a struct's fields, in their order."""
        return dict(self.fields)

    @property
    def scale(self) -> int:
        """How many digits a Decimal has after its point."""
        try:
            return int(self.parameters["scale"])
        except (KeyError, ValueError):
            raise DataError("a Decimal's schema needs a whole number as its scale") from None

    @property
    def precision(self) -> int | None:
        """How many digits a Decimal has in all, if its source said so."""
        digits = self.parameters.get("connect.decimal.precision", "")
        return int(digits) if digits.isdecimal() else None

    @cached_property
    def _hash(self) -> int:
        return hash((self.type, self.optional, self.name, self.fields, self.keys, self.values))

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        said = (f"{name}={getattr(self, name)!r}" for name in _said(self))
        return f"Schema({', '.join([repr(self.type), *said])})"


def _said(schema: Schema) -> list[str]:
    plain = Schema(schema.type)
    return [n for n in schema.__dataclass_fields__ if getattr(schema, n) != getattr(plain, n)]
