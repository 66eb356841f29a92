"""What workers share out: connectors, and their tasks."""

from collections.abc import Mapping
from typing import NamedTuple

CONNECTOR = -1  # in place of a task's number


class Unit(NamedTuple):
    """A task, or the connector itself, whose job is to divide the work into tasks."""

    connector: str
    task: int = CONNECTOR

    @property
    def is_task(self) -> bool:
        return self.task != CONNECTOR

    def __str__(self) -> str:
        return (
            f"task {self.connector}-{self.task}" if self.is_task else f"connector {self.connector}"
        )


def units_of(task_counts: Mapping[str, int]) -> list[Unit]:
    return [
        Unit(name, task)
        for name, count in sorted(task_counts.items())
        for task in range(CONNECTOR, count)
    ]


def parse_task(text: str) -> Unit:
    """From `NAME-NUMBER`, as in the keys of the internal topics. Raises `ValueError`."""
    name, _, number = text.rpartition("-")
    return Unit(name, int(number))
