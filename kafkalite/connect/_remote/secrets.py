"""Hides passwords by their names and their looks, since a Java worker sends them as they are."""

import re
from collections.abc import Iterator, Mapping

from kafkalite.connect._settings import MASK

_SECRET_KEY = re.compile(
    r"pass?w|passphrase|pwd|(?<![a-z])(pass|pw)(?![a-z])|secret|token|credential|jaas|user.?info"
    r"|authorization|(api|private|keystore|customer|account|access).?key$|keyfile",
    re.IGNORECASE,
)
# A login inside a longer value: `://user:x@`, `;password=x`, or a header's `Bearer x`. An address
# is also taken with a blank in its password, or with no scheme.
EMBEDDED = re.compile(
    r"://[^/\s:@]*:(\S+)@|://[^/\s:@]*:(?!\d+\b)([^/@\n]+)@|^(?!jdbc:)[^/\s:@]+:([^/\s]+)@"
    r"""|(?:password|pwd|secret|token|api.?key)=("[^"]+"|'[^']+'|\{[^}]+\}|[^&;\s]+)"""
    r"|\b(?:Bearer|Basic) ([\w.+/=~-]{8,})",
    re.IGNORECASE,
)
_PROVIDED = re.compile(r"\$\{[^}]*:[^}]*\}")  # A config provider's variable only names a secret.


def is_secret(key: str) -> bool:
    return bool(_SECRET_KEY.search(key))


def masked(config: Mapping[str, str]) -> dict[str, str]:
    return {
        key: MASK if _is_all_secret(key, value) else EMBEDDED.sub(_mask_part, value)
        for key, value in config.items()
    }


def scrubbed(text: str, config: Mapping[str, str]) -> str:
    """A message or a trace, without the secrets of this config."""
    for secret in sorted(_secrets(config), key=len, reverse=True):
        # A password such as "a" must not be given away by the words that it is missing from.
        edge = r"\w" if len(secret) < 6 else "(?!)"
        text = re.sub(f"(?<!{edge}){re.escape(secret)}(?!{edge})", MASK, text)
    return EMBEDDED.sub(_mask_part, text)


def _secrets(config: Mapping[str, str]) -> Iterator[str]:
    for key, value in config.items():
        if _is_all_secret(key, value):
            yield value.strip()
        for found in EMBEDDED.finditer(value):
            yield found[found.lastindex or 0].strip("\"'")


def _is_all_secret(key: str, value: str) -> bool:
    return is_secret(key) and bool(value.strip()) and not _PROVIDED.fullmatch(value)


def _mask_part(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    secret = found.string[start:end]
    if _PROVIDED.fullmatch(secret) or secret.startswith(MASK):
        return found[0]
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]
