"""How many groups, transactional ids and producers a broker takes on.

Only a new one is refused. None is forgotten to make room, which would lose its offsets or let its
retries be stored twice, and all that a failover brings are taken.
"""

import logging
import math
from collections.abc import Mapping

import trio

from kafkalite.broker.groups.coordinator import GroupCoordinator
from kafkalite.broker.log_throttle import LogThrottle
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.model import PartitionKey
from kafkalite.broker.metadata.settings import Setting
from kafkalite.broker.replication.partition import Partition
from kafkalite.broker.transactions.coordinator import TransactionCoordinator
from kafkalite.protocol.errors import ApiError, ErrorCode

logger = logging.getLogger(__name__)

_RECOUNT_INTERVAL = 1.0  # counting producers takes a look at every partition
_WARNING_SHARE = 0.8  # groups never expire by default, so nothing else stops their slow growth


class Limits:
    """A refusal is an `ApiError`. It is logged too, since most replies have no room for a cause."""

    def __init__(self, cache: MetadataCache) -> None:
        self._cache = cache
        self._refusals = LogThrottle(logger, logging.ERROR)
        self._warnings = LogThrottle(logger, logging.WARNING)
        self._producers = 0
        self._recount_at = -math.inf

    def admit_group(self, groups: GroupCoordinator, group_id: str) -> None:
        if (shard := groups.shards.find(group_id)) and group_id not in shard.groups:
            count = sum(len(each.groups) for each in groups.shards.loaded.values())
            remedy = "delete unused groups, or set offsets.retention.minutes"
            self._check(config_keys.MAX_GROUPS, count, f"group {group_id!r}", remedy)

    def admit_transactional_id(self, transactions: TransactionCoordinator, id_: str) -> None:
        shards = transactions.shards
        if (shard := shards.find(id_)) and id_ not in shard.transactions:
            count = sum(len(each.transactions) for each in shards.loaded.values())
            remedy = "reuse ids, or lower transactional.id.expiration.ms"
            newcomer = f"transactional id {id_!r}"
            self._check(config_keys.MAX_TRANSACTIONAL_IDS, count, newcomer, remedy)

    def admit_producer(
        self, partitions: Mapping[PartitionKey, Partition], partition: Partition, producer_id: int
    ) -> None:
        if producer_id in partition.log.producers.states:
            return
        if (now := trio.current_time()) >= self._recount_at:
            self._recount_at = now + _RECOUNT_INTERVAL
            self._producers = sum(len(each.log.producers.states) for each in partitions.values())
        remedy = "reuse producers, or lower producer.id.expiration.ms"
        newcomer = f"producer to {partition}"
        self._check(config_keys.MAX_PRODUCER_IDS, self._producers, newcomer, remedy)
        self._producers += 1

    def _check(self, setting: Setting[int], count: int, newcomer: str, remedy: str) -> None:
        limit, me = self._cache.settings[setting], self._cache.broker_id
        advice = f"the {limit} that {setting.name} allows. Raise that, {remedy}."
        if count >= limit:
            message = f"Broker {me} refuses a new {newcomer}, since it has {advice}"
            self._refusals.log("%s", message)
            raise ApiError(ErrorCode.POLICY_VIOLATION, message)
        if count >= limit * _WARNING_SHARE:
            self._warnings.log("Broker %d has %d of %s", me, count, advice)
