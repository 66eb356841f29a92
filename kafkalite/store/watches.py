"""A server's reads of its tree, and the watches that they leave for one connection."""

from kafkalite.store.session import Change, Read, ReadMany, Reply, View
from kafkalite.store.tree import Tree


class Watches:
    """As in ZooKeeper, each fires once, and all end with their connection."""

    def __init__(self) -> None:
        self._watches: set[tuple[View, str]] = set()

    def read(self, tree: Tree, request: Read | ReadMany) -> Reply:
        if isinstance(request, ReadMany):
            return [tree.get(path) for path in request.paths]
        node = tree.get(request.path)
        if request.watch and (node or request.view is View.EXISTS):
            self._watches.add((request.watched_view, request.path))
        if node is None or request.view is View.DATA:
            return node
        return tree.children(request.path) if request.view is View.CHILDREN else True

    def fire(self, change: Change, path: str) -> bool:
        """Whether the connection is to be told."""
        fired = self._watches.intersection((view, path) for view in change.views)
        self._watches -= fired
        return bool(fired)
