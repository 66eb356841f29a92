"""Times and durations, as people type them. Each function is an `entries.Kind`."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONE_DIGIT = re.compile(r"(?<![\d.,])\d(?!\d)")  # but not a fraction of a second
# Python takes more: bare digits for a date, a date's zone for its time, and 9.30 for 9 and 0.3 s.
_INSTANT = re.compile(
    r"(?!\d+$)\d{4}-?\d\d-?\d\d([T ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[-+][\d:]+)?)?"
)
_DURATION = re.compile(
    r"P(?!$)(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?", re.IGNORECASE
)
_UNITS_MS = (86_400_000, 3_600_000, 60_000, 1000)
_DATES = "a time such as 2025-01-31T09:30:00.000, 2025-01-31T09:30+03:00 or 2025-1-31"


def instant_ms(text: str) -> int:
    """A date, with or without a time of day. As in Kafka, one without a zone is in UTC."""
    text = _LONE_DIGIT.sub(r"0\g<0>", text.strip().upper())
    if _INSTANT.fullmatch(text):
        with suppress(ValueError):
            instant = datetime.fromisoformat(text)
            since_epoch = instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH
            return since_epoch // timedelta(milliseconds=1)
    raise ValueError(_DATES)


def timestamp_ms(text: str) -> int:
    """The same, or milliseconds since 1970."""
    if re.fullmatch("[0-9]{1,18}", text.strip()):
        return int(text)
    with suppress(ValueError):
        return instant_ms(text)
    raise ValueError(f"{_DATES}, or milliseconds since 1970")


def duration_ms(text: str) -> int:
    found = _DURATION.fullmatch(text.strip())
    if not found or len(text) > 100:  # which would overflow a float
        raise ValueError("a duration such as PT15M or P1DT2H30M")
    return round(sum(float(n) * unit for n, unit in zip(found.groups("0"), _UNITS_MS, strict=True)))
