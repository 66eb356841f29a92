"""What the user has said about a file, and how its timestamps are read."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from kafkalite_cli.records.chunk import Chunk
from kafkalite_cli.records.files.lines import quote
from kafkalite_cli.shared.times import instant_ms

# By a number's digits. These cover the years 1973 to 2286, and no two of them can be confused.
_PER_SECOND = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 15: 10**6, 16: 10**6, 18: 10**9, 19: 10**9}
_NUMBER = re.compile(r"([0-9]+)(?:[.,]([0-9]{1,12}))?")
_YEAR_FIRST = re.compile(r"^(\d{4})[/.](\d\d?)[/.](\d\d?)")


@dataclass(frozen=True)
class Layout:
    format: str = "records"
    encoding: str | None = None
    key_column: str | None = None
    value_column: str | None = None
    timestamp_column: str | None = None
    timestamp_format: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    totals_and_units: str | None = None  # "skip" or "keep"
    is_survey: bool = False  # if so, only partitions and timestamps will be used
    note: Callable[[str], None] = lambda text: None  # is told what the user may not expect
    encode: Callable[[Iterator[Chunk]], Iterator[Chunk]] | None = None  # by schemas

    @property
    def columns(self) -> list[str]:
        named = self.key_column, self.value_column, self.timestamp_column
        return [name for name in named if name is not None]

    def timestamp(self, text: str) -> int:
        if not (text := text.strip()):
            raise ValueError(f"has no timestamp in {self.timestamp_column!r}.")
        if (found := self._read_time(text)) is None:
            advice = "Say how it is written, as in --timestamp-format '%d/%m/%Y %H:%M'."
            if self.timestamp_format:
                advice = f"It does not fit --timestamp-format {self.timestamp_format!r}."
            raise ValueError(f"has the timestamp {quote(text)}, which is not clear. {advice}")
        if found < 0:
            raise ValueError(f"has the timestamp {quote(text)}. Kafka has none before 1970.")
        return found

    def _read_time(self, text: str) -> int | None:
        with suppress(ValueError, re.error):
            if self.timestamp_format:
                return instant_ms(datetime.strptime(text, self.timestamp_format).isoformat())
            if not (number := _NUMBER.fullmatch(text)):
                return instant_ms(_YEAR_FIRST.sub(r"\1-\2-\3", text).removesuffix(" UTC"))
            whole, fraction = number.groups("")
            # Fourteen digits are more likely 20250131093000, and twelve can be 202501310930.
            if (units := _PER_SECOND.get(len(whole))) and not re.match(r"(19|20)\d{10}$", whole):
                return int(whole + fraction) * 1000 // (units * int(10 ** len(fraction)))
        return None
