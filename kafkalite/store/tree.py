"""ZooKeeper's tree of znodes: plain synchronous state, with no sessions, watches or clock."""

import posixpath
from dataclasses import dataclass, replace

from msgspec import Struct, structs

from kafkalite.store.interface import (
    ANY_VERSION,
    BadVersion,
    Create,
    Delete,
    Node,
    NodeExists,
    NoNode,
    NotEmpty,
    Op,
    Set,
    StoreError,
)
from kafkalite.store.session import Change

Changes = list[tuple[Change, str]]


@dataclass(frozen=True, slots=True)
class Znode:
    node: Node
    children_created: int = 0  # numbers the next sequential child; deletions do not count


class TreeImage(Struct):
    zxid: int  # the newest so far
    znodes: dict[str, Znode]


class Tree:
    def __init__(self) -> None:
        self._zxid = 0
        self._znodes = {"/": Znode(Node(b"", version=0, czxid=0, mzxid=0, ephemeral_owner=0))}
        self._children: dict[str, dict[str, None]] = {}  # dicts, for an order that never varies
        self._ephemerals: dict[int, dict[str, None]] = {}  # by session
        self._undo: list[tuple[str, Znode | None]] = []

    def image(self) -> TreeImage:
        """It is no copy, so use it before the next write."""
        return TreeImage(self._zxid, self._znodes)

    def add_image(self, image: TreeImage) -> None:
        self._zxid = max(self._zxid, image.zxid)
        for path, znode in image.znodes.items():
            self._place(path, znode)

    def get(self, path: str) -> Node | None:
        znode = self._znodes.get(path)
        return znode.node if znode else None

    def children(self, path: str) -> list[str] | None:
        return list(self._children.get(path, ())) if path in self._znodes else None

    def walk(self, root: str) -> dict[str, bytes]:
        """The data of `root` and of everything under it, in order of path."""
        below = root.rstrip("/") + "/"
        paths = sorted(path for path in self._znodes if path == root or path.startswith(below))
        return {path: self._znodes[path].node.data for path in paths}

    def apply(self, ops: tuple[Op, ...], session_id: int) -> Changes:
        """Apply all of the operations, under one zxid, or raise and apply none."""
        self._zxid += 1
        try:
            return [change for op in ops for change in self._apply(op, session_id)]
        except StoreError:
            for path, previous in reversed(self._undo):
                self._place(path, previous)
            raise
        finally:
            self._undo.clear()

    def remove_ephemerals(self, session_id: int) -> Changes:
        owned = self._ephemerals.pop(session_id, ())
        return self.apply(tuple(Delete(path) for path in owned), session_id)

    def _apply(self, op: Op, session_id: int) -> Changes:
        if isinstance(op, Create):
            return self._create(op, session_id)
        znode = self._znodes.get(op.path)
        if znode is None:
            raise NoNode(op)
        if op.version not in (ANY_VERSION, znode.node.version):
            raise BadVersion(op)
        if isinstance(op, Set):
            version = znode.node.version + 1
            node = structs.replace(znode.node, data=op.data, version=version, mzxid=self._zxid)
            self._update(op.path, replace(znode, node=node))
            return [(Change.DATA, op.path)]
        if isinstance(op, Delete):
            if self._children.get(op.path):
                raise NotEmpty(op)
            self._update(op.path, None)
            return [(Change.DELETED, op.path), (Change.CHILDREN, posixpath.dirname(op.path))]
        return []

    def _create(self, op: Create, session_id: int) -> Changes:
        parent_path = posixpath.dirname(op.path)
        parent = self._znodes.get(parent_path)
        if parent is None:
            raise NoNode(op)
        path = f"{op.path}{parent.children_created:010d}" if op.sequential else op.path
        if path in self._znodes:
            raise NodeExists(op)
        if parent.node.ephemeral_owner:
            raise StoreError(f"ZooKeeper refused {op.path}: an ephemeral node cannot have children")
        owner = session_id if op.ephemeral else 0
        self._update(parent_path, replace(parent, children_created=parent.children_created + 1))
        self._update(path, Znode(Node(op.data, 0, self._zxid, self._zxid, owner)))
        return [(Change.DATA, path), (Change.CHILDREN, parent_path)]

    def _update(self, path: str, znode: Znode | None) -> None:
        self._undo.append((path, self._znodes.get(path)))
        self._place(path, znode)

    def _place(self, path: str, znode: Znode | None) -> None:
        parent_path, name = posixpath.split(path)
        if (old := self.get(path)) and old.ephemeral_owner in self._ephemerals:
            self._ephemerals[old.ephemeral_owner].pop(path)
        if znode and znode.node.ephemeral_owner:
            self._ephemerals.setdefault(znode.node.ephemeral_owner, {})[path] = None
        if znode is None:
            del self._znodes[path], self._children[parent_path][name]
            self._children.pop(path, None)
            return
        if path not in self._znodes:
            self._children.setdefault(parent_path, {})[name] = None
        self._znodes[path] = znode
