"""Limits on how fast replicas that are catching up may be sent their logs (KIP-73).

The leader applies both its own limit and the follower's, whose balance comes with each fetch. Only
the leader knows whether producers are waiting for a follower, and then it must not be slowed.
"""

import math

import trio

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.settings import Setting
from kafkalite.broker.metadata.value_kinds import MAX_LONG, ConfigType, Kind, split_list
from kafkalite.broker.replication.messages import Allowance
from kafkalite.broker.replication.partition import Partition

_BURST = 0.1  # seconds' worth of bytes that may be saved up, and sent at once
_MIN_PAUSE = 0.01
_MAX_PAUSE = 0.25  # the rate may have been raised

# The same settings as sets, since a large topic's lists are long.
_SET = Kind(ConfigType.LIST, "", lambda text: frozenset(split_list(text)))
_LEADERS = Setting(None, _SET, "", "", config_keys.LEADER_THROTTLED_REPLICAS.topic_name)
_FOLLOWERS = Setting(None, _SET, "", "", config_keys.FOLLOWER_THROTTLED_REPLICAS.topic_name)


class Bucket:
    """A token bucket that can go into debt, since a batch is never split."""

    def __init__(self, rate: int = MAX_LONG, balance: float = 0.0, now: float = 0.0) -> None:
        self.rate = rate
        self.balance = balance
        self._filled_at = now

    @property
    def burst(self) -> int:
        return math.ceil(self.rate * _BURST)

    def fill(self, rate: int, now: float) -> None:
        self.rate = rate
        self.balance = min(self.balance + (now - self._filled_at) * rate, self.burst)
        self._filled_at = now

    def pause(self) -> float:
        """How long to wait before looking again at one that is empty."""
        return min(max(-self.balance / max(self.rate, 1), _MIN_PAUSE), _MAX_PAUSE)


class Throttles:
    """One broker's two limits, each shared by all its connections."""

    def __init__(self, cache: MetadataCache) -> None:
        self._cache = cache
        self._sent = Bucket()
        self._received = Bucket()

    # As a follower

    def allowance(self) -> Allowance | None:
        if (rate := self._cache.settings[config_keys.FOLLOWER_THROTTLED_RATE]) == MAX_LONG:
            return None
        self._received.fill(rate, trio.current_time())
        return Allowance(rate, self._received.balance)

    def received(self, size: int) -> None:
        self._received.balance -= size

    # As a leader

    def limiting(
        self, partition: Partition, follower: int, its_bucket: Bucket | None, now: float
    ) -> list[Bucket]:
        """The buckets that pay for what this follower is sent of this partition."""
        if not partition.leadership or partition.leadership.waits_for(follower, now):
            return []
        buckets = []
        rate = self._cache.settings[config_keys.LEADER_THROTTLED_RATE]
        if rate < MAX_LONG and _is_listed(partition, _LEADERS, self._cache.broker_id):
            self._sent.fill(rate, now)
            buckets.append(self._sent)
        if its_bucket and _is_listed(partition, _FOLLOWERS, follower):
            its_bucket.fill(its_bucket.rate, now)
            buckets.append(its_bucket)
        return buckets


def _is_listed(partition: Partition, setting: Setting[frozenset[str]], broker: int) -> bool:
    listed = partition.settings[setting]
    return "*" in listed or f"{partition.key[1]}:{broker}" in listed
