"""Who may move how many bytes a second through this broker, and how long a client must wait once
it has moved more. There is no I/O here, and time is an argument.
"""

import logging
from collections import OrderedDict
from typing import NamedTuple

from kafkalite.broker.metadata.entities import Entity, EntityConfigs
from kafkalite.broker.metadata.quotas import (
    CONSUMER_BYTE_RATE,
    PRODUCER_BYTE_RATE,
    entity_at,
    is_quota,
    quota_problem,
)
from kafkalite.protocol.messages.client_quotas import DEFAULT, QuotaEntity

logger = logging.getLogger(__name__)

BURST_SECONDS = 10  # as Kafka's default window allows
MAX_BALANCES = 10_000


class Quota(NamedTuple):
    rate: float
    holder: int  # a hash of those who share it, since a client id can be 32 KB long


class QuotaManager:
    """One direction's quotas. Each holder earns credit at its rate, and may overdraw it."""

    def __init__(self) -> None:
        self.rates: dict[QuotaEntity, float] = {}
        self.balances: OrderedDict[int, tuple[float, float]] = OrderedDict()  # bytes, and when

    def quota_of(self, user: str, client_id: str) -> Quota | None:
        """The most specific quota. A default is not shared: each name gets one of its own."""
        for user_part in (user, DEFAULT, None):
            for client_part in (client_id, DEFAULT, None):
                if rate := self.rates.get(QuotaEntity(user_part, client_part)):
                    held_by_user = None if user_part is None else user
                    held_by_client = None if client_part is None else client_id
                    return Quota(rate, hash((held_by_user, held_by_client)))
        return None

    def credit(self, quota: Quota, now: float) -> float:
        most = quota.rate * BURST_SECONDS
        balance, then = self.balances.get(quota.holder, (most, now))
        return min(balance + (now - then) * quota.rate, most)

    def charge(self, quota: Quota, size: int, now: float) -> float:
        """Returns the seconds until the debt, if there is one, has been worked off."""
        balance = self.credit(quota, now) - size
        self.balances[quota.holder] = balance, now
        self.balances.move_to_end(quota.holder)
        if len(self.balances) > MAX_BALANCES:
            self.balances.popitem(last=False)
        return max(-balance / quota.rate, 0.0)


class Quotas:
    def __init__(self, entities: EntityConfigs) -> None:
        self.managers = {PRODUCER_BYTE_RATE: QuotaManager(), CONSUMER_BYTE_RATE: QuotaManager()}
        self.are_set = False
        self._entities = entities
        entities.entity_listeners.append(self._reload)

    def _reload(self, path: Entity) -> None:
        entity = entity_at(path)
        for manager in self.managers.values():
            manager.rates.pop(entity, None)
        for key, value in self._entities.configs.get(path, {}).items():
            if not is_quota(key):
                continue
            if problem := quota_problem(key, value):  # written to ZooKeeper by some other tool
                logger.warning("A setting of %s has no effect. %s", entity, problem)
            else:
                self.managers[key].rates[entity] = float(value)
        self.are_set = any(manager.rates for manager in self.managers.values())
