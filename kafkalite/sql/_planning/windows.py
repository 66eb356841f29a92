"""The WINDOW clause."""

from datetime import timedelta
from typing import Any, NamedTuple

from kafkalite.sql._catalogue.sources import KeyWindow
from kafkalite.sql._errors import SqlError
from kafkalite.sql._syntax.statements import Window
from kafkalite.streams import Hopping, Session, Tumbling

MAX_WINDOWS_PER_ROW = 10_000
_DAY_MS = 86_400_000


class Windowing(NamedTuple):
    key: KeyWindow
    options: dict[str, Any]
    """For `windowed_by`."""
    shape: str
    """What must stay as it is for stored windows to keep their meaning."""
    text: str


def usual_grace_ms(size_ms: int) -> int:
    """With no GRACE PERIOD, a window takes rows until a day after its start."""
    return max(_DAY_MS - size_ms, 0)


def plan_window(window: Window, is_final: bool) -> Windowing:
    _check(window)
    grace_ms = window.grace_ms
    if grace_ms is None:
        grace_ms = 0 if is_final else usual_grace_ms(window.size_ms)
        if window.retention_ms is not None:
            grace_ms = min(grace_ms, max(window.retention_ms - window.size_ms, 0))
    open_ms = window.size_ms + grace_ms
    retention_ms = max(open_ms, _DAY_MS) if window.retention_ms is None else window.retention_ms
    if retention_ms < open_ms:
        raise SqlError("RETENTION must be at least the size plus the grace period.", window.at)

    lengths = [timedelta(milliseconds=ms) for ms in (window.size_ms, window.advance_ms) if ms]
    kind: Any = {"TUMBLING": Tumbling, "HOPPING": Hopping, "SESSION": Session}[window.kind]
    options = {
        "window": kind(*lengths, grace=timedelta(milliseconds=grace_ms)),
        "emit": "final" if is_final else "updates",
        "retention": timedelta(milliseconds=retention_ms),
    }
    if window.kind == "SESSION":
        key, shape = KeyWindow("SESSION", None), f"sessions with gaps of {window.size_ms} ms"
    else:
        key = KeyWindow(window.kind, window.size_ms)
        shape = f"{window.kind.lower()} windows of {window.size_ms} ms"
    shape += f" every {window.advance_ms} ms" if window.advance_ms else ""
    shape += ", final results only" if is_final else ""
    text = f"{shape}, with {grace_ms} ms of grace, kept for {retention_ms} ms"
    return Windowing(key, options, shape, text)


def _check(window: Window) -> None:
    if not window.size_ms:
        raise SqlError("A window's size must be above zero.", window.at)
    if window.kind != "HOPPING":
        if window.advance_ms is not None:
            raise SqlError("Only a HOPPING window takes ADVANCE BY.", window.at)
    elif not window.advance_ms or window.advance_ms > window.size_ms:
        message = "A HOPPING window needs an ADVANCE BY that is above zero and at most its size."
        raise SqlError(message, window.at)
    elif window.size_ms > window.advance_ms * MAX_WINDOWS_PER_ROW:
        message = f"A row may be in {MAX_WINDOWS_PER_ROW:,} windows at most. Raise ADVANCE BY."
        raise SqlError(message, window.at)
