"""How a broker's log is written: as text, or as one JSON object to a line.

Messages quote names that clients chose. They are made harmless here, for every logger at once.
"""

import json
import logging
import os
import sys
import threading
from datetime import UTC, datetime
from typing import TextIO

from kafkalite.broker.host import BrokerError
from kafkalite.system.log_files import own_log, rotate_if_full

_MAX_LENGTH = 8192
_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")


def printable(text: str) -> str:
    """One line of limited length, with nothing in it that a terminal would act on."""
    if (excess := len(text) - _MAX_LENGTH) > 0:
        text = f"{text[:_MAX_LENGTH]}... ({excess} more characters)"
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class _Formatter(logging.Formatter):
    def traceback_lines(self, record: logging.LogRecord) -> list[str]:
        traceback = self.formatException(record.exc_info) if record.exc_info else None
        texts = filter(None, (traceback, record.stack_info))
        return [printable(line) for text in texts for line in text.split("\n")]


class TextFormatter(_Formatter):
    """Only an entry starts at the margin, so an exception's text cannot pass for one."""

    def format(self, record: logging.LogRecord) -> str:
        entry = f"[{self.formatTime(record)}] {record.levelname} {printable(record.getMessage())}"
        return "\n  | ".join([entry, *self.traceback_lines(record)])


class JsonFormatter(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            # Escaped within the string too, since `jq -r` and the like print it as it is.
            "message": printable(record.getMessage()),
        }
        if lines := self.traceback_lines(record):
            entry["exception"] = "\n".join(lines)
        return json.dumps(entry)


class _StderrHandler(logging.StreamHandler[TextIO]):
    """Where stderr is a file that a start command chose, that is rotated."""

    def __init__(self) -> None:
        super().__init__()
        self._path = own_log()

    def emit(self, record: logging.LogRecord) -> None:
        if self._path:
            rotate_if_full(self._path)
        super().emit(record)


def log_formatter() -> logging.Formatter:
    is_json = _choice("KL_LOG_FORMAT", ("TEXT", "JSON"), "TEXT") == "JSON"
    return JsonFormatter() if is_json else TextFormatter()


def log_level() -> str:
    return _choice("KL_LOG_LEVEL", _LEVELS, "INFO")


def _choice(variable: str, choices: tuple[str, ...], default: str) -> str:
    text = os.environ.get(variable) or default
    if (choice := {"WARN": "WARNING"}.get(text.upper(), text.upper())) not in choices:
        raise BrokerError(f"{variable} must be one of {', '.join(choices).lower()}, not {text!r}.")
    return choice


def log_to_stderr() -> None:
    """For a process of our own. Warnings and uncaught errors go the same way as all else."""
    handler, logger = _StderrHandler(), logging.getLogger("kafkalite")
    handler.setFormatter(log_formatter())
    for ours in (logger, logging.getLogger("kafkalite_zk")):
        ours.setLevel(log_level())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.critical("Unexpected error", exc_info=error)
    threading.excepthook = lambda what: logger.error("A thread has failed", exc_info=what.exc_value)


def log_exit_reason(message: str) -> None:
    """Why the process is ending. As text, it looks like any other command's failure."""
    if any(isinstance(handler.formatter, JsonFormatter) for handler in logging.root.handlers):
        logging.getLogger("kafkalite").critical("%s", message)
    else:
        print(f"Error: {printable(message)}", file=sys.stderr)
