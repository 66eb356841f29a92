"""The kinds of value that a setting can take, and how each is read from text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from typing import Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)

MAX_INT = 2**31 - 1
MAX_LONG = 2**63 - 1


class ConfigType(IntEnum):
    """As DescribeConfigs reports it."""

    BOOLEAN = 1
    STRING = 2
    INT = 3
    SHORT = 4
    LONG = 5
    DOUBLE = 6
    LIST = 7
    PASSWORD = 9


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    type: ConfigType
    allowed: str  # completes "it must be ..."
    parse: Callable[[str], T_co]  # raises ValueError

    def only(self, allowed: str, is_allowed: Callable[[T_co], object]) -> "Kind[T_co]":
        """A narrower kind, with only those of this one's values that pass the test."""

        def parse(text: str) -> T_co:
            if not is_allowed(value := self.parse(text)):
                raise ValueError
            return value

        return Kind(self.type, allowed, parse)

    def spell(self, text: str) -> str:
        """A valid value as Kafka would print it, however it was written."""
        match value := self.parse(text.strip()):
            case bool():
                return str(value).lower()
            case tuple() if self.type == ConfigType.LIST:
                return ",".join(value)
            case int():
                return str(value)
            case float():
                return _as_in_java(value)
        return text.strip()


def _as_in_java(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return str(value)
    text = f"{Decimal(str(value)).normalize():E}".replace("+", "")
    return text if "." in text else text.replace("E", ".0E")


def _whole_number(config_type: ConfigType, minimum: int, maximum: int) -> Kind[int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[+-]?[0-9]{1,19}", text) or not minimum <= int(text) <= maximum:
            raise ValueError
        return int(text)

    limit = "up" if maximum == MAX_LONG else f"to {maximum}"
    return Kind(config_type, f"a whole number from {minimum} {limit}", parse)


def integer(minimum: int, maximum: int = MAX_INT) -> Kind[int]:
    return _whole_number(ConfigType.INT, minimum, maximum)


def short(minimum: int) -> Kind[int]:
    return _whole_number(ConfigType.SHORT, minimum, 2**15 - 1)


def long(minimum: int) -> Kind[int]:
    return _whole_number(ConfigType.LONG, minimum, MAX_LONG)


def one_of(*choices: str) -> Kind[str]:
    return TEXT.only(f"one of {', '.join(choices)}", lambda text: text in choices)


def split_list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def some_of(*choices: str) -> Kind[tuple[str, ...]]:
    return LIST.only(f"a list of {' and '.join(choices)}, or one of them", set(choices).issuperset)


def _is_kafka_version(text: str) -> bool:
    return bool(re.fullmatch(r"(0\.(8|9|10|11)|[1-4])\.[0-9](-IV[0-9]|(\.[0-9]+)*)", text))


def _are_replicas(items: tuple[str, ...]) -> bool:
    return items == ("*",) or all(re.fullmatch("[0-9]+:[0-9]+", item) for item in items)


BOOLEAN = Kind(
    ConfigType.BOOLEAN, "true or false", lambda text: bool(("false", "true").index(text.lower()))
)
NUMBER = Kind(ConfigType.DOUBLE, "a number", float)
TEXT = Kind(ConfigType.STRING, "text", str)
SECRET = Kind(ConfigType.PASSWORD, "text", str)  # which is never described
LIST = Kind(ConfigType.LIST, "a list", split_list)
LIST_AS_TEXT = Kind(ConfigType.STRING, "a list", split_list)  # as Kafka declares its listeners
RATIO = NUMBER.only("a number from 0 to 1", lambda ratio: 0 <= ratio <= 1)
REPLICAS = LIST.only("*, or a list of partition:broker", _are_replicas)
GZIP_LEVEL = integer(-1, 9).only("-1, or a whole number from 1 to 9", lambda level: level != 0)
OFF = BOOLEAN.only("false", lambda is_on: not is_on)
KAFKA_VERSION = TEXT.only("a version of Kafka, such as 3.0 or 3.0-IV1", _is_kafka_version)
# Kafka also takes an assignor by the name of its class.
_ASSIGNOR_CLASSES = {
    f"org.apache.kafka.coordinator.group.assignor.{name.title()}Assignor": name
    for name in ("uniform", "range")
}
ASSIGNORS = Kind(
    ConfigType.LIST,
    "a list",
    lambda text: tuple(_ASSIGNOR_CLASSES.get(name, name) for name in split_list(text)),
).only("uniform, range or both", lambda names: {*_ASSIGNOR_CLASSES.values()} >= {*names} > set())
_POLICIES = "bidirectional", "upgrade", "downgrade", "disabled"
MIGRATION = Kind(ConfigType.STRING, "text", str.lower).only(
    f"one of {', '.join(_POLICIES)}", _POLICIES.__contains__
)
