"""Timestamps, dates and times of day, to and from Python's classes and ISO 8601."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from kafkalite.system.java.numbers import quoted
from kafkalite.system.java.zones import zone

DAY_MS = 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_DAY = _EPOCH.toordinal()
_DAYS_IN_400_YEARS = 146_097
_MILLISECOND = timedelta(milliseconds=1)

_DATE = r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?"
_TIME = r"(\d\d)(?::(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?)?"
_DATE_TEXT = re.compile(_DATE, re.ASCII)
_TIME_TEXT = re.compile(_TIME, re.ASCII)
_TIMESTAMP_TEXT = re.compile(rf"{_DATE}(?:[T ](?:{_TIME})? ?([A-Z+-]\S*)?)?", re.ASCII)


def to_datetime(timestamp: int, where: tzinfo = UTC) -> datetime:
    try:
        return (_EPOCH + timestamp * _MILLISECOND).astimezone(where)
    except OverflowError:
        raise ValueError(f"{timestamp} ms after 1970 is not in the years 1 to 9999") from None


def from_datetime(moment: datetime) -> int:
    """One without a zone is in UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def to_date(days: int) -> date:
    return to_datetime(days * DAY_MS).date()


def from_date(day: date) -> int:
    return day.toordinal() - _EPOCH_DAY


def to_time(milliseconds: int) -> time:
    return to_datetime(milliseconds).time()


def from_time(clock: time) -> int:
    return from_datetime(datetime.combine(_EPOCH, clock, UTC))


def timestamp_text(timestamp: int) -> str:
    days, milliseconds = divmod(timestamp, DAY_MS)
    return f"{date_text(days)}T{to_time(milliseconds).isoformat('milliseconds')}"


def date_text(days: int) -> str:
    """Python's years end at 9999, but the calendar repeats every 400 years."""
    cycles, rest = divmod(days, _DAYS_IN_400_YEARS)
    day = to_date(rest)
    year = day.year + 400 * cycles
    return f"{year:{'04' if 0 <= year <= 9999 else '+05'}}-{day.month:02}-{day.day:02}"


def time_text(milliseconds: int) -> str:
    """As short as Java makes it: `13:25`, `13:25:01` or `13:25:01.500`."""
    if milliseconds % 1000:
        return to_time(milliseconds).isoformat("milliseconds")
    return to_time(milliseconds).isoformat("seconds" if milliseconds % 60_000 else "minutes")


def parse_timestamp(text: str) -> int:
    """Read `2024-03-01T09:30:00.000+01:00`, or any beginning of it, such as `2024-03`."""
    parts = _parts(_TIMESTAMP_TEXT, text, "a timestamp such as 2024-03-01T09:30:00")
    return from_datetime(
        datetime.combine(_date(*parts[:3]), _time(*parts[3:7]), zone(parts[7] or "Z"))
    )


def parse_date(text: str) -> int:
    return from_date(_date(*_parts(_DATE_TEXT, text, "a date such as 2024-03-01")))


def parse_time(text: str) -> int:
    return from_time(_time(*_parts(_TIME_TEXT, text, "a time such as 09:30:00")))


def _parts(form: re.Pattern[str], text: str, wanted: str) -> tuple[str, ...]:
    if match := form.fullmatch(text.strip()):
        return match.groups("")
    raise ValueError(f"{quoted(text)} is not {wanted}")


def _date(year: str, month: str, day: str) -> date:
    return date(int(year), int(month or 1), int(day or 1))


def _time(hour: str, minute: str, second: str, fraction: str) -> time:
    return time(int(hour or 0), int(minute or 0), int(second or 0), int(fraction.ljust(6, "0")[:6]))
