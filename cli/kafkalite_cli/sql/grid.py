"""Rows of text between borders, in columns whose widths are fixed before most rows have come."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size

LEAST_WIDTH = 5


def fit(widths: Sequence[int], screen: int) -> list[int]:
    """Narrow the widest columns until all fit on the screen, with their borders."""
    room = screen - 3 * len(widths) - 1
    for done, width in enumerate(sorted(widths)):
        share = room // (len(widths) - done)
        if width > share:
            return [min(each, max(share, LEAST_WIDTH)) for each in widths]
        room -= width
    return list(widths)


def widths_of(rows: Sequence[Sequence[str]]) -> list[int]:
    return [
        max(cell_len(line) for cell in column for line in cell.split("\n")) or 1
        for column in zip(*rows, strict=True)
    ]


class Grid:
    """What becomes of a cell that is too wide is its `overflow`: "wrap", "cut" or "keep"."""

    def __init__(self, widths: Sequence[int], overflow: str) -> None:
        self._widths = widths
        self._overflow = overflow
        self.rule = "".join(f"+-{'-' * width}-" for width in widths) + "+\n"

    def heading(self, names: Sequence[str]) -> str:
        return self.rule + self.row(names) + self.rule

    def row(self, cells: Sequence[str]) -> str:
        columns = map(self._lines, cells, self._widths)
        return "".join(
            f"| {' | '.join(map(_padded, line, self._widths))} |\n"
            for line in zip_longest(*columns, fillvalue="")
        )

    def _lines(self, cell: str, width: int) -> list[str]:
        lines = []
        for line in cell.split("\n"):
            if self._overflow == "keep" or cell_len(line) <= width:
                lines.append(line)
            elif self._overflow == "wrap":
                lines += chop_cells(line, width)
            else:
                lines.append(set_cell_size(line, width - 3) + "...")
        return lines


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
