"""Time zones, by the names that Java knows. The server's own zone is never used."""

import functools
import re
import zoneinfo
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from kafkalite.system.java.numbers import quoted

# Abbreviations in winter and in summer, the region that they stand for, and its long names.
_REGIONS = (
    ("PST", "PDT", "America/Los_Angeles", "Pacific {} Time"),
    ("MST", "MDT", "America/Denver", "Mountain {} Time"),
    ("CST", "CDT", "America/Chicago", "Central {} Time"),
    ("EST", "EDT", "America/New_York", "Eastern {} Time"),
    ("AST", "ADT", "America/Halifax", "Atlantic {} Time"),
    ("AKST", "AKDT", "America/Anchorage", "Alaska {} Time"),
    ("HST", "", "Pacific/Honolulu", "Hawaii-Aleutian {} Time"),
    ("", "BST", "Europe/London", "British {} Time"),
    ("WET", "WEST", "Europe/Lisbon", "Western European {} Time"),
    ("CET", "CEST", "Europe/Paris", "Central European {} Time"),
    ("EET", "EEST", "Europe/Athens", "Eastern European {} Time"),
    ("MSK", "", "Europe/Moscow", "Moscow {} Time"),
    ("SAST", "", "Africa/Johannesburg", "South Africa {} Time"),
    ("IST", "", "Asia/Kolkata", "India {} Time"),
    ("JST", "", "Asia/Tokyo", "Japan {} Time"),
    ("KST", "", "Asia/Seoul", "Korean {} Time"),
    ("AEST", "AEDT", "Australia/Sydney", "Australian Eastern {} Time"),
    ("NZST", "NZDT", "Pacific/Auckland", "New Zealand {} Time"),
)
_NAMES = {
    short: (region, long.format(season))
    for winter, summer, region, long in _REGIONS
    for short, season in (
        (winter, "Standard"),
        (summer, "Summer" if region.startswith("Europe") else "Daylight"),
    )
    if short
} | {"UTC": ("UTC", "Coordinated Universal Time"), "GMT": ("GMT", "Greenwich Mean Time")}
_REGION_OF = {
    name.upper(): region for short, (region, long) in _NAMES.items() for name in (short, long)
}
LONG_NAMES = [long for _, long in _NAMES.values()]

_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?([0-5]\d))?(?::?([0-5]\d))?", re.ASCII)


@functools.lru_cache(maxsize=1024)
def zone(name: str) -> tzinfo:
    """`Europe/London`, `PDT`, `+02:00` or `GMT-5`."""
    if name.upper() in ("Z", "UT", "UTC"):
        return UTC
    if (match := _OFFSET.fullmatch(name.upper())) and int(match[2]) <= 18:
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:])
        size = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return timezone(-size if match[1] == "-" else size)
    try:
        return zoneinfo.ZoneInfo(_REGION_OF.get(name.upper(), name))
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{quoted(name)} is not a time zone") from None


def offset_text(moment: datetime, separator: str = ":") -> str:
    """`+05:30`."""
    text = moment.strftime("%z")
    return text[:3] + separator + text[3:5]


def zone_id(moment: datetime) -> str:
    if isinstance(moment.tzinfo, zoneinfo.ZoneInfo):
        return moment.tzinfo.key
    return offset_text(moment) if moment.utcoffset() else "UTC"


def zone_name(moment: datetime, *, long: bool) -> str:
    if not isinstance(moment.tzinfo, zoneinfo.ZoneInfo) and moment.utcoffset():
        return offset_text(moment)
    short = moment.tzname() or ""
    if short.isalpha() and not long:
        return short
    # Zones share abbreviations: CST is also China's.
    if short in _NAMES and moment.astimezone(zone(short)).utcoffset() == moment.utcoffset():
        return _NAMES[short][1]
    return "GMT" + offset_text(moment)
