"""Streaming SQL in KSQL's dialect, compiled to `kafkalite.streams`."""

from kafkalite.sql._errors import SqlError

__all__ = ["SqlError"]
