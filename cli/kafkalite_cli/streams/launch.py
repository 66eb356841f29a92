"""What a worker is to run, and with which settings. They have Kafka Streams' names."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from kafkalite.web.settings import HttpSettings, is_http_setting
from kafkalite_cli.shared import client_keys
from kafkalite_cli.shared.entries import Entry, one_of, whole_number

_DEFAULT_PORT = 7080
_SECONDS = client_keys.CONSUMER["session.timeout.ms"][1]
_GUARANTEES = {"exactly_once_v2": True, "exactly_once": True, "at_least_once": False}


def _directory(text: str) -> str:
    if not text.strip():
        raise ValueError("a directory")
    return text


def _replication_factor(text: str) -> int | None:
    return None if text.strip() == "-1" else whole_number(1)(text)  # -1 is Java's default


KEYS: client_keys.Keys = {
    "bootstrap.servers": client_keys.ADMIN["bootstrap.servers"],
    "state.dir": ("state_dir", _directory),
    "num.standby.replicas": ("standbys", whole_number(0)),
    "processing.guarantee": ("exactly_once", one_of(_GUARANTEES)),
    "commit.interval.ms": ("commit_interval", _SECONDS),
    "session.timeout.ms": ("session_timeout", _SECONDS),
    "transaction.timeout.ms": ("transaction_timeout", _SECONDS),
    "replication.factor": ("replication_factor", _replication_factor),
    "auto.offset.reset": ("offset_reset", one_of({each: each for each in ("earliest", "latest")})),
    "statestore.cache.max.bytes": ("cache_size", whole_number(0)),
}


class Launch(NamedTuple):
    """It holds only text, so that it can be passed to another process."""

    program: str
    settings: Mapping[str, Entry]
    http: Mapping[str, str] | None
    number: int | None = None  # among several workers, from 0

    def for_worker(self, number: int) -> Self:
        return self._replace(number=number)

    @property
    def name(self) -> str:
        return "Worker" if self.number is None else f"Worker {self.number + 1}"

    def options(self) -> dict[str, Any]:
        return client_keys.client_arguments(self.settings, KEYS)

    def http_settings(self) -> HttpSettings:
        settings = HttpSettings(self.http or {}, _DEFAULT_PORT)
        settings.shift_ports(self.number or 0)
        return settings


def plan(program: str, settings: Mapping[str, Entry], http: Mapping[str, Entry] | None) -> Launch:
    """An unknown HTTP setting is refused, since it may be a misspelt login."""
    if http is None:
        return Launch(program, settings, None)
    for key, entry in http.items():
        if not is_http_setting(key):
            raise entry.error("is not a setting of the HTTP server.")
    return Launch(program, settings, {key: entry.value for key, entry in http.items()})
