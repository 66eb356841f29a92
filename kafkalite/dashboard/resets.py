"""Moving a group's offsets: first a plan for the viewer to look at, then exactly that plan."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from kafkalite.client import Admin, TopicPartition
from kafkalite.dashboard.changes import Name, require_partitions
from kafkalite.dashboard.monitor import Monitor
from kafkalite.protocol.lag import lag
from kafkalite.web.errors import HttpError

Offset = Annotated[int, Meta(ge=0, le=2**62)]


class Target(Struct):
    group: Name
    topic: Name
    to: Literal["earliest", "latest", "offset", "time"]
    partition: Annotated[int, Meta(ge=0)] | None = None
    offset: Offset = 0
    time: Annotated[int, Meta(le=2**62)] = 0


class Move(Struct):
    partition: int
    old: int | None
    new: int
    skipped: int  # If it is negative, that many records are read again.
    has_gaps: bool  # Then it may be fewer.
    note: str  # why `new` is not what was asked for


class Reset(Struct):
    group: Name
    topic: Name
    offsets: Annotated[dict[int, Offset], Meta(min_length=1)]  # by partition


Range = tuple[int, int]


async def plan(monitor: Monitor, target: Target) -> list[Move]:
    chosen = None if target.partition is None else [target.partition]
    partitions = require_partitions(monitor, target.topic, chosen)
    async with monitor.admin() as admin:
        # The end is read first, so that a record which arrives meanwhile is not passed over.
        ranges = await _ranges(admin, partitions)
        old = await admin.list_group_offsets(target.group)
        by_time = {}
        if target.to == "time":
            by_time = await admin.list_offsets(partitions, at=max(target.time, 0))
    moves = []
    for each, log in ranges.items():
        new, note = _aim(target, log, by_time.get(each))
        moves.append(_move(monitor, each, log, old.get(each), new, note))
    return moves


async def reset_offsets(monitor: Monitor, reset: Reset) -> str:
    partitions = require_partitions(monitor, reset.topic, reset.offsets)
    new = {each: reset.offsets[each.partition] for each in partitions}
    async with monitor.admin() as admin:
        ranges = await _ranges(admin, partitions)
        for each, (_, end) in ranges.items():
            if new[each] > end:
                raise HttpError(f"Offset {new[each]:,} is past the end of {each}, at {end:,}.")
        old = await admin.list_group_offsets(reset.group)
        await admin.alter_group_offsets(reset.group, new)
    moves = [_move(monitor, each, log, old.get(each), new[each]) for each, log in ranges.items()]
    skipped, repeated = _total(moves, 1), _total(moves, -1)
    return f"Reset {reset.group}. Records skipped: {skipped}. To be read again: {repeated}."


def _total(moves: list[Move], direction: int) -> str:
    moves = [move for move in moves if move.skipped * direction > 0]
    bound = "at most " if any(move.has_gaps for move in moves) else ""
    return f"{bound}{sum(abs(move.skipped) for move in moves):,}"


async def _ranges(admin: Admin, partitions: list[TopicPartition]) -> dict[TopicPartition, Range]:
    ends = await admin.list_offsets(partitions)
    starts = await admin.list_offsets(partitions, at="earliest")
    return {each: (starts[each], ends[each]) for each in partitions}


def _aim(target: Target, log: Range, at_time: int | None) -> tuple[int, str]:
    start, end = log
    if target.to == "time":
        return (end, "No record is that late") if at_time is None else (at_time, "")
    wanted = {"earliest": start, "latest": end, "offset": target.offset}[target.to]
    if wanted > end:
        return end, "That is past the end"
    return (start, "That is before the start") if wanted < start else (wanted, "")


def _move(
    monitor: Monitor, key: TopicPartition, log: Range, old: int | None, new: int, note: str = ""
) -> Move:
    start, end = log
    report = monitor.leaders_report(key)
    if report and report.high_watermark == end and report.readable_end is not None:
        end = report.readable_end
    skipped = lag(old, start, end) - lag(new, start, end)
    return Move(key.partition, old, new, skipped, monitor.has_gaps(key), note)
