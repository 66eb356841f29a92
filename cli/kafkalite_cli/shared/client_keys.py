"""The Java client's settings, as arguments of kafkalite's Admin, Producer and Consumer."""

from collections.abc import Mapping
from typing import Any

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
    entries = dict(entries)
    protocol = entries.pop("security.protocol", None)
    if protocol and protocol.value.strip().upper() != "PLAINTEXT":
        raise protocol.error(f"must be PLAINTEXT, not {protocol.value!r}: there is no TLS or SASL.")
    for key, entry in entries.items():
        if key.startswith(("ssl.", "sasl.", "security.")):
            raise entry.error("is not supported: there is no TLS or SASL. Remove it.")
        if key == "transactional.id":
            raise entry.error("is not supported: this command uses no transactions. Remove it.")
    values = read_all(entries, {key: kind for key, (_, kind) in keys.items()})
    return {argument: values[key] for key, (argument, _) in keys.items() if key in values}
