"""What a function takes and gives, written as the reference shows it:

    SLICE(array ARRAY<T>, from INTEGER, [to INTEGER]) -> ARRAY<T>

Brackets mark a parameter as optional, `...` repeats one, and `literal` before a type asks for a
value that is known when the query is planned. A letter stands for one type throughout a call.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from kafkalite.sql._types import (
    BIGINT,
    BYTES,
    DOUBLE,
    INTEGER,
    NULL,
    SIMPLE_TYPES,
    STRING,
    ArrayType,
    MapType,
    SqlType,
    StructType,
    is_number,
    is_simple,
    parts,
    wider,
)

ANY = SqlType("ANY")
UNIT = SqlType("UNIT")
TIME_UNITS = {
    "MILLISECONDS": 1,
    "SECONDS": 1000,
    "MINUTES": 60_000,
    "HOURS": 3_600_000,
    "DAYS": 86_400_000,
}
LETTERS: dict[str, tuple[str, Callable[[SqlType], bool]]] = {
    "N": ("INTEGER, BIGINT, DECIMAL or DOUBLE", is_number),
    "I": ("INTEGER or BIGINT", (INTEGER, BIGINT).__contains__),
    "S": ("STRING or BYTES", (STRING, BYTES).__contains__),
    **dict.fromkeys("KC", ("any type but ARRAY, MAP or STRUCT", is_simple)),
    **dict.fromkeys("TUV", ("any type", lambda type: True)),
}


@dataclass(frozen=True)
class LambdaType(SqlType):
    name: str = field(default="LAMBDA", init=False, repr=False)
    parameters: tuple[SqlType, ...]
    result: SqlType


class Parameter(NamedTuple):
    name: str
    type: SqlType
    is_optional: bool = False
    repeats: bool = False
    is_literal: bool = False


class Signature(NamedTuple):
    name: str
    parameters: list[Parameter]
    result: SqlType
    """For a table function, an array of what it gives."""
    text: str

    def parameters_for(self, count: int) -> list[Parameter] | None:
        """The parameter for each of this many arguments, if the function takes so many."""
        spare = count - sum(not parameter.is_optional for parameter in self.parameters)
        chosen = []
        for parameter in self.parameters:
            extra = max(0, spare if parameter.repeats else min(spare, parameter.is_optional))
            chosen += [parameter] * (extra + (not parameter.is_optional))
            spare -= extra
        return None if spare else chosen


class Variables:
    """The types that a signature's letters stand for in one call."""

    def __init__(self) -> None:
        self._types: dict[str, SqlType] = {}

    def match(self, form: SqlType, given: SqlType) -> int | None:
        """How far an argument is from fitting a parameter exactly, or None if it cannot fit."""
        if isinstance(form, LambdaType) or UNIT in (form, given):
            return 0 if form == given else None
        if given in (form, NULL) or form == ANY:
            return 0
        if form.name in LETTERS:
            both = wider(self._types.get(form.name, NULL), given)
            if both is None or not LETTERS[form.name][1](both):
                return None
            self._types[form.name] = both
            return 1
        if isinstance(form, ArrayType | MapType) and form.name == given.name:
            costs = [self.match(*pair) for pair in zip(parts(form), parts(given), strict=True)]
            return None if None in costs else sum(filter(None, costs))
        if wider(given, form) != form:
            return None
        return 3 if form == DOUBLE else 2

    def fill(self, form: SqlType, anything: SqlType) -> SqlType:
        """Put types in place of letters, and `anything` in place of ANY."""
        match form:
            case ArrayType():
                return ArrayType(self.fill(form.item, anything))
            case MapType():
                return MapType(self.fill(form.key, anything), self.fill(form.value, anything))
            case StructType():
                return StructType(tuple((n, self.fill(t, anything)) for n, t in form.fields))
        if form.name in LETTERS:
            return self._types.get(form.name, STRING if form.name == "S" else NULL)
        return anything if form == ANY else form


def parse_signature(text: str) -> Signature:
    """Only the built-in functions are written this way, so a mistake here is a bug."""
    words = re.findall(r"\w+|\.\.\.|[-=]>|[^\s,]", text)[::-1]

    def skip(word: str) -> bool:
        return words[-1:] == [word] and bool(words.pop())

    def until(end: str, read: Callable[[], object]) -> list:  # type: ignore[type-arg]
        found = []
        while not skip(end):
            found.append(read())
        return found

    def type() -> SqlType:
        name = words.pop()
        if name == "(":
            parameters = until(")", type)
            skip("=>")
            return LambdaType(tuple(parameters), type())
        if not skip("<"):
            return SIMPLE_TYPES.get(name, SqlType(name))
        if name == "STRUCT":
            return StructType(tuple(until(">", lambda: (words.pop(), type()))))
        return (ArrayType if name == "ARRAY" else MapType)(*until(">", type))

    def parameter() -> Parameter:
        is_optional, name, is_literal = skip("["), words.pop(), skip("literal")
        found = Parameter(name, type(), is_optional, skip("..."), is_literal)
        skip("]")
        return found

    name, _, parameters = words.pop(), skip("("), until(")", parameter)
    skip("->")
    return Signature(name, parameters, ArrayType(type()) if skip("rows") else type(), text)
