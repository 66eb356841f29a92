"""A worker's config providers, and the limits that its settings put on them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kafkalite.connect._errors import ConfigError, Problem
from kafkalite.connect._settings import under
from kafkalite.net.security_settings import split
from kafkalite.system import config_providers
from kafkalite.system.config_providers import CLASSES, VARIABLE
from kafkalite.system.properties import PropertiesError

PREFIX = "config.providers"
ALLOWED_ADDRESSES = f"{PREFIX}.allowed.addresses"


class _Provider(NamedTuple):
    look_up: config_providers.LookUp
    limit_key: str
    limit: str

    def allows(self, path: str, key: str) -> bool:
        if self.look_up is config_providers.from_environment:
            return bool(re.fullmatch(self.limit, key))
        is_directory = self.look_up is config_providers.from_directory
        file = Path(path, key if is_directory else "").resolve()
        return any(file.is_relative_to(Path(allowed).resolve()) for allowed in split(self.limit))


class Providers:
    def __init__(self, properties: Mapping[str, str]) -> None:
        """Raises `ConfigError`."""
        self.allowed_addresses = split(properties.get(ALLOWED_ADDRESSES, ""))
        names = split(properties.get(PREFIX, ""))
        self._providers = {name: _provider(f"{PREFIX}.{name}.", properties) for name in names}

    def variables(self, text: str) -> list[re.Match[str]]:
        """Any other `${...}` is plain text, as it is to Kafka."""
        return [found for found in VARIABLE.finditer(text) if found[1] in self._providers]

    def missing_limit(self, variable: re.Match[str]) -> str | None:
        """The setting without which the variable's provider could read anything."""
        provider = self._providers[variable[1]]
        return None if provider.limit else provider.limit_key

    def values(self, config: Mapping[str, str], *, is_limited: bool = True) -> dict[str, str]:
        """Of each variable in a config. It reads files, and raises `ConfigError`."""
        values, problems = {}, []
        for key, text in config.items():
            for variable in self.variables(text):
                try:
                    values[variable[0]] = self._look_up(variable, is_limited)
                except ValueError as error:
                    problems.append(Problem(key, f"{variable[0]} cannot be used. {error}"))
        if problems:
            raise ConfigError(problems)
        return values

    def _look_up(self, variable: re.Match[str], is_limited: bool) -> str:
        provider, path, key = self._providers[variable[1]], variable[2] or "", variable[3]
        if is_limited and provider.limit and not provider.allows(path, key):
            raise ValueError(f"The worker's {provider.limit_key} allows only {provider.limit}")
        try:
            value = provider.look_up(path, key)
        except (OSError, PropertiesError):  # The error could quote the file.
            raise ValueError("Its file is missing, may not be read, or is malformed.") from None
        if value is None:
            raise ValueError("It is not set.")
        return value


def _provider(prefix: str, properties: Mapping[str, str]) -> _Provider:
    given = under(prefix, properties)
    if not (look_up := CLASSES.get(given.pop("class", "").strip().rpartition(".")[2])):
        raise ConfigError([Problem(f"{prefix}class", f"Use one of: {', '.join(CLASSES)}.")])
    is_environment = look_up is config_providers.from_environment
    key = "param.allowlist.pattern" if is_environment else "param.allowed.paths"
    limit = given.pop(key, "").strip()
    for other in given:
        raise ConfigError([Problem(prefix + other, f"This provider has only {key}.")])
    try:
        re.compile(limit if is_environment else "")
    except re.error as error:
        raise ConfigError(
            [Problem(prefix + key, f"It is no regular expression: {error}")]
        ) from None
    return _Provider(look_up, prefix + key, limit)


def fill_in(config: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """Only the variables in `values`, so that a table's name, say, cannot bring in another."""
    return {
        key: VARIABLE.sub(lambda found: values.get(found[0], found[0]), text)
        for key, text in config.items()
    }


def put_back(config: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """The reverse of `fill_in`, for what is to be stored."""
    variables = {value: variable for variable, value in values.items() if value}
    if not variables:
        return dict(config)
    pattern = re.compile("|".join(map(re.escape, sorted(variables, key=len, reverse=True))))
    return {key: pattern.sub(lambda found: variables[found[0]], t) for key, t in config.items()}
