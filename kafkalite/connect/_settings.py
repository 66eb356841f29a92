"""Settings as a typed class, which parses Connect's flat map of strings and describes it."""

import dataclasses
import difflib
import math
import re
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, ClassVar, Literal, Self, dataclass_transform

from kafkalite.connect._errors import ConfigError, Problem

MASK = "[hidden]"  # as Kafka prints a password
_REQUIRED: Any = dataclasses.MISSING
_JAVA_TYPES: dict[object, str] = {bool: "BOOLEAN", int: "LONG", float: "DOUBLE", str: "STRING"}


@dataclass(frozen=True)
class Definition:
    """One setting. `annotation` is its type without `| None`."""

    key: str = ""
    attribute: str = ""
    annotation: Any = str
    default: Any = dataclasses.field(default_factory=lambda: _REQUIRED)
    doc: str = ""
    aliases: tuple[str, ...] = ()
    is_secret: bool = False
    at_least: float | None = None
    at_most: float | None = None
    parser: Callable[[str], Any] | None = None

    @property
    def is_required(self) -> bool:
        return self.default is _REQUIRED

    @property
    def is_list(self) -> bool:
        return typing.get_origin(self.annotation) is tuple

    @property
    def java_type(self) -> str:
        if self.is_secret:
            return "PASSWORD"
        if self.annotation is int and self.at_most is not None and self.at_most < 2**31:
            return "INT"
        return "LIST" if self.is_list else _JAVA_TYPES.get(self.annotation, "STRING")

    @property
    def default_text(self) -> str | None:
        if self.is_required or self.default is None:
            return None
        if isinstance(self.default, tuple):
            return ",".join(map(str, self.default))
        return str(self.default).lower() if isinstance(self.default, bool) else str(self.default)

    @property
    def choices(self) -> tuple[str, ...]:
        kind = self._item_type
        return typing.get_args(kind) if typing.get_origin(kind) is Literal else ()

    @property
    def _item_type(self) -> Any:
        return typing.get_args(self.annotation)[0] if self.is_list else self.annotation

    def read(self, text: str) -> Any:
        """Raises `ValueError`, with what is allowed."""
        if self.parser:
            return self.parser(text)
        if self.is_list:
            return tuple(self._read_one(item.strip()) for item in text.split(",") if item.strip())
        return self._read_one(text)

    def _read_one(self, text: str) -> Any:
        kind, shown = self._item_type, MASK if self.is_secret else repr(text[:100])
        if kind is str:
            return text
        if kind in (int, float):
            return self._read_number(kind, text, shown)
        allowed = {"true": True, "false": False} if kind is bool else {c: c for c in self.choices}
        for spelling, value in allowed.items():
            if spelling.lower() == text.lower():
                return value
        raise ValueError(f"{shown} is not allowed. Use one of: {', '.join(allowed)}.")

    def _read_number(self, kind: type, text: str, shown: str) -> Any:
        low = -(2**63) if self.at_least is None else self.at_least
        high = 2**63 - 1 if self.at_most is None else self.at_most
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if low <= number <= high:
            return number
        bounds = [f"at least {low}"] * (self.at_least is not None)
        bounds += [f"at most {high}"] * (self.at_most is not None)
        wanted = "a whole number" if kind is int else "a number"
        limits = f" that is {' and '.join(bounds)}" if bounds else ""
        raise ValueError(f"{shown} is not allowed. Use {wanted}{limits}.")


def setting(
    *,
    default: Any = _REQUIRED,
    doc: str = "",
    key: str = "",
    aliases: Iterable[str] = (),
    secret: bool = False,
    at_least: float | None = None,
    at_most: float | None = None,
    parse: Callable[[str], Any] | None = None,
) -> Any:
    """Say more of a field than its type and default. `parse` raises `ValueError` for bad text."""
    definition = Definition(
        key,
        doc=doc,
        aliases=tuple(aliases),
        is_secret=secret,
        at_least=at_least,
        at_most=at_most,
        parser=parse,
    )
    return dataclasses.field(default=default, repr=not secret, metadata={Definition: definition})


@dataclass_transform(kw_only_default=True, field_specifiers=(setting,))
class Settings:
    """Each field is a setting, whose key is its name with dots: `batch_size` is `batch.size`.

    A field is a `str`, `int`, `float`, `bool`, `Literal`, or a `tuple` of one of those, perhaps
    `| None`. A `dict[str, str]` gathers every key under its prefix. Any other needs `parse`.
    """

    ignored: ClassVar[Collection[str]] = ()  # keys, perhaps with `*`, that change nothing here
    refused: ClassVar[Mapping[str, str]] = {}  # keys, perhaps with `*`, and why not

    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True)(cls)

    def check(self) -> Iterable[Problem]:
        """Rules that span several settings. It does no I/O."""
        return ()

    @classmethod
    def definitions(cls) -> tuple[Definition, ...]:
        return _definitions(cls)  # type: ignore[arg-type]

    @classmethod
    def knows(cls, key: str) -> bool:
        return any(_covers(definition, key) for definition in cls.definitions())

    @classmethod
    def parse(cls, config: Mapping[str, str], also_known: Iterable[str] = ()) -> Self:
        """Raises `ConfigError`, with every problem. `also_known` are suggested for a typo too."""
        known = [*(definition.key for definition in cls.definitions()), *also_known]
        problems = [
            problem
            for key in config
            if not cls.knows(key) and (problem := cls._stranger(key, config[key], known))
        ]
        values = {}
        for definition in cls.definitions():
            try:
                values[definition.attribute] = _value(definition, config)
            except (ValueError, re.error) as error:
                problems.append(Problem(definition.key, str(error)))
        if not problems:
            settings = cls(**values)
            problems = [problem for problem in settings.check() if not problem.is_warning]
        if problems:
            raise ConfigError(problems)
        return settings

    @classmethod
    def _stranger(cls, key: str, text: str, known: list[str]) -> Problem | None:
        if any(fnmatchcase(key, pattern) for pattern in cls.ignored):
            return None
        for pattern, reason in cls.refused.items():
            if fnmatchcase(key, pattern):
                return Problem(key, reason) if text.strip() else None
        return Problem(key, f"There is no such setting.{did_you_mean(key, known)}")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to add to a message, or nothing."""
    spellings = {spelling.lower(): spelling for spelling in known}
    nearest = difflib.get_close_matches(name[:200].lower(), spellings, n=1, cutoff=0.7)
    return f" Did you mean {spellings[nearest[0]]}?" if nearest else ""


def under(prefix: str, config: Mapping[str, str]) -> dict[str, str]:
    return {key[len(prefix) :]: text for key, text in config.items() if key.startswith(prefix)}


def _is_prefix(definition: Definition) -> bool:
    return typing.get_origin(definition.annotation) is dict and not definition.parser


def _covers(definition: Definition, key: str) -> bool:
    if _is_prefix(definition):
        return key.startswith(f"{definition.key}.")
    return key == definition.key or key in definition.aliases


def _value(definition: Definition, config: Mapping[str, str]) -> Any:
    if _is_prefix(definition):
        return under(f"{definition.key}.", config)
    given = {key: config[key] for key in (definition.key, *definition.aliases) if key in config}
    if len(set(given.values())) > 1:
        raise ValueError(f"{' and '.join(given)} are the same setting. Give only one.")
    text = next(iter(given.values()), "")
    if text.strip():
        return definition.read(text if definition.is_secret else text.strip())
    if definition.is_required:
        choices = f" Use one of: {', '.join(definition.choices)}." if definition.choices else ""
        raise ValueError(f"This setting is required. {definition.doc}".rstrip() + choices)
    may_be_empty = definition.is_list or definition.annotation is str
    if given and may_be_empty and definition.default is not None and not definition.parser:
        return definition.read(text)
    return definition.default


@cache
def _definitions(cls: Any) -> tuple[Definition, ...]:
    hints, found = typing.get_type_hints(cls), []
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        annotation = hints[field.name]
        if typing.get_origin(annotation) in (typing.Union, types.UnionType):
            annotation = next(a for a in typing.get_args(annotation) if a is not types.NoneType)
        given = field.metadata.get(Definition, Definition())
        definition = dataclasses.replace(
            given,
            key=given.key or field.name.replace("_", "."),
            attribute=field.name,
            annotation=annotation,
            default=field.default,
        )
        if _is_prefix(definition):
            definition = dataclasses.replace(definition, default=None)
        elif not (definition.parser or definition.choices or definition._item_type in _JAVA_TYPES):
            raise TypeError(f"{cls.__name__}.{field.name} needs parse=, for its type {annotation}")
        found.append(definition)
    return tuple(found)
