"""Gives each broker's thread its own log, and keeps it out of the logs of the program around it."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

from kafkalite.broker.process import LOG_FORMAT, log_level

_PACKAGES = ("broker", "cluster.embedded", "controller", "groups", "log", "replication")
_lock = threading.Lock()
_handlers: set[logging.Handler] = set()


@contextlib.contextmanager
def thread_log(path: Path) -> Iterator[None]:
    loggers = [logging.getLogger(f"kafkalite.{package}") for package in _PACKAGES]
    thread = threading.get_ident()
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter(LOG_FORMAT))
    handler.addFilter(lambda _: threading.get_ident() == thread)

    def update() -> None:
        for logger in loggers:
            # A new list: other threads may be going through the old one.
            others = [each for each in logger.handlers if each is not handler]
            logger.handlers = [*others, handler] if handler in _handlers else others
            logger.setLevel(log_level() if _handlers else logging.NOTSET)
            logger.propagate = not _handlers

    with _lock:
        _handlers.add(handler)
        update()
    try:
        yield
    finally:
        with _lock:
            _handlers.remove(handler)
            update()
        handler.close()
