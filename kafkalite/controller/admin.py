"""What clients ask the controller to do.

Each operation writes the znodes that a ZooKeeper tool would, then has the mirror catch up, just as
its watch would a moment later. So there is one way for a topic to come, change and go.
"""

import random

from kafkalite.controller import topics
from kafkalite.controller.decisions import Changes, Decisions
from kafkalite.controller.mirror import Mirror
from kafkalite.controller.writes import Writer, check_fits, has_room_for_moves
from kafkalite.metadata import table, znodes
from kafkalite.metadata.control import (
    AdminRequest,
    AdminResult,
    AlterConfig,
    CreateTopic,
    DeleteTopic,
    ElectLeader,
    GrowTopic,
    MovePartition,
    Outcome,
)
from kafkalite.metadata.model import PartitionState, Topic
from kafkalite.metadata.validation import edit_config
from kafkalite.net.pacer import Pacer
from kafkalite.protocol.common import by_topic
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import random_id
from kafkalite_zk.store import Create, RequestTooLarge


class Administrator:
    def __init__(
        self, decisions: Decisions, mirror: Mirror, writer: Writer, rng: random.Random
    ) -> None:
        self._decisions = decisions
        self._cluster = decisions.cluster
        self._mirror = mirror
        self._census = mirror.census
        self._writer = writer
        self._rng = rng

    async def carry_out(self, request: AdminRequest) -> AdminResult:
        outcomes = []
        changes: Changes = {}
        planned: list[Topic] = []
        self._census.refresh()
        pacer = Pacer()
        pacer.start_turn()
        for operation in request.operations:
            await pacer.share()  # operations that are refused, or only validated, never wait
            outcome = Outcome()
            if not isinstance(operation, CreateTopic):
                await self._create(planned)
                self._census.refresh()
            try:
                match operation:
                    case CreateTopic():
                        outcome = self._plan(operation, request.validate_only, planned)
                    case GrowTopic():
                        await self._grow(operation, request.validate_only)
                    case DeleteTopic():
                        outcome = await self._delete(operation)
                    case AlterConfig():
                        await self._alter_config(operation, request.validate_only)
                    case ElectLeader(key, unclean):
                        changes[key] = self._decisions.elect(key, unclean)
                    case MovePartition(key, replicas):
                        changes[key] = self._decisions.move(key, replicas)
            except ApiError as error:
                outcome = Outcome.of(error)
            except RequestTooLarge:
                outcome = Outcome(ErrorCode.INVALID_REQUEST, "That does not fit in a 1 MB znode.")
            outcomes.append(outcome)
        await self._create(planned)
        self._refuse_oversized_moves(request, outcomes, changes)
        await self._mirror.apply(changes)
        return AdminResult(outcomes)

    def _refuse_oversized_moves(
        self, request: AdminRequest, outcomes: list[Outcome], changes: Changes
    ) -> None:
        oversized = {
            name
            for name, indexes in by_topic(changes).items()
            if not has_room_for_moves(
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

    def _plan(self, request: CreateTopic, validate_only: bool, planned: list[Topic]) -> Outcome:
        assignment = topics.plan_creation(self._census, self._decisions.active_brokers, request)
        topics.check_size(self._census, request.name, request.config, assignment)
        outcome = Outcome(partitions=len(assignment), replication_factor=len(assignment[0]))
        if not validate_only:
            outcome.topic_id = random_id(self._rng)
            partitions = dict(enumerate(map(PartitionState, assignment)))
            topic = Topic(request.name, outcome.topic_id, request.config, partitions)
            check_fits(topic)
            self._census.expect(topic)
            planned.append(topic)
        return outcome

    async def _create(self, planned: list[Topic]) -> None:
        """A request's topics are made together, in as many round trips as one would take."""
        if planned:
            await self._writer.create_topics(planned)
            await self._mirror.follow_topics([topic.name for topic in planned])
            planned.clear()

    async def _grow(self, request: GrowTopic, validate_only: bool) -> None:
        assignment = topics.plan_growth(self._census, self._decisions.active_brokers, request)
        topics.check_size(self._census, "", {}, assignment)
        if not validate_only:
            topic = self._cluster.topics[request.name]
            added = dict(enumerate(map(PartitionState, assignment), len(topic.partitions)))
            await self._mirror.add_partitions(topic, topic.partitions | added)

    async def _delete(self, request: DeleteTopic) -> Outcome:
        if not self._decisions.settings[table.DELETE_TOPIC_ENABLE]:
            raise ApiError(
                ErrorCode.TOPIC_DELETION_DISABLED,
                "Topics cannot be deleted while delete.topic.enable is false.",
            )
        if request.name is not None:
            topic = topics.existing_topic(self._cluster, request.name)
        elif found := [t for t in self._cluster.topics.values() if t.id == request.topic_id]:
            topic = found[0]
        else:
            raise ApiError(ErrorCode.UNKNOWN_TOPIC_ID)
        await self._writer.write(Create(f"{znodes.DELETE_TOPICS}/{topic.name}"))
        await self._mirror.follow_deletions()
        return Outcome(topic_id=topic.id)

    async def _alter_config(self, request: AlterConfig, validate_only: bool) -> None:
        if request.entity_type == "topics":
            current = topics.existing_topic(self._cluster, request.name).config
        else:
            current = self._cluster.broker_configs.get(request.name, {})
        config = edit_config(
            request.entity_type, {} if request.replace_all else current, request.edits
        )
        if added := dict(config.items() - current.items()):
            topics.check_size(self._census, request.name, added, [])
        if not validate_only:
            await self._writer.store_config(request.entity_type, request.name, config)
            await self._mirror.follow_configs()
