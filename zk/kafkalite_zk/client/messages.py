"""Translates between a session's requests and replies, and kazoo's."""

from collections.abc import Callable, Sequence
from typing import Any

from kazoo import exceptions
from kazoo.protocol import serialization as wire
from kazoo.protocol.states import EventType
from kazoo.security import ACL, Id

from kafkalite.store.interface import (
    ANY_VERSION,
    BadVersion,
    Create,
    Delete,
    Denied,
    Node,
    NodeExists,
    NoNode,
    NotEmpty,
    Op,
    Rejected,
    Set,
    StoreError,
)
from kafkalite.store.session import (
    Acl,
    AclEntry,
    AclRequest,
    Change,
    ReadMany,
    Reply,
    Request,
    View,
    Write,
)
from kafkalite_zk.client.multi_read import MultiRead
from kafkalite_zk.client.multi_write import MultiWrite, encode_other, encode_set

CHANGES = {
    EventType.CREATED: Change.DATA,
    EventType.CHANGED: Change.DATA,
    EventType.CHILD: Change.CHILDREN,
    EventType.DELETED: Change.DELETED,
}

_READS = {
    View.DATA: wire.GetData,
    View.CHILDREN: wire.GetChildren,
    View.EXISTS: wire.Exists,
    View.STAT: wire.GetData,
}
_EPHEMERAL, _SEQUENTIAL = 1, 2

_REJECTIONS: dict[type, type[Rejected]] = {
    exceptions.NoNodeError: NoNode,
    exceptions.NodeExistsError: NodeExists,
    exceptions.BadVersionError: BadVersion,
    exceptions.NotEmptyError: NotEmpty,
}
_REASONS = {
    exceptions.NoAuthError: "its ACL does not allow this client",
    exceptions.InvalidACLError: "an ACL needs an owner, and it does not know who this client is",
    exceptions.NoChildrenForEphemeralsError: "an ephemeral node cannot have children",
    exceptions.QuotaExceededError: "its quota is used up",
    exceptions.UnimplementedError: "it is too old, and 3.6 or later is needed",
    exceptions.ThrottledOpError: "the server is overloaded",
}

# These say nothing about the request. The next handshake tells what became of the session.
_CONNECTION_ERRORS = (
    exceptions.AuthFailedError,
    exceptions.ConnectionLoss,
    exceptions.OperationTimeoutError,
    exceptions.RequestTimeoutError,
    exceptions.SessionExpiredError,  # ConnectionClosedError is one of these
    exceptions.SessionMovedError,
    exceptions.UnknownSessionError,
)


class Unanswered(Exception):
    """The result is no answer to the request, and the connection is of no more use."""


def encode(
    request: Request, chroot: str, acl_for: Callable[[str], Acl], on_event: Callable[[Any], None]
) -> Any:
    if isinstance(request, Write):
        return MultiWrite([_encode_op(op, chroot, acl_for) for op in request.ops])
    if isinstance(request, AclRequest):
        path, acl = _absolute(request.path, chroot), request.replacement
        return wire.SetACL(path, _encode_acl(acl), ANY_VERSION) if acl else wire.GetACL(path)
    if isinstance(request, ReadMany):
        return MultiRead([_absolute(path, chroot) for path in request.paths])
    watcher = on_event if request.watch else None
    return _READS[request.view](_absolute(request.path, chroot), watcher)


def decode(request: Request, result: Any) -> Reply:
    if isinstance(request, Write):
        return _decode_write(request.ops, result)
    if isinstance(request, ReadMany):
        return _decode_reads(request.paths, result)
    if result is None or isinstance(result, exceptions.NoNodeError):
        return None
    if isinstance(result, Exception):
        return _refusal(request.path, result)
    if isinstance(request, AclRequest):
        if request.replacement:
            return True
        return frozenset(AclEntry(entry.perms, entry.id.scheme, entry.id.id) for entry in result[0])
    if request.view is View.DATA:
        data, stat = result
        return Node(data or b"", stat.version, stat.czxid, stat.mzxid, stat.ephemeralOwner)
    if request.view is View.STAT:
        return result[0], result[1]._asdict()
    return list(result) if request.view is View.CHILDREN else True


def _absolute(path: str, chroot: str) -> str:
    return chroot if chroot and path == "/" else chroot + path


def _encode_acl(acl: Acl) -> list[Any]:
    return [ACL(entry.permissions, Id(entry.scheme, entry.id)) for entry in sorted(acl)]


def _encode_op(op: Op, chroot: str, acl_for: Callable[[str], Acl]) -> bytes:
    if isinstance(op, Create):
        # A sequential path is only the start of a name, so "/" there does not mean the root.
        path = chroot + op.path if op.sequential else _absolute(op.path, chroot)
        flags = _EPHEMERAL * op.ephemeral | _SEQUENTIAL * op.sequential
        return encode_other(wire.Create(path, op.data, _encode_acl(acl_for(op.path)), flags))
    path = _absolute(op.path, chroot)
    if isinstance(op, Set):
        return encode_set(path, op.data, op.version)
    kind = wire.Delete if isinstance(op, Delete) else wire.CheckVersion
    return encode_other(kind(path, op.version))


def _decode_reads(paths: Sequence[str], results: Any) -> Reply:
    if isinstance(results, Exception):
        return _refusal(paths[0], results)
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, Exception):
            return _refusal(path, result)
    return list(results)


def _decode_write(ops: tuple[Op, ...], results: Any) -> Reply:
    if isinstance(results, Exception):
        return _refusal(ops[0].path, results)
    # A failed multi is an ordinary reply. The operations before the culprit read "rolled back".
    for op, result in zip(ops, results, strict=False):
        if not isinstance(result, exceptions.RolledBackError):
            rejection = _REJECTIONS.get(type(result))
            return rejection(op) if rejection else _refusal(op.path, result)
    return True


def _refusal(path: str, error: Exception) -> StoreError:
    if isinstance(error, _CONNECTION_ERRORS) or not isinstance(error, exceptions.ZookeeperError):
        raise Unanswered from error
    reason = _REASONS.get(type(error), type(error).__name__)
    is_denial = isinstance(error, exceptions.NoAuthError | exceptions.InvalidACLError)
    return (Denied if is_denial else StoreError)(f"ZooKeeper refused {path}: {reason}")
