"""What /config/users and /config/clients hold: credentials and quotas.

Every broker reads these from ZooKeeper itself, and not from the controller, which could tell it
nothing before it had the credentials to let the controller in.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, unquote_plus

import trio

from kafkalite.metadata import znodes
from kafkalite.metadata.model import Config
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite_zk.store import (
    ConnectionLost,
    Create,
    Node,
    Rejected,
    RequestTooLarge,
    SessionExpired,
    Set,
    Store,
)

logger = logging.getLogger(__name__)

# An entity is a path under /config: users/NAME, users/NAME/clients/ID or clients/ID.
Entity = str
Edit = Callable[[Config], Config]  # may raise `ApiError`, and may be called more than once

_MAX_NAME_BYTES = 1024
_EDIT_TIMEOUT = 30.0


def escape(name: str) -> str:
    """A user's or a client's name as Kafka spells it in a path."""
    if name in ("", ".", "..") or len(name.encode()) > _MAX_NAME_BYTES:
        raise ApiError(ErrorCode.INVALID_REQUEST, f"No znode can be named {name[:50]!r}.")
    return quote(name, safe="").replace("~", "%7E")


def unescape(name: str) -> str:
    return unquote_plus(name)


def user_entity(name: str) -> Entity:
    return f"users/{escape(name)}"


def config_in(entity: Entity, node: Node | None) -> Config:
    if not (node and node.data):  # a user's znode may be there only to hold its clients
        return {}
    return znodes.decode(f"/config/{entity}", node, znodes.ConfigZnode).config


async def edit_entity(store: Store, entity: Entity, edit: Edit) -> None:
    """Read, edit and write. The znode's version keeps two writers from undoing each other."""
    path = f"/config/{entity}"
    notice = znodes.encode(znodes.ConfigChangeZnode(entity_path=entity))
    written = None
    while True:
        node = await store.get(path)
        if node and node.data == written:  # only the reply was lost
            return
        written = znodes.encode(znodes.ConfigZnode(config=edit(config_in(entity, node))))
        await store.ensure(path.rpartition("/")[0])
        await store.ensure(znodes.CONFIG_CHANGES)
        try:
            await store.write(
                Set(path, written, node.version) if node else Create(path, written),
                Create(znodes.CONFIG_CHANGE_PREFIX, notice, sequential=True),
            )
        except (Rejected, ConnectionLost):
            continue
        return


@dataclass(frozen=True)
class _Watch:
    owner: "EntityConfigs"
    path: str  # under /config
    is_listing: bool = False

    def __call__(self) -> None:
        self.owner.note_change(self)


class EntityConfigs:
    """One broker's copy. Without a ZooKeeper session it stays as it last was."""

    def __init__(self) -> None:
        self.configs: dict[Entity, Config] = {}  # none is empty
        self.listeners: list[Callable[[], None]] = []  # called after `configs` has changed
        self._store: Store | None = None
        self._watched: set[Entity] = set()
        self._stale: dict[_Watch, None] = {}
        self._changed = Wakeup()
        self._reading = trio.Lock()  # so that an older read cannot land after a newer one

    async def load(self, store: Store) -> None:
        """At the start of each session, before `follow`."""
        self._store, self._watched = store, set()
        self._stale = dict.fromkeys(_Watch(self, entity) for entity in self.configs)
        self._stale.update(dict.fromkeys(_Watch(self, kind, True) for kind in ("users", "clients")))
        await self._catch_up(store)

    async def follow(self, store: Store) -> None:
        while True:
            await self._changed.wait()
            await self._catch_up(store)

    async def edit(self, entity: Entity, edit: Edit) -> None:
        """Raises `ApiError`. The change is in force here on return, and elsewhere soon."""
        with trio.move_on_after(_EDIT_TIMEOUT):
            try:
                if store := self._store:
                    await edit_entity(store, entity, edit)
                    async with self._reading:
                        await self._read(store, [entity])
                    return
            except SessionExpired:
                pass
            except RequestTooLarge:
                raise ApiError(ErrorCode.INVALID_REQUEST, "That does not fit in a znode.") from None
            except znodes.MalformedZnode as error:
                raise ApiError(ErrorCode.UNKNOWN_SERVER_ERROR, str(error)) from None
        raise ApiError(ErrorCode.REQUEST_TIMED_OUT, "ZooKeeper did not answer.")

    def note_change(self, watch: _Watch) -> None:
        self._stale[watch] = None
        self._changed.set()

    async def _catch_up(self, store: Store) -> None:
        async with self._reading:
            while self._stale:
                stale, self._stale = self._stale, {}
                entities = [watch.path for watch in stale if not watch.is_listing]
                for watch in stale:
                    if watch.is_listing:
                        entities += await self._list_new(store, watch)
                if entities:
                    await self._read(store, entities)

    async def _list_new(self, store: Store, parent: _Watch) -> list[Entity]:
        names = await store.children(f"/config/{parent.path}", parent)
        new = [entity for name in names if (entity := f"{parent.path}/{name}") not in self._watched]
        self._watched.update(new)
        if parent.path == "users":
            self._stale.update(dict.fromkeys(_Watch(self, f"{user}/clients", True) for user in new))
        return new

    async def _read(self, store: Store, entities: list[Entity]) -> None:
        paths = [f"/config/{entity}" for entity in entities]
        nodes = await store.get_many(paths, lambda p: _Watch(self, p.removeprefix("/config/")))
        for entity, node in zip(entities, nodes, strict=True):
            self.configs.pop(entity, None)
            try:
                if config := config_in(entity, node):
                    self.configs[entity] = config
            except znodes.MalformedZnode as error:
                logger.error("%s", error)
        for listener in self.listeners:
            listener()
