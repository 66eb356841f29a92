"""What the page and the terminal show: a bounded slice of what the monitor knows."""

import itertools
from collections import Counter
from typing import Any

import trio
from msgspec import Struct

from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.dashboard.health import TROUBLES, Verdict, find_troubles, judge, judge_zookeeper
from kafkalite.dashboard.monitor import HISTORY_SECONDS, Monitor
from kafkalite.dashboard.positions import UNKNOWN_SIZE
from kafkalite.dashboard.selection import Page, Selection, matching


class BrokerView(Struct):
    id: int
    address: str
    state: str  # "up", "silent", "gone", "joining", "paused" or "stopped"
    has_session: bool  # as far as is known
    is_controller: bool
    leads: int | None  # None while no broker can say
    replicas: int | None
    in_sync: int | None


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
    records_per_second: float | None
    replicas: list[ReplicaView]
    trouble: str | None


class Summary(Struct):
    bootstrap: str
    problem: str | None
    limitation: str | None
    is_current: bool  # If not, the partitions are as they were at `seen_at`.
    knows_all_groups: bool
    verdict: Verdict
    zookeeper: Verdict | None
    seen_at: float | None
    brokers: list[BrokerView]
    topics: int
    partitions: int
    internal_partitions: int
    troubled: int
    records_per_second: float | None
    bytes_per_second: float | None
    history: list[tuple[float, float | None]]  # seconds ago, and records per second


def summary(monitor: Monitor) -> Summary:
    layout, history = monitor.layout, monitor.history
    infos = layout.partitions.values()
    leads = Counter(info.leader for info in infos)
    holds = Counter(itertools.chain.from_iterable(each.replicas for each in infos))
    in_sync = Counter(itertools.chain.from_iterable(each.isr for each in infos))
    is_current, zookeeper = monitor.is_current, judge_zookeeper(monitor)
    has_lost_zookeeper = zookeeper is not None and zookeeper.tone == "bad"

    def broker(id_: int) -> BrokerView:
        state = _broker_state(monitor, id_)
        is_member = is_current and id_ in layout.brokers and state != "stopped"
        return BrokerView(
            id_,
            str(monitor.brokers[id_].address) if id_ in monitor.brokers else "",
            state,
            is_member and not has_lost_zookeeper,
            is_member and not has_lost_zookeeper and id_ == layout.controller,
            leads[id_] if is_current else None,
            holds[id_] if is_current else None,
            in_sync[id_] if is_current else None,
        )

    brokers = [broker(id_) for id_ in sorted({*monitor.brokers, *monitor.process_states, *holds})]
    troubles = Counter(trouble for _, trouble in find_troubles(monitor))
    now, rate = history[-1] if history and is_current else (0.0, None)
    reports = (next(iter(b.positions.reports.values()), None) for b in monitor.brokers.values())
    refusal = next(filter(None, (b.positions.refusal for b in monitor.answering_brokers())), None)
    has_sizes = not refusal and all(report.size != UNKNOWN_SIZE for report in reports if report)
    return Summary(
        monitor.bootstrap,
        monitor.problem,
        refusal,
        is_current,
        monitor.knows_all_groups,
        judge(monitor, Counter(each.state for each in brokers), troubles),
        zookeeper,
        monitor.seen_at,
        brokers,
        len(layout.topics),
        len(infos),
        sum(topic in layout.internal_topics for topic, _ in layout.partitions),
        troubles.total(),
        rate.records if rate else None,
        rate.bytes if rate and has_sizes else None,
        [
            (now - at, each.records if each else None)
            for at, each in history
            if 0 <= now - at <= HISTORY_SECONDS
        ],
    )


def _broker_state(monitor: Monitor, broker_id: int) -> str:
    process = monitor.process_states.get(broker_id)
    if process and process != "running":
        return process
    if broker_id not in monitor.layout.brokers:
        return "joining" if process else "gone"
    if monitor.is_answering(broker_id) and not monitor.problem:
        return "up"
    is_joining = trio.current_time() < monitor.brokers[broker_id].joining_until
    return "joining" if is_joining else "silent"


def partitions(monitor: Monitor, selection: Selection) -> Page[PartitionView]:
    layout = monitor.layout
    troubles = dict(find_troubles(monitor)) if monitor.is_current else {}
    if selection.name:
        keys = layout.keys(selection.name)
    elif selection.troubled:
        infos = layout.partitions
        keys = sorted(troubles, key=lambda k: (TROUBLES.index(troubles[k]), len(infos[k].isr)))
    elif selection.internal or selection.filter.strip().startswith("__"):
        keys = list(layout.partitions)
    else:
        keys = [key for key in layout.partitions if key[0] not in layout.internal_topics]
    keys = matching(selection.filter, keys, lambda key: [key[0], f"{key[0]}-{key[1]}"])
    return selection.page_of(keys, lambda key: _partition(monitor, key, troubles.get(key)))


def _partition(monitor: Monitor, key: PartitionKey, trouble: str | None) -> PartitionView:
    info = monitor.layout.partitions[key]
    leading = monitor.leaders_report(key)
    replicas = []
    for broker_id in info.replicas:
        is_dead = monitor.process_states.get(broker_id) == "stopped"
        if is_dead or broker_id not in monitor.layout.brokers:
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
        rate.records if (rate := monitor.rate([key])) else None,
        replicas,
        trouble,
    )


def events(monitor: Monitor, selection: Selection) -> list[dict[str, Any]]:
    """The newest first. They are selected by kind."""
    wanted = [(at, e) for at, e in reversed(monitor.events) if selection.name in ("", e.kind)]
    return [{"time": at, **change._asdict()} for at, change in wanted[: selection.size]]
