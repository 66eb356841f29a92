"""Carries a failure from inside an expression to the step that knows the record's position."""

from threading import get_ident
from typing import Any

from kafkalite.streams import Fallback


class Faults(dict[int, Exception]):
    """The first failure in the step that each thread is running. It is nearly always empty."""

    def note(self, error: Exception) -> None:
        self.setdefault(get_ident(), error)

    def settle(self, result: Any) -> Any:
        """Have the failure logged, and the result, with its NULLs, used all the same."""
        if (error := self.pop(get_ident(), None)) is None:
            return result
        raise Fallback(result, error)
