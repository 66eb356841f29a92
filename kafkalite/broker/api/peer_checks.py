"""Values in a broker's message that have the right types, but that nothing should act on."""

from kafkalite.broker.controller.topics import MAX_PARTITIONS_PER_CLUSTER, MAX_PARTITIONS_PER_TOPIC
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import (
    AdminRequest,
    AlterConfig,
    ClusterUpdate,
    CreateTopic,
    ElectLeader,
    GrowTopic,
    MovePartition,
)
from kafkalite.broker.metadata.model import ALL_BROKERS, Config
from kafkalite.broker.metadata.topic_names import check_topic_name
from kafkalite.broker.metadata.validation import value_problem
from kafkalite.broker.metadata.value_kinds import MAX_INT
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.ids import NO_ID

# The controller answers only at the end, and more would outlast a client's timeout.
MAX_OPERATIONS = 10_000


def check_update(update: ClusterUpdate) -> ClusterUpdate:
    """No controller sends what this refuses: it drops the same as it reads ZooKeeper."""
    for config in update.broker_configs.values():
        _check_values(config, "brokers")
    for broker in update.brokers:
        if not all(0 <= address.port < 2**16 for address in broker.endpoints.values()):
            raise _invalid(f"Broker {broker.id} has an impossible port.")
    for topic in update.topics:
        check_topic_name(topic.name)  # which becomes a path
        _check_values(topic.config, "topics")
        if len(topic.id) != len(NO_ID):
            raise _invalid(f"The id of {topic.name} is no UUID.")
        for index, state in topic.partitions.items():
            numbers = index, state.leader, state.leader_epoch, *state.replicas, *state.isr
            if index < 0 or not state.replicas or min(numbers) < -1 or max(numbers) > MAX_INT:
                raise _invalid(f"No partition can have the state given for {topic.name}-{index}.")
    return update


def _check_values(config: Config, entity_type: str) -> None:
    known = config_keys.BY_TOPIC_NAME if entity_type == "topics" else config_keys.BY_BROKER_NAME
    for name, text in config.items():
        # A later release may know more names.
        if name in known and (problem := value_problem(known[name], name, text)):
            raise _invalid(problem)


def check_administration(request: AdminRequest) -> AdminRequest:
    changes = [op for op in request.operations if not isinstance(op, ElectLeader | MovePartition)]
    if 0 < len(changes) < len(request.operations):
        raise _invalid("Elections and moves cannot be mixed with other changes.")
    partitions = sum(
        op.partitions
        for op in changes
        if isinstance(op, CreateTopic | GrowTopic) and 0 < op.partitions <= MAX_PARTITIONS_PER_TOPIC
    )
    if (
        len(changes) > MAX_OPERATIONS
        or max(partitions, len(request.operations)) > MAX_PARTITIONS_PER_CLUSTER
    ):
        raise ApiError(
            ErrorCode.POLICY_VIOLATION,
            f"One request may change {MAX_OPERATIONS} topics and {MAX_PARTITIONS_PER_CLUSTER} "
            "partitions. Split it.",
        )
    for op in changes:
        if isinstance(op, AlterConfig) and op.entity_type != "topics":
            is_id = op.name.isascii() and op.name.isdigit() and len(op.name) <= 10
            if op.entity_type != "brokers" or not (is_id or op.name == ALL_BROKERS):
                raise _invalid("Only topics and brokers have settings.")
    return request


def _invalid(message: str) -> ApiError:
    return ApiError(ErrorCode.INVALID_REQUEST, message)
