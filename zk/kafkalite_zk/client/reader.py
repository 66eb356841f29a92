"""Reads znodes for tools that only look, with what a `Store` leaves out: the whole stat."""

import posixpath
from typing import NamedTuple, cast

import trio

from kafkalite.store.interface import Denied, StoreError, Unreachable, Untrusted
from kafkalite.store.session import DataAndStat, Read, Session, View
from kafkalite_zk.access import Access
from kafkalite_zk.client.store import open_kazoo_store
from kafkalite_zk.connect_string import parse_connect_string

_BATCH = 128


class Znode(NamedTuple):
    data: bytes | None
    stat: dict[str, int]  # by kazoo's names, such as czxid and numChildren
    children: list[str]  # their paths, sorted


async def read_znodes(
    connect: str, root: str, access: Access, timeout: float, *, recursive: bool
) -> dict[str, Znode | None]:
    """By path, in a session of its own. None stands for a znode that an ACL keeps from us.

    `timeout` limits each wait for the server, and not the whole walk. Raises `StoreError`.
    """
    parse_connect_string(connect)  # so that a malformed address is not reported as a silent server
    found: dict[str, Znode | None] = {}
    try:
        async with open_kazoo_store(
            connect, session_timeout=10, connection_timeout=timeout, access=access, read_only=True
        ) as session:
            unread = [root]
            while unread:
                batch, unread = unread[:_BATCH], unread[_BATCH:]
                with trio.fail_after(timeout):
                    znodes = await _read(session, batch)
                found |= znodes
                if recursive:
                    unread += (path for each in znodes.values() if each for path in each.children)
    except Untrusted as error:
        raise Untrusted(f"C{str(error)[1:]}.") from None
    except (Unreachable, trio.TooSlowError):
        raise Unreachable(
            f"No ZooKeeper answers at {connect}. Check the address, that it is running, and "
            + ("that it serves TLS and trusts this client." if access.tls else "if it needs TLS.")
        ) from None
    return found


async def _read(session: Session, paths: list[str]) -> dict[str, Znode | None]:
    """A znode that does not exist, or is deleted meanwhile, is left out."""
    reads = [Read(view, path, False) for path in paths for view in (View.STAT, View.CHILDREN)]
    replies = await session.pipeline(reads, return_errors=True)
    znodes: dict[str, Znode | None] = {}
    for path, content, names in zip(paths, replies[::2], replies[1::2], strict=True):
        error = content if isinstance(content, StoreError) else names
        if isinstance(error, Denied):
            znodes[path] = None
        elif isinstance(error, StoreError):
            raise error
        elif content is not None and names is not None:
            children = [posixpath.join(path, name) for name in sorted(cast(list[str], names))]
            znodes[path] = Znode(*cast(DataAndStat, content), children)
    return znodes
