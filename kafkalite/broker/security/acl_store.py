"""Keeps one broker's authorizer in step with ZooKeeper. Without a session it stays as it was."""

import contextlib
import logging
from collections.abc import Iterable, Mapping

import trio

from kafkalite.broker.metadata.znodes import MalformedZnode
from kafkalite.broker.security import acl_znodes
from kafkalite.broker.security.acl_znodes import PARENTS, TIMEOUT, Edit, no_answer
from kafkalite.broker.security.acls import Entries, Pattern
from kafkalite.broker.security.authorizer import Authorizer
from kafkalite.net.pacer import Pacer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError
from kafkalite.store.interface import Node, SessionExpired, Store, Watch

logger = logging.getLogger(__name__)

_TIMEOUT_PER_READ = 0.001
_EDITS_PER_WRITE = 200  # a failover's writes may be waiting behind one
_MAX_ROUNDS = 10


class AclStore:
    def __init__(self, authorizer: Authorizer) -> None:
        self.authorizer = authorizer
        self._store: Store | None = None
        self._watched: set[Pattern] = set()
        self._stale: dict[Pattern | str, None] = {}  # a string is the path of one of the `PARENTS`
        self._changed = Wakeup()
        self._is_loaded = False
        self._next_update = trio.Event()  # set once all that is stale now has been applied

    async def load(self, store: Store) -> None:
        """At the start of each session, before `follow`."""
        # All are made now, or a stranger could make one first and so own it.
        await acl_znodes.ensure_parents(store)
        self._store, self._watched = store, set(self.authorizer.acls)
        self._stale = dict.fromkeys([*PARENTS, *self._watched])
        await self._catch_up(store)
        self._is_loaded = True

    async def follow(self, store: Store) -> None:
        while True:
            await self._changed.wait()
            await self._catch_up(store)

    def note_changes(self, subjects: Iterable[Pattern | str]) -> None:
        self._stale.update(dict.fromkeys(subjects))
        self._changed.set()

    async def refresh(self) -> None:
        """Learn of patterns that were just added through other brokers. Raises `ApiError`."""
        with trio.move_on_after(TIMEOUT):
            return await self._apply(PARENTS)
        raise no_answer()

    async def edit(self, edits: Mapping[Pattern, Edit]) -> dict[Pattern, ApiError]:
        """Returns the failures. The rest is in force here on return, and elsewhere soon."""
        failures = dict.fromkeys(edits, no_answer())
        assert self._store, "no request is served before the first load"
        patterns, done = list(edits), list[Pattern]()
        # The limit is on ZooKeeper's silence, and not on the length of the request.
        with trio.CancelScope() as scope, contextlib.suppress(SessionExpired):
            for start in range(0, len(patterns), _EDITS_PER_WRITE):
                scope.relative_deadline = TIMEOUT
                batch = {p: edits[p] for p in patterns[start : start + _EDITS_PER_WRITE]}
                refused = await acl_znodes.edit_acls(self._store, batch)
                for pattern in batch.keys() - refused.keys():
                    del failures[pattern]
                done += (pattern for pattern in batch if pattern not in refused)
                failures |= refused
                await acl_znodes.drop_old_notifications(self._store)
            scope.relative_deadline = TIMEOUT + len(done) * _TIMEOUT_PER_READ
            await self._apply(done)
        return failures

    async def _apply(self, subjects: Iterable[Pattern | str]) -> None:
        self.note_changes(subjects)
        await self._next_update.wait()

    async def _catch_up(self, store: Store) -> None:
        """Read until nothing is stale, and then apply all of it in one step.

        Otherwise an ALLOW could take effect before a DENY that was added earlier. The rounds are
        limited, so that a steady stream of changes cannot hold a DENY back for ever.
        """
        applied, self._next_update = self._next_update, trio.Event()
        changes: dict[Pattern, Entries] = {}
        for _ in range(_MAX_ROUNDS):
            stale, self._stale = self._stale, {}
            patterns = [each for each in stale if isinstance(each, Pattern)]
            changes |= dict.fromkeys(patterns, frozenset())
            patterns = await self._forget_deleted(store, patterns)
            for parent in stale:
                if isinstance(parent, str):
                    patterns += await self._list_new(store, parent)
            changes |= await self._read(store, patterns)
            if not self._stale:
                break
        before = {pattern: self.authorizer.acls.get(pattern, frozenset()) for pattern in changes}
        self.authorizer.update(changes)
        applied.set()
        pacer = Pacer()
        for pattern, entries in changes.items() if self._is_loaded else ():
            _log_change(pattern, before[pattern], entries)
            await pacer.share()

    async def _forget_deleted(self, store: Store, patterns: list[Pattern]) -> list[Pattern]:
        """Returns the rest. A watch on a missing znode would last as long as the session.

        If one comes back, the watch on its parent tells of it.
        """
        nodes = await store.get_many([acl_znodes.path_of(pattern) for pattern in patterns])
        rest = [pattern for pattern, node in zip(patterns, nodes, strict=True) if node]
        self._watched.difference_update(patterns)
        self._watched.update(rest)
        return rest

    async def _list_new(self, store: Store, parent: str) -> list[Pattern]:
        resource, type_ = PARENTS[parent]
        names = await store.children(parent, Watch(self.note_changes, (parent,)))
        new = [p for name in names if (p := Pattern(resource, name, type_)) not in self._watched]
        self._watched.update(new)
        return new

    async def _read(self, store: Store, patterns: list[Pattern]) -> dict[Pattern, Entries]:
        by_path = {acl_znodes.path_of(pattern): pattern for pattern in patterns}
        nodes = await store.get_many(
            list(by_path), lambda path: Watch(self.note_changes, (by_path[path],))
        )
        return {p: _in_force(p, node) for p, node in zip(by_path.values(), nodes, strict=True)}


def _in_force(pattern: Pattern, node: Node | None) -> Entries:
    try:
        return acl_znodes.entries_in(pattern, node)
    except MalformedZnode as error:
        logger.error("Denying all but super users what one znode covers: %r", str(error))
        return acl_znodes.LOCKED


def _log_change(pattern: Pattern, before: Entries, after: Entries) -> None:
    for entry in sorted(before ^ after):
        logger.info(
            "ACL %s: %s %s to %r from %r, on %s %r (%s)",
            "added" if entry in after else "removed",
            *(entry.permission.name, entry.operation.name, entry.principal, entry.host),
            *(pattern.resource.name, pattern.name, pattern.type.name),
        )
