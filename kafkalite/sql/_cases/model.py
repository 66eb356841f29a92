"""A file of test cases, in the format of ksqlDB's."""

import base64
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from kafkalite.sql._errors import SqlError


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

    @property
    def may_be_of_a_record(self) -> bool:
        return not self.type or self.type.endswith("StreamsException")


class Case(_Part):
    name: str
    statements: list[str]
    inputs: list[CaseRecord] = []
    outputs: list[CaseRecord] = []
    format: list[str] = []
    config: list[str] = []
    properties: dict[str, Any] = {}
    topics: list[Topic] = []
    expected_exception: Refusal | None = None
    post: Post = msgspec.field(default_factory=Post)


class _File(_Part):
    tests: list[Case]


def read_cases(path: Path) -> list[Case]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        cases = msgspec.json.Decoder(_File, float_hook=Decimal).decode(text).tests
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise SqlError(f"{path} is not a file of test cases: {error}") from None
    if not cases:
        raise SqlError(f"{path} has no cases.")
    return cases
