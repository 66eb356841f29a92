"""The portal as asyncio uses it: a task waits on a future, which the client's thread has set.

trio's guest mode would also wait in a thread, allows only one run beside a loop, and would stop the
heartbeats whenever the application computes.

A task that is cancelled cancels its call, and goes on only when that has ended. So the client is
never at work behind the task's back, and what the call took has been given back by then.
"""

import asyncio
import contextlib
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import trio

from kafkalite.client._errors import KafkaError, UnavailableError
from kafkalite.client._lifetime import Client
from kafkalite.client._log import logger
from kafkalite.client._portal import Call, Portal, current_call

T = TypeVar("T")

_CLOSING_PATIENCE = 3.0  # how long closing waits for a cluster that cannot be reached
_CHECK_INTERVAL = 0.1


def running_loop() -> asyncio.AbstractEventLoop:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        raise RuntimeError(
            "kafkalite.client.aio works only under asyncio; "
            "use kafkalite.client under trio, and kafkalite.client.blocking in threads"
        ) from None


def run_on(loop: asyncio.AbstractEventLoop, action: Callable[[], object]) -> None:
    """A loop that has closed has nobody left to tell."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(action)


def wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class AioPortal(Portal):
    """The blocking methods remain, for a producer that is left open at exit."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self.callbacks: set[asyncio.Future[Any]] = set()  # those that are running
        self._is_in_a_hurry = False
        self._has_given_up = False
        client._await_on_caller = self.await_on_caller

    async def aopen(self) -> None:
        self._lifetime.caller = _this_caller()
        self._start_thread()
        try:
            await self._until_done(self._opening)
        except asyncio.CancelledError:
            self.soon(self._lifetime.cancel)
            await self._outlast(self._lifetime)
            raise
        self._opening.result()
        self.needs_closing = True

    async def aclose(self, error: BaseException | None) -> None:
        """Every caller waits for the end, except a callback, which would hold it up."""
        if self.access.is_inherited or not self.needs_closing:
            return
        self._lifetime.caller = _this_caller()
        self._is_in_a_hurry = True
        self.soon(partial(self._begin_closing, error))
        if asyncio.current_task() in self.callbacks:
            return
        try:
            await self._until_done(self._lifetime)
        except asyncio.CancelledError:
            self.soon(self._lifetime.cancel)
            await self._outlast(self._lifetime)
            self.needs_closing = False
            self._raise_any_loss()
            raise
        self.needs_closing = False
        if not self._has_given_up:
            self._lifetime.result()
            return
        self._raise_any_loss()
        if not error and self._lifetime.error:
            raise UnavailableError(
                f"The {self._name} closed while no broker could be reached, "
                "so a last commit may not have been made."
            )

    async def acall(
        self,
        work: Callable[[], Awaitable[T]],
        undo: Callable[[], None] = lambda: None,
        *,
        is_shielded: bool = False,
    ) -> T:
        """As `call`. Work that `is_shielded` is done even if the task is cancelled."""
        self._require_working()
        call = Call(undo)
        call.caller = _this_caller()
        self._start(call, work)
        try:
            await self._until_done(call)
        except asyncio.CancelledError:
            if not is_shielded:
                self.soon(call.cancel)
            await self._outlast(call)
            if call.has_failed and not isinstance(call.error, KafkaError):  # as a callback may
                logger.error("A call failed while it was being cancelled.", exc_info=call.error)
            raise
        result: T = call.result()
        return result

    async def await_on_caller(self, action: Callable[[], object]) -> object:
        """From the client's thread, run a function, async or not, on the application's loop.

        It gets a task of its own, so that cancelling a poll cannot cut a rebalance short.
        """
        loop, context = current_call.get().caller
        done = trio.Event()
        tasks: list[asyncio.Task[object]] = []

        async def run() -> object:
            result = action()
            return await result if inspect.isawaitable(result) else result

        def start() -> None:
            tasks.append(task := loop.create_task(run(), context=context.copy()))
            self.callbacks.add(task)
            task.add_done_callback(self.callbacks.discard)
            task.add_done_callback(lambda _: self.soon(done.set))

        loop.call_soon_threadsafe(start)
        try:
            await done.wait()
        except trio.Cancelled:
            run_on(loop, lambda: tasks[0].cancel())
            raise
        if tasks[0].cancelled():
            raise RuntimeError("the callback was interrupted")
        return tasks[0].result()

    async def _until_done(self, call: Call) -> None:
        loop = running_loop()
        future = loop.create_future()
        call.watchers.append(partial(run_on, loop, partial(wake, future)))
        if call.is_done:  # Delivery callbacks that are due must still come first.
            loop.call_soon(wake, future)
        await future

    async def _outlast(self, call: Call) -> None:
        while not call.is_done:
            with contextlib.suppress(asyncio.CancelledError):  # The caller raises the first.
                await self._until_done(call)

    async def _watch_closing(self) -> None:
        """A service that is told to stop is killed if it takes long, and then reports nothing."""
        await self._closing.wait()
        await trio.sleep(_CLOSING_PATIENCE)
        while not self._is_in_a_hurry or self.callbacks or self._client._cluster.is_reachable:
            await trio.sleep(_CHECK_INTERVAL)
        self._has_given_up = True
        self._lifetime.cancel()


def _this_caller() -> tuple[asyncio.AbstractEventLoop, contextvars.Context]:
    return running_loop(), contextvars.copy_context()
