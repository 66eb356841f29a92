"""Stream processing on Kafka: streams, tables, joins and windows, exactly once."""

from kafkalite.streams._api.grouped import GroupedStream, GroupedTable, WindowedStream
from kafkalite.streams._api.stream import Stream
from kafkalite.streams._api.table import GlobalTable, Table
from kafkalite.streams._app import App
from kafkalite.streams._driver import TestDriver
from kafkalite.streams._errors import DeadLetter, Failure, Fallback, ProcessingError, StreamsError
from kafkalite.streams._operators.process import Context
from kafkalite.streams._serializers import windowed_serializer
from kafkalite.streams._windows import Hopping, Session, Sliding, Tumbling, Windowed

__all__ = [
    "App",
    "Context",
    "DeadLetter",
    "Failure",
    "Fallback",
    "GlobalTable",
    "GroupedStream",
    "GroupedTable",
    "Hopping",
    "ProcessingError",
    "Session",
    "Sliding",
    "Stream",
    "StreamsError",
    "Table",
    "TestDriver",
    "Tumbling",
    "Windowed",
    "WindowedStream",
    "windowed_serializer",
]
