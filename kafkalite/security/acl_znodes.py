"""Where ACLs are in ZooKeeper, and what they look like there. All is as in Kafka."""

import contextlib
from collections.abc import Callable
from enum import IntEnum
from typing import Literal, TypeVar

from msgspec import Struct

from kafkalite.metadata import znodes
from kafkalite.protocol.acls import (
    EVERYONE,
    OPERATIONS,
    WILDCARD,
    Operation,
    PatternType,
    Permission,
    spelling,
)
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.security.acls import Entries, Entry, Pattern
from kafkalite_zk.checks import check_path
from kafkalite_zk.store import (
    ConnectionLost,
    Create,
    Delete,
    Node,
    Op,
    Rejected,
    RequestTooLarge,
    Set,
    Store,
    StoreError,
)

Member = TypeVar("Member", bound=IntEnum)
Edit = Callable[[Entries], Entries]  # may be called more than once

_ROOTS = {PatternType.LITERAL: "/kafka-acl", PatternType.PREFIXED: "/kafka-acl-extended/prefixed"}
_NOTICES = {
    PatternType.LITERAL: "/kafka-acl-changes",
    PatternType.PREFIXED: "/kafka-acl-extended-changes",
}
# Each of these znodes has a child for every pattern of one kind.
PARENTS = {
    f"{root}/{spelling(resource)}": (resource, type_)
    for type_, root in _ROOTS.items()
    for resource in OPERATIONS
}
PERSISTENT_PATHS = (*PARENTS, *_NOTICES.values())

# What a malformed znode counts as, since any denial at all may have been meant.
LOCKED = frozenset({Entry(EVERYONE, WILDCARD, Operation.ALL, Permission.DENY)})

_MAX_NAME_BYTES = 1024
_NOTICES_KEPT = 100


class _StoredEntry(Struct, rename="camel"):
    principal: str
    permission_type: str
    operation: str
    host: str


class _AclZnode(Struct):
    version: Literal[1]
    acls: list[_StoredEntry]


class _PrefixedNotice(Struct, rename="camel"):
    version: int
    resource_type: str
    name: str
    pattern_type: str


def path_of(pattern: Pattern) -> str:
    return f"{_ROOTS[pattern.type]}/{spelling(pattern.resource)}/{pattern.name}"


def check_name(pattern: Pattern) -> None:
    """Raises `ApiError`. Names are not escaped, so they must do as they are for a znode."""
    try:
        check_path(path_of(pattern))
        if "/" not in pattern.name and len(pattern.name.encode()) <= _MAX_NAME_BYTES:
            return
    except StoreError:
        pass
    raise ApiError(ErrorCode.INVALID_REQUEST, f"No ACL can name {pattern.name[:50]!r}.")


def entries_in(pattern: Pattern, node: Node | None) -> Entries:
    """Raises `MalformedZnode`."""
    if node is None:
        return frozenset()
    path = path_of(pattern)
    stored = znodes.decode(path, node, _AclZnode).acls
    try:
        return frozenset(map(_entry, stored))
    except ValueError as error:
        raise znodes.MalformedZnode(f"The znode {path} is malformed: {error}") from None


def _entry(stored: _StoredEntry) -> Entry:
    if ":" not in stored.principal:
        raise ValueError(f"{stored.principal[:50]!r} is no principal")
    operation = _member(Operation, stored.operation)
    return Entry(
        stored.principal, stored.host, operation, _member(Permission, stored.permission_type)
    )


def _member(kind: type[Member], text: str) -> Member:
    for member in kind:
        if member.name.replace("_", "") == text.upper() != "ANY":
            return member
    raise ValueError(f"{text[:50]!r} is no {kind.__name__.lower()}")


def _encode(entries: Entries) -> bytes:
    stored = [
        _StoredEntry(each.principal, spelling(each.permission), spelling(each.operation), each.host)
        for each in sorted(entries)
    ]
    return znodes.encode(_AclZnode(1, stored))


async def edit_acls(store: Store, pattern: Pattern, edit: Edit) -> None:
    """Read, edit and write, or raise `ApiError`. The version keeps writers from undoing others."""
    path = path_of(pattern)
    while True:
        node = await store.get(path)
        try:
            before = entries_in(pattern, node)
            after = edit(before)
        except znodes.MalformedZnode as error:
            # Taking the denial away discards the znode. Nothing else may write over it.
            if (after := edit(before := LOCKED)) - LOCKED:
                message = f"{error}. Repair it, or first remove all of this resource's ACLs."
                raise ApiError(ErrorCode.UNKNOWN_SERVER_ERROR, message) from None
        if after == before:
            return
        change: Op
        if not node:
            change = Create(path, _encode(after))
        elif after or await store.children(path):  # Kafka makes children of names with a slash
            change = Set(path, _encode(after), node.version)
        else:
            change = Delete(path, node.version)
        try:
            await store.write(change, _notice(pattern))
            return
        except RequestTooLarge:
            message = "The resource's ACLs would not fit in a znode."
            raise ApiError(ErrorCode.INVALID_REQUEST, message) from None
        except (Rejected, ConnectionLost):
            await store.ensure(path.rpartition("/")[0])
            await store.ensure(_NOTICES[pattern.type])


def _notice(pattern: Pattern) -> Create:
    """For whatever else follows Kafka's znodes. Brokers watch the ACLs themselves."""
    data = f"{pattern.resource.name}:{pattern.name}".encode()
    if pattern.type is PatternType.PREFIXED:
        data = znodes.encode(
            _PrefixedNotice(1, pattern.resource.name, pattern.name, pattern.type.name)
        )
    return Create(f"{_NOTICES[pattern.type]}/acl_changes_", data, sequential=True)


async def drop_old_notices(store: Store) -> None:
    for parent in _NOTICES.values():
        old = (await store.children(parent))[:-_NOTICES_KEPT][:1000]
        if old:
            # Another broker may be doing the same, and the next change will try again.
            with contextlib.suppress(Rejected, ConnectionLost):
                await store.write(*(Delete(f"{parent}/{name}") for name in old))
