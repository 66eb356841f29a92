"""What the page shows of stream processing applications, from what their workers publish."""

import contextlib
import time
from collections import Counter, defaultdict
from typing import Any

import trio
from msgspec import Struct

from kafkalite.client import KafkaError
from kafkalite.dashboard import group_views
from kafkalite.dashboard.health import Verdict, counted
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.selection import Page, Selection, matching
from kafkalite.streams import (
    ApplicationInfo,
    StreamsError,
    TaskStatus,
    WorkerStatus,
    applications_among,
    describe_application,
)

_TIMEOUT = 3.0
_SILENT_AFTER = 12.0  # A worker reports at least every five seconds.
_TASK_ORDER = ["unassigned", "unknown", "restoring", "running"]  # the worst first
_NO_ANSWER = Verdict("bad", "Unknown", "A broker with its info topic or its group does not answer.")
_NOT_DEPLOYED = Verdict("warn", "Not deployed", "No worker has published its topology.")


class Placed(Struct):
    """A task's active copy or a standby. Of a silent worker's, nothing more is known."""

    worker: str
    status: TaskStatus | None


class TaskView(Struct):
    subtopology: str
    partition: int | None  # None for a global table, of which each worker has a copy
    state: str
    active: Placed | None
    standbys: list[Placed]


async def applications(monitor: Monitor, selection: Selection) -> Page[dict[str, Any]]:
    names = matching(selection.filter, _names(monitor))
    page = selection.page_of(names, str)
    found = await _describe(monitor, page.rows)
    return Page([_overview(monitor, *each) for each in found.items()], page.first, page.total)


async def application(monitor: Monitor, selection: Selection) -> dict[str, Any] | None:
    """One application, with its topology, its workers and a page of its tasks."""
    name = selection.name
    if name not in _names(monitor):
        return None
    info = (await _describe(monitor, [name]))[name]
    view = _overview(monitor, name, info)
    if isinstance(info, ApplicationInfo):
        tasks = sorted(_tasks(info), key=lambda task: _TASK_ORDER.index(task.state))
        view |= {
            "topology": info.topology,
            "workers": [_worker(each) for each in info.workers],
            "departed": [_worker(each) for each in info.departed],
            "tasks": selection.page_of(tasks, lambda task: task),
        }
    return view


def _names(monitor: Monitor) -> list[str]:
    return sorted(applications_among(monitor.layout.topics))


async def _describe(monitor: Monitor, names: list[str]) -> dict[str, ApplicationInfo | Verdict]:
    found: dict[str, ApplicationInfo | Verdict] = dict.fromkeys(names, _NO_ANSWER)

    async def describe(name: str) -> None:
        try:
            found[name] = await describe_application(admin, name) or _NOT_DEPLOYED
        except (KafkaError, StreamsError) as error:
            found[name] = Verdict("bad", "Unknown", str(error))

    if names:
        with trio.move_on_after(_TIMEOUT), contextlib.suppress(KafkaError):
            async with monitor.admin() as admin, trio.open_nursery() as nursery:
                for name in names:
                    nursery.start_soon(describe, name)
    return found


def _overview(monitor: Monitor, name: str, info: ApplicationInfo | Verdict) -> dict[str, Any]:
    group = monitor.groups.get(name)
    view = {"name": name, "group": group and group_views.overview(monitor, group)}
    if isinstance(info, Verdict):
        return view | {"verdict": info}
    states = Counter(task.state for task in _tasks(info))
    return view | {
        "verdict": _judge(info, states),
        "worker_count": len(info.workers),
        "task_count": states.total(),
        "running": None if states["unknown"] else states["running"],
    }


def _judge(info: ApplicationInfo, tasks: Counter[str]) -> Verdict:
    if not info.workers:
        last = info.departed[0] if info.departed else None
        if last and last.state == "failed":
            return Verdict("bad", "Failed", last.error or "")
        if last and last.state != "stopped":
            return Verdict("bad", "Down", "Its last worker went without a word.")
        return Verdict("", "Stopped", "No worker is running.")
    if silent := sum(map(_is_silent, info.workers)):
        explanation = f"No recent report from {counted(silent, 'worker')}."
        return Verdict("bad", "Not reporting", explanation)
    states = {worker.state for worker in info.workers}
    if tasks["unassigned"] or states & {"starting", "rebalancing"}:
        return Verdict("warn", "Rebalancing", "The workers are sharing out the tasks.")
    if tasks["restoring"] or "restoring" in states:
        return Verdict("warn", "Restoring", "A task runs once it has read its state back.")
    return Verdict("good", "Running")


def _is_silent(worker: WorkerStatus) -> bool:
    return time.time() - worker.updated / 1000 > _SILENT_AFTER


def _worker(worker: WorkerStatus) -> dict[str, Any]:
    roles = Counter(task.role for task in worker.tasks)
    names = "id", "endpoint", "state", "error", "updated", "commits", "aborts"
    return {name: getattr(worker, name) for name in names} | {
        "is_silent": _is_silent(worker),
        "active": roles["active"],
        "standby": roles["standby"],
    }


def _tasks(info: ApplicationInfo) -> list[TaskView]:
    """Every task of the topology, since the ones that nobody runs matter most."""
    placed = defaultdict[tuple[str, int, str], list[Placed]](list)
    for worker in sorted(info.workers, key=lambda each: -each.updated):  # Two may claim a task.
        for task in worker.tasks:
            status = None if _is_silent(worker) else task
            placed[task.subtopology, task.partition, task.role].append(Placed(worker.id, status))

    tasks = []
    for part in info.topology["subtopologies"]:
        name = part["name"]
        if part["global"]:
            copies = sorted(placed[name, 0, "active"], key=lambda copy: copy.worker)
            tasks += [TaskView(name, None, _state(copy), copy, []) for copy in copies]
            continue
        for index in range(part["tasks"]):
            active = next(iter(placed[name, index, "active"]), None)
            standbys = sorted(placed[name, index, "standby"], key=lambda copy: copy.worker)
            tasks.append(TaskView(name, index, _state(active), active, standbys))
    return tasks


def _state(active: Placed | None) -> str:
    if not active:
        return "unassigned"
    return active.status.state if active.status else "unknown"
