"""Where ACLs are in ZooKeeper, and what they look like there. All is as in Kafka."""

import contextlib
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Literal, TypeVar

from msgspec import Struct

from kafkalite.broker.metadata import znodes
from kafkalite.broker.security.acls import Entries, Entry, Pattern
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
from kafkalite.store.checks import check_path
from kafkalite.store.interface import (
    ConnectionLost,
    Create,
    Delete,
    Node,
    NoNode,
    Op,
    Rejected,
    Set,
    Store,
    StoreError,
)
from kafkalite.store.multis import fits, pack

EnumValue = TypeVar("EnumValue", bound=IntEnum)
Edit = Callable[[Entries], Entries]  # may be called more than once

_ROOTS = {PatternType.LITERAL: "/kafka-acl", PatternType.PREFIXED: "/kafka-acl-extended/prefixed"}
_NOTIFICATIONS = {
    PatternType.LITERAL: "/kafka-acl-changes",
    PatternType.PREFIXED: "/kafka-acl-extended-changes",
}
# Each of these znodes has a child for every pattern of one kind.
PARENTS = {
    f"{root}/{spelling(resource)}": (resource, type_)
    for type_, root in _ROOTS.items()
    for resource in OPERATIONS
}
_PERSISTENT_PATHS = (*PARENTS, *_NOTIFICATIONS.values())

# What a malformed znode counts as, since any denial at all may have been meant.
LOCKED = frozenset({Entry(EVERYONE, WILDCARD, Operation.ALL, Permission.DENY)})

TIMEOUT = 20.0  # seconds that a request about ACLs waits for ZooKeeper
_MAX_NAME_BYTES = 1024
_NOTIFICATIONS_KEPT = 100


class _StoredEntry(Struct, rename="camel"):
    principal: str
    permission_type: str
    operation: str
    host: str


class _AclZnode(Struct):
    version: Literal[1]
    acls: list[_StoredEntry]


class _PrefixedNotification(Struct, rename="camel"):
    version: int
    resource_type: str
    name: str
    pattern_type: str


def no_answer() -> ApiError:
    return ApiError(ErrorCode.REQUEST_TIMED_OUT, "ZooKeeper did not answer.")


def path_of(pattern: Pattern) -> str:
    return f"{_ROOTS[pattern.type]}/{spelling(pattern.resource)}/{pattern.name}"


def check_name(pattern: Pattern) -> None:
    """Raises `ApiError`. Names are not escaped, so they must do as they are for a znode."""
    with contextlib.suppress(StoreError):
        check_path(path_of(pattern))
        if "/" not in pattern.name and len(pattern.name.encode()) <= _MAX_NAME_BYTES:
            return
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
    permission = _member(Permission, stored.permission_type)
    return Entry(stored.principal, stored.host, operation, permission)


def _member(kind: type[EnumValue], text: str) -> EnumValue:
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


async def edit_acls(store: Store, edits: Mapping[Pattern, Edit]) -> dict[Pattern, ApiError]:
    """Read, edit and write, in order, and return the failures.

    The znodes' versions keep writers from undoing each other.
    """
    failures: dict[Pattern, ApiError] = {}
    while True:
        patterns = [pattern for pattern in edits if pattern not in failures]
        nodes = await store.get_many([path_of(pattern) for pattern in patterns])
        changed: dict[Pattern, tuple[Node | None, Entries]] = {}
        for pattern, node in zip(patterns, nodes, strict=True):
            try:
                if (after := _edited(pattern, node, edits[pattern])) is not None:
                    changed[pattern] = node, after
            except ApiError as error:
                failures[pattern] = error
        # Kafka makes children of names with a slash, and a parent cannot be deleted.
        emptied = [pattern for pattern, (_, after) in changed.items() if not after]
        listings = await store.children_of_many([path_of(pattern) for pattern in emptied])
        parents = {pattern for pattern, names in zip(emptied, listings, strict=True) if names}
        groups = []
        for pattern, (node, after) in changed.items():
            change = _change(pattern, node, after, is_parent=pattern in parents)
            ops = [change, _notification(pattern)]
            if fits(ops):
                groups.append(ops)
            else:
                message = "The resource's ACLs would not fit in a znode."
                failures[pattern] = ApiError(ErrorCode.INVALID_REQUEST, message)
        try:
            for ops in pack(groups):
                await store.write(*ops)
            return failures
        except NoNode:
            await ensure_parents(store)
        except (Rejected, ConnectionLost):
            continue


def _edited(pattern: Pattern, node: Node | None, edit: Edit) -> Entries | None:
    """None if nothing changes."""
    try:
        before = entries_in(pattern, node)
        after = edit(before)
    except znodes.MalformedZnode as error:
        # Taking the denial away discards the znode. Nothing else may write over it.
        if (after := edit(before := LOCKED)) - LOCKED:
            message = f"{error}. Repair it, or first remove all of this resource's ACLs."
            raise ApiError(ErrorCode.UNKNOWN_SERVER_ERROR, message) from None
    return None if after == before else after


def _change(pattern: Pattern, node: Node | None, after: Entries, *, is_parent: bool) -> Op:
    if not node:
        return Create(path_of(pattern), _encode(after))
    if after or is_parent:
        return Set(path_of(pattern), _encode(after), node.version)
    return Delete(path_of(pattern), node.version)


async def ensure_parents(store: Store) -> None:
    for path, node in zip(_PERSISTENT_PATHS, await store.get_many(_PERSISTENT_PATHS), strict=True):
        if node is None:
            await store.ensure(path)


def _notification(pattern: Pattern) -> Create:
    """For whatever else follows Kafka's znodes. Brokers watch the ACLs themselves."""
    resource, name, type_ = pattern
    data = f"{resource.name}:{name}".encode()
    if type_ is PatternType.PREFIXED:
        data = znodes.encode(_PrefixedNotification(1, resource.name, name, type_.name))
    return Create(f"{_NOTIFICATIONS[type_]}/acl_changes_", data, sequential=True)


async def drop_old_notifications(store: Store) -> None:
    for parent in _NOTIFICATIONS.values():
        if old := (await store.children(parent))[:-_NOTIFICATIONS_KEPT][:1000]:
            # Another broker may be doing the same, and the next change will try again.
            with contextlib.suppress(Rejected, ConnectionLost):
                await store.write(*(Delete(f"{parent}/{name}") for name in old))
