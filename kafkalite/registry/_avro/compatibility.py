"""Whether one Avro schema can read what another wrote: the specification's "schema resolution"."""

from collections.abc import Iterator, Mapping
from itertools import islice

from kafkalite.registry._avro.types import NAMED, AvroType, Field
from kafkalite.registry._format import MAX_PROBLEMS, Problem, Roles, check_steps

_ALSO_READS = {
    "long": ("int",),
    "float": ("int", "long"),
    "double": ("int", "long", "float"),
    "bytes": ("string",),
    "string": ("bytes",),
}


def matches(reader: AvroType, writer: AvroType) -> bool:
    """At this level only. Namespaces do not count, except in an alias."""
    if reader.kind != writer.kind:
        return writer.kind in _ALSO_READS.get(reader.kind, ())
    is_named_alike = reader.short_name == writer.short_name or writer.name in reader.aliases
    return is_named_alike and reader.size == writer.size


def matching_branches(union: AvroType, writer: AvroType) -> list[AvroType]:
    """By an index, or two wide unions would take the product of their widths."""
    keys = (writer.short_name, writer.name) if writer.kind in NAMED else ("",)
    found = dict.fromkeys(each for key in keys for each in union.branches_by_name.get(key, ()))
    return [branch for branch in found if matches(branch, writer)]


def best_branch(union: AvroType, writer: AvroType) -> AvroType | None:
    matching = matching_branches(union, writer)
    return min(matching, key=lambda b: (b.name != writer.name, b.kind != writer.kind), default=None)


def source_of(field: Field, written: Mapping[str, Field]) -> Field | None:
    return next((written[name] for name in (field.name, *field.aliases) if name in written), None)


class Comparison:
    def __init__(self, roles: Roles) -> None:
        self._reader, self._writer = roles
        self._found: dict[tuple[AvroType, AvroType], list[Problem]] = {}

    def problems(self, reader: AvroType, writer: AvroType) -> list[Problem]:
        pair = reader, writer
        if pair not in self._found:
            check_steps(len(self._found))
            self._found[pair] = []  # A type that holds itself is judged where it was first met.
            found = sorted(self._compare(reader, writer), key=lambda each: each.is_warning)
            self._found[pair] = list(islice(found, MAX_PROBLEMS))
        return self._found[pair]

    def _compare(self, reader: AvroType, writer: AvroType) -> Iterator[Problem]:
        if writer.kind == "union":
            for branch in writer.branches:
                yield from self.problems(reader, branch)
        elif reader.kind == "union":
            tried = [self.problems(b, writer) for b in matching_branches(reader, writer)]
            yield from min(tried, key=_severity) if tried else [self._mismatch(reader, writer)]
        elif not matches(reader, writer):
            yield self._mismatch(reader, writer)
        elif reader.kind == "record":
            yield from self._fields(reader, writer)
        elif reader.kind in ("array", "map"):
            yield from (each.under("[]") for each in self.problems(reader.items, writer.items))
        elif reader.kind == "enum":
            known = set(reader.symbols)
            missing = [symbol for symbol in writer.symbols if symbol not in known]
            if missing and reader.properties.get("default") is None:
                yield Problem(
                    "",
                    f"{self._writer} has the symbol {', '.join(missing[:MAX_PROBLEMS])}, which "
                    f"{reader} lacks in {self._reader}, where the enum has no default either.",
                )
        elif reader.logical and writer.logical and _meaning(reader) != _meaning(writer):
            reason = (
                f"it is {_meaning(writer)} in {self._writer} and {_meaning(reader)} in "
                f"{self._reader}. Avro allows that, but other clients will read wrong values."
            )
            yield Problem("", reason, is_warning=True)

    def _fields(self, reader: AvroType, writer: AvroType) -> Iterator[Problem]:
        written = {each.name: each for each in writer.fields}
        for field in reader.fields:
            if source := source_of(field, written):
                yield from (p.under(field.name) for p in self.problems(field.type, source.type))
            elif not field.has_default:
                reason = (
                    f"{self._writer} lacks this field, and it has no default in {self._reader}."
                )
                yield Problem(field.name, reason)

    def _mismatch(self, reader: AvroType, writer: AvroType) -> Problem:
        reason = f"{self._writer} writes {writer}, which {self._reader} cannot read as {reader}."
        if reader.kind == writer.kind and reader.size != writer.size:
            reason += f" Their sizes are {writer.size} and {reader.size} bytes."
        elif reader.kind == writer.kind and reader.kind in NAMED:
            reason += ' A type that is renamed needs its other name in "aliases".'
        return Problem("", reason)


def _severity(problems: list[Problem]) -> int:
    return sum(not each.is_warning for each in problems)


def _meaning(node: AvroType) -> str:
    return f"a decimal of scale {node.scale}" if node.logical == "decimal" else node.logical
