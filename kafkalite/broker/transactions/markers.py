"""Getting a marker into every partition of a transaction: the coordinator's side and the leader's.

A marker ends whatever its producer has open, so a copy that was delayed must not land in the next
transaction. So a leader takes one only in the leader epoch that it was sent for, and only if no
later call has come from its sender.
"""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import trio
from msgspec import Struct

from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import Identity
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC
from kafkalite.broker.replication.manager import ReplicaManager
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions.inter_broker import InterBrokerSender
from kafkalite.net.peer import Call, Dialer, Peer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.markers import Marker

logger = logging.getLogger(__name__)

_REPLICATION_TIMEOUT = 10.0
_FIRST_RETRY_DELAY, _LONGEST_RETRY_DELAY = 0.02, 0.5
_WARN_AFTER = 30.0  # longer than a failover takes
# With the second, the partition has seen a later epoch, so nothing of this one is open there.
_DELIVERED = (ErrorCode.NONE, ErrorCode.INVALID_PRODUCER_EPOCH)

_Missing = dict[PartitionKey, int | None]  # with the leader's last answer, if it gave one


class Delivery(Struct, array_like=True):
    marker: Marker
    partitions: list[tuple[PartitionKey, int]]  # each with its leader epoch


class WriteMarkers(Struct):
    sender: Identity
    number: int
    deliveries: list[Delivery]


class MarkersWritten(Struct):
    error_codes: list[list[int]]


WRITE_MARKERS = Call("WriteMarkers", WriteMarkers, MarkersWritten)


@dataclass(eq=False)
class Markers:
    """A marker for `__consumer_offsets` goes to `_append_to_offsets`, so that groups hear of it."""

    _cache: MetadataCache
    _replicas: ReplicaManager
    _append_to_offsets: Callable[[Partition, Marker], None]
    _dialer: Dialer
    _now_ms: Callable[[], int]
    _nursery: trio.Nursery

    def __post_init__(self) -> None:
        self._sender = InterBrokerSender(self._cache, self._dialer, self._nursery, self._call)
        self._latest_calls: dict[int, tuple[int, int]] = {}  # by sender: broker epoch and number

    # The coordinator's side

    async def deliver(self, marker: Marker, keys: Sequence[PartitionKey]) -> None:
        """Return once each partition has committed the marker, or has been deleted."""
        missing: _Missing = dict.fromkeys(keys)
        delay, warn_at = _FIRST_RETRY_DELAY, trio.current_time() + _WARN_AFTER
        while True:
            await trio.lowlevel.checkpoint_if_cancelled()
            by_leader: dict[int, Delivery] = {}
            for key in list(missing):
                if state := self._cache.partition(key):
                    delivery = by_leader.setdefault(state.leader, Delivery(marker, []))
                    delivery.partitions.append((key, state.leader_epoch))
                else:
                    del missing[key]
                    if key[0] not in self._cache.deleted_topics.values():
                        logger.warning("%s-%d is gone, and does not get %s", *key, marker)
            await self._send(by_leader, missing)
            if not missing:
                return
            if trio.current_time() >= warn_at:
                warn_at = math.inf
                _warn(marker, missing)
            with trio.move_on_after(delay):
                await self._cache.wait_for_change()
            delay = min(2 * delay, _LONGEST_RETRY_DELAY)

    async def _send(self, by_leader: dict[int, Delivery], missing: _Missing) -> None:
        """All the leaders write at the same time."""
        own, wakeup = by_leader.pop(self._cache.broker_id, None), Wakeup()
        calls = [(each, self._sender.send(leader, each)) for leader, each in by_leader.items()]
        if own:
            (codes,) = await self.write([own])
            _note_answer(own, codes, missing)
        for delivery, sent in calls:
            _note_answer(delivery, await sent.response(wakeup) or (), missing)

    async def _call(self, peer: Peer, number: int, deliveries: list[Delivery]) -> list[list[int]]:
        arguments = WriteMarkers(self._cache.identity, number, deliveries)
        return (await peer.call(WRITE_MARKERS, arguments)).error_codes

    # The leader's side

    async def answer(self, request: WriteMarkers, wakeup: Wakeup | None = None) -> MarkersWritten:
        sender, call = request.sender.broker_id, (request.sender.broker_epoch, request.number)
        if sender not in self._cache.brokers or call <= self._latest_calls.get(sender, (-1, -1)):
            raise ApiError(ErrorCode.STALE_BROKER_EPOCH)
        self._latest_calls[sender] = call
        return MarkersWritten(await self.write(request.deliveries, wakeup))

    async def write(
        self, deliveries: Sequence[Delivery], wakeup: Wakeup | None = None
    ) -> list[list[int]]:
        """Append them all at once, and wait until they are committed."""
        codes = [[int(ErrorCode.REQUEST_TIMED_OUT)] * len(d.partitions) for d in deliveries]
        unsettled, progress = sum(map(len, codes)), wakeup or Wakeup()

        def settle(results: list[int], place: int, code: ErrorCode) -> None:
            nonlocal unsettled
            results[place] = code
            unsettled -= 1
            if not unsettled:
                progress.set()

        for delivery, results in zip(deliveries, codes, strict=True):
            for place, (key, leader_epoch) in enumerate(delivery.partitions):
                on_outcome = partial(settle, results, place)
                try:
                    partition = self._append(delivery.marker, key, leader_epoch)
                    partition.when_committed(partition.log.end_offset, on_outcome)
                except ApiError as error:
                    on_outcome(error.code)
        deadline = trio.current_time() + _REPLICATION_TIMEOUT
        while unsettled and await progress.wait(deadline):
            pass
        return codes

    def _append(self, marker: Marker, key: PartitionKey, leader_epoch: int) -> Partition:
        if not (
            0 <= marker.producer_id < 2**63
            and 0 <= marker.producer_epoch < 2**15
            and -1 <= marker.coordinator_epoch < 2**31
        ):
            raise ApiError(ErrorCode.INVALID_REQUEST)
        partition = self._replicas.leader(key, leader_epoch)
        try:
            if key[0] == OFFSETS_TOPIC:
                self._append_to_offsets(partition, marker)
            else:
                partition.append_marker(marker, self._now_ms(), trio.current_time())
        except OSError as error:
            logger.error("Cannot write to %s: %s", partition, error)
            raise ApiError(ErrorCode.KAFKA_STORAGE_ERROR) from None
        return partition


def _note_answer(delivery: Delivery, codes: Sequence[int], missing: _Missing) -> None:
    for place, (key, _) in enumerate(delivery.partitions):
        missing[key] = codes[place] if place < len(codes) else None
        if missing[key] in _DELIVERED:
            del missing[key]


def _warn(marker: Marker, missing: _Missing) -> None:
    causes = [
        f"{topic}-{index} ({'no answer' if code is None else ErrorCode.from_wire(code).name})"
        for (topic, index), code in islice(missing.items(), 5)
    ]
    logger.warning(
        "The transaction of producer %d cannot end yet. Its marker has not reached %s%s",
        marker.producer_id,
        ", ".join(causes),
        f" and {len(missing) - len(causes)} more" if len(missing) > len(causes) else "",
    )
