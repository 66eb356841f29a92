"""What a log is told by its topic, and what it shares with the broker's other logs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.health import Health
from kafkalite.broker.log.tail import TailCache

if TYPE_CHECKING:
    from kafkalite.broker.log.log import Log


@dataclass(frozen=True, slots=True)
class LogConfig:
    segment_bytes: int = 1024**3
    segment_ms: int = 7 * 24 * 3600 * 1000


@dataclass(frozen=True, slots=True)
class Storage:
    disk: Disk
    now_ms: Callable[[], int]
    health: Health
    tail_cache: TailCache = field(default_factory=TailCache)
    # The logs whose start offset has moved, until a checkpoint has made that durable.
    trimmed: dict["Log", None] = field(default_factory=dict)
    # The logs whose high watermark has moved since it was saved. The idle ones then cost nothing.
    moved: dict["Log", None] = field(default_factory=dict)
