"""Makes sure that records which must meet by key are in partitions of the same number."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from kafkalite.client import Serializer
from kafkalite.streams._graph import Step, reach
from kafkalite.streams._operators.moving import MovingSink
from kafkalite.streams._operators.topics import RepartitionSink
from kafkalite.streams._serializers import Known

T = TypeVar("T")


def local_inputs(step: Step) -> list[Step]:
    """The steps that feed this one within a task."""
    if step.kind == "repartition":
        return []
    return step.inputs + [table for table in step.tables if not table.is_global]


def roots(steps: Iterable[Step]) -> list[Step]:
    """The sources and repartition topics by whose partitions the steps' records are placed."""
    return [step for step in reach(steps, local_inputs) if step.kind in ("source", "repartition")]


def retimings(steps: list[Step]) -> list[Step]:
    """The `with_timestamp` steps whose times reach a step that has a stream time."""
    before = reach([step for step in steps if step.uses_time], lambda step: step.inputs)
    return [step for step in before if step.kind == "with-timestamp"]


def connected(items: list[T], links: Iterable[Iterable[T]]) -> list[list[T]]:
    """Groups the items so that those of each link are together. Their order is kept."""
    groups = {item: [item] for item in items}
    for first, *others in map(list, links):
        for other in others:
            if groups[other] is not groups[first]:
                small, large = sorted([groups[other], groups[first]], key=len)
                large += small
                groups.update(dict.fromkeys(small, large))
    ordered: dict[int, list[T]] = {}
    for item in items:
        ordered.setdefault(id(groups[item]), []).append(item)
    return list(ordered.values())


@dataclass
class Partitioning:
    """Sets `partitions` on each root, and adds a repartition topic behind those that do not fit."""

    steps: list[Step]
    counts: Mapping[str, int]
    rerouted: Collection[str]

    def apply(self) -> None:
        all_roots = [step for step in self.steps if step.kind in ("source", "repartition")]
        for step in all_roots:
            if step.kind == "source":
                step.partitions = self.counts[step.topic]
        keyed = [s for s in self.steps if s.layout or any(not t.is_global for t in s.tables)]
        groups = connected(all_roots, (roots([step]) for step in keyed))
        sizes = self._sizes(groups)
        # Behind a repartition topic, time goes by the timestamps that were written there.
        movable = set(roots(keyed)) - set(roots(retimings(self.steps)))
        for group, size in zip(groups, sizes, strict=True):
            placed = [step for step in group if not step.is_addressed]
            if len(placed) > 1:
                self._align(placed, size)
            elif size > 1 and placed and placed[0] in movable:
                self._keep_keys_together(placed[0], size)
            for step in group:
                step.partitions = step.partitions or size

    def _sizes(self, groups: list[list[Step]]) -> list[int]:
        """The most partitions of a group's topics, or else of what feeds its first member."""
        group_of = {step: group for group in groups for step in group}

        def size(group: list[Step], seen: tuple[int, ...]) -> int:
            if fixed := [step.partitions for step in group if step.partitions]:
                return max(fixed)
            seen = (*seen, id(group))
            feeding = (group_of[root] for root in roots(group[0].inputs))
            return max((size(other, seen) for other in feeding if id(other) not in seen), default=1)

        return [size(group, ()) for group in groups]

    def _keep_keys_together(self, root: Step, size: int) -> None:
        """Until the first misplaced key, all state is already where rerouting will look for it."""
        if root.kind != "source" or root.is_global:
            return
        if root.topic in self.rerouted:
            added = self._reroute(root, root.key, size)
            added.id, added.build = f"{root.id}-moved-repartition", MovingSink
            added.is_verbatim = True
        else:
            root.is_checked = True

    def _align(self, group: list[Step], size: int) -> None:
        sources = [step for step in group if step.kind == "source"]
        if len(sources) == len(group) and len({step.topic for step in group}) == 1:
            return
        # Equal keys must have equal bytes to be hashed alike.
        key = next((step.key for step in sources if isinstance(step.key, Serializer)), group[0].key)
        for step in group:
            if step.kind == "repartition":
                step.key, fits = key, step.partitions in (None, size)
            elif size == 1:
                continue
            else:
                is_hashed_alike = isinstance(key, Serializer) and step.key == key
                fits = (
                    step.partitions == size and is_hashed_alike and step.topic not in self.rerouted
                )
            if not fits:
                self._reroute(step, key, size)
            elif step.kind == "source":
                step.is_checked = step.is_aligned = True

    def _reroute(self, root: Step, key: Known, size: int) -> Step:
        added = Step("repartition", RepartitionSink, [root], key=key, value=root.value)
        added.id, added.partitions, added.is_rerouting = f"{root.id}-repartition", size, True
        for step in self.steps:
            step.inputs = [added if each is root else each for each in step.inputs]
        self.steps.insert(self.steps.index(root) + 1, added)
        return added
