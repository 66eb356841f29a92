"""A server's answers as tables or as JSON. No text of a user's gets past without `visible`."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from kafkalite.records.escapes import visible
from kafkalite.sql._remote.answers import End, Event, Header, Row
from kafkalite.sql._remote.tables import Table, describe
from kafkalite_cli.sql.grid import Grid, fit, widths_of

_ROWS_TO_MEASURE = 1000
_WIDTHS = {"BOOLEAN": 5, "INTEGER": 11, "BIGINT": 20, "DOUBLE": 24}
_WIDTHS |= {"DATE": 10, "TIME": 12, "TIMESTAMP": 23}
_TEXT_WIDTH_ON_SCREEN, _TEXT_WIDTH_IN_FILE = 60, 20
_TOMBSTONE = "<TOMBSTONE>"


@dataclass
class Display:
    as_json: bool = False
    wraps: bool = True
    column_width: int = 0  # 0 lets each table choose

    def grid(self, widths: Sequence[int]) -> Grid:
        """A file or a pipe gets each row whole and on one line, unless a width was asked for."""
        overflow = "wrap" if self.wraps else "cut"
        if self.column_width:
            return Grid([self.column_width] * len(widths), overflow)
        if sys.stdout.isatty():
            return Grid(fit(widths, shutil.get_terminal_size().columns), overflow)
        return Grid(widths, "keep")

    def note(self, sentence: str) -> str:
        return _json_line(sentence) if self.as_json else f"{visible(sentence)}\n"

    def entity(self, entity: dict[str, Any]) -> str:
        """What the server says of a statement that is no query."""
        if self.as_json:
            return _json_line(entity)
        return "".join(
            f"{self._table(part)}\n" if isinstance(part, Table) else self.note(part)
            for part in describe(entity)
        )

    def _table(self, table: Table) -> str:
        rows = [[visible(cell).expandtabs(4) for cell in row] for row in table.rows]
        if not rows:
            return f"No {visible(table.title.lower())}.\n"
        title = f"{visible(table.title)}\n" if table.title else ""
        if not table.columns:
            return title + "".join(_facts(rows))
        names = [*map(_one_line, table.columns)]
        grid = self.grid(widths_of([names, *rows]))
        return title + grid.heading(names) + "".join(map(grid.row, rows)) + grid.rule

    def answer(self, is_endless: bool) -> "Answer":
        return JsonAnswer() if self.as_json else TableAnswer(self, is_endless)


def _facts(rows: list[list[str]]) -> Iterator[str]:
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        indented = value.rstrip().replace("\n", "\n" + " " * (width + 3))
        yield f"{name:{width}} : {indented}\n"


class TableAnswer:
    """A short answer's columns fit its rows. A long or endless one's go by their types too."""

    def __init__(self, display: Display, is_endless: bool) -> None:
        self._display = display
        self._is_endless = is_endless
        self._waiting: list[list[str]] = []  # the names, and then rows
        self._grid: Grid | None = None
        self._types: list[str] = []
        self._has_rows = False
        self._ending = ""

    def add(self, event: Event) -> str:
        match event:
            case Row():
                self._has_rows = True
                null = _TOMBSTONE if event.tombstone else "null"
                cells = [null if cell is None else _one_line(cell) for cell in event.cells()]
                if self._grid:
                    return self._grid.row(cells)
                self._waiting.append(cells)
                return self._begin(self._types) if len(self._waiting) > _ROWS_TO_MEASURE else ""
            case Header():
                self._waiting.append([*map(_one_line, event.column_names)])
                self._types = event.column_types
                return self._begin(self._types) if self._is_endless else ""
            case End():
                self._ending = self._display.note(event.message) if self._is_endless else ""
            case str():
                return self._display.note(event)
        return ""

    def _begin(self, types: Sequence[str] = ()) -> str:
        widths = widths_of(self._waiting)
        other = _TEXT_WIDTH_ON_SCREEN if sys.stdout.isatty() else _TEXT_WIDTH_IN_FILE
        for place, type in enumerate(types):
            widths[place] = max(widths[place], _WIDTHS.get(type, other))
        self._grid = self._display.grid(widths)
        (names, *rows), self._waiting = self._waiting, []
        return self._grid.heading(names) + "".join(map(self._grid.row, rows))

    def close(self) -> str:
        text = self._begin() if self._waiting else ""
        if self._grid:
            text += f"{self._grid.rule * self._has_rows}{self._ending}\n"
        return text


class JsonAnswer:
    """An object on a line for each row. Values are copied, so that no number is rounded."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def add(self, event: Event) -> str:
        match event:
            case Row():
                row: dict[str, object] = dict(zip(self._names, event.columns, strict=True))
                return _json_line(row | {"@tombstone": True} if event.tombstone else row)
            case Header():
                self._names = event.column_names
            case str():
                return _json_line(event)
        return ""

    def close(self) -> str:
        return ""


Answer = TableAnswer | JsonAnswer


def _json_line(value: object) -> str:
    return visible(msgspec.json.encode(value).decode()) + "\n"


def _one_line(text: str) -> str:
    return visible(text).replace("\n", r"\n").replace("\t", r"\t")
