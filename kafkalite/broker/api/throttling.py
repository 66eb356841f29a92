"""Slowing down a client that produces or fetches more than its quota.

It is answered at once and told how long to wait (KIP-219). Its connection is not read for that
long, so it waits whether or not it means to. Followers never come this way.
"""

import math
from dataclasses import dataclass
from typing import Self

import trio

from kafkalite.broker.api.context import Context
from kafkalite.broker.quotas import Quota, QuotaManager
from kafkalite.net.pipeline import Pipeline

_MAX_THROTTLE_MS = 2**31 - 1


@dataclass(frozen=True)
class Throttle:
    """The quota that applies to one request."""

    context: Context
    pipeline: Pipeline
    manager: QuotaManager
    quota: Quota

    @classmethod
    def find(cls, context: Context, pipeline: Pipeline, key: str) -> Self | None:
        manager = context.services.quotas.managers[key]
        user, client_id = context.principal.partition(":")[2], context.header.client_id or ""
        quota = manager.quota_of(user, client_id)
        return cls(context, pipeline, manager, quota) if quota else None

    def charge(self, size: int) -> int:
        """Returns the response's `throttle_time_ms`."""
        now = trio.current_time()
        wait = self.manager.charge(self.quota, size, now)
        wait_ms = min(math.ceil(wait * 1000), _MAX_THROTTLE_MS)
        self.context.was_throttled = wait_ms > 0
        if wait_ms:
            self.pipeline.muted_until = now + wait_ms / 1000
        return wait_ms
