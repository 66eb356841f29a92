"""Finds out how each step must send its rows, so that batches give what single records would."""

from collections import defaultdict

from kafkalite.streams._graph import Step, reach
from kafkalite.streams._plan.partitioning import local_inputs


def children_of(steps: list[Step]) -> dict[Step, list[Step]]:
    children: dict[Step, list[Step]] = defaultdict(list)
    for step in steps:
        for parent in step.inputs:
            children[parent].append(step)
    return children


def mark_old_values(steps: list[Step]) -> None:
    for step in reversed(steps):
        for index, parent in enumerate(step.inputs):
            parent.sends_old |= index in step.uses_old or (step.is_view and step.sends_old)


def mark_every_update(steps: list[Step]) -> None:
    """A table that is joined must never hold a value that it has not sent.

    The other side would join with it, and a later retraction would name a row that never was.
    """
    joined = [table for step in steps if step.kind != "table-join" for table in step.tables]
    for step in reach(joined, lambda step: step.inputs if step.is_view else []):
        step.sends_every_update = True


def mark_single_rows(steps: list[Step]) -> None:
    """Where paths part and meet again, each record must go down all of them before the next."""
    followers: dict[Step, list[Step]] = defaultdict(list)
    for step in steps:
        for parent in step.inputs + [table for table in step.tables if table not in step.inputs]:
            followers[parent].append(step)

    def ends(first: Step) -> set[Step | str]:
        below = reach([first], lambda step: [] if step.kind == "repartition" else followers[step])
        found: set[Step | str] = {s.topic if s.kind == "sink" else s for s in below}
        if any(step.chooses_topic for step in below):  # It may meet any other sink.
            found.update(step.topic for step in steps if step.kind == "sink")
        return found

    def paths_meet(step: Step) -> bool:
        paths = [ends(child) for child in followers[step]]
        return sum(map(len, paths)) > len(set().union(*paths))

    forks = [s for s in steps if len(followers[s]) > 1 and not s.is_global and paths_meet(s)]
    for step in reach(forks, local_inputs):
        step.sends_singly = True
