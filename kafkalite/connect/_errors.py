"""What connectors and the runtime raise. Every message is fit to show to a user."""

from collections.abc import Iterable
from typing import NamedTuple


class ConnectError(Exception):
    """The base of the family."""


class Outage(ConnectError):
    """Another system cannot be reached, or cannot work now. No record is to blame."""


class BadRecord(ConnectError):
    """A record cannot be converted, transformed or written, and the settings tolerate none."""


class Fenced(ConnectError):
    """Another task has taken this one's place, so nothing more of its work counts."""


class Problem(NamedTuple):
    """What is wrong with one setting. A warning is shown, and the connector is still made."""

    key: str
    message: str
    is_warning: bool = False

    def __str__(self) -> str:
        return f"{self.key}: {self.message}"


class ConfigError(ConnectError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class TaskStopped(BaseException):
    """Ends a wait when the task is to stop. `except Exception` lets it through."""
