"""Stream processing on Kafka: streams, tables, joins and windows, exactly once."""

from kafkalite.streams._api.grouped import (
    CogroupedStream,
    GroupedStream,
    GroupedTable,
    WindowedCogroupedStream,
    WindowedStream,
)
from kafkalite.streams._api.stream import Stream
from kafkalite.streams._api.table import GlobalTable, Table
from kafkalite.streams._app import App
from kafkalite.streams._columns import ColumnSerializer
from kafkalite.streams._driver import TestDriver
from kafkalite.streams._errors import DeadLetter, Failure, Fallback, ProcessingError, StreamsError
from kafkalite.streams._operators.process import Context
from kafkalite.streams._runtime import (
    ApplicationInfo,
    NotReadyError,
    Owner,
    ResetResult,
    TaskStatus,
    Worker,
    WorkerStatus,
    applications_among,
    describe_application,
    list_applications,
    reset,
)
from kafkalite.streams._serializers import windowed_serializer
from kafkalite.streams._windows import Hopping, Session, Sliding, Tumbling, Windowed

__all__ = [
    "App",
    "ApplicationInfo",
    "CogroupedStream",
    "ColumnSerializer",
    "Context",
    "DeadLetter",
    "Failure",
    "Fallback",
    "GlobalTable",
    "GroupedStream",
    "GroupedTable",
    "Hopping",
    "NotReadyError",
    "Owner",
    "ProcessingError",
    "ResetResult",
    "Session",
    "Sliding",
    "Stream",
    "StreamsError",
    "Table",
    "TaskStatus",
    "TestDriver",
    "Tumbling",
    "Windowed",
    "WindowedCogroupedStream",
    "WindowedStream",
    "Worker",
    "WorkerStatus",
    "applications_among",
    "describe_application",
    "list_applications",
    "reset",
    "windowed_serializer",
]
