"""A file of test cases, in the format of ksqlDB's."""

import base64
import json
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from kafkalite.sql._errors import SqlError, did_you_mean


class _Part(msgspec.Struct, rename="camel", kw_only=True):
    pass


class Window(_Part):
    start: int
    end: int
    type: str

    @property
    def is_session(self) -> bool:
        return self.type.upper() == "SESSION"


class Header(msgspec.Struct, rename="upper"):
    key: str
    value: str | None = None

    def pair(self) -> tuple[str, bytes | None]:
        return self.key, None if self.value is None else base64.b64decode(self.value)


class CaseRecord(_Part):
    topic: str
    key: Any = None
    value: Any = None
    timestamp: int | None = None
    window: Window | None = None
    headers: list[Header] = []


class SchemaReference(_Part):
    name: str
    format: str
    schema: Any
    references: list["SchemaReference"] = []


class Topic(_Part):
    name: str
    partitions: int | None = None
    replicas: int = 1
    key_format: str | None = None
    value_format: str | None = None
    key_schema: Any = None
    value_schema: Any = None
    key_schema_id: int | None = None
    value_schema_id: int | None = None
    key_schema_references: list[SchemaReference] = []
    value_schema_references: list[SchemaReference] = []


class ExpectedKeyFormat(_Part):
    format: str
    window_type: str | None = None
    window_size: int | None = None


class ExpectedSource(_Part):
    name: str
    type: str
    schema: str | None = None
    key_format: ExpectedKeyFormat | None = None
    value_format: str | None = None


class Post(_Part):
    sources: list[ExpectedSource] = []


class Refusal(_Part):
    type: str = ""
    contains: str = ""
    """Words of our own message. `message` has ksqlDB's, and is not compared."""

    @property
    def may_be_of_a_record(self) -> bool:
        return not self.type or self.type.endswith("StreamsException")


class Case(_Part):
    name: str
    statements: list[str]
    inputs: list[CaseRecord] = []
    outputs: list[CaseRecord] = []
    format: list[str] = []
    config: list[Any] = []
    properties: dict[str, Any] = {}
    topics: list[Topic] = []
    expected_exception: Refusal | None = None
    post: Post = msgspec.field(default_factory=Post)


class Malformed(NamedTuple):
    """A case that cannot be run. It fails, and the others in its file are still run."""

    name: str
    reason: str


def read_cases(path: Path) -> list[Case | Malformed]:
    try:
        document = json.loads(path.read_bytes(), parse_float=Decimal, parse_constant=str)
    except UnicodeDecodeError:
        raise SqlError(f"{path} is not text in UTF-8. Save it as such.") from None
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise SqlError(f"{path} is not JSON: {error}.") from None
    cases = document.get("tests") if isinstance(document, dict) else None
    if not (cases and isinstance(cases, list) and all(isinstance(each, dict) for each in cases)):
        raise SqlError(f'{path} lists no cases. Write it as {{"tests": [{{"name": ...}}]}}.')
    return [_case(written, number) for number, written in enumerate(cases, 1)]


def _case(written: dict[str, Any], number: int) -> Case | Malformed:
    try:
        case = msgspec.convert(written, Case, strict=False)
        _check_spelling(written, case)
    except (msgspec.ValidationError, ValueError) as error:
        return Malformed(str(written.get("name", f"case {number}")), f"It is malformed: {error}")
    return case


def _check_spelling(written: Any, read: Any) -> None:
    """Unknown fields may be notes. But a misspelt one would leave something unchecked."""
    if isinstance(read, list):
        for pair in zip(written, read, strict=True):
            _check_spelling(*pair)
    elif isinstance(read, msgspec.Struct):
        fields = {field.encode_name: field.name for field in msgspec.structs.fields(read)}
        for name, value in written.items():
            if name in fields:
                _check_spelling(value, getattr(read, fields[name]))
            elif isinstance(read, Case | CaseRecord) and (hint := did_you_mean(name, fields)):
                raise ValueError(f"there is no field {name}.{hint}")
