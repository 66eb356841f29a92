"""The topics that a subscription's regular expression matches.

Kafka's patterns are RE2's, which takes time in proportion to the pattern's size and the name's
length, whatever they are. Here the size is limited, and other tasks run between names.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.net.pacer import Pacer
from kafkalite.protocol.errors import ApiError, ErrorCode

_MAX_PROGRAM_BYTES = 512 * 1024
_PATTERNS_KEPT = 1000


@dataclass(frozen=True, slots=True)
class _Matches:
    among: frozenset[str] = frozenset()
    found: frozenset[str] = frozenset()


class Patterns:
    """Remembers what each pattern has matched, so that only new topics are tried."""

    def __init__(self, cache: MetadataCache) -> None:
        self._cache = cache
        self._names, self._version = frozenset[str](), -1
        self._known: OrderedDict[str, _Matches] = OrderedDict()

    async def topics_of(self, pattern: str, pacer: Pacer) -> frozenset[str]:
        """Raises `ApiError` for a pattern that RE2 refuses."""
        if self._version != self._cache.changes and self._names != self._cache.topics.keys():
            self._names = frozenset(self._cache.topics)
        self._version = self._cache.changes
        names, known = self._names, self._known.get(pattern, _Matches())
        if known.among is not names:
            matches, found = _compile(pattern), set(known.found & names)
            for name in names - known.among:
                if matches(name.encode()):
                    found.add(name)
                await pacer.share()
            known = _Matches(names, frozenset(found))
        self._known[pattern] = known
        self._known.move_to_end(pattern)
        if len(self._known) > _PATTERNS_KEPT:
            self._known.popitem(last=False)
        return known.found


def _compile(pattern: str) -> Callable[[bytes], object]:
    import re2

    options = re2.Options()
    options.max_mem, options.never_capture, options.log_errors = _MAX_PROGRAM_BYTES, True, False
    try:
        matches: Callable[[bytes], object] = re2.compile(pattern.encode(), options).fullmatch
    except re2.error as error:
        reason = error.args[0][:200].decode(errors="replace")
        message = f"The pattern {pattern[:200]!r} is not one that RE2 accepts: {reason}."
        raise ApiError(ErrorCode.INVALID_REGULAR_EXPRESSION, message) from None
    return matches
