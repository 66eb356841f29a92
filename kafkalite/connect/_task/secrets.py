"""Which settings are secret, and text with their values taken out."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote, unquote

from kafkalite.connect._plugins import UnknownPlugin, find
from kafkalite.connect._settings import MASK

_SECRET_KEY = re.compile(
    r"(password|passwd|secret|secret\.(access\.)?key|token|jaas\.config|user\.info|"
    r"keystore\.key|customer\.key|api\.key)$",
    re.IGNORECASE,
)
# Passwords inside other values: a URL's, a query's, a JAAS line's.
_EMBEDDED = re.compile(
    r"://[^/:@\s]*+:([^/\s]+)@|\b\w{0,20}(?:password|pwd|secret)\s?=\s?(?:\"([^\"]*)\"|([^&;\s]+))",
    re.IGNORECASE,
)
_PLUGIN_KEY = re.compile(
    r"connector\.class|(\w+\.converter)|((?:transforms|predicates)\..+)\.type"
)


def secret_keys(config: Mapping[str, str]) -> set[str]:
    """Those that a plugin declares, and those that look it, as a misspelt one may."""
    keys = {key for key in config if _SECRET_KEY.search(key)}
    for key, name in config.items():
        if match := _PLUGIN_KEY.fullmatch(key):
            prefix = f"{match[1] or match[2]}." if match.lastindex else ""
            with suppress(UnknownPlugin):
                secret = [one for one in find(name).definitions() if one.is_secret]
                keys |= {prefix + known for one in secret for known in (one.key, *one.aliases)}
    return keys & config.keys()


def secret_values(config: Mapping[str, str], keys: set[str]) -> set[str]:
    """In each form in which a library might quote them."""
    values = {config[key] for key in keys & config.keys()}
    values |= {config[key].partition(":")[2] for key in config if key.endswith("user.info")}
    for text in config.values():
        values |= {found for match in _EMBEDDED.finditer(text) for found in match.groups() if found}
    forms = (str, str.strip, unquote, lambda v: repr(v)[1:-1], lambda v: json.dumps(v)[1:-1])
    values = {form(value) for value in values if value.strip() for form in forms}
    return values | {quote(value, safe="", errors="replace") for value in values}


def without(values: set[str], text: str) -> str:
    if not values:
        return text
    longest_first = sorted(values, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, [MASK, *longest_first])), MASK, text)


def scrub(text: str, config: Mapping[str, str]) -> str:
    return without(secret_values(config, secret_keys(config)), text)
