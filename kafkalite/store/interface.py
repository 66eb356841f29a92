"""The part of ZooKeeper that a broker needs, as one small asynchronous interface.

A `Store` is exactly one session. Once that has ended every call raises `SessionExpired`, so work
begun under one session can never land in the next. The owner opens a new `Store` and starts over.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")

ANY_VERSION = -1

# ZooKeeper drops the connection, with no error, on a request above jute.maxbuffer (1 MiB).
MAX_REQUEST_BYTES = 1_000_000


class Node(Struct, frozen=True, gc=False):
    """The embedded store's file holds these as maps, under the names of their fields."""

    data: bytes
    version: int
    czxid: int
    mzxid: int
    ephemeral_owner: int  # a session id, or 0 for a persistent node


@dataclass(frozen=True, slots=True)
class Create:
    path: str
    data: bytes = b""
    ephemeral: bool = False
    sequential: bool = False


@dataclass(frozen=True, slots=True)
class Set:
    path: str
    data: bytes
    version: int = ANY_VERSION


@dataclass(frozen=True, slots=True)
class Delete:
    path: str
    version: int = ANY_VERSION


@dataclass(frozen=True, slots=True)
class Check:
    path: str
    version: int


Op = Create | Set | Delete | Check

# Called once, on the trio loop, and must not block. It means "read again": the node has changed,
# or the connection broke and a change may have been missed. Equal watchers on a path count once.
Watcher = Callable[[], None]


@dataclass(frozen=True, slots=True)
class Watch(Generic[T]):
    """A watcher that says what has changed. Unlike two `partial`s, two of these can be equal."""

    callback: Callable[[T], None]
    subject: T

    def __call__(self) -> None:
        self.callback(self.subject)


class StoreError(Exception):
    pass


class Unreachable(StoreError):
    """No session could be opened in time."""


class Untrusted(Unreachable):
    """A server answered, but it or this client did not accept the other's credentials."""


class NoQuorum(Unreachable):
    """In KRaft mode. The message says what each voter answered."""


class Denied(StoreError):
    """A znode's ACL does not allow this client."""


class SessionExpired(StoreError):
    """The session is over and its ephemeral nodes are gone. A write in flight may have applied."""


class ConnectionLost(StoreError):
    """A write got no reply. It has applied or it never will, and the next read shows which."""


class RequestTooLarge(StoreError):
    """The write was not sent, because it is above `MAX_REQUEST_BYTES`."""


class Rejected(StoreError):
    """One operation failed, so none of the write applied."""

    def __init__(self, op: Op) -> None:
        super().__init__(f"{type(self).__name__} on {op.path}")
        self.op = op


class NoNode(Rejected):
    pass


class NodeExists(Rejected):
    pass


class BadVersion(Rejected):
    pass


class NotEmpty(Rejected):
    pass


class Store(ABC):
    """One session. While the connection is down, calls wait for it; cancel them to give up."""

    name = "ZooKeeper"  # for messages, at the start of a sentence or inside one
    session_id: int
    session_timeout: float  # seconds, as granted by the server, which may clamp what was asked for

    @property
    @abstractmethod
    def is_connected(self) -> bool: ...

    @abstractmethod
    async def wait_connected(self) -> None: ...

    @abstractmethod
    async def wait_disconnected(self) -> None:
        """Return once the connection breaks, even if it is back by then, or if it is down now."""

    @abstractmethod
    async def get(self, path: str, watch: Watcher | None = None) -> Node | None:
        """Read a node. The watch covers its creation, its data and its deletion."""

    @abstractmethod
    async def get_many(
        self, paths: Sequence[str], watch: Callable[[str], Watcher] | None = None
    ) -> list[Node | None]:
        """Many `get`s in few round trips, but no snapshot. `watch` gives each path's watcher."""

    @abstractmethod
    async def children(self, path: str, watch: Watcher | None = None) -> list[str]:
        """List a node's children, sorted. A missing node has none, and can be watched too."""

    @abstractmethod
    async def children_of_many(
        self, paths: Sequence[str], watch: Callable[[str], Watcher] | None = None
    ) -> list[list[str]]:
        """Many `children`, without waiting for each reply before the next request."""

    @abstractmethod
    async def write(self, *ops: Op) -> None:
        """Apply all of the operations or none (a ZooKeeper multi)."""

    @abstractmethod
    async def wait_expired(self) -> None:
        """Return once the session is known to be over."""

    async def protect(self) -> None:  # noqa: B027
        """If this store gives ACLs to the nodes that it creates, give them to older ones too."""

    async def ensure(self, path: str, data: bytes = b"") -> None:
        """Create a persistent node, and its parents, unless it exists."""
        while await self.get(path) is None:
            try:
                await self.write(Create(path, data))
            except NoNode:
                await self.ensure(path.rpartition("/")[0] or "/")
            except (NodeExists, ConnectionLost):
                continue


# Opens a session, or raises `Unreachable`. Leaving the block closes the session.
Connector = Callable[[], AbstractAsyncContextManager[Store]]
