"""What clients were told, and the checks on it. This knows nothing of how a broker works."""

from collections import defaultdict
from dataclasses import dataclass, field


class Violation(AssertionError):
    pass


@dataclass
class History:
    """Each value is written once, as `producer:number`, and a producer's numbers rise.

    A place is (topic, partition, offset).
    """

    sent: set = field(default_factory=set)
    acknowledged: dict = field(default_factory=dict)  # value -> place
    seen: dict = field(default_factory=dict)  # place -> value

    def next_value(self, producer):
        value = f"{producer}:{len(self.sent)}".encode()
        self.sent.add(value)
        return value

    def acknowledge(self, value, place):
        self.acknowledged[value] = place
        self.read(value, place)

    def read(self, value, place):
        if value not in self.sent:
            raise Violation(f"{value} was read at {place}, but never written")
        if self.seen.setdefault(place, value) != value:
            raise Violation(f"{place} held {self.seen[place]}, and then {value}")

    def check_final(self, contents, may_be_gone=lambda place: False):
        """`contents` maps each place to what a reader finds there once all faults have healed."""
        for value, place in self.acknowledged.items():
            if contents.get(place) != value and not (place not in contents and may_be_gone(place)):
                raise Violation(f"{value} was acknowledged at {place}, and is lost")
        for place, value in self.seen.items():
            if contents.get(place) != value and not (place not in contents and may_be_gone(place)):
                raise Violation(f"{value} was read at {place}, and has been withdrawn")
        for place, value in contents.items():
            self.read(value, place)
        self._check_order()

    def _check_order(self):
        latest = defaultdict(lambda: -1)
        for place, value in sorted(self.seen.items()):
            producer, number = value.split(b":")
            stream = *place[:2], producer
            if int(number) <= latest[stream]:
                raise Violation(f"{value} at {place} is duplicated or out of order")
            latest[stream] = int(number)
