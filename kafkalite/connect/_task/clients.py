"""A task's producer, consumer and admin, from `producer.*`, `producer.override.*` and the like."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kafkalite.client import BrokerError, Security
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import Settings, setting

_ASSIGNORS = {
    "RangeAssignor": "range",
    "RoundRobinAssignor": "round-robin",
    "CooperativeStickyAssignor": "cooperative-sticky",
}
# The client tunes these for itself, and none changes what is written or read.
_TUNING = (
    *("retries", "retry.*", "reconnect.*", "metadata.*", "metric*", "connections.*", "socket.*"),
    *("*.buffer.bytes", "client.dns.lookup", "client.rack", "default.api.timeout.ms"),
    *("max.block.ms", "max.in.flight.*", "max.request.size", "heartbeat.interval.ms"),
    *("fetch.min.bytes", "fetch.max.wait.ms", "max.partition.fetch.bytes"),
)
_REFUSED = {
    "bootstrap.servers": "A connector uses its worker's cluster. Remove this.",
    "*serializer": "Converters make and read the bytes. Set key.converter or value.converter.",
    "transactional.id": "The worker gives each task its own. Remove this.",
    "*.class*": "Java classes cannot be loaded. Remove this.",
}


def _assignors(text: str) -> tuple[str, ...]:
    try:
        return tuple(_ASSIGNORS[part.strip().rpartition(".")[2]] for part in text.split(","))
    except KeyError:
        raise ValueError(f"Use any of: {', '.join(_ASSIGNORS)}.") from None


class ClientSettings(Settings):
    client_id: str | None = None
    request_timeout_ms: int = setting(default=30_000, at_least=1)

    ignored = _TUNING
    refused = _REFUSED


class ProducerSettings(ClientSettings):
    acks: Literal["all", "-1", "1", "0"] = "all"
    enable_idempotence: bool | None = None
    compression_type: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none"
    linger_ms: int | None = setting(default=None, at_least=0)
    batch_size: int = setting(default=256 * 1024, at_least=0)
    buffer_memory: int = setting(default=4 * 1024 * 1024, at_least=1)
    delivery_timeout_ms: int = setting(default=120_000, at_least=10)
    transaction_timeout_ms: int = setting(default=60_000, at_least=1)

    @property
    def awaits_all(self) -> bool:
        return self.acks in ("all", "-1")

    def check(self) -> Iterator[Problem]:
        if self.enable_idempotence and not self.awaits_all:
            yield Problem("enable.idempotence", "It needs acks=all.")
        if (self.linger_ms or 0) >= self.delivery_timeout_ms:
            yield Problem("linger.ms", "Keep it below delivery.timeout.ms.")


class ConsumerSettings(ClientSettings):
    group_id: str | None = None
    group_instance_id: str | None = None
    auto_offset_reset: Literal["earliest", "latest", "none"] = "earliest"
    isolation_level: Literal["read_committed", "read_uncommitted"] = "read_committed"
    enable_auto_commit: Literal["false"] = "false"
    partition_assignment_strategy: tuple[str, ...] = setting(
        default=("range", "round-robin"), parse=_assignors
    )
    session_timeout_ms: int = setting(default=10_000, at_least=1)
    max_poll_interval_ms: int = setting(default=300_000, at_least=1)
    max_poll_records: int = setting(default=5000, at_least=1)
    fetch_max_bytes: int = setting(default=2 * 1024 * 1024, at_least=1)
    allow_auto_create_topics: bool = False


ROLES: Mapping[str, type[ClientSettings]] = {
    "producer": ProducerSettings,
    "consumer": ConsumerSettings,
    "admin": ClientSettings,
}


@dataclass(frozen=True)
class Clients:
    """Each method gives a new client, which is not open yet."""

    bootstrap: str
    settings: Mapping[str, Any]  # by role
    security: Mapping[str, Security | None]

    def arguments(self, role: str, client_id: str) -> dict[str, Any]:
        settings: ClientSettings = self.settings[role]
        return {
            "bootstrap": self.bootstrap,
            "security": self.security[role],
            "client_id": settings.client_id or f"connector-{role}-{client_id}",
            "timeout": settings.request_timeout_ms / 1000,
        }

    def admin(self, client_id: str) -> Admin:
        return Admin(**self.arguments("admin", client_id))

    def producer(
        self, client_id: str, transactional_id: str | None = None, transaction_lasts: float = 0
    ) -> Producer:
        settings: ProducerSettings = self.settings["producer"]
        acks: Any = "all" if settings.awaits_all or transactional_id else int(settings.acks)
        return Producer(
            **self.arguments("producer", client_id),
            acks=acks,
            idempotent=True if transactional_id else settings.enable_idempotence,
            compression=settings.compression_type,
            linger=None if settings.linger_ms is None else settings.linger_ms / 1000,
            batch_size=settings.batch_size or 1,
            buffer_size=settings.buffer_memory,
            delivery_timeout=settings.delivery_timeout_ms / 1000,
            transactional_id=transactional_id,
            transaction_timeout=settings.transaction_timeout_ms / 1000 + transaction_lasts,
        )

    def reader(self, client_id: str) -> Consumer:
        """Of committed records, in no group."""
        return Consumer(**self.arguments("consumer", client_id), offset_reset="earliest")

    def member(self, group: str, client_id: str, task: int) -> Consumer:
        settings: ConsumerSettings = self.settings["consumer"]
        reset: Any = settings.auto_offset_reset.replace("none", "error")
        assignors: Any = settings.partition_assignment_strategy
        return Consumer(
            **self.arguments("consumer", client_id),
            group=group,
            instance_id=settings.group_instance_id and f"{settings.group_instance_id}-{task}",
            auto_commit=False,
            offset_reset=reset,
            read_committed=settings.isolation_level == "read_committed",
            assignors=assignors,
            session_timeout=settings.session_timeout_ms / 1000,
            max_poll_interval=settings.max_poll_interval_ms / 1000,
            fetch_size=settings.fetch_max_bytes,
            auto_create_topics=settings.allow_auto_create_topics,
        )


def ensure_topic(
    admin: Admin,
    topic: str,
    partitions: int | None,
    replication_factor: int | None,
    configs: Mapping[str, str] | None = None,
) -> None:
    """-1 leaves a count to the broker. With no factor, it is 3 or else every broker."""
    if topic in admin.list_topics():
        return
    factor = replication_factor or min(3, len(admin.describe_cluster().brokers))
    try:
        admin.create_topic(
            topic,
            partitions=None if partitions == -1 else partitions,
            replication_factor=None if factor == -1 else factor,
            configs=configs,
        )
    except BrokerError as error:
        if error.code != "TOPIC_ALREADY_EXISTS":  # Another task was quicker.
            raise
