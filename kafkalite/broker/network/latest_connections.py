"""Which connection each transactional producer or committing consumer has most lately moved to."""

from collections import OrderedDict
from collections.abc import Hashable

# A connection that stalls is soon closed as idle, so only recent senders matter.
_MAX_SENDERS = 50_000


class LatestConnections:
    """A connection is known by when it was opened."""

    def __init__(self) -> None:
        # By the sender's hash, since a transactional id may be 32 KB long.
        self._opened_at: OrderedDict[int, float] = OrderedDict()

    def use(self, sender: Hashable, opened_at: float) -> bool:
        """Returns False if the sender has already used a newer connection."""
        key = hash(sender)
        if opened_at < self._opened_at.get(key, opened_at):
            return False
        self._opened_at[key] = opened_at
        self._opened_at.move_to_end(key)
        if len(self._opened_at) > _MAX_SENDERS:
            self._opened_at.popitem(last=False)
        return True
