"""One partition of one store, as a sqlite file: its rows, and the position that they stand for."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from kafkalite.streams._runtime.errors import DamagedState, StreamsError

_T = TypeVar("_T")

Block = tuple[list[bytes], list[bytes | None]]  # keys in order, and their values

FORMAT = 1
_PER_STATEMENT = 256  # A call into sqlite costs as much as several rows.
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB

_SETUP = """
    PRAGMA page_size = 8192;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 67108864;
"""
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE rows (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE runs (run INTEGER, number INTEGER, block BLOB NOT NULL, PRIMARY KEY (run, number));
    CREATE TABLE position (json BLOB NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Position(msgspec.Struct, frozen=True):
    """How much of a topic a store holds."""

    topic_id: str = ""
    offsets: dict[int, int] = {}  # the next to read, by partition
    synced_at: int = 0  # every row was in the topic at this time, in ms, or later

    @property
    def total(self) -> int:
        return sum(self.offsets.values())


def companions(path: Path) -> list[Path]:
    """A database's files. The log comes first, as it must not outlive its database."""
    return [path.with_name(f"{path.name}-wal"), path]


class DiskTable:
    """The file is made by the first write, and is open only from a use until `close`.

    It may also hold runs: sorted changes that are newer than the rows, and that reads do not see.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._last_key: bytes | None = None  # Keys that begin with a time are mostly beyond it.
        self._damage: DamagedState | None = None
        self._position: bytes | None = None  # as the file is known to have it
        self.runs = 0

    def load(self) -> Position:
        """Forget what was known of the file, and read its position."""
        self.close()
        self._last_key, self._position, self.runs = None, None, 0
        if not self.path.exists():
            return Position()
        with contextlib.suppress(DamagedState), self._using() as db:
            (self._last_key,) = db.execute("SELECT max(key) FROM rows").fetchone()
            self.runs = _count_runs(db)
            for (stored,) in db.execute("SELECT json FROM position").fetchall():
                self._position = stored
                with contextlib.suppress(ValueError):
                    return msgspec.json.decode(stored, type=Position)
        self.delete()
        self._damage = None
        return Position()

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if wanted := self._possible(keys):
            with self._using() as db:
                for chunk in _chunks(wanted):
                    # Unlike IN, this does not first put the keys in a B-tree of their own.
                    query = (
                        f"SELECT key, value FROM (VALUES {_marks('(?)', chunk)}) CROSS JOIN rows"
                    )
                    found.update(db.execute(f"{query} ON key = column1", _bound(chunk)))
        return found

    def scan(self, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        if not self._possible([start]):
            return []
        query = "SELECT key, value FROM rows WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        with self._using() as db:
            return db.execute(query, (start, stop, limit)).fetchall()

    def write(self, keys: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        """Keys are in order. Nothing lasts until `commit`."""
        rows = list(zip(keys, values, strict=True))
        deleted = []
        if None in values:
            deleted = self._possible([key for key, value in rows if value is None])
            rows = [row for row in rows if row[1] is not None]
        with self._using(writing=True) as db:
            for chunk in _chunks(deleted):
                db.execute(f"DELETE FROM rows WHERE key IN ({_marks('?', chunk)})", _bound(chunk))
            for pairs in _chunks(rows):
                query = f"INSERT OR REPLACE INTO rows VALUES {_marks('(?,?)', pairs)}"
                db.execute(query, _bound(chain.from_iterable(pairs)))
        if rows:
            self._last_key = max(rows[-1][0], self._last_key or b"")

    def add_block(self, run: int, number: int, block: Block) -> None:
        with self._using(writing=True) as db:
            encoded = msgspec.msgpack.encode(block)
            db.execute("INSERT INTO runs VALUES (?, ?, ?)", (run, number, encoded))

    def take_block(self, run: int) -> Block | None:
        """Remove the first of those that a run has left."""
        with self._using(writing=True) as db:
            query = "SELECT rowid, block FROM runs WHERE run = ? ORDER BY number LIMIT 1"
            for rowid, block in db.execute(query, [run]).fetchall():
                db.execute("DELETE FROM runs WHERE rowid = ?", [rowid])
                return msgspec.msgpack.decode(block, type=Block)
        return None

    def commit(self, position: Position) -> None:
        with self._using(writing=True) as db:
            db.execute("DELETE FROM position")
            db.execute("INSERT INTO position VALUES (?)", [stored := msgspec.json.encode(position)])
            db.execute("COMMIT")
            self._position, self.runs = stored, _count_runs(db)

    def close(self) -> None:
        """Whatever was written since the last commit is dropped."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def delete(self) -> None:
        self.close()
        self._last_key, self._position, self.runs = None, None, 0
        for path in companions(self.path):
            path.unlink(missing_ok=True)

    def require_sound(self) -> None:
        """Whoever met the damage may have been a query, or may have passed over it."""
        if self._damage:
            raise self._damage.with_traceback(None)

    def _possible(self, keys: Sequence[bytes]) -> list[bytes]:
        self.require_sound()
        last = self._last_key
        return [] if last is None else [key for key in keys if key <= last]

    @contextlib.contextmanager
    def _using(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        self.require_sound()
        try:
            db = self._connection or self._open()
            if writing and not db.in_transaction:
                db.execute("BEGIN")
            yield db
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if isinstance(error, sqlite3.Error) and code not in _DAMAGE:
                raise StreamsError(f"Cannot use the state in {self.path}: {error}.") from error
            raise self._give_up(error) from error

    def _give_up(self, cause: object) -> DamagedState:
        self.delete()
        self._damage = DamagedState(f"The state in {self.path} is damaged: {cause}.")
        return self._damage

    def _open(self) -> sqlite3.Connection:
        db = self._connection = sqlite3.connect(self.path, isolation_level=None)
        db.executescript(_SETUP)
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise StreamsError(
                f"The state in {self.path} has format {version}, from a later kafkalite. "
                "Upgrade, or delete the file to have it rebuilt."
            )
        if not version:
            db.executescript(_SCHEMA)
        if self._position and db.execute("SELECT json FROM position").fetchall() != [
            (self._position,)
        ]:
            raise self._give_up("something else has deleted or replaced it")
        return db


def _count_runs(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT ifnull(max(run) + 1, 0) FROM runs").fetchone()[0])


def _bound(items: Iterable[Any]) -> list[bytearray]:
    """For `bytes`, the sqlite3 module looks for an adapter, which takes longer than a copy."""
    return list(map(bytearray, items))


def _chunks(items: list[_T]) -> Iterator[list[_T]]:
    """Their sizes are powers of two, so that sqlite has few statements to prepare and keep."""
    start, size = 0, _PER_STATEMENT
    while start < len(items):
        while start + size > len(items):
            size //= 2
        yield items[start : start + size]
        start += size


def _marks(mark: str, items: Sequence[object]) -> str:
    return ",".join([mark] * len(items))
