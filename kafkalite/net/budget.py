"""One limit on the memory that many connections hold in requests and replies.

Nobody ever waits for room: half-received frames could then wait on each other for good, and one
stalled client would hold up the rest. Past the limit, the connections that hold most are closed.
"""

from collections.abc import Callable


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self.accounts: dict[Account, None] = {}

    def evict_some(self) -> None:
        """Of those above an equal share, the longest stalled go first, and then the largest."""
        target = self.limit * 7 // 8  # with some slack, so that this is not needed for every read
        share = target // len(self.accounts)
        over_share = [account for account in self.accounts if account.held > share]
        for account in sorted(over_share, key=lambda a: (a.stalled_for, a.held), reverse=True):
            if self.used <= target:
                return
            account.move_to(None)
            account.evict()


class Account:
    """What one connection holds."""

    def __init__(self, budget: Budget, evict: Callable[[], None]) -> None:
        self.held = 0
        self.stalled_for = 0.0  # seconds of holding on, with no request or reply completed
        self.evict = evict
        self._budget: Budget | None = None
        self.move_to(budget)

    @property
    def spare(self) -> int:
        """What it may take ahead of need: only of the first half, so that nobody is evicted."""
        return self._budget.limit // 2 - self._budget.used if self._budget else 0

    def charge(self, size: int) -> None:
        self.held += size
        if budget := self._budget:
            budget.used += size
            if budget.used > budget.limit:
                budget.evict_some()

    def release(self, size: int) -> None:
        self.held -= size
        self.stalled_for = 0.0
        if self._budget:
            self._budget.used -= size

    def close(self) -> None:
        """`evict` leads back to the account's owner, and a cycle would keep both in memory."""
        self.move_to(None)
        self.evict = _do_nothing

    def move_to(self, budget: Budget | None) -> None:
        if old := self._budget:
            old.used -= self.held
            del old.accounts[self]
        self._budget = budget
        if budget:
            budget.used += self.held
            budget.accounts[self] = None


def _do_nothing() -> None:
    pass
