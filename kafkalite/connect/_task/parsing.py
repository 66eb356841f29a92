"""Cuts a flat configuration into its parts, and gathers the problems of them all."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from kafkalite.client import Security
from kafkalite.connect._errors import ConfigError, Problem
from kafkalite.connect._plugins import Kind, Plugin, UnknownPlugin, find
from kafkalite.connect._settings import Definition, Settings, under
from kafkalite.connect._task.clients import read_settings
from kafkalite.net.security_settings import BadSetting, is_security_setting

S = TypeVar("S", bound=Settings)

CONVERTER_KEYS = ("key.converter", "value.converter", "header.converter")
# Tutorials give these to every converter, whether it has a use for them or not.
_HABITS = ("schemas.enable", "schema.registry.url")


class Part(NamedTuple):
    """A plugin's class, and its settings."""

    plugin: Plugin
    settings: Any

    def make(self, **arguments: Any) -> Any:
        return self.plugin.load()(self.settings, **arguments)


@dataclass
class Parser:
    problems: list[Problem] = field(default_factory=list)
    definitions: list[tuple[str, Definition]] = field(default_factory=list)  # with their groups

    def raise_errors(self) -> None:
        if errors := [problem for problem in self.problems if not problem.is_warning]:
            raise ConfigError(errors)

    def refuse(self, key: str, message: str) -> None:
        self.problems.append(Problem(key, message))

    def warn(self, key: str, message: str) -> None:
        self.problems.append(Problem(key, message, is_warning=True))

    def settings(
        self,
        cls: type[S],
        config: Mapping[str, str],
        prefix: str = "",
        group: str | None = None,
        also_known: Iterable[str] = (),
    ) -> S | None:
        """`config` has lost its `prefix`. With a `group`, the settings are described too."""
        if group:
            self.definitions += [
                (group, replace(one, key=prefix + one.key)) for one in cls.definitions()
            ]
        try:
            settings = cls.parse(config, also_known)
            found = list(settings.check())
        except ConfigError as error:
            settings, found = None, error.problems
        self.problems += [problem._replace(key=prefix + problem.key) for problem in found]
        return settings

    def plugin(self, key: str, name: str, *kinds: Kind) -> Plugin | None:
        try:
            if not name.strip():
                raise UnknownPlugin("This setting is required. It names an installed plugin.")
            plugin = find(name, *kinds)
            plugin.load()
        except UnknownPlugin as error:
            self.refuse(key, str(error))
            return None
        return plugin

    def converter(self, key: str, name: str, options: Mapping[str, str]) -> Part | None:
        if not (plugin := self.plugin(key, name, "converter")):
            return None
        cls = plugin.settings_class()
        options = {k: text for k, text in options.items() if k not in _HABITS or cls.knows(k)}
        return Part(plugin, self.settings(cls, options, f"{key}."))

    def aliased(self, prefix: str, kind: Kind, options: dict[str, str], group: str) -> Part | None:
        """A transform or a predicate, whose class is its `type`."""
        self.definitions.append((group, Definition(f"{prefix}type", doc=f"The {kind}'s class.")))
        if not (plugin := self.plugin(f"{prefix}type", options.pop("type", ""), kind)):
            return None
        return Part(plugin, self.settings(plugin.settings_class(), options, prefix, group))

    def client(self, role: str, options: Mapping[str, str], prefix: str) -> Any:
        plain = {key: text for key, text in options.items() if not is_security_setting(key)}
        try:
            return read_settings(role, plain)
        except ConfigError as error:
            self.problems += [each._replace(key=prefix + each.key) for each in error.problems]
            return None

    def security(self, values: Mapping[str, str], prefix: str) -> Security | None:
        try:
            return Security.from_properties(values)
        except BadSetting as error:
            self.refuse(prefix + error.name, error.problem)
            return None


def security_of(config: Mapping[str, str], prefix: str = "") -> dict[str, str]:
    return {key: text for key, text in under(prefix, config).items() if is_security_setting(key)}
