"""Sends what tasks have made and commits it with their offsets, while they go on processing.

A transaction begins only when all its records are in hand. So it is open for a few round trips,
however slow a step or long a restore.
"""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import trio

from kafkalite.client import BrokerError, KafkaError, Producer, TopicPartition
from kafkalite.net.wakeup import Wakeup
from kafkalite.streams._runtime import matches
from kafkalite.streams._runtime.context import Context
from kafkalite.streams._runtime.placement import FirstRecords
from kafkalite.streams._runtime.retries import logger, persist
from kafkalite.streams._runtime.sending import send_outputs
from kafkalite.streams._task import Output

_BATCH_SIZE = 256 * 1024
_OVERLAP = 0.3  # After this long a commit has the loop to itself, so that it cannot time out.
_CAREFUL_COMMITS = 5  # with no overlap, after one has failed
_OUTCAST = ("PRODUCER_FENCED", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", "REBALANCE_IN_PROGRESS")

Offsets = Mapping[TopicPartition, int]


class Piece(NamedTuple):
    """One task's part of a commit."""

    outputs: list[Output]
    offsets: Offsets
    on_commit: Callable[[Offsets], None]  # is told where the partitions that it named now end


def transactional_id(app_id: str, worker_id: str) -> str:
    return f"{app_id}-{worker_id}"


class Committer:
    def __init__(self, context: Context) -> None:
        # Until this is cleared, every task is ahead of what may have been committed.
        self.has_failed = False
        self.began_at = -math.inf
        self._context = context
        self._first_records = FirstRecords(context.admin, context.topology)
        self._queue: list[Piece] | None = None
        self._submitted = Wakeup()
        self._idle = trio.Event()
        self._idle.set()
        self._in_flight: trio.CancelScope | None = None
        self._careful, self._careful_until = 0, -math.inf

    @property
    def is_idle(self) -> bool:
        return self._idle.is_set()

    @property
    def needs_the_loop(self) -> bool:
        now = trio.current_time()
        is_careful = self._careful > 0 or now < self._careful_until
        return not self.is_idle and (is_careful or now > self.began_at + _OVERLAP)

    def note_work(self, seconds: float) -> None:
        """A slow step may well come again, as the same record does after a failed commit."""
        if seconds > _OVERLAP:
            self._careful_until = max(self._careful_until, trio.current_time() + 10 * seconds)

    def submit(self, pieces: list[Piece]) -> None:
        assert self.is_idle
        self._queue, self._idle, self.began_at = pieces, trio.Event(), trio.current_time()
        self._submitted.set()

    async def wait_until_idle(self) -> None:
        await self._idle.wait()

    def cancel(self) -> None:
        """Stop waiting for a commit, which may or may not succeed."""
        if self._in_flight:
            self._in_flight.cancel()
        elif self._queue is not None:
            self._end(has_failed=True)

    async def run(self) -> None:
        while True:
            await persist(self._serve)

    async def _serve(self) -> None:
        """Until a commit fails. The next producer then ends whatever this one left open."""
        async with contextlib.AsyncExitStack() as stack:
            producer = await stack.enter_async_context(self._make_producer())
            while await self._commit_next(producer):
                pass
            with contextlib.suppress(KafkaError):  # Its last records are not wanted.
                await stack.aclose()

    def _make_producer(self) -> Producer:
        context, options = self._context, self._context.options
        own_id = transactional_id(context.app_id, context.status.id)
        return Producer(
            context.admin,
            transactional_id=own_id if options.exactly_once else None,
            transaction_timeout=options.transaction_timeout,
            delivery_timeout=options.transaction_timeout,
            timeout=options.transaction_timeout,
            batch_size=_BATCH_SIZE,
            linger=0,
            auto_create_topics=False,
        )

    async def _commit_next(self, producer: Producer) -> bool:
        while (pieces := self._queue) is None:
            await self._submitted.wait()
        ends = None
        self._in_flight = scope = trio.CancelScope()
        with scope:
            try:
                ends = await self._commit(producer, pieces)
            except KafkaError as error:
                if not (
                    error.retriable or (isinstance(error, BrokerError) and error.code in _OUTCAST)
                ):
                    raise
                logger.warning("%s Going back to the last commit.", error)
        if scope.cancel_called:  # Its tasks have been discarded, even if it got through.
            ends = None
        if ends is not None:
            status = self._context.status
            status.commits += bool(pieces)
            status.commit_seconds += trio.current_time() - self.began_at
            for piece in pieces:
                status.written += sum(len(output.values) for output in piece.outputs)
                self._context.consumed.update(topic for topic, _ in piece.offsets)
                piece.on_commit(ends)
        self._end(has_failed=ends is None)
        return ends is not None

    def _end(self, *, has_failed: bool) -> None:
        self.has_failed |= has_failed
        self._context.status.aborts += has_failed
        self._careful = _CAREFUL_COMMITS if has_failed else self._careful - 1
        self._queue = self._in_flight = None
        self._idle.set()
        self._context.alarm.ring()

    async def _commit(self, producer: Producer, pieces: list[Piece]) -> Offsets:
        consumer = self._context.consumer
        offsets = {partition: at for piece in pieces for partition, at in piece.offsets.items()}
        outputs = [piece.outputs for piece in pieces]
        if pieces:
            await self._first_records.check()
            await matches.require_unchanged(self._context.admin, self._context.topology)
        if self._context.options.exactly_once:
            async with producer.transaction(consumer) as transaction:
                transaction.offsets = offsets
                lasts = await send_outputs(producer, outputs)
        else:
            lasts = await send_outputs(producer, outputs)
            await producer.flush()
            if offsets:
                await consumer.commit(offsets)
        return {partition: (await last.wait()).offset + 1 for partition, last in lasts.items()}
