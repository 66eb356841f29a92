"""A voter's journal on its disk."""

import random

from kafkalite.broker.log import state_file
from kafkalite.broker.log.disk import Disk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.store.raft.journal import BadJournal, Change, Journal, Writer, read_journal

LOCK_FILE = ".quorum.lock"


def journal_path(directory: str) -> str:
    return f"{directory}/quorum.log"


class JournalFile:
    def __init__(self, disk: Disk, directory: str, rng: random.Random) -> None:
        self.path = journal_path(directory)
        self.appended_bytes = 0
        self._disk, self._rng = disk, rng
        self._writer, self._start_bytes = Writer(rng), 0

    def load_own(self, cluster_id: str, node_id: int) -> Journal:
        try:
            journal = read_journal(self._disk.read(self.path) or b"")
        except BadJournal as error:
            raise UnusableData(
                f"{self.path} {error}. If the other voters are well, move it away and format this "
                "node again: it will get the log from them."
            ) from None
        if (journal.cluster_id, journal.node_id) != (cluster_id, node_id):
            raise UnusableData(
                f"{self.path} is node {journal.node_id}'s, of cluster {journal.cluster_id}. "
                "Give those ids, or use another directory."
            )
        return journal

    async def replace(self, journal: Journal) -> None:
        """This must come before the first `append`, since the old file may have a torn end."""
        self._writer = Writer(self._rng)
        data = self._writer.start(journal)
        await state_file.replace(self._disk, self.path, data)
        self._start_bytes, self.appended_bytes = len(data), 0

    async def append(self, change: Change) -> None:
        data = self._writer.frame(change)
        self._disk.open(self.path).write(self._start_bytes + self.appended_bytes, [data])
        await self._disk.sync(self.path)
        self.appended_bytes += len(data)
