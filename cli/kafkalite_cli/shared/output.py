"""JSON, and tables padded as Kafka's tools pad them."""

import json
from collections.abc import Iterable, Mapping, Sequence, Sized

import click

MB = 1024 * 1024  # as the perf tests count


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False))


def table(columns: Mapping[str, int], rows: Iterable[Sequence[object]]) -> str:
    """`columns` has each heading's least width. None is shown as a dash."""
    cells = [list(columns), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [
        max(least, *(len(row[index]) for row in cells))
        for index, least in enumerate(columns.values())
    ]
    return "\n".join(" ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def commas(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def plural(items: Sized) -> str:
    return "" if len(items) == 1 else "s"
