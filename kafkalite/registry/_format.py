"""What Avro, JSON Schema and Protobuf each provide: a parsed schema, and a codec made from it."""

import re
import reprlib
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple, Self

import msgspec

from kafkalite.registry._model import Schema

PREFIX_BYTES = 5  # byte 0, and the schema's id
MAX_DEPTH = 100  # of a schema, and of a value
MAX_PROBLEMS = 20  # that one comparison reports
MAX_STEPS = 200_000  # pairs of types that it compares

encode_json = msgspec.json.Encoder(decimal_format="number").encode
decode_exact_json = msgspec.json.Decoder(float_hook=Decimal).decode


class Problem(NamedTuple):
    """Why one schema cannot read what another wrote. A warning does not stop it."""

    path: str
    reason: str
    is_warning: bool = False

    def under(self, step: str) -> "Problem":
        return self._replace(path=join_path(step, self.path))

    def __str__(self) -> str:
        return f"{self.path or 'The top level'}: {self.reason}"


class Roles(NamedTuple):
    """What a comparison calls the two schemas, such as "the new schema" and "version 2"."""

    reader: str
    writer: str


class Misfit(ValueError):
    """A value does not fit its schema. The path grows as the error leaves each level."""

    path = ""

    def under(self, step: str) -> Self:
        self.path = join_path(step, self.path)
        return self

    def __str__(self) -> str:
        return f"field {self.path}: {self.args[0]}" if self.path else str(self.args[0])


def is_wire_format(data: bytes) -> bool:
    """Whether it begins as a record with a schema's id does. Other bytes may, by chance."""
    return len(data) >= PREFIX_BYTES and data[0] == 0


def join_path(first: str, rest: str) -> str:
    return f"{first}.{rest}" if first and rest and rest[0] != "[" else first + rest


def misfit(value: object, expected: str) -> Misfit:
    shown = str(value)[:40] if isinstance(value, Decimal) else reprlib.repr(value)
    return Misfit(f"{shown} is not {expected}")


def too_deep() -> ValueError:
    return ValueError(f"it is nested more than {MAX_DEPTH} levels deep")


def check_steps(steps: int, limit: int = MAX_STEPS) -> None:
    if steps > limit:
        raise ValueError("it has too many alternatives to try")


def check_depth(document: object) -> None:
    """Of a JSON document. Whatever walks one afterwards may then recurse."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list | tuple)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return
    raise too_deep()


def load_json(text: str | bytes, *, exact: bool = False) -> Any:
    try:
        document = decode_exact_json(text) if exact else msgspec.json.decode(text)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, ArithmeticError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if len(text) > 2 * MAX_DEPTH:  # Each level takes two brackets.
        check_depth(document)
    return document


def load_schema(text: str) -> Any:
    """People type these, so a fault is given by its line and column."""
    try:
        return load_json(text)
    except ValueError as error:
        if not (found := re.search(r"malformed: (.*) \(byte (\d+)\)", str(error))):
            raise
    before = text.encode()[: int(found[2])].decode(errors="ignore")
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    fault = text[len(before) : len(before) + 1]
    reason = (
        found[1] if fault.isascii() else f"it has a {unicodedata.name(fault, 'symbol').lower()}"
    )
    raise ValueError(f"it is not JSON at line {line}, column {column}: {reason}")


def json_schema_parts(node: Any) -> list[dict[str, Any]]:
    """A linked JSON Schema, and all that it applies to the same value. They may lead back to it."""
    parts, seen = [node] if isinstance(node, dict) else [], {id(node)}
    for part in parts:
        listed = (each for key in ("allOf", "anyOf", "oneOf") for each in part.get(key, ()))
        for each in *map(part.get, ("$ref", "then", "else")), *listed:
            if isinstance(each, dict) and id(each) not in seen:
                seen.add(id(each))
                parts.append(each)
    return parts


class Codec(ABC):
    """Turns values into records of one schema, in Confluent's wire format, and back.

    Whatever does not fit raises a ValueError.
    """

    def __init__(self, id: int, schema: Schema, definition: Any) -> None:
        self.id = id
        self.schema = schema
        self.definition = definition
        self._prefix = id.to_bytes(PREFIX_BYTES)

    @abstractmethod
    def encode(self, value: Any) -> bytes: ...

    @abstractmethod
    def decode(self, data: bytes, raw: bool = False) -> Any: ...

    @abstractmethod
    def to_json(self, data: bytes, *, standard: bool = False) -> str:
        """For people to read, or else `standard`: as Confluent's console consumers print it."""

    @abstractmethod
    def from_json(self, text: str | bytes) -> bytes:
        """Takes both of the forms that `to_json` gives."""

    def of_record(self, data: bytes) -> "Codec":
        """The codec for a record with this id. One Protobuf schema has several messages."""
        return self

    @property
    def linked(self) -> Any:
        """The definition. In a JSON Schema, each `$ref` here holds its target, so it may loop."""
        return self.definition

    def decoder_for(self, reader: Any) -> Callable[[bytes], Any]:
        """One that gives values the shape of `reader`, the definition of another version.

        Only Avro has rules for that.
        """
        return self.decode


class Parsed(ABC):
    """A schema with its references resolved. Making one raises a ValueError if it is invalid."""

    text: str  # as it is stored, whatever the spacing was
    came_serialized = False

    @abstractmethod
    def normalized(self) -> str:
        """Its text with everything sorted whose order means nothing."""

    def serialized(self) -> str:
        """For `format=serialized`, which only Protobuf has."""
        return self.text

    @abstractmethod
    def check_new(self) -> None:
        """Rules for a new schema only, since another registry may have stored one without them."""

    @abstractmethod
    def problems_reading(self, writer: Self, roles: Roles, lenient: bool) -> list[Problem]: ...

    @abstractmethod
    def codec(self, id: int, schema: Schema, message: str | None = None) -> Codec: ...
