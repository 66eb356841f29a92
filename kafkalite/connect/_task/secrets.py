"""Which settings are secret, and text with their values taken out."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import quote, unquote

from kafkalite.connect._plugins import UnknownPlugin, find
from kafkalite.connect._remote.secrets import EMBEDDED, is_secret, scrubbed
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


def secret_values(config: Mapping[str, str], keys: Iterable[str]) -> set[str]:
    """Those of `keys` and those inside other values, in each form that a library might quote."""
    values = {config[key] for key in config.keys() & keys}
    values |= {config[key].partition(":")[2] for key in config if key.endswith("user.info")}
    for text in config.values():
        values |= {found[found.lastindex or 0].strip("\"'") for found in EMBEDDED.finditer(text)}
    values |= {form(value) for value in values for form in (str.strip, unquote)}
    return {
        form
        for value in values
        if value.strip()
        for form in (value, repr(value)[1:-1], json.dumps(value)[1:-1], _in_url(value))
    }


def scrubber(config: Mapping[str, str], also: Iterable[str] = ()) -> Callable[[str], str]:
    forms = secret_values(config, {*secret_keys(config), *also})
    return partial(scrubbed, config={f"secret.{at}": form for at, form in enumerate(forms)})


def _in_url(value: str) -> str:
    return quote(value, safe="", errors="replace")


def scrub(text: str, config: Mapping[str, str]) -> str:
    return scrubber(config)(text)
