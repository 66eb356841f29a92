"""All of a broker's replicas, kept in the roles that the controller gives them."""

import itertools
import logging
from collections.abc import Callable, Iterable
from functools import partial

import trio
from msgspec.structs import replace

from kafkalite.broker.log.directories import LogDirectories
from kafkalite.broker.log.directory import LogDirectory
from kafkalite.broker.log.slices import visit
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import ClusterUpdate, Identity, RemovedLog, UpdateApplied
from kafkalite.broker.metadata.lost_replicas import explain_loss
from kafkalite.broker.metadata.model import (
    NO_LEADER,
    DiskState,
    PartitionKey,
    PartitionState,
    Topic,
)
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.replication.backlog import Backlog
from kafkalite.broker.replication.controller_link import ControllerLink
from kafkalite.broker.replication.disk_faults import disk_state_of
from kafkalite.broker.replication.fetcher import ReplicaFetcher
from kafkalite.broker.replication.follower_sessions import FollowerSessions
from kafkalite.broker.replication.isr_proposer import IsrProposer
from kafkalite.broker.replication.lost_logs import LostLogs
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.replication.reassignment_syncer import ReassignmentSyncer
from kafkalite.broker.replication.throttle import Throttles
from kafkalite.net.peer import Dialer
from kafkalite.protocol.errors import ApiError, ErrorCode

logger = logging.getLogger(__name__)


class ReplicaManager:
    def __init__(
        self,
        cache: MetadataCache,
        directories: LogDirectories,
        dialer: Dialer,
        controller: ControllerLink,
        nursery: trio.Nursery,
    ) -> None:
        self.partitions: dict[PartitionKey, Partition] = {}
        # Called when a replica starts or stops leading, or leads in a new epoch.
        self.role_listeners: list[Callable[[Partition], None]] = []
        self.isr_shrinks = self.isr_expands = 0  # replicas that left and joined the ISRs led here
        self._cache = cache
        self._directories = directories
        self._nursery = nursery
        self._proposer = IsrProposer(cache, controller)
        self._reassignment_syncer = ReassignmentSyncer(cache, directories, controller)
        self._fetchers: dict[int, ReplicaFetcher] = {}
        throttles = Throttles(cache)
        self._new_fetcher = partial(
            ReplicaFetcher, cache, dialer, directories.flusher, throttles, itertools.count()
        )
        self.follower_sessions = FollowerSessions(self.partitions, throttles)
        self._syncing: set[Partition] = set()
        self._watched: dict[Partition, None] = {}
        self._backlog = Backlog(directories)
        self._lost_logs = LostLogs(cache, directories)
        self._has_been_updated = False

    async def run(self) -> None:
        self._nursery.start_soon(self._proposer.run)
        self._nursery.start_soon(self._reassignment_syncer.run)
        for directory in self._directories.online:
            self._nursery.start_soon(self._drop_on_failure, directory)
        while True:
            await trio.sleep(self._cache.settings[config_keys.REPLICA_LAG_TIME_MAX_MS] / 2000)
            await visit(self._watched, self._check_progress)

    def _check_progress(self, partition: Partition) -> None:
        if not partition.check_progress(trio.current_time()):
            self._watched.pop(partition, None)

    async def _drop_on_failure(self, directory: LogDirectory) -> None:
        await directory.health.failed.wait()
        if self._directories.online:  # else the broker is stopping
            for partition in list(self.partitions.values()):
                if partition.log in directory.readable:
                    self._drop(partition)
            for log in directory.readable:
                log.close()

    def leader(self, key: PartitionKey, leader_epoch: int = -1) -> Partition:
        """The partition, if this broker leads it. Otherwise raises what the client should hear."""
        if partition := self.partitions.get(key):
            partition.require_leader(leader_epoch)
            return partition
        if (state := self._cache.partition(key)) is None:
            raise ApiError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        if state.lost:
            raise ApiError(ErrorCode.NOT_LEADER_OR_FOLLOWER, explain_loss(key, state.lost))
        is_offline = self._directories.is_offline(key, self._cache.topics[key[0]].id)
        if is_offline or any(key in directory.unreadable for directory in self._directories.all):
            raise ApiError(
                ErrorCode.KAFKA_STORAGE_ERROR,
                f"The log of {key[0]}-{key[1]} is {'offline' if is_offline else 'damaged'} on "
                f"broker {self._cache.broker_id}. That broker's own log says what to do.",
            )
        raise ApiError(ErrorCode.NOT_LEADER_OR_FOLLOWER)

    def apply(self, update: ClusterUpdate) -> UpdateApplied:
        """Lead, follow or drop each replica, as the controller says. Raises `ApiError` if stale."""
        cache, now = self._cache, trio.current_time()
        before = cache.brokers, cache.settings
        configs = {
            t.name: cache.topics[t.name].config for t in update.topics if t.name in cache.topics
        }
        deleted = {
            topic_id: cache.topics.get(cache.topic_names.get(topic_id, ""))
            for topic_id in update.deleted_topic_ids
        }
        cache.apply(update)
        # A starting broker opens all of its logs before it serves anyone.
        resumed = self._backlog.start_turn(update.max_logs if self._has_been_updated else None)
        if not self._has_been_updated:
            self._has_been_updated = True
            for key, state in cache.partitions():
                if cache.broker_id in state.replicas + state.removed:
                    self._directories.note_first_assignment(key, cache.topics[key[0]].id)
        everything = update.is_complete or before != (cache.brokers, cache.settings)
        log_ends, removed = [], []
        if everything:
            self._drop_departed(self.partitions)
        failure = self._delete_topics(deleted)
        self._stop_outdated_fetchers()

        due = cache.topics.values() if everything else [*update.topics, *self._parts(resumed)]
        for changed in due:
            topic = cache.topics[changed.name]
            settings = cache.settings.for_topic(topic.config)
            is_reconfigured = configs.get(topic.name, topic.config) != topic.config
            for index, state in (topic if is_reconfigured else changed).partitions.items():
                if self._lacks_log(topic, index) and not self._backlog.admit((topic.name, index)):
                    continue
                try:
                    partition = self._update(topic, index, state, settings, now)
                    if cache.broker_id in state.removed:
                        removed += self._remove_log(topic, index)
                except OSError as error:
                    partition, failure = None, error
                    self._backlog.note_failure()
                if cache.broker_id not in state.replicas:
                    continue
                disk_state = disk_state_of(self._directories, (topic.name, index), topic.id)
                if disk_state is not state.disk_state_of(cache.broker_id):
                    self._directories.health_changed.set()
                # An offline log may be the most complete, so the others must wait for it.
                if state.leader == NO_LEADER and disk_state is not DiskState.OFFLINE:
                    log_ends.append(self._lost_logs.log_end(topic, index, partition))
        for leader in [leader for leader, f in self._fetchers.items() if not f.partitions]:
            self._fetchers.pop(leader).stop()
        self._lost_logs.give_up_if_replaced()
        problem = f"Cannot create or delete a log: {failure}" if failure else None
        return UpdateApplied(log_ends, problem, removed, has_backlog=bool(self._backlog))

    def _parts(self, keys: list[PartitionKey]) -> list[Topic]:
        """Those of these partitions that still exist, in the form that an update gives them."""
        return [
            replace(self._cache.topics[key[0]], partitions={key[1]: state})
            for key in keys
            if (state := self._cache.partition(key))
        ]

    def _lacks_log(self, topic: Topic, index: int) -> bool:
        key, state, me = (topic.name, index), topic.partitions[index], self._cache.broker_id
        return (
            key not in self.partitions
            and me in state.replicas
            and me not in state.removed
            and not self._directories.holder(key, topic.id)
            and not self._directories.is_offline(key, topic.id)
            and not self._lost_logs.awaits(topic, index)
        )

    def _delete_topics(self, deleted: dict[bytes, Topic | None]) -> OSError | None:
        """The logs of a topic that this broker has not heard of have to be searched for."""
        self._directories.note_deletions(deleted)
        logs = [((t.name, i), t.id) for t in deleted.values() if t for i in t.partitions]
        self._drop_departed(key for key, _ in logs)
        logs = [log for log in logs if self._directories.holder(*log)]
        if unknown := {topic_id for topic_id, topic in deleted.items() if not topic}:
            logs += self._directories.logs_of(unknown)
        return self._backlog.delete(logs)

    async def confirm_removals(self, applied: UpdateApplied) -> UpdateApplied:
        """The controller forgets a removal once it is reported, so it must outlast a power cut."""
        if applied.removed:
            try:
                await self._directories.make_deletions_last()
            except OSError as error:
                return UpdateApplied(applied.log_ends, f"Cannot record a log's removal: {error}")
        return applied

    def _remove_log(self, topic: Topic, index: int) -> list[RemovedLog]:
        key = topic.name, index
        if self._directories.is_offline(key, topic.id):
            return []  # the removal stays on record, for when its directory is back
        holder = self._directories.holder(key, topic.id)
        if holder and not self._backlog.admit(key):
            return []
        if holder and holder.is_damaged(key):  # the others may have been elected for want of it
            holder.set_aside(key)
        elif holder:
            logger.info("Deleting the log of %s-%d, which has moved to other brokers", *key)
            holder.delete_log(key)
        return [RemovedLog(key, topic.id, topic.partitions[index].leader_epoch)]

    def _update(
        self, topic: Topic, index: int, state: PartitionState, settings: Settings, now: float
    ) -> Partition | None:
        key = topic.name, index
        partition = self.partitions.get(key)
        me = self._cache.broker_id
        # One that is added again starts from nothing, once its removal has been confirmed.
        is_replica = me in state.replicas and me not in state.removed
        is_served = is_replica and not (
            self._directories.is_offline(key, topic.id) or self._lost_logs.awaits(topic, index)
        )
        holder = self._directories.holder(key, topic.id) if is_served else None
        is_replaced = holder and holder.is_damaged(key) and self._can_replace(state, partition)
        if partition and (partition.topic_id != topic.id or not is_served or is_replaced):
            self._drop(partition)
            partition = None
        if not is_served:
            return None
        if holder and is_replaced:
            self._directories.note_lost_log()
            holder.set_aside(key)
        if partition is None:
            if not (log := self._directories.open_log(key, topic.id)):
                return None
            partition = self.partitions[key] = Partition(key, topic.id, log, self._cache, self)
        previous, was_leading = partition.state, partition.leadership
        if state.leader_epoch != previous.leader_epoch:
            self._stop_following(partition)
        partition.update(state, settings, now)
        self._reassignment_syncer.review(partition)
        self._lost_logs.note_state(partition)
        if partition.leadership is None:
            self._follow(partition)
        elif partition.leadership is not was_leading or state.replicas != previous.replicas:
            self.follower_sessions.reconsider(key, now)  # they may have heard of the election first
        if partition.leadership and previous.isr and state.isr != previous.isr:
            self.isr_shrinks += len({*previous.isr} - {*state.isr})
            self.isr_expands += len({*state.isr} - {*previous.isr})
        if partition.leadership is not was_leading:
            for listener in self.role_listeners:
                listener(partition)
        return partition

    def _can_replace(self, state: PartitionState, partition: Partition | None) -> bool:
        """Only as a leader epoch begins: within one, the leader remembers what this replica had."""
        return (
            state.leader != NO_LEADER
            and self._cache.broker_id not in state.isr + state.eligible
            and (partition is None or partition.state.leader_epoch != state.leader_epoch)
        )

    def _drop_departed(self, keys: Iterable[PartitionKey]) -> None:
        for key in list(keys):
            partition = self.partitions.get(key)
            if partition and self._cache.topic_names.get(partition.topic_id) != key[0]:
                self._drop(partition)

    def _drop(self, partition: Partition) -> None:
        """Stop serving a replica. Its log stays unless a deletion or a move is on record."""
        was_leading = partition.leadership
        self._stop_following(partition)
        partition.resign()
        del self.partitions[partition.key]
        self._watched.pop(partition, None)
        for listener in self.role_listeners if was_leading else ():
            listener(partition)

    def _follow(self, partition: Partition) -> None:
        brokers = self._cache.brokers
        leader, me = brokers.get(partition.state.leader), brokers.get(self._cache.broker_id)
        if not (leader and me):
            return
        if not (fetcher := self._fetchers.get(leader.id)):
            fetcher = self._new_fetcher(leader, Identity(me.id, me.epoch))
            self._fetchers[leader.id] = fetcher
            self._nursery.start_soon(fetcher.run)
        if partition.key not in fetcher.partitions:
            fetcher.add(partition)

    def _stop_following(self, partition: Partition) -> None:
        fetcher = self._fetchers.get(partition.state.leader)
        if fetcher and partition.key in fetcher.partitions:
            fetcher.remove(partition.key)

    def _stop_outdated_fetchers(self) -> None:
        epochs = {broker.id: broker.epoch for broker in self._cache.brokers.values()}
        for leader, fetcher in list(self._fetchers.items()):
            current = epochs.get(leader), epochs.get(self._cache.broker_id)
            if current != (fetcher.leader.epoch, fetcher.identity.broker_epoch):
                self._fetchers.pop(leader).stop()

    # The effects that partitions ask for.

    def watch(self, partition: Partition) -> None:
        self._watched[partition] = None

    def propose_isr(self, partition: Partition) -> None:
        self._proposer.add(partition)

    def sync(self, partition: Partition) -> None:
        if partition not in self._syncing:
            self._syncing.add(partition)
            self._nursery.start_soon(self._sync, partition)

    async def _sync(self, partition: Partition) -> None:
        while partition.leadership and partition.is_sync_due():
            try:
                await self._directories.flusher.sync(partition.log, partition.log.end_offset)
            except OSError as error:
                logger.error("Cannot sync %s: %s", partition, error)
                await trio.sleep(1)
            partition.review(trio.current_time())
        self._syncing.remove(partition)
