"""The Java client's settings that both the commands and Connect take, as our client's arguments."""

from collections.abc import Mapping
from typing import Any

from kafkalite.system.setting_kinds import Kind, boolean, java_class, one_of, whole_number

# Each key's argument, and how to read its value. Where two keys share an argument, the later wins.
Keys = Mapping[str, tuple[str, Kind[Any]]]

_ASSIGNORS = {
    "RangeAssignor": "range",
    "RoundRobinAssignor": "round-robin",
    "CooperativeStickyAssignor": "cooperative-sticky",
}


def seconds(least_ms: int) -> Kind[float]:
    """Java takes 0 for any of them, where the client may need a moment."""
    return lambda text: max(whole_number(0)(text), least_ms) / 1000


def _size(text: str) -> int:
    """0 asks for one record at a time, and so does 1: the first always fits."""
    return whole_number(0)(text) or 1


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("a name")
    return text.strip()


def assignors(text: str) -> list[str]:
    named = [java_class(_ASSIGNORS)(part) for part in text.split(",") if part.strip()]
    return named or ["range", "round-robin"]


COMMON: Keys = {
    "client.id": ("client_id", str.strip),
    "request.timeout.ms": ("timeout", seconds(1)),
}

PRODUCER: Keys = {
    **COMMON,
    "acks": ("acks", one_of({"0": 0, "1": 1, "all": "all", "-1": "all"})),
    "enable.idempotence": ("idempotent", boolean),
    "compression.type": (
        "compression",
        one_of({codec: codec for codec in ("none", "gzip", "snappy", "lz4", "zstd")}),
    ),
    "linger.ms": ("linger", seconds(0)),
    "batch.size": ("batch_size", _size),
    "buffer.memory": ("buffer_size", whole_number(1)),
    "delivery.timeout.ms": ("delivery_timeout", seconds(1)),
}

CONSUMER: Keys = {
    **COMMON,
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
    "partition.assignment.strategy": ("assignors", assignors),
    "session.timeout.ms": ("session_timeout", seconds(1)),
    "max.poll.interval.ms": ("max_poll_interval", seconds(1)),
    "allow.auto.create.topics": ("auto_create_topics", boolean),
    "fetch.max.bytes": ("fetch_size", _size),
}
