"""Generated Python, and the one door through which anything of a user's gets into it.

Source is made only of fixed text and numbered names. A literal, a field's name or a function is
put in the program's namespace, and the source refers to it as `_c7`. So `price * 2 > 10` becomes

    ((v[0] * _c1) > _c2)

and no statement, however it is quoted, can change what code runs.
"""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kafkalite.sql._errors import SqlError
from kafkalite.sql._types import SqlType

VARIES: Any = object()
_CHEAP = re.compile(r"\w+(\[\d+\])?")


@dataclass(frozen=True)
class Code:
    """A Python expression, with what is known of its value."""

    type: SqlType
    source: str
    """A name, an index or a call, or else in parentheses."""
    nullable: bool = True
    fallible: bool = False
    """Whether it may raise an exception."""
    value: Any = VARIES
    """Its value, if it is made of literals alone."""
    terms: tuple[str, str] | None = None
    """For a sum, its test for NULLs and its bare source, so that a long one stays flat."""

    @property
    def is_constant(self) -> bool:
        return self.value is not VARIES


def explain(error: BaseException) -> str:
    """Say why an expression failed. Generated code leaves these checks to Python."""
    if isinstance(error, TypeError) and "NoneType" in str(error):
        return "an operand is NULL"
    if isinstance(error, ZeroDivisionError):
        return "division by zero"
    if isinstance(error, TimeoutError):
        return "a regular expression took too long"
    return str(error) or type(error).__name__


def _raise(error: Exception) -> None:
    raise error


class Program:
    """The namespace of some generated functions.

    `on_error` hears of each part of an expression that failed and became NULL.
    """

    def __init__(self, on_error: Callable[[Exception], None] = _raise) -> None:
        self.on_error = on_error
        self._namespace: dict[str, Any] = {}
        self._numbers = itertools.count(1)
        self.lambda_depth = 0
        """How many lambdas are around the expression that is being compiled."""

    def constant(self, value: object) -> str:
        name = f"_c{next(self._numbers)}"
        self._namespace[name] = value
        return name

    def variable(self) -> str:
        return f"_t{next(self._numbers)}"

    def define(self, source: str) -> Callable[..., Any]:
        """Run the source of one `def`, and return its function."""
        defined: dict[str, Callable[..., Any]] = {}
        try:
            exec(compile(source, "<sql>", "exec"), self._namespace, defined)
        except (RecursionError, MemoryError, SyntaxError) as error:
            if isinstance(error, SyntaxError) and "too many nested" not in error.msg:
                raise
            raise SqlError("An expression is nested too deeply.") from None
        (function,) = defined.values()
        return function

    def literal(self, type: SqlType, value: Any) -> Code:
        return Code(type, self.constant(value), nullable=value is None, value=value)

    def once(self, code: Code) -> tuple[str, str]:
        """Source for a value's first use, and for later uses, which do not work it out again."""
        if _CHEAP.fullmatch(code.source):
            return code.source, code.source
        name = self.variable()
        return f"({name} := {code.source})", name

    def unless_null(self, operands: Sequence[Code]) -> tuple[str, list[str]]:
        """A test that no operand is NULL, or "" if none can be, and their source after it."""
        tests, sources = [], []
        for operand in operands:
            first, later = self.once(operand) if operand.nullable else ("", operand.source)
            sources.append(later)
            if first:
                tests.append(f"{first} is not None")
        return " and ".join(tests), sources

    def call(
        self,
        type: SqlType,
        function: object,
        arguments: Sequence[Code],
        *,
        nulls: bool = False,
        fails: bool = False,
    ) -> Code:
        """Call a function. Unless it takes `nulls`, a NULL argument makes the result NULL."""
        test, sources = self.unless_null(arguments)
        if nulls:
            test, sources = "", [argument.source for argument in arguments]
        source = f"{self.constant(function)}({', '.join(sources)})"
        fails = fails or any(argument.fallible for argument in arguments)
        return Code(type, f"({source} if {test} else None)" if test else source, fallible=fails)

    def contain(self, code: Code) -> Code:
        """If this part of an expression fails, make it NULL and let the rest go on."""
        if not code.fallible:
            return code
        return Code(code.type, f"{self.constant(self._attempt)}(lambda: {code.source})")

    def _attempt(self, part: Callable[[], Any]) -> Any:
        try:
            return part()
        except Exception as error:
            self.report(error)
            return None

    def report(self, error: Exception) -> None:
        self.on_error(error)

    def function(self, parameters: str, code: Code) -> Callable[..., Any]:
        """Make a function that gives one value, or NULL if that fails."""
        lines, (name,) = self._statements([code])
        return self._define(parameters, [*lines, f"return {name}"])

    def row_function(self, parameters: str, codes: Sequence[Code]) -> Callable[..., Any]:
        """Make a function that gives a row. A column that fails is NULL."""
        lines, names = self._statements(codes)
        return self._define(parameters, [*lines, f"return {tuple_source(names)}"])

    def batch_function(
        self, parameters: str, where: Code | None, codes: Sequence[Code]
    ) -> Callable[..., Any]:
        """Make a function from many records to the rows of those that pass a test."""
        body, tests = self._statements([where] if where else [])
        lines, names = self._statements(codes)
        body += [*(f"if not {test}: continue" for test in tests), *lines]
        body.append(f"rows.append({tuple_source(names)})")
        loop = ["rows = []", f"for {parameters} in batch:", *(f"    {line}" for line in body)]
        return self._define("batch", [*loop, "return rows"])

    def _statements(self, codes: Sequence[Code]) -> tuple[list[str], list[str]]:
        """Lines that work out values, and the source of each after them. `try` costs nothing."""
        lines, names = [], []
        for code in codes:
            name = code.source
            if not _CHEAP.fullmatch(name):
                name = self.variable()
                lines.append(f"try: {name} = {code.source}")
                lines.append(f"except Exception as e: {name} = {self.constant(self.report)}(e)")
            names.append(name)
        return lines, names

    def _define(self, parameters: str, lines: Sequence[str]) -> Callable[..., Any]:
        return self.define("\n    ".join([f"def generated({parameters}):", *lines]))


def tuple_source(sources: Sequence[str]) -> str:
    return f"({''.join(f'{source}, ' for source in sources)})"
