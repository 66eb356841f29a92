"""JSON, and tables padded as Kafka's tools pad them."""

import math
import time
from collections.abc import Iterable, Mapping, Sized

import click

MB = 1024 * 1024  # as the perf tests count
_YEAR_10000_MS = 253_402_300_800_000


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


def records_phrase(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"


def format_instant(timestamp: int) -> str:
    """In UTC. One that is no date, such as Kafka's -1 for none, stays a number."""
    if not 0 <= timestamp < _YEAR_10000_MS:
        return str(timestamp)
    seconds, fraction = divmod(timestamp, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{fraction:03}Z"


def java_double(number: float) -> str:
    """As Java prints it: 1024.0, but 1.048576E7."""
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN")
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    candidates = (f"{number:.{decimals}e}" for decimals in range(1, 17))
    digits, _, exponent = next(text for text in candidates if float(text) == number).partition("e")
    return f"{digits}E{int(exponent)}"
