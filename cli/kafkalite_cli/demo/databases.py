"""The two ends of `kl-demo pipeline`: a shop's tables, which keep changing, and its reports."""

import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import trio

Revenue = dict[str, tuple[int, int]]  # orders and cents, by country

_COUNTRIES = ["Chile", "Ghana", "India", "Japan", "Norway", "Tonga"]
_CUSTOMERS = 30
_CHANGES_PER_TURN, _TURN_S = 10, 0.05
_SHOP = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE customers (id INTEGER PRIMARY KEY, country TEXT, version INTEGER NOT NULL UNIQUE);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, status TEXT,
                         version INTEGER NOT NULL UNIQUE);
"""
_REPORTS = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE revenue (country TEXT PRIMARY KEY, orders INTEGER, cents INTEGER);
"""


class Databases:
    def __init__(self, directory: Path) -> None:
        self.shop, self.reports = directory / "shop.db", directory / "reports.db"
        self.changes = 0
        self._orders = 0
        self._random = Random()
        self._is_open = True
        for path, script in (self.shop, _SHOP), (self.reports, _REPORTS):
            with closing(sqlite3.connect(path)) as database:
                database.executescript(script)

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        with closing(sqlite3.connect(self.shop)) as shop:
            shop.execute("PRAGMA synchronous = OFF")
            for customer in range(_CUSTOMERS):
                self._settle(shop, customer)
            task_status.started()
            while self._is_open:
                with shop:
                    for _ in range(_CHANGES_PER_TURN):
                        self._change(shop)
                await trio.sleep(_TURN_S)

    def close(self) -> None:
        self._is_open = False

    def right(self) -> Revenue:
        """As SQLite itself works it out from the shop's tables."""
        return _revenue(
            self.shop,
            """SELECT country, COUNT(*), SUM(cents) FROM orders JOIN customers
               ON customer = customers.id WHERE status = 'paid' GROUP BY country""",
        )

    def reported(self) -> Revenue:
        """A country that has lost its last order may keep a row of zeros."""
        return _revenue(self.reports, "SELECT * FROM revenue WHERE orders <> 0 OR cents <> 0")

    def _change(self, shop: sqlite3.Connection) -> None:
        random, chance = self._random, self._random.random()
        if chance < 0.02:
            self._settle(shop, random.randrange(_CUSTOMERS))
        elif chance < 0.2 and self._orders:
            change = "UPDATE orders SET status = 'cancelled', version = ? WHERE id = ?"
            shop.execute(change, (self._version(), random.randrange(self._orders)))
        else:
            row = self._orders, random.randrange(_CUSTOMERS), random.randint(100, 9999)
            shop.execute("INSERT INTO orders VALUES (?, ?, ?, 'paid', ?)", (*row, self._version()))
            self._orders += 1

    def _settle(self, shop: sqlite3.Connection, customer: int) -> None:
        row = customer, self._random.choice(_COUNTRIES), self._version()
        shop.execute("REPLACE INTO customers VALUES (?, ?, ?)", row)

    def _version(self) -> int:
        self.changes += 1
        return self.changes


def _revenue(path: Path, query: str) -> Revenue:
    with closing(sqlite3.connect(path)) as database:
        return {country: (orders, cents) for country, orders, cents in database.execute(query)}
