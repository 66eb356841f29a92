"""What tasks count, for Prometheus. Each count has one thread that changes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from prometheus_client.core import Metric

from kafkalite.system.metric_families import counter, gauge

_LABELS = ("connector", "task")
_DOCS = {
    "records_read": "Records that a task took from its source, or from Kafka.",
    "records_written": "Records that a task gave to Kafka, or to its sink.",
    "bad_records": "Records that could not be converted, transformed or written.",
    "dead_letters": "Bad records that were sent to a dead-letter topic.",
    "retries": "Tries that an outage cut short.",
    "commits": "Commits of offsets.",
    "task_failures": "Times that a task has failed.",
}


@dataclass
class Counts:
    records_read: int = 0
    records_written: int = 0
    bad_records: int = 0
    dead_letters: int = 0
    retries: int = 0
    commits: int = 0
    task_failures: int = 0
    figures: dict[str, Any] = field(default_factory=dict)  # the running connector's own


class Metrics:
    """A task's counts outlast its restarts on one worker."""

    def __init__(self) -> None:
        self._tasks: dict[tuple[str, ...], Counts] = {}

    def of(self, connector: str, task: int) -> Counts:
        return self._tasks.setdefault((connector, str(task)), Counts())

    def forget(self, connector: str, task: int) -> None:
        self._tasks.pop((connector, str(task)), None)

    def collect(self) -> Iterator[Metric]:
        tasks = dict(self._tasks)
        for name, doc in _DOCS.items():
            values = {labels: getattr(counts, name) for labels, counts in tasks.items()}
            yield counter(f"connect_{name}", doc, values, _LABELS)
        figures: dict[tuple[str, ...], float] = {
            (*labels, name): value
            for labels, counts in tasks.items()
            for name, value in dict(counts.figures).items()
            if isinstance(value, int | float)
        }
        yield gauge("connect_figure", "What a connector reports.", figures, (*_LABELS, "name"))
