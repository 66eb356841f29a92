"""Checks of the arguments that users pass, so that a mistake fails where it was made."""

import math
import re
from collections.abc import Collection, Iterable, Mapping

from kafkalite.client._model import TopicPartition
from kafkalite.net.network import Address

_SCHEME = re.compile(r"^(SASL_)?(PLAINTEXT|SSL)://")  # which says nothing: `security` does
_URL = re.compile(r"\s*(?!(?:SASL_)?(?:PLAINTEXT|SSL)://)([\w+]+://)")
# confluent-kafka's commonest settings, and the arguments that take their place.
_ARGUMENTS = {
    "acks": "acks=",
    "auto.offset.reset": "offset_reset=",
    "batch.size": "batch_size=",
    "client.id": "client_id=",
    "compression.type": "compression=",
    "delivery.timeout.ms": "delivery_timeout= (in seconds)",
    "enable.auto.commit": "auto_commit=",
    "enable.idempotence": "idempotent=",
    "group.id": "group=",
    "group.instance.id": "instance_id=",
    "isolation.level": "read_committed=",
    "linger.ms": "linger= (in seconds)",
    "max.poll.interval.ms": "max_poll_interval= (in seconds)",
    "security.protocol": "security=Security(...)",
    "session.timeout.ms": "session_timeout= (in seconds)",
    "transactional.id": "transactional_id=",
}


def parse_bootstrap(bootstrap: str | Iterable[str]) -> list[Address]:
    if isinstance(bootstrap, Mapping):  # Its values are left out, since one may be a password.
        hints = [f"; {key} is {_ARGUMENTS[key]}" for key in bootstrap if key in _ARGUMENTS]
        raise TypeError(
            "this client takes no dict of settings: pass the value of bootstrap.servers first, "
            f"and the rest as keyword arguments{''.join(hints)}"
        )
    entries = bootstrap.split(",") if isinstance(bootstrap, str) else names(bootstrap)
    if url := next(filter(None, map(_URL.match, entries)), None):
        raise ValueError(
            f"Kafka does not speak HTTP, and a broker's address is no URL. Leave out {url[1]}, "
            "and give host:port, such as localhost:9092"
        )
    addresses = [
        Address.parse(_SCHEME.sub("", entry.strip())) for entry in entries if entry.strip()
    ]
    if not addresses:
        raise ValueError("the bootstrap address is empty; give one such as localhost:9092")
    return [Address(host or "localhost", port) for host, port in addresses]


def names(one_or_many: str | Iterable[str]) -> list[str]:
    """A string is iterable too, and would otherwise be taken for a list of letters."""
    listed = [one_or_many] if isinstance(one_or_many, str | bytes) else list(one_or_many)
    for name in listed:
        require_text("a name", name)
    return list(dict.fromkeys(listed))


def as_partition(partition: object) -> TopicPartition:
    match partition:
        case (str() as topic, int() as index):
            require_text("a topic", topic)
            require_int("a partition", index, -(2**31), 2**31 - 1)
            return TopicPartition(topic, index)
    raise TypeError(f"expected a TopicPartition of a str and an int, not {partition!r}")


def as_partitions(partitions: Iterable[TopicPartition]) -> list[TopicPartition]:
    if isinstance(partitions, str | TopicPartition):
        raise TypeError(f"expected a list of TopicPartition, not {partitions!r}")
    return [as_partition(partition) for partition in partitions]


def as_offsets(offsets: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
    require_type(Mapping, offsets=offsets)
    for offset in offsets.values():
        require_int("an offset", offset)
    return {as_partition(partition): offset for partition, offset in offsets.items()}


def as_configs(configs: Mapping[str, str | float | None]) -> dict[str, str | None]:
    """Kafka carries every value as text, and spells its booleans in lower case."""
    require_type(Mapping, configs=configs)
    texts = {}
    for name, value in configs.items():
        require_text("a setting's name", name)
        if not isinstance(value, str | int | float | None):
            raise TypeError(f"{name} must be a str, a number or a bool, not {value!r}")
        texts[name] = str(value).lower() if isinstance(value, int | float) else value
    return texts


def require_type(kind: type, *, or_none: bool = False, **options: object) -> None:
    for name, value in options.items():
        if not (isinstance(value, kind) or (or_none and value is None)):
            raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")


def require_text(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {value!r}")
    if len(value.encode()) >= 2**15:
        raise ValueError(f"{name} must fit in 32767 bytes")


def require_int(name: str, value: object, least: int = 0, most: int = 2**63 - 1) -> None:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {value!r}")
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise ValueError(f"{name} must be {bound}, not {value}")


def require_seconds(name: str, value: object) -> None:
    if not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number of seconds, not {value!r}")


def as_timeout(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    require_seconds("timeout", timeout)
    if not timeout >= 0:
        raise ValueError(f"timeout must be at least 0, not {timeout!r}")
    return timeout


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if isinstance(value, bool) or value not in list(choices):  # True would pass for 1
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def require_positive(**options: float) -> None:
    for name, value in options.items():
        require_seconds(name, value)
        if not value > 0:
            raise ValueError(f"{name} must be above 0, not {value!r}")


def milliseconds(seconds: float) -> int:
    """A duration as requests carry it, in an int32."""
    return int(min(seconds * 1000, 2**31 - 1))
