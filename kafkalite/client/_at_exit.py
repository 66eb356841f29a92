"""Closes the producers that a program has left open, and fails the program if records are lost.

This must come after all else that may still send: other threads, and every `atexit` handler.
"""

import atexit
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from kafkalite.client import _pool_workers as pool_workers
from kafkalite.client import _sigterm as sigterm

# Python's own status when it cannot flush its buffers at exit, and the only one that can still be
# chosen without skipping the rest of its clean-up, in which the program's open files are flushed.
_FAILURE_STATUS = 120

Close = Callable[[], str | None]  # returns what was lost, if anything

_left_open: dict[Close, None] = {}
_closing = threading.RLock()  # held until losses are reported, so that no other thread exits first
_hooked_pid: int | None = None


def _forget_parents() -> None:
    global _closing
    _left_open.clear()
    _closing = threading.RLock()


os.register_at_fork(after_in_child=_forget_parents)


def register(close: Close) -> None:
    global _hooked_pid
    _left_open[close] = None
    if _hooked_pid != os.getpid():
        _hooked_pid = os.getpid()
        atexit.register(id, _AfterAllHandlers())
        if "multiprocessing.util" in sys.modules:
            from multiprocessing.util import register_after_fork

            _hook_multiprocessing()
            # A child drops its hooks after importing the main module, which may open a producer.
            register_after_fork(_hook_multiprocessing, lambda hook: hook())
    _hook_termination()


def unregister(close: Close) -> None:
    _left_open.pop(close, None)


def _close_all() -> bool:
    """Returns whether anything was lost."""
    losses = []
    with _closing:
        while _left_open:
            close = next(iter(_left_open))  # It stays listed meanwhile, for `_on_terminate`.
            if loss := close():
                losses.append(loss)
            unregister(close)
        losses += pool_workers.collect()
        pool_workers.tell_parent(losses)
        with contextlib.suppress(OSError, ValueError):  # The status tells even if this cannot.
            for loss in losses:
                print(f"kafkalite: {loss}", file=sys.stderr, flush=True)
    return bool(losses)


class _AfterAllHandlers:
    """`atexit` runs the oldest handler last, and only then lets go of their arguments."""

    def __del__(self) -> None:
        if _close_all():
            sys.stderr = _Unflushable(sys.stderr)


atexit.register(id, _AfterAllHandlers())  # A pool's parent may open no producer of its own.


class _Unflushable:
    """Makes Python exit with `_FAILURE_STATUS`."""

    closed = False

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def flush(self) -> None:
        self._stream.flush()
        raise OSError("a producer's records were lost")


def _hook_multiprocessing() -> None:
    """Its children may leave by `os._exit`, with no `atexit`."""
    from multiprocessing.util import Finalize

    Finalize(None, _hook_termination, exitpriority=sys.maxsize)  # on the main thread, at last
    Finalize(None, _end_child, exitpriority=-sys.maxsize)
    _hook_termination()


def _hook_termination() -> None:
    """A child that has no producer must die at once, even in the middle of a long call into C."""
    if not (_left_open and "multiprocessing" in sys.modules):
        return
    from multiprocessing import current_process

    handler = signal.getsignal(signal.SIGTERM)
    is_hooked = getattr(handler, "func", None) is _on_terminate
    if not current_process().daemon or handler in (signal.SIG_IGN, None) or is_hooked:
        return
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, partial(_on_terminate, handler))
    elif handler == signal.SIG_DFL:
        sigterm.before_dying(_close_all)


def _on_terminate(previous: object, *arguments: object) -> None:
    """This is how a daemon child ends when all has gone well, as after `with Pool()`."""
    from multiprocessing.util import is_exiting

    if callable(previous):
        if not is_exiting():  # By then, the program's own `sys.exit` would only skip the flush.
            previous(*arguments)
        return
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        _close_all()
    finally:
        signal.raise_signal(signal.SIGTERM)


def _end_child() -> None:
    from multiprocessing import parent_process

    with _closing:
        if not (parent_process() and _left_open):
            return
    if _other_threads():  # They end only after this returns, and the child waits for one more.
        threading.Thread(target=_close_in_child, name="kafkalite-exit", daemon=False).start()
    else:
        _close_in_child()


def _close_in_child() -> None:
    while others := _other_threads():
        others[0].join()
    if _close_all():
        with contextlib.suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
        os._exit(_FAILURE_STATUS)


def _other_threads() -> list[threading.Thread]:
    ours = threading.current_thread(), threading.main_thread()
    return [each for each in threading.enumerate() if not each.daemon and each not in ours]
