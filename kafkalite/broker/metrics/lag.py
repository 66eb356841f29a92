"""How far behind the groups are that this broker coordinates.

Their partitions may be led anywhere, so a scrape asks the leaders where the logs start and end.
"""

import contextlib
import hashlib
import heapq
from collections import Counter, defaultdict

import trio
from prometheus_client.core import Metric

from kafkalite.broker.api.context import Services
from kafkalite.broker.groups.protocols import AnyGroup
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metrics.families import gauge
from kafkalite.broker.replication.report import REPORT_ENDS, Ends, EndsWanted, report_ends
from kafkalite.net.pacer import Pacer
from kafkalite.net.peer import PEER_FAILURES
from kafkalite.protocol.lag import lag

MAX_SERIES = 500
MAX_NAME_LENGTH = 200

_KEYS_PER_CALL = 500
_ASK_TIMEOUT = 2.0
_Lags = Counter[tuple[str, str]]  # by group and topic
_Ranges = dict[PartitionKey, tuple[int, int]]  # where the records that can be read start and end


async def group_families(services: Services) -> list[Metric]:
    groups, states = list(services.groups.groups()), Counter[tuple[str, ...]]()
    readers: list[tuple[AnyGroup, str]] = []

    def gather(group: AnyGroup) -> None:
        if not group.is_blank:
            states[(group.state.value,)] += 1
            topics = {topic for topic, _ in group.offsets.committed}
            readers.extend((group, t) for t in sorted(topics.union(group.subscribed_topics or ())))

    await visit(groups, gather)
    lags, unknown = await _lags(services, readers)
    worst = await _largest(lags)
    return [
        gauge("groups", "Groups coordinated here.", states, ["state"]),
        gauge(
            "group_lag",
            "Records that a group has yet to read, at most.",
            {(_shortened(group), topic): size for size, (group, topic) in worst},
            ["group", "topic"],
        ),
        gauge("group_lag_omitted", "Smaller lags that are left out.", len(lags) - len(worst)),
        gauge("group_lag_unknown", "Groups' partitions whose end is not known.", unknown),
    ]


async def _lags(services: Services, readers: list[tuple[AnyGroup, str]]) -> tuple[_Lags, int]:
    """Over all partitions of each group's topics. Also returns how many could not be included."""
    cache, pacer = services.cache, Pacer()
    topics = {name: cache.topics[name] for _, name in readers if name in cache.topics}
    by_leader: defaultdict[int, list[PartitionKey]] = defaultdict(list)
    for name, topic in topics.items():
        for index, state in list(topic.partitions.items()):
            by_leader[state.leader].append((name, index))
        await pacer.share()

    ranges: _Ranges = {}
    with trio.move_on_after(_ASK_TIMEOUT):
        async with trio.open_nursery() as nursery:
            for leader, keys in by_leader.items():
                nursery.start_soon(_ask, services, leader, keys, ranges)

    lags: _Lags = Counter()
    unknown = 0
    for group, name in (reader for reader in readers if reader[1] in topics):
        keys = [(name, index) for index in topics[name].partitions]
        offsets = {
            key: commit.value.offset
            for key in keys
            if (commit := group.offsets.committed.get(key))
            and commit.value
            and commit.topic_id == topics[name].id  # and not a deleted topic's of that name
        }
        if offsets or name in (group.subscribed_topics or ()):
            known = [lag(offsets.get(key), *ranges[key]) for key in keys if key in ranges]
            unknown += len(keys) - len(known)
            if known:
                lags[group.id, name] = sum(known)
        await pacer.share()
    return lags, unknown


async def _ask(services: Services, leader: int, keys: list[PartitionKey], ranges: _Ranges) -> None:
    def note(wanted: EndsWanted, found: Ends) -> None:
        columns = found.start_offsets, found.high_watermarks, found.readable_ends
        for key, start, end, readable in zip(wanted.keys, *columns, strict=False):
            if end >= 0:
                ranges[key] = start, end if readable is None else readable

    calls = (EndsWanted(keys[i : i + _KEYS_PER_CALL]) for i in range(0, len(keys), _KEYS_PER_CALL))
    if leader == services.cache.broker_id:
        for wanted in calls:
            note(wanted, report_ends(services.replicas.partitions, wanted))
            await trio.lowlevel.checkpoint()
    elif broker := services.cache.brokers.get(leader):
        with (
            contextlib.suppress(*PEER_FAILURES),
            await services.dialer.dial(broker.endpoints) as peer,
        ):
            for wanted in calls:
                note(wanted, await peer.call(REPORT_ENDS, wanted))


async def _largest(lags: _Lags) -> list[tuple[int, tuple[str, str]]]:
    heap: list[tuple[int, tuple[str, str]]] = []
    pacer = Pacer()
    for key, size in lags.items():
        (heapq.heappush if len(heap) < MAX_SERIES else heapq.heappushpop)(heap, (size, key))
        await pacer.share()
    return heap


def _shortened(name: str) -> str:
    """Two long names must stay apart: Prometheus drops a series that it is given twice."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[:MAX_NAME_LENGTH]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
