"""Finds the table in a CSV file: its delimiter, its header under any title, and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from kafkalite_cli.records.files import exported_csv, lines
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine

Rows = Iterator[tuple[int, list[str]]]  # each with the line on which it begins

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 256 * 1024
_MAX_SAMPLE_CHARACTERS = 4 * 1024 * 1024  # to get to the end of a quoted cell
_EXCELS_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_LINE_ENDING = re.compile(r"\r\n?|\n")
NUMBER_OR_DATE = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*")


class Table(NamedTuple):
    header_line: int
    names: list[str]
    rows: Rows
    first_rows: list[tuple[int, list[str]]]  # a look ahead at `rows`


class _Guess(NamedTuple):
    has_named_columns: bool
    lines_that_fit: int  # The wrong delimiter makes a row of each line in a quoted cell.
    width: int
    delimiter: str
    header_line: int
    rows: list[tuple[int, list[str]]]


def plain_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def find_table(blocks: Iterable[lines.Block], layout: Layout) -> Table | None:
    """None if the file has no cells."""
    csv.field_size_limit(lines.MAX_LINE_BYTES)
    text = _text_lines(blocks)
    sample = _sample(text, layout.header_line or 0)
    delimiters = layout.delimiter or _DELIMITERS
    if sample and (hint := _EXCELS_HINT.match(sample[0])):
        delimiters, sample[0] = layout.delimiter or hint[1], "\n"
    if sample and sample[0].rstrip() == exported_csv.HEADER:
        delimiters = ","
    guesses = [guess for each in delimiters if (guess := _guess(sample, each, layout))]
    best = max(guesses, key=lambda guess: guess[:3], default=None)
    if best and best.width > 1 and sum(guess[:3] == best[:3] for guess in guesses) > 1:
        raise BadLine(best.header_line, "can be cut into columns in two ways. Give --delimiter.")
    rows = _rows(chain(sample, text), best.delimiter if best else delimiters[0])
    header_line = layout.header_line or (best.header_line if best else 0)
    has_title = False
    for number, cells in rows:
        if number >= header_line:
            names = [cell.strip() for cell in cells]
            if not layout.header_line:
                _require_names(number, names, layout)
                if has_title:
                    layout.note(f"Line {number} is the header. What is above it is left out.")
            if number == header_line or not layout.header_line:
                ahead = [row for row in best.rows if row[0] > number] if best else []
                return Table(number, names, rows, ahead)
            break
        has_title = True
    if layout.header_line:
        raise BadLine(layout.header_line, "is not the start of a row, so it is not the header.")
    return None


def _sample(text: Iterator[str], header_line: int) -> list[str]:
    sample, size, quotes = [], 0, 0
    for line in text:
        sample.append(line)
        size += len(line) if line.strip() else 0
        quotes += line.count('"')
        enough = _MAX_SAMPLE_CHARACTERS if quotes % 2 else _SAMPLE_CHARACTERS
        if size > enough and len(sample) > header_line + 1:
            break
    return sample


def _require_names(number: int, names: list[str], layout: Layout) -> None:
    """Taking a row of data for the header would lose it."""
    if layout.columns:
        return  # It must have those names.
    if data := next(filter(NUMBER_OR_DATE.fullmatch, names), None):
        raise BadLine(
            number,
            f"has {lines.quote(data)}, so it looks like data and not a header. "
            "Put the columns' names above it, or give --header-line.",
        )


def _guess(sample: list[str], delimiter: str, layout: Layout) -> _Guess | None:
    rows: list[tuple[int, list[str]]] = []
    with suppress(BadLine):  # The sample may end inside quotes, and the delimiter may be wrong.
        below = (row for row in _rows(sample, delimiter) if row[0] >= (layout.header_line or 0))
        rows.extend(islice(below, _SAMPLE_ROWS))
    if not rows:
        return None
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
    if len(rows[0][1]) == 1 and len(rows[-1][1]) == 1 and 2 * count < len(rows):
        width = 1  # One column, in which some cells have the delimiter.
    fitting = [cells for _, cells in rows if len(cells) == width > 1]
    fit = sum(1 + len(_LINE_ENDING.findall(" ".join(cells))) for cells in fitting)
    if named := {plain_name(name) for name in layout.columns}:
        for number, cells in rows:
            if named <= set(map(plain_name, cells)):
                return _Guess(True, fit, len(cells), delimiter, number, rows)
    used = {at for _, cells in rows if len(cells) == width for at in _filled(cells)}
    # A title fills few of the table's columns, even if a spreadsheet has padded it to their number.
    headers = (number for number, cells in rows if 2 * len(_filled(cells)) > len(used))
    return _Guess(False, fit, width, delimiter, next(headers, rows[0][0]), rows)


def _filled(cells: list[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell.strip()]


def _text_lines(blocks: Iterable[lines.Block]) -> Iterator[str]:
    every_line = chain.from_iterable(block.data.splitlines(keepends=True) for block in blocks)
    for number, line in enumerate(every_line, 1):
        try:
            yield lines.as_text(line)
        except ValueError as error:
            raise BadLine(number, str(error)) from None


def _rows(text: Iterable[str], delimiter: str) -> Rows:
    """Empty rows are left out."""
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        advice = "A quote inside a quoted cell must be doubled."
        raise BadLine(number, f"has a quote that is not closed ({error}). {advice}") from None
