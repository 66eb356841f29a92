"""What the page shows of connectors: a worker's word on their states, and the brokers' on lag."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, Literal

import trio
from msgspec import Struct

from kafkalite.connect._remote.status import ConnectorStatus, State
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.dashboard import group_views
from kafkalite.dashboard.health import Verdict
from kafkalite.dashboard.model import Group
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.selection import Page, Selection, matching
from kafkalite.records.escapes import visible
from kafkalite.web.errors import HttpError

_PAGE_TIMEOUT, _CHANGE_TIMEOUT = 4.0, 30.0
_MAX_TEXT = 20_000  # characters of a trace
_TONES = {"RUNNING": "good", "PAUSED": "", "STOPPED": "", "FAILED": "bad"}
_NO_BROKER = Verdict("bad", "Unknown", "No broker answers, so a worker knows only how things were.")


class ConnectorAction(Struct):
    name: str
    action: Literal["pause", "resume", "restart"]


class Connectors:
    def __init__(self, monitor: Monitor, worker: ConnectWorker | None) -> None:
        self.is_connected = worker is not None
        self._monitor, self._worker = monitor, worker

    async def listed(self, selection: Selection) -> Page[dict[str, Any]]:
        with self._asking(_PAGE_TIMEOUT) as worker:
            await self._check_cluster(worker)
            found = matching(selection.filter, await worker.connectors(), lambda it: [it.name])
        return selection.page_of(found, self._overview)

    async def one(self, selection: Selection) -> dict[str, Any] | None:
        """With its settings and a page of its tasks, the failed ones first."""
        with self._asking(_PAGE_TIMEOUT) as worker:
            await self._check_cluster(worker)
            if not (selection.name and (status := await worker.connector(selection.name))):
                return None
            topics = await worker.topics(status.name)
        tasks = sorted(status.tasks, key=lambda task: not task.trace)
        return self._overview(status) | {
            "is_paused": status.connector.state in ("PAUSED", "STOPPED"),
            "worker": status.connector.worker_id,
            "trace": _text(status.connector.trace),
            "tasks": selection.page_of(tasks, lambda task: self._task(status, task)),
            "topics": topics,
            "dead_letters": status.config.get("errors.deadletterqueue.topic.name"),
            "settings": [[visible(k), visible(v)] for k, v in sorted(status.config.items())],
        }

    async def act(self, _: Monitor, asked: ConnectorAction) -> str:
        with self._asking(_CHANGE_TIMEOUT) as worker:
            await self._check_cluster(worker)
            if asked.action == "restart":
                await worker.restart(asked.name)
            else:
                await worker.set_state(asked.name, asked.action)
        return f"The worker will {asked.action} {asked.name}."

    @contextmanager
    def _asking(self, timeout: float) -> Iterator[ConnectWorker]:
        if not self._worker:
            raise HttpError("The dashboard knows no Connect worker.", HTTPStatus.CONFLICT)
        with trio.move_on_after(timeout):
            yield self._worker
            return
        message = f"The Connect worker at {self._worker.url} does not answer."
        raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE)

    async def _check_cluster(self, worker: ConnectWorker) -> None:
        """Another cluster may have groups and topics of the same names."""
        if (ours := self._monitor.layout.cluster_id) and await worker.cluster_id() != ours:
            message = f"The Connect worker at {worker.url} works with another Kafka cluster."
            raise HttpError(message, HTTPStatus.CONFLICT)

    def _overview(self, status: ConnectorStatus) -> dict[str, Any]:
        group = self._group(status)
        return {
            "name": status.name,
            "type": status.type,
            "class": status.class_name,
            "verdict": self._judge(status),
            "task_count": len(status.tasks),
            "running": status.running if self._monitor.is_current else None,
            "group": group and group_views.overview(self._monitor, group),
        }

    def _judge(self, status: ConnectorStatus) -> Verdict:
        if not self._monitor.is_current:
            return _NO_BROKER
        cause = _text(next(status.causes(), ""))
        if status.state == "RUNNING" and not status.tasks:
            return Verdict("warn", "No tasks", "It has started, and has no task yet.")
        if status.state == "RUNNING" and cause:
            return Verdict("warn", "Retrying", cause)
        return _verdict(status.state, cause)

    def _task(self, status: ConnectorStatus, task: State) -> dict[str, Any]:
        verdict = _verdict(task.state)
        if task.state == "RUNNING" and task.cause:
            verdict = Verdict("warn", "Retrying")
        is_known = self._monitor.is_current
        return {
            "id": task.id,
            "verdict": verdict if is_known else _NO_BROKER,
            "worker": task.worker_id,
            "trace": _text(task.trace),
            "lag": self._lag(status, task),
            "figures": {k: _figure(v) for k, v in task.figures.items()} if is_known else {},
        }

    def _group(self, status: ConnectorStatus) -> Group | None:
        if status.type != "sink":
            return None
        name = status.config.get("consumer.override.group.id") or f"connect-{status.name}"
        return self._monitor.groups.get(name)

    def _lag(self, status: ConnectorStatus, task: State) -> dict[str, Any] | None:
        """Of the partitions that its consumer holds, if that can be told from the others."""
        if not (group := self._group(status)):
            return None
        client_id = f"connector-consumer-{status.name}-{task.id}"
        members = [member.id for member in group.members if member.client_id == client_id]
        if len(members) != 1:  # A dead task's stays in the group for a while.
            return None
        return group_views.lag_of_member(self._monitor, group, members[0])


def _verdict(state: str, explanation: str = "") -> Verdict:
    return Verdict(_TONES.get(state, "warn"), state.capitalize(), explanation)


def _figure(value: object) -> object:
    return value if type(value) is int else _text(str(value))


def _text(text: str | None) -> str:
    """A Python trace says most at its end, and a Java trace at both."""
    if text and len(text) > _MAX_TEXT:
        text = f"{text[: _MAX_TEXT // 2]}\n…\n{text[-_MAX_TEXT // 2 :]}"
    return visible(text or "")
