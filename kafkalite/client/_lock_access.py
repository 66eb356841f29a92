"""Whether the application's thread may take the portal's lock. It asks for every record."""

from typing import Any


class LockAccess:
    def __init__(self, lock: Any) -> None:
        self.lock = lock
        self.is_inherited = False  # by a forked child
        self.loans = 0  # how often a signal handler's call has lent the lock to the loop
        self._is_owned = lock._is_owned

    def may_take(self) -> bool:
        """If not, the work must go through a call, which does it safely or says why it cannot."""
        return not (self.is_inherited or self._is_owned())
