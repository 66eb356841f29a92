"""A file that does not say which topic it came from, as Confluent's do not.

Its name may fit a record of a later topic of that name, so only its contents show what it holds.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from kafkalite.connect import ConnectError, DataError, SinkRecord
from kafkalite.connect._connectors.storage.layout import Part


class ForeignFile:
    def __init__(self, path: str, part: Part, fetch: Callable[[], bytes]) -> None:
        self._path, self._part, self._fetch = path, part, fetch

    def count(self) -> int:
        return int(self._parsed(self._part.format.count))

    def check_holds(self, records: Sequence[SinkRecord]) -> None:
        for _, run in groupby(records, self._part.schema_of):
            if stranger := self._stranger(list(run)):
                raise ConnectError(
                    f"By its name, {self._path} holds the record at offset {stranger.offset}, but "
                    "it has other contents. If it is of an earlier topic of that name, move that "
                    "topic's files away or change topics.dir. If not, remove the file and set the "
                    "connector's offset to the first in its name, to have it written again."
                )

    def _stranger(self, records: list[SinkRecord]) -> SinkRecord | None:
        """The first that the file lacks. The records have one schema."""
        format, schema = self._part.format, self._part.schema_of(records[0])
        try:
            data = format.finish(schema, [format.encode(schema, self._part.take(records))[0]])
        except (DataError, ValueError):
            pass  # A bad record is in no file.
        else:
            if self._digests.issuperset(map(_digest, format.read(data))):
                return None
            if len(records) == 1:
                return records[0]
        half = len(records) // 2
        return self._stranger(records[:half]) or self._stranger(records[half:]) if half else None

    @cached_property
    def _digests(self) -> set[int]:
        return set(map(_digest, self._parsed(self._part.format.read)))

    def _parsed(self, parse: Callable[[bytes], Any]) -> Any:
        data = self._fetch()
        try:
            return parse(data)
        except Exception as error:  # Each format and each codec has errors of its own.
            raise ConnectError(f"{self._path} cannot be read: {error}") from None


def _digest(value: Any) -> int:
    return hash(_frozen(value))


def _frozen(value: Any) -> Hashable:
    """The order of fields does not count, and neither do null ones."""
    if isinstance(value, dict):
        return frozenset((key, _frozen(one)) for key, one in value.items() if one is not None)
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
