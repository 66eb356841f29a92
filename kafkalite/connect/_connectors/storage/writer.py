"""Gathers one partition's records into files, and decides where to cut them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import TypeVar

from kafkalite.connect import DataError, SinkRecord
from kafkalite.connect._connectors.storage.cuts import Cuts
from kafkalite.connect._connectors.storage.files import File
from kafkalite.connect._connectors.storage.layout import Layout
from kafkalite.connect._connectors.storage.settings import DEFAULT_ROTATION_MS, StorageSettings
from kafkalite.connect._connectors.storage.survey import Survey
from kafkalite.system.java.times import from_datetime, to_datetime
from kafkalite.system.java.zones import zone

T = TypeVar("T")
Records = Sequence[SinkRecord]
Reject = Callable[[SinkRecord, Exception | str], None]

_DAY_MS = 86_400_000
_BAD_RECORD = (DataError, ValueError)


class CannotRepeat(Exception):
    """The noted cut's records no longer make its files, as after a change of transforms."""


class Writer:
    def __init__(
        self, layout: Layout, cuts: Cuts[File], survey: Survey | None, reject: Reject
    ) -> None:
        self.cuts, self.survey = cuts, survey
        self._layout, self._settings, self._reject = layout, layout.settings, reject
        self._files: dict[str, File] = {}  # the open ones, by folder
        self._start = self._count = 0
        self._clock = 0  # when the first of those records came
        self._deadline: int | None = None
        self._base_time: int | None = None  # the first one's own time
        self.open_bytes = 0
        self.closed_bytes = 0

    def unwritten(self, position: int | None) -> int | None:
        """The first offset that is in no cut."""
        return self._start if self._files else position

    def add(self, records: Records, now: int) -> None:
        if (note := self.cuts.to_repeat) and note.end is not None:
            inside = bisect_left(records, note.end, key=attrgetter("offset"))
            self._add(records[:inside], note.clock)
            if not (records := records[inside:]):
                return
            self.cut()
        self._cut_if_due(now)
        self._add(records, now)

    def tick(self, position: int | None, now: int) -> None:
        if not (note := self.cuts.to_repeat):
            self._cut_if_due(now)
        elif position is not None and note.end is not None and position >= note.end:
            self.cut()

    def cut(self) -> None:
        files = list(self._files.values())
        if self.cuts.to_repeat:
            if (left := self.cuts.repeat(files)) is None:
                raise CannotRepeat
            files = left
        elif files:
            self.cuts.add(files, self._clock)
            if self.survey and max(file.last for file in files) > self.survey.reach:
                self.cuts.needs_survey = False
        self.closed_bytes += sum(file.size for file in files)
        self._files, self._count, self._base_time, self.open_bytes = {}, 0, None, 0

    def on_stored(self, file: File) -> None:
        self.closed_bytes -= file.size
        self.cuts.on_stored()

    def _cut_if_due(self, now: int) -> None:
        if not self._files:
            return
        partitioner = self._layout.partitioner
        # A note has room for one reading of the clock, so a cut stays within one period.
        has_moved = partitioner.uses_clock and (
            partitioner.period(now) != partitioner.period(self._clock)
        )
        if has_moved or (self._deadline is not None and now >= self._deadline):
            self.cut()

    def _add(self, records: Records, clock: int) -> None:
        records, folders = self._sift(
            self._without_tombstones(records), lambda some: self._layout.folders(some, clock)
        )
        if not folders:
            return
        if self.survey and (missing := self.survey.missing(records, folders)) is not None:
            records, folders = [records[at] for at in missing], [folders[at] for at in missing]
        at = 0
        for end in accumulate(self._layout.runs(records)):
            while at < end:
                stop = end if self.cuts.to_repeat else self._make_room(records, at, end)
                self._add_alike(records[at:stop], folders[at:stop], clock)
                if self._count >= self._settings.flush_size and not self.cuts.to_repeat:
                    self.cut()
                at = stop

    def _without_tombstones(self, records: Records) -> Records:
        behavior = self._settings.behavior_on_null_values
        if behavior == "write":
            return records
        living = [record for record in records if record.value is not None]
        if behavior == "fail" and len(living) < len(records):
            for record in records:
                if record.value is None:
                    advice = "Set behavior.on.null.values to ignore or write."
                    self._reject(record, f"it is a tombstone, with no value to store. {advice}")
        return living

    def _make_room(self, records: Records, start: int, end: int) -> int:
        """Cut if the record at `start` is too late for these files. Return where they are full."""
        end = min(end, start + self._settings.flush_size - self._count)
        interval = self._settings.rotate_interval_ms
        if interval <= 0:
            return end
        for at in range(start, end):
            record = records[at]
            if record.value is None:
                continue
            if not (times := self._layout.partitioner.times([record])):
                break
            if self._base_time is not None and times[0] - self._base_time >= interval:
                if at > start:
                    return at
                self.cut()
            if self._base_time is None:
                self._base_time = times[0]
        return end

    def _add_alike(self, records: Records, folders: list[str], clock: int) -> None:
        """The records have the same schemas."""
        groups = _by_folder(records, folders)
        if not all(self._files[f].fits(records[0]) for f in groups if f in self._files):
            if self.cuts.to_repeat:
                raise CannotRepeat
            self.cut()
        if not self._files:
            self._start = records[0].offset
            self._clock, self._deadline = clock, _deadline(self._layout, clock)
        for folder, group in groups.items():
            file = self._files.get(folder) or File(self._layout, folder, group[0])
            good, encoded = self._sift(group, file.encode)
            if encoded:
                self.open_bytes -= file.size
                file.add(good, encoded)
                self.open_bytes += file.size
                self._files[folder] = file
                self._count += len(good)

    def _sift(self, records: Records, work: Callable[[Records], T]) -> tuple[Records, T | None]:
        """Do it for the batch. Only if that fails is each record tried, to reject the bad ones."""
        try:
            return records, work(records) if records else None
        except _BAD_RECORD:
            good = []
        for record in records:
            try:
                work([record])
            except _BAD_RECORD as error:
                self._reject(record, error)
            else:
                good.append(record)
        return good, work(good) if good else None


def _by_folder(records: Records, folders: list[str]) -> dict[str, Records]:
    if folders.count(folders[0]) == len(folders):
        return {folders[0]: records}
    groups = defaultdict(list)
    for record, folder in zip(records, folders, strict=True):
        groups[folder].append(record)
    return dict(groups)


def _deadline(layout: Layout, now: int) -> int | None:
    """When files that begin now must end, however few records come."""
    settings = layout.settings
    interval, schedule = settings.rotate_interval_ms, settings.rotate_schedule_interval_ms
    if schedule is None:
        return now + (interval if interval > 0 else DEFAULT_ROTATION_MS)
    goes_by_clock = layout.partitioner.uses_clock or not settings.period
    deadlines = [now + interval] if interval > 0 and goes_by_clock else []
    if schedule > 0:
        deadlines.append(_next_scheduled(settings, schedule, now))
    return min(deadlines, default=None)


def _next_scheduled(settings: StorageSettings, interval: int, now: int) -> int:
    local = from_datetime(to_datetime(now, zone(settings.timezone)).replace(tzinfo=None))
    today = local % _DAY_MS
    wait = interval - today % interval
    return now + (min(wait, _DAY_MS - today) if interval <= _DAY_MS else wait)
