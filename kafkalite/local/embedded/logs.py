"""Gives each broker's thread its own log, and keeps it out of the logs of the program around it."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import kafkalite
from kafkalite.broker.process.log_format import log_formatter, log_level

_PACKAGES = tuple(f"kafkalite.{name}" for name in ("authorizer", "broker", "local.embedded", "net"))
_lock = threading.Lock()
_handlers: dict[int, logging.Handler] = {}  # by thread


@contextlib.contextmanager
def thread_log(path: Path) -> Iterator[None]:
    with contextlib.closing(logging.FileHandler(path, encoding="utf-8")) as handler:
        handler.setFormatter(log_formatter())
        handler.setLevel(log_level())
        with _lock:
            _handlers[threading.get_ident()] = handler
            _make_loggers()
            _configure_loggers()
        try:
            yield
        finally:
            with _lock:
                del _handlers[threading.get_ident()]
                _configure_loggers()


def restore_loggers() -> None:
    """Undo `logging.config.dictConfig`, which by default disables every logger that exists."""
    with _lock:
        if _handlers:
            _configure_loggers()


@cache
def _make_loggers() -> None:
    """Each needs its filter now, though a broker imports some modules only when it needs them."""
    root = Path(kafkalite.__file__).parents[1]
    for package in _PACKAGES:
        for file in root.joinpath(*package.split(".")).rglob("*.py"):
            logging.getLogger(".".join(file.relative_to(root).with_suffix("").parts))


def _configure_loggers() -> None:
    level = min((handler.level for handler in _handlers.values()), default=logging.NOTSET)
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level)
    # Filters, since pytest adds its handlers even to loggers that do not propagate.
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.startswith(_PACKAGES) and isinstance(logger, logging.Logger):
            logger.addFilter(_divert)
            if _handlers:
                logger.disabled = False


def _divert(record: logging.LogRecord) -> bool:
    if handler := _handlers.get(threading.get_ident()):
        handler.handle(record)
    return handler is None
