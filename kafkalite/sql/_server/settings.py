"""A server's settings, and the names in Kafka that follow from its service id."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kafkalite.client import Security
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.net.security_settings import BadSetting
from kafkalite.registry import Registry
from kafkalite.system.processes.records import state_directory
from kafkalite.web.settings import HttpSettings

DEFAULT_PORT = 8088
SERVICE_ID = "ksql.service.id"
INTERNAL_PREFIX = "_kl-sql-"


@dataclass(frozen=True)
class Settings:
    http: HttpSettings
    bootstrap: str
    security: Security | None = None
    registry: Registry | None = None
    service_id: str = "default_"
    state_dir: Path = field(default_factory=lambda: state_directory() / "sql")
    functions: Sequence[str] = ()
    """Files, folders or modules of Python functions."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """For the properties that SET changes."""
    replication_factor: int = 3
    """Of the command topic and the processing log, if there are that many brokers."""
    session_timeout: float = 10.0
    max_push_queries: int = 100
    connect: ConnectWorker | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,50}", self.service_id):
            problem = "It goes into topics' names, so use 1 to 50 letters, digits, ., _ or -."
            raise BadSetting(SERVICE_ID, problem)

    @property
    def command_topic(self) -> str:
        return f"{INTERNAL_PREFIX}{self.service_id}-commands"

    @property
    def log_topic(self) -> str:
        return f"{self.service_id}ksql_processing_log"

    def new_application_id(self, query_id: str) -> str:
        """A query's id may be used again, and must then not find the earlier query's state."""
        stem = re.sub(r"[^A-Z0-9_]", "_", query_id)[:60]
        return f"{INTERNAL_PREFIX}{self.service_id}-{stem}-{secrets.token_hex(4)}"
