"""What /config/users and /config/clients hold: credentials and quotas.

Every broker reads these from ZooKeeper itself, and not from the controller, which could tell it
nothing before it had the credentials to let the controller in.
"""

import contextlib
import logging
import os
from collections.abc import Callable
from urllib.parse import quote, unquote_plus

import trio

from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.model import Config
from kafkalite.broker.metadata.setting_changes import log_changes
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.interface import (
    ConnectionLost,
    Create,
    Delete,
    Node,
    NoNode,
    Op,
    Rejected,
    RequestTooLarge,
    SessionExpired,
    Set,
    Store,
    Watch,
)

logger = logging.getLogger(__name__)

# An entity is a path under /config: users/NAME, users/NAME/clients/ID or clients/ID.
Entity = str
Edit = Callable[[Config], Config]  # may raise `ApiError`, and may be called more than once

_USERS = "users"
_ROOTS = (_USERS, "clients")
_DECOY_SECRET = "decoy.secret"  # in /config/users itself, which ACLs hide as they do credentials
_EMPTY = znodes.encode(znodes.ConfigZnode(config={}))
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
        if (node.data if node else _EMPTY) == written:  # only the reply was lost
            return
        written = znodes.encode(znodes.ConfigZnode(config=edit(config_in(entity, node))))
        ops: list[Op]
        if node:
            ops = await _deletions(store, entity, node) if written == _EMPTY else []
            ops = ops or [Set(path, written, node.version)]
        elif written == _EMPTY:
            return
        else:
            ops = [Create(path, written)]
        try:
            await store.write(*ops, Create(znodes.CONFIG_CHANGE_PREFIX, notice, sequential=True))
            return
        except NoNode as error:
            if isinstance(error.op, Create):
                await store.ensure(error.op.path.rpartition("/")[0])
        except (Rejected, ConnectionLost):
            continue


async def _deletions(store: Store, entity: Entity, node: Node) -> list[Op]:
    """As in Kafka, an emptied znode goes, with the parents that were there only to hold it."""
    ops: list[Op] = []
    going: list[str] = []
    while entity not in _ROOTS and await store.children(f"/config/{entity}") == going:
        ops.append(Delete(f"/config/{entity}", node.version))
        entity, _, name = entity.rpartition("/")
        parent = await store.get(f"/config/{entity}")
        if not parent or parent.data not in (b"", _EMPTY):
            break
        node, going = parent, [name]
    return ops


def _may_have_children(path: str) -> bool:
    return path == "clients" or (path.startswith(_USERS) and path.count("/") < 3)


class EntityConfigs:
    """One broker's copy. Without a ZooKeeper session it stays as it last was."""

    def __init__(self) -> None:
        self.configs: dict[Entity, Config] = {}  # none is empty
        self.listeners: list[Callable[[], None]] = []  # called after `configs` has changed
        self.entity_listeners: list[Callable[[Entity], None]] = []  # first, for each that has
        # Unknown users' salts are made from it. All brokers have the same once there is a user.
        self.decoy_secret = os.urandom(32).hex()
        self._store: Store | None = None
        self._watched: set[str] = set()
        self._stale: dict[str, None] = {}
        self._changed = Wakeup()
        self._next_update = trio.Event()  # set once all that is stale now has been read
        self._is_loaded = False
        self._empty_users: Node | None = None  # /config/users, while it lacks the secret

    async def load(self, store: Store) -> None:
        """At the start of each session, before `follow`."""
        self._store, self._watched = store, set(self.configs)
        self._stale = dict.fromkeys([*_ROOTS, *self.configs])
        await self._catch_up(store)
        self._is_loaded = True

    async def follow(self, store: Store) -> None:
        while True:
            await self._offer_secret(store)
            await self._changed.wait()
            await self._catch_up(store)

    async def edit(self, entity: Entity, edit: Edit) -> None:
        """Raises `ApiError`. The change is in force here on return, and elsewhere soon."""
        with trio.move_on_after(_EDIT_TIMEOUT):
            try:
                if store := self._store:
                    await edit_entity(store, entity, edit)
                    self._note_change(entity)
                    await self._next_update.wait()
                    return
            except SessionExpired:
                pass
            except RequestTooLarge:
                raise ApiError(ErrorCode.INVALID_REQUEST, "That does not fit in a znode.") from None
            except znodes.MalformedZnode as error:
                raise ApiError(ErrorCode.UNKNOWN_SERVER_ERROR, str(error)) from None
        raise ApiError(ErrorCode.REQUEST_TIMED_OUT, "ZooKeeper did not answer.")

    def _note_change(self, path: str) -> None:
        self._stale[path] = None
        self._changed.set()

    async def _offer_secret(self, store: Store) -> None:
        """Whoever writes first has chosen it, and the watch tells the others."""
        if (node := self._empty_users) and any(e.startswith(_USERS) for e in self.configs):
            data = znodes.encode(znodes.ConfigZnode(config={_DECOY_SECRET: self.decoy_secret}))
            with contextlib.suppress(Rejected, ConnectionLost):
                await store.write(Set(f"/config/{_USERS}", data, node.version))

    async def _catch_up(self, store: Store) -> None:
        while self._stale:
            stale, self._stale = list(self._stale), {}
            updated, self._next_update = self._next_update, trio.Event()
            paths = await self._forget_deleted(store, stale)
            nodes = await store.get_many([f"/config/{path}" for path in paths], self._watch)
            self._keep(dict.fromkeys(stale) | dict(zip(paths, nodes, strict=True)))
            updated.set()
            parents = list(filter(_may_have_children, paths))
            listings = await store.children_of_many([f"/config/{p}" for p in parents], self._watch)
            for parent, names in zip(parents, listings, strict=True):
                children = (f"{parent}/{name}" for name in names)
                self._stale |= {each: None for each in children if each not in self._watched}

    def _watch(self, path: str) -> Watch[str]:
        return Watch(self._note_change, path.removeprefix("/config/"))

    async def _forget_deleted(self, store: Store, paths: list[str]) -> list[str]:
        """Returns the rest. A watch on a missing znode would last as long as the session.

        If one comes back, the watch on its parent tells of it.
        """
        nodes = await store.get_many([f"/config/{path}" for path in paths])
        rest = [path for path, node in zip(paths, nodes, strict=True) if node or path in _ROOTS]
        self._watched.difference_update(paths)
        self._watched.update(rest)
        return rest

    def _keep(self, nodes: dict[str, Node | None]) -> None:
        for path, node in nodes.items():
            before = self.configs.pop(path, {})
            try:
                config = config_in(path, node)
            except znodes.MalformedZnode as error:
                logger.error("%s", error)
                config = {}
            if path == _USERS:
                self.decoy_secret = config.get(_DECOY_SECRET, self.decoy_secret)
                self._empty_users = node if node and not node.data else None
            elif config and path.count("/") % 2:  # the others only hold entities
                self.configs[path] = config
            if before != (after := self.configs.get(path, {})):
                if self._is_loaded:
                    log_changes(path, before, after)
                for entity_listener in self.entity_listeners:
                    entity_listener(path)
        for listener in self.listeners:
            listener()
