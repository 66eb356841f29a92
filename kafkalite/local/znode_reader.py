"""Reads a real ZooKeeper's tree on another thread, so the caller may have a loop running."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import trio

from kafkalite.local.errors import ClusterError
from kafkalite.store.interface import StoreError
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client import reader

_TIMEOUT_S = 5.0


def read_znodes(connect: str, root: str, access: Access = ANONYMOUS) -> dict[str, bytes]:
    """What an ACL keeps from this client is left out."""
    root = "/" + root.strip("/")
    read = partial(reader.read_znodes, connect, root, access, _TIMEOUT_S, recursive=True)
    try:
        with ThreadPoolExecutor(1) as thread:
            znodes = thread.submit(trio.run, read).result()
    except StoreError as error:
        raise ClusterError(str(error)) from None
    return {path: znode.data or b"" for path, znode in sorted(znodes.items()) if znode}
