"""Functions that users write in Python. Their type hints are their signatures."""

import dataclasses
import importlib
import importlib.util
import inspect
import itertools
import sys
import typing
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

from kafkalite.sql._functions.definitions import Overload, Section
from kafkalite.sql._functions.hints import Hint, read_hint
from kafkalite.sql._functions.signatures import Parameter, Signature
from kafkalite.sql._types import ArrayType, SqlType
from kafkalite.sql._values.limits import MAX_ITEMS, check_items

_T = TypeVar("_T")
_KIND = "_sql_function_kind"
_module_numbers = itertools.count(1)


class BadFunctions(ValueError):
    """A user's file of functions cannot be used. Commands print this without a traceback."""


def scalar(function: _T) -> _T:
    """Mark a function that gives one value for each row."""
    setattr(function, _KIND, "scalar")
    return function


def table(function: _T) -> _T:
    """Mark a function that yields a value for each of several new rows."""
    setattr(function, _KIND, "table")
    return function


def aggregate(state: _T) -> _T:
    """Mark a dataclass that has `add`, `merge` and `result`, and for tables `remove`."""
    setattr(state, _KIND, "aggregate")
    return state


def load(source: str) -> Section:
    """Read a file, each file in a folder, or a module."""
    section = Section(source)
    try:
        modules = _import(source)
    except Exception as error:
        raise BadFunctions(f"{source} cannot be loaded: {type(error).__name__}: {error}") from error
    marked = {
        id(value): value
        for module in modules
        for value in vars(module).values()
        if (inspect.isfunction(value) or inspect.isclass(value)) and _KIND in vars(value)
    }
    for value in marked.values():
        kind = getattr(value, _KIND)
        try:
            overload = _aggregate(value) if kind == "aggregate" else _function(value, kind)
            section.add(kind, overload).description = inspect.getdoc(value) or ""
        except (ValueError, NameError, TypeError) as error:
            raise BadFunctions(f"{source}: {value.__name__}: {error}.") from None
    if not marked:
        raise BadFunctions(f"{source} has nothing marked with @scalar, @aggregate or @table.")
    return section


def _import(source: str) -> list[ModuleType]:
    path = Path(source).expanduser()
    if path.is_dir():
        return [_run_file(file) for file in sorted(path.glob("[!.]*.py"))]
    if path.suffix == ".py" or len(path.parts) > 1:
        return [_run_file(path)]
    return [importlib.import_module(source)]


def _run_file(path: Path) -> ModuleType:
    # A name of our own, so that a file called json.py hides nothing.
    name = f"_kafkalite_sql_functions_{next(_module_numbers)}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is neither a folder nor a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _hint_of(function: Callable[..., Any], name: str) -> Any:
    hints = typing.get_type_hints(function, include_extras=True)
    if name not in hints:
        raise ValueError(f"{'the result' if name == 'return' else name} needs a type hint")
    return hints[name]


class _Parameters:
    def __init__(self, function: Callable[..., Any], skip: int = 0) -> None:
        self._parameters: list[Parameter] = []
        self._hints: list[Hint] = []
        for each in list(inspect.signature(function).parameters.values())[skip:]:
            if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD):
                raise ValueError(f"SQL cannot pass {each.name} by name")
            hint = read_hint(_hint_of(function, each.name))
            repeats = each.kind == each.VAR_POSITIONAL
            is_optional = repeats or each.default is not each.empty
            self._parameters.append(Parameter(each.name, hint.type, is_optional, repeats))
            self._hints.append(hint)

    def signature(self, name: str, result: SqlType, shown: object) -> Signature:
        def show(parameter: Parameter) -> str:
            text = f"{parameter.name} {parameter.type}{'...' * parameter.repeats}"
            return f"[{text}]" if parameter.is_optional else text

        text = f"{name.upper()}({', '.join(map(show, self._parameters))}) -> {shown}"
        return Signature(name.upper(), self._parameters, result, text)

    def convert(self, values: Sequence[Any]) -> list[Any] | None:
        """None if there is a NULL for a parameter whose hint does not allow None."""
        converted = []
        for position, value in enumerate(values):
            hint = self._hints[min(position, len(self._hints) - 1)]
            if value is None and not hint.takes_null:
                return None
            converted.append(hint.to_python(value))
        return converted


def _named_errors(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise ValueError(f"{name.upper()} raised {type(error).__name__}: {error}") from error

    return call


def _function(function: Callable[..., Any], kind: str) -> Overload:
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise ValueError(f"@{kind} needs a plain function")
    parameters, returns = _Parameters(function), _hint_of(function, "return")
    if kind == "scalar":
        result = read_hint(returns)
        signature = parameters.signature(function.__name__, result.type, result.type)
    else:
        origin = typing.get_origin(returns)
        if not isinstance(origin, type) or not issubclass(origin, Iterable) or origin is dict:
            raise ValueError("a table function must return Iterator[...] or list[...]")
        result = read_hint(typing.get_args(returns)[0])
        rows = ArrayType(result.type)
        signature = parameters.signature(function.__name__, rows, f"rows {result.type}")

    def call(*values: Any) -> Any:
        if (arguments := parameters.convert(values)) is None:
            return None
        if kind == "scalar":
            return result.to_sql(function(*arguments))
        rows = [*map(result.to_sql, itertools.islice(function(*arguments), MAX_ITEMS + 1))]
        check_items(len(rows))
        return rows

    return Overload(signature, _named_errors(function.__name__, call), nulls=True, fails=True)


def _aggregate(kind: Any) -> Overload:
    """The instance is made afresh from the stored state for each step, so it may change itself."""
    if not dataclasses.is_dataclass(kind) or not isinstance(kind, type):
        raise ValueError("@aggregate needs a dataclass, whose fields are its state")
    methods: dict[str, Any] = dict(inspect.getmembers(kind, inspect.isfunction))
    if missing := {"add", "merge", "result"} - methods.keys():
        raise ValueError(f"it needs a method {min(missing)}")
    state, result = read_hint(kind), read_hint(_hint_of(methods["result"], "return"))
    parameters = _Parameters(methods["add"], skip=1)
    empty = state.to_sql(kind())

    def step(name: str, convert: Callable[[Sequence[Any]], Any]) -> Callable[..., Any]:
        def run(stored: Any, *values: Any) -> Any:
            if (arguments := convert(values)) is None:
                return stored
            methods[name](instance := state.to_python(stored), *arguments)
            return state.to_sql(instance)

        return run

    steps: dict[str, Callable[..., Any]] = {
        "initial": lambda: empty,
        "merge": step("merge", lambda others: [state.to_python(others[0])]),
        "result": lambda stored: result.to_sql(state.to_python(stored).result()),
        **{name: step(name, parameters.convert) for name in ("add", "remove") if name in methods},
    }
    made = SimpleNamespace(**{k: _named_errors(kind.__name__, v) for k, v in steps.items()})
    return Overload(parameters.signature(kind.__name__, result.type, result.type), lambda _: made)
