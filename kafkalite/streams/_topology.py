"""A planned application: its sub-topologies, stores and internal topics."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kafkalite.client import (
    Batch,
    Serializer,
    TopicPartition,
    partition_for_key,
    partitions_for_keys,
)
from kafkalite.streams._compatibility import describe
from kafkalite.streams._graph import Layout, Step
from kafkalite.streams._operators.choosing import ChosenTopics
from kafkalite.streams._operators.moving import hashed_forms
from kafkalite.streams._operators.refusals import TopicRules
from kafkalite.streams._plan.partitioning import roots
from kafkalite.streams._serializers import internal_key, internal_value
from kafkalite.streams._state.bytes import ByteStore
from kafkalite.streams._state.readers import Reader, VersionedReader, reader_for
from kafkalite.streams._windows import Windowed

if TYPE_CHECKING:
    from kafkalite.streams._app import App

# For each topic, so that a key that comes again need not be hashed again.
_REMEMBERED_KEYS, _REMEMBERED_KEY_BYTES = 100_000, 100


class StoreSpec:
    def __init__(
        self, step: Step, changelog: str | None, partitions: int, subtopology: str
    ) -> None:
        assert step.layout is not None
        self.name, self.kind = step.id, step.kind
        self.changelog, self.partitions, self.subtopology = changelog, partitions, subtopology
        self.layout: Layout = step.layout
        self.queryable = self.layout.queryable
        self.is_windowed = self.layout.window is not None
        self.key_serializer = self.layout.key if isinstance(self.layout.key, Serializer) else None
        self._roots = [root for root in roots([step]) if not root.is_addressed]

    def reader(self, store: ByteStore) -> Reader:
        key, value = internal_key(self.layout.key), internal_value(self.layout.value)
        if self.layout.is_versioned:
            return VersionedReader(store, key, value)
        return reader_for(store, key, value, self.layout.window)

    def partition(self, key: Any) -> int | None:
        """None if it is the producer of a source topic that chose."""
        is_known = len(self._roots) > 1 or self._roots[0].kind == "repartition"
        is_known &= len({root.topic for root in self._roots}) == len(self._roots)
        is_known &= not self._roots[0].is_verbatim
        # A stored table of windows may be partitioned by its whole key, or by the key within.
        is_known &= self.is_windowed or not isinstance(key, Windowed)
        return self.likely_partition(key) if is_known or self.partitions == 1 else None

    def likely_partition(self, key: Any) -> int:
        if self.partitions == 1:
            return 0
        key = key.key if isinstance(key, Windowed) else key
        return partition_for_key(internal_key(self._roots[0].key).encode(key), self.partitions)


@dataclass(eq=False)
class Subtopology:
    """Steps that are joined with no topic between them. A task runs them for one partition."""

    name: str
    topics: dict[str, int]
    tasks: int
    stores: list[StoreSpec]
    is_global: bool
    steps: list[Step] = field(repr=False)
    written: list[Step] = field(repr=False)  # the repartition topics that it writes


class Topology:
    def __init__(
        self,
        app: App,
        steps: list[Step],
        subtopologies: list[Subtopology],
        has_timely_pattern: bool,
    ) -> None:
        self.has_timely_pattern = has_timely_pattern
        self.matched_topics = {topic for step in steps for topic in step.matched}
        self.widths = {step.topic: step.partitions or 1 for step in steps if step.pattern}
        self.app, self.steps, self.subtopologies = app, steps, subtopologies
        self.stores = {store.name: store for part in subtopologies for store in part.stores}
        self.repartition_topics = {
            step.topic: step.partitions or 1 for step in steps if step.kind == "repartition"
        }
        self.sink_rules: dict[str, TopicRules] = {}  # A worker learns them from the cluster.
        self.chosen = ChosenTopics(app.id, steps, app.sink_topics)
        self._checked: dict[str, list[Step]] = {}
        for step in steps:
            if step.is_checked:
                self._checked.setdefault(step.topic, []).append(step)
        self._placed: dict[TopicPartition, set[bytes | None]] = defaultdict(set)
        self.checked_topics = {t: found[0].partitions or 1 for t, found in self._checked.items()}
        # A join of tables mends itself once a misplaced row arrives. A join of a stream cannot.
        joins = [step for step in steps if step.kind in ("table-join", "stream-join")]
        joined = roots(join for join in joins if not any(t.is_global for t in join.tables))
        self.joined_topics = {s.topic: s.partitions or 1 for s in joined if s.is_checked}

    def describe(self) -> dict[str, Any]:
        return describe(self)

    def is_misplaced(self, batch: Batch[bytes, bytes]) -> bool:
        """Whether a key that a step relies on is not in the partition where murmur2 puts it."""
        if not (sources := self._checked.get(batch.partition.topic)):
            return False
        size, placed = sources[0].partitions or 1, self._placed[batch.partition]
        keys = [key for key in {r.key for r in batch.records} - placed if key is not None]
        for source in sources:
            forms = [form for form in hashed_forms(keys, source.key) if form is not None]
            if not set(partitions_for_keys(forms, size)) <= {batch.partition.partition}:
                return True
        if len(placed) < _REMEMBERED_KEYS // size:
            placed.update(key for key in keys if len(key) <= _REMEMBERED_KEY_BYTES)
        return False
