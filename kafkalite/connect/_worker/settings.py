"""The worker's own settings. Those about running a task are read by `Runtime`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from kafkalite.client import Security
from kafkalite.connect._errors import ConfigError, Problem
from kafkalite.connect._settings import Settings, setting
from kafkalite.connect._task.offsets import TOPIC_CONFIGS
from kafkalite.connect._task.runtime import Runtime
from kafkalite.connect._worker.providers import Providers
from kafkalite.web.settings import HttpSettings

DEFAULT_PORT = 8083
_DEFAULT_GROUP = "connect-cluster"
_INT = 2**31 - 1


class WorkerSettings(Settings):
    client_id: str = ""
    rest_advertised_port: int | None = setting(default=None, at_least=1, at_most=65535)
    task_shutdown_graceful_timeout_ms: int = setting(default=5000, at_least=0, at_most=_INT)
    restart_backoff_ms: int = setting(default=1000, at_least=1, at_most=_INT)
    restart_backoff_max_ms: int = setting(default=60_000, at_least=1, at_most=_INT)
    topic_tracking_enable: bool = True
    topic_tracking_allow_reset: bool = True


class InternalTopic(NamedTuple):
    name: str
    partitions: int | None
    replication_factor: int | None
    configs: dict[str, str]


class _Storage(Settings):
    topic: str = ""
    partitions: int | None = setting(default=None, at_least=-1, at_most=_INT)
    replication_factor: int = setting(default=3, at_least=-1, at_most=2**15 - 1)


class DistributedSettings(WorkerSettings):
    group_id: str = _DEFAULT_GROUP
    session_timeout_ms: int = setting(default=10_000, at_least=1, at_most=_INT)
    rebalance_timeout_ms: int = setting(default=60_000, at_least=1, at_most=_INT)
    exactly_once_source_support: Literal["enabled", "preparing", "disabled"] = "enabled"
    config_storage: dict[str, str] = setting()
    offset_storage: dict[str, str] = setting()
    status_storage: dict[str, str] = setting()

    def internal_topics(self) -> tuple[InternalTopic, InternalTopic, InternalTopic]:
        """For configs, offsets and statuses. Raises `ConfigError`."""
        return (
            self._topic("config", "configs", 1, self.config_storage)._replace(partitions=1),
            self._topic("offset", "offsets", 25, self.offset_storage),
            self._topic("status", "status", 5, self.status_storage),
        )

    def for_tasks(self) -> dict[str, str]:
        """What `Runtime` needs, with the defaults of a worker in a group."""
        configs, offsets, statuses = self.internal_topics()
        return {
            "group.id": self.group_id,
            "config.storage.topic": configs.name,
            "offset.storage.topic": offsets.name,
            "status.storage.topic": statuses.name,
            "exactly.once.source.support": self.exactly_once_source_support,
        }

    def _topic(self, kind: str, suffix: str, count: int, given: dict[str, str]) -> InternalTopic:
        configs = {key: text for key, text in given.items() if not _Storage.knows(key)}
        try:
            storage = _Storage.parse({key: given[key] for key in given.keys() - configs.keys()})
        except ConfigError as error:
            prefixed = (p._replace(key=f"{kind}.storage.{p.key}") for p in error.problems)
            raise ConfigError(prefixed) from None
        # Two groups with the same topics would each run every connector.
        stem = "connect" if self.group_id == _DEFAULT_GROUP else self.group_id
        partitions, replicas = storage.partitions or count, storage.replication_factor
        return InternalTopic(
            storage.topic or f"{stem}-{suffix}",
            partitions if partitions > 0 else None,
            replicas if replicas > 0 else None,
            TOPIC_CONFIGS | configs,
        )

    def check(self) -> Iterable[Problem]:
        if not self.group_id:
            yield Problem("group.id", "It must not be empty.")
        if len({topic.name for topic in self.internal_topics()}) < 3:
            yield Problem("status.storage.topic", "The three storage topics must differ.")
        if "file.filename" in self.offset_storage:
            message = "Workers of a group keep offsets in a topic. Remove it, or run standalone."
            yield Problem("offset.storage.file.filename", message)


class Setup(NamedTuple):
    """All that a worker is started with."""

    settings: WorkerSettings
    runtime: Runtime
    providers: Providers
    http: HttpSettings
    bootstrap: str
    security: Security | None
