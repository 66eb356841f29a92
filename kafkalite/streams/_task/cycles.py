"""A table whose rows come back to its own task through other tasks, as a foreign-key join's do."""

from kafkalite.streams._milestones import SETTLE_MS, Settled
from kafkalite.streams._plan.partitioning import upstream
from kafkalite.streams._task.inputs import Input


class CyclicTables:
    """Their writers answer out of order, so streams wait until all have caught up instead."""

    def __init__(self, tables: list[Input], streams: list[Input]) -> None:
        self._tables = tables
        self._streams = {stream: Settled() for stream in streams}

    @staticmethod
    def among(inputs: list[Input]) -> "CyclicTables | None":
        tables = [each for each in inputs if each.is_table and each.writers and not each.progress]
        # An input that waited for rows of its own making would wait for ever.
        feeding = {t for step in upstream([table.step for table in tables]) for t in step.topics}
        streams = [i for i in inputs if not i.is_table and i.partition.topic not in feeding]
        return CyclicTables(tables, streams) if tables else None

    def limits(self, now: int) -> dict[Input, int]:
        """For each stream, the time up to which its records may meet the tables."""
        caught_up_at = min(table.caught_up_at(now) for table in self._tables)
        limits = {}
        for stream, settled in self._streams.items():
            latest = max(chunk.rows.times) if (chunk := stream.head()) else -1
            limits[stream] = max(
                caught_up_at - SETTLE_MS, settled.follow(latest, now, caught_up_at)
            )
        return limits
