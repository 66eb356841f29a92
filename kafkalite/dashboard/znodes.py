"""The znode tree, as far as the viewer has opened it."""

import contextlib
import math
import posixpath
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, NamedTuple

import trio
from msgspec import Meta, Struct

from kafkalite.broker.metadata.zookeeper_access import read_access
from kafkalite.client import KafkaError
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.redaction import redact
from kafkalite.dashboard.selection import matching
from kafkalite.store.interface import Denied, Store, StoreError
from kafkalite.web.errors import HttpError
from kafkalite_zk.access import Access
from kafkalite_zk.client.store import open_kazoo_store

_MAX_CHILDREN = 200
_TIMEOUT = 3.0
_IDLE_SESSION = 30.0
_FORBIDDEN = b'"An ACL forbids reading this znode."'


class Znode(NamedTuple):
    data: bytes
    children: list[str]
    version: int | None = None  # None if the source does not say, nor who owns it
    owner: int = 0


# Gives None for a path that does not exist, and raises `HttpError` if it cannot tell.
ZnodeSource = Callable[[str], Awaitable[Znode | None]]

Path = Annotated[str, Meta(pattern=r"^(/|(/(?!\.\.?(/|$))[^/\x00-\x1f]+)+)\Z", max_length=2000)]


class TreeRequest(Struct):
    paths: Annotated[list[Path], Meta(max_length=100)]
    filter: str = ""  # part of a name, which narrows the lists that are too long to show


class ZnodeView(Struct):
    data: str
    version: int | None
    session: str | None  # the owner of an ephemeral one
    children: list[str]
    child_count: int


async def tree(source: ZnodeSource, request: TreeRequest) -> dict[str, ZnodeView]:
    views = {}
    for path in request.paths:
        if found := await source(path):
            shown = found.children
            if len(shown) > _MAX_CHILDREN:
                shown = matching(request.filter, shown)[:_MAX_CHILDREN]
                if not request.filter.strip():  # What is open stays in sight.
                    opened = {
                        name for at, name in map(posixpath.split, request.paths) if at == path
                    }
                    shown += sorted(opened.intersection(found.children[_MAX_CHILDREN:]))
            session = f"{found.owner % 2**64:#x}" if found.owner else None
            count = len(found.children)
            views[path] = ZnodeView(redact(found.data), found.version, session, shown, count)
    return views


class Snapshots:
    """Reads from a blocking function that gives every znode's data, calling it sparingly."""

    def __init__(self, read_all: Callable[[], Mapping[str, bytes]]) -> None:
        self._read_all = read_all
        self._znodes: dict[str, Znode] = {}
        self._fresh_until = -math.inf
        self._reading = trio.Lock()

    async def read(self, path: str) -> Znode | None:
        async with self._reading:
            if (began := trio.current_time()) >= self._fresh_until:
                found = await trio.to_thread.run_sync(self._read_all, abandon_on_cancel=True)
                self._znodes = {each: Znode(data, []) for each, data in found.items()}
                for parent, name in map(posixpath.split, sorted(found)):
                    if name:
                        self._znodes[parent].children.append(name)
                now = trio.current_time()
                self._fresh_until = now + max(0.25, 10 * (now - began))
        return self._znodes.get(path)


class BrokersZooKeeper:
    """Reads the ZooKeeper that the brokers name, with a session only while somebody is looking."""

    def __init__(
        self,
        monitor: Monitor,
        nursery: trio.Nursery,
        access: Access | None = None,
        *,
        connect: str | None = None,
    ) -> None:
        self._access = access or read_access()
        self._monitor = monitor
        self._nursery = nursery
        self._connect = connect
        self._store: Store | None = None
        self._session = trio.CancelScope()
        self._opening = trio.Lock()

    async def read(self, path: str) -> Znode | None:
        try:
            with trio.fail_after(3 * _TIMEOUT):
                async with self._opening:
                    store = self._store or await self._nursery.start(self._hold_session)
            assert isinstance(store, Store)
            self._session.relative_deadline = _IDLE_SESSION
            with trio.fail_after(_TIMEOUT):
                if not (node := await store.get(path)):
                    return None
                children = await store.children(path)
                return Znode(node.data, children, node.version, node.ephemeral_owner)
        except Denied:
            return Znode(_FORBIDDEN, [])
        except (KafkaError, StoreError, ValueError, trio.TooSlowError) as error:
            cause = str(error).removesuffix(".") or "it did not answer"
            raise HttpError(f"Cannot read ZooKeeper: {cause}.") from None

    async def watch(self) -> None:
        """Apache Kafka's brokers do not say whether they have ZooKeeper, so this looks for itself.

        The address is learned early, since it is most wanted when no broker is left to ask.
        """
        monitor = self._monitor
        await monitor.first_look.wait()
        while not self._connect:
            with contextlib.suppress(KafkaError, HttpError):
                self._connect = await self._ask_a_broker()
                break
            await trio.sleep(_IDLE_SESSION)
        while True:
            await monitor.wait_to_poll(at_least=_TIMEOUT if monitor.zookeeper_problem else 0)
            problem = None
            if self._must_look():
                try:
                    await self.read("/")
                    monitor.has_seen_zookeeper = True
                except HttpError as error:
                    problem = str(error)
            monitor.zookeeper_problem = problem if self._must_look() else None

    def _must_look(self) -> bool:
        said = {broker.positions.is_public_only for broker in self._monitor.answering_brokers()}
        return said == {True}

    async def _hold_session(self, task_status: trio.TaskStatus[Store]) -> None:
        self._connect = self._connect or await self._ask_a_broker()
        async with open_kazoo_store(
            self._connect, session_timeout=10, connection_timeout=_TIMEOUT, access=self._access
        ) as store:
            with trio.move_on_after(_IDLE_SESSION) as self._session:
                self._store = store
                task_status.started(store)
                with contextlib.suppress(StoreError):
                    await store.wait_expired()
            self._store = None

    async def _ask_a_broker(self) -> str:
        if not (brokers := self._monitor.answering_brokers()):
            raise HttpError("No broker is answering, so ZooKeeper's address is not known.")
        async with self._monitor.admin() as admin:
            (settings,) = (await admin.describe_configs("broker", str(brokers[0].id))).values()
        if (setting := settings.get("zookeeper.connect")) and setting.value:
            return setting.value
        raise HttpError("This cluster's brokers name no ZooKeeper.")
