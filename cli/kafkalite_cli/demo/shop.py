"""The input of `kl-demo streams`, and the revenue that follows from it."""

import time
from collections import Counter
from random import Random

import trio

from kafkalite.client import JSON, TEXT, Admin, Consumer, Producer

Totals = dict[tuple[str, int], int]  # cents, by customer and the start of a minute

_MINUTE_MS = 60_000
_APART_MS = 100  # The shop's clock runs fast, so that the demo sees many minutes.
_JITTER_MS = 3000  # Orders come out of order, but within the windows' grace.
_ORDERS_PER_TURN, _TURN_S = 10, 0.02


class Shop:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._random = Random()
        self._discounts = {f"customer-{n}": self._random.choice([0, 5, 20]) for n in range(30)}
        self._opened_ms = int(time.time() * 1000) - 24 * 60 * _MINUTE_MS
        self._is_open = True
        self.orders = 0
        self.revenue: Counter[tuple[str, int]] = Counter()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """It returns only once every order has been acknowledged."""
        async with Producer(self._admin, key_serializer=TEXT, value_serializer=JSON) as producer:
            for name, discount in self._discounts.items():
                row = {"discount": discount}
                await producer.send("customers", row, key=name, timestamp=self._opened_ms - 1)
            await producer.flush()
            task_status.started()
            while self._is_open:
                for _ in range(_ORDERS_PER_TURN):
                    await self._sell(producer)
                await trio.sleep(_TURN_S)

    def close(self) -> None:
        self._is_open = False

    async def _sell(self, producer: Producer[str, object]) -> None:
        customer, cents = self._random.choice([*self._discounts]), self._random.randint(100, 9999)
        at = self._opened_ms + self.orders * _APART_MS + self._random.randrange(_JITTER_MS)
        order = {"customer": customer, "cents": cents}
        await producer.send("orders", order, key=f"order-{self.orders}", timestamp=at)
        self.orders += 1
        paid = cents * (100 - self._discounts[customer]) // 100
        self.revenue[customer, at - at % _MINUTE_MS] += paid


async def read_revenue(admin: Admin) -> Totals:
    """The application's last word on each customer and minute."""
    async with Consumer(admin, key_serializer=JSON, value_serializer=JSON) as consumer:
        updates = [(record.key, record.value) async for record in consumer.read("revenue")]
    return {(key["key"], key["start"]): cents or 0 for key, cents in updates if key}
