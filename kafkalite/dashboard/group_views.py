"""What the page shows of consumer groups."""

from typing import Any

from msgspec import Struct

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.dashboard.model import Group
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.selection import Page, Selection, matching
from kafkalite.protocol.lag import lag


class OffsetView(Struct):
    topic: str
    partition: int
    owner: str | None
    committed: int | None
    start: int | None
    end: int | None
    lag: int | None
    has_gaps: bool  # Then some of the offsets in `lag` may have no record to read.


def groups(monitor: Monitor, selection: Selection) -> Page[dict[str, Any]]:
    names = matching(selection.filter, sorted(monitor.groups))
    return selection.page_of(names, lambda name: overview(monitor, monitor.groups[name]))


def group(monitor: Monitor, selection: Selection) -> dict[str, Any] | None:
    """One group, with its members and a page of its partitions."""
    if not (found := monitor.groups.get(selection.name)):
        return None
    return overview(monitor, found) | {
        "members": [
            {"id": m.id, "client_id": m.client_id, "host": m.host, "partitions": len(m.partitions)}
            for m in found.members
        ],
        "offsets": selection.page_of(_offsets(monitor, found), lambda row: row),
    }


def overview(monitor: Monitor, group: Group) -> dict[str, Any]:
    offsets = _offsets(monitor, group)
    is_known = monitor.is_answering(group.coordinator)
    return {
        "name": group.name,
        "state": group.state if is_known else "Unknown",
        "assignor": group.assignor,
        "coordinator": group.coordinator,
        "member_count": len(group.members) if is_known else None,
        "topics": sorted({row.topic for row in offsets}),
        "has_offsets": _committed(monitor, group) is not None,
        **_total_lag(offsets),
    }


def lag_of_member(monitor: Monitor, group: Group, member_id: str) -> dict[str, Any] | None:
    """None if it holds no partition."""
    offsets = [row for row in _offsets(monitor, group) if row.owner == member_id]
    return _total_lag(offsets) if offsets else None


def _total_lag(offsets: list[OffsetView]) -> dict[str, Any]:
    lags = [row.lag for row in offsets if row.lag is not None]
    return {
        "lag": sum(lags) if lags else None,
        "unknown_lags": len(offsets) - len(lags),
        "has_gaps": any(row.has_gaps and row.lag for row in offsets),
    }


def _committed(monitor: Monitor, group: Group) -> dict[PartitionKey, int] | None:
    """Once its coordinator is silent, a group may be committing to another."""
    return group.committed if monitor.is_answering(group.coordinator) else None


def _offsets(monitor: Monitor, group: Group) -> list[OffsetView]:
    """Every partition of the group's topics, since one without a commit has records waiting too."""
    owners: dict[PartitionKey, str] = {key: m.id for m in group.members for key in m.partitions}
    committed = _committed(monitor, group)

    def row(key: PartitionKey) -> OffsetView:
        offset = committed.get(key) if committed else None
        start = end = waiting = None
        if report := monitor.leaders_report(key):
            start, end = report.start_offset, report.high_watermark
            readable = end if report.readable_end is None else report.readable_end
            waiting = None if committed is None else lag(offset, start, readable)
        has_gaps = monitor.has_gaps(key)
        if committed is not None and (counted := monitor.records_left(key, offset)) is not None:
            waiting, has_gaps = counted, False
        return OffsetView(*key, owners.get(key), offset, start, end, waiting, has_gaps)

    return [row(key) for topic in sorted(group.topics) for key in monitor.layout.keys(topic)]
