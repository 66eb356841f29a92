"""The messages of a replication stream in `pgoutput`'s first protocol version. No I/O.

PostgreSQL's manual describes them under "Logical Replication Message Formats". An LSN is a
position in the log. Times are microseconds since 1970, although the wire counts from 2000.
"""

import struct
from dataclasses import dataclass
from typing import Any, Final

_YEAR_2000_US: Final = 946_684_800_000_000
_BODY: Final = 26  # after the frame's header, and the letter that names the message

_int32: Final = struct.Struct("!I").unpack_from
_change_head: Final = struct.Struct("!xQ16xBIB").unpack_from

# A large value that an update did not touch. It lives in the TOAST table, and is not in the log.
UNCHANGED: Final = object()

Row = list[Any]  # for each column its text, None or UNCHANGED


class MalformedMessage(Exception):
    pass


@dataclass
class Keepalive:
    lsn: int  # Every transaction that committed before it has been sent.
    wants_reply: bool


@dataclass
class Begin:
    lsn: int
    commit_lsn: int
    time_us: int
    xid: int


@dataclass
class Commit:
    end_lsn: int


@dataclass
class RelationColumn:
    name: str
    type: int
    modifier: int
    is_identity: bool


@dataclass
class Relation:
    """A table as it was at this point of the log. It precedes the changes that it describes."""

    oid: int
    schema: str
    name: str
    has_full_identity: bool
    columns: list[RelationColumn]


class Change:
    """An insert has only `new`, and a delete only `old`.

    Unless `is_old_whole`, the old row has only the columns of the replica identity, and an update
    has one only if those changed.
    """

    __slots__ = ("is_old_whole", "lsn", "new", "oid", "old", "op")

    def __init__(
        self, op: str, lsn: int, oid: int, old: Row | None, new: Row | None, is_old_whole: bool
    ) -> None:
        self.op = op
        self.lsn = lsn
        self.oid = oid
        self.old = old
        self.new = new
        self.is_old_whole = is_old_whole


@dataclass
class Truncate:
    lsn: int
    oids: list[int]


@dataclass
class LogicalMessage:
    """What an application wrote with `pg_logical_emit_message`."""

    lsn: int
    is_transactional: bool
    prefix: str
    content: bytes


Message = Keepalive | Begin | Commit | Relation | Change | Truncate | LogicalMessage


def decode(data: bytes) -> Message | None:
    """None for the messages that name a type or an origin, which nothing here needs."""
    try:
        if data[0] == 119:  # w
            letter = data[25]
            if letter == 73 or letter == 85 or letter == 68:  # I, U, D
                return _change(data)
            return _other(chr(letter), data)
        frame, lsn, wants_reply = struct.unpack("!cQ8x?", data)
        if frame != b"k":
            raise ValueError(f"it begins with {frame!r}")
        return Keepalive(lsn, wants_reply)
    except (struct.error, IndexError, ValueError) as error:
        reason = "its text is not UTF-8" if isinstance(error, UnicodeError) else error
        raise MalformedMessage(f"cannot read a replication message: {reason}") from None


def status_update(received: int, confirmed: int, now_us: int, wants_reply: bool) -> bytes:
    """Tells the server that it may discard its log before `confirmed`. Zero confirms nothing."""
    clock = now_us - _YEAR_2000_US
    return struct.pack("!cQQQq?", b"r", received, confirmed, confirmed, clock, wants_reply)


def format_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def _change(data: bytes) -> Change:
    lsn, letter, oid, which = _change_head(data)
    first: Row = []
    at = _read_row(data, 31, first)
    if which == 78 and letter != 68:  # N
        change = Change("c" if letter == 73 else "u", lsn, oid, None, first, False)
    elif (which != 75 and which != 79) or letter == 73:  # K, O
        raise ValueError(f"a change has a row of the kind {chr(which)!r}")
    elif letter == 68:
        change = Change("d", lsn, oid, first, None, which == 79)
    elif data[at] == 78:
        second: Row = []
        at = _read_row(data, at + 1, second)
        change = Change("u", lsn, oid, first, second, which == 79)
    else:
        raise ValueError("an update has no new row")
    _require_end(data, at)
    return change


def _read_row(data: bytes, at: int, row: Row) -> int:
    count = data[at] << 8 | data[at + 1]
    at += 2
    for _ in range(count):
        kind = data[at]
        if kind == 116:  # t
            start = at + 5
            at = start + _int32(data, at + 1)[0]
            row.append(data[start:at].decode())
        elif kind == 110 or kind == 117:  # n, u
            row.append(None if kind == 110 else UNCHANGED)
            at += 1
        else:
            raise ValueError(f"a row has a value of the kind {chr(kind)!r}")
    return at


def _other(letter: str, data: bytes) -> Message | None:
    if letter == "B":
        lsn, commit_lsn, time_us, xid = struct.unpack("!xQ17xQqI", data)
        return Begin(lsn, commit_lsn, time_us + _YEAR_2000_US, xid)
    if letter == "C":
        return Commit(struct.unpack("!35xQ8x", data)[0])
    if letter == "R":
        return _relation(data)
    if letter == "T":
        lsn, count = struct.unpack_from("!xQ17xI", data)
        _require_end(data, _BODY + 5 + 4 * count)
        return Truncate(lsn, list(struct.unpack_from(f"!{count}I", data, _BODY + 5)))
    if letter == "M":
        flags, lsn = struct.unpack_from("!BQ", data, _BODY)
        prefix, at = _string(data, _BODY + 9)
        _require_end(data, at + 4 + _int32(data, at)[0])
        return LogicalMessage(lsn, bool(flags & 1), prefix, data[at + 4 :])
    if letter in "YO":
        return None
    raise ValueError(f"its kind is {letter!r}")


def _relation(data: bytes) -> Relation:
    schema, at = _string(data, _BODY + 4)
    name, at = _string(data, at)
    identity, count = struct.unpack_from("!cH", data, at)
    at += 3
    columns = []
    for _ in range(count):
        is_identity = bool(data[at] & 1)
        column, at = _string(data, at + 1)
        type_oid, modifier = struct.unpack_from("!Ii", data, at)
        columns.append(RelationColumn(column, type_oid, modifier, is_identity))
        at += 8
    _require_end(data, at)
    return Relation(_int32(data, _BODY)[0], schema, name, identity == b"f", columns)


def _string(data: bytes, at: int) -> tuple[str, int]:
    end = data.index(0, at)
    return data[at:end].decode(), end + 1


def _require_end(data: bytes, at: int) -> None:
    if at != len(data):
        raise ValueError(f"it has {len(data)} bytes, and describes {at}")
