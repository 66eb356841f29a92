"""A task's producer, consumer and admin, from `producer.*`, `producer.override.*` and the like."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafkalite.client import BrokerError, Security
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.connect._errors import ConfigError, Problem
from kafkalite.connect._settings import Settings, setting
from kafkalite.net import client_settings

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


class _Others(Settings):
    """It also judges the keys that no table has."""

    ignored = _TUNING
    refused = _REFUSED


class _ProducersOthers(_Others):
    transaction_timeout_ms: int = setting(default=60_000, at_least=1, at_most=2**31 - 1)


class _ConsumersOthers(_Others):
    max_poll_records: int = setting(default=5000, at_least=1)


class _Role(NamedTuple):
    keys: client_settings.Keys
    others: type[_Others]
    defaults: Mapping[str, Any]  # of arguments


ROLES = {
    "producer": _Role(
        client_settings.PRODUCER,
        _ProducersOthers,
        {"batch_size": 256 * 1024, "buffer_size": 4 * 1024 * 1024, "delivery_timeout": 120.0},
    ),
    "consumer": _Role(
        client_settings.CONSUMER,
        _ConsumersOthers,
        {"offset_reset": "earliest", "auto_commit": False},
    ),
    "admin": _Role(client_settings.COMMON, _Others, {}),
}


class ClientSettings(NamedTuple):
    arguments: Mapping[str, Any]  # the client's
    others: Any


def read_settings(role: str, options: Mapping[str, str]) -> ClientSettings:
    """Raises `ConfigError`, with every problem. A blank counts as not given."""
    keys, others, defaults = ROLES[role]
    arguments, problems = dict(defaults), []
    for key, (name, read) in keys.items():
        if text := options.get(key, "").strip():
            try:
                arguments[name] = read(text)
            except ValueError as allowed:
                problems.append(Problem(key, f"{text[:100]!r} is not allowed. Use {allowed}."))
    problems += _conflicts(arguments)
    try:
        parsed = others.parse({key: options[key] for key in options if key not in keys}, keys)
    except ConfigError as error:
        problems += error.problems
    if problems:
        raise ConfigError(problems)
    return ClientSettings(arguments, parsed)


def _conflicts(arguments: Mapping[str, Any]) -> Iterator[Problem]:
    if arguments.get("idempotent") and arguments.get("acks", "all") != "all":
        yield Problem("enable.idempotence", "It needs acks=all.")
    if "linger" in arguments and arguments["linger"] >= arguments["delivery_timeout"]:
        yield Problem("linger.ms", "Keep it below delivery.timeout.ms.")
    if arguments.get("auto_commit"):
        yield Problem("enable.auto.commit", "A sink commits only what it has written. Use false.")


@dataclass(frozen=True)
class Clients:
    """Each method gives a new client, which is not open yet."""

    bootstrap: str
    settings: Mapping[str, ClientSettings]  # by role
    security: Mapping[str, Security | None]

    def arguments(self, role: str, client_id: str) -> dict[str, Any]:
        """Those that every kind of client takes."""
        given = self.settings[role].arguments
        return {
            "bootstrap": self.bootstrap,
            "security": self.security[role],
            "client_id": f"connector-{role}-{client_id}",
        } | {name: given[name] for name, _ in client_settings.COMMON.values() if name in given}

    def admin(self, client_id: str) -> Admin:
        return Admin(**self.arguments("admin", client_id))

    def producer(
        self, client_id: str, transactional_id: str | None = None, transaction_lasts: float = 0
    ) -> Producer:
        given, others = self.settings["producer"]
        arguments = {**given, **self.arguments("producer", client_id)}
        if transactional_id:
            arguments |= {"acks": "all", "idempotent": True}
        timeout = others.transaction_timeout_ms / 1000 + transaction_lasts
        return Producer(**arguments, transactional_id=transactional_id, transaction_timeout=timeout)

    def reader(self, client_id: str) -> Consumer:
        """Of committed records, in no group."""
        return Consumer(**self.arguments("consumer", client_id), offset_reset="earliest")

    def member(self, group: str, client_id: str, task: int) -> Consumer:
        given = self.settings["consumer"].arguments
        arguments = {**given, **self.arguments("consumer", client_id), "group": group}
        if "instance_id" in given:
            arguments["instance_id"] += f"-{task}"
        return Consumer(**arguments)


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
