"""Kafka Connect: connectors that move records between Kafka and other systems.

To write one, read `_connector`, then `_context` and `_settings`. `_task` runs it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from kafkalite.connect._dry_run import DryRun, dry_run, read_source
    from kafkalite.connect._harness import ConnectorRun, run_connector

# These bring in the whole runtime, which a client of the REST API has no use for.
_LAZY = {
    "ConnectorRun": "_harness",
    "run_connector": "_harness",
    "DryRun": "_dry_run",
    "dry_run": "_dry_run",
    "read_source": "_dry_run",
}

__all__ = [
    "BadRecord",
    "ConfigError",
    "ConnectError",
    "ConnectorRun",
    "Converter",
    "DataError",
    "DryRun",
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
    "dry_run",
    "infer_schema",
    "read_source",
    "run_connector",
    "setting",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
