"""The input of Shop.java, and what its output must then be."""

import collections
import contextlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from kafkalite.client import TEXT
from kafkalite.client.blocking import Producer

WINDOW_MS = 10_000
PAUSE_S = 0.01


class Customers(contextlib.AbstractContextManager):
    """They order without a break during a `with` block, and pay their debts at its end."""

    def __init__(self, bootstrap):
        self._bootstrap = bootstrap
        self._orders = {}
        self._payments = []
        self._closing = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(1)
        self._shopping = self._pool.submit(self._shop)
        return self

    def __exit__(self, *exc_info):
        self._closing.set()
        with self._pool:
            self._shopping.result()

    def expected_counts(self):
        """Each customer's count, step by step."""
        totals = collections.Counter(customer for customer, _ in self._placed().values())
        return {customer: list(range(1, total + 1)) for customer, total in totals.items()}

    def expected_pairs(self):
        placed = self._placed()
        return sorted(
            (order, f"{placed[order][0]} placed {means}")
            for order, means, at in self._payments
            if order in placed and abs(at - placed[order][1]) <= WINDOW_MS
        )

    def _placed(self):
        orders = self._orders.items()
        return {order: (who, at) for order, (who, status, at) in orders if status == "placed"}

    def _shop(self):
        generator, start_ms, debts = random.Random(1), int(time.time() - 3600) * 1000, []
        with Producer(self._bootstrap, key_serializer=TEXT, value_serializer=TEXT) as producer:

            def pay(order, means, at):
                self._payments.append((order, means, at))
                producer.send("payments", means, key=order, timestamp=at)

            for number in itertools.count():
                order, at = f"order-{number}", start_ms + 10 * number
                customer = f"customer-{generator.randrange(20)}"
                status = generator.choice(["placed", "placed", "placed", "cancelled"])
                self._orders[order] = customer, status, at
                producer.send("orders", f"{customer} {status}", key=order, timestamp=at)
                for means in generator.sample(["card", "cash", "voucher"], generator.randrange(3)):
                    delay = generator.choice([-WINDOW_MS, 0, 500, WINDOW_MS, WINDOW_MS + 1])
                    # A voucher arrives last of all, so only a restored store can find its order.
                    if means == "voucher":
                        debts.append((order, means, at + delay))
                    else:
                        pay(order, means, at + delay)
                if self._closing.wait(PAUSE_S):
                    break
            for debt in debts:
                pay(*debt)
