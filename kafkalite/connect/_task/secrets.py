"""Which settings are secret, and text with their values taken out."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from kafkalite.connect._plugins import UnknownPlugin, find
from kafkalite.connect._remote.secrets import is_secret, scrubbed
from kafkalite.connect._settings import Definition

_PLUGIN_KEY = re.compile(r"connector\.class|(\w+\.converter)|((?:transforms|predicates)\..+)\.type")


def declared_keys(definitions: Iterable[Definition], prefix: str = "") -> set[str]:
    return {prefix + key for one in definitions if one.is_secret for key in (one.key, *one.aliases)}


def secret_keys(config: Mapping[str, str]) -> set[str]:
    """Those that a plugin declares, and those that look it, as a misspelt one may."""
    keys = set(filter(is_secret, config))
    for key, name in config.items():
        if match := _PLUGIN_KEY.fullmatch(key):
            prefix = f"{match[1] or match[2]}." if match.lastindex else ""
            with suppress(UnknownPlugin):
                keys |= declared_keys(find(name).definitions(), prefix)
    return keys & config.keys()


def scrubber(config: Mapping[str, str], also: Iterable[str] = ()) -> Callable[[str], str]:
    """It knows each secret in every form in which a library might quote it."""
    values = [config[key] for key in secret_keys(config) | (config.keys() & also)]
    forms = {
        form
        for value in values
        for form in (value, repr(value)[1:-1], json.dumps(value)[1:-1], _in_url(value))
    }
    known = {**config, **{f"secret.{index}": form for index, form in enumerate(forms)}}
    return partial(scrubbed, config=known)


def _in_url(value: str) -> str:
    return quote(value, safe="", errors="replace")


def scrub(text: str, config: Mapping[str, str]) -> str:
    return scrubber(config)(text)
