"""The Java client's settings, as arguments of kafkalite's Admin, Producer and Consumer."""

import re
from collections.abc import Mapping
from typing import Any

import click

from kafkalite.client._options import parse_bootstrap
from kafkalite.net import client_settings
from kafkalite.net.client_settings import Keys as Keys
from kafkalite.net.client_settings import seconds
from kafkalite.net.security_settings import is_security_setting
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.config_providers import resolve_variables
from kafkalite_cli.shared.entries import Entry, java_class, read_all


def _max_block(text: str) -> float:
    """In Java, 0 leaves a request its own time. Here one timeout covers both."""
    return seconds(0)(text) or 1.0


def _addresses(text: str) -> str:
    try:
        parse_bootstrap(text)
    except ValueError:
        if scheme := re.search(r"https?://", text, re.IGNORECASE):
            raise ValueError(f"HOST:PORT with no {scheme[0]} (Kafka does not speak HTTP)") from None
        raise ValueError("HOST:PORT, or several with commas between") from None
    return text


def _assignors(text: str) -> list[str]:
    parts = [part.strip() for part in text.split(",") if part.strip()]
    known = [part for part in parts if part.rpartition(".")[2] != "StickyAssignor"]
    if len(known) < len(parts):
        warn("StickyAssignor is not offered. The other strategies are, or else the default ones.")
    return client_settings.assignors(",".join(known))


_COMMON: Keys = {"bootstrap.servers": ("bootstrap", _addresses), **client_settings.COMMON}

ADMIN: Keys = {**_COMMON, "default.api.timeout.ms": ("timeout", seconds(1))}

PRODUCER: Keys = {
    **_COMMON,
    **client_settings.PRODUCER,
    "max.block.ms": ("timeout", _max_block),
    "partitioner.class": (
        "partitioner",
        java_class(
            {
                "DefaultPartitioner": "sticky",
                "UniformStickyPartitioner": "sticky",
                "RoundRobinPartitioner": "round-robin",
            }
        ),
    ),
}

CONSUMER: Keys = {
    **ADMIN,
    **client_settings.CONSUMER,
    "auto.commit.interval.ms": ("auto_commit_interval", seconds(1)),
    "partition.assignment.strategy": ("assignors", _assignors),
}

# The consumer's keys that mean something only to a member of a group.
GROUP_KEYS = (
    "group.instance.id",
    "enable.auto.commit",
    "auto.commit.interval.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
    "max.poll.interval.ms",
)


def is_registry_key(key: str) -> bool:
    """One file often holds a client's settings, and those for its schema registry."""
    return key.startswith(("schema.registry.", "basic.auth."))


def without_blanks(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Templates leave these keys empty, and Kafka's tools go on as if they were not set."""
    optional = "group.id", "client.id", "partitioner.class", "transactional.id"
    return {key: e for key, e in entries.items() if e.value.strip() or key not in optional}


def client_arguments(entries: Mapping[str, Entry], keys: Keys) -> dict[str, Any]:
    """Other keys get a warning, unless going on without them would break a promise."""
    entries = without_blanks(resolve_variables(entries))
    entries = {key: entry for key, entry in entries.items() if not is_registry_key(key)}
    arguments: dict[str, Any] = {}
    if secure := {key: entries.pop(key) for key in list(entries) if is_security_setting(key)}:
        from kafkalite_cli.shared.client_security import security_from

        if security := security_from(secure):
            arguments["security"] = security
    if keys is PRODUCER and (entry := entries.get("transactional.id")):
        raise entry.error("is not supported: this command uses no transactions. Remove it.")
    values = read_all(entries, {key: kind for key, (_, kind) in keys.items()})
    return {name: values[key] for key, (name, _) in keys.items() if key in values} | arguments


def producer_arguments(
    settings: Mapping[str, Entry], defaults: Mapping[str, Any], *, has_keys: bool = False
) -> dict[str, Any]:
    """Also checks the rules between keys. `defaults` needs `linger` and `delivery_timeout`."""
    arguments = {**defaults} | client_arguments(settings, PRODUCER)
    if arguments.get("acks", "all") != "all":
        if arguments.get("idempotent"):
            raise settings["enable.idempotence"].error("needs acks=all.")
        if "transactional_id" in arguments:
            raise settings["acks"].error("must be all for transactions.")
    if "transactional_id" in arguments and arguments.get("idempotent") is False:
        raise settings["enable.idempotence"].error("must be true for transactions.")
    if "delivery.timeout.ms" not in settings and "linger.ms" in settings:
        arguments["delivery_timeout"] += arguments["linger"]
    if arguments["linger"] >= arguments["delivery_timeout"]:
        raise click.UsageError("delivery.timeout.ms must be above linger.ms.")
    if partitioner := arguments.pop("partitioner", None):
        entry = settings["partitioner.class"]
        if has_keys and not entry.value.strip().endswith("DefaultPartitioner"):
            warn(f"{entry.origin}: {entry.key} places only records without a key.")
        arguments["keyless"] = partitioner
    return arguments
