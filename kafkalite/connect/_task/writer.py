"""The thread that sends a source's batches and commits their offsets, while the next are read.

Under exactly once, offsets go in the transaction of their records. Otherwise they are stored once
every record before them is acknowledged.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from kafkalite.client.blocking import Producer
from kafkalite.connect._context import Position
from kafkalite.connect._errors import TaskStopped
from kafkalite.connect._task.offsets import Changes, Offsets
from kafkalite.connect._task.pipeline import RawHeaders

# What may wait for the thread. One batch always may.
_MAX_BYTES, _MAX_RECORDS, _MAX_BATCHES = 2 * 1024 * 1024, 20_000, 1000
_LOOK = 0.1  # seconds between looks at whether the task is abandoned


class Run(NamedTuple):
    """Records for one call of `send_many`."""

    topic: str
    partition: int | None
    keys: list[bytes | None]
    values: list[bytes | None]
    headers: list[RawHeaders] | None
    timestamps: list[int | None] | None


@dataclass
class Parcel:
    """A batch that is ready to send."""

    runs: list[Run] = field(default_factory=list)
    count: int = 0
    size: int = 0
    changes: Changes = field(default_factory=dict)
    offsets: dict[str, tuple[Position, Position]] = field(default_factory=dict)  # by identity
    ends_transaction: bool = True
    is_urgent: bool = False  # Somebody waits for its commit.


class Timing(NamedTuple):
    """When to commit: after so many seconds in all, or so many with nothing more to send."""

    longest: float
    quiet: float = math.inf
    follows_connector: bool = False


class _Abort(Exception):
    pass


class Writer:
    """`on_change` is called after a commit, and when the thread ends."""

    def __init__(
        self,
        producer: Producer,
        offset_producer: Producer,
        offsets: Offsets,
        timing: Timing,
        *,
        is_abandoned: Callable[[], bool],
        on_change: Callable[[], None],
    ) -> None:
        self.error: Exception | None = None
        self.commits: deque[Parcel] = deque()  # for the task's thread to take
        self._producer = producer
        self._offset_producer = offset_producer
        self._is_transactional = producer is offset_producer
        self._offsets = offsets
        self._timing = timing
        self._is_abandoned = is_abandoned
        self._on_change = on_change
        self._changed = threading.Condition()
        self._waiting: deque[Parcel] = deque()
        self._bytes = self._records = 0
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, name="connect-writer", daemon=True)
        self._thread.start()

    def put(self, parcel: Parcel) -> None:
        """Waits for room. Raises what has ended the thread."""
        with self._changed:
            while not self._changed.wait_for(lambda: self.error or not self._is_full(), _LOOK):
                if self._is_abandoned():
                    raise TaskStopped
            if self.error:
                raise self.error
            self._waiting.append(parcel)
            self._bytes += parcel.size
            self._records += parcel.count
            self._changed.notify_all()

    def _is_full(self) -> bool:
        is_heavy = self._bytes >= _MAX_BYTES or self._records >= _MAX_RECORDS
        return is_heavy or len(self._waiting) >= _MAX_BATCHES

    def finish(self) -> None:
        """Returns once all is committed or aborted, `error` is set, or the task is abandoned.

        A task that is cut off from Kafka must let go of the other system, for its successor.
        """
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        while self._thread.is_alive() and not self._is_abandoned():
            self._thread.join(_LOOK)

    def close(self) -> None:
        self.finish()
        self._thread.join()

    def _take(self, seconds: float) -> Parcel | None:
        with self._changed:
            timeout = None if seconds == math.inf else seconds
            self._changed.wait_for(lambda: self._waiting or self._is_closing, timeout)
            if self._is_abandoned():
                raise _Abort
            if not self._waiting:
                return None
            parcel = self._waiting.popleft()
            self._bytes -= parcel.size
            self._records -= parcel.count
            self._changed.notify_all()
            return parcel

    def _run(self) -> None:
        try:
            while parcel := self._take(math.inf):
                with self._producer.transaction() if self._is_transactional else nullcontext():
                    sent = self._send_from(parcel)
                    self._store(sent.changes)
                self.commits.append(sent)
                self._on_change()
        except Exception as error:
            with self._changed:
                self.error = error
                self._changed.notify_all()
            self._on_change()

    @property
    def has_aborted(self) -> bool:
        """As it was meant to, which is no failure."""
        return isinstance(self.error, _Abort)

    def _send_from(self, first: Parcel) -> Parcel:
        """Send until it is time to commit, and return the sum of it."""
        timing, sent = self._timing, Parcel()
        deadline = time.monotonic() + timing.longest
        parcel: Parcel | None = first
        while parcel:
            for topic, partition, keys, values, headers, timestamps in parcel.runs:
                self._producer.send_many(
                    topic,
                    values,
                    keys=keys,
                    headers=headers,
                    partition=partition,
                    timestamps=timestamps,
                )
            sent.count += parcel.count
            sent.changes |= parcel.changes
            sent.offsets |= parcel.offsets
            sent.is_urgent = parcel.is_urgent
            left = deadline - time.monotonic()
            is_asked = timing.follows_connector and parcel.ends_transaction
            if left <= 0 or is_asked or parcel.is_urgent:
                return sent
            parcel = self._take(min(left, timing.quiet))
        if timing.follows_connector:  # It is closing in the middle of the connector's transaction.
            raise _Abort
        return sent

    def _store(self, changes: Changes) -> None:
        if not self._is_transactional:
            self._producer.flush()
        if self._is_abandoned():
            raise _Abort
        if changes:
            self._offsets.send(self._offset_producer, changes)
            if not self._is_transactional:
                self._offset_producer.flush()
