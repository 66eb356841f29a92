"""Listing, adding and removing ACLs. All go to the controller, so that a change shows at once."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.results import Acl
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import BrokerError, check, refusal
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


class Filter(NamedTuple):
    """The fields of an `Acl` to look for. None matches anything."""

    resource_type: str | None = None
    name: str | None = None
    principal: str | None = None
    operation: str | None = None
    permission: str | None = None
    host: str | None = None
    pattern_type: str | None = None


def _fields(acl: Acl | Filter) -> Fields:
    is_filter = isinstance(acl, Filter)

    def number(field: str, kind: type[IntEnum], word: str | None) -> int:
        numbers = _numbers(kind, is_filter)
        word = "any" if is_filter and word is None else word
        require_choice(field, word, numbers)
        return numbers[word or ""]

    for field, text in ("name", acl.name), ("principal", acl.principal), ("host", acl.host):
        if not is_filter or text is not None:
            require_text(field, text)
    return (
        number("resource_type", Resource, acl.resource_type),
        acl.name,
        number("pattern_type", PatternType, acl.pattern_type),
        acl.principal,
        acl.host,
        number("operation", Operation, acl.operation),
        number("permission", Permission, acl.permission),
    )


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
    kind, _, pattern_type, _, _, operation, permission = _fields(acl)
    return AclCreation(kind, acl.name, pattern_type, acl.principal, acl.host, operation, permission)


async def create(cluster: Cluster, acls: Acl | Iterable[Acl]) -> None:
    creations = [*map(_creation, [acls] if isinstance(acls, Acl) else acls)]
    refusals: list[BrokerError] = []

    async def attempt(batch: list[AclCreation]) -> None:
        response = await cluster.ask_controller(CREATE_ACLS, CreateAclsRequest(batch))
        for wanted, result in zip(batch, response.results, strict=True):
            if result.error_code:
                action = f"add an ACL for {wanted.resource_name!r}"
                error = refusal(result.error_code, action, result.error_message)
                if error.retriable:
                    raise error
                refusals.append(error)

    for batch in in_batches(creations):
        await cluster.retry(attempt, batch)
    if refusals:
        raise refusals[0]


async def describe(cluster: Cluster, wanted: Filter) -> list[Acl]:
    response = await cluster.ask_controller(DESCRIBE_ACLS, DescribeAclsRequest(*_fields(wanted)))
    check(response.error_code, "list ACLs", response.error_message)
    return sorted(_acl(found, each) for found in response.resources for each in found.acls)


async def delete(cluster: Cluster, filters: Iterable[Filter]) -> list[Acl]:
    removed: set[Acl] = set()  # by any attempt

    async def attempt(batch: list[Fields]) -> None:
        request = DeleteAclsRequest([DeleteAclsFilter(*fields) for fields in batch])
        response = await cluster.ask_controller(DELETE_ACLS, request)
        matches = [each for result in response.filter_results for each in result.matching_acls]
        removed.update(_acl(each, each) for each in matches if not each.error_code)
        for result in response.filter_results:
            check(result.error_code, "remove ACLs", result.error_message)
        for each in matches:
            check(each.error_code, f"remove an ACL of {each.resource_name!r}", each.error_message)

    for batch in in_batches([_fields(each) for each in filters]):
        await cluster.retry(attempt, batch)
    return sorted(removed)
