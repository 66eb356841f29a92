"""Keeps passwords out of what a worker shows: configs in replies, and any text in its log."""

import contextlib
import copy
import logging
import re
import threading
from collections.abc import Iterator, Mapping

import msgspec

from kafkalite.connect._remote import secrets as by_looks
from kafkalite.connect._settings import MASK
from kafkalite.connect._task.secrets import secret_keys, secret_values
from kafkalite.system.config_providers import VARIABLE

_MAX_REMEMBERED = 10_000  # forms of secrets, of which the least recently used are forgotten
_CUT = 63  # PostgreSQL cuts a name to so many bytes.
_MAX_FIGURES = 64_000
_SHORT = 6  # A secret with fewer characters is looked for only as a whole word.


def masked(config: Mapping[str, str], origin: Mapping[str, str] | None = None) -> dict[str, str]:
    """`origin` is the connector's config, if this is a task's. It may import a plugin.

    A variable only names a secret, and is shown.
    """
    keys = secret_keys(config)
    if origin:
        secrets = {origin[key] for key in secret_keys(origin)}
        keys |= {key for key in config.keys() - origin.keys() if config[key] in secrets}
    hidden = (key for key in keys if config[key].strip() and not VARIABLE.fullmatch(config[key]))
    return by_looks.masked(config) | dict.fromkeys(hidden, MASK)


class Redactor:
    """Takes every secret that it has learnt out of a text. Any thread may use it."""

    def __init__(self) -> None:
        self._known: dict[str, None] = {}
        self._pattern: re.Pattern[str] | None = None
        self._lock = threading.Lock()

    def learn(self, config: Mapping[str, str], provided: Mapping[str, str]) -> None:
        """Whatever a config provider has given counts as a secret."""
        found = secret_values(config, secret_keys(config)) | secret_values(provided, {*provided})
        # A library may cut a value up, or short, before it quotes it. A URL's words are no secret.
        words = (re.findall(r"\w{4,}", value) for value in provided.values() if "://" not in value)
        found |= {word[:length] for each in words for word in each for length in (None, _CUT)}
        with self._lock:
            is_new = not found <= self._known.keys()
            older = [secret for secret in self._known if secret not in found]
            self._known = dict.fromkeys([*older, *found][-_MAX_REMEMBERED:])
            if is_new:
                choices = map(_as_pattern, sorted(self._known, key=len, reverse=True))
                self._pattern = re.compile("|".join([re.escape(MASK), *choices]), re.IGNORECASE)

    def redact(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._pattern else text

    def redact_figures(self, figures: Mapping[str, object]) -> dict[str, object]:
        """As they will read back from JSON. A connector may have put anything there."""
        try:
            data = msgspec.json.encode(figures, enc_hook=str)
        except (TypeError, ValueError, RecursionError) as error:
            return {"error": f"The figures cannot be written as JSON: {error!a}"}
        if len(data) > _MAX_FIGURES:
            return {"error": f"The figures have over {_MAX_FIGURES} bytes."}
        plain = msgspec.json.decode(data)
        return {key: self.redact(it) if isinstance(it, str) else it for key, it in plain.items()}

    @contextlib.contextmanager
    def watching_the_log(self) -> Iterator[None]:
        """Of every library too, at any level."""
        formatters = {handler: handler.formatter for handler in logging.root.handlers}
        for handler, formatter in formatters.items():
            handler.setFormatter(_Redacting(self, formatter or logging.Formatter()))
        try:
            yield
        finally:
            for handler, formatter in formatters.items():
                handler.setFormatter(formatter)


def _as_pattern(secret: str) -> str:
    escaped = re.escape(secret)
    return escaped if len(secret) >= _SHORT else rf"(?<!\w){escaped}(?!\w)"


class _Redacting(logging.Formatter):
    def __init__(self, redactor: Redactor, formatter: logging.Formatter) -> None:
        super().__init__()
        self._redact = redactor.redact
        self._formatter = formatter

    def format(self, record: logging.LogRecord) -> str:
        """The parts are redacted, not the whole, so that a line of JSON stays one."""
        clean = copy.copy(record)
        clean.msg, clean.args = self._redact(record.getMessage()), None
        if record.exc_info:
            clean.stack_info = self._redact(self.formatException(record.exc_info))
        clean.exc_info = clean.exc_text = None
        return self._formatter.format(clean)
