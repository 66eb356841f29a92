"""All the stores in a worker's slot, and when they are saved."""

from collections import Counter
from collections.abc import Iterable

import trio

from kafkalite.net.wakeup import Wakeup
from kafkalite.streams._runtime.directory import Slot, StoreId
from kafkalite.streams._runtime.store import Store

_SAVE_INTERVAL = 10.0  # and so the most that a killed worker reads again
_KEEP_UNUSED = 3600.0  # A task that has moved may come back, as in a rolling restart.


class Stores:
    def __init__(self, slot: Slot, write_buffer: int) -> None:
        self._slot = slot
        self._write_buffer = write_buffer
        self._stores: dict[StoreId, Store] = {}
        self._users: Counter[StoreId] = Counter()
        self._used_at: dict[StoreId, float] = {}
        self._is_full = Wakeup()
        self._relieving = trio.Lock()
        for store_id in slot.stored():
            self._get(store_id).disk.close()

    def acquire(self, store_id: StoreId) -> Store:
        self._users[store_id] += 1
        return self._get(store_id)

    def release(self, store_id: StoreId) -> None:
        self._users[store_id] -= 1

    async def adopt_if_empty(self, store: Store) -> None:
        if not store.position.offsets:
            await store.replace(self._slot.adopt)

    def progress(self, store_ids: Iterable[StoreId]) -> int:
        """How many offsets of their changelogs these stores have behind them."""
        return sum(self._stores[each].position.total for each in store_ids if each in self._stores)

    def note_growth(self) -> None:
        if self._unsaved_bytes() > self._write_buffer:
            self._is_full.set()

    async def relieve(self) -> None:
        """Save the fullest stores until the rest fit the buffer."""
        if self._unsaved_bytes() > self._write_buffer:
            async with self._relieving:
                while self._unsaved_bytes() > self._write_buffer:
                    await max(self._stores.values(), key=lambda store: store.unsaved_bytes).save()

    async def run(self) -> None:
        while True:
            save_at = trio.current_time() + _SAVE_INTERVAL
            while trio.current_time() < save_at:
                await self._is_full.wait(save_at)
                await self.relieve()
            await self.save_all()
            self._tidy()

    async def save_all(self) -> None:
        for store in list(self._stores.values()):
            await store.save()

    def close(self) -> None:
        for store in self._stores.values():
            store.disk.close()

    def _get(self, store_id: StoreId) -> Store:
        if store_id not in self._stores:
            self._stores[store_id] = Store(self._slot.path_of(store_id))
        self._used_at[store_id] = trio.current_time()
        return self._stores[store_id]

    def _unsaved_bytes(self) -> int:
        return sum(store.unsaved_bytes for store in self._stores.values())

    def _tidy(self) -> None:
        now = trio.current_time()
        for store_id, store in list(self._stores.items()):
            if self._users[store_id]:
                self._used_at[store_id] = now
            elif store.is_saved and now - self._used_at[store_id] > _KEEP_UNUSED:
                store.disk.delete()
                del self._stores[store_id], self._used_at[store_id]
            elif store.is_saved:
                store.disk.close()
