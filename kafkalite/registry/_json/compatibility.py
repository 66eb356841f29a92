"""Whether one JSON Schema accepts every value that another does.

That cannot be decided in general. So each keyword of the reader must follow from the writer's, by
rules that give Confluent's verdicts, and where no rule applies the answer is no.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from kafkalite.registry._format import (
    MAX_PROBLEMS,
    Problem,
    Roles,
    check_steps,
    encode_json,
    json_schema_parts,
)
from kafkalite.registry._json.keywords import (
    Node,
    alternatives,
    evaluated,
    flatten,
    tighter_bounds,
    types_of,
    values_of,
)

# These have no rule, so a reader may only drop them. Each group means something only as a whole.
_FIXED = (
    ("if", "then", "else"),
    ("contains", "minContains", "maxContains"),
    ("unevaluatedProperties",),
    ("unevaluatedItems",),
    ("$dynamicRef", "$recursiveRef"),
)
_MAX_PATTERNS_TRIED = 20_000
_OPEN_MODEL = (
    'Give objects "additionalProperties": false from their first version, or set the '
    "subject's compatibilityPolicy to LENIENT."
)


class Comparison:
    def __init__(self, roles: Roles, lenient: bool) -> None:
        self._reader, self._writer = roles
        self._lenient = lenient
        self._patterns_tried = 0
        # The nodes are kept, so that no other object gets their ids.
        self._found: dict[tuple[int, int], tuple[list[Problem], Node, Node]] = {}

    def problems(self, reader: Node, writer: Node) -> list[Problem]:
        if (pair := (id(reader), id(writer))) not in self._found:
            check_steps(len(self._found))
            self._found[pair] = [], reader, writer  # One that holds itself is judged just once.
            found = list(islice(self._compare(reader, writer), MAX_PROBLEMS))
            self._found[pair] = found, reader, writer
        return self._found[pair][0]

    def _compare(self, reader: Node, writer: Node) -> Iterator[Problem]:
        if reader is True or (flat := flatten(writer)) is None:
            return
        if reader is False:
            yield Problem("", f"{self._writer} allows it, and {self._reader} does not.")
        elif (cases := alternatives(flat)) is not None:
            for case in cases:
                yield from self.problems(reader, case)
        else:
            yield from self._combinations(reader, writer, flat.get("const"))
            yield from self._keywords(reader, flat)

    def _combinations(self, reader: dict[str, Any], writer: Node, const: Any) -> Iterator[Problem]:
        for part in reader.get("$ref", True), *reader.get("allOf", ()):
            yield from self.problems(part, writer)
        for keyword in "anyOf", "oneOf":  # Like Confluent, this does not ask if branches overlap.
            # A long list of constants is a usual way to give each value a title.
            alike = (
                b
                for b in reader.get(keyword, ())
                if b not in (True, False) and b.get("const") == const
            )
            if keyword in reader and all(self.problems(branch, writer) for branch in alike):
                tried = [self.problems(branch, writer) for branch in reader[keyword]]
                yield from min(
                    tried, key=lambda found: (any(not p.path for p in found), len(found))
                )

    def _keywords(self, reader: dict[str, Any], writer: dict[str, Any]) -> Iterator[Problem]:
        written, read = types_of(writer), types_of(reader)
        if refused := written - read:
            kinds = "any type" if "type" not in writer and len(written) > 6 else _listed(refused)
            yield self._only_writer(f"{kinds}, where {self._reader} needs {_listed(read)}")
            return
        if (allowed := values_of(reader)) is not None:
            if (values := values_of(writer)) is None:
                yield self._only_writer(f"any value, where {self._reader} has a list")
            elif lost := [text for text in values if text not in allowed]:
                yield self._only_writer(f"{', '.join(lost)[:200]}, which {self._reader} lacks")
        for keyword in tighter_bounds(reader, writer, written):
            yield self._changed(keyword, reader, writer)
        if "not" in reader and self.problems(writer.get("not", False), reader["not"]):
            yield self._changed("not", {}, {})
        for group in _FIXED:
            if any(k in reader for k in group) and not all(
                self._is_same(reader.get(k), writer.get(k)) for k in group
            ):
                yield self._changed(group[0], {}, {})
        for keyword in "unevaluatedProperties", "unevaluatedItems":
            if reader.get(keyword, True) is not True:
                kept = {
                    each for part in json_schema_parts(reader) for each in evaluated(part, keyword)
                }
                for name in (each for each in evaluated(writer, keyword) if each not in kept):
                    reason = f'{self._reader} no longer declares it, and has "{keyword}".'
                    yield Problem(name, reason)
        if "object" in written:
            yield from self._properties(reader, writer)
            yield from self._requirements(reader, writer)
        if "array" in written:
            yield from self._items(reader, writer)

    def _is_same(self, one: Any, other: Any) -> bool:
        if isinstance(one, dict) and isinstance(other, dict):
            return not (self.problems(one, other) or self.problems(other, one))
        return bool(one == other)

    def _properties(self, reader: dict[str, Any], writer: dict[str, Any]) -> Iterator[Problem]:
        read, written = reader.get("properties", {}), writer.get("properties", {})
        patterns, others = reader.get("patternProperties", {}), writer.get("patternProperties", {})
        # A pattern applies to declared properties too.
        added = {pattern: each for pattern, each in patterns.items() if pattern not in others}
        for name in read | written:
            ours = [read[name]] if name in read else self._undeclared(reader, name)
            ours += [each for p, each in added.items() if self._may_match(p, name)]
            theirs = [written[name]] if name in written else self._undeclared(writer, name)
            found = [p for one in ours for other in theirs for p in self.problems(one, other)]
            if found and name not in written and theirs in ([True], [{}]):
                reason = f"{self._writer} allows it with any value, since it does not declare it."
                if not self._lenient:
                    yield Problem(name, f"{reason} {_OPEN_MODEL}")
            else:
                yield from (each.under(name) for each in found)
        rest, other_rest = (each.get("additionalProperties", True) for each in (reader, writer))
        for pattern in patterns | others:
            found = self.problems(patterns.get(pattern, rest), others.get(pattern, other_rest))
            yield from (each.under(f"/{pattern}/") for each in found)
        yield from (p.under("additionalProperties") for p in self.problems(rest, other_rest))
        names = self.problems(reader.get("propertyNames", True), writer.get("propertyNames", True))
        yield from (each.under("propertyNames") for each in names)

    def _may_match(self, pattern: str, name: str) -> bool:
        self._patterns_tried += 1
        check_steps(self._patterns_tried, _MAX_PATTERNS_TRIED)
        return _matches(pattern, name) is not False

    def _undeclared(self, node: dict[str, Any], name: str) -> list[Node]:
        self._patterns_tried += len(node.get("patternProperties", ()))
        check_steps(self._patterns_tried, _MAX_PATTERNS_TRIED)
        return _undeclared(node, name)

    def _requirements(self, reader: dict[str, Any], writer: dict[str, Any]) -> Iterator[Problem]:
        required = set(writer.get("required", ()))
        for name in reader.get("required", ()):
            declared = reader.get("properties", {}).get(name)
            if name not in required and not (isinstance(declared, dict) and "default" in declared):
                reason = f"{self._reader} requires it with no default, and {self._writer} does not."
                yield Problem(name, reason)
        for keyword in "dependencies", "dependentRequired", "dependentSchemas":
            for name, needs in reader.get(keyword, {}).items():
                had = writer.get(keyword, {}).get(name, True)
                if self.problems(_as_schema(needs), _as_schema(had)):
                    yield self._changed(keyword, {}, {}).under(name)

    def _items(self, reader: dict[str, Any], writer: dict[str, Any]) -> Iterator[Problem]:
        (first, rest), (other_first, other_rest) = _positions(reader), _positions(writer)
        for index in range(max(len(first), len(other_first))):
            ours = first[index] if index < len(first) else rest
            theirs = other_first[index] if index < len(other_first) else other_rest
            yield from (each.under(f"[{index}]") for each in self.problems(ours, theirs))
        yield from (each.under("[]") for each in self.problems(rest, other_rest))

    def _only_writer(self, what: str) -> Problem:
        return Problem("", f"{self._writer} allows {what}.")

    def _changed(self, keyword: str, reader: dict[str, Any], writer: dict[str, Any]) -> Problem:
        if keyword not in reader:
            return Problem(
                "", f'"{keyword}" in {self._reader} may refuse what {self._writer} allows.'
            )
        new, old = (encode_json(each.get(keyword)).decode()[:100] for each in (reader, writer))
        old = old if keyword in writer else "absent"
        return Problem("", f'"{keyword}" is {new} in {self._reader}, but {old} in {self._writer}.')


def _listed(types: frozenset[str]) -> str:
    return " or ".join(sorted(types - {"integer"} if "number" in types else types))


def _as_schema(dependency: Any) -> Node:
    return {"required": dependency} if isinstance(dependency, list) else dependency


def _positions(node: dict[str, Any]) -> tuple[list[Node], Node]:
    """The schemas of an array's first items, and of the rest."""
    if isinstance(items := node.get("items", True), list):
        return items, node.get("additionalItems", True)
    return node.get("prefixItems", []), items


def _undeclared(node: dict[str, Any], name: str) -> list[Node]:
    """The schemas that may apply to a property which is not under "properties"."""
    verdicts = [(_matches(p, name), each) for p, each in node.get("patternProperties", {}).items()]
    possible = [each for verdict, each in verdicts if verdict is not False]
    is_matched = any(verdict for verdict, _ in verdicts)
    return possible if is_matched else [*possible, node.get("additionalProperties", True)]


def _matches(pattern: str, name: str) -> bool | None:
    """None for a pattern that might take the server very long to try."""
    if "(" in pattern or sum(map(pattern.count, "*+?{")) > 2 or max(len(name), len(pattern)) > 100:
        return None
    try:
        return re.search(pattern, name) is not None
    except (re.error, OverflowError):
        return None
