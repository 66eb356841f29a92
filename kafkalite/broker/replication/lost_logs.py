"""Replicas that may be short of records that the cluster counted on them for."""

import logging

from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import LogEnd, Loss
from kafkalite.broker.metadata.lost_replicas import explain_loss
from kafkalite.broker.metadata.model import NO_LEADER, PartitionKey, Topic
from kafkalite.broker.replication.partition import Partition

logger = logging.getLogger(__name__)


class LostLogs:
    def __init__(self, cache: MetadataCache, directories: LogDirectories) -> None:
        self._cache = cache
        self._directories = directories
        self._explained: dict[PartitionKey, int] = {}  # in which leader epoch

    def awaits(self, topic: Topic, index: int) -> bool:
        """No empty log takes the place of one that may be the only copy. It may yet be put back."""
        state = topic.partitions[index]
        return (
            state.leader == NO_LEADER
            and self._cache.broker_id in state.last_known_eligible
            and self._directories.lacks_logs
            and not self._directories.holder((topic.name, index), topic.id)
        )

    def log_end(self, topic: Topic, index: int, partition: Partition | None) -> LogEnd:
        """For a partition without a leader. One with no log answers too, or all would wait."""
        key, state = (topic.name, index), topic.partitions[index]
        self._explain(key, state.leader_epoch, state.lost)
        loss = self._loss(topic, index)
        if partition is None:
            is_unreadable = self._directories.holder(key, topic.id) is not None
            return LogEnd(key, topic.id, state.leader_epoch, [], -1 if is_unreadable else 0, loss)
        log = partition.log
        epochs = log.epochs.between(log.start_offset, log.end_offset)
        return LogEnd(key, topic.id, state.leader_epoch, epochs, log.end_offset, loss)

    def _loss(self, topic: Topic, index: int) -> Loss:
        if not (holder := self._directories.holder((topic.name, index), topic.id)):
            # With nothing else amiss, a power cut came before the new log reached the disk.
            return Loss.ANYTHING if self._directories.lacks_logs else Loss.UNSYNCED
        history = holder.checkpoint.histories[topic.id, index]
        # Such as a disk that is mounted again. No record has been written since this very log led.
        led_last = history.led_epoch == topic.partitions[index].leader_epoch - 1
        if history.may_be_stale and not led_last:
            return Loss.ANYTHING
        return Loss.UNSYNCED if history.lost_unsynced else Loss.NOTHING

    def _explain(self, key: PartitionKey, leader_epoch: int, lost: tuple[int, ...]) -> None:
        """The controller says so too, but an operator looks first at the broker that came back."""
        me = self._cache.broker_id
        if me in lost and me != self._cache.controller_id:
            if self._explained.get(key) != leader_epoch:
                logger.error("%s", explain_loss(key, lost))
            self._explained[key] = leader_epoch

    def note_state(self, partition: Partition) -> None:
        key, state, me = partition.key, partition.state, self._cache.broker_id
        if me in state.isr and (holder := self._directories.holder(key, partition.topic_id)):
            led_epoch = state.leader_epoch if state.leader == me else None
            holder.note_in_sync((partition.topic_id, key[1]), led_epoch)

    def give_up_if_replaced(self) -> None:
        """Call after each update. Once all lost logs are replaced, a missing one is just new."""
        cache, directories = self._cache, self._directories
        if directories.lacks_logs and all(
            directories.holder(key, cache.topics[key[0]].id)
            for key, state in cache.partitions()
            if cache.broker_id in state.last_known_eligible
        ):
            directories.give_up_lost_logs()
