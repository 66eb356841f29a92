"""Kafka Connect: connectors that move records between Kafka and other systems.

To write one, read `_connector`, then `_context` and `_settings`. `_task` runs it.
"""

from kafkalite.connect._connector import Sink, Source, SourceBatch
from kafkalite.connect._context import Position, SinkContext, SourceContext
from kafkalite.connect._data.inference import infer_schema
from kafkalite.connect._data.plugins import Converter, Predicate, Transform
from kafkalite.connect._data.records import Header, Record, SinkRecord, SourceRecord
from kafkalite.connect._data.schema import DataError, Field, Schema
from kafkalite.connect._errors import (
    BadRecord,
    ConfigError,
    ConnectError,
    Fenced,
    Outage,
    Problem,
    TaskStopped,
)
from kafkalite.connect._settings import Settings, setting

__all__ = [
    "BadRecord",
    "ConfigError",
    "ConnectError",
    "Converter",
    "DataError",
    "Fenced",
    "Field",
    "Header",
    "Outage",
    "Position",
    "Predicate",
    "Problem",
    "Record",
    "Schema",
    "Settings",
    "Sink",
    "SinkContext",
    "SinkRecord",
    "Source",
    "SourceBatch",
    "SourceContext",
    "SourceRecord",
    "TaskStopped",
    "Transform",
    "infer_schema",
    "setting",
]
