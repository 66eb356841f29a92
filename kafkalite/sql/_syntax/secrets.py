"""Takes passwords out of SQL text, before it is repeated in a reply, an error or a file.

It goes by tokens and not by the grammar, since a statement with a mistake is repeated most of all.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kafkalite.connect._remote.secrets import is_secret
from kafkalite.sql._syntax.tokens import Token, scan

_HIDDEN = "'[string]'"  # as in ksqlDB
_CLASS = "connector.class"
_CUES = re.compile(r"connector|define", re.IGNORECASE)
_CLASS_KEY = re.compile(r"connector\.class['\"`]\s*=")
_OPENS_SETTINGS = re.compile("[('=]")
_KEY = re.compile(r"[\w.$-]+")


def masked(text: str, *, keep_places: bool = False) -> str:
    """Without a connector's values but for its class, or a variable that is named as a secret.

    With `keep_places`, everything stays in its line and column.
    """
    if not _CUES.search(text):
        return text
    tokens = list(scan(text))
    hidden = {token.at for token in secret_tokens(tokens)}

    def shown(token: Token) -> str:
        if token.at not in hidden:
            return token.written
        if keep_places:
            return re.sub(r"[^\r\n]", "*", token.written)
        return "/* */" if token.kind == "space" else _HIDDEN

    return "".join(map(shown, tokens))


def secret_tokens(tokens: Sequence[Token]) -> Iterator[Token]:
    words = [token for token in tokens if token.kind != "space" or token.written.strip()]
    start = 0
    while start < len(words):
        end = _find(words, start, ";")
        statement = [word for word in words[start:end] if word.kind != "space"]
        if _makes_connector(statement):
            # After a missing quote, a semicolon may be a part of a password.
            while end < len(words) and words[end - 1].written != ")":
                end = _find(words, end + 1, ";")
            yield from _values(words[start:end])
        elif len(statement) > 2 and statement[0].value == "DEFINE":
            yield from statement[3:] if is_secret(statement[1].written) else ()
        start = end + 1


def _find(words: Sequence[Token], start: int, symbol: str) -> int:
    return next((at for at in range(start, len(words)) if words[at].written == symbol), len(words))


def _makes_connector(words: Sequence[Token]) -> bool:
    """The class's key tells even where a stray quote has turned the keywords into a string."""
    return bool(_CLASS_KEY.search("".join(word.written for word in words))) or any(
        word.value == "CONNECTOR" and before.value in ("CREATE", "SOURCE", "SINK")
        for before, word in pairwise(words)
    )


def _values(words: Sequence[Token]) -> Iterator[Token]:
    """Whatever is not plainly a key or the class, comments included."""
    opening = (at for at, word in enumerate(words) if _OPENS_SETTINGS.search(word.written))
    start = next((at for at in opening if words[at].kind != "space"), len(words))
    yield from (word for word in words[start:] if word.kind == "space")
    rest = [word for word in words[start:] if word.kind != "space"]
    for at, word in enumerate(rest):
        before = [each.value for each in rest[max(at - 2, 0) : at]]
        after = rest[at + 1].written if at + 1 < len(rest) else ""
        is_key = before[-1:] in (["("], [","]) and after == "="
        is_shown = (is_key or before == [_CLASS, "="]) and _KEY.fullmatch(word.value)
        if not (is_shown or word.written in ("(", ")", ",", "=", ";")):
            yield word
