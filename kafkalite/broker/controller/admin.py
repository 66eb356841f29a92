"""What clients ask the controller to do.

Each operation writes the znodes that a ZooKeeper tool would, then has `ZooKeeperSync` read them, as
its watch would a moment later. So there is one way for a topic to come, change and go.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from msgspec.structs import replace

from kafkalite.broker.controller import topics, writes
from kafkalite.broker.controller.decisions import Changes, Decisions
from kafkalite.broker.controller.jobs import TOPIC_WEIGHT, Jobs, in_steps, partitions_in_steps
from kafkalite.broker.controller.zookeeper_sync import ZooKeeperSync
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import (
    AdminRequest,
    AlterConfig,
    CreateTopic,
    DeleteTopic,
    ElectLeader,
    GrowTopic,
    MovePartition,
    Operation,
    Outcome,
)
from kafkalite.broker.metadata.model import Config, PartitionState, Topic
from kafkalite.broker.metadata.validation import edit_config
from kafkalite.net.pacer import Pacer
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import random_id
from kafkalite.protocol.messages.common import by_topic


def split(request: AdminRequest) -> Iterator[AdminRequest]:
    """The steps of a request. Each has operations of one kind, which share their writes."""
    for kind, operations in groupby(request.operations, type):
        if kind in (ElectLeader, MovePartition):
            steps = partitions_in_steps(operations, _topic_of)
        else:
            steps = in_steps(operations, _weigh)
        for step in steps:
            yield AdminRequest(step, request.validate_only)


def _topic_of(operation: Operation) -> str:
    assert isinstance(operation, ElectLeader | MovePartition)
    return operation.key[0]


def _weigh(operation: Operation) -> int:
    match operation:
        case CreateTopic():
            return TOPIC_WEIGHT + (len(operation.assignment) or max(operation.partitions, 0))
        case GrowTopic():
            return TOPIC_WEIGHT + max(operation.partitions, 0)
    return TOPIC_WEIGHT


@dataclass
class _Plan:
    """What a step has accepted, and is about to store."""

    created: list[Topic] = field(default_factory=list)
    grown: dict[str, Topic] = field(default_factory=dict)
    deleted: dict[str, None] = field(default_factory=dict)
    configs: dict[tuple[str, str], Config] = field(default_factory=dict)
    changes: Changes = field(default_factory=dict)


@dataclass(eq=False)
class Administrator:
    _decisions: Decisions
    _sync: ZooKeeperSync
    _writer: writes.Writer
    _rng: random.Random
    _jobs: Jobs

    def __post_init__(self) -> None:
        self._cluster = self._decisions.cluster
        self._totals = self._sync.totals

    async def carry_out(self, step: AdminRequest) -> list[Outcome]:
        if not isinstance(step.operations[0], ElectLeader | MovePartition):
            while not self._totals.refresh():
                await self._jobs.give_way()
        outcomes, plan, pacer = [], _Plan(), Pacer()
        pacer.start_turn()
        for operation in step.operations:
            await pacer.share()
            try:
                # What is only validated is left out of the plan, and so out of the next verdict.
                outcomes.append(await self._plan(operation, None if step.validate_only else plan))
            except ApiError as error:
                outcomes.append(Outcome.of(error))
        self._refuse_oversized_moves(step, outcomes, plan.changes)
        await self._store(plan)
        return outcomes

    async def _plan(self, operation: Operation, plan: _Plan | None) -> Outcome:
        match operation:
            case CreateTopic():
                return await self._create(operation, plan)
            case GrowTopic():
                await self._grow(operation, plan)
            case AlterConfig():
                self._alter_config(operation, plan)
            case DeleteTopic() if plan:
                return self._delete(operation, plan)
            case ElectLeader(key, unclean) if plan:
                plan.changes[key] = self._decisions.elect(key, unclean)
            case MovePartition(key, replicas) if plan:
                plan.changes[key] = self._decisions.move(key, replicas)
        return Outcome()

    async def _store(self, plan: _Plan) -> None:
        if plan.changes:
            await self._sync.apply(plan.changes)
        if plan.created:
            await self._writer.create_topics(plan.created)
            await self._jobs.give_way()
            await self._sync.follow_topics([topic.name for topic in plan.created])
        if plan.grown:
            await self._writer.store_assignments(plan.grown.values())
            await self._sync.follow_topics(list(plan.grown))
        if plan.configs:
            await self._writer.store_configs(plan.configs)
            await self._sync.follow_configs()
        if plan.deleted:
            await self._writer.request_deletions(plan.deleted)
            await self._sync.follow_deletions()

    def _refuse_oversized_moves(
        self, request: AdminRequest, outcomes: list[Outcome], changes: Changes
    ) -> None:
        oversized = {
            name
            for name, indexes in by_topic(changes).items()
            if not writes.has_room_for_moves(
                self._cluster.topics[name], {index: changes[name, index] for index in indexes}
            )
        }
        for number, operation in enumerate(request.operations):
            if isinstance(operation, MovePartition) and operation.key[0] in oversized:
                changes.pop(operation.key, None)
                outcomes[number] = Outcome(
                    ErrorCode.POLICY_VIOLATION,
                    "The topic's znode has no room for so many moves. Make fewer at a time.",
                )

    def _planner(self) -> topics.Planner:
        return topics.Planner(self._totals, self._decisions.active_brokers, self._jobs.give_way)

    async def _create(self, request: CreateTopic, plan: _Plan | None) -> Outcome:
        assignment = await self._planner().plan_creation(request)
        topics.check_size(self._totals, request.name, request.config, assignment)
        outcome = Outcome(partitions=len(assignment), replication_factor=len(assignment[0]))
        if plan:
            outcome.topic_id = random_id(self._rng)
            partitions = dict(enumerate(map(PartitionState, assignment)))
            topic = Topic(request.name, outcome.topic_id, request.config, partitions)
            writes.check_fits(writes.creation_ops(topic))
            self._totals.expect(topic)
            plan.created.append(topic)
        return outcome

    async def _grow(self, request: GrowTopic, plan: _Plan | None) -> None:
        if plan and request.name in plan.grown:
            raise ApiError(ErrorCode.INVALID_REQUEST, "The request names this more than once.")
        assignment = await self._planner().plan_growth(request)
        topics.check_size(self._totals, "", {}, assignment)
        if plan:
            topic = self._cluster.topics[request.name]
            added = dict(enumerate(map(PartitionState, assignment), len(topic.partitions)))
            grown = replace(topic, partitions=topic.partitions | added)
            writes.check_fits(writes.assignment_ops(grown))
            self._totals.expect(grown)
            plan.grown[topic.name] = grown

    def _delete(self, request: DeleteTopic, plan: _Plan) -> Outcome:
        if not self._decisions.settings[config_keys.DELETE_TOPIC_ENABLE]:
            raise ApiError(
                ErrorCode.TOPIC_DELETION_DISABLED,
                "Topics cannot be deleted while delete.topic.enable is false.",
            )
        name = self._totals.by_id.get(request.topic_id) if request.name is None else request.name
        if name is None:
            raise ApiError(ErrorCode.UNKNOWN_TOPIC_ID)
        topic = topics.existing_topic(self._cluster, name)
        plan.deleted[name] = None
        return Outcome(topic_id=topic.id)

    def _alter_config(self, request: AlterConfig, plan: _Plan | None) -> None:
        entity, topic = (request.entity_type, request.name), None
        if request.entity_type == "topics":
            topic = topics.existing_topic(self._cluster, request.name)
        current = topic.config if topic else self._cluster.broker_configs.get(request.name, {})
        current = plan.configs.get(entity, current) if plan else current
        kept = {} if request.replace_all else current
        config = edit_config(request.entity_type, kept, request.edits)
        if added := dict(config.items() - current.items()):
            topics.check_size(self._totals, request.name, added, [])
        if plan:
            writes.check_fits(writes.config_ops(entity, config))
            if topic:
                self._totals.expect(replace(topic, config=config))
            plan.configs[entity] = config
