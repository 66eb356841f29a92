"""What transactions were told, and the checks on it. This knows nothing of how a broker works.

Copiers read a topic as a group, and copy each record to two partitions of another, in the same
transaction as its offset. A source is the (partition, offset) of a record that is copied.
"""

import itertools
from collections import Counter, defaultdict

from tests.support.history import Violation


class Copies:
    def __init__(self, partition_count):
        self.may_commit = set()  # attempts from asking for the commit until it is known to fail
        self.committed = set()
        self._plans = Counter()  # how attempts were meant to end
        self._partition_count = partition_count
        self._attempts = itertools.count()
        self._sent = defaultdict(set)  # attempt -> (partition, value)
        self._seen = {}  # (partition, offset) -> value

    def begin(self, plan):
        self._plans[plan] += 1
        return next(self._attempts)

    def tally(self):
        faulty = {f"{plan}s": count for plan, count in self._plans.items() if plan != "commit"}
        return Counter(transactions=len(self.committed), **faulty)

    def make(self, attempt, source):
        """The partition and value of each copy to send."""
        value = b"%d %d %d" % (attempt, *source)
        made = [(index, value) for index in self._targets(source)]
        self._sent[attempt].update(made)
        return made

    def read(self, value, place):
        """A read_committed consumer has been given a copy."""
        if _parse(value)[0] not in self.may_commit:
            raise Violation(f"{value} was read at {place}, but its transaction is open or aborted")
        if self._seen.setdefault(place, value) != value:
            raise Violation(f"{place} held {self._seen[place]}, and then {value}")

    def check_final(self, contents, offsets):
        """`contents` is all that read_committed finds, by place, and `offsets` are the group's."""
        for place, value in contents.items():
            self.read(value, place)
        for place in self._seen.keys() - contents.keys():
            raise Violation(f"{self._seen[place]} was read at {place}, and has been withdrawn")

        found = defaultdict(set)
        for (index, _), value in contents.items():
            found[_parse(value)[0]].add((index, value))
        for attempt in sorted(self.committed | found.keys()):
            if missing := self._sent[attempt] - found[attempt]:
                fate = "is torn" if found[attempt] else "was committed, and is lost"
                raise Violation(f"transaction {attempt} {fate}: {min(missing)} is missing")

        copies = Counter((_parse(value)[1], index) for (index, _), value in contents.items())
        due = Counter(
            ((partition, offset), index)
            for partition, end in offsets.items()
            for offset in range(end)
            for index in self._targets((partition, offset))
        )
        for source, index in sorted((copies - due) + (due - copies)):
            raise Violation(
                f"{source} is not copied exactly once: partition {index} has it "
                f"{copies[source, index]} times, and the group has committed {offsets}"
            )

    def _targets(self, source):
        return [(source[1] + step) % self._partition_count for step in (0, 1)]


def _parse(value):
    attempt, partition, offset = map(int, value.split())
    return attempt, (partition, offset)
