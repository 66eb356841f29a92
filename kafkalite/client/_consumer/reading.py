"""One call of `Consumer.read`. It ends only when its ranges of offsets have been read whole."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeAlias, TypeVar

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._consumer.decoding import Decode, Decoder
from kafkalite.client._consumer.lookups import Lookups
from kafkalite.client._consumer.record import Batch, Record, TransactionState
from kafkalite.client._consumer.spans import Fetched, Span, SpanFetcher
from kafkalite.client._errors import BadRecordError, UnavailableError
from kafkalite.client._model import TopicPartition
from kafkalite.client._offsets import NAMED_TIMES, list_offsets
from kafkalite.client._options import as_partition, as_partitions, require_int, require_text
from kafkalite.client._serializers import LookupNeeded
from kafkalite.net.wakeup import Wakeup

T = TypeVar("T")

Bounds: TypeAlias = tuple[int | None, int | None]
Readable: TypeAlias = str | Iterable[TopicPartition] | Mapping[TopicPartition, Bounds]

_BATCH_RECORDS = 1000  # Stored batches are joined until there are this many.
_RETRY_INTERVAL = 0.05


@dataclass(frozen=True)
class ReadContext:
    """What a consumer lends to its readings."""

    cluster: Cluster
    nursery: trio.Nursery
    decoders: tuple[Decode | None, Decode | None]
    fetch_size: int
    read_committed: bool
    look_up: Callable[[LookupNeeded], Awaitable[None]]
    require_open: Callable[[], None]


class Reading:
    """Any thread may take from `ready`.

    A bad record waits there too. If `fill` raised it, a caller that is cancelled at that moment
    would pass over it unawares.
    """

    def __init__(self, context: ReadContext, what: Readable) -> None:
        self.ready: deque[Batch[Any, Any] | BadRecordError] = deque()
        self._context = context
        self._cluster = context.cluster
        self._wanted = _as_wanted(what)
        self._fetcher: SpanFetcher | None = None
        self._changed = Wakeup()
        self._lookups = Lookups(context.nursery, context.look_up, self._changed.set)
        self._is_filling = False

    async def fill(self) -> bool:
        """Wait until something is `ready`. Returns False once there are no more."""
        self._context.require_open()
        if self._is_filling:
            raise RuntimeError("another task is waiting for the next record of this read")
        self._is_filling = True
        try:
            await trio.lowlevel.checkpoint()
            self._fetcher = self._fetcher or await self._start()
            return await self._fill(self._fetcher)
        finally:
            self._is_filling = False

    async def _fill(self, fetcher: SpanFetcher) -> bool:
        deadline = trio.current_time() + self._cluster.timeout
        while not self.ready:
            self._context.require_open()
            self._lookups.raise_failure()
            fetcher.dispatch(self._context.nursery)
            if self._lookups.is_running:
                await self._changed.wait(trio.current_time() + _RETRY_INTERVAL)
                deadline = trio.current_time() + self._cluster.timeout
            elif fetcher.fetched:
                self._decode_next(fetcher)
            elif fetcher.failure:
                raise fetcher.failure.with_traceback(None)
            elif not fetcher.spans:
                return False
            elif trio.current_time() < deadline:
                await self._changed.wait(trio.current_time() + _RETRY_INTERVAL)
            else:
                raise self._incomplete(fetcher.spans)
        return True

    async def _start(self) -> SpanFetcher:
        cluster, context, wanted = self._cluster, self._context, self._wanted
        if isinstance(wanted, str):
            bounds = dict.fromkeys(await cluster.present_partitions(wanted), (None, None))
            wanted = dict[TopicPartition, Bounds](bounds)
        elif topics := sorted({topic for topic, _ in wanted}):
            await cluster.retry(lambda: cluster.look_up(topics, create=False))
            await cluster.require(wanted)
        ids = {topic: cluster.topics[topic].topic_id for topic, _ in wanted}
        # The last stable offset would leave out what was committed behind an open transaction.
        unbounded = [partition for partition, (_, stop) in wanted.items() if stop is None]
        ends = await list_offsets(cluster, unbounded, NAMED_TIMES["latest"], False)
        unbounded = [partition for partition, (start, _) in wanted.items() if start is None]
        starts = await list_offsets(cluster, unbounded, NAMED_TIMES["earliest"], False)
        spans = [
            Span(
                partition,
                ids[partition.topic],
                Decoder(partition, *context.decoders),
                starts.get(partition, start) or 0,
                ends.get(partition, stop) or 0,
            )
            for partition, (start, stop) in wanted.items()
        ]
        size, read_committed = context.fetch_size, context.read_committed
        return SpanFetcher(cluster, spans, size, read_committed, self._changed.set)

    def _decode_next(self, fetcher: SpanFetcher) -> None:
        fetched = fetcher.fetched[0]
        if not fetched.pieces:
            fetcher.drop_first()
            if fetched.damage:
                self.ready.append(_skippable(fetched.damage))
            return
        try:
            self.ready.append(_next_batch(fetched))
        except LookupNeeded as needed:
            self._lookups.start(needed, fetched.span.partition, fetched.offset)
        except BadRecordError as bad:
            fetched.offset = bad.next_offset
            self.ready.append(_skippable(bad))
        if not (fetched.pieces or fetched.damage):
            fetcher.drop_first()

    def _incomplete(self, spans: list[Span]) -> UnavailableError:
        span = spans[0]
        others = f" {len(spans) - 1} more partitions are unfinished." if len(spans) > 1 else ""
        return UnavailableError(
            f"Gave up after {self._cluster.timeout:g} s: offsets {span.offset} to {span.stop - 1} "
            f"of {span.partition} are unread. {span.obstacle}{others}"
        )


def _next_batch(fetched: Fetched) -> Batch[Any, Any]:
    """Raises only if the trouble is with its first record."""
    span, pieces = fetched.span, fetched.pieces
    records: list[Record[Any, Any]] = []
    state: TransactionState = "committed"
    while pieces and len(records) < _BATCH_RECORDS:
        header, batch, own_state = pieces[0]
        end = min(header.next_offset, span.stop)
        if own_state and fetched.offset < end:
            if records and own_state != state:
                break
            try:
                more, fetched.offset = span.decoder.decode(header, batch, fetched.offset, end)
            except Exception:
                if records:
                    break
                raise
            records += more
            state = own_state
            if fetched.offset < end:
                break
        fetched.offset = end
        pieces.popleft()
    stable, end = fetched.stable_offset, fetched.end_offset
    return Batch(span.partition, records, fetched.offset, stable, end, state)


def _skippable(bad: BadRecordError) -> BadRecordError:
    message = str(bad).rpartition(" Seek to ")[0]
    error = BadRecordError(message, bad.partition, bad.next_offset, bad.record)
    error.__cause__ = bad.__cause__
    return error


def _as_wanted(what: Readable) -> str | dict[TopicPartition, Bounds]:
    if isinstance(what, str):
        require_text("a topic", what)
        return what
    if not isinstance(what, Mapping):
        return dict.fromkeys(as_partitions(what), (None, None))
    for bounds in what.values():
        if not (isinstance(bounds, tuple | list) and len(bounds) == 2):
            raise TypeError(f"expected a pair of offsets, start and stop, not {bounds!r}")
        for offset in bounds:
            if offset is not None:
                require_int("an offset", offset)
    return {as_partition(partition): (start, stop) for partition, (start, stop) in what.items()}


class ReadIterator(Generic[T]):
    """No generator, so that it can go on after an error or a cancellation, and needs no closing.

    `fill` is the reading's own, as the application's loop or thread must call it.
    """

    def __init__(
        self, reading: Reading, fill: Callable[[], Any], unpack: Callable[[Any], Iterable[T]]
    ) -> None:
        self._ready = reading.ready
        self._fill = fill
        self._unpack = unpack
        self._items: deque[T] = deque()

    def _has_item(self) -> bool:
        while self._ready and not self._items:
            if isinstance(batch := self._ready.popleft(), BadRecordError):
                raise batch
            self._items += self._unpack(batch)
        return bool(self._items)


class AsyncReadIterator(ReadIterator[T]):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        while not (self._items or self._has_item()):
            if not await self._fill():
                raise StopAsyncIteration
        return self._items.popleft()


class BlockingReadIterator(ReadIterator[T]):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        while not (self._items or self._has_item()):
            if not self._fill():
                raise StopIteration
        return self._items.popleft()


def as_records(batch: Batch[Any, Any]) -> list[Record[Any, Any]]:
    return batch.records


def as_batches(batch: Batch[Any, Any]) -> list[Batch[Any, Any]]:
    return [batch]
