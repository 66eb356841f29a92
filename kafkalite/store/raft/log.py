"""A node's log, in memory: a snapshot, and the entries after it. The first index is 1."""

from msgspec import Struct

from kafkalite.store.raft.messages import Entry, Members, Snapshot


class LogChange(Struct, frozen=True):
    """These entries replace all from `first_index` on."""

    first_index: int
    entries: list[Entry]
    snapshot: Snapshot | None = None  # If there is one, this change is the whole log.


class Log:
    def __init__(self, snapshot: Snapshot, entries: list[Entry]) -> None:
        self.snapshot = snapshot
        self.commit_index = snapshot.index  # It is not stored, since a leader soon tells it again.
        self._entries = list(entries)
        self._unsaved_from: int | None = None
        self._is_snapshot_saved = True
        self.members_index, self.members = self.members_at(self.last_index)

    @property
    def last_index(self) -> int:
        return self.snapshot.index + len(self._entries)

    @property
    def last_term(self) -> int:
        return self._entries[-1].term if self._entries else self.snapshot.term

    @property
    def voters(self) -> list[int]:
        return [node for node, member in self.members.items() if member.is_voter]

    def term_at(self, index: int) -> int | None:
        """None if the log does not reach so far, forwards or back."""
        if self.snapshot.index < index <= self.last_index:
            return self._entries[index - self.snapshot.index - 1].term
        return self.snapshot.term if index == self.snapshot.index else None

    def between(self, first: int, last: int) -> list[Entry]:
        return self._entries[first - self.snapshot.index - 1 : last - self.snapshot.index]

    def members_at(self, index: int) -> tuple[int, Members]:
        """The members at that index, and the index that made them so."""
        for at in range(index, self.snapshot.index, -1):
            if (members := self._entries[at - self.snapshot.index - 1].members) is not None:
                return at, members
        return self.snapshot.index, self.snapshot.members

    def append(self, entry: Entry) -> int:
        self._entries.append(entry)
        self._unsaved_from = min(self._unsaved_from or self.last_index, self.last_index)
        if entry.members is not None:
            self.members_index, self.members = self.last_index, entry.members
        return self.last_index

    def merge(self, previous_index: int, entries: list[Entry]) -> None:
        """Only a conflict cuts the log, since a message that comes late may be a short one."""
        for index, entry in enumerate(entries, previous_index + 1):
            if self.term_at(index) == entry.term:
                continue
            if index <= self.last_index:
                assert index > self.commit_index, "a committed entry is never replaced"
                del self._entries[index - self.snapshot.index - 1 :]
                self.members_index, self.members = self.members_at(self.last_index)
            self.append(entry)

    def compact(self, index: int, data: bytes) -> None:
        """`data` is the state machine's, with the entries up to `index` applied."""
        term = self.term_at(index)
        assert term is not None
        self.install(Snapshot(index, term, self.members_at(index)[1], data))

    def install(self, snapshot: Snapshot) -> None:
        is_prefix = self.term_at(snapshot.index) == snapshot.term
        self._entries = self.between(snapshot.index + 1, self.last_index) if is_prefix else []
        self.snapshot, self._is_snapshot_saved = snapshot, False
        self.commit_index = max(self.commit_index, snapshot.index)
        self.members_index, self.members = self.members_at(self.last_index)

    @property
    def has_unsaved(self) -> bool:
        return self._unsaved_from is not None or not self._is_snapshot_saved

    def take_unsaved(self) -> LogChange | None:
        first, self._unsaved_from = self._unsaved_from, None
        if not self._is_snapshot_saved:
            self._is_snapshot_saved = True
            return LogChange(self.snapshot.index + 1, list(self._entries), self.snapshot)
        return LogChange(first, self.between(first, self.last_index)) if first else None
