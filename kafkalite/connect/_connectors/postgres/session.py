"""What the parts of one running task share."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import psycopg

from kafkalite.connect import SourceBatch, SourceContext, SourceRecord
from kafkalite.connect._connectors.postgres.capture import Captured
from kafkalite.connect._connectors.postgres.connection import Connection, connect
from kafkalite.connect._connectors.postgres.progress import Progress
from kafkalite.connect._connectors.postgres.settings import PostgresSettings, allows

logger = logging.getLogger(__name__)

_MAX_WARNINGS = 50


@dataclass
class Session:
    settings: PostgresSettings
    context: SourceContext
    db: Connection  # for catalogs and single rows
    progress: Progress = field(default_factory=Progress)
    durable_lsn: int = 0  # of the offset that Kafka has. The slot is never confirmed past it.
    has_slot: bool = False
    reading: Connection | None = None  # a snapshot's own connection

    @property
    def partition(self) -> dict[str, str]:
        return {"server": self.settings.topic_prefix}

    def connect(self, replication: bool = False) -> Connection:
        return connect(self.settings, self.context.name, replication)

    def wants_rows(self, one: Captured) -> bool:
        """Whether the settings let the table have a snapshot."""
        settings, newest = self.settings, self.progress.newest_table
        if settings.snapshot_mode in ("no_data", "never") and one.table.oid <= (newest or 0):
            return False
        return allows(settings.snapshot_include_collection_list, None, str(one.target))

    def interrupt(self) -> None:
        """Ends a snapshot's wait for a lock, from another thread."""
        if reading := self.reading:
            with contextlib.suppress(psycopg.Error):
                reading.cancel_safe(timeout=2)

    def batch(self, records: Sequence[SourceRecord] = ()) -> SourceBatch:
        """The records, with the progress that has been made by now."""
        offset, is_between = self.progress.offset(), self.progress.xid is None
        return SourceBatch(records, self.partition, offset, ends_transaction=is_between)

    def warn(self, message: str) -> None:
        """Logs it once, and keeps it in the task's status."""
        warnings = self.context.figures.get("warnings", [])
        if message not in warnings and len(warnings) < _MAX_WARNINGS:
            logger.warning("%s: %s", self.context.name, message)
            self.context.figures["warnings"] = [*warnings, message]

    def withdraw(self, messages: Sequence[str]) -> None:
        if warnings := self.context.figures.get("warnings"):
            self.context.figures["warnings"] = [one for one in warnings if one not in messages]
