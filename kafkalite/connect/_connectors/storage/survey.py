"""Which records a store holds already, for a partition whose committed offset does not say.

That is so after Confluent's connector, a reset of offsets, or a change of settings. Nothing is ever
overwritten, so the records in existing files are passed over. In doubt, a record is written again.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafkalite.connect import SinkRecord
from kafkalite.connect._connectors.storage.foreign import ForeignFile
from kafkalite.connect._connectors.storage.layout import Layout
from kafkalite.connect._connectors.storage.names import Name
from kafkalite.connect._connectors.storage.store import Store

_CLOCK_SLACK_MS = 2000  # S3 gives times in whole seconds.

Wait = Callable[[Callable[[], Any]], Any]  # calls a function that waits for the store


class Found(NamedTuple):
    first: int
    written: int
    name: Name


class Listing:
    """One look at each topic's folder, for the partitions that were assigned together."""

    def __init__(self, store: Store, layout: Layout, starts: Mapping[int, int], wait: Wait) -> None:
        self.store, self.layout, self.wait = store, layout, wait
        self._starts = starts
        self.of = functools.lru_cache(16)(lambda topic: wait(lambda: self._list(topic)))

    def _list(self, topic: str) -> dict[int, dict[str, list[Found]]]:
        """By partition and folder."""
        found: dict[int, dict[str, list[Found]]] = defaultdict(lambda: defaultdict(list))
        earlier: dict[tuple[int, str], tuple[Found, Found]] = {}
        pattern = self.store.names.pattern(topic)
        for path, written in self.store.list(self.store.names.of_topic(topic)):
            if not (parts := pattern.fullmatch(path)):
                continue
            partition, first = int(parts["partition"]), int(parts["first"])
            last = int(parts["last"]) if parts["last"] else None
            name = Name(topic, parts["folder"], partition, first, last, parts["origin"] or "")
            expected = self.store.names.path(name, self.layout.main_part(name).extension)
            if partition not in self._starts or path != expected:
                continue
            file, group = Found(first, written, name), self.layout.group(topic, name.folder)
            if first >= self._starts[partition]:
                found[partition][group].append(file)
                continue
            # Of the files before the start, only the last can reach it. If the topic has been
            # made again, that is the newest rather than the highest.
            highest, newest = earlier.get((partition, group), (file, file))
            newest = max(newest, file, key=lambda each: (each.written, each.first))
            earlier[partition, group] = max(highest, file, key=lambda each: each[:2]), newest
        for (partition, group), files in earlier.items():
            found[partition][group] += set(files)
        return found


@dataclass
class _Folder:
    ahead: list[Found]  # the next one last
    held_to: int = -1
    # Confluent's S3 files do not give their last offset, so their records are counted off.
    left: int = 0
    # Offsets that did not come may have been the file's, and removed by compaction. This is how
    # many had not come before it, unless a later file shows that the doubt does not matter.
    gaps_before: int | None = None
    weigh: Callable[[Any], int] = field(default=lambda value: 1)
    foreign: ForeignFile | None = None  # the file that has been reached, unless it is ours


class Survey:
    def __init__(self, listing: Listing, partition: int, origin: str) -> None:
        self._listing, self._partition, self._origin = listing, partition, origin
        self._topics: set[str] = set()
        self._folders: dict[str, _Folder] = {}
        self._seen = 0
        self._doubted: dict[ForeignFile, list[SinkRecord]] = defaultdict(list)
        self.reach = -1  # the highest offset that an existing file is known to hold

    @property
    def is_counting(self) -> bool:
        """If so, a successor that began here could not tell where the file ends."""
        return any(folder.left > 0 and folder.ahead for folder in self._folders.values())

    def missing(self, records: Sequence[SinkRecord], folders: Sequence[str]) -> list[int] | None:
        """The indexes of the records that no file holds, or None for all of them."""
        for topic in {record.topic for record in records} - self._topics:
            for group, files in self._listing.of(topic)[self._partition].items():
                ahead = sorted(files, key=lambda file: file[:2], reverse=True)
                self._folders[group] = _Folder(ahead)
                self.reach = max(self.reach, ahead[0].first)
            self._topics.add(topic)
        group_of = self._listing.layout.group
        if not self._folders or (
            not self._listing.layout.partitioner.uses_clock
            and self._folders.keys().isdisjoint(folders)
        ):
            self._seen += len(records)
            return None
        pairs = enumerate(zip(records, folders, strict=True))
        left = [at for at, (r, folder) in pairs if not self._is_held(r, group_of(r.topic, folder))]
        while self._doubted:
            file, held = self._doubted.popitem()
            file.check_holds(held)
        return left

    def _is_held(self, record: SinkRecord, group: str) -> bool:
        self._seen += 1
        if not (folder := self._folders.get(group)):
            return False
        while folder.ahead and folder.ahead[-1].first <= record.offset:
            self._enter(folder, folder.ahead.pop(), record)
        is_held = record.offset <= folder.held_to or self._count_off(folder, record)
        if is_held and folder.foreign:
            self._doubted[folder.foreign].append(record)
        if not (is_held or folder.ahead):
            del self._folders[group]
        return is_held

    def _count_off(self, folder: _Folder, record: SinkRecord) -> bool:
        gaps = 0 if folder.gaps_before is None else record.offset - self._seen - folder.gaps_before
        folder.left -= folder.weigh(record.value)
        if folder.left >= gaps:
            self.reach = max(self.reach, record.offset)
            return True
        folder.left = 0
        return False

    def _enter(self, folder: _Folder, file: Found, record: SinkRecord) -> None:
        store, wait = self._listing.store, self._listing.wait
        part = self._listing.layout.main_part(file.name)
        folder.left = 0
        stamp = wait(lambda: store.stamp(file.name, part.extension))
        if not stamp or stamp.origin not in (None, self._origin):
            return
        if not stamp.origin and (record.timestamp or 0) > file.written + _CLOCK_SLACK_MS:
            return  # The record is younger than the file, which must be of an earlier topic.
        path = store.names.path(file.name, part.extension)
        found = ForeignFile(path, part, lambda: wait(lambda: store.read(path)))
        if stamp.last is not None and stamp.last < max(record.offset, folder.held_to):
            return
        folder.foreign = None if stamp.origin else found
        if stamp.last is not None:
            folder.held_to = stamp.last
            self.reach = max(self.reach, stamp.last)
            return
        folder.left = found.count()
        folder.weigh = part.format.weigh
        is_certain = folder.ahead and record.offset == file.first
        folder.gaps_before = None if is_certain else file.first - self._seen
