"""A worker's status, as Prometheus metrics."""

from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client.core import Metric

from kafkalite.streams._runtime.status import TaskStatus, WorkerState, WorkerStatus
from kafkalite.system.metric_families import counter, gauge

_TASK = "application", "subtopology", "partition"
_RECORDS = {
    "processed": "Input records processed.",
    "late": "Records that came after their window had closed.",
    "skipped": "Bad records that the error policy skipped or sent to a dead-letter topic.",
    "dropped": "Records dropped because a step needs a key or a value and they had none.",
}


def families(app_id: str, status: WorkerStatus) -> Iterator[Metric]:
    states: dict[tuple[str, ...], float] = {
        (app_id, state): state == status.state for state in get_args(WorkerState)
    }
    yield gauge("streams_state", "1 for the worker's state.", states, ["application", "state"])
    for name, doc, total in [
        ("commits", "Commits.", status.commits),
        ("commit_seconds", "Time that commits took.", status.commit_seconds),
        ("aborts", "Transactions that were aborted, and their work done again.", status.aborts),
        ("rebalances", "Rebalances of the group.", status.rebalances),
        ("written_records", "Records sent, internal ones included.", status.written),
    ]:
        yield counter(f"streams_{name}", doc, {(app_id,): total}, ["application"])

    def labels(task: TaskStatus) -> tuple[str, ...]:
        return app_id, task.subtopology, str(task.partition)

    active = [task for task in status.tasks if task.role == "active"]
    for name, doc in _RECORDS.items():
        counts = {labels(task): task.counters.get(name, 0) for task in active}
        yield counter(f"streams_{name}_records", doc, counts, _TASK)

    def for_tasks(name: str, doc: str, figure: Callable[[TaskStatus], int | None]) -> Metric:
        figures = {(*labels(task), task.role): figure(task) for task in status.tasks}
        known = {key: value for key, value in figures.items() if value is not None}
        return gauge(f"streams_{name}", doc, known, [*_TASK, "role"])

    yield for_tasks("lag_offsets", "Input that is not processed yet.", lambda task: task.lag)
    yield for_tasks("restoring", "1 until it is restored.", lambda t: int(t.state == "restoring"))
    yield for_tasks("restored_offsets", "Changelog that has been read.", lambda task: task.restored)
    yield for_tasks("to_restore_offsets", "Changelog that is left.", lambda task: task.to_restore)
