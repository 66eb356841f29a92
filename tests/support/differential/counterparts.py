"""Values that each cluster makes up for itself, and which of them stand for each other.

Sequences know only Kafka's values. An id is paired with kafkalite's when the two first appear in
the same place, and from then on must always appear with it.
"""

import bisect
import dataclasses

from kafkalite.protocol.ids import NO_ID
from tests.support.differential.batches import Batch
from tests.support.wire import now_ms

ID_KINDS = {
    "cluster_id": "cluster",
    "controller_id": "controller",
    "topic_id": "topic",
    "producer_id": "producer",
    "producer_id_filters": "producer",
    "member_id": "member",
    "leader": "member",
    "session_id": "fetch session",
}
CLOCKS = {
    "timestamp",
    "base_timestamp",
    "max_timestamp",
    "last_timestamp",
    "log_append_time_ms",
    "transaction_start_time_ms",
}
_ABSENT = (None, -1, "", NO_ID)
_UUID_LENGTH = 36


class Counterparts:
    def __init__(self):
        self._ours, self._kafkas = {}, {}
        self._ticks = []

    def ours(self, kind, value):
        return self._ours.get((kind, value), value)

    def match(self, kind, kafkas, ours):
        if kind == "fetch session":  # each of our brokers numbers its own from 1
            known = self._ours.setdefault((kind, kafkas), ours)
            return known == ours and bool(kafkas) == bool(ours)
        if kafkas in _ABSENT or ours in _ABSENT:
            return kafkas == ours
        if kind == "member" and kafkas[:-_UUID_LENGTH] != ours[:-_UUID_LENGTH]:
            return False
        if (kind, kafkas) not in self._ours and (kind, ours) not in self._kafkas:
            self._ours[kind, kafkas], self._kafkas[kind, ours] = ours, kafkas
        return self._ours.get((kind, kafkas)) == ours

    def tick(self):
        """Another request is about to be sent."""
        self._ticks.append(now_ms())

    def same_moment(self, kafkas, ours):
        """Whether both clocks were read between the same request and the next."""
        early, late = sorted((kafkas, ours))
        ticks = [*self._ticks, now_ms()]
        after = bisect.bisect_right(ticks, early)
        return after > 0 and late <= ticks[min(after, len(ticks) - 1)]


def render(value, translate=lambda _kind, value: value, name=None):
    """A request as it is sent, with its ids translated and its batches built."""
    if isinstance(value, list) and name != "records":
        return [render(item, translate, name) for item in value]
    if dataclasses.is_dataclass(value):
        fields = {
            field.name: render(getattr(value, field.name), translate, field.name)
            for field in dataclasses.fields(value)
        }
        copy = type(value)(**fields)
        return copy.build() if isinstance(copy, Batch) else copy
    return translate(ID_KINDS[name], value) if name in ID_KINDS else value
