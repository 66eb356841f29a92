"""The syntax tree of expressions.

Names are final here: the parser has put unquoted ones in upper case. Nodes compare and hash by
content and not by position, so the planner can find a GROUP BY expression in the SELECT list.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar

from kafkalite.sql._errors import Position


@dataclass(frozen=True)
class Node:
    at: Position | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class TypeName(Node):
    """A type as it was written: `INT`, `DECIMAL(4, 2)`, `ARRAY<INT>`, or one from CREATE TYPE."""

    name: str
    numbers: tuple[int, ...] = ()
    """A decimal's precision and scale."""
    arguments: tuple["TypeName", ...] = ()
    """An array's item, a map's key and value, or the types of a struct's fields."""
    fields: tuple[str, ...] = ()
    """The names of a struct's fields."""


@dataclass(frozen=True)
class Expression(Node):
    pass


@dataclass(frozen=True, eq=False)
class Literal(Expression):
    """`1` is an int, `1.0` a Decimal and `1E0` a float. A minus before a number is part of it."""

    value: bool | int | Decimal | float | str | None

    # Python holds that 1 == 1.0 == True. In SQL they have different types.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


@dataclass(frozen=True)
class Column(Expression):
    """`name` or `source.name`. Inside a lambda, it may also be one of its parameters."""

    name: str
    source: str | None = None


@dataclass(frozen=True)
class Unary(Expression):
    operator: str
    """One of `+`, `-` and `NOT`."""
    operand: Expression


@dataclass(frozen=True)
class Arithmetic(Expression):
    operator: str
    """One of `+ - * / %`."""
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Comparison(Expression):
    operator: str
    """One of `= <> < <= > >=`, `IS DISTINCT FROM` and `IS NOT DISTINCT FROM`."""
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Logical(Expression):
    """A whole chain of ANDs or of ORs, so that a long one does not make a deep tree."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class IsNull(Expression):
    operand: Expression
    negated: bool = False


@dataclass(frozen=True)
class Between(Expression):
    operand: Expression
    low: Expression
    high: Expression
    negated: bool = False


@dataclass(frozen=True)
class In(Expression):
    operand: Expression
    choices: tuple[Expression, ...]
    negated: bool = False


@dataclass(frozen=True)
class Like(Expression):
    operand: Expression
    pattern: Expression
    escape: str | None = None
    negated: bool = False


@dataclass(frozen=True)
class Case(Expression):
    """`CASE [operand] WHEN a THEN b ... [ELSE default] END`."""

    operand: Expression | None
    branches: tuple[tuple[Expression, Expression], ...]
    default: Expression | None = None


@dataclass(frozen=True)
class Cast(Expression):
    operand: Expression
    type: TypeName


@dataclass(frozen=True)
class Call(Expression):
    """A function of any kind. `COUNT(*)` has no arguments, and `a || b` is `CONCAT(a, b)`."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Lambda(Expression):
    """`(k, v) => body`, as a function's argument."""

    parameters: tuple[str, ...]
    body: Expression


@dataclass(frozen=True)
class Subscript(Expression):
    """`array[1]` or `map['key']`."""

    operand: Expression
    index: Expression


@dataclass(frozen=True)
class Field(Expression):
    """`struct->name`."""

    operand: Expression
    name: str


@dataclass(frozen=True)
class MakeArray(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class MakeMap(Expression):
    entries: tuple[tuple[Expression, Expression], ...]


@dataclass(frozen=True)
class MakeStruct(Expression):
    fields: tuple[tuple[str, Expression], ...]


_E = TypeVar("_E", bound=Expression)


def map_children(expression: _E, change: Callable[[Expression], Expression]) -> _E:
    """Return a copy in which each expression directly inside has gone through `change`."""

    def visit(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(visit(item) for item in part)
        return change(part) if isinstance(part, Expression) else part

    parts = (part.name for part in dataclasses.fields(expression) if part.compare)
    return dataclasses.replace(
        expression, **{name: visit(getattr(expression, name)) for name in parts}
    )


def children(expression: Expression) -> list[Expression]:
    """The expressions directly inside, in the order of the text."""
    found, parts = [], list(vars(expression).values())
    while parts:
        if isinstance(part := parts.pop(), Expression):
            found.append(part)
        elif type(part) is tuple:
            parts += part
    return found[::-1]


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and all that are inside it, outermost first."""
    yield expression
    for child in children(expression):
        yield from walk(child)
