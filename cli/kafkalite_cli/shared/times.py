"""Reading ISO 8601's points and spans of time into milliseconds, and Java's date patterns."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DURATION = re.compile(
    r"P(?!$)(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?", re.IGNORECASE
)
_UNITS_MS = (86_400_000, 3_600_000, 60_000, 1000)
_DATE_TOKEN = re.compile(r"''|'(?:[^']|'')+'|([A-Za-z])\1*|'")
_DATE_FIELDS: dict[str, Callable[[datetime], int]] = {
    "y": lambda moment: moment.year,
    "M": lambda moment: moment.month,
    "d": lambda moment: moment.day,
    "H": lambda moment: moment.hour,
    "m": lambda moment: moment.minute,
    "s": lambda moment: moment.second,
    "S": lambda moment: moment.microsecond // 1000,
}


def instant_ms(text: str) -> int:
    """As in Kafka, a time without a zone is in UTC."""
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        instant = None
    # Python also takes bare digits for a date, and those are more likely a timestamp.
    if instant is None or text.isdigit():
        raise ValueError("a time such as 2025-01-31T09:30:00.000 or 2025-01-31T09:30:00+03:00")
    return (instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)


def duration_ms(text: str) -> int:
    found = _DURATION.fullmatch(text)
    if not found or len(text) > 100:  # which would overflow a float
        raise ValueError("a duration such as PT15M or P1DT2H30M")
    return round(sum(float(n) * unit for n, unit in zip(found.groups("0"), _UNITS_MS, strict=True)))


def date_format(pattern: str) -> Callable[[datetime], str]:
    """The numeric part of Java's SimpleDateFormat. A letter is repeated for more digits."""

    def show(token: str, moment: datetime) -> str:
        if token.startswith("'") and len(token) > 1:
            return token[1:-1].replace("''", "'") or "'"
        if token[0] not in _DATE_FIELDS or token.startswith("MMM"):
            raise ValueError("made of yyyy, MM, dd, HH, mm, ss, SSS, punctuation and 'quoted text'")
        number = _DATE_FIELDS[token[0]](moment)
        return str(number % 100 if token == "yy" else number).zfill(len(token))

    def format_date(moment: datetime) -> str:
        return _DATE_TOKEN.sub(lambda found: show(found[0], moment), pattern)

    format_date(_EPOCH)  # A bad pattern fails now, rather than after the work.
    return format_date
