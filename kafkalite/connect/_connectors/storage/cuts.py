"""Exactly once for one partition, with no I/O.

A cut is a range of offsets, and the files that hold its records. Where it ends may depend on the
clock, on memory or on settings, so it is recorded before anything is uploaded:

1. Commit the cut's first offset, with a note of its end and of its files' names.
2. Create each file, unless it exists.
3. Commit its end. If another cut is waiting, that is also step 1 for the next.

The group refuses a commit from a task that has been replaced. So whatever such a task may still
upload is in the note, and its successor, which repeats the noted cut, makes files of the same names
and ranges. It does not matter whose arrives first.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import msgspec

from kafkalite.client import Offset

# A broker takes 4,096 characters of metadata. A cut with more files is noted in several rounds.
FILES_PER_NOTE = 64


class Note(msgspec.Struct, omit_defaults=True, frozen=True):
    """The metadata of a committed offset. One with no `end` has no cut under way."""

    offset: int
    origin: str  # a digest of the topic's name and id
    layout: str  # a digest of whatever decides the files' names
    transforms: str  # a digest of their settings, which may decide a record's folder
    survey: bool = False  # Files that no note tells of may hold later records.
    end: int | None = None
    clock: int = 0  # the time by which the Wallclock extractor placed the records
    after: str = ""  # Files whose keys are no greater were stored in earlier rounds.
    files: tuple[tuple[str, int, int], ...] = ()  # key, and first and last offset


class File(Protocol):
    key: str  # a digest of its folder
    first: int
    last: int


F = TypeVar("F", bound=File)


@dataclass
class _Cut(Generic[F]):
    start: int
    end: int
    clock: int
    survey: bool
    files: list[F]  # those of this round and of later ones, in the order of their keys
    after: str = ""


class Cuts(Generic[F]):
    def __init__(self, origin: str, layout: str, transforms: str, committed: Offset | None) -> None:
        self._place = origin, layout, transforms
        note = _read_note(committed)
        # A late commit of a deleted topic's offset can land on the topic that replaced it.
        self.is_of_other_topic = note is not None and note.origin != origin
        self._committed = None if self.is_of_other_topic else committed
        # A record that has moved to a folder whose file is stored already would be in no file.
        self.endangered = None
        if note and note.origin == origin and (len(note.files) > 1 or note.after):
            self.endangered = (
                None if (origin, note.layout, note.transforms) == self._place else note
            )
        note = note if note and (note.origin, note.layout) == (origin, layout) else None
        self.needs_survey = note is None or note.survey
        self.to_repeat = note if note and note.end is not None else None
        self._waiting: deque[_Cut[F]] = deque()
        self._uploading = 0
        self.is_under_way = bool(self.to_repeat)  # The committed note has a cut in it.
        self._may_begin = True

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def wind_down(self) -> None:
        """Begin no more cuts."""
        self._may_begin = False

    def add(self, files: Iterable[F], clock: int) -> None:
        ordered = sorted(files, key=lambda file: file.key)
        start, last = min(file.first for file in ordered), max(file.last for file in ordered)
        self._waiting.append(_Cut(start, last + 1, clock, self.needs_survey, ordered))

    def repeat(self, files: Iterable[F]) -> list[F] | None:
        """Take the noted cut's files. Return those still to store, or None if they do not match.

        Compaction may have removed records, so each file takes its range from the note.
        """
        note = self.to_repeat
        assert note
        assert note.end is not None
        noted = {key: (first, last) for key, first, last in note.files}
        left = sorted((file for file in files if file.key > note.after), key=lambda file: file.key)
        highest = max(noted)
        if any(file.key < highest and file.key not in noted for file in left):
            return None
        for file in left:
            file.first, file.last = noted.get(file.key, (file.first, file.last))
        if left:
            cut = _Cut(note.offset, note.end, note.clock, note.survey, left, note.after)
            self._waiting.append(cut)
        self.to_repeat = None
        return left

    def next_commit(self, unwritten: int | None) -> Offset | None:
        """What to commit now, if anything. `unwritten` is the first offset that is in no cut."""
        if self._uploading or self.to_repeat:
            return None
        if not self._waiting:
            if unwritten is None or (unwritten == self._committed and not self.is_under_way):
                return None
            return _write_note(Note(unwritten, *self._place, self.needs_survey))
        cut = self._waiting[0]
        has_begun = self.is_under_way and cut.start == self._committed
        if not (self._may_begin or has_begun):
            idle = Note(cut.start, *self._place, cut.survey)
            return _write_note(idle) if self.is_under_way else None
        files = tuple((file.key, file.first, file.last) for file in cut.files[:FILES_PER_NOTE])
        note = Note(cut.start, *self._place, cut.survey, cut.end, cut.clock, cut.after, files)
        return _write_note(note)

    def on_committed(self, offset: Offset) -> list[F]:
        """Return the files that may now be uploaded."""
        note = _read_note(offset)
        assert note
        self._committed, self._uploading = offset, len(note.files)
        self.is_under_way = bool(note.files)
        return self._waiting[0].files[: self._uploading] if note.files else []

    def on_stored(self) -> None:
        """One of those files is in the store."""
        self._uploading -= 1
        if not self._uploading:
            cut = self._waiting[0]
            cut.after = cut.files[:FILES_PER_NOTE][-1].key
            del cut.files[:FILES_PER_NOTE]
            if not cut.files:
                self._waiting.popleft()


def _write_note(note: Note) -> Offset:
    return Offset(note.offset, msgspec.json.encode(note).decode())


def _read_note(committed: Offset | None) -> Note | None:
    """None for what Confluent's connector or a reset has left."""
    try:
        note = msgspec.json.decode(committed.metadata if committed is not None else "", type=Note)
    except msgspec.DecodeError:
        return None
    is_whole = bool(note.files) == (note.end is not None)
    return note if is_whole and note.offset == committed else None
