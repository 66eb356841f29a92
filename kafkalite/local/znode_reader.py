"""Reads a real ZooKeeper's tree with blocking calls, so the caller may have a loop running."""

import posixpath

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException, NoAuthError, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError

from kafkalite.local.errors import ClusterError
from kafkalite.store.interface import Unreachable
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client.blocking import open_client

_TIMEOUT_S = 5.0


def read_znodes(connect: str, root: str, access: Access = ANONYMOUS) -> dict[str, bytes]:
    """What an ACL keeps from this client is left out."""
    try:
        with open_client(connect, access, _TIMEOUT_S) as client:
            return dict(sorted(_walk(client, root).items()))
    except Unreachable as error:
        raise ClusterError(str(error)) from None
    except (KazooException, KazooTimeoutError):
        raise ClusterError(f"No ZooKeeper answers at {connect}.") from None


def _walk(client: KazooClient, root: str) -> dict[str, bytes]:
    found, level = {}, [root]
    while level:  # A whole level's reads are in flight together.
        reads = [(path, client.get_async(path), client.get_children_async(path)) for path in level]
        level = []
        for path, data, children in reads:
            try:
                found[path] = data.get(timeout=_TIMEOUT_S)[0] or b""
                level += [posixpath.join(path, name) for name in children.get(timeout=_TIMEOUT_S)]
            except (NoNodeError, NoAuthError):
                continue
    return found
