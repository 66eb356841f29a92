"""Rows of a table that seem to describe its data: totals, and the units under the header."""

import re
from collections.abc import Iterator

from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine
from kafkalite_cli.records.files.table import NUMBER_OR_DATE, Table

_TOTAL = re.compile(r"(grand |sub-? ?)?(total|sum)s?( ?\(.*\))?:?", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+($€£¥ ]*+\.?\d[\d.,'\s]*+([eE][-+]?\d+)?[%)$€£¥]?")
_MISSING = {"", "-", "?", "na", "n/a", "nan", "none", "null", "unknown"}


def data_rows(table: Table, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Either kind could also be data, so the user must say what becomes of it."""
    units_line = _find_units(table)
    for number, cells in table.rows:
        kind = "units" if number == units_line else "totals" if _is_total(cells) else None
        if not kind or layout.totals_and_units == "keep":
            yield number, cells
        elif layout.totals_and_units == "skip":
            layout.note(f"Line {number} is a row of {kind}, and is left out.")
        else:
            raise BadLine(
                number,
                f"looks like a row of {kind}. Add --totals-and-units skip to leave it out, or "
                "--totals-and-units keep to make a record of it.",
            )


def _is_total(cells: list[str]) -> bool:
    """A label such as Total, followed by nothing but amounts."""
    label, *rest = filter(None, map(str.strip, cells))
    return bool(_TOTAL.fullmatch(label) and rest) and all(map(_AMOUNT.fullmatch, rest))


def _find_units(table: Table) -> int | None:
    """A first row with no number, and with words where the rows below have only numbers."""
    if len(table.first_rows) < 2:
        return None
    (number, first), *below = table.first_rows
    if any(_is_number(cell.strip()) for cell in first):
        return None
    for at, cell in enumerate(first):
        column = [cells[at].strip() for _, cells in below if at < len(cells)]
        given = [text for text in column if text.lower() not in _MISSING]
        if cell.strip().lower() not in _MISSING and given and all(map(_is_number, given)):
            return number
    return None


def _is_number(text: str) -> bool:
    return bool(NUMBER_OR_DATE.fullmatch(text) or _AMOUNT.fullmatch(text))
