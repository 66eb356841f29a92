"""Plans an application for its topics' numbers of partitions."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from kafkalite.streams._errors import StreamsError
from kafkalite.streams._graph import Step, reach
from kafkalite.streams._plan import flow, timing
from kafkalite.streams._plan.names import assign_ids
from kafkalite.streams._plan.partitioning import Partitioning, connected, local_inputs, roots
from kafkalite.streams._plan.patterns import match_topics
from kafkalite.streams._topology import StoreSpec, Subtopology, Topology

if TYPE_CHECKING:
    from kafkalite.streams._app import App

_LONGEST_TOPIC = 249


def plan(
    app: App,
    graph: list[Step],
    counts: Mapping[str, int],
    rerouted: Collection[str],
    widths: Mapping[str, int],
) -> Topology:
    if not graph:
        raise StreamsError(f"the application {app.id} reads no topic")
    steps = _copy(graph)
    assign_ids(steps)
    match_topics(app.id, steps, counts, app.sink_topics, widths)
    Partitioning(steps, counts, rerouted).apply()
    for step in steps:
        if step.kind == "repartition":
            step.topic = _topic(app, (step.twin_of or step).id)
    for step in reach([step for step in steps if step.uses_time], lambda step: step.inputs):
        step.moves_time = True
    flow.mark_old_values(steps)
    flow.mark_every_update(steps)
    flow.mark_single_rows(steps)
    timing.require_no_own_topics(steps)
    subtopologies = _split(app, steps, counts)
    timing.mark_progress(steps, subtopologies)
    timing.mark_clocks(steps, subtopologies)
    timing.mark_prompt_updates(steps)
    timing.mark_replaced_rows(steps, subtopologies)
    if queues := timing.sorting_queues(steps, subtopologies):
        steps += queues
        subtopologies = _split(app, steps, counts)
    return Topology(app, steps, subtopologies, timing.has_timely_pattern(steps))


def _copy(graph: list[Step]) -> list[Step]:
    copies: dict[Step, Step] = {}
    for step in graph:
        inputs, tables = [copies[s] for s in step.inputs], [copies[s] for s in step.tables]
        copies[step] = replace(step, inputs=inputs, tables=tables)
    return list(copies.values())


def _topic(app: App, name: str) -> str:
    if len(topic := f"{app.id}-{name}") > _LONGEST_TOPIC:
        raise StreamsError(f"the internal topic {topic} has too long a name; give its step a name")
    return topic


def _split(app: App, steps: list[Step], counts: Mapping[str, int]) -> list[Subtopology]:
    """A repartition step is listed where it is read. It is written where its input is."""
    readers: dict[tuple[str, bool], list[Step]] = {}
    for step in steps:
        if step.kind in ("source", "repartition"):
            readers.setdefault((step.topic, step.is_global), []).append(step)
    links = [[step, *local_inputs(step)] for step in steps] + list(readers.values())
    return [_subtopology(app, part, steps, counts) for part in connected(steps, links)]


def _subtopology(
    app: App, part: list[Step], steps: list[Step], counts: Mapping[str, int]
) -> Subtopology:
    first, members = part[0], set(part)
    read = [step for step in part if step.kind in ("source", "repartition")]
    topics = {t: counts[t] if s.pattern else s.partitions or 1 for s in read for t in s.topics}
    name = first.id if first.kind == "repartition" else first.topic + "-global" * first.is_global
    written = [s for s in steps if s.kind == "repartition" and s.inputs[0] in members]
    written = [step for step in written if step.twin_of is None]
    stores = [
        StoreSpec(
            step,
            None if step.is_global else _topic(app, f"{step.id}-changelog"),
            1 if step.is_global else roots([step])[0].partitions or 1,
            name,
        )
        for step in part
        if step.layout
    ]
    tasks = 1 if first.is_global else max(topics.values(), default=1)
    return Subtopology(name, topics, tasks, stores, first.is_global, part, written)
