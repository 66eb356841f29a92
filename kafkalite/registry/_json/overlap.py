"""Whether two schemas, or two patterns, may accept the same value. When in doubt, they may."""

import re
from typing import Any

from kafkalite.registry._format import check_steps
from kafkalite.registry._json.keywords import (
    Node,
    alternatives,
    bound,
    flatten,
    types_of,
    values_of,
)

_MAX_DEPTH = 4
_MAX_PAIRS = 500_000
_LITERAL_START = re.compile(r"\^((?:[\w:/@ -](?![*?{]))*)[^|]*", re.ASCII)


def patterns_may_overlap(one: str, other: str) -> bool:
    """No name starts with both "x-" and "y-"."""
    first, second = map(_LITERAL_START.fullmatch, (one, other))
    return (
        not (first and second) or first[1].startswith(second[1]) or second[1].startswith(first[1])
    )


class Overlaps:
    def __init__(self) -> None:
        self._pairs = 0

    def may_overlap(self, one: Node, other: Node, depth: int = 0) -> bool:
        self._pairs += 1
        check_steps(self._pairs, _MAX_PAIRS)
        if (first := flatten(one)) is None or (second := flatten(other)) is None:
            return False
        if depth > _MAX_DEPTH:
            return True
        for choice, rest in (first, second), (second, first):
            if (cases := alternatives(choice)) is not None:
                return any(self.may_overlap(case, rest, depth + 1) for case in cases)
        values, other_values = values_of(first), values_of(second)
        if values is not None and other_values is not None:
            return not values.keys().isdisjoint(other_values)
        shared = types_of(first) & types_of(second)
        return any(self._may_share(kind, first, second, depth) for kind in shared)

    def _may_share(self, kind: str, one: dict[str, Any], other: dict[str, Any], depth: int) -> bool:
        if kind in ("integer", "number"):
            return not (_is_above(one, other) or _is_above(other, one))
        if kind != "object":
            return True
        return all(
            self.may_overlap(_property(one, name), _property(other, name), depth + 1)
            for name in (*one.get("required", ()), *other.get("required", ()))
        )


def _is_above(one: dict[str, Any], other: dict[str, Any]) -> bool:
    least, most = bound(one, "minimum", 1), bound(other, "maximum", -1)
    if not (least and most):
        return False
    return bool(least[0] > -most[0] or (least[0] == -most[0] and (least[1] or most[1])))


def _property(node: dict[str, Any], name: str) -> Node:
    undeclared = True if "patternProperties" in node else node.get("additionalProperties", True)
    return node.get("properties", {}).get(name, undeclared)
