"""Readers of a setting's text."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")

# Reads a value, or raises a ValueError that completes "KEY must be ...".
Kind = Callable[[str], T]


def one_of(choices: Mapping[str, T]) -> Kind[T]:
    def read(text: str) -> T:
        try:
            return choices[text.strip().lower()]
        except KeyError:
            raise ValueError(f"one of {', '.join(choices)}") from None

    return read


def java_class(choices: Mapping[str, T]) -> Kind[T]:
    """Classes go by their last names, since packages have moved between releases of Kafka."""

    def read(text: str) -> T:
        try:
            return choices[text.strip().rpartition(".")[2]]
        except KeyError:
            raise ValueError(f"one of the built-in {', '.join(choices)}") from None

    return read


def whole_number(least: int) -> Kind[int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"\+?[0-9]{1,19}", text.strip()) or int(text) < least:
            raise ValueError(f"a whole number from {least} up")
        return int(text)

    return read


boolean = one_of({"true": True, "false": False})
