"""How far the connector has come, and the offset that stores it.

Debezium's keys keep their meaning, so that each connector can go on from the other's offset.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafkalite.connect import Position

UNREAD = 0  # the fingerprint of a table whose changes are sent, but whose snapshot is not whole


class Followed(NamedTuple):
    """A table whose changes are sent. `target` is itself, or a table that it is a partition of."""

    target: int
    fingerprint: int


class Cursor(NamedTuple):
    """The last row that a snapshot has sent. Its place holds while the table keeps its file."""

    oid: int
    fingerprint: int
    file: int
    ctid: str


@dataclass
class Progress:
    # Every transaction that committed before this LSN is sent. 0 if the log is not followed yet.
    commit_lsn: int = 0
    # The next transaction is sent up to the change at `lsn`. The rows of a COPY share an LSN, so
    # `at_lsn` counts them. Debezium stores no count, and then it is None.
    xid: int | None = None
    lsn: int = 0
    at_lsn: int | None = 0
    time_us: int = 0
    tables: dict[int, Followed] | None = field(default_factory=dict)  # None: all, says Debezium
    cursor: Cursor | None = None
    newest_table: int | None = None  # when the connector first ran
    server: str | None = None  # the system identifier and the timeline
    slot_may_reach: int = 0  # Debezium confirms past `commit_lsn` before its first commit.

    @classmethod
    def from_offset(cls, offset: Position) -> "Progress":
        """Raises ValueError if it is no offset of this connector."""
        for key in (
            "lsn",
            "lsn_commit",
            "lsn_proc",
            "lsn_count",
            "txId",
            "ts_usec",
            "newest_table",
        ):
            value = offset.get(key)
            if value is not None and (type(value) is not int or not 0 <= value < 2**64):
                raise ValueError(f"{key} must be a whole number that is not negative")
        if offset.get("lsn") is None:
            raise ValueError("the offset needs an lsn")
        progress = cls(lsn=offset["lsn"], time_us=offset.get("ts_usec") or 0)
        if "tables" in offset:
            progress._read_ours(offset)
        else:
            progress._read_debeziums(offset)
        return progress

    def _read_ours(self, offset: Position) -> None:
        self.commit_lsn = offset.get("lsn_commit") or 0
        self.xid, self.at_lsn = offset.get("txId"), offset.get("lsn_count")
        self.newest_table, self.server = offset.get("newest_table"), offset.get("server")
        self.tables = {}
        try:
            for entry in filter(None, offset["tables"].split(",")):
                oid, fingerprint, *target = map(int, entry.split(":"))
                self.tables[oid] = Followed(target[0] if target else oid, fingerprint)
            if cursor := offset.get("snapshot_row"):
                oid, fingerprint, file, page, row = map(int, cursor.split(":"))
                self.cursor = Cursor(oid, fingerprint, file, f"({page},{row})")
            if self.server is not None:
                _system, _timeline = map(int, self.server.split(":"))
        except (ValueError, AttributeError):
            raise ValueError("tables, snapshot_row and server must stay as they were") from None

    def _read_debeziums(self, offset: Position) -> None:
        is_done = offset.get("snapshot_completed") or offset.get("last_snapshot_record")
        if offset.get("snapshot") and not is_done:
            return
        self.tables = None
        self.commit_lsn = offset.get("lsn_commit") or 0
        self.slot_may_reach = self.commit_lsn or self.lsn
        if offset.get("messageType") not in (None, "COMMIT") and offset.get("txId") is not None:
            self.xid, self.at_lsn = offset["txId"] & 0xFFFFFFFF, None
        elif not self.commit_lsn:
            self.commit_lsn = self.lsn

    def pass_to(self, lsn: int) -> None:
        """No transaction is part sent, and those that committed before `lsn` are whole."""
        self.commit_lsn = max(self.commit_lsn, lsn)
        self.xid = None

    def read_again(self, oids: Collection[int]) -> None:
        """These tables need a whole snapshot."""
        assert self.tables is not None
        for oid in self.tables.keys() & oids:
            self.tables[oid] = self.tables[oid]._replace(fingerprint=UNREAD)
        if self.cursor and self.cursor.oid in oids:
            self.cursor = None

    def offset(self) -> dict[str, Any]:
        lsn = self.commit_lsn if self.xid is None else self.lsn
        offset: dict[str, Any] = {"lsn": lsn, "lsn_proc": lsn, "lsn_commit": self.commit_lsn}
        if self.xid is None:
            offset["messageType"] = "COMMIT"
        else:
            offset |= {"txId": self.xid, "lsn_count": self.at_lsn}
        entries = []
        for oid, (target, fingerprint) in (self.tables or {}).items():
            entries.append(f"{oid}:{fingerprint}" + (f":{target}" if target != oid else ""))
        if self.cursor:
            *table, ctid = self.cursor
            offset["snapshot_row"] = ":".join([*map(str, table), *ctid.strip("()").split(",")])
            offset |= {"snapshot": "INITIAL", "snapshot_completed": False}
        offset |= {"ts_usec": self.time_us, "tables": ",".join(entries)}
        return offset | {"newest_table": self.newest_table, "server": self.server}
