"""What is refused before it is sent, so that both stores refuse it in the same words."""

import re
from collections.abc import Sequence

from kafkalite.store.interface import (
    MAX_REQUEST_BYTES,
    Create,
    Delete,
    Op,
    RequestTooLarge,
    Set,
    StoreError,
)

# ZooKeeper's PathUtils. It looks at UTF-16 units, so all that needs a surrogate pair is out too.
_NAME = r"(?!\.\.?(?:/|\Z))[^/\x00-\x1f\x7f-\x9f\ud800-\uf8ff\ufff0-\U0010ffff]+"
_PATH = re.compile(rf"/|(?:/{_NAME})+")

# What an operation takes on the wire besides its path and data. A create also carries an ACL.
_OP_BYTES = 21
_ACL_BYTES = 27


def check_path(path: str) -> None:
    if not _PATH.fullmatch(path):
        raise StoreError(f"{path!r} is not a valid ZooKeeper path")


def check_write(ops: Sequence[Op], chroot: str) -> None:
    size = len(ops) * (_OP_BYTES + len(chroot.encode()))
    for op in ops:
        if isinstance(op, Create):
            check_path(op.path + "0" if op.sequential else op.path)
            size += _ACL_BYTES
        else:
            check_path(op.path)
            if not -(2**31) <= op.version < 2**31:
                raise StoreError(f"version {op.version} of {op.path} does not fit in 32 bits")
        if isinstance(op, Delete) and op.path == "/":
            raise StoreError("the root node cannot be deleted")
        size += len(op.path.encode()) + (len(op.data) if isinstance(op, Create | Set) else 0)
    if size > MAX_REQUEST_BYTES:
        raise RequestTooLarge(
            f"a write of {size} bytes, starting at {ops[0].path}, "
            f"is above ZooKeeper's limit of {MAX_REQUEST_BYTES}"
        )
