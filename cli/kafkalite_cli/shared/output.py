"""JSON, and tables padded as Kafka's tools pad them."""

import math
from collections.abc import Iterable, Mapping, Sized

import click

MB = 1024 * 1024  # as the perf tests count


def print_json(value: object) -> None:
    import json

    click.echo(json.dumps(value, indent=2, ensure_ascii=False))


def table(columns: Mapping[str, int], rows: Iterable[Iterable[object]], between: str = " ") -> str:
    """`columns` has each heading's least width. None is shown as a dash."""
    cells = [list(columns), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [
        max(least, *(len(row[index]) for row in cells))
        for index, least in enumerate(columns.values())
    ]
    return "\n".join(between.join(map(str.ljust, row, widths)).rstrip() for row in cells)


def commas(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def plural(items: Sized) -> str:
    return "" if len(items) == 1 else "s"


def java_double(number: float) -> str:
    """As Java prints it: 1024.0, but 1.048576E7."""
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN")
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    candidates = (f"{number:.{decimals}e}" for decimals in range(1, 17))
    digits, _, exponent = next(text for text in candidates if float(text) == number).partition("e")
    return f"{digits}E{int(exponent)}"
