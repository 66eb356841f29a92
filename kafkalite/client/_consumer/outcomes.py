"""What became of the transactions past a partition's last stable offset.

Before that offset, the broker lists the aborted ones with each fetch. Past it, only their markers
can tell, and those may be far ahead of the records.
"""

from collections.abc import Awaitable, Callable

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check
from kafkalite.client._model import TopicPartition
from kafkalite.protocol.batch import BatchHeader
from kafkalite.protocol.markers import read_marker
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.describe_producers import (
    DESCRIBE_PRODUCERS,
    DescribeProducersRequest,
)

Batches = list[tuple[BatchHeader, memoryview]]


class Outcomes:
    """For one pass through one partition. `fetch` returns the batches from an offset on."""

    def __init__(
        self,
        cluster: Cluster,
        partition: TopicPartition,
        fetch: Callable[[int], Awaitable[Batches]],
    ) -> None:
        self._cluster = cluster
        self._partition = partition
        self._fetch = fetch
        # By producer: a transaction's first offset that we saw, its marker's, and if it committed.
        self._known: dict[int, tuple[int, int, bool]] = {}

    async def of(self, batches: Batches) -> dict[int, bool]:
        """Whether each batch, by its base offset, committed. Those still open are left out."""
        outcomes: dict[int, bool] = {}
        undecided: dict[int, list[int]] = {}

        def note_marker(header: BatchHeader, batch: memoryview) -> None:
            producer = header.producer_id
            if header.is_control and producer in undecided and (marker := read_marker(batch)):
                offsets = undecided.pop(producer)
                outcomes.update(dict.fromkeys(offsets, marker.is_commit))
                self._known[producer] = offsets[0], header.base_offset, marker.is_commit

        for header, batch in batches:
            note_marker(header, batch)
            if header.is_transactional and not header.is_control:
                first, last, is_commit = self._known.get(header.producer_id, (0, 0, False))
                if first <= header.base_offset < last:
                    outcomes[header.base_offset] = is_commit
                else:
                    undecided.setdefault(header.producer_id, []).append(header.base_offset)
        if undecided:  # To look for an open one's marker would mean reading the rest of the log.
            for producer, open_from in (await self._open_transactions()).items():
                if producer in undecided and open_from <= undecided[producer][0]:
                    del undecided[producer]
        while undecided and (batches := await self._fetch(batches[-1][0].next_offset)):
            for header, batch in batches:
                note_marker(header, batch)
        return outcomes

    async def _open_transactions(self) -> dict[int, int]:
        """The offset at which each producer's begins."""
        topic, index = self._partition
        action = f"describe the producers of {self._partition}"
        leader = self._cluster.require_leader(self._partition, action)
        request = DescribeProducersRequest([TopicIndexes(topic, [index])])
        response = await self._cluster.pool.call(leader, DESCRIBE_PRODUCERS, request)
        answer = response.topics[0].partitions[0]
        check(answer.error_code, action, answer.error_message)
        starts = {p.producer_id: p.current_txn_start_offset for p in answer.active_producers}
        return {producer: start for producer, start in starts.items() if start >= 0}
