"""Runs tasks on Kafka: a group shares them out, and transactions commit what they do."""

from kafkalite.streams._runtime.errors import NotReadyError
from kafkalite.streams._runtime.info import describe_application, list_applications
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
    "describe_application",
    "list_applications",
    "reset",
    "run",
]
