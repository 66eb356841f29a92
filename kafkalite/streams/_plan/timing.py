"""Finds out what each step needs so that a replay gives what live input would.

Live, all tasks are at about the same event time. In a replay they are not, so the records of a
repartition topic may be hours out of order. Steps cope in the cheapest way that suits them:

- A window's stream time follows the slowest writer. If the writers' timestamps say nothing of its
  own, it stands still until they have caught up.
- A table that a stream is joined with keeps its replaced rows.
- If those would not be the rows that it had live, all that feeds the join is sorted.
"""

from kafkalite.streams._errors import StreamsError
from kafkalite.streams._graph import Layout, Step, reach
from kafkalite.streams._operators.sorting import SortingQueue
from kafkalite.streams._plan.flow import children_of
from kafkalite.streams._plan.partitioning import roots, upstream
from kafkalite.streams._topology import Subtopology

_AGGREGATES = "count", "reduce", "aggregate"


def _table_joins(steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.kind == "table-join" and not step.tables[0].is_global]


def _timely(steps: list[Step]) -> list[Step]:
    """The steps whose results depend on the order of time among their records."""
    return [step for step in steps if step.uses_time] + _table_joins(steps)


def has_timely_pattern(steps: list[Step]) -> bool:
    return any(step.pattern for step in upstream(_timely(steps)))


def require_no_own_topics(steps: list[Step]) -> None:
    """Other programs read such a topic too, so it cannot carry its writers' reports."""
    sinks = [step for step in steps if step.kind == "sink"]
    for step in _timely(steps) if sinks else ():
        read = {each.topic for each in upstream([step]) if each.kind == "source"}
        for sink in sinks:
            # What a custom step sends back to itself, as to try again, is meant to come later.
            if sink.topic in read and not (step.kind == "process" and step in upstream([sink])):
                raise StreamsError(
                    f"{step.id} depends on the order of time in {sink.topic}, which this "
                    "application also writes, so a replay would make records late or miss rows; "
                    "go on from the stream or table that is written there, and do not read it back"
                )


def mark_progress(steps: list[Step], subtopologies: list[Subtopology]) -> None:
    """A repartition topic carries its writers' progress if what reads it depends on time."""
    home = {step: part for part in subtopologies for step in part.steps}

    def sends_to(step: Step) -> list[Step]:
        return home[step].written

    feeds_timely = {step.topic for step in upstream(_timely(steps))}
    for step in steps:
        if step.kind == "repartition":
            step.writers = home[step.inputs[0]].tasks
            may_grow = any(each.pattern for each in home[step.inputs[0]].steps)
            step.has_rival_writers = step.writers > 1 or may_grow
            step.is_in_cycle = (step.twin_of or step) in reach(sends_to(step), sends_to)
            step.reports_progress = step.topic in feeds_timely


def mark_clocks(steps: list[Step], subtopologies: list[Subtopology]) -> None:
    """Writers' timestamps are no guide behind a step that may set new ones, nor in a cycle."""
    children = children_of(steps)
    unguided = [step for step in steps if step.is_in_cycle]
    for part in subtopologies:
        setters = [s for s in part.steps if s.kind in ("with-timestamp", "process")]
        retimed = [child for step in setters for child in children[step]]
        for step in reach(retimed, lambda s: [] if s.kind == "repartition" else children[s]):
            step.is_retimed = True
        if any(step.kind == "repartition" for step in part.steps):
            unguided += retimed + [s for s in part.steps if s.is_verbatim and s.timestamp]
    for step in reach(unguided, lambda step: children[step]):
        step.awaits_writers = True


def mark_prompt_updates(steps: list[Step]) -> None:
    """A commit may span hours of a replay, so updates that waited for it would be out of order.

    A join does see the waiting updates of the aggregates that it looks up.
    """
    tables = [table for join in _table_joins(steps) for table in join.tables]
    looked_up = reach(tables, lambda step: step.inputs if step.is_view else [])
    fed = _timely(steps) + [step for step in looked_up if not step.is_view]
    for step in upstream([parent for each in fed for parent in each.inputs]):
        step.sends_every_update = True


def mark_replaced_rows(steps: list[Step], subtopologies: list[Subtopology]) -> None:
    """A table may get ahead of its stream if a side is repartitioned, or the stream waits for a
    cycle."""
    cyclic = {s for p in subtopologies if any(s.is_in_cycle for s in p.steps) for s in p.steps}
    tables = [j.tables[0] for j in _table_joins(steps) if j in cyclic or _is_repartitioned(j)]
    for step in reach(tables, lambda step: step.inputs if step.is_view else []):
        is_keyed = step.kind in _AGGREGATES and not (step.layout and step.layout.window)
        may_get_ahead = step in cyclic or not _needs_sorting(step)
        step.keeps_replaced = step.kind == "table" or (is_keyed and may_get_ahead)


def _is_repartitioned(join: Step) -> bool:
    return any(root.kind == "repartition" and not root.is_verbatim for root in roots([join]))


def _needs_sorting(table: Step) -> bool:
    """Windows close as a table gets ahead. Where tasks race to feed one key, its rows come in
    another order than they did live, and an aggregate's earlier results lack the slower records.
    """
    before = upstream([table])
    is_aggregated = any(step.kind in _AGGREGATES for step in before)
    races = [s for s in before if s.has_rival_writers and (is_aggregated or not s.is_rerouting)]
    return bool(races) or any(step.layout and step.layout.window for step in before)


def sorting_queues(steps: list[Step], subtopologies: list[Subtopology]) -> list[Step]:
    """A task sorts all of its repartition topics, or none."""
    joins = [join for join in _table_joins(steps) if _needs_sorting(join.tables[0])]
    feeding, queues = set(upstream(joins)), []
    for part in subtopologies:
        topics = [s for s in part.steps if s.reports_progress and not (s.is_in_cycle or s.twin_of)]
        if any(step.has_rival_writers and step in feeding for step in topics):
            for step in topics:
                step.is_sorted = True
                layout, id = Layout(None, None, queryable=False), f"{step.id}-sorting"
                queues.append(Step("sorting", SortingQueue, [step], layout=layout, id=id))
    return queues
