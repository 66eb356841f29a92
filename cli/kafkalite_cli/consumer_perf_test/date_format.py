"""Java's date patterns, for --date-format."""

import re
from collections.abc import Callable
from datetime import datetime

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

    format_date(datetime.min)  # A bad pattern fails now, rather than after the work.
    return format_date
