"""Faults on requests, as a test asks for them and follows them."""

import itertools
from collections.abc import Callable, Iterable
from types import NoneType
from typing import Literal, Self

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.metadata.validation import nearest_name
from kafkalite.protocol.errors import ErrorCode
from kafkalite.testing._faults import FaultBoard, Rule
from kafkalite.testing._metadata import TIMEOUT_S, wait

_ids = itertools.count()


class Fault:
    """A fault on requests. As a context manager, it is cancelled when the block ends."""

    def __init__(self, rule: Rule, board: FaultBoard, cancel: Callable[[], None]) -> None:
        self._rule = rule
        self._board = board
        self._cancel = cancel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.cancel()

    @property
    def hits(self) -> int:
        """How many requests it has affected so far."""
        return self._board.hits(self._rule)

    def wait(self, *, timeout: float = TIMEOUT_S) -> None:
        """Return when it has affected `times` requests, or one if `times` is None."""
        goal = self._rule.times or 1
        wait(
            lambda: f"it had struck {self.hits} of {goal} times" if self.hits < goal else None,
            timeout,
        )

    def cancel(self) -> None:
        """Let later requests through. One that is already held waits out its delay."""
        self._cancel()


def make_rule(
    action: Literal["fail", "delay", "drop"],
    api: str,
    times: int | None,
    topic: str | None,
    partition: int | None,
    broker_id: int | None,
    *,
    error: str | int = 0,
    seconds: float = 0,
) -> Rule:
    # Brokers decode rules strictly, so one of a wrong type would bring them all down.
    _check_type("api", api, "text", str)
    _check_type("topic", topic, "text or None", str, NoneType)
    _check_type("times", times, "an integer or None", int, NoneType)
    _check_type("partition", partition, "an integer or None", int, NoneType)
    _check_type("broker_id", broker_id, "an integer or None", int, NoneType)
    _check_type("error", error, "a name or a number", str, int)
    _check_type("seconds", seconds, "a number", int, float)
    keys = {handler.api.name: key for key, handler in HANDLERS.items()}
    if api not in keys:
        raise ValueError(f"The brokers serve no API named {api!r}.{_hint(api, keys)}")
    for name, value in ("topic", topic), ("partition", partition):
        if value is not None and name not in HANDLERS[keys[api]].selects_by:
            raise ValueError(f"{api} requests cannot be selected by {name}.")
    if times is not None and times < 1:
        raise ValueError("times must be 1 or more, or None for no limit.")
    if not 0 <= seconds <= 86_400:
        raise ValueError("seconds must be from 0 to a day.")
    code = _error_code(error) if action == "fail" else 0
    return Rule(next(_ids), action, keys[api], times, topic, partition, broker_id, code, seconds)


def _check_type(name: str, value: object, expected: str, *types: type) -> None:
    if isinstance(value, bool) or not isinstance(value, types):
        raise TypeError(f"{name} must be {expected}, not {value!r}.")


def _error_code(error: str | int) -> int:
    errors = {code.name: code.value for code in ErrorCode if code}
    if isinstance(error, str) and error in errors:
        return errors[error]
    if isinstance(error, int) and error in errors.values():
        return int(error)
    raise ValueError(f"Kafka has no error {error!r}.{_hint(str(error), errors)}")


def _hint(name: str, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    nearest = nearest_name(name, by_lower)
    return f" Did you mean {by_lower[nearest]}?" if nearest else ""
