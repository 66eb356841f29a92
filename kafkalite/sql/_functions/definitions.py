"""How a function is declared. Its docstring is its entry in the reference.

A line of the docstring with ` gives ` in it is an example, which a test runs.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from kafkalite.sql._functions.signatures import UNIT, Signature, parse_signature
from kafkalite.sql._types import SqlType

if TYPE_CHECKING:
    from kafkalite.sql._expressions.program import Code

_F = TypeVar("_F", bound=Callable[..., Any])


class Binding(NamedTuple):
    """The types in one call."""

    arguments: Sequence[SqlType]
    result: SqlType
    settings: Mapping[str, Any]


class Aggregate(Protocol):
    """Steps from one state to the next. One that works on tables has `remove` too, like `add`.

    Only those two may change the state that they are given. `packing` must be able to store it.
    """

    add: Callable[..., Any]

    def initial(self) -> Any: ...
    def merge(self, first: Any, second: Any) -> Any: ...
    def result(self, state: Any) -> Any: ...


class Overload(NamedTuple):
    signature: Signature
    implementation: Callable[..., Any]
    """For an aggregate, its class, which takes a Binding and the literal parameters by name."""
    nulls: bool = False
    """Whether it is called with NULLs. Otherwise a NULL argument makes the result NULL."""
    fails: bool = False
    """Whether it may raise an exception."""
    by_type: bool = False
    """Whether the implementation takes a Binding, and makes the function for those types."""
    result: "Callable[[Sequence[Code]], SqlType] | None" = None
    """Works out the result's type where the signature cannot. ValueError refuses the call."""


@dataclass
class Function:
    name: str
    kind: str
    category: str
    description: str = ""
    examples: list[tuple[str, str]] = field(default_factory=list)
    overloads: list[Overload] = field(default_factory=list)

    @property
    def signatures(self) -> list[str]:
        return [overload.signature.text for overload in self.overloads]

    @property
    def takes_unit(self) -> bool:
        """Whether its first argument is a word such as DAYS, and no column."""
        return any(p.type == UNIT for each in self.overloads for p in each.signature.parameters)


class Section:
    """Some related functions."""

    def __init__(self, title: str, kind: str = "scalar") -> None:
        self.title = title
        self.functions: dict[str, Function] = {}
        self._kind = kind

    def __call__(self, *signatures: str, doc: str = "", **options: Any) -> Callable[[_F], _F]:
        """Declare a function. The options are the fields of an Overload."""

        def declare(implementation: _F) -> _F:
            for text in signatures:
                overload = Overload(parse_signature(text), implementation, **options)
                function = self.add(self._kind, overload)
            if not function.description:
                _document(function, doc or implementation.__doc__ or "")
            return implementation

        return declare

    def add(self, kind: str, overload: Overload) -> Function:
        name = overload.signature.name
        function = self.functions.setdefault(name, Function(name, kind, self.title))
        if function.kind != kind:
            raise ValueError(f"{name} cannot be both {function.kind} and {kind}")
        function.overloads.append(overload)
        return function


def _document(function: Function, doc: str) -> None:
    prose = []
    for line in inspect.cleandoc(doc).splitlines():
        call, gives, result = line.rpartition(" gives ")
        if gives and line.startswith(f"{function.name}("):
            function.examples.append((call, result))
        else:
            prose += line.split()
    function.description = " ".join(prose)
