"""Makes sure that records which must meet by key are in partitions of the same number."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from kafkalite.client import Serializer
from kafkalite.streams._graph import Step, reach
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
    checked: list[Step] = field(default_factory=list)  # sources that must be placed by murmur2

    def apply(self) -> None:
        all_roots = [step for step in self.steps if step.kind in ("source", "repartition")]
        for step in all_roots:
            if step.kind == "source":
                step.partitions = self.counts[step.topic]
        keyed = [s for s in self.steps if s.layout or any(not t.is_global for t in s.tables)]
        groups = connected(all_roots, (roots([step]) for step in keyed))
        sizes = self._sizes(groups)
        for group, size in zip(groups, sizes, strict=True):
            self._align([step for step in group if not step.is_addressed], size)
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

    def _align(self, group: list[Step], size: int) -> None:
        if len(group) < 2:
            return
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
                self.checked.append(step)

    def _reroute(self, root: Step, key: Known, size: int) -> None:
        added = Step("repartition", RepartitionSink, [root], key=key, value=root.value)
        added.id, added.partitions, added.is_rerouting = f"{root.id}-repartition", size, True
        for step in self.steps:
            step.inputs = [added if each is root else each for each in step.inputs]
        self.steps.insert(self.steps.index(root) + 1, added)
