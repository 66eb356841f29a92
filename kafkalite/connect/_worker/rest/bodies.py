"""The bodies of requests. No message quotes a value, since it may be a password."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from kafkalite.connect._context import Position
from kafkalite.connect._worker.config_state import Config, Target
from kafkalite.web.errors import HttpError

T = TypeVar("T")
Offsets = Sequence[tuple[Position | None, Position | None]]  # each after its partition

MAX_CONFIG_BYTES = 256 * 1024  # so that a task's record, which repeats it, fits in a topic
_TARGETS: dict[str, Target] = {"RUNNING": "STARTED", "PAUSED": "PAUSED", "STOPPED": "STOPPED"}


class _Creation(msgspec.Struct):
    config: dict[str, msgspec.Raw] | None = None
    name: str | None = None
    initial_state: str | None = None


class _Offset(msgspec.Struct):
    partition: dict[str, Any] | None = None
    offset: dict[str, Any] | None = None


class _Offsets(msgspec.Struct):
    offsets: list[_Offset] | None = None


def _decode(body: bytes, kind: type[T]) -> T:
    if not body.strip():
        raise HttpError("The request needs a body, in JSON.")
    return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=kind)


def _texts(values: dict[str, msgspec.Raw]) -> dict[str, str | None]:
    """Numbers and booleans count as the text that they are written with, as in Java."""
    if sum(len(key) + len(raw) for key, raw in values.items()) > MAX_CONFIG_BYTES:
        raise HttpError(f"A configuration may have {MAX_CONFIG_BYTES >> 10} KiB at most.")
    texts: dict[str, str | None] = {}
    for key, raw in values.items():
        written = bytes(raw).decode()
        if written.startswith(("{", "[")):
            hint = "Send the settings alone, with no name or config around them."
            raise HttpError(
                f"{key} must be text. " + (hint if key == "config" else 'Write a list as "a,b".')
            )
        texts[key] = msgspec.json.decode(raw) if written.startswith(('"', "null")) else written
    return texts


def _without_nulls(values: dict[str, msgspec.Raw]) -> Config:
    return {key: text for key, text in _texts(values).items() if text is not None}


def patch(body: bytes) -> dict[str, str | None]:
    return _texts(_decode(body, dict[str, msgspec.Raw]))


def config(body: bytes) -> Config:
    return _without_nulls(_decode(body, dict[str, msgspec.Raw]))


def creation(body: bytes) -> tuple[str, Config, str | None]:
    given = _decode(body, _Creation)
    if given.config is None:
        raise HttpError('The body must be {"name": ..., "config": {...}}.')
    return (given.name or "").strip(), _without_nulls(given.config), given.initial_state


def target(initial_state: str) -> Target:
    if initial_state.upper() not in _TARGETS:
        raise HttpError(f"initial_state must be one of {', '.join(_TARGETS)}.")
    return _TARGETS[initial_state.upper()]


def offsets(body: bytes) -> Offsets:
    if not (given := _decode(body, _Offsets).offsets):
        raise HttpError("Partitions / offsets need to be provided for an alter offsets request")
    return [(each.partition, each.offset) for each in given]
