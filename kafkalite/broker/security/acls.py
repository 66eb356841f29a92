"""An ACL is a pattern, which says what it covers, and an entry, which says who may do what."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple, Self

from kafkalite.protocol.acls import (
    CLUSTER_NAME,
    WILDCARD,
    Operation,
    PatternType,
    Permission,
    Resource,
)
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.create_acls import AclCreation
from kafkalite.protocol.messages.delete_acls import DeleteAclsFilter


class Pattern(NamedTuple):
    resource: Resource
    name: str
    type: PatternType

    def covers(self, name: str) -> bool:
        if self.type is PatternType.PREFIXED:
            return name.startswith(self.name)
        return self.name in (name, WILDCARD)


class Entry(NamedTuple):
    principal: str
    host: str
    operation: Operation
    permission: Permission


Entries = frozenset[Entry]


def read_creation(wanted: AclCreation) -> tuple[Pattern, Entry]:
    """Raises `ApiError`."""
    resource, type_, operation, permission = _members(
        wanted.resource_type, wanted.resource_pattern_type, wanted.operation, wanted.permission_type
    )
    if any(m.name in ("ANY", "MATCH") for m in (resource, type_, operation, permission)):
        raise _invalid("ANY and MATCH are for filters, and cannot be part of an ACL.")
    if resource is Resource.CLUSTER and wanted.resource_name != CLUSTER_NAME:
        raise _invalid(f"The cluster's name in an ACL is always {CLUSTER_NAME}.")
    if ":" not in wanted.principal:
        raise _invalid("A principal is a type and a name, such as User:alice.")
    pattern = Pattern(resource, wanted.resource_name, type_)
    return pattern, Entry(wanted.principal, wanted.host, operation, permission)


class Filter(NamedTuple):
    """None and ANY match anything. A wildcard matches only an ACL that has that wildcard."""

    resource: Resource
    type: PatternType
    operation: Operation
    permission: Permission
    name: str | None
    principal: str | None
    host: str | None

    @classmethod
    def read(cls, wanted: DeleteAclsFilter) -> Self:
        """Raises `ApiError`."""
        members = _members(
            wanted.resource_type_filter,
            wanted.pattern_type_filter,
            wanted.operation,
            wanted.permission_type,
        )
        names = wanted.resource_name_filter, wanted.principal_filter, wanted.host_filter
        return cls(*members, *names)

    def matches_pattern(self, pattern: Pattern) -> bool:
        if self.resource not in (Resource.ANY, pattern.resource):
            return False
        if self.type is PatternType.MATCH:
            return self.name is None or pattern.covers(self.name)
        return self.type in (PatternType.ANY, pattern.type) and self.name in (None, pattern.name)

    def matches_entry(self, entry: Entry) -> bool:
        return (
            self.principal in (None, entry.principal)
            and self.host in (None, entry.host)
            and self.operation in (Operation.ANY, entry.operation)
            and self.permission in (Permission.ANY, entry.permission)
        )


class FilterIndex:
    """Finds the first filter that matches an ACL, without trying each of thousands."""

    def __init__(self, filters: Sequence[Filter], patterns: Iterable[Pattern]) -> None:
        lengths = {len(p.name) for p in patterns if p.type is PatternType.PREFIXED}
        # By a pattern's name, a principal and a host. Each filter has the first position it had.
        self._by_names: dict[tuple[str | None, ...], dict[Filter, int]] = {}
        for position, wanted in enumerate(filters):
            names = {wanted.name}
            if wanted.type is PatternType.MATCH and wanted.name is not None:
                names |= {WILDCARD, *(wanted.name[:length] for length in lengths)}
            for name in names:
                key = name, wanted.principal, wanted.host
                self._by_names.setdefault(key, {}).setdefault(wanted, position)

    def first_match(self, pattern: Pattern, entry: Entry) -> int | None:
        """The filter's position."""
        found = []
        for key in product((pattern.name, None), (entry.principal, None), (entry.host, None)):
            for wanted, position in self._by_names.get(key, {}).items():
                if wanted.matches_pattern(pattern) and wanted.matches_entry(entry):
                    found.append(position)
                    break
        return min(found, default=None)


def _members(
    resource: int, type_: int, operation: int, permission: int
) -> tuple[Resource, PatternType, Operation, Permission]:
    try:
        return Resource(resource), PatternType(type_), Operation(operation), Permission(permission)
    except ValueError as error:
        raise _invalid(f"{error}.") from None


def _invalid(message: str) -> ApiError:
    return ApiError(ErrorCode.INVALID_REQUEST, message)
