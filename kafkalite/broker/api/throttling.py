"""What stands around Produce and Fetch while any quota is set.

A client over its quota is answered at once and told how long to wait (KIP-219). Its connection is
not read for that long, so it waits whether or not it means to. Followers never come this way.
"""

import math
from typing import Any

import trio

from kafkalite.broker.api.context import Context, Handle
from kafkalite.broker.api.produce import WaitingProduce
from kafkalite.broker.metadata.quotas import CONSUMER_BYTE_RATE, PRODUCER_BYTE_RATE
from kafkalite.broker.quotas import Ledger, Share
from kafkalite.net.pipeline import Pipeline
from kafkalite.protocol.messages.fetch import FETCH, FetchRequest, FetchResponse
from kafkalite.protocol.messages.produce import PRODUCE, ProduceRequest

_MAX_THROTTLE_MS = 2**31 - 1


def throttled(handle: Handle, context: Context, pipeline: Pipeline) -> Handle:
    """`handle` itself, unless a quota applies to the request in `context`."""
    header = context.header
    if header.api_key not in (PRODUCE.key, FETCH.key):
        return handle
    is_produce = header.api_key == PRODUCE.key
    ledger = context.services.quotas.ledgers[
        PRODUCER_BYTE_RATE if is_produce else CONSUMER_BYTE_RATE
    ]
    share = ledger.share_of(context.principal.partition(":")[2], header.client_id or "")
    if share is None:
        return handle
    throttle = _Throttle(handle, ledger, share, pipeline)
    return throttle.produce if is_produce else throttle.fetch


class _Throttle:
    def __init__(self, handle: Handle, ledger: Ledger, share: Share, pipeline: Pipeline) -> None:
        self._handle = handle
        self._ledger = ledger
        self._share = share
        self._pipeline = pipeline

    async def produce(self, context: Context, request: ProduceRequest) -> Any:
        size = sum(len(p.records or b"") for t in request.topic_data for p in t.partition_data)
        wait_ms = self._charge(context, size)
        if reply := await self._handle(context, request):
            response = reply.response if isinstance(reply, WaitingProduce) else reply
            response.throttle_time_ms = wait_ms
        return reply

    async def fetch(self, context: Context, request: FetchRequest) -> FetchResponse:
        credit = self._ledger.credit(self._share, trio.current_time())
        # Connecting anew gains nothing. But one that has waited is served whatever the others on
        # its quota have taken since, or they could starve it.
        if credit < 0 and not context.was_throttled:
            return FetchResponse(throttle_time_ms=self._charge(context, 0))
        request.max_bytes = min(request.max_bytes, int(max(credit, self._share.rate)))
        request.min_bytes = min(request.min_bytes, max(request.max_bytes, 1))
        response: FetchResponse = await self._handle(context, request)
        size = sum(len(p.records or b"") for t in response.responses for p in t.partitions)
        response.throttle_time_ms = self._charge(context, size)
        return response

    def _charge(self, context: Context, size: int) -> int:
        now = trio.current_time()
        wait = self._ledger.charge(self._share, size, now)
        wait_ms = min(math.ceil(wait * 1000), _MAX_THROTTLE_MS)
        context.was_throttled = wait_ms > 0
        if wait_ms:
            self._pipeline.muted_until = now + wait_ms / 1000
        return wait_ms
