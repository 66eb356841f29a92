"""Values that come to hold once some position has been passed."""

from collections import deque

# Writers commit at different moments, so the word of one is not relied on sooner than this.
SETTLE_MS = 500
_MOST = 100


class Milestones:
    """As in "once offset 70 is processed, so is all that had come by 12:00"."""

    def __init__(self) -> None:
        self._ahead: deque[tuple[int, int]] = deque()
        self._value = -1

    def add(self, position: int, value: int) -> None:
        if len(self._ahead) == _MOST:
            self._ahead.pop()  # To forget one only makes a value hold later.
        self._ahead.append((position, value))

    def value_at(self, position: int) -> int:
        """That of the last one passed, or -1."""
        while self._ahead and self._ahead[0][0] <= position:
            _, self._value = self._ahead.popleft()
        return self._value


class Settled(Milestones):
    """The latest timestamp that had come by a moment since which all writers have caught up."""

    def follow(self, latest: int, now: int, caught_up_at: int) -> int:
        self.add(now + SETTLE_MS, latest)
        return self.value_at(caught_up_at)
