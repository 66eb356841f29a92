"""DescribeClientQuotas and AlterClientQuotas."""

from collections.abc import Sequence
from functools import partial

from kafkalite.broker.api.authorization import on_cluster
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.forwarding import for_each, repeated
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.refusal import Whole, code_and_message, explained
from kafkalite.broker.metadata.entities import Entity
from kafkalite.broker.metadata.model import Config
from kafkalite.broker.metadata.quotas import is_quota, path_of, quota_problem
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.alter_client_quotas import (
    ALTER_CLIENT_QUOTAS,
    AlterClientQuotasRequest,
    AlterClientQuotasResponse,
    OpData,
    QuotaAlteration,
    QuotaResult,
)
from kafkalite.protocol.messages.client_quotas import CLIENT_ID, DEFAULT, IP, USER, QuotaEntity
from kafkalite.protocol.messages.describe_client_quotas import (
    DESCRIBE_CLIENT_QUOTAS,
    ComponentData,
    DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
    EntryData,
    MatchType,
    ValueData,
)

_invalid = partial(ApiError, ErrorCode.INVALID_REQUEST)


async def describe_client_quotas(
    context: Context, request: DescribeClientQuotasRequest
) -> DescribeClientQuotasResponse:
    """Only what is enforced is described."""
    try:
        wanted = _components(request)
    except ApiError as error:
        return DescribeClientQuotasResponse(0, error.code, error.message)
    found: dict[QuotaEntity, list[ValueData]] = {}
    for key, manager in context.services.quotas.managers.items() if IP not in wanted else ():
        for entity, rate in manager.rates.items():
            parts = (wanted.get(USER), entity.user), (wanted.get(CLIENT_ID), entity.client_id)
            if all(_matches(component, name, request.strict) for component, name in parts):
                found.setdefault(entity, []).append(ValueData(key, rate))
    entries = [EntryData(entity.to_wire(), values) for entity, values in found.items()]
    return DescribeClientQuotasResponse(entries=entries)


def _components(request: DescribeClientQuotasRequest) -> dict[str, ComponentData]:
    wanted: dict[str, ComponentData] = {}
    for each in request.components:
        kind = each.entity_type
        if kind not in (USER, CLIENT_ID, IP):
            code = ErrorCode.UNSUPPORTED_VERSION if kind else ErrorCode.INVALID_REQUEST
            raise ApiError(code, f"No entity is of the type {kind[:50]!r}.")
        if kind in wanted:
            raise _invalid(f"The filter names the type {kind} twice.")
        if each.match_type not in [*MatchType]:
            raise _invalid(f"There is no match type {each.match_type}.")
        if each.match_type == MatchType.EXACT and each.match is None:
            raise _invalid("An exact match needs a name.")
        wanted[kind] = each
    if IP in wanted and len(wanted) > 1:
        raise _invalid("An address cannot be combined with a user or a client id.")
    return wanted


def _matches(component: ComponentData | None, name: str | None, is_strict: bool) -> bool:
    if component is None:
        return name is None or not is_strict
    if component.match_type == MatchType.EXACT:
        return name == component.match != DEFAULT
    return name == DEFAULT if component.match_type == MatchType.DEFAULT else name is not None


async def alter_client_quotas(
    context: Context, request: AlterClientQuotasRequest
) -> AlterClientQuotasResponse:
    results = [QuotaResult(entity=entry.entity) for entry in request.entries]
    wanted: dict[Entity, list[tuple[QuotaAlteration, QuotaResult]]] = {}
    for entry, result in zip(request.entries, results, strict=True):
        await context.pacer.share()
        try:
            path = path_of(_checked_entity(entry))
            for op in entry.ops:
                if not op.remove and (problem := quota_problem(op.key, op.value)):
                    raise _invalid(problem)
            wanted.setdefault(path, []).append((entry, result))
        except ApiError as error:
            result.error_code, result.error_message = error.code, error.message

    async def alter(path: Entity) -> None:
        ops = [op for entry, _ in wanted[path] for op in entry.ops]
        try:
            await context.services.entities.edit(path, partial(_altered, ops))
        except ApiError as error:
            for _, result in wanted[path]:
                result.error_code, result.error_message = error.code, error.message

    if not request.validate_only:
        await for_each(list(wanted), alter)
    return AlterClientQuotasResponse(entries=results)


def _checked_entity(entry: QuotaAlteration) -> QuotaEntity:
    kinds = [part.entity_type for part in entry.entity]
    if not kinds or repeated(kinds) or not {*kinds} <= {USER, CLIENT_ID}:
        raise _invalid("A quota is for a user, a client id, or one of each. Nothing else has any.")
    if any(part.entity_name == "" for part in entry.entity):
        raise _invalid("A name must not be empty.")
    return QuotaEntity.from_wire(entry.entity)


def _altered(ops: Sequence[OpData], config: Config) -> Config:
    config = dict(config)
    for op in ops:
        if not op.remove:
            config[op.key] = str(min(int(op.value), MAX_LONG))
        elif is_quota(op.key):  # the right to set quotas is no right to remove passwords
            config.pop(op.key, None)
    return config


def _refuse_alter(
    context: Context, request: AlterClientQuotasRequest, code: int
) -> AlterClientQuotasResponse:
    results = [explained(QuotaResult(code, None, entry.entity)) for entry in request.entries]
    return AlterClientQuotasResponse(entries=results)


HANDLERS = (
    Handler(
        DESCRIBE_CLIENT_QUOTAS,
        describe_client_quotas,
        on_cluster(Operation.DESCRIBE_CONFIGS),
        code_and_message(DESCRIBE_CLIENT_QUOTAS),
    ),
    Handler(
        ALTER_CLIENT_QUOTAS,
        alter_client_quotas,
        on_cluster(Operation.ALTER_CONFIGS),
        Whole(_refuse_alter),
    ),
)
