"""Values that were written to a compacted topic in transactions that are still open."""

from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class PendingValues(Generic[Key, Value]):
    """Of two values for a key, the later one in the log counts, even if its transaction commits
    first. That is the one that compaction keeps, so no other choice would survive a replay.
    """

    __slots__ = ("_keys", "_values")

    def __init__(self) -> None:
        # In the order of the log, by producer. None stands for one that has been superseded.
        self._values: dict[Key, dict[int, Value | None]] = {}
        self._keys: dict[int, dict[Key, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._values)

    def __contains__(self, key: Key) -> bool:
        return key in self._values

    def add(self, producer_id: int, key: Key, value: Value) -> None:
        values = self._values.setdefault(key, {})
        values.pop(producer_id, None)
        values[producer_id] = value
        self._keys.setdefault(producer_id, {})[key] = None

    def supersede(self, key: Key) -> None:
        """The key has been written outside any transaction."""
        if key in self._values:
            self._values[key] = dict.fromkeys(self._values[key])

    def end(self, producer_id: int, is_commit: bool) -> list[tuple[Key, Value]]:
        """Returns the values that now count."""
        winners = []
        for key in self._keys.pop(producer_id, ()):
            values = self._values[key]
            if is_commit and (value := values[producer_id]) is not None:
                winners.append((key, value))
                for earlier in list(values)[: list(values).index(producer_id)]:
                    values[earlier] = None
            del values[producer_id]
            if not values:
                del self._values[key]
        return winners

    def live(self) -> list[tuple[int, Key, Value]]:
        """What may yet count, with its producer. For each key, in the order of the log."""
        return [
            (producer_id, key, value)
            for key, values in self._values.items()
            for producer_id, value in values.items()
            if value is not None
        ]
