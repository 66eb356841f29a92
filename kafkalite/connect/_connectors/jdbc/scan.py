"""Following a table in the order of a timestamp or an id, without passing a row that commits late.

A row gets its id or timestamp when it is written, but is seen only when it commits. Reading
"everything after the last row seen" therefore loses id 1 if id 2 commits first. So each poll has
three steps:

1. Note the highest value that is visible: the horizon. Whoever holds a lower one is at work now.
2. Wait until all who are at work now have finished. Those who start later get higher values.
3. Read up to the horizon, and no further.
"""

import datetime
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from kafkalite.connect._connectors.jdbc.databases.base import Result, Row, Writers, bound

Key = sa.ColumnElement[Any]


@dataclass
class Horizon:
    top: Any
    writers: Writers
    since: float = field(default_factory=time.monotonic)


@dataclass
class Scan:
    """One order of reading. `position` is the keys of the last row read, or the first of them."""

    keys: Sequence[Key]
    ordered: int  # How many keys rise with time. The rest only tell apart rows that tie.
    by_time: bool
    condition: sa.ColumnElement[bool]
    position: Row = ()
    horizon: Horizon | None = None

    def unread(self) -> sa.ColumnElement[bool]:
        if not self.position:
            return self.condition
        return self.condition & beyond(self.keys, self.position, upward=True)


def beyond(keys: Sequence[Key], values: Row, upward: bool) -> sa.ColumnElement[bool]:
    """(a, b) > (1, 2), or <, in a form for which every database uses an index on a."""
    key, value = keys[0], bound(values[0])
    past = key > value if upward else key < value
    if len(values) == 1:
        return past
    reached = key >= value if upward else key <= value
    return reached & (past | beyond(keys[1:], values[1:], upward))


def pages(
    result: Result, size: int, places: Sequence[int]
) -> Iterator[tuple[Sequence[Row], Row | None]]:
    """Pages of rows, each with the keys after which reading may resume. `places` index the keys.

    Rows with equal keys stay in one page. If they do not fit, there is nowhere to resume among
    them, and only their last page has keys.
    """

    def keys(row: Row) -> Row:
        return tuple(row[place] for place in places)

    rows: list[Row] = []
    while len(rows := [*rows, *result.fetch(size + 1 - len(rows))]) > size:
        cut, following = size, keys(rows[size])
        while cut and keys(rows[cut - 1]) == following:
            cut -= 1
        yield (rows[:cut], keys(rows[cut - 1])) if cut else (rows[:size], None)
        rows = rows[cut or size :]
    if rows:
        yield rows, keys(rows[-1])


def earliest_stamp(
    now: datetime.datetime, zone: datetime.tzinfo, is_date: bool
) -> datetime.datetime:
    """The lowest value that a column can get from the clock of `zone`, from now on."""
    local = now.astimezone(zone)
    # Before the clocks go back, this hour's times are still to come a second time.
    shift = local.replace(fold=1).astimezone(datetime.UTC) - now
    # A column may keep only whole seconds, or whole days.
    stamp = (local - shift).replace(tzinfo=None, microsecond=0, fold=0)
    return stamp.replace(hour=0, minute=0, second=0) if is_date else stamp
