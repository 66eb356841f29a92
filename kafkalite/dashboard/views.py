"""What the page and the terminal show: a bounded slice of what the monitor knows."""

import itertools
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.dashboard.model import Group
from kafkalite.dashboard.monitor import HISTORY_SECONDS, Monitor
from kafkalite.dashboard.positions import UNKNOWN_SIZE, Rate

T = TypeVar("T")
Row = TypeVar("Row")


class Selection(Struct, frozen=True):
    filter: str = ""  # part of a name
    name: str = ""  # a whole one
    troubled: bool = False
    internal: bool = False
    page: Annotated[int, Meta(ge=0)] = 0
    size: Annotated[int, Meta(ge=1, le=500)] = 30

    def wants(self, name: str) -> bool:
        return name == self.name if self.name else self.filter.lower() in name.lower()


class Page(Struct, Generic[T]):
    rows: list[T]
    first: int
    total: int


class BrokerView(Struct):
    id: int
    address: str
    state: str  # "up", "silent", "gone", "joining", "paused" or "stopped"
    is_registered: bool
    is_controller: bool
    leads: int
    replicas: int
    in_sync: int


class ReplicaView(Struct):
    broker: int
    role: str  # "leader", "in sync", "out of sync" or "offline"
    end: int | None
    is_stale: bool  # Its broker is not answering, so `end` is the last that was heard.


class PartitionView(Struct):
    topic: str
    partition: int
    leader: int | None
    epoch: int
    isr: list[int]
    start: int | None
    high_watermark: int | None
    size: int | None
    records_per_second: float
    replicas: list[ReplicaView]


class Summary(Struct):
    bootstrap: str
    problem: str | None
    limitation: str | None
    seen_at: float | None
    brokers: list[BrokerView]
    topics: int
    partitions: int
    internal_partitions: int
    under_replicated: int
    leaderless: int
    records_per_second: float
    bytes_per_second: float | None
    history: list[tuple[float, float]]  # seconds ago, and records per second


def summary(monitor: Monitor) -> Summary:
    layout, history = monitor.layout, monitor.history
    infos = layout.partitions.values()
    leads = Counter(info.leader for info in infos)
    holds = Counter(itertools.chain.from_iterable(each.replicas for each in infos))
    in_sync = Counter(itertools.chain.from_iterable(each.isr for each in infos))
    brokers = [
        BrokerView(
            id_,
            str(monitor.brokers[id_].address) if id_ in monitor.brokers else "",
            _broker_state(monitor, id_),
            id_ in layout.brokers,
            id_ == layout.controller,
            leads[id_],
            holds[id_],
            in_sync[id_],
        )
        for id_ in sorted({*monitor.brokers, *monitor.process_states, *holds})
    ]
    now, rate = history[-1] if history else (0.0, Rate())
    reports = (next(iter(b.positions.reports.values()), None) for b in monitor.brokers.values())
    refusal = next(filter(None, (b.positions.refusal for b in monitor.answering_brokers())), None)
    has_sizes = not refusal and all(report.size != UNKNOWN_SIZE for report in reports if report)
    return Summary(
        monitor.bootstrap,
        monitor.problem,
        refusal,
        monitor.seen_at,
        brokers,
        len({topic for topic, _ in layout.partitions}),
        len(infos),
        sum(topic in layout.internal_topics for topic, _ in layout.partitions),
        sum(not info.is_healthy for info in infos) - leads[None],
        leads[None],
        rate.records,
        rate.bytes if has_sizes else None,
        [(now - at, each.records) for at, each in history if 0 <= now - at <= HISTORY_SECONDS],
    )


def _broker_state(monitor: Monitor, broker_id: int) -> str:
    process = monitor.process_states.get(broker_id)
    if process and process != "running":
        return process
    if broker_id not in monitor.layout.brokers:
        return "joining" if process else "gone"
    return "up" if monitor.is_answering(broker_id) and not monitor.problem else "silent"


def partitions(monitor: Monitor, selection: Selection) -> Page[PartitionView]:
    layout = monitor.layout
    shows_internal = selection.internal or selection.name or selection.troubled
    keys = [
        key
        for key, info in layout.partitions.items()
        if selection.wants(key[0])
        and (shows_internal or key[0] not in layout.internal_topics)
        and not (selection.troubled and info.is_healthy)
    ]
    return _page(keys, selection, lambda key: _partition(monitor, key))


def _partition(monitor: Monitor, key: PartitionKey) -> PartitionView:
    info = monitor.layout.partitions[key]
    leading = monitor.report(key, info.leader)
    replicas = []
    for broker_id in info.replicas:
        if broker_id not in monitor.layout.brokers:
            role = "offline"
        elif broker_id == info.leader:
            role = "leader"
        else:
            role = "in sync" if broker_id in info.isr else "out of sync"
        report = monitor.report(key, broker_id)
        end = report.end_offset if report else None
        is_stale = not monitor.is_answering(broker_id)
        if report and leading and role == "in sync":
            # Brokers are asked at different moments. At the leader's, the end was within these.
            end = min(max(report.end_offset, leading.high_watermark), leading.end_offset)
        replicas.append(ReplicaView(broker_id, role, end, is_stale))
    return PartitionView(
        *key,
        info.leader,
        info.epoch,
        info.isr,
        leading.start_offset if leading else None,
        monitor.high_watermark(key),
        leading.size if leading and leading.size != UNKNOWN_SIZE else None,
        monitor.rate([key]).records,
        replicas,
    )


def events(monitor: Monitor, selection: Selection) -> list[dict[str, Any]]:
    """The newest first. They are selected by kind."""
    wanted = [(at, each) for at, each in reversed(monitor.events) if selection.wants(each.kind)]
    return [{"time": at, **change._asdict()} for at, change in wanted[: selection.size]]


def groups(monitor: Monitor, selection: Selection) -> Page[dict[str, Any]]:
    names = sorted(filter(selection.wants, monitor.groups))
    return _page(names, selection, lambda name: _group(monitor, monitor.groups[name]))


def group(monitor: Monitor, selection: Selection) -> dict[str, Any] | None:
    """One group, with its members and a page of its partitions."""
    if not (found := monitor.groups.get(selection.name)):
        return None
    owners: dict[PartitionKey, str] = {key: m.id for m in found.members for key in m.partitions}

    def row(key: PartitionKey) -> dict[str, Any]:
        return {
            "topic": key[0],
            "partition": key[1],
            "committed": found.committed.get(key),
            "end": monitor.high_watermark(key),
            "lag": _lag(monitor, found, key),
            "owner": owners.get(key),
        }

    return _group(monitor, found) | {
        "members": [
            {"id": m.id, "client_id": m.client_id, "host": m.host, "partitions": len(m.partitions)}
            for m in found.members
        ],
        "offsets": _page(sorted({*owners, *found.committed}), selection, row),
    }


def _group(monitor: Monitor, group: Group) -> dict[str, Any]:
    lags = [lag for key in group.committed if (lag := _lag(monitor, group, key)) is not None]
    assigned = (key for member in group.members for key in member.partitions)
    return {
        "name": group.name,
        "state": group.state if group.coordinator in monitor.layout.brokers else "Unknown",
        "assignor": group.assignor,
        "coordinator": group.coordinator,
        "member_count": len(group.members),
        "topics": sorted({topic for topic, _ in (*group.committed, *assigned)}),
        "lag": sum(lags) if lags else None,
    }


def _lag(monitor: Monitor, group: Group, key: PartitionKey) -> int | None:
    end, committed = monitor.high_watermark(key), group.committed.get(key)
    return None if end is None or committed is None else max(end - committed, 0)


def _page(items: list[T], selection: Selection, row: Callable[[T], Row]) -> Page[Row]:
    first = min(selection.page, max(len(items) - 1, 0) // selection.size) * selection.size
    return Page([row(item) for item in items[first : first + selection.size]], first, len(items))
