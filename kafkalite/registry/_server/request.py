"""One request to the registry, apart from how it travelled."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec

from kafkalite.compacted import Change
from kafkalite.registry._model import MAX_ID, Code, RegistryError
from kafkalite.registry._server.state import Entry, State

T = TypeVar("T")


class Defaults(NamedTuple):
    """From the server's settings."""

    level: str = "BACKWARD"
    can_change_mode: bool = True


@dataclass
class Request:
    """A handler reads `state`, and adds to `changes` what must be stored before it is answered."""

    state: State
    defaults: Defaults
    path: Mapping[str, str]
    query: Mapping[str, str]
    body: bytes = b""
    changes: list[Change] = field(default_factory=list)

    @property
    def subject(self) -> str:
        return self.path["subject"].removeprefix(":.:")  # the name of the default context

    @property
    def scope(self) -> str | None:
        """The subject, or None if the request is about the whole registry."""
        return self.subject or None if "subject" in self.path else None

    def flag(self, name: str) -> bool:
        return self.query.get(name, "").lower() == "true"

    def read_body(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=kind)
        except msgspec.ValidationError as error:
            raise RegistryError(f"The request's body is wrong: {error}.", 422) from None
        except (ValueError, RecursionError) as error:
            message = f"The request's body is not JSON: {error}."
            raise RegistryError(message, Code.BAD_REQUEST) from None

    def page(self, items: list[T]) -> list[T]:
        offset, limit = (self.query.get(name, "-1") for name in ("offset", "limit"))
        if not re.fullmatch(r"-?[0-9]{1,10} -?[0-9]{1,10}", f"{offset} {limit}"):
            raise RegistryError("offset and limit must be whole numbers.", Code.BAD_REQUEST)
        return items[max(int(offset), 0) :][: int(limit) if int(limit) > 0 else None]

    def setting(self, name: str, default: Any = None) -> Any:
        """The subject's, or else the registry's."""
        configs = self.state.configs
        return (configs.get(None, {}) | configs.get(self.scope, {})).get(name, default)

    def level(self) -> str:
        return str(self.setting("compatibilityLevel", self.defaults.level))

    def mode(self) -> str:
        overall = self.state.modes.get(None, "READWRITE")
        return (
            overall if overall == "READONLY_OVERRIDE" else self.state.modes.get(self.scope, overall)
        )

    def require_writable(self) -> None:
        if self.mode().startswith("READONLY"):
            what = f"Subject {self.scope}" if self.scope else "The registry"
            raise RegistryError(f"{what} is in read-only mode.", Code.NOT_PERMITTED)

    def versions(self, deleted: bool) -> list[Entry]:
        if entries := self.state.versions(self.subject, deleted):
            return entries
        raise RegistryError(f"Subject '{self.subject}' not found.", Code.NO_SUBJECT)

    def version_number(self) -> int:
        """-1 is the latest."""
        text = self.path["version"]
        if text.lower() in ("latest", "-1"):
            return -1
        if re.fullmatch("[0-9]{1,10}", text) and 0 < int(text) <= MAX_ID:
            return int(text)
        message = f"'{text[:40]}' is not a version. Use a number from 1 to {MAX_ID}, or 'latest'."
        raise RegistryError(message, Code.INVALID_VERSION)

    def version(self, deleted: bool) -> Entry:
        number, entries = self.version_number(), self.versions(deleted)
        for entry in reversed(entries):
            if number in (-1, entry.version):
                return entry
        raise RegistryError(f"Version {number} not found.", Code.NO_VERSION)
