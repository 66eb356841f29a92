"""What a stream processor is asked to do. Keys are text, and values are JSON.

An order is {"id", "item", "quantity", "cents", "channel"}, and a customer {"name", "country"}.
Each result has its order's key, and its fields are in the order given here.

filter  Keep orders of 100 cents or more, as {"id", "total"}, which is cents times quantity.
count   Count each key's orders in tumbling windows with no grace, as {"start", "count"}.
join    Join orders with the table of customers, as {"id", "name", "cents"}.
"""

from typing import NamedTuple

FEW_KEYS = 1000


class Job(NamedTuple):
    kind: str
    keys: int

    @property
    def has_many_keys(self):
        return self.keys > FEW_KEYS

    @property
    def has_large_state(self):
        return self.has_many_keys and self.kind != "filter"

    @property
    def window_ms(self):
        """Ten orders for each of a few keys, or else one window that stays open for the run."""
        return 3_600_000 if self.has_many_keys else 1000

    @property
    def title(self):
        kinds = {"filter": "filter and map", "count": "windowed count", "join": "stream-table join"}
        return f"{kinds[self.kind]}, {self.keys:,} keys"
