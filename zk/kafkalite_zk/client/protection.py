"""Znode ACLs: the owner may do everything, and others may read what is not secret.

ZooKeeper's ACLs are not inherited. Each znode gets its own when it is created, and the right to
create or delete one is in its parent's.
"""

import logging
import posixpath
from collections.abc import Callable, Sequence
from typing import cast

from kafkalite.store.interface import Denied
from kafkalite.store.session import Acl, AclEntry, AclRequest, Read, Session, View

log = logging.getLogger(__name__)

_READ, _ALL = 1, 31
_CREATOR = AclEntry(_ALL, "auth", "")  # the server puts the session's identities in its place
_READERS = AclEntry(_READ, "world", "anyone")
OPEN: Acl = frozenset({AclEntry(_ALL, "world", "anyone")})


class Protection:
    """Lasts for all of a process's sessions, so that the tree is gone through only once."""

    def __init__(self, subtrees: Sequence[str], is_secret: Callable[[str], bool]) -> None:
        """Only the root and `subtrees` are taken over. The rest may be another program's."""
        self._subtrees = subtrees
        self._is_secret = is_secret
        self._owner: Acl = frozenset({_CREATOR})
        self._is_applied = False

    def acl(self, path: str) -> Acl:
        return self._owner if self._is_secret(path) else self._owner | {_READERS}

    async def apply(self, session: Session) -> None:
        """Replace every ACL that is not ours, such as those from before ACLs were turned on."""
        if self._is_applied:
            return
        await self._claim_root(session)
        changed, level = 0, list(self._subtrees)
        while level:
            # Listed only once it is locked, so that nobody can add a child that the list misses.
            changed += await self._correct(session, level)
            lists = await session.pipeline([Read(View.CHILDREN, path, False) for path in level])
            level = [
                posixpath.join(path, name)
                for path, names in zip(level, lists, strict=True)
                for name in cast(list[str] | None, names) or ()
            ]
        self._is_applied = True
        if changed:
            log.warning("Replaced the ACLs of %d znodes", changed)

    async def join(self, session: Session) -> None:
        """Give new znodes to the root's owner, if it has one. Nothing that exists is changed."""
        (root,) = await session.pipeline([AclRequest("/")])
        entries = cast(Acl | None, root) or frozenset()
        if owner := frozenset(p for p in entries if p.scheme != _READERS.scheme):
            self._owner = owner

    async def _claim_root(self, session: Session) -> None:
        """A server takes any digest login, so it is this write that shows a wrong password."""
        claim = AclRequest("/", frozenset({_CREATOR, _READERS}))
        _, granted = await session.pipeline([claim, AclRequest("/")])
        identities = cast(Acl | None, granted) or frozenset()
        # Clients that share a login may each have a certificate of their own.
        logins = {entry for entry in identities if entry.scheme == "digest"}
        if not (owner := frozenset(logins or identities - {_READERS})):
            raise Denied("ZooKeeper's root was deleted or changed while its ACL was being set")
        self._owner = owner
        await self._correct(session, ["/"])

    async def _correct(self, session: Session, paths: list[str]) -> int:
        """Returns how many of them were not ours."""
        acls = await session.pipeline([AclRequest(path) for path in paths])
        wrong = {
            path: cast(Acl, acl)
            for path, acl in zip(paths, acls, strict=True)
            if acl not in (None, self.acl(path))
        }
        await session.pipeline([AclRequest(path, self.acl(path)) for path in wrong])
        # A znode made before the owner was known has its maker's certificate beside the login.
        return sum(
            any(entry.scheme != "x509" for entry in acl ^ self.acl(path))
            for path, acl in wrong.items()
        )
