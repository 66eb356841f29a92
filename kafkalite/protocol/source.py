"""Assembles a Python function line by line, for the reader and writer compilers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, groupby
from typing import Any

from kafkalite.protocol.fields import Field, Kind, Primitive

MAX_STRING_SIZE = 2**15 - 1  # Kafka's limit, even where a varint could say more


class Compiler:
    """Holds the source of one function, which serves one version of a message."""

    def __init__(self, version: int, flexible: bool) -> None:
        self.version = version
        self.flexible = flexible
        self._lines: list[str] = []
        self._constants: dict[str, Any] = {}
        self._depth = 1
        self._serial = count()

    def add(self, *lines: str) -> None:
        self._lines += ("    " * self._depth + line for line in lines)

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.add(opening)
        self._depth += 1
        yield
        self._depth -= 1

    def variable(self, hint: str) -> str:
        """Return a name not yet in use."""
        return f"{hint}_{next(self._serial)}"

    def constant(self, hint: str, value: object) -> str:
        """Return an expression for `value`."""
        if value is None or isinstance(value, int | str | bytes | list):
            return repr(value)
        name = self.variable(hint)
        self._constants[name] = value
        return name

    def compile(self, title: str, parameters: str, names: dict[str, Any]) -> Callable[..., Any]:
        # The text comes from our own declarations alone, never from a peer.
        text = "\n".join([f"def function({parameters}):", *self._lines])
        namespace = names | self._constants
        exec(compile(text, f"<{title}>", "exec"), namespace)
        function: Callable[..., Any] = namespace["function"]
        return function


def fixed_format(kind: Kind) -> str:
    return kind.format if isinstance(kind, Primitive) else ""


def untagged_runs(fields: list[Field]) -> Iterator[tuple[str, list[Field]]]:
    """Group neighbouring fields of fixed size under one struct format, which the others lack."""
    untagged = (field for field in fields if field.present and field.tag is None)
    for _, group in groupby(untagged, lambda field: bool(fixed_format(field.kind))):
        run = list(group)
        yield "".join(fixed_format(field.kind) for field in run), run


def tagged(fields: list[Field]) -> list[Field]:
    """The tagged fields, in the rising order that the wire requires."""
    chosen = [field for field in fields if field.present and field.tag is not None]
    return sorted(chosen, key=lambda field: field.tag or 0)
