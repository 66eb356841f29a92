"""Runs a trio client on its own thread, so that sending and heartbeats never wait for a script.

A call from the script's thread becomes a task, and its result comes back through a mailbox. So does
any callback that the task needs, which therefore runs on the script's thread.

A signal handler may make a call in the middle of another, on the same thread. So the script's side
waits only on what may be entered twice: an `RLock` and a `SimpleQueue`, both written in C. It
does not use trio's `run_sync_soon`, whose lock the loop would wait for until the handler returned.
"""

import contextlib
import math
import os
import socket
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import trio

from kafkalite.client import _log as log
from kafkalite.client._errors import KafkaError
from kafkalite.client._lifetime import Client, is_clean_exit, is_interruption, plain_nursery
from kafkalite.client._lock_access import LockAccess
from kafkalite.client._monkeypatching import RealClock, require_real_threads
from kafkalite.net.threads import in_thread_if_possible

T = TypeVar("T")

_WAKE_INTERVAL = 0.2  # A signal that the system gives to another thread wakes no waiting one.
_LOCK_SLICE = 0.002
_JOIN_TIMEOUT = 2.0  # To end, a thread needs a lock that an interrupted script may be holding.


class Call:
    """One piece of work on the loop, as the thread that waits for it sees it."""

    def __init__(self, undo: Callable[[], None] = lambda: None) -> None:
        self.scope = trio.CancelScope()
        self.mailbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.called_back: trio.Event | None = None
        self.watchers: list[Callable[[], object]] = []  # which the loop calls when it is done
        self.caller: Any = None  # where asyncio's callbacks are to run
        self.has_started = self.is_done = False
        self.has_failed = False  # by an error of its own, rather than by being cancelled
        self._result: Any = None
        self.error: BaseException | None = None
        self._undo = undo

    def cancel(self) -> None:
        self.scope.cancel()
        if self.called_back is not None:  # It is shielded, and the thread will finish no more.
            self.called_back.set()
        self._undo_if_unwanted()

    async def run(self, work: Callable[[], Awaitable[object]]) -> None:
        current_call.set(self)
        error: Exception | None = _closed_meanwhile()
        try:
            with self.scope:
                self._result = await work()
                error = None
        except Exception as raised:
            error, self.has_failed = raised, True
        finally:
            self.finish(error)
            self._undo_if_unwanted()

    def finish(self, error: BaseException | None) -> None:
        if not self.is_done:
            self.error, self.is_done = error, True
            self.mailbox.put(None)
            while self.watchers:
                self.watchers.pop()()

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self._result

    def _undo_if_unwanted(self) -> None:
        if self.is_done and self.scope.cancel_called and not self.error:
            self._undo()


current_call: ContextVar[Call] = ContextVar("current_call")


def _closed_meanwhile() -> RuntimeError:
    return RuntimeError("the client closed during the call")


async def _refuse_async(action: Callable[[], object]) -> object:
    raise TypeError("the blocking form calls only plain functions, not async ones")


class _ExitProofResolver(trio.abc.HostnameResolver):
    """trio's own needs a new thread, which a producer that flushes at exit may not get."""

    async def getaddrinfo(
        self,
        host: bytes | None,
        port: bytes | str | int | None,
        family: int = 0,
        type: int = 0,
        proto: int = 0,
        flags: int = 0,
    ) -> Any:
        look_up = partial(socket.getaddrinfo, host, port, family, type, proto, flags)
        return await in_thread_if_possible(look_up)

    async def getnameinfo(self, sockaddr: Any, flags: int) -> tuple[str, str]:
        return await in_thread_if_possible(partial(socket.getnameinfo, sockaddr, flags))


class _BlockFailed(Exception):
    """Stands in, on the loop, for the exception that ended the script's `with` block."""


class _BlockExited(SystemExit):
    """The same for `sys.exit(0)`."""


class _BlockInterrupted(BaseException):
    """The same for Ctrl-C or a cancellation."""


class Portal(trio.abc.Instrument):
    """The loop holds `lock` except while it waits for I/O.

    A hop between threads costs as much as a hundred records, so the script's thread takes the lock
    instead for what needs no waiting: adding a record to a batch, or taking a decoded one. If a
    signal handler interrupts that and makes a call, the lock is lent to the loop meanwhile.
    """

    def __init__(self, client: Client) -> None:
        self.lock: Any = threading.RLock()
        self.access = LockAccess(self.lock)
        self.clock = RealClock()
        self.has_callbacks = False
        self.before_loan: Callable[[], None] = lambda: None
        self.after_locking: Callable[[], None] = lambda: None  # runs on the loop
        self.before_closing: Callable[[], None] = lambda: None  # runs on the loop
        self._keep_lock_until = 0.0  # minus infinity while the loop does not hold it
        self._client = client
        self._name = type(client).__name__
        self._opening, self._lifetime = Call(), Call()
        self._closing = trio.Event()
        self._closers: set[int] = set()  # the threads that are inside `close`
        self._ending: type[BaseException] | None = None
        self.needs_closing = False
        self._has_ended = False
        self._actions: deque[Callable[[], object]] = deque()
        self._calls: set[Call] = set()  # those that have yet to become tasks
        self._waker: socket.socket | None = None
        self._nursery: trio.Nursery | None = None
        self._thread: threading.Thread | None = None
        client._has_portal = True
        client._await_on_caller = _refuse_async

    def before_io_wait(self, timeout: float) -> None:
        """With more work at hand it keeps the lock a while: each change of thread is costly."""
        if timeout > 0 or self.clock.current_time() > self._keep_lock_until:
            self._keep_lock_until = -math.inf
            self.lock.release()

    def after_io_wait(self, timeout: float) -> None:
        if self._keep_lock_until == -math.inf:
            self.lock.acquire()
            self.after_locking()
            self._keep_lock_until = self.clock.current_time() + _LOCK_SLICE

    def _start_thread(self) -> None:
        if self._thread:
            raise RuntimeError(f"a {self._name} opens only once; make another")
        require_real_threads()
        self._thread = threading.Thread(target=self._run, name="kafkalite-client", daemon=True)
        _opened.add(self)
        self._thread.start()

    def open(self) -> None:
        self._start_thread()
        try:
            self._wait(self._opening)
        except BaseException:
            self.soon(self._lifetime.cancel)
            raise
        self._opening.result()
        self.needs_closing = True

    def close(self, error: BaseException | None) -> None:
        """Every caller waits for the end, except one that would hold up its own callback."""
        if self.access.is_inherited or not self.needs_closing:
            return
        self._require_other_thread()
        caller = threading.get_ident()
        is_nested = caller in self._closers
        if is_nested and self.has_callbacks:
            return
        begin = partial(self._begin_closing, error)
        try:
            self._closers.add(caller)
            self.soon(begin)
            self._wait(self._lifetime)
            if self._thread and not is_nested:  # `join` cannot be entered twice
                with self._lending_lock():
                    self._thread.join(_JOIN_TIMEOUT)
        except BaseException as interruption:
            # A handler's `sys.exit(0)` must not cut a flush short, and then pass for a success.
            is_patient = is_clean_exit(interruption) and not self.has_callbacks
            self.soon(begin if is_patient else self._lifetime.cancel)
            self._wait(self._lifetime, runs_callbacks=False)
            self.needs_closing = False
            if is_patient:
                self._lifetime.result()
            self._raise_any_loss()
            raise
        finally:
            self._closers.discard(caller)
        self.needs_closing = False
        self._lifetime.result()

    def _begin_closing(self, error: BaseException | None) -> None:
        if self._closing.is_set():
            return
        if is_clean_exit(error):
            self._ending = _BlockExited
        elif error:
            self._ending = _BlockInterrupted if is_interruption(error) else _BlockFailed
        self._closing.set()

    def _raise_any_loss(self) -> None:
        """Even when closing was cut short, since the interruption may be caught."""
        if isinstance(self._lifetime.error, KafkaError):
            raise self._lifetime.error

    def soon(self, action: Callable[[], object]) -> None:
        """Have the loop do something, if it is still running."""
        if self.access.is_inherited:
            return
        with self.lock:
            self._actions.append(action)
            if waker := self._waker:
                with contextlib.suppress(OSError):  # It is full of wake-ups, or has just closed.
                    waker.send(b"\0")

    def require_this_process(self) -> None:
        if self.access.is_inherited:
            raise RuntimeError(
                f"this {self._name} was opened before a fork, and its thread stayed in the parent "
                "process; open another in this one"
            )

    def call(self, work: Callable[[], Awaitable[T]], undo: Callable[[], None] = lambda: None) -> T:
        """`undo` runs on the loop if the work succeeds, but the script is no longer waiting."""
        self._require_working()
        call = Call(undo)

        def cancel() -> None:
            call.cancel()
            if not call.has_started:
                call.finish(_closed_meanwhile())

        try:
            self._start(call, work)
            self._wait(call)
        except BaseException:  # Ctrl-C: the work must not go on behind the script's back.
            self.soon(cancel)
            self._wait(call, runs_callbacks=False)
            raise
        result: T = call.result()
        return result

    def _require_working(self) -> None:
        self.require_this_process()
        self._require_other_thread()
        require_real_threads()
        if self.needs_closing and not self._closing.is_set() and self._lifetime.is_done:
            try:
                self._lifetime.result()
            except Exception as error:
                raise RuntimeError(f"this {self._name} has stopped: {error!r}") from error
        self._client._require_open()

    def _start(self, call: Call, work: Callable[[], Awaitable[object]]) -> None:
        def start() -> None:
            self._calls.discard(call)
            if self._nursery:
                call.has_started = True
                self._nursery.start_soon(call.run, work)
            else:
                call.finish(_closed_meanwhile())

        self._calls.add(call)
        self.soon(start)
        if self._has_ended:
            call.finish(_closed_meanwhile())

    async def call_back(self, callback: Callable[[], object]) -> None:
        """Run `callback` on the thread that is waiting for the current task."""
        call = current_call.get()
        done = call.called_back = trio.Event()
        errors: list[Exception] = []

        def run() -> None:
            try:
                callback()
            except Exception as error:
                errors.append(error)
            self.soon(done.set)

        if not call.scope.cancel_called:
            call.mailbox.put(run)
            await done.wait()
        if call.scope.cancel_called:
            raise RuntimeError("the callback was interrupted")
        if errors:
            raise errors[0]

    def _require_other_thread(self) -> None:
        if threading.current_thread() is self._thread:
            raise RuntimeError(
                f"this {self._name} cannot be called from its own background thread, "
                "where deserializers and sometimes `__del__` methods run"
            )

    def wait_for(self, watch: Callable[[Callable[[], None]], None], seconds: float) -> bool:
        """Wait for another thread to call what `watch` is given, which costs less than a task."""
        self._require_other_thread()
        mailbox: SimpleQueue[None] = SimpleQueue()
        deadline = self.clock.current_time() + seconds
        watch(partial(mailbox.put, None))
        with self._lending_lock():
            while (left := deadline - self.clock.current_time()) > 0:
                with contextlib.suppress(Empty):
                    mailbox.get(timeout=min(left, _WAKE_INTERVAL))
                    return True
        return not mailbox.empty()

    def _wait(self, call: Call, *, runs_callbacks: bool = True) -> None:
        with self._lending_lock():
            while not call.is_done:
                try:
                    callback = call.mailbox.get(timeout=_WAKE_INTERVAL)
                except Empty:
                    if self._has_ended:
                        call.finish(_closed_meanwhile())
                else:
                    if callback and runs_callbacks:
                        callback()

    @contextlib.contextmanager
    def _lending_lock(self) -> Iterator[None]:
        """As `threading.Condition` does while it waits, and by the same methods."""
        if not self.lock._is_owned():
            yield
            return
        self.access.loans += 1
        self.before_loan()
        held = self.lock._release_save()
        try:
            yield
        finally:
            self.lock._acquire_restore(held)

    def _run(self) -> None:
        try:
            with log.relayed():
                trio.run(self._run_with_lock, clock=self.clock)
        except BaseException as error:  # such as from a test library that forbids sockets
            self._opening.finish(error)
            self._lifetime.finish(error)
        finally:
            with self.lock:
                self._has_ended = True
                while self._calls:
                    self._calls.pop().finish(_closed_meanwhile())

    async def _run_with_lock(self) -> None:
        trio.socket.set_custom_hostname_resolver(_ExitProofResolver())
        woken, waker = socket.socketpair()
        with self.lock, woken, waker:
            waker.setblocking(False)
            self._waker = waker
            trio.lowlevel.add_instrument(self)
            try:
                async with plain_nursery() as nursery:
                    nursery.start_soon(self._run_actions, woken)
                    nursery.start_soon(self._watch_closing)
                    await self._lifetime.run(self._serve)
            finally:
                trio.lowlevel.remove_instrument(self)
        if not self._opening.is_done:
            self._lifetime.result()

    async def _run_actions(self, woken: socket.socket) -> None:
        while True:
            while self._actions:
                self._actions.popleft()()
            await trio.lowlevel.wait_readable(woken)
            woken.recv(4096)

    async def _watch_closing(self) -> None:
        """A script waits for as long as closing takes."""

    async def _serve(self) -> None:
        # The nursery is outermost because a callback may make calls while the client closes.
        async with plain_nursery() as self._nursery:
            try:
                with contextlib.suppress(_BlockFailed, _BlockExited, _BlockInterrupted):
                    async with self._client:
                        self._opening.finish(None)
                        try:
                            await self._closing.wait()
                        finally:
                            self.before_closing()
                        if self._ending:
                            raise self._ending
            finally:
                self._nursery = None


_opened: weakref.WeakSet[Portal] = weakref.WeakSet()


def _disown_all() -> None:
    """A forked child has its parent's clients, but none of their threads."""
    for portal in _opened:
        portal.access.is_inherited = True
        portal.lock = threading.RLock()  # The loop may have been holding it.


os.register_at_fork(after_in_child=_disown_all)
