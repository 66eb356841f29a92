"""What becomes of the warnings that `kafkalite.client` logs while a command runs."""

import contextlib
import logging
from collections.abc import Iterator

from kafkalite_cli.shared.command import warn


class _Shown(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def hidden() -> contextlib.AbstractContextManager[None]:
    """Most commands end with the same trouble as an error, or draw it on their own screen."""
    return _showing("kafkalite.client.settings", "kafkalite.client")  # These end in no error.


def shown(package: str = "kafkalite.client") -> contextlib.AbstractContextManager[None]:
    """For a command that goes on reading or writing, and would otherwise just seem idle."""
    return _showing(package, package)


@contextlib.contextmanager
def _showing(name: str, package: str) -> Iterator[None]:
    handler = _Shown(logging.WARNING)
    handler.addFilter(logging.Filter(name))
    logger = logging.getLogger(package)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
