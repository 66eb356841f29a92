"""A task runs one sub-topology on one partition. It does no I/O and reads no clock."""

from kafkalite.streams._operators.base import Output
from kafkalite.streams._task.task import Task

__all__ = ["Output", "Task"]
