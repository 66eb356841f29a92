"""The logs that a broker has yet to create or delete.

Each takes some calls to the file system, and the next update may be a failover. So an update says
how many to do before answering, and the controller sends more updates until none is left.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable

from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.metadata.model import PartitionKey


class Backlog:
    def __init__(self, directories: LogDirectories) -> None:
        self._directories = directories
        self._allowance = math.inf
        self._postponed: OrderedDict[PartitionKey, None] = OrderedDict()
        self._of_deleted_topics: OrderedDict[PartitionKey, dict[bytes, None]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._postponed) + len(self._of_deleted_topics)

    def start_turn(self, max_logs: int | None) -> list[PartitionKey]:
        """Returns postponed partitions to look at again."""
        self._allowance = math.inf if max_logs is None else max_logs
        count = int(min(len(self._postponed), self._allowance))
        return [self._postponed.popitem(last=False)[0] for _ in range(count)]

    def admit(self, key: PartitionKey) -> bool:
        """Whether this partition's log may be created or removed now. If not, it is postponed."""
        # A deleted topic of the same name must go first, or its log would be set aside and kept.
        if self._allowance <= 0 or key in self._of_deleted_topics:
            self._postponed[key] = None
            return False
        self._allowance -= 1
        return True

    def note_failure(self) -> None:
        """Logs that a full disk refuses must not use up the turn of those that would make room."""
        self._allowance += 1

    def delete(self, logs: Iterable[tuple[PartitionKey, bytes]]) -> OSError | None:
        """Take on deleted topics' logs. Returns an error if it is worth trying again."""
        for key, topic_id in logs:
            self._of_deleted_topics.setdefault(key, {})[topic_id] = None
        failure = None
        while self._of_deleted_topics and self._allowance > 0:
            key, topic_ids = self._of_deleted_topics.popitem(last=False)
            for topic_id in topic_ids:
                if error := self._directories.delete_log(key, topic_id):
                    failure = error
                else:
                    self._allowance -= 1
        return failure
