"""How Java reads, prints and narrows numbers."""

import math
import re
import struct
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

_NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,6})?"
_DECIMAL = re.compile(rf"\s*[+-]?{_NUMBER}\s*")
_DOUBLE = re.compile(rf"\s*[+-]?({_NUMBER}[dDfF]?|NaN|Infinity)\s*")
UNROUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
"""Python's usual context would round to 28 digits."""

_FLOAT = struct.Struct("<f")


def quoted(value: object) -> str:
    """A value as a message shows it. A record may be megabytes long."""
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 60 else text[:57] + "..."


def wrap(number: int, limit: int) -> int:
    """Keep the low bits, as Java does when an integer overflows."""
    return (number + limit) % (2 * limit) - limit


def truncate(number: float, limit: int) -> int:
    """A double as an integer. Unlike an integer, it stops at the type's bounds."""
    return 0 if math.isnan(number) else int(max(-limit, min(number, limit - 1)))


def parse_decimal(text: str) -> Decimal:
    if not _DECIMAL.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not a number")
    return Decimal(text)


def parse_double(text: str) -> float:
    if not _DOUBLE.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not a number")
    return float(text.strip().rstrip("dDfF"))


def double_text(number: float) -> str:
    """`0.5`, `1.0E7` or `NaN`, as Java's Double.toString has them."""
    if 1e-3 <= abs(number) < 1e7 or number == 0:
        return repr(number)
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    shortest = Decimal(repr(number)).normalize(Context(prec=17))
    # Java prints at least two digits, and takes the nearest two: 4.9E-324, not 5.0E-324.
    text = f"{shortest:E}" if len(shortest.as_tuple().digits) > 1 else f"{number:.1E}"
    digits, exponent = text.split("E")
    return f"{digits}E{int(exponent)}"


def single(number: float) -> float:
    """The nearest float of 32 bits. Raises OverflowError if there is none."""
    nearest: float = _FLOAT.unpack(_FLOAT.pack(number))[0]
    return nearest


def shortest_single(number: float) -> float:
    """A float of 32 bits with no more digits than it needs: 0.1, and not 0.10000000149011612."""
    nearest = single(number)
    for digits in range(6, 9 if abs(nearest) < 3.4e38 else 0):
        if single(short := float(f"{nearest:.{digits}g}")) == nearest:
            return short
    return float(f"{nearest:.{9 if abs(nearest) < 3.4e38 else 8}g}")


def decimal_of_bytes(data: bytes, scale: int) -> Decimal:
    """A BigDecimal's digits are one big-endian, signed number."""
    return Decimal(int.from_bytes(data, signed=True)).scaleb(-scale, UNROUNDED)
