"""Reading ISO 8601's points and spans of time into milliseconds."""

import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DURATION = re.compile(
    r"P(?!$)(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?", re.IGNORECASE
)
_UNITS_MS = (86_400_000, 3_600_000, 60_000, 1000)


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
