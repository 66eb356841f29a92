"""What the planner knows of the records at one point of a query.

Generated functions call a record's key `k` and its value `v`. Both are tuples, or None. But where
`Rows.topic_key` is RAW, the key is bytes.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafkalite.client import Serializer
from kafkalite.sql._catalogue.sources import KeyWindow
from kafkalite.sql._expressions import Code, Compiler, Program, Scope
from kafkalite.sql._expressions.program import tuple_source
from kafkalite.sql._functions import Functions
from kafkalite.sql._planning.faults import Faults
from kafkalite.sql._planning.names import Names
from kafkalite.sql._planning.serializers import RAW, can_stay_raw, text_of
from kafkalite.sql._settings import Settings
from kafkalite.sql._syntax.expressions import Column, Expression
from kafkalite.sql._syntax.text import to_sql
from kafkalite.sql._types import SqlType

Row = tuple[Any, ...]
_USES_KEY = re.compile(r"\bk\b")


class State(NamedTuple):
    """A step's stored state. A new version of a query can go on with it if both parts are equal."""

    name: str
    form: str


@dataclass(frozen=True)
class Step:
    text: str
    """Its line in EXPLAIN."""
    attach: Callable[..., Any]
    """Makes its stream or table from its inputs'. One with no inputs is given the `Wiring`."""
    inputs: tuple["Step", ...] = ()
    state: State | None = None

    def walk(self, depth: int = 0) -> Iterable[tuple[int, "Step"]]:
        yield depth, self
        for step in self.inputs:
            yield from step.walk(depth + 1)


class KeyPart(NamedTuple):
    type: SqlType
    expressions: tuple[Expression, ...]
    """Those that it equals. After `ON a.id = b.id` there are two."""
    or_null: frozenset[Expression] = frozenset()
    """Those among them that are NULL instead in a row for which an outer join found no match."""

    def always_equals(self, expression: Expression) -> bool:
        return expression in self.expressions and expression not in self.or_null


@dataclass(frozen=True)
class Rows:
    step: Step
    is_table: bool
    """If so, a value of None deletes its key's row."""
    key: tuple[KeyPart, ...]
    columns: Mapping[Column, Code]
    """Where in `k` or `v` each one is."""
    width: int
    """The length of `v`."""
    window: KeyWindow | None = None
    topic_key: Serializer[Any] | None = None
    """The source topic's own form of the key, while the key is unchanged."""

    @property
    def has_raw_key(self) -> bool:
        return self.topic_key is RAW

    def then(
        self, text: str, attach: Callable[[Any], Any], state: State | None = None, **changes: Any
    ) -> "Rows":
        return dataclasses.replace(self, step=Step(text, attach, (self.step,), state), **changes)

    def is_keyed_by(self, expressions: Sequence[Expression]) -> bool:
        return len(self.key) == len(expressions) and all(
            map(KeyPart.always_equals, self.key, expressions)
        )


@dataclass(frozen=True)
class Context:
    """What all the clauses of one query share."""

    names: Names
    functions: Functions
    program: Program
    compiler: Compiler
    faults: Faults
    settings: Settings

    @property
    def has_raw_keys(self) -> bool:
        """All sources or none, so that any two sides of a join have keys of one form."""
        return all(can_stay_raw(source) and not source.window for source in self.names.sources)

    def key_part(self, type: SqlType, index: int, is_raw: bool, key: str = "k") -> Code:
        if is_raw:
            return Code(type, f"{self.program.constant(text_of)}({key})")
        return Code(type, f"(k and {key}[{index}])")

    def scope(self, columns: Mapping[Column, Code]) -> Scope:
        def find(column: Column) -> Code:
            if column not in columns:
                added = (each.name for each in columns if each.source is None)
                raise self.names.unknown(column, added)
            return columns[column]

        return find

    def compile(self, expression: Expression, rows: Rows) -> Code:
        return self.compiler.compile(expression, self.scope(rows.columns))

    def condition(self, expression: Expression, rows: Rows, clause: str) -> Code:
        return self.compiler.condition(expression, self.scope(rows.columns), clause)

    def row(self, codes: Sequence[Code]) -> str:
        """Source for a tuple. A column that fails is reported, and becomes NULL."""
        if any(code.fallible for code in codes):
            return f"{self.program.constant(self.program.row_function('k, v', codes))}(k, v)"
        return tuple_source([code.source for code in codes])

    def test(self, code: Code) -> str:
        """Source for a condition. One that fails is reported, and does not hold."""
        if code.fallible:
            return f"{self.program.constant(self.program.function('k, v', code))}(k, v)"
        return code.source

    def function(
        self, source: str, parameters: str = "k, v", first: Sequence[str] = ()
    ) -> Callable[..., Any]:
        faults = self.program.constant(self.faults)
        lines = [f"def step({parameters}):", *first, f"result = {source}"]
        lines.append(f"return {faults}.settle(result) if {faults} else result")
        return self.program.define("\n    ".join(lines))

    def fault(self, message: str) -> str:
        """Source that sends a message to the processing log, and gives NULL."""
        return f"{self.program.constant(lambda: self.faults.note(ValueError(message)))}()"

    def value_mapper(self, source: str, first: Sequence[str] = ()) -> Callable[[Any], Any]:
        """Attaches a step that works out each new value. A null one stays null."""
        first = ["if v is None: return None", *first]
        if any(map(_USES_KEY.search, [*first, source])):
            with_key = self.function(source, "k, v, timestamp, record", first)
            return lambda stream: stream.transform_values(with_key)
        function = self.function(source, "v", first)
        return lambda stream: stream.map_values(function)

    def row_mapper(self, codes: Sequence[Code]) -> Callable[[Any], Any]:
        """As `value_mapper(row(codes))`, with one call fewer for each record."""
        lines, names = self.program._statements(codes)
        return self.value_mapper(tuple_source(names), lines)


def in_value(types: Mapping[Column, SqlType], start: int = 0) -> dict[Column, Code]:
    """The layout of a value that holds these columns, one after the other."""
    return {column: Code(type, f"v[{i}]") for i, (column, type) in enumerate(types.items(), start)}


def sql_list(expressions: Iterable[Expression]) -> str:
    return ", ".join(map(to_sql, expressions))
