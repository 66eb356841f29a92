"""The functions that SQL can call.

`signatures` says how a function's types are written, `definitions` how one is declared, and
`python` and `hints` how users' own are read. Each other module is a section of the reference.
"""

from collections.abc import Iterable

from kafkalite.sql._functions import (
    aggregates,
    arrays,
    dates,
    encodings,
    json_text,
    lambdas,
    maps,
    nulls,
    numeric,
    python,
    regexps,
    statistics,
    strings,
    tables,
    urls,
)
from kafkalite.sql._functions.definitions import Aggregate, Binding, Function, Overload

__all__ = ["SECTIONS", "Aggregate", "Binding", "Function", "Functions", "Overload"]

SECTIONS = [
    module.section
    for module in (
        *(numeric, strings, regexps, encodings, json_text, urls, dates, nulls),
        *(arrays, maps, lambdas, tables, aggregates, statistics),
    )
]


class Functions:
    """The built-in functions, and those in `modules`: files, folders, or names to import.

    Loading runs their code, so `modules` must come from the server's settings and nowhere else.
    """

    def __init__(self, modules: Iterable[str] = ()) -> None:
        self._by_name: dict[str, Function] = {}
        for section in (*SECTIONS, *map(python.load, modules)):
            for name, function in section.functions.items():
                if self._by_name.setdefault(name, function) is not function:
                    message = f"{section.title}: there is already a function {name}."
                    raise python.BadFunctions(message)

    def names(self) -> list[str]:
        return sorted(self._by_name)

    def describe(self, name: str) -> Function | None:
        return self._by_name.get(name.upper())

    def takes_unit(self, name: str) -> bool:
        function = self.describe(name)
        return function is not None and function.takes_unit

    def kind(self, name: str) -> str | None:
        function = self.describe(name)
        return function.kind if function else None
