"""Heartbeats from a thread, for as long as the application keeps the consumer's loop from running.

Only the trio form needs them, since the others have a loop of their own.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

import trio

from kafkalite.client._errors import KafkaError
from kafkalite.client._pool import Pool
from kafkalite.net.network import Address
from kafkalite.net.tcp import TcpNetwork
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages.heartbeat import HEARTBEAT, HeartbeatRequest


class Orders(NamedTuple):
    """What to send if the loop has given no newer orders between these two times."""

    coordinator: Address
    request: HeartbeatRequest
    since: float
    until: float


class StandIn:
    """The thread shares nothing with the loop but `orders` and `heard_at`, and each sets one."""

    def __init__(self, pool: Pool, interval: float) -> None:
        self.orders: Orders | None = None
        self.heard_at = 0.0  # when the coordinator last renewed the session for it
        self._pool = pool  # only to copy
        self._interval = interval
        self._now = trio.lowlevel.current_clock().current_time
        self._stopped = threading.Event()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self._watch, name="kafkalite-heartbeat", daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()

    def _due(self) -> Orders | None:
        orders = None if self._stopped.is_set() else self.orders
        return orders if orders and orders.since <= self._now() < orders.until else None

    def _watch(self) -> None:
        while not self._stopped.wait(self._interval):
            if self._due():
                trio.run(self._send_heartbeats)

    async def _send_heartbeats(self) -> None:
        with contextlib.closing(self._pool.on(TcpNetwork())) as pool:
            while orders := self._due():
                sent_at = self._now()
                # The loop's own next heartbeat deals with whatever is wrong.
                with trio.move_on_after(6 * self._interval), contextlib.suppress(KafkaError):
                    response = await pool.call(orders.coordinator, HEARTBEAT, orders.request)
                    if response.error_code in (ErrorCode.NONE, ErrorCode.REBALANCE_IN_PROGRESS):
                        self.heard_at = sent_at
                await trio.sleep(self._interval)
