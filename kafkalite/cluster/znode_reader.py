"""Reads a real ZooKeeper's tree with blocking calls, so the caller may have a loop running."""

import logging
import posixpath

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException, NoAuthError, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError

from kafkalite.cluster.errors import ClusterError

_TIMEOUT_S = 5.0
_muted = logging.Logger("kazoo", level=logging.CRITICAL + 1)  # It logs every failed attempt.


def read_znodes(connect: str, root: str) -> dict[str, bytes]:
    client = KazooClient(connect.replace(" ", ""), logger=_muted)
    try:
        client.start(timeout=_TIMEOUT_S)
        return dict(sorted(_walk(client, root).items()))
    except (KazooException, KazooTimeoutError):
        raise ClusterError(f"No ZooKeeper answers at {connect}.") from None
    finally:
        client.stop()
        client.close()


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
