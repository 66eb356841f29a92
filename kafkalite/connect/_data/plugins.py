"""Converters, transforms and predicates: what their authors write, and what a task calls.

A class names its settings by an annotation, as in `settings: MySettings`.

A task calls the methods that end in `_all`, once for a batch. Each gives a result for every record,
in order, and the errors of the bad records by their index. Any exception but a `DataError` leaves
the call, which has changed nothing and can be made again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from kafkalite.connect._data.records import Record
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.connect._settings import Settings

R = TypeVar("R", bound=Record)
Bad = dict[int, DataError]
Encoder = Callable[[Any], bytes | None]
Decoder = Callable[[bytes], tuple[Schema | None, Any]]

# How many schemas one converter or transform stays prepared for.
CACHED_SCHEMAS = 1000


class Converter(ABC):
    """Turns keys or values into bytes, and back."""

    settings: Settings
    is_dry_run = False  # If set before its first use, it changes nothing outside itself.

    def __init__(self, settings: Any, *, is_key: bool = False) -> None:
        self.settings = settings
        self.is_key = is_key
        self._encoder = lru_cache(CACHED_SCHEMAS)(self.encoder)
        self._decoder = lru_cache(CACHED_SCHEMAS)(self.decoder)

    @abstractmethod
    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        """The function that writes this schema's values. It is kept, and never given None."""

    @abstractmethod
    def decoder(self, topic: str) -> Decoder:
        """The function from bytes to a schema and a value. It is kept, and never given None."""

    def close(self) -> None:  # noqa: B027
        """Called when the task stops."""

    def encode_all(self, records: Sequence[Record]) -> tuple[list[bytes | None], Bad]:
        """The bytes of each record's key or value. Null stays null, so a tombstone is one."""
        encoded: list[bytes | None] = []
        bad: Bad = {}
        part = "key" if self.is_key else "value"
        for (topic, schema), run in groupby(records, attrgetter("topic", part + "_schema")):
            encode = None
            for value in map(attrgetter(part), run):
                if value is None:
                    encoded.append(None)
                    continue
                try:
                    encode = encode or self._encoder(topic, schema)
                    encoded.append(encode(value))
                except (DataError, RecursionError) as error:
                    bad[len(encoded)] = _data_error(error)
                    encoded.append(None)
        return encoded, bad

    def decode_all(
        self, topic: str, encoded: Sequence[bytes | None]
    ) -> tuple[list[tuple[Schema | None, Any]], Bad]:
        """The schema and the value in each of one topic's keys or values."""
        decoded: list[tuple[Schema | None, Any]] = []
        bad: Bad = {}
        decode = self._decoder(topic)
        for data in encoded:
            try:
                decoded.append((None, None) if data is None else decode(data))
            except (DataError, RecursionError) as error:
                bad[len(decoded)] = _data_error(error)
                decoded.append((None, None))
        return decoded, bad


class Predicate(ABC):
    """Chooses the records that a transform applies to."""

    settings: Settings

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def test(self, record: Record) -> bool: ...


class Transform(ABC):
    """Changes or drops records, one at a time."""

    settings: Settings

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def apply(self, record: R) -> R | None:
        """The record, a changed copy from `record.replace`, or None to drop it."""

    def apply_all(
        self, records: Sequence[R | None], predicate: Predicate | None = None, negate: bool = False
    ) -> tuple[list[R | None], Bad]:
        """A record that is dropped or bad becomes None, which the next transform passes on."""
        applied: list[R | None] = []
        bad: Bad = {}
        apply = self.apply
        for record in records:
            try:
                if record is not None and (predicate is None or predicate.test(record) != negate):
                    record = apply(record)
            except (DataError, RecursionError) as error:
                bad[len(applied)] = _data_error(error)
                record = None
            applied.append(record)
        return applied, bad


def _data_error(error: Exception) -> DataError:
    return error if isinstance(error, DataError) else DataError("the value is nested too deeply")
