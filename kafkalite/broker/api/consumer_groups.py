"""ConsumerGroupHeartbeat and ConsumerGroupDescribe (KIP-848)."""

from collections.abc import Iterable

from kafkalite.broker.api.authorization import Call, Caller
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.group_membership import client_of, named
from kafkalite.broker.api.groups import GROUP_OPERATIONS
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import PerItem, code_and_message
from kafkalite.broker.groups import protocols
from kafkalite.broker.groups.consumer.group import ConsumerGroup, Partition
from kafkalite.broker.groups.consumer.heartbeats import Heartbeat, by_topic_id
from kafkalite.broker.groups.consumer.reconciling import assignor_of
from kafkalite.broker.groups.protocols import AnyGroup
from kafkalite.broker.groups.step import Step
from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.common import OPERATIONS_OMITTED
from kafkalite.protocol.messages.consumer_group_describe import (
    CLASSIC_MEMBER,
    CONSUMER_GROUP_DESCRIBE,
    CONSUMER_MEMBER,
    Assignment,
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
    DescribedGroup,
    Member,
    TopicPartitions,
)
from kafkalite.protocol.messages.consumer_group_heartbeat import (
    CONSUMER_GROUP_HEARTBEAT,
    JOINING,
    RESTARTING,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
)


async def heartbeat(
    context: Context, request: ConsumerGroupHeartbeatRequest
) -> ConsumerGroupHeartbeatResponse:
    services = context.services
    try:
        _check(context, request)
        call = Heartbeat(request, *client_of(context), await _matched_topics(context, request))
        services.limits.admit_group(services.groups, request.group_id)
        return await services.groups.ask(request.group_id, protocols.consumer_heartbeat, call)
    except ApiError as error:
        return ConsumerGroupHeartbeatResponse(0, error.code, error.message)


def _check(context: Context, request: ConsumerGroupHeartbeatRequest) -> None:
    epoch = request.member_epoch
    is_joining = epoch == JOINING
    may_lack_id = is_joining and context.version == 0
    subscription = request.subscribed_topic_names, request.subscribed_topic_regex
    faults = {
        "The group id is empty.": not request.group_id.strip(),
        "The member id is empty.": not request.member_id.strip() and not may_lack_id,
        "The instance id is empty.": request.instance_id == "",
        "The rack id is empty.": request.rack_id == "",
        "There is no such member epoch.": epoch < RESTARTING,
        "Only a static member can leave for a while.": epoch == RESTARTING
        and request.instance_id is None,
        "A member must join with a rebalance timeout.": is_joining
        and request.rebalance_timeout_ms == -1,
        "A member must join with an empty list of partitions.": is_joining
        and request.topic_partitions != [],
        "A member must join with topics or a pattern.": is_joining and subscription == (None, None),
    }
    for message, is_found in faults.items():
        if is_found:
            raise ApiError(ErrorCode.INVALID_REQUEST, message)
    offered = context.services.cache.settings[config_keys.CONSUMER_ASSIGNORS]
    if (assignor := request.server_assignor) is not None and assignor not in offered:
        message = f"There is no assignor {assignor[:200]!r}. This broker has {', '.join(offered)}."
        raise ApiError(ErrorCode.UNSUPPORTED_ASSIGNOR, message)


async def _matched_topics(
    context: Context, request: ConsumerGroupHeartbeatRequest
) -> frozenset[str]:
    """Found anew for each heartbeat, so a pattern follows both the topics and the ACLs."""
    groups, pattern = context.services.groups, request.subscribed_topic_regex
    if pattern is None and request.member_epoch > JOINING:
        pattern = groups.decide(request.group_id, _pattern_of, request.member_id)
    if not pattern or request.member_epoch < JOINING:
        return frozenset()
    names = await groups.patterns.topics_of(pattern, context.pacer)
    if not context.services.acls:
        return names
    caller, visible = Caller(context, CONSUMER_GROUP_HEARTBEAT.name), []
    for name in names:
        if caller.may(Operation.DESCRIBE, Resource.TOPIC, name):
            visible.append(name)
        await context.pacer.share()
    return frozenset(visible)


def _pattern_of(_step: Step, group: AnyGroup, member_id: str) -> str | None:
    member = group.members.get(member_id) if isinstance(group, ConsumerGroup) else None
    return member.pattern if member else None


async def _guard_heartbeat(
    call: Call[ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse],
) -> ConsumerGroupHeartbeatResponse:
    denial = call.denial(Operation.READ, Resource.GROUP, call.request.group_id)
    for name in call.request.subscribed_topic_names or ():
        denial = denial or call.denial(Operation.DESCRIBE, Resource.TOPIC, name)
    return await call.unless(denial)


async def describe(
    context: Context, request: ConsumerGroupDescribeRequest
) -> ConsumerGroupDescribeResponse:
    response = ConsumerGroupDescribeResponse()
    for group_id in dict.fromkeys(request.group_ids):
        await context.pacer.share()
        try:
            described = context.services.groups.decide(named(group_id), _describe, request)
        except ApiError as error:
            described = DescribedGroup(error.code, error.message, group_id)
        response.groups.append(described)
    return response


def _describe(step: Step, group: AnyGroup, request: ConsumerGroupDescribeRequest) -> DescribedGroup:
    if not isinstance(group, ConsumerGroup):  # on which tools try DescribeGroups
        raise ApiError(ErrorCode.GROUP_ID_NOT_FOUND, "There is no such consumer group.")

    def assignment(partitions: Iterable[Partition]) -> Assignment:
        names, topics = step.topic_names, by_topic_id(partitions)
        return Assignment([TopicPartitions(t, names[t], topics[t]) for t in topics if t in names])

    members = [
        Member(
            *(m.id, m.instance_id, m.rack_id, m.epoch, m.client_id, m.client_host),
            *(sorted(m.topic_names), m.pattern or "", assignment(m.assigned), assignment(m.target)),
            CLASSIC_MEMBER if m.classic_protocols else CONSUMER_MEMBER,
        )
        for m in group.members.values()
    ]
    return DescribedGroup(
        *(0, None, group.id, group.state, group.epoch, group.assignment_epoch),
        *(assignor_of(step, group), members),
        GROUP_OPERATIONS if request.include_authorized_operations else OPERATIONS_OMITTED,
    )


async def _guard_describe(
    call: Call[ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse],
) -> ConsumerGroupDescribeResponse:
    response = await call.per_item(
        _DESCRIBE_REFUSAL, lambda group: call.denial(Operation.DESCRIBE, Resource.GROUP, group)
    )
    for place, group in enumerate(response.groups):
        shares = [share for m in group.members for share in (m.assignment, m.target_assignment)]
        topics = {topic.topic_name for share in shares for topic in share.topic_partitions}
        if any(call.denial(Operation.DESCRIBE, Resource.TOPIC, name) for name in sorted(topics)):
            code = ErrorCode.TOPIC_AUTHORIZATION_FAILED
            message = "The group reads a topic that you may not describe."
            response.groups[place] = DescribedGroup(code, message, group.group_id)
        elif group.authorized_operations != OPERATIONS_OMITTED:
            group.authorized_operations = call.operations(Resource.GROUP, group.group_id)
    return response


def _not_described(group_id: str, code: int) -> DescribedGroup:
    return DescribedGroup(code, None, group_id)


_DESCRIBE_REFUSAL = PerItem(
    CONSUMER_GROUP_DESCRIBE,
    _not_described,
    items=lambda request: request.group_ids,
    results=lambda response: response.groups,
)
_HEARTBEAT_REFUSAL = code_and_message(CONSUMER_GROUP_HEARTBEAT)
HANDLERS = (
    Handler(CONSUMER_GROUP_HEARTBEAT, heartbeat, _guard_heartbeat, _HEARTBEAT_REFUSAL),
    Handler(CONSUMER_GROUP_DESCRIBE, describe, _guard_describe, _DESCRIBE_REFUSAL),
)
