"""The WITH clause."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from kafkalite.sql._catalogue.sources import KeyWindow, TimeColumn
from kafkalite.sql._errors import Position, SqlError, did_you_mean
from kafkalite.sql._formats import Format
from kafkalite.sql._settings import boolean, integer, one_of
from kafkalite.sql._syntax.builder import duration_ms
from kafkalite.sql._syntax.statements import Property


def _matching(pattern: str, what: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {what}")
        return text

    return read


def _duration(text: str) -> int:
    if len(words := text.split()) != 2:
        raise ValueError("must be a number and a unit, such as '30 SECONDS'")
    if not (milliseconds := duration_ms(words[0], words[1], None)):
        raise ValueError("must be above zero")
    return milliseconds


topic_name = _matching(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}", "up to 249 letters, digits and ._-")

_READERS: dict[str, Callable[[str], Any]] = {
    "KAFKA_TOPIC": topic_name,
    "PARTITIONS": integer(1),
    "REPLICAS": integer(1, 2**15),
    "RETENTION_MS": integer(-1, 2**63),
    "FORMAT": str.upper,
    "TIMESTAMP": str,
    "TIMESTAMP_FORMAT": str,
    "WRAP_SINGLE_VALUE": boolean,
    "VALUE_AVRO_SCHEMA_FULL_NAME": str,
    **{
        f"{part}_{name}": read
        for part in ("KEY", "VALUE")
        for name, read in (
            ("FORMAT", str.upper),
            ("DELIMITER", str),
            ("SCHEMA_ID", integer(0)),
            ("SCHEMA_FULL_NAME", str),
            ("PROTOBUF_NULLABLE_REPRESENTATION", str.upper),
        )
    },
    "WINDOW_TYPE": one_of("TUMBLING", "HOPPING", "SESSION"),
    "WINDOW_SIZE": _duration,
    "QUERY_ID": _matching(r"[A-Za-z0-9_]{1,100}", "up to 100 letters, digits and _"),
}
OF_INSERT = frozenset({"QUERY_ID"})
OF_SOURCE = frozenset(_READERS) - OF_INSERT
OF_SINK = OF_SOURCE - {"WINDOW_TYPE", "WINDOW_SIZE"}


@contextlib.contextmanager
def placed(at: Position | None) -> Iterator[None]:
    """Give a position to errors that have none."""
    try:
        yield
    except SqlError as error:
        error.at = error.at or at
        raise


class Properties:
    def __init__(self, given: Sequence[Property], allowed: Collection[str]) -> None:
        self._values: dict[str, Any] = {}
        self._places = {each.name: each.at for each in given}
        for each in given:
            name, value = each.name, each.value.value
            if name not in allowed:
                hint = did_you_mean(name, allowed)
                raise SqlError(f"This statement has no property {name}.{hint}", each.at)
            if name in self._values:
                raise SqlError(f"{name} is given twice.", each.at)
            if value is None:
                raise SqlError(f"{name} cannot be NULL.", each.at)
            try:
                with placed(each.at):
                    self._values[name] = _READERS[name](str(value))
            except ValueError as error:
                raise SqlError(f"{name} {error}, not {str(value)[:50]!r}.", each.at) from None

    def get(self, name: str, default: Any = None) -> Any:
        return self._values.get(name, default)

    def at(self, name: str) -> Position | None:
        return self._places.get(name)

    def format(self, part: str, otherwise: str | None, inherited: Format | None = None) -> Format:
        """The format of the KEY or the VALUE. One that is `inherited` keeps its delimiter."""
        name = self._either(f"{part}_FORMAT", "FORMAT") or otherwise
        if name is None:
            raise SqlError("Say how values are written, as in WITH (VALUE_FORMAT='JSON').")
        is_key = part == "KEY"
        kept = inherited if inherited and inherited.name == name else None
        with placed(self.at(f"{part}_FORMAT") or self.at("FORMAT")):
            return dataclasses.replace(
                kept or Format(name, is_key),
                wrap=None if is_key else self.get("WRAP_SINGLE_VALUE"),
                delimiter=self.get(f"{part}_DELIMITER", kept and kept.delimiter),
                schema_id=self.get(f"{part}_SCHEMA_ID"),
                full_name=self._either(f"{part}_SCHEMA_FULL_NAME", f"{part}_AVRO_SCHEMA_FULL_NAME"),
                nullable_representation=self.get(
                    f"{part}_PROTOBUF_NULLABLE_REPRESENTATION",
                    kept and kept.nullable_representation,
                ),
            )

    def window(self) -> KeyWindow | None:
        kind, size_ms = self.get("WINDOW_TYPE"), self.get("WINDOW_SIZE")
        has_size = kind in ("TUMBLING", "HOPPING")
        if has_size and size_ms is None:
            message = f"{kind} windows need a WINDOW_SIZE, such as '30 SECONDS'."
            raise SqlError(message, self.at("WINDOW_TYPE"))
        if size_ms is not None and not has_size:
            message = "WINDOW_SIZE goes only with a WINDOW_TYPE of TUMBLING or HOPPING."
            raise SqlError(message, self.at("WINDOW_SIZE"))
        return KeyWindow(kind, size_ms) if kind else None

    def time(self) -> TimeColumn | None:
        written, pattern = self.get("TIMESTAMP"), self.get("TIMESTAMP_FORMAT")
        if written is None:
            if pattern is not None:
                message = "TIMESTAMP_FORMAT needs a TIMESTAMP, which names the column."
                raise SqlError(message, self.at("TIMESTAMP_FORMAT"))
            return None
        quoted = re.fullmatch(r"([`\"])(.+)\1", written)
        return TimeColumn(quoted[2] if quoted else written.upper(), pattern)

    def _either(self, name: str, other: str) -> Any:
        if name in self._values and other in self._values:
            raise SqlError(f"Give {name} or {other}, but not both.", self.at(name))
        return self.get(name, self.get(other))
