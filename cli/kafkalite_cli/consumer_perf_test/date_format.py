"""Java's date patterns, for --date-format."""

import re
from collections.abc import Callable
from datetime import datetime

_DATE_TOKEN = re.compile(r"''|'(?:[^']|'')+'|([A-Za-z])\1*|'")
_DATE_FIELDS = {"y": "%Y", "M": "%m", "d": "%d", "H": "%H", "m": "%M", "s": "%S", "S": "%f"}


def date_format(pattern: str) -> Callable[[datetime], str]:
    """The numeric part of Java's SimpleDateFormat. A letter is repeated for more digits."""

    def show(token: str, moment: datetime) -> str:
        if token.startswith("'") and len(token) > 1:
            return token[1:-1].replace("''", "'") or "'"
        if token[0] not in _DATE_FIELDS or token.startswith("MMM"):
            raise ValueError("made of yyyy, MM, dd, HH, mm, ss, SSS, punctuation and 'quoted text'")
        number = int(moment.strftime(_DATE_FIELDS[token[0]]))
        if token[0] == "S":
            number //= 1000  # Java's are milliseconds.
        return str(number % 100 if token == "yy" else number).zfill(len(token))

    def format_date(moment: datetime) -> str:
        return _DATE_TOKEN.sub(lambda found: show(found[0], moment), pattern)

    format_date(datetime.min)  # A bad pattern fails now, rather than after the work.
    return format_date
