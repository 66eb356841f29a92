"""The records that connectors make and take. Nothing changes one in place, or what it holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import msgspec

from kafkalite.connect._data.schema import Schema


class Header(NamedTuple):
    name: str
    value: Any
    schema: Schema | None = None


class Record(msgspec.Struct, gc=False):
    """What transforms see. A schema of None means that the value is plain data, as JSON is."""

    topic: str
    value: Any = None
    value_schema: Schema | None = None
    key: Any = None
    key_schema: Schema | None = None
    partition: int | None = None
    timestamp: int | None = None  # milliseconds since 1970
    headers: Sequence[Header] = ()

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        return msgspec.structs.replace(self, **changes)


class SourceRecord(Record, gc=False):
    """A record on its way to Kafka."""


class SinkRecord(Record, gc=False):
    """A record from Kafka. Transforms may change `topic` and `partition`, but not these."""

    offset: int = -1
    original_topic: str = ""
    original_partition: int = -1
