"""The Java client's settings, as arguments of kafkalite's Admin, Producer and Consumer."""

from collections.abc import Mapping
from typing import Any

import click

from kafkalite_cli.command import warn
from kafkalite_cli.shared.entries import (
    Entry,
    Kind,
    boolean,
    java_class,
    one_of,
    read_all,
    whole_number,
)

# Each key's argument, and how to read its value. Where two keys share an argument, the later wins.
Keys = Mapping[str, tuple[str, Kind[Any]]]


def _seconds(least_ms: int) -> Kind[float]:
    return lambda text: whole_number(least_ms)(text) / 1000


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("a name")
    return text.strip()


def _addresses(text: str) -> str:
    from kafkalite.client.options import parse_bootstrap

    try:
        parse_bootstrap(text)
    except ValueError:
        raise ValueError("HOST:PORT, or several with commas between") from None
    return text


def _assignors(text: str) -> list[str]:
    names = {
        "RangeAssignor": "range",
        "RoundRobinAssignor": "round-robin",
        "CooperativeStickyAssignor": "cooperative-sticky",
    }
    return [java_class(names)(part) for part in text.split(",")]


_COMMON: Keys = {
    "bootstrap.servers": ("bootstrap", _addresses),
    "client.id": ("client_id", str.strip),
    "request.timeout.ms": ("timeout", _seconds(1)),
}

ADMIN: Keys = {**_COMMON, "default.api.timeout.ms": ("timeout", _seconds(1))}

PRODUCER: Keys = {
    **_COMMON,
    "max.block.ms": ("timeout", _seconds(1)),
    "acks": ("acks", one_of({"0": 0, "1": 1, "all": "all", "-1": "all"})),
    "enable.idempotence": ("idempotent", boolean),
    "compression.type": (
        "compression",
        one_of({codec: codec for codec in ("none", "gzip", "snappy", "lz4", "zstd")}),
    ),
    "linger.ms": ("linger", _seconds(0)),
    # 0 turns batching off, and so does 1: the first record of a batch always fits.
    "batch.size": ("batch_size", lambda text: whole_number(0)(text) or 1),
    "buffer.memory": ("buffer_size", whole_number(1)),
    "delivery.timeout.ms": ("delivery_timeout", _seconds(1)),
    "partitioner.class": (
        "partitioner",
        java_class({"DefaultPartitioner": "sticky", "RoundRobinPartitioner": "round-robin"}),
    ),
}

CONSUMER: Keys = {
    **ADMIN,
    "group.id": ("group", _name),
    "group.instance.id": ("instance_id", _name),
    "auto.offset.reset": (
        "offset_reset",
        one_of({"earliest": "earliest", "latest": "latest", "none": "error"}),
    ),
    "isolation.level": (
        "read_committed",
        one_of({"read_uncommitted": False, "read_committed": True}),
    ),
    "enable.auto.commit": ("auto_commit", boolean),
    "auto.commit.interval.ms": ("auto_commit_interval", _seconds(1)),
    "partition.assignment.strategy": ("assignors", _assignors),
    "session.timeout.ms": ("session_timeout", _seconds(1)),
    "max.poll.interval.ms": ("max_poll_interval", _seconds(1)),
    "allow.auto.create.topics": ("auto_create_topics", boolean),
    "fetch.max.bytes": ("fetch_size", whole_number(1)),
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


def client_arguments(entries: Mapping[str, Entry], keys: Keys) -> dict[str, Any]:
    """Other keys get a warning, unless going on without them would break a promise."""
    from kafkalite.net.security_settings import is_security_setting

    security = _security({key: e for key, e in entries.items() if is_security_setting(key)})
    entries = {key: entry for key, entry in entries.items() if not is_security_setting(key)}
    if entry := entries.get("transactional.id"):
        raise entry.error("is not supported: this command uses no transactions. Remove it.")
    values = read_all(entries, {key: kind for key, (_, kind) in keys.items()})
    return {name: values[key] for key, (name, _) in keys.items() if key in values} | security


def _security(entries: Mapping[str, Entry]) -> dict[str, Any]:
    values = {key: entry.value for key, entry in entries.items()}
    if all((k, v.strip().upper()) == ("security.protocol", "PLAINTEXT") for k, v in values.items()):
        return {}
    from kafkalite.client import Security
    from kafkalite.net.security_settings import BadSetting, is_secret

    try:
        security = Security.from_properties(values)
    except BadSetting as error:
        entry = entries.get(error.name) or entries["security.protocol"]  # which calls for it
        raise click.ClickException(f"{entry.origin}: {error}") from None
    for key, entry in entries.items():
        if is_secret(key) and entry.origin.startswith("--"):
            warn(f"Every user of this machine can see {key} on a command line. Put it in a file.")
    return {"security": security}
