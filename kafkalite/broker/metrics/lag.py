"""How far behind the groups are that this broker coordinates.

Their partitions may be led anywhere, so a scrape asks the leaders for the high watermarks.
"""

import contextlib
import hashlib
import heapq
from collections import Counter, defaultdict

import trio
from prometheus_client.core import Metric

from kafkalite.broker.api.context import Services
from kafkalite.broker.groups.classic.group import ClassicGroup
from kafkalite.broker.groups.offsets.records import OffsetEntry
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metrics.families import gauge
from kafkalite.broker.replication.report import REPORT_ENDS, EndsWanted, report_ends
from kafkalite.net.pacer import Pacer
from kafkalite.net.peer import PEER_FAILURES

MAX_SERIES = 500
MAX_NAME_LENGTH = 200

_KEYS_PER_CALL = 500
_ASK_TIMEOUT = 2.0
_Lags = Counter[tuple[str, str]]  # by group and topic


async def group_families(services: Services) -> list[Metric]:
    groups, states = list(services.groups.groups()), Counter[tuple[str, ...]]()
    commits: list[OffsetEntry] = []

    def gather(group: ClassicGroup) -> None:
        if not group.is_blank:
            states[(group.state.value,)] += 1
            commits.extend(group.offsets.committed.values())

    await visit(groups, gather)
    lags, unknown = await _lags(services, commits)
    worst = await _largest(lags)
    return [
        gauge("groups", "Groups coordinated here.", states, ["state"]),
        gauge(
            "group_lag",
            "Records from a group's committed offsets to the high watermarks.",
            {(_shortened(group), topic): lag for lag, (group, topic) in worst},
            ["group", "topic"],
        ),
        gauge("group_lag_omitted", "Smaller lags that are left out.", len(lags) - len(worst)),
        gauge("group_lag_unknown", "Committed offsets whose leader did not answer.", unknown),
    ]


async def _lags(services: Services, commits: list[OffsetEntry]) -> tuple[_Lags, int]:
    """Also returns the number of offsets that could not be included."""
    cache = services.cache
    by_leader: defaultdict[int, dict[PartitionKey, None]] = defaultdict(dict)
    ends: dict[PartitionKey, int] = {}
    lags: _Lags = Counter()

    def place(commit: OffsetEntry) -> bool:
        state = cache.partition(commit.key)
        if not state or cache.topics[commit.key[0]].id != commit.topic_id:
            return False  # its topic has been deleted
        by_leader[state.leader][commit.key] = None
        return True

    def add_or_miss(commit: OffsetEntry) -> bool:
        end = ends.get(commit.key, -1)
        if end >= 0 and commit.value and commit.value.offset >= 0:
            lags[commit.group_id, commit.key[0]] += max(end - commit.value.offset, 0)
        return end < 0

    commits = await visit(commits, place)
    with trio.move_on_after(_ASK_TIMEOUT):
        async with trio.open_nursery() as nursery:
            for leader, keys in by_leader.items():
                nursery.start_soon(_ask, services, leader, list(keys), ends)
    return lags, len(await visit(commits, add_or_miss))


async def _ask(
    services: Services, leader: int, keys: list[PartitionKey], ends: dict[PartitionKey, int]
) -> None:
    calls = (EndsWanted(keys[i : i + _KEYS_PER_CALL]) for i in range(0, len(keys), _KEYS_PER_CALL))
    if leader == services.cache.broker_id:
        for wanted in calls:
            found = report_ends(services.replicas.partitions, wanted)
            ends.update(zip(wanted.keys, found.high_watermarks, strict=True))
            await trio.lowlevel.checkpoint()
    elif broker := services.cache.brokers.get(leader):
        with (
            contextlib.suppress(*PEER_FAILURES),
            await services.dialer.dial(broker.endpoints) as peer,
        ):
            for wanted in calls:
                found = await peer.call(REPORT_ENDS, wanted)
                ends.update(zip(wanted.keys, found.high_watermarks, strict=False))


async def _largest(lags: _Lags) -> list[tuple[int, tuple[str, str]]]:
    heap: list[tuple[int, tuple[str, str]]] = []
    pacer = Pacer()
    for key, lag in lags.items():
        (heapq.heappush if len(heap) < MAX_SERIES else heapq.heappushpop)(heap, (lag, key))
        await pacer.share()
    return heap


def _shortened(name: str) -> str:
    """Two long names must stay apart: Prometheus drops a series that it is given twice."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[:MAX_NAME_LENGTH]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
