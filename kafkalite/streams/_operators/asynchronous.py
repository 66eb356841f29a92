"""The async step. The task waits while a batch's calls run, so that results keep their order."""

import asyncio
import threading
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache, partial
from typing import Any

import trio

from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import SKIPPED, Function, Operator, Rows, TaskContext
from kafkalite.streams._serializers import Known, internal_key, optional

_CALLS_PER_SLOT = 8  # in one wait, which no commit can interrupt


class AsyncMapValues(Operator):
    def __init__(
        self,
        step: Step,
        context: TaskContext,
        function: Function,
        key: Known,
        concurrency: int,
        library: str,
    ) -> None:
        super().__init__(step, context)
        self._function = function if library == "trio" else partial(_on_asyncio, function)
        self._encode_key = internal_key(key).encode
        self._concurrency = concurrency
        self.most_records = min(self.most_records, concurrency * _CALLS_PER_SLOT)
        self._calls: list[tuple[Any, Any, int, Any]] = []
        self._by_key: dict[bytes | int, list[int]] = {}
        self._outcomes: deque[tuple[tuple[Any, Any, int, Any], Any, Exception | None]] = deque()

    def receive(self, rows: Rows) -> None:
        rows, ids = self.apply(rows, partial(optional, self._encode_key), rows.keys)
        if ids and not self._calls:
            self.context.waits.append(self._run_all)
        for id, row in zip(ids, rows.each(), strict=True):
            at = len(self._calls)
            self._by_key.setdefault(at if id is None else id, []).append(at)
            self._calls.append(row)

    async def _run_all(self) -> None:
        calls, queues = self._calls, deque(self._by_key.values())
        outcomes: dict[int, tuple[Any, Exception | None]] = {}

        async def work() -> None:
            while queues:
                for at in queues.popleft():
                    try:
                        outcomes[at] = await self._function(*calls[at][:2]), None
                    except Exception as error:
                        outcomes[at] = None, error
                        if self.context.on_error == "fail":
                            queues.clear()
                            return

        async with trio.open_nursery() as nursery:
            for _ in range(min(self._concurrency, len(queues))):
                nursery.start_soon(work)
        self._outcomes += [(calls[at], *outcomes[at]) for at in sorted(outcomes)]
        self._calls, self._by_key = [], {}

    def tick(self) -> bool:
        results = []
        while self._outcomes:
            (key, _, time, origin), value, error = self._outcomes.popleft()
            if error is None or (value := self.recover(error, origin)) is not SKIPPED:
                results.append((key, value, time, origin))
        self.forward(Rows.of(results))
        return False

    def flush(self) -> None:
        self.tick()


@cache
def _asyncio_loop() -> asyncio.AbstractEventLoop:
    """One for the life of the process, since sessions and pools are bound to their loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="kafkalite-streams-asyncio", daemon=True).start()
    return loop


async def _on_asyncio(function: Function, key: Any, value: Any) -> Any:
    async def call() -> Any:
        return await function(key, value)

    def wake(_: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    coroutine: Coroutine[Any, Any, Any] = call()
    done, token = trio.Event(), trio.lowlevel.current_trio_token()
    future = asyncio.run_coroutine_threadsafe(coroutine, _asyncio_loop())
    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()
