"""Running totals over all topics, so that checking a new topic need not read all the others."""

from collections import Counter, OrderedDict
from typing import NamedTuple

from kafkalite.broker.controller.jobs import STEP, TOPIC_WEIGHT
from kafkalite.broker.controller.placement import Load
from kafkalite.broker.metadata.model import Cluster, Config, Topic
from kafkalite.broker.metadata.topic_names import collision_key


def message_size(name: str, config: Config, partitions: int = 0, replicas: int = 0) -> int:
    """At most this many bytes of a `ClusterUpdate` describe a topic, or a broker's settings."""
    settings = sum(len(key) + len(value.encode()) + 8 for key, value in config.items())
    return 64 + len(name) + settings + partitions * 70 + replicas * 10


class _Share(NamedTuple):
    topic_id: bytes
    load: Load
    size: int


class TopicTotals:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.load = Load.of([])
        self.size = 0
        self.by_id: dict[bytes, str] = {}
        self.by_collision_key: dict[str, str] = {}
        self.by_lower_case: Counter[str] = Counter()
        self._shares: dict[str, _Share] = {}
        self._stale: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, name: str) -> bool:
        return name in self._shares

    def note_change(self, name: str) -> None:
        """Counted only when needed, so that a failover does not wait for it."""
        self._stale[name] = None

    def refresh(self) -> bool:
        """Count one step's worth of the changes. Returns whether that was all of them."""
        weight = 0
        while self._stale and weight < STEP:
            name, _ = self._stale.popitem(last=False)
            self._remove(name)
            weight += TOPIC_WEIGHT
            if topic := self.cluster.topics.get(name):
                self._add(topic)
                weight += len(topic.partitions)
        return not self._stale

    def expect(self, topic: Topic) -> None:
        """Count a topic as it is planned to be, until the next `refresh`."""
        self._remove(topic.name)
        self._add(topic)
        self.note_change(topic.name)

    def _add(self, topic: Topic) -> None:
        load = Load.of([state.replicas for state in topic.partitions.values()])
        size = message_size(topic.name, topic.config, len(topic.partitions), load.holds.total())
        self._shares[topic.name] = _Share(topic.id, load, size)
        self.load.leads.update(load.leads)
        self.load.holds.update(load.holds)
        self.size += size
        self.by_id[topic.id] = topic.name
        self.by_collision_key[collision_key(topic.name)] = topic.name
        self.by_lower_case[topic.name.lower()] += 1

    def _remove(self, name: str) -> None:
        if not (share := self._shares.pop(name, None)):
            return
        self.load.leads.subtract(share.load.leads)
        self.load.holds.subtract(share.load.holds)
        self.size -= share.size
        if self.by_id.get(share.topic_id) == name:
            del self.by_id[share.topic_id]
        if self.by_collision_key.get(collision_key(name)) == name:
            del self.by_collision_key[collision_key(name)]
        self.by_lower_case[name.lower()] -= 1
        if not self.by_lower_case[name.lower()]:
            del self.by_lower_case[name.lower()]
