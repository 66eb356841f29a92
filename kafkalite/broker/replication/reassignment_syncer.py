"""The last step of a move: each replica that stays tells the controller that its log is on disk.

Only then are the other copies deleted. So a move neither ends on a copy that a power cut would
take, nor on a disk that has failed since it last took a write.
"""

import contextlib

import trio

from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import REPORT_DAMAGE, DamageReport, SyncedLog
from kafkalite.broker.replication.controller_link import ControllerLink
from kafkalite.broker.replication.partition import Partition
from kafkalite.net.wakeup import Wakeup

_CALL_TIMEOUT = 10.0
_RESEND_DELAY = 0.5


class ReassignmentSyncer:
    def __init__(
        self, cache: MetadataCache, directories: LogDirectories, controller: ControllerLink
    ) -> None:
        self._cache = cache
        self._directories = directories
        self._controller = controller
        self._partitions: dict[Partition, None] = {}
        self._news = Wakeup()

    def review(self, partition: Partition) -> None:
        """Call with each new state."""
        if self._is_awaited(partition):
            self._partitions[partition] = None
            self._news.set()

    def _is_awaited(self, partition: Partition) -> bool:
        state = partition.state
        return state.is_ending_move and self._cache.broker_id in state.target

    async def run(self) -> None:
        """It keeps on telling until the move is over, since the controller may change."""
        while True:
            self._partitions = {
                partition: None
                for partition in self._partitions
                if self._is_awaited(partition) and not partition.log.is_closed
            }
            if not self._partitions:
                await self._news.wait()
                continue
            synced: list[SyncedLog] = []
            for directory in self._directories.online:
                with contextlib.suppress(OSError):  # its health has taken note
                    synced += await self._sync(directory)
            report = DamageReport(self._cache.identity, [], synced=synced)
            await self._controller.tell(REPORT_DAMAGE, report, _CALL_TIMEOUT)
            await self._news.wait(trio.current_time() + _RESEND_DELAY)

    async def _sync(self, directory: LogDirectory) -> list[SyncedLog]:
        """Later records need no report: in these states, none counts until it has been synced."""
        states = {p: p.state for p in self._partitions if p.log.storage is directory.storage}
        if not states:
            return []
        await directory.sync_logs(partition.log for partition in states)
        await directory.probe()
        return [
            SyncedLog(partition.key, partition.topic_id, state.partition_epoch)
            for partition, state in states.items()
            if not (partition.log.is_closed or partition.log.damage)
        ]
