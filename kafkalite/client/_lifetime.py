"""What `async with` does for every client: connect, run background tasks, and clean up."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from types import TracebackType
from typing import Any, Protocol, Self, TypeVar

import trio

from kafkalite.client._cluster import Cluster
from kafkalite.client._monkeypatching import require_running_clock

T = TypeVar("T")


class Caller(Protocol):
    """A client in any form, for a sequence of steps that is written once for all three."""

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do the work on the client's loop."""

    async def _clean_up(self, action: Callable[[], None]) -> None:
        """The same for what must not be skipped, even by a cancellation."""


def is_clean_exit(error: BaseException | None) -> bool:
    """Whether it is `sys.exit(0)`, with which a program says that all went well."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_clean_exit, error.exceptions))
    return isinstance(error, SystemExit) and error.code in (0, None)


def is_interruption(error: BaseException) -> bool:
    """Whether it asks the program to stop soon, as Ctrl-C and a cancellation do."""
    return not (isinstance(error, Exception) or is_clean_exit(error))


@asynccontextmanager
async def plain_nursery() -> AsyncIterator[trio.Nursery]:
    """A nursery that is our own affair: its tasks end with the block, and `except` still works."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
        return
    except BaseExceptionGroup as group:
        # A cancellation can be left out, since the next checkpoint raises it again.
        errors = (group.split(trio.Cancelled)[1] or group).exceptions
        if len(errors) > 1:
            raise
        error = errors[0]
    raise error


@asynccontextmanager
async def sheltered_nursery() -> AsyncIterator[trio.Nursery]:
    """The same, but its tasks go on until the block ends, even if that has been cancelled."""

    async def host(task_status: trio.TaskStatus[trio.Nursery]) -> None:
        async with plain_nursery() as sheltered:
            task_status.started(sheltered)
            sheltered.cancel_scope.shield = True
            await trio.sleep_forever()

    async with plain_nursery() as nursery:
        with trio.CancelScope(shield=True):  # or its tasks could be left with nobody to end them
            sheltered = await nursery.start(host)
        assert isinstance(sheltered, trio.Nursery)
        try:
            yield sheltered
        finally:
            sheltered.cancel_scope.cancel()


class Client(ABC):
    _open_nursery = staticmethod(plain_nursery)

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._context: AbstractAsyncContextManager[None] | None = None
        self._is_open = False
        self._has_portal = False  # in which case its portal sees to threads and processes
        self._opened_in: tuple[int, int] | None = None  # the process and thread that opened it
        # Runs one of the application's async functions on the application's loop.
        self._await_on_caller: Callable[[Callable[[], Any]], Awaitable[object]] = lambda f: f()

    @property
    def connected(self) -> bool:
        """Whether it is open, and a broker answered when it last asked, within a few seconds."""
        return self._is_open and self._cluster.is_reachable

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        return await work()

    async def _clean_up(self, action: Callable[[], None]) -> None:
        action()

    @abstractmethod
    def _running(self, nursery: trio.Nursery) -> AbstractAsyncContextManager[None]:
        """Surrounds the application's block. Tasks in `nursery` are cancelled afterwards."""

    def _require_open(self) -> None:
        if not self._is_open:
            name = type(self).__name__
            raise RuntimeError(f"this {name} is not open; use it inside its `with` block")
        if not self._has_portal:
            self._require_own_loop()

    def _require_own_loop(self) -> None:
        if (
            self._opened_in != (os.getpid(), threading.get_ident())
            or not trio.lowlevel.in_trio_run()
        ):
            raise RuntimeError(
                f"this {type(self).__name__} works only under trio, in the thread and process that "
                "opened it; import it from kafkalite.client.aio for asyncio, "
                "or from kafkalite.client.blocking for threads"
            )
        if self._cluster.is_in_real_time:
            require_running_clock()

    async def __aenter__(self) -> Self:
        if self._context:
            raise RuntimeError(f"a {type(self).__name__} opens only once; make another")
        self._opened_in = os.getpid(), threading.get_ident()
        self._require_own_loop()
        self._context = self._lifetime()
        await self._context.__aenter__()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        assert self._context
        return await self._context.__aexit__(kind, error, traceback)

    @asynccontextmanager
    async def _lifetime(self) -> AsyncIterator[None]:
        try:
            await self._cluster.refresh()
            async with self._open_nursery() as nursery:
                nursery.start_soon(self._cluster.watch)
                self._is_open = True
                async with self._running(nursery):
                    yield
        finally:
            self._is_open = False
            self._cluster.close()
