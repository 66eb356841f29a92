"""The levels of the process's loggers, by the names that Kafka Connect has for them."""

import logging
import time

LEVELS = {
    "OFF": logging.CRITICAL + 1,
    "FATAL": logging.CRITICAL,
    "ERROR": logging.ERROR,
    "WARN": logging.WARNING,
    "INFO": logging.INFO,
    "DEBUG": logging.DEBUG,
    "TRACE": 5,
    "ALL": 1,
}

_changed_at: dict[str, int] = {}


def _loggers() -> dict[str, logging.Logger]:
    known = dict(logging.root.manager.loggerDict).items()
    return {"root": logging.root} | {n: it for n, it in known if isinstance(it, logging.Logger)}


def describe(name: str) -> dict[str, object] | None:
    if not (logger := _loggers().get(name)):
        return None
    level = next(word for word, number in LEVELS.items() if number <= logger.getEffectiveLevel())
    return {"level": level, "last_modified": _changed_at.get(name)}


def describe_all() -> dict[str, object]:
    """Those that have a level of their own."""
    return {name: describe(name) for name, logger in sorted(_loggers().items()) if logger.level}


def set_level(namespace: str, level: str) -> list[str]:
    """Of a logger and of all below it. Returns their names."""
    if level.upper() not in LEVELS:
        return []
    logging.getLogger(namespace)
    changed = []
    for name, logger in sorted(_loggers().items()):
        if namespace in ("root", name) or name.startswith(f"{namespace}."):
            logger.setLevel(LEVELS[level.upper()])
            _changed_at[name] = int(time.time() * 1000)
            changed.append(name)
    return changed
