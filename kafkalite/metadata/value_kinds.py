"""The kinds of value that a setting can take, and how each is read from text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    type: ConfigType
    allowed: str  # completes "it must be ..."
    parse: Callable[[str], T_co]  # raises ValueError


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
    return Kind(
        ConfigType.STRING, f"one of {', '.join(choices)}", lambda text: choices[choices.index(text)]
    )


def split_list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def some_of(*choices: str) -> Kind[tuple[str, ...]]:
    return Kind(
        ConfigType.LIST,
        f"a list of {' and '.join(choices)}, or one of them",
        lambda text: tuple(map(one_of(*choices).parse, split_list(text))),
    )


def _parse_ratio(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError
    return float(text)


BOOLEAN = Kind(
    ConfigType.BOOLEAN, "true or false", lambda text: bool(("false", "true").index(text.lower()))
)
RATIO = Kind(ConfigType.DOUBLE, "a number from 0 to 1", _parse_ratio)
TEXT = Kind(ConfigType.STRING, "text", str)
LIST = Kind(ConfigType.LIST, "a list", split_list)
