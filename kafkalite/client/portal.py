"""Runs a trio client on its own thread, so that sending and heartbeats never wait for a script.

A call from the script's thread becomes a task, and its result comes back through a mailbox. So does
any callback that the task needs, which therefore runs on the script's thread.
"""

import contextlib
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

import trio

from kafkalite.client.lifetime import Client, plain_nursery

T = TypeVar("T")


class _Errand:
    """One piece of work on the loop, as the thread that waits for it sees it."""

    def __init__(self) -> None:
        self.scope = trio.CancelScope()
        self.mailbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.future: Future[Any] = Future()
        self.called_back = trio.Event()

    def cancel(self) -> None:
        self.scope.cancel()
        self.called_back.set()  # Callbacks are shielded, and the thread will finish no more.

    async def run(self, work: Callable[[], Awaitable[object]]) -> None:
        _errand.set(self)
        try:
            with self.scope:
                self.future.set_result(await work())
        except Exception as error:
            self.future.set_exception(error)
        finally:
            if not self.future.done():
                self.future.set_exception(RuntimeError("the client closed during the call"))
            self.mailbox.put(None)


_errand: ContextVar[_Errand] = ContextVar("errand")


class _BlockFailed(Exception):
    """Stands in, on the loop, for the exception that ended the script's `with` block."""


class Portal(trio.abc.Instrument):
    """The loop holds `lock` except while it waits for I/O.

    A hop between threads costs as much as a hundred records, so the script's thread takes the lock
    instead for what needs no waiting: adding a record to a batch, or taking a decoded one.
    """

    def __init__(self, client: Client) -> None:
        self.lock = threading.Lock()
        self._client = client
        self._lifetime = _Errand()
        self._closing = trio.Event()
        self._block_failed = False
        self._needs_closing = False
        self._opened = threading.Event()
        self._token: trio.lowlevel.TrioToken | None = None
        self._nursery: trio.Nursery | None = None
        self._thread = threading.Thread(target=self._run, name="kafkalite-client", daemon=True)

    def before_io_wait(self, timeout: float) -> None:
        self.lock.release()

    def after_io_wait(self, timeout: float) -> None:
        self.lock.acquire()

    def open(self) -> None:
        if self._thread.ident:
            raise RuntimeError(f"a {type(self._client).__name__} opens only once; make another")
        self._thread.start()
        try:
            self._opened.wait()
        except BaseException:
            self.soon(self._lifetime.scope.cancel)
            raise
        if self._lifetime.future.done():
            self._lifetime.future.result()
        self._needs_closing = True

    def close(self, *, block_failed: bool) -> None:
        with self.lock:
            if not self._needs_closing:
                return
            self._needs_closing = False
        self._block_failed = block_failed
        self.soon(self._closing.set)
        self._wait(self._lifetime)
        self._thread.join()

    def soon(self, action: Callable[[], object]) -> None:
        """Have the loop do something, if it is still running."""
        if self._token:
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(action, idempotent=True)

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        errand = _Errand()

        def start() -> None:
            if self._nursery:
                self._nursery.start_soon(errand.run, work)
            else:
                errand.future.set_exception(RuntimeError("the client closed during the call"))
                errand.mailbox.put(None)

        with self.lock:
            self._client._require_open()
            self.soon(start)
        result: T = self._wait(errand)
        return result

    async def call_back(self, callback: Callable[[], object]) -> None:
        """Run `callback` on the thread that is waiting for the current task."""
        errand = _errand.get()
        done = errand.called_back = trio.Event()
        errors: list[Exception] = []

        def run() -> None:
            try:
                callback()
            except Exception as error:
                errors.append(error)
            self.soon(done.set)

        if not errand.scope.cancel_called:
            errand.mailbox.put(run)
            await done.wait()
        if errand.scope.cancel_called:
            raise RuntimeError("the callback was interrupted")
        if errors:
            raise errors[0]

    def _wait(self, errand: _Errand) -> Any:
        try:
            while callback := errand.mailbox.get():
                callback()
        except BaseException:  # Ctrl-C: the work must not go on behind the script's back.
            self.soon(errand.cancel)
            errand.future.exception()
            raise
        return errand.future.result()

    def _run(self) -> None:
        try:
            with self.lock:
                trio.run(self._lifetime.run, self._serve, instruments=[self])
        finally:
            self._opened.set()

    async def _serve(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self.clock = trio.lowlevel.current_clock().current_time  # which any thread may read
        # The nursery is outermost because a callback may make calls while the client closes.
        async with plain_nursery() as self._nursery:
            try:
                with contextlib.suppress(_BlockFailed):
                    async with self._client:
                        self._opened.set()
                        await self._closing.wait()
                        if self._block_failed:
                            raise _BlockFailed
            finally:
                self._nursery = None
