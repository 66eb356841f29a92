"""Endless supplies of values for the producer's perf test."""

import codecs
import itertools
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from kafkalite_cli.shared.entries import raw_bytes

MAX_SIZE = 2**28 - 1  # the most that `randbytes` makes at once

_TO_LETTERS = bytes(ord("A") + byte % 26 for byte in range(256))
_POOL_BYTES = 8 * 1024 * 1024  # several batches, so that no codec finds a repeat
_POOL_VALUES = 200_000


def random_letters(size: int, count: int) -> Iterator[bytes]:
    """Made beforehand and reused, since making a value costs about as much as sending it."""
    generator = random.Random(0)
    distinct = min(count, _POOL_VALUES, _POOL_BYTES // max(size, 1) + 1)
    pool = [generator.randbytes(size).translate(_TO_LETTERS) for _ in range(distinct)]
    return itertools.cycle(pool)


def counting() -> Iterator[bytes]:
    return (b"%d" % number for number in itertools.count())


def drawn_from(choices: Sequence[bytes]) -> Iterator[bytes]:
    return map(random.Random(0).choice, itertools.repeat(choices))


def read_choices(path: Path, delimiter: str | None) -> list[bytes]:
    if delimiter == "":
        raise click.UsageError("--payload-delimiter must not be empty.")
    try:
        pattern = re.compile(raw_bytes(delimiter or r"\r?\n"))
    except (re.error, OverflowError) as error:
        raise click.UsageError(
            f"--payload-delimiter is a regular expression, and {delimiter!r} is not: {error}."
        ) from None
    choices = pattern.split(path.read_bytes().removeprefix(codecs.BOM_UTF8))[:: pattern.groups + 1]
    while choices and not choices[-1]:
        choices.pop()
    if not choices:
        raise click.ClickException(f"{path} holds no payloads.")
    return choices
