"""KEY=VALUE settings from flags and files. Each remembers its origin, for the error message."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import click

from kafkalite_cli.shared.command import warn

T = TypeVar("T")

# Reads a value, or raises a ValueError that completes "KEY must be ...".
Kind = Callable[[str], T]


class Entry(NamedTuple):
    key: str
    value: str
    origin: str

    def read(self, kind: Kind[T]) -> T:
        try:
            return kind(self.value)
        except ValueError as allowed:
            raise self.error(f"must be {allowed}, not {self.value!r}.") from None

    def error(self, problem: str) -> click.ClickException:
        return click.ClickException(f"{self.origin}: {self.key} {problem}")

    def warn_unused(self, known: Iterable[str]) -> None:
        from difflib import get_close_matches

        nearest = get_close_matches(self.key, list(known), n=1, cutoff=0.85)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        warn(f"{self.origin}: {self.key} has no effect on this command.{hint}")


def from_file(path: Path | None, *, trim: bool = True) -> dict[str, Entry]:
    if path is None:
        return {}
    from kafkalite.system.properties import read_properties

    return {
        key: Entry(key, found.value, f"{path}, line {found.line}")
        for key, found in read_properties(path, trim=trim).items()
    }


def from_layout_file(path: Path | None) -> dict[str, Entry]:
    """A file of --property keys. Values keep their blanks, but for those that follow the `=`."""
    entries = from_file(path, trim=False)
    for key, entry in entries.items():
        if key.endswith(("separator", "delimiter")) and not entry.value:
            raise entry.error(r"is empty. In a file, write \t for a tab and \u0020 for a blank.")
    return entries


def read_text(path: Path) -> str:
    return as_text(path.read_bytes(), str(path))


def as_text(data: bytes, name: str) -> str:
    """The file may hold a password or a group's name, so no byte of it may be replaced."""
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode("utf-8-sig")):
            return text
    raise click.ClickException(
        f"{name} is not text in UTF-8. If it is in UTF-16 or another encoding, save it as UTF-8."
    )


def from_flag(flag: str, pairs: Iterable[str]) -> dict[str, Entry]:
    """Values keep their blanks, since a separator may be one."""
    entries = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (equals and key.strip()):
            raise click.UsageError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        entries[key.strip()] = Entry(key.strip(), value, flag)
    return entries


def read_all(entries: Mapping[str, Entry], kinds: Mapping[str, Kind[T]]) -> dict[str, T]:
    """Read the keys that `kinds` has, and warn of the others."""
    values = {key: entry.read(kinds[key]) for key, entry in entries.items() if key in kinds}
    for key, entry in entries.items():
        if key not in kinds:
            entry.warn_unused(kinds)
    return values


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


def raw_bytes(text: str) -> bytes:
    """UTF-8 in any locale. Bytes of a command line that were not text come back as they were."""
    return text.encode(errors="surrogateescape")


boolean = one_of({"true": True, "false": False})
