"""LIKE's patterns."""

import functools
import re
from collections.abc import Callable


@functools.lru_cache(maxsize=256)
def like(pattern: str, escape: str | None) -> Callable[[str], object]:
    """Make a function whose result is None unless the text is LIKE the pattern."""
    pieces = [""]
    characters = iter(pattern)
    for character in characters:
        if character == escape:
            pieces[-1] += re.escape(next(characters, character))
        elif character == "%":
            pieces.append("")
        else:
            pieces[-1] += "." if character == "_" else re.escape(character)
    # The first place for a middle piece is always the best, so the search need never go back.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1])
    last = f".*{pieces[-1]}" if len(pieces) > 1 else ""
    return re.compile(pieces[0] + middle + last, re.DOTALL).fullmatch
