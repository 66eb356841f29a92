"""Whether one JSON Schema accepts every value that another does.

That cannot be decided in general. So each keyword of the reader must follow from the writer's, and
where no rule applies the answer is no.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from kafkalite.registry._format import (
    MAX_PROBLEMS,
    Problem,
    Roles,
    check_steps,
    encode_json,
)
from kafkalite.registry._json.keywords import (
    BRANCH_OF,
    HOLDER_OF,
    UNEVALUATED,
    Node,
    alternatives,
    evaluated,
    flatten,
    is_same,
    parts,
    positions,
    tighter_bounds,
    types_of,
    values_of,
    without_remarks,
)
from kafkalite.registry._json.overlap import Overlaps, patterns_may_overlap

# These have no rule, so a reader may only drop them. Each group means something only as a whole.
_FIXED = (
    ("if", "then", "else"),
    ("contains", "minContains", "maxContains"),
    ("$dynamicRef", "$recursiveRef"),
)
_MAX_PATTERNS_TRIED = 20_000
_OPEN_MODEL = (
    'Give objects "additionalProperties": false from their first version, or set the '
    "subject's compatibilityPolicy to LENIENT."
)
_TWO_FITS = (
    'Use "anyOf", tell the branches apart by a required property with a "const", or set the '
    "subject's compatibilityPolicy to LENIENT."
)


class Comparison:
    def __init__(self, roles: Roles, lenient: bool) -> None:
        self._reader, self._writer = roles
        self._lenient = lenient
        self._steps = self._patterns_tried = 0
        self._overlaps = Overlaps()
        # The nodes are kept, so that no other object gets their ids.
        self._found: dict[tuple[int, int], tuple[list[Problem] | None, Node, Node]] = {}
        self._cases: dict[int, tuple[dict[str, Any] | None, list[Node] | None, Node]] = {}
        self._assumed: set[tuple[int, int]] = set()
        self._last_fit: dict[int, int] = {}
        self._homes: dict[tuple[int, int], dict[int | None, list[int]]] = {}

    def problems(self, reader: Node, writer: Node) -> list[Problem]:
        if known := self._found.get(pair := (id(reader), id(writer))):
            if known[0] is None:  # A schema that holds itself is taken to fit, for now.
                self._assumed.add(pair)
            return known[0] or []
        self._steps += 1
        check_steps(self._steps)
        self._found[pair], count = (None, reader, writer), len(self._found) + 1
        found = list(islice(self._compare(reader, writer), MAX_PROBLEMS))
        if found and pair in self._assumed:  # It does not, so what was built on that goes.
            since = [self._found.popitem() for _ in range(len(self._found) - count)]
            self._found.update(each for each in since if each[1][0])
            self._homes.clear()
        self._found[pair] = found, reader, writer
        return found

    def _compare(self, reader: Node, writer: Node) -> Iterator[Problem]:
        if id(writer) not in self._cases:  # Making them anew would never end a recursion.
            flat = flatten(writer)
            self._cases[id(writer)] = flat, alternatives(flat or {}), writer
        flat, cases, _ = self._cases[id(writer)]
        if reader is True or flat is None:
            return
        if reader is False:
            yield Problem("", f"{self._writer} allows it, and {self._reader} does not.")
            return
        found: Iterator[Problem]
        if cases is not None:
            found = (problem for case in cases for problem in self.problems(reader, case))
        else:
            found = chain(self._combinations(reader, writer, flat), self._keywords(reader, flat))
        if not (first := next(found, None)):
            return
        # The rules miss some that fit. A schema fits itself, and whatever one of its parts does.
        is_itself = is_same(without_remarks(reader), without_remarks(writer))
        if not is_itself and all(self.problems(reader, part) for part in parts(writer)):
            yield first
            yield from found

    def _combinations(
        self, reader: dict[str, Any], writer: Node, flat: dict[str, Any]
    ) -> Iterator[Problem]:
        for part in parts(reader):
            yield from self.problems(part, writer)
        for keyword in filter(reader.__contains__, ("anyOf", "oneOf")):
            branches = reader[keyword]
            if (fit := self._fit(branches, flat, writer)) is not None:
                if keyword == "oneOf" and not self._lenient:
                    yield from self._second_fits(branches, fit, flat)
            elif "const" not in flat and flat.get("enum"):
                for value in flat["enum"]:
                    yield from self.problems(reader, flat | {"const": value})
            else:
                tried = [self.problems(branch, writer) for branch in branches]
                yield from min(
                    tried, key=lambda found: (any(not p.path for p in found), len(found))
                )

    def _fit(self, branches: list[Node], flat: dict[str, Any], writer: Node) -> int | None:
        """The place of a branch that accepts all that `writer` does."""
        # Branches mostly keep their order, and a long list of constants is a usual way to give
        # each value a title. Trying every pair of those would take too long.
        start = self._last_fit.get(id(branches), 0)
        for at in chain(range(start, len(branches)), range(start)):
            branch = branches[at]
            is_listed = "const" in flat and isinstance(branch, dict) and "const" in branch
            if is_listed and branch["const"] != flat["const"]:
                continue
            if not self.problems(branch, writer):
                self._last_fit[id(branches)] = at
                return at
        return None

    def _second_fits(
        self, branches: list[Node], fit: int, writer: dict[str, Any]
    ) -> Iterator[Problem]:
        """A "oneOf" refuses a value that fits two branches, so a new or wider one can narrow it."""
        suspects: Iterable[int] = range(len(branches))
        if BRANCH_OF in writer:  # Its own "oneOf" has kept it out of its other branches.
            others, place = writer[BRANCH_OF]
            homes = self._homes_in(others, branches)
            suspects = chain(homes.get(None, ()), homes.get(place, ()))
        for at in suspects:
            if at != fit and self._overlaps.may_overlap(branches[at], writer):
                places = " and ".join(str(each + 1) for each in sorted([at, fit]))
                reason = f'A value of {self._writer} may fit branches {places} of the "oneOf"'
                yield Problem("", f"{reason} in {self._reader}, which then refuses it. {_TWO_FITS}")

    def _homes_in(self, others: list[Node], branches: list[Node]) -> dict[int | None, list[int]]:
        """The places of `branches`, by which of `others` holds all their values, if any changed."""
        if (pair := (id(others), id(branches))) not in self._homes:
            homes: dict[int | None, list[int]] = {}
            for at, branch in enumerate([] if is_same(others, branches) else branches):
                homes.setdefault(self._fit(others, flatten(branch) or {}, branch), []).append(at)
            self._homes[pair] = homes
        return self._homes[pair]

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
        for keyword in UNEVALUATED:
            if reader.get(keyword, True) is not True:
                yield from self._unevaluated(keyword, reader, writer)
        if "object" in written:
            yield from self._properties(reader, writer)
            yield from self._requirements(reader, writer)
        if "array" in written:
            yield from self._items(reader, writer)

    def _unevaluated(
        self, keyword: str, reader: dict[str, Any], writer: dict[str, Any]
    ) -> Iterator[Problem]:
        if keyword not in writer or self.problems(reader[keyword], writer[keyword]):
            yield self._changed(keyword, {}, {})
            return
        kept = evaluated(reader, keyword, surely=True)
        for name in evaluated(writer[HOLDER_OF + keyword], keyword, surely=False):
            if name not in kept:
                reason = f'{self._reader} has "{keyword}", and does not always declare it.'
                yield Problem(name, reason)

    def _is_same(self, one: Any, other: Any) -> bool:
        if isinstance(one, dict) and isinstance(other, dict):
            return not (self.problems(one, other) or self.problems(other, one))
        return is_same(one, other)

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
            if pattern in added:  # It also binds the names that the writer's patterns let in.
                self._try_patterns(len(others))
                alike = (each for p, each in others.items() if patterns_may_overlap(p, pattern))
                found = found or [p for each in alike for p in self.problems(added[pattern], each)]
            yield from (each.under(f"/{pattern}/") for each in found)
        yield from (p.under("additionalProperties") for p in self.problems(rest, other_rest))
        names = self.problems(reader.get("propertyNames", True), writer.get("propertyNames", True))
        yield from (each.under("propertyNames") for each in names)

    def _try_patterns(self, count: int) -> None:
        self._patterns_tried += count
        check_steps(self._patterns_tried, _MAX_PATTERNS_TRIED)

    def _may_match(self, pattern: str, name: str) -> bool:
        self._try_patterns(1)
        return _matches(pattern, name) is not False

    def _undeclared(self, node: dict[str, Any], name: str) -> list[Node]:
        self._try_patterns(len(node.get("patternProperties", ())))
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
        (first, rest), (other_first, other_rest) = positions(reader), positions(writer)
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
