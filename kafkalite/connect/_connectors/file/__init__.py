"""Kafka's `FileStreamSource` and `FileStreamSink`: a line for each record."""

from kafkalite.connect._connectors.file.sink import FileSink
from kafkalite.connect._connectors.file.source import FileSource

__all__ = ["FileSink", "FileSource"]
