"""KEY=VALUE settings from flags and files. Each remembers its origin, for the error message."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import click

from kafkalite.system.setting_kinds import Kind as Kind
from kafkalite.system.setting_kinds import boolean as boolean
from kafkalite.system.setting_kinds import java_class as java_class
from kafkalite.system.setting_kinds import one_of as one_of
from kafkalite.system.setting_kinds import whole_number as whole_number
from kafkalite_cli.shared.command import warn

T = TypeVar("T")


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


def raw_bytes(text: str) -> bytes:
    """UTF-8 in any locale. Bytes of a command line that were not text come back as they were."""
    return text.encode(errors="surrogateescape")
