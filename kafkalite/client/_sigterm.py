"""Catches SIGTERM for a thread other than the main one, which `signal.signal` refuses.

`faulthandler` lets any thread have a signal answered by a traceback, written to a file. Here the
file is a pipe, so the traceback only wakes the thread that reads it.
"""

import faulthandler
import os
import signal
import threading
from collections.abc import Callable

_is_caught = False


def before_dying(action: Callable[[], object]) -> None:
    """For a process that has no handler. One that the main thread sets later takes over."""
    global _is_caught
    if _is_caught:
        return
    _is_caught = True
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def watch() -> None:
        os.read(reader, 1)
        faulthandler.unregister(signal.SIGTERM)
        try:
            action()
        finally:
            signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="kafkalite-sigterm", daemon=True).start()
    faulthandler.register(signal.SIGTERM, writer, all_threads=False)


def _forget() -> None:
    """A forked child's signal would wake its parent's thread."""
    global _is_caught
    if _is_caught and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        faulthandler.unregister(signal.SIGTERM)
    _is_caught = False


os.register_at_fork(after_in_child=_forget)
