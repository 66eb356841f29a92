"""Listing, adding and removing ACLs. All go to the controller, so that a change shows at once."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache, partial

from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.results import Acl
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import BrokerError, check
from kafkalite.client._options import require_choice, require_text, require_type
from kafkalite.protocol.acls import Operation, PatternType, Permission, Resource
from kafkalite.protocol.messages.create_acls import CREATE_ACLS, AclCreation, CreateAclsRequest
from kafkalite.protocol.messages.delete_acls import (
    DELETE_ACLS,
    DeleteAclsFilter,
    DeleteAclsMatchingAcl,
    DeleteAclsRequest,
)
from kafkalite.protocol.messages.describe_acls import (
    DESCRIBE_ACLS,
    AclDescription,
    DescribeAclsRequest,
    DescribeAclsResource,
)

# In the order in which every ACL message has them.
Fields = tuple[int, str | None, int, str | None, str | None, int, int]

_ONLY_IN_FILTERS = ("ANY", "MATCH")


def filter_fields(
    resource_type: str | None,
    name: str | None,
    pattern_type: str | None,
    principal: str | None,
    host: str | None,
    operation: str | None,
    permission: str | None,
) -> Fields:
    for field, text in ("name", name), ("principal", principal), ("host", host):
        if text is not None:
            require_text(field, text)
    return (
        _number("resource_type", Resource, resource_type),
        name,
        _number("pattern_type", PatternType, pattern_type),
        principal,
        host,
        _number("operation", Operation, operation),
        _number("permission", Permission, permission),
    )


def _number(field: str, kind: type[IntEnum], text: str | None, is_filter: bool = True) -> int:
    numbers = _numbers(kind, is_filter)
    text = "any" if is_filter and text is None else text
    require_choice(field, text, numbers)
    return numbers[text or ""]


@cache
def _numbers(kind: type[IntEnum], is_filter: bool) -> dict[str, int]:
    return {m.name.lower(): m.value for m in kind if is_filter or m.name not in _ONLY_IN_FILTERS}


@cache
def _word(kind: type[IntEnum], number: int) -> str:
    return next((member.name.lower() for member in kind if member == number), "unknown")


def _acl(
    pattern: DescribeAclsResource | DeleteAclsMatchingAcl,
    entry: AclDescription | DeleteAclsMatchingAcl,
) -> Acl:
    return Acl(
        _word(Resource, pattern.resource_type),
        pattern.resource_name,
        entry.principal,
        _word(Operation, entry.operation),
        _word(Permission, entry.permission_type),
        entry.host,
        _word(PatternType, pattern.pattern_type),
    )


def _creation(acl: Acl) -> AclCreation:
    require_type(Acl, acl=acl)
    for field in ("name", "principal", "host"):
        require_text(field, getattr(acl, field))
    return AclCreation(
        _number("resource_type", Resource, acl.resource_type, False),
        acl.name,
        _number("pattern_type", PatternType, acl.pattern_type, False),
        acl.principal,
        acl.host,
        _number("operation", Operation, acl.operation, False),
        _number("permission", Permission, acl.permission, False),
    )


async def create(cluster: Cluster, acls: Acl | Iterable[Acl]) -> None:
    creations = [*map(_creation, [acls] if isinstance(acls, Acl) else acls)]
    refusals: list[BrokerError] = []

    async def attempt(batch: list[AclCreation]) -> None:
        request = CreateAclsRequest(batch)
        response = await cluster.pool.call(cluster.controller(), CREATE_ACLS, request)
        for wanted, result in zip(batch, response.results, strict=True):
            try:
                action = f"add an ACL for {wanted.resource_name!r}"
                check(result.error_code, action, result.error_message)
            except BrokerError as error:
                if error.retriable:
                    raise
                refusals.append(error)

    for batch in in_batches(creations):
        await cluster.retry(partial(attempt, batch))
    if refusals:
        raise refusals[0]


async def describe(cluster: Cluster, fields: Fields) -> list[Acl]:
    request = DescribeAclsRequest(*fields)

    async def attempt() -> list[Acl]:
        response = await cluster.pool.call(cluster.controller(), DESCRIBE_ACLS, request)
        check(response.error_code, "list ACLs", response.error_message)
        return sorted(_acl(found, each) for found in response.resources for each in found.acls)

    return await cluster.retry(attempt)


async def delete(cluster: Cluster, filters: Iterable[Fields]) -> list[Acl]:
    removed: set[Acl] = set()  # by any attempt

    async def attempt(batch: list[Fields]) -> None:
        request = DeleteAclsRequest([DeleteAclsFilter(*fields) for fields in batch])
        response = await cluster.pool.call(cluster.controller(), DELETE_ACLS, request)
        matches = [each for result in response.filter_results for each in result.matching_acls]
        removed.update(_acl(each, each) for each in matches if not each.error_code)
        for result in response.filter_results:
            check(result.error_code, "remove ACLs", result.error_message)
        for each in matches:
            check(each.error_code, f"remove an ACL of {each.resource_name!r}", each.error_message)

    for batch in in_batches(filters):
        await cluster.retry(partial(attempt, batch))
    return sorted(removed)
