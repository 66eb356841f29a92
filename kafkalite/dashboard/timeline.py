"""Events, found by comparing one poll of the cluster with the next. There is no I/O here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from kafkalite.dashboard.model import Group, Layout, PartitionInfo

Kind = Literal["broker", "election", "isr", "rebalance", "topic", "cluster"]
Tone = Literal["good", "warn", "bad", "info"]

_MAX_NAMES = 2  # One failover can move thousands of partitions, and should still be a few lines.


class Change(NamedTuple):
    kind: Kind
    tone: Tone
    text: str
    subjects: str = ""


def layout_changes(old: Layout, new: Layout) -> Iterator[Change]:
    for broker in sorted(old.brokers.keys() - new.brokers.keys()):
        yield Change("broker", "bad", f"Broker {broker} left the cluster")
    for broker in sorted(new.brokers.keys() - old.brokers.keys()):
        yield Change("broker", "good", f"Broker {broker} joined the cluster")
    if new.controller not in (None, old.controller):
        yield Change("election", "info", f"Broker {new.controller} is the new controller")

    # By id too, since one may have been deleted and created again between two polls.
    before, after = ({(name, t.id) for name, t in layout.topics.items()} for layout in (old, new))
    deleted, created = {name for name, _ in before - after}, {name for name, _ in after - before}
    for topics, verb in (deleted, "deleted"), (created, "created"):
        if topics:
            noun = "Topic" if len(topics) == 1 else f"{len(topics):,} topics"
            yield Change("topic", "info", f"{noun} {verb}", _first_names(sorted(topics)))

    affected = defaultdict(list)
    for key, info in new.partitions.items():
        # A new partition's first leader is no news.
        was = None if key[0] in created else old.partitions.get(key)
        if was and was != info and (was.isr or was.epoch > 0):
            for change in _partition_changes(was, info):
                affected[change].append(f"{key[0]}-{key[1]}")
    for change in sorted(affected, key=lambda change: change.kind != "isr"):
        yield change._replace(subjects=_first_names(affected[change]))


def _partition_changes(old: PartitionInfo, new: PartitionInfo) -> Iterator[Change]:
    for broker in sorted(set(old.isr) - set(new.isr)):
        yield Change("isr", "warn", f"Broker {broker} dropped out of the ISR")
    for broker in sorted(set(new.isr) - set(old.isr)):
        yield Change("isr", "good", f"Broker {broker} is back in the ISR")
    if new.leader is None and old.leader is not None:
        yield Change("election", "bad", "No replica can lead")
    elif new.leader != old.leader:
        text = "elected leader" if old.leader is None else f"replaces {old.leader} as leader"
        yield Change("election", "info", f"Broker {new.leader} {text}")


def group_changes(old: Group | None, new: Group) -> Iterator[Change]:
    was = old.state if old else "Empty"
    if new.state == "Stable":
        if was != "Stable" or (old and old.members != new.members):
            count = len(new.members)
            members = "1 member" if count == 1 else f"{count} members"
            yield Change("rebalance", "good", f"Group rebalanced, with {members}", new.name)
    elif new.state == "Empty":
        if was != "Empty":
            yield Change("rebalance", "info", "Group has no members left", new.name)
    elif was in ("Stable", "Empty"):
        yield Change("rebalance", "warn", "Group began to rebalance", new.name)


def process_changes(old: Mapping[int, str], new: Mapping[int, str]) -> Iterator[Change]:
    for broker, state in new.items():
        match old.get(broker, state), state:
            case "running" | "paused", "stopped":
                yield Change("broker", "bad", f"Broker {broker} stopped running")
            case "running", "paused":
                yield Change("broker", "warn", f"Broker {broker} was paused")
            case "paused", "running":
                yield Change("broker", "good", f"Broker {broker} was resumed")
            case "stopped", "running":
                yield Change("broker", "good", f"Broker {broker} was started")


def _first_names(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more
