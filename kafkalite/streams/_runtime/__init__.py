"""Runs tasks on Kafka: a group shares them out, and transactions commit what they do.

In reading order:

- `worker` starts and stops. `deployment` first checks the application against `info`, and makes its
  `topics`.
- `session` is the loop. `member` follows the plan that `group` and `assignor` make.
- `replica` restores a task from its `changelog`. `active` then feeds it, and `committer` commits.
- `store` keeps changes in memory until they are committed, and then on `disk`.
"""

from kafkalite.streams._runtime.errors import NotReadyError
from kafkalite.streams._runtime.info import (
    applications_among,
    describe_application,
    list_applications,
)
from kafkalite.streams._runtime.resetting import ResetResult, reset
from kafkalite.streams._runtime.script import run
from kafkalite.streams._runtime.status import ApplicationInfo, Owner, TaskStatus, WorkerStatus
from kafkalite.streams._runtime.worker import Worker

__all__ = [
    "ApplicationInfo",
    "NotReadyError",
    "Owner",
    "ResetResult",
    "TaskStatus",
    "Worker",
    "WorkerStatus",
    "applications_among",
    "describe_application",
    "list_applications",
    "reset",
    "run",
]
