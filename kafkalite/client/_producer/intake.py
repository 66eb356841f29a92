"""What `send` does for every record: serialize it, choose its partition, and add it to a batch.

Nothing here waits or needs trio, so every form runs it on the caller's own thread. It may be
compiled, so what users pass is typed `Any`, to reach the checks that explain a mistake.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from kafkalite.client._cluster import Cluster
from kafkalite.client._producer.accumulator import Accumulator, NewRecord
from kafkalite.client._producer.deliveries import Deliveries
from kafkalite.client._producer.partition_queue import PartitionQueue
from kafkalite.client._producer.partitioner import partition_for_key
from kafkalite.client._producer.transactions import Transactions
from kafkalite.client._serializers import ContextSerializer, SerializerContext
from kafkalite.protocol.records import Header

Headers: TypeAlias = Sequence[tuple[str, bytes | None]] | Mapping[str, bytes | None]
# For each partition, its records and their places in the call.
_Shares: TypeAlias = dict[int, tuple[list[NewRecord], Sequence[int]]]


class Intake:
    def __init__(
        self,
        cluster: Cluster,
        accumulator: Accumulator,
        transactions: Transactions | None,
        key_serializer: Any,
        value_serializer: Any,
        *,
        is_sticky: bool,
    ) -> None:
        self.is_open = False
        self.yielded_at_ms = -1  # when an async `send` last gave other tasks a turn
        self._topics = cluster.topics
        self._cluster = cluster
        self._accumulator = accumulator
        self._transactions = transactions
        self._key_serializer = key_serializer
        self._value_serializer = value_serializer
        self._has_context = isinstance(key_serializer, ContextSerializer) or isinstance(
            value_serializer, ContextSerializer
        )
        self._is_sticky = is_sticky
        self._keyless_queues: dict[str, PartitionQueue] = {}
        self._last_headers: Any = ()  # which are checked, and cannot change

    def encode(
        self,
        topic: Any,
        value: Any,
        key: Any,
        headers: Any,
        timestamp: Any,
        now_ms: Any = None,
    ) -> NewRecord:
        """A serializer may raise `LookupNeeded`."""
        if timestamp is None:
            timestamp = int(time.time() * 1000) if now_ms is None else now_ms
        elif not _is_timestamp(timestamp):
            raise ValueError(f"timestamp must be whole milliseconds since 1970, not {timestamp!r}")
        if self._has_context:
            return self._encode_in_context(topic, value, key, headers, timestamp)
        if key is not None and (self._key_serializer is not None or type(key) is not bytes):
            key = _serialize(key, self._key_serializer, "key")
        if value is not None and (self._value_serializer is not None or type(value) is not bytes):
            value = _serialize(value, self._value_serializer, "value")
        return timestamp, key, value, self._checked_once(headers) if headers else ()

    def _checked_once(self, headers: Any) -> Any:
        """Records often share one tuple of headers, which is then checked and encoded once."""
        if headers is not self._last_headers:
            pairs = _checked(headers)
            if type(headers) is not tuple or set(map(type, headers)) != {tuple}:
                return pairs
            self._last_headers = headers
        return headers

    def encode_rest(
        self, topic: Any, columns: list[list[Any]], now_ms: Any, records: list[NewRecord]
    ) -> None:
        """Add to `records` until it has them all, so that a look-up loses no work."""
        values, keys, headers, timestamps = columns
        for at in range(len(records), len(values)):
            record = self.encode(topic, values[at], keys[at], headers[at], timestamps[at], now_ms)
            records.append(record)

    def _encode_in_context(
        self, topic: Any, value: Any, key: Any, headers: Any, timestamp: int
    ) -> NewRecord:
        pairs = _checked(headers or ())
        if key is not None:
            context = SerializerContext(topic, True, pairs)
            key = _serialize(key, self._key_serializer, "key", context)
        if value is not None:
            context = SerializerContext(topic, False, pairs)
            value = _serialize(value, self._value_serializer, "value", context)
        return timestamp, key, value, _checked(pairs)

    def buffer(self, topic: Any, partition: Any, record: NewRecord) -> Any:
        """Returns the record's delivery, or None if it must wait."""
        count = self._count_partitions(topic, partition)
        return self._add(topic, partition, count, record) if count else None

    def buffer_all(
        self, topic: Any, partition: Any, records: list[NewRecord]
    ) -> Sequence[Any] | None:
        """All go in or none does, so together they may overdraw the buffer."""
        count = self._count_partitions(topic, partition)
        if not count:
            return None
        keyed = 0
        for record in records if partition is None else []:
            keyed += record[1] is not None
        if partition is not None:
            shares: _Shares = {partition: (records, range(len(records)))}
        elif keyed == len(records) and count == 1:  # No key needs to be hashed.
            shares = {0: (records, range(len(records)))}
        elif keyed == len(records):
            shares = _by_key(records, count)
        elif not (keyed or self._is_sticky) and len(records) > count:
            shares = self._deal(topic, count, records)
        else:  # Where each goes depends on those before it.
            return [self._add(topic, None, count, record) for record in records]
        accumulator, runs = self._accumulator, []
        for index, (share, places) in shares.items():
            runs += accumulator.add_all(accumulator.queue(topic, index), share, places)
        return Deliveries(accumulator.make_delivery, runs)

    def _deal(self, topic: str, count: int, records: list[NewRecord]) -> _Shares:
        """Round-robin. The turns repeat, so each partition can be given its whole share at once."""
        turns = list(
            dict.fromkeys(self._next_keyless_partition(topic, count) for _ in range(count))
        )
        step = len(turns)
        last = turns[(len(records) - 1) % step]
        self._keyless_queues[topic] = self._accumulator.queue(topic, last)
        return {
            index: (records[turn::step], range(turn, len(records), step))
            for turn, index in enumerate(turns)
        }

    def _count_partitions(self, topic: Any, partition: Any) -> int:
        """Returns 0 if no record can go there now."""
        known = self._topics.get(topic)
        count = 0 if known is None else len(known.partitions)
        if partition is not None:
            if not isinstance(partition, int):
                raise TypeError(f"partition must be an int, not {partition!r}")
            if not 0 <= partition < count:
                return 0
        if self._accumulator.room <= 0 or not self.is_open:
            return 0
        return count if self._transactions is None or self._transactions.is_open else 0

    def _add(self, topic: str, partition: Any, count: int, record: NewRecord) -> Any:
        accumulator = self._accumulator
        if partition is None:
            if (key := record[1]) is not None:
                partition = partition_for_key(key, count)
            elif (
                self._is_sticky
                and (last := self._keyless_queues.get(topic)) is not None
                and (delivery := accumulator.join_batch(last, record)) is not None
            ):
                return delivery
            else:
                partition = self._next_keyless_partition(topic, count)
        queue = accumulator.queue(topic, partition)
        if (delivery := accumulator.join_batch(queue, record)) is not None:
            return delivery
        self.yielded_at_ms = -1
        return accumulator.start_batch(queue, record)

    def _next_keyless_partition(self, topic: str, count: int) -> int:
        """The next in turn that has a leader. Producers start apart, to spread their load."""
        last = self._keyless_queues.get(topic)
        index = last.partition[1] if last else self._cluster.environment.random.randrange(count)
        for _ in range(count):
            index = (index + 1) % count
            queue = self._accumulator.queue(topic, index)
            if self._cluster.leader(queue.partition):
                break
        self._keyless_queues[topic] = queue
        return index


def _by_key(records: list[NewRecord], count: int) -> _Shares:
    shares: dict[int, list[Any]] = {}
    places: dict[int, list[int]] = {}
    boxed: list[Any] = records  # Compiled, each would otherwise be unpacked and made again.
    for place, record in enumerate(boxed):
        index = partition_for_key(record[1], count)
        if (share := shares.get(index)) is None:
            share = shares[index] = []
            places[index] = []
        share.append(record)
        places[index].append(place)
    return {index: (share, places[index]) for index, share in shares.items()}


def as_columns(values: Any, keys: Any, headers: Any, timestamps: Any) -> list[list[Any]]:
    listed = _listed("values", values)
    others = ("keys", keys), ("headers", headers), ("timestamps", timestamps)
    return [listed] + [_column(name, items, len(listed)) for name, items in others]


def _listed(name: str, items: Any) -> list[Any]:
    """Text, bytes and a dict are iterable too, and would each be taken for many records."""
    if isinstance(items, (str, bytes, bytearray, Mapping)):
        raise TypeError(
            f"{name} must have an item for each record, not be a {type(items).__name__}"
        )
    return list(items)


def _column(name: str, items: Any, count: int) -> list[Any]:
    listed = [None] * count if items is None else _listed(name, items)
    if len(listed) != count:
        raise ValueError(f"there are {count} values, but {len(listed)} {name}")
    return listed


def _is_timestamp(item: Any) -> bool:
    """-1 means none. Compiled, a shift is far quicker than a comparison with 2**63."""
    if not isinstance(item, int):
        return False
    number: int = item
    return number >> 63 == 0 or number == -1


def _checked(headers: Any) -> list[Header]:
    pairs: list[Header] = []  # tuples, which are all that the compiled encoder takes
    for header in headers.items() if hasattr(headers, "items") else headers:
        if isinstance(header, (tuple, list)) and len(header) == 2:
            name, value = header
            if isinstance(name, str) and (value is None or isinstance(value, bytes)):
                if not name.isascii():  # Half a surrogate pair must fail before any is buffered.
                    name.encode("utf-8", "surrogateescape")
                pairs.append((name, value))
                continue
        raise TypeError(f"a header must be a pair of a str and bytes, not {header!r}")
    return pairs


def _serialize(item: Any, serializer: Any, role: str, context: Any = None) -> bytes:
    if context is not None and isinstance(serializer, ContextSerializer):
        item = serializer.encode(item, context)
    elif serializer is not None:
        item = serializer.encode(item)
    if isinstance(item, bytes):
        return item
    if isinstance(item, (bytearray, memoryview)):
        return bytes(item)
    if serializer is not None:
        raise TypeError(f"the {role}_serializer must return bytes, not {type(item).__name__}")
    raise TypeError(
        f"a {role} must be bytes, not {type(item).__name__}, "
        f"unless the producer has a {role}_serializer such as TEXT or JSON"
    )
