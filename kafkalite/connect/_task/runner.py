"""Makes the task that a worker runs."""

from collections.abc import Callable, Mapping
from typing import Any

from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.failures import TaskFailed
from kafkalite.connect._task.sink import SinkTask
from kafkalite.connect._task.source import SourceTask
from kafkalite.connect._task.task import Hooks, Task

__all__ = ["Task", "TaskFailed", "make_task"]


def make_task(
    configured: Configured, index: int, task_config: Mapping[str, str], **hooks: Callable[..., Any]
) -> Task:
    """`hooks` are the fields of `Hooks`."""
    cls = SourceTask if configured.kind == "source" else SinkTask
    return cls(configured, index, task_config, Hooks(**hooks))
