"""Judging requests to create and grow topics, and working out where their replicas go."""

from collections.abc import Sequence
from typing import NamedTuple

from kafkalite.broker.controller.jobs import STEP, Job
from kafkalite.broker.controller.placement import Load, Replicas, place
from kafkalite.broker.controller.topic_totals import TopicTotals, message_size
from kafkalite.broker.metadata.control import CreateTopic, GrowTopic
from kafkalite.broker.metadata.model import BrokerInfo, Cluster, Config, Topic
from kafkalite.broker.metadata.topic_names import (
    INTERNAL_TOPICS,
    MAX_NAME_LENGTH,
    check_topic_name,
    collision_key,
)
from kafkalite.broker.metadata.validation import check_config
from kafkalite.net.peer import MAX_ARGUMENT_BYTES
from kafkalite.protocol.errors import ApiError, ErrorCode

# A topic's assignment must fit in one znode, and the list of all topics in one reply.
MAX_PARTITIONS_PER_TOPIC = 20_000
MAX_PARTITIONS_PER_CLUSTER = 200_000
_MAX_CASE_TWIN_LENGTH = 226  # its directories' names also hold its id, in 255 bytes


def existing_topic(cluster: Cluster, name: str) -> Topic:
    if name not in cluster.topics:
        raise ApiError(
            ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
            f"The topic '{name[:MAX_NAME_LENGTH]}' does not exist.",
        )
    return cluster.topics[name]


class Planner(NamedTuple):
    totals: TopicTotals
    brokers: Sequence[BrokerInfo]  # those that take new replicas
    give_way: Job

    async def plan_creation(self, request: CreateTopic) -> list[Replicas]:
        """Of several faults, the one reported is the one that Kafka finds first."""
        name, count, factor = request.name, request.partitions, request.replication_factor
        if name in self.totals:
            raise ApiError(ErrorCode.TOPIC_ALREADY_EXISTS, f"Topic '{name}' already exists.")
        if not request.assignment:
            _check_counts(self.brokers, count, factor)
        _check_new_name(self.totals, name)
        assignment = [replicas for _, replicas in sorted(request.assignment.items())]
        if sorted(request.assignment) != list(range(len(assignment))):
            raise _bad_assignment("Partitions must be numbered from 0, without gaps.")
        if assignment:
            _check_assignment(self.totals, assignment, len(assignment[0]), 0)
        check_config("topics", request.config)
        return assignment or await self._place(count, factor, [])

    async def plan_growth(self, request: GrowTopic) -> list[Replicas]:
        """The replicas of the added partitions."""
        states = existing_topic(self.totals.cluster, request.name).partitions.values()
        current = [state.replicas for state in states]
        if request.name in INTERNAL_TOPICS:
            raise ApiError(
                ErrorCode.INVALID_REQUEST,
                f"{request.name} cannot grow: its count decides where each id's state is kept.",
            )
        if any(state.is_moving for state in states):
            raise ApiError(
                ErrorCode.REASSIGNMENT_IN_PROGRESS,
                f"Topic '{request.name}' cannot grow while its partitions are being moved.",
            )
        added = request.partitions - len(current)
        if added <= 0:
            raise ApiError(
                ErrorCode.INVALID_PARTITIONS,
                f"Topic already has {len(current)} partitions."
                + (f" It cannot shrink to {request.partitions}." if added else ""),
            )
        if request.assignment is None:
            return await self._place(added, len(current[0]), current)
        if len(request.assignment) != added:
            raise _bad_assignment(
                f"{added} partitions are to be added, but {len(request.assignment)} are assigned."
            )
        named = {broker for replicas in request.assignment for broker in replicas}
        if unknown := named - self.totals.cluster.brokers.keys():
            raise _bad_assignment(f"No live broker has the id {min(unknown)}.")
        _check_assignment(self.totals, request.assignment, len(current[0]), len(current))
        return request.assignment

    async def _place(self, count: int, factor: int, current: list[Replicas]) -> list[Replicas]:
        _check_counts(self.brokers, count, factor)
        _check_room(self.totals, count, len(current))
        placed: list[Replicas] = []
        load = Load.of(current)
        # A multiple of the brokers, so that each step comes out even.
        per_step = max(STEP // len(self.brokers), 1) * len(self.brokers)
        while left := count - len(placed):
            if placed:
                await self.give_way()
            more = place(self.brokers, min(left, per_step), factor, load, self.totals.load)
            load = load.plus(more)
            placed += more
        return placed


def _check_new_name(totals: TopicTotals, name: str) -> None:
    check_topic_name(name)
    if twin := totals.by_collision_key.get(collision_key(name)):
        raise ApiError(
            ErrorCode.INVALID_TOPIC_EXCEPTION,
            f"Topic '{name}' collides with '{twin}': '.' and '_' count as the same.",
        )
    if len(name) > _MAX_CASE_TWIN_LENGTH and name.lower() in totals.by_lower_case:
        raise ApiError(
            ErrorCode.INVALID_TOPIC_EXCEPTION,
            f"Names that differ only in case may have {_MAX_CASE_TWIN_LENGTH} characters.",
        )


def _check_counts(brokers: Sequence[BrokerInfo], count: int, replication_factor: int) -> None:
    if count <= 0:
        raise ApiError(ErrorCode.INVALID_PARTITIONS, "A topic needs at least one partition.")
    if replication_factor <= 0:
        raise ApiError(ErrorCode.INVALID_REPLICATION_FACTOR, "A topic needs at least one replica.")
    if replication_factor > len(brokers):
        raise ApiError(
            ErrorCode.INVALID_REPLICATION_FACTOR,
            f"Replication factor: {replication_factor} larger than available brokers: "
            f"{len(brokers)}. Start more brokers, or ask for fewer replicas.",
        )


def _check_assignment(
    totals: TopicTotals, assignment: list[Replicas], replication_factor: int, existing: int
) -> None:
    _check_room(totals, len(assignment), existing)
    for replicas in assignment:
        if not replicas or len(replicas) != replication_factor:
            raise _bad_assignment("Every partition needs the same number of replicas, at least 1.")
        if len(set(replicas)) != len(replicas) or min(replicas) < 0:
            raise _bad_assignment("A partition's replicas must be different, valid broker ids.")


def _check_room(totals: TopicTotals, added: int, existing: int) -> None:
    total = totals.load.leads.total()  # each partition has one preferred leader
    if existing + added > MAX_PARTITIONS_PER_TOPIC or total + added > MAX_PARTITIONS_PER_CLUSTER:
        raise ApiError(
            ErrorCode.INVALID_PARTITIONS,
            f"A topic may have {MAX_PARTITIONS_PER_TOPIC} partitions, "
            f"and a cluster {MAX_PARTITIONS_PER_CLUSTER}.",
        )


def check_size(totals: TopicTotals, name: str, config: Config, assignment: list[Replicas]) -> None:
    """A starting broker is told of the whole cluster in one message, which must take this too."""
    total = totals.size + message_size(name, config, len(assignment), sum(map(len, assignment)))
    total += sum(message_size(*entry) for entry in totals.cluster.broker_configs.items())
    if total > (limit := MAX_ARGUMENT_BYTES * 3 // 4):
        raise ApiError(
            ErrorCode.POLICY_VIOLATION,
            f"The cluster's topics and settings may take {limit} bytes to describe.",
        )


def _bad_assignment(message: str) -> ApiError:
    return ApiError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
