"""Makes sure that records which must meet by key are in partitions of the same number."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from kafkalite.client import BYTES, Serializer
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


def upstream(steps: Iterable[Step]) -> list[Step]:
    """The steps and all that feed them, in any task. A global table feeds none."""
    return reach(steps, lambda step: step.inputs + [t for t in step.tables if not t.is_global])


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
            if step.kind == "source" and not step.pattern:
                step.partitions = self.counts[step.topic]
        keyed = [s for s in self.steps if s.layout or any(not t.is_global for t in s.tables)]
        groups = connected(all_roots, (roots([step]) for step in keyed))
        sizes = self._sizes(groups)
        stateful = set(roots(keyed))
        for group, size in zip(groups, sizes, strict=True):
            placed = [step for step in group if not step.is_addressed]
            if len({step.topic if step.kind == "source" else step for step in placed}) > 1:
                self._align(placed, size)
            elif size > 1 and placed and placed[0] in stateful:
                self._keep_keys_together(placed, size)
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

    def _keep_keys_together(self, readers: list[Step], size: int) -> None:
        """Until the first misplaced key, all state is already where rerouting will look for it."""
        first = readers[0]
        if first.kind != "source" or first.is_global:
            return
        if first.topic not in self.rerouted:
            first.is_checked = True
            return
        moved = [self._reroute(source, source.key, size) for source in readers]
        for source, step in zip(readers, moved, strict=True):
            step.id, step.build = f"{source.id}-moved-repartition", MovingSink
            step.is_verbatim = True
        if len(readers) > 1:
            # They share one topic, so that each record still goes to all of them before the next.
            for source, step in zip(readers, moved, strict=True):
                step.inputs, step.timestamp = [first], source.timestamp
                if source is not first:
                    step.twin_of = moved[0]
                    self.steps.remove(source)
            first.key, first.value, first.timestamp = BYTES, BYTES, None

    def _align(self, group: list[Step], size: int) -> None:
        sources = [step for step in group if step.kind == "source"]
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
