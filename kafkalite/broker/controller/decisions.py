"""The controller's state machine: an event goes in, and the partition states to store come out.

Nothing here waits or writes. The driver stores each `Changes` in ZooKeeper, and only then calls
`commit` and tells the brokers.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from msgspec.structs import replace

from kafkalite.broker.controller import leader_election, placement, reassignment
from kafkalite.broker.controller.leader_election import risk_of_election
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import settings_of
from kafkalite.broker.metadata.control import (
    AlterPartitions,
    DamageReport,
    Identity,
    LogEnd,
    RemovedLog,
    SyncedLog,
    Withdrawal,
)
from kafkalite.broker.metadata.internal_topics import layout_of
from kafkalite.broker.metadata.lost_replicas import explain_loss
from kafkalite.broker.metadata.model import (
    NO_LEADER,
    BrokerInfo,
    Cluster,
    Config,
    DiskState,
    PartitionKey,
    PartitionState,
    without,
)
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.topic_names import INTERNAL_TOPICS
from kafkalite.broker.metadata.unclean_restarts import LogId
from kafkalite.protocol.errors import ApiError, ErrorCode

logger = logging.getLogger(__name__)

Changes = dict[PartitionKey, PartitionState]
Unclean = Mapping[int, Collection[LogId]]  # brokers that may have lost data, but not of these logs


class ControllerMoved(Exception):
    """This controller may have been replaced. It stops, and its broker runs for the role again."""


class Decisions:
    def __init__(self, broker_id: int, static_settings: Settings) -> None:
        self.cluster = Cluster()
        self._broker_id = broker_id
        self._static_settings = static_settings
        self._settings = static_settings
        self._settings_source: dict[str, Config] = {}
        self._log_ends: dict[PartitionKey, dict[Identity, LogEnd]] = {}
        self._risks: dict[PartitionKey, str] = {}  # of elections that are yet to be stored
        self._synced: dict[PartitionKey, set[int]] = {}  # since the state last changed
        # The ids and epochs of brokers that an operator's move left out of an internal partition.
        # It does not grow onto them until they restart, or none of them could be retired.
        self._left_out: dict[PartitionKey, set[tuple[int, int]]] = {}

    @property
    def settings(self) -> Settings:
        if (configs := self.cluster.broker_configs) is not self._settings_source:
            self._settings = settings_of(self._broker_id, self._static_settings, configs)
            self._settings_source = configs
        return self._settings

    @property
    def active_brokers(self) -> list[BrokerInfo]:
        return [broker for broker in self.cluster.brokers.values() if not broker.withdrawn]

    @property
    def active_ids(self) -> set[int]:
        return {broker.id for broker in self.active_brokers}

    def commit(self, changes: Changes) -> None:
        for key, state in changes.items():
            partitions = self.cluster.topics[key[0]].partitions
            if (risk := self._risks.pop(key, None)) and state.leader != NO_LEADER:
                logger.warning("%s-%d may have lost records. %s", *key, risk)
            if state.lost and state.lost != partitions[key[1]].lost:
                logger.error("%s", explain_loss(key, state.lost))
            partitions[key[1]] = replace(state, partition_epoch=state.partition_epoch + 1)
            self._synced.pop(key, None)
            if state.leader != NO_LEADER:
                self._log_ends.pop(key, None)

    def brokers_changed(self, registered: Iterable[BrokerInfo], unclean: Unclean) -> Changes:
        known, brokers, restarted = self.cluster.brokers, {}, set(unclean)
        for broker in registered:
            before = known.get(broker.id)
            brokers[broker.id] = before if before and before.epoch == broker.epoch else broker
            if before and before.epoch != broker.epoch:
                restarted.add(broker.id)
        self.cluster.brokers = brokers
        return self.review(self.cluster.topics, restarted, unclean)

    def broker_withdrew(self, request: Withdrawal) -> Changes:
        self._check_epoch(request.broker)
        brokers, broker_id = self.cluster.brokers, request.broker.broker_id
        brokers[broker_id] = replace(brokers[broker_id], withdrawn=request.withdrawn)
        return self.review(self.cluster.topics)

    def damage_reported(self, report: DamageReport) -> Changes:
        self._check_epoch(report.broker)
        broker_id, active = report.broker.broker_id, self.active_ids
        changes: Changes = {}
        for replica in report.replicas:
            state = self._state(replica.key, replica.topic_id)
            if state and state.leader_epoch == replica.leader_epoch:
                settings = self._settings_of(replica.key)
                min_isr = settings.given(config_keys.MIN_INSYNC_REPLICAS)
                if new := leader_election.fail_over_from_damaged(state, broker_id, active, min_isr):
                    changes[replica.key] = new
                elif (
                    replica.is_unreadable
                    # Another replica may lack records, but an unreadable log serves none at all.
                    and (state.last_known_eligible or settings[config_keys.UNCLEAN_LEADER_ELECTION])
                    and state.leader == broker_id
                    and any(broker in active and broker != broker_id for broker in state.replicas)
                ):
                    changes[replica.key] = leader_election.demote_to_last_known(state, [broker_id])
        for news in report.disk_states:
            if state := self._state(news.key, news.topic_id):
                state, settings = changes.get(news.key, state), self._settings_of(news.key)
                state = leader_election.with_disk_state(state, broker_id, news.disk_state)
                min_isr = settings.given(config_keys.MIN_INSYNC_REPLICAS)
                state = leader_election.elect_leader(state, self.cluster.brokers, active, min_isr)
                if state.leader == NO_LEADER:
                    unclean = settings[config_keys.UNCLEAN_LEADER_ELECTION]
                    state = self._compare_logs(news.key, state, unclean)
                changes[news.key] = state
        advanced = {key: self._advance_move(key, state) for key, state in changes.items()}
        return self._logs_synced(broker_id, report.synced) | advanced

    def _logs_synced(self, broker_id: int, logs: list[SyncedLog]) -> Changes:
        changes: Changes = {}
        for log in logs:
            state = self._state(log.key, log.topic_id)
            if state and state.partition_epoch == log.partition_epoch and state.is_ending_move:
                synced = self._synced.setdefault(log.key, set())
                synced.add(broker_id)
                if synced.issuperset(state.target) and state.leader != NO_LEADER:
                    changes[log.key] = reassignment.finish(state)
        return changes

    def log_ends_reported(self, broker: Identity, log_ends: list[LogEnd]) -> Changes:
        for log_end in log_ends:
            self._log_ends.setdefault(log_end.key, {})[broker] = log_end
        return self.review(dict.fromkeys(log_end.key[0] for log_end in log_ends))

    def review(
        self, topics: Iterable[str], restarted: Collection[int] = (), unclean: Unclean | None = None
    ) -> Changes:
        """Elect leaders and shrink ISRs in these topics, to match the brokers that are live."""
        live, active = set(self.cluster.brokers), self.active_ids
        stayed, stayed_active = live.difference(restarted), active.difference(restarted)
        defaults = self.settings

        @cache  # most partitions are in the same state as many others
        def elect(state: PartitionState, min_isr: int | None) -> PartitionState:
            if restarted:  # it counts as a death and then a return, however quick it was
                state = leader_election.elect_leader(state, stayed, stayed_active, min_isr)
            return leader_election.elect_leader(state, live, active, min_isr)

        changes: Changes = {}
        for topic in filter(None, map(self.cluster.topics.get, topics)):
            settings = defaults.for_topic(topic.config)
            min_isr = settings.given(config_keys.MIN_INSYNC_REPLICAS)
            for index, before in topic.partitions.items():
                key, state = (topic.name, index), before
                if state.partition_epoch < 0:
                    changes[key] = leader_election.initial(state, active)
                    continue
                if unclean:
                    incomplete = [
                        b for b, intact in unclean.items() if (topic.id, index) not in intact
                    ]
                    state = leader_election.demote_to_last_known(state, incomplete)
                state = elect(state, min_isr)
                if state.leader == NO_LEADER:
                    may_be_unclean = settings[config_keys.UNCLEAN_LEADER_ELECTION]
                    state = self._compare_logs(key, state, may_be_unclean)
                state = self._advance_move(key, state)
                if state != before:
                    changes[key] = state
        return changes

    def _compare_logs(
        self, key: PartitionKey, state: PartitionState, unclean: bool
    ) -> PartitionState:
        """For a partition without a leader: elect one once all candidates have reported."""
        brokers, state = self.cluster.brokers, replace(state, lost=())
        current = self.cluster.topics[key[0]].id, state.leader_epoch
        log_ends = {}
        candidates = leader_election.candidates_to_compare(state, brokers, unclean)
        # The first wins a tie, so those that take no writes go last.
        candidates.sort(key=lambda b: brokers[b].withdrawn or b in state.read_only)
        for broker in candidates:
            report = self._log_ends.get(key, {}).get(Identity(broker, brokers[broker].epoch))
            if not report or (report.topic_id, report.leader_epoch) != current:
                return state
            log_ends[broker] = report
        if not log_ends:
            return state
        settings = self._settings_of(key)
        syncs_every_write = (
            settings[config_keys.FLUSH_MESSAGES] == 1 or settings[config_keys.FLUSH_MS] == 0
        )
        lost = leader_election.lost_replicas(state, log_ends, syncs_every_write)
        if lost and not unclean:
            return replace(state, lost=lost)
        is_unclean = bool(lost) or not leader_election.can_compare_all(state, brokers)
        min_isr = settings.given(config_keys.MIN_INSYNC_REPLICAS)
        elected = leader_election.elect_most_complete(state, log_ends, min_isr)
        if risk := risk_of_election(state, elected, log_ends, is_unclean, syncs_every_write):
            self._risks[key] = risk
        # What the others had may be truncated from now on.
        return replace(elected, last_known_eligible=()) if is_unclean else elected

    def isr_proposed(self, request: AlterPartitions) -> Changes:
        """A leader asks to change an ISR (Kafka's AlterPartition). Stale requests are ignored."""
        self._check_epoch(request.leader)
        active = self.active_ids
        changes: Changes = {}
        for proposal in request.proposals:
            if not (state := self._state(proposal.key, proposal.topic_id)):
                continue
            if proposal.partition_epoch > state.partition_epoch:
                raise ControllerMoved("a leader knows of a later state than this controller does")
            is_current = proposal.partition_epoch == state.partition_epoch
            if not is_current or request.leader.broker_id != state.leader:
                continue
            acceptable = state.leader in proposal.isr and all(
                broker in state.replicas
                and state.disk_state_of(broker) is DiskState.HEALTHY
                and self.cluster.is_active(broker, proposal.joining.get(broker, -1))
                for broker in proposal.isr
                if broker not in state.isr
            )
            min_isr = self._settings_of(proposal.key).given(config_keys.MIN_INSYNC_REPLICAS)
            # A refusal stores the same state again. The new partition epoch tells the leader so,
            # and keeps a delayed copy of the proposal from being accepted later.
            if acceptable:
                state = leader_election.with_isr(state, proposal.isr, min_isr)
                # A leader that has withdrawn may now have someone to hand over to.
                state = leader_election.elect_leader(state, self.cluster.brokers, active, min_isr)
                state = self._advance_move(proposal.key, state)
            changes[proposal.key] = state
        return changes

    def elect(self, key: PartitionKey, unclean: bool) -> PartitionState:
        """An election that an operator asked for."""
        state = self.cluster.partition(key)
        if state is None:
            raise ApiError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        if state.leader != NO_LEADER and (unclean or state.leader == state.replicas[0]):
            raise ApiError(ErrorCode.ELECTION_NOT_NEEDED)
        if unclean:
            if (elected := self._compare_logs(key, state, unclean=True)).leader == NO_LEADER:
                raise ApiError(ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE, "No replica is alive.")
            return self._advance_move(key, elected)
        if not leader_election.can_elect_preferred(state, self.active_ids):
            raise ApiError(
                ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE,
                f"The preferred replica, on broker {state.replicas[0]}, is not in sync.",
            )
        return leader_election.with_leader(state, state.replicas[0])

    def leaders_to_rebalance(self) -> list[PartitionKey]:
        """What can go back to its preferred replica, on brokers that lead too few of their own."""
        partitions = self.cluster.partitions
        preferred = Counter(state.replicas[0] for _, state in partitions())
        led_by_others = {key: s for key, s in partitions() if s.leader != s.replicas[0]}
        missing = Counter(state.replicas[0] for state in led_by_others.values())
        tolerance = self.settings[config_keys.IMBALANCE_PERCENTAGE]
        due = {b for b in self.active_ids if missing[b] * 100 > preferred[b] * tolerance}
        return [
            key
            for key, state in led_by_others.items()
            if leader_election.can_elect_preferred(state, due) and not state.is_moving
        ]

    def move(self, key: PartitionKey, target: tuple[int, ...] | None) -> PartitionState:
        """A move that an operator asked for, or with no target the cancelling of one."""
        state = self.cluster.partition(key)
        if target is not None:
            reassignment.check_target(state or PartitionState(()), target, self.cluster.brokers)
        elif not (state and state.is_moving):
            raise ApiError(ErrorCode.NO_REASSIGNMENT_IN_PROGRESS)
        if state is None:
            raise ApiError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, "The partition does not exist.")
        if target and key[0] in INTERNAL_TOPICS:
            others = [broker for broker in self.active_brokers if broker.id not in target]
            self._left_out[key] = {(broker.id, broker.epoch) for broker in others}
        return self._advance_move(key, reassignment.begin(state, target or state.origin))

    def _advance_move(self, key: PartitionKey, state: PartitionState) -> PartitionState:
        """Call after any change of ISR, since it may be the last event that a move waits for."""
        if not state.is_moving:
            return state
        if key[0] in INTERNAL_TOPICS and not state.removing:
            # Each added replica counts toward the minimum ISR as soon as it is in sync.
            return replace(state, adding=without(state.adding, state.isr))
        stored = self.cluster.topics[key[0]].partitions[key[1]]
        return reassignment.advance(state, stored.leader_epoch)

    def logs_removed(self, broker_id: int, logs: list[RemovedLog]) -> Changes:
        changes: Changes = {}
        for log in logs:
            state = self._state(log.key, log.topic_id)
            if state and state.leader_epoch == log.leader_epoch and broker_id in state.removed:
                changes[log.key] = replace(state, removed=without(state.removed, [broker_id]))
        return changes

    def internal_topic_growth(self, name: str) -> Changes:
        """Add replicas to an internal topic that was created while too few brokers were up."""
        if not (topic := self.cluster.topics.get(name)):
            return {}
        wanted, states = layout_of(name, self.settings).replication_factor, topic.partitions
        short = [i for i, s in states.items() if len(s.replicas) < wanted and not s.removing]
        if not short:
            return {}
        holds = Counter(broker for state in states.values() for broker in state.replicas)
        changes: Changes = {}
        for index in short:
            state, left_out = states[index], self._left_out.get((name, index), ())
            brokers = [b for b in self.active_brokers if (b.id, b.epoch) not in left_out]
            replicas = placement.add_replicas(state.replicas, wanted, brokers, holds)
            if replicas != state.replicas:
                changes[name, index] = reassignment.begin(state, replicas)
        return changes

    def _state(self, key: PartitionKey, topic_id: bytes) -> PartitionState | None:
        state = self.cluster.partition(key)
        return state if state and self.cluster.topics[key[0]].id == topic_id else None

    def _settings_of(self, key: PartitionKey) -> Settings:
        return self.settings.for_topic(self.cluster.topics[key[0]].config)

    def _check_epoch(self, broker: Identity) -> None:
        known = self.cluster.brokers.get(broker.broker_id)
        if not known or known.epoch != broker.broker_epoch:
            raise ApiError(ErrorCode.STALE_BROKER_EPOCH)
