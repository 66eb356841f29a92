"""Carrying leaders' ISR proposals to the controller, which alone may change an ISR (KIP-497)."""

import trio

from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import ALTER_PARTITIONS, AlterPartitions, IsrProposal
from kafkalite.broker.replication.controller_link import ControllerLink
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup

_CALL_TIMEOUT = 10.0
_RESEND_DELAY = 0.2


class IsrProposer:
    def __init__(self, cache: MetadataCache, controller: ControllerLink) -> None:
        self._cache = cache
        self._controller = controller
        self._partitions: dict[Partition, None] = {}
        self._news = Wakeup()

    def add(self, partition: Partition) -> None:
        if partition not in self._partitions:
            self._partitions[partition] = None
            self._news.set()

    async def run(self) -> None:
        """Repeat each proposal until the partition epoch rises, which is the only real answer."""
        while True:
            if not (proposals := self._open_proposals()):
                await self._news.wait()
                continue
            request = AlterPartitions(self._cache.identity, proposals)
            await self._controller.tell(ALTER_PARTITIONS, request, _CALL_TIMEOUT)
            await self._news.wait(trio.current_time() + _RESEND_DELAY)

    def _open_proposals(self) -> list[IsrProposal]:
        proposals = []
        for partition in list(self._partitions):
            if change := partition.leadership and partition.leadership.proposed:
                epoch = partition.state.partition_epoch
                proposals.append(IsrProposal(partition.key, partition.topic_id, epoch, *change))
            else:
                del self._partitions[partition]
        return proposals
