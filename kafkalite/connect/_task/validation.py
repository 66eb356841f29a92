"""Everything that is wrong with a configuration, found when it is submitted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kafkalite.connect._connector import Connector
from kafkalite.connect._errors import ConfigError, Problem
from kafkalite.connect._plugins import Plugin
from kafkalite.connect._settings import Definition
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.failures import cause_of
from kafkalite.connect._task.parsing import Parser
from kafkalite.connect._task.runtime import Runtime


@dataclass(frozen=True)
class Validation:
    plugin: Plugin | None  # None if `connector.class` names none
    definitions: list[tuple[str, Definition]]  # with their groups
    problems: list[Problem]


def validate(
    config: Mapping[str, str],
    runtime: Runtime,
    *,
    trusted: bool,
    live: bool = True,
    connector: type[Connector[Any]] | None = None,
) -> Validation:
    """With `live`, a configuration that reads well is tried against the other system."""
    parser = Parser()
    configured = Configured(config, runtime, trusted=trusted, connector=connector, parser=parser)
    problems = parser.problems
    if all(problem.is_warning for problem in problems):
        try:
            problems += _check_delivery(configured)
            if live:
                problems += configured.connector().check()
        except ConfigError as error:
            problems += error.problems
        except Exception as error:
            problems.append(Problem("connector.class", cause_of(error)))
    problems = [one._replace(message=configured.scrub(one.message)) for one in problems]
    return Validation(configured.found, parser.definitions, list(dict.fromkeys(problems)))


def as_text(config: Mapping[str, object]) -> dict[str, str]:
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in config.items()}


def accept(
    config: Mapping[str, object], runtime: Runtime, connector: type[Connector[Any]] | None
) -> tuple[Configured, list[Problem]]:
    """A caller's own configuration, which needs no name, and its warnings. Raises `ConfigError`."""
    defaults = {"name": "test"} | ({"connector.class": connector.__name__} if connector else {})
    text = defaults | as_text(config)
    problems = validate(text, runtime, trusted=True, connector=connector).problems
    if errors := [problem for problem in problems if not problem.is_warning]:
        raise ConfigError(errors)
    return Configured(text, runtime, trusted=True, connector=connector), problems


def _check_delivery(configured: Configured) -> Iterator[Problem]:
    if configured.kind != "source":
        return
    is_enabled = configured.runtime.is_exactly_once
    if configured.common.exactly_once_support == "required":
        key = "exactly.once.support"
        if not is_enabled:
            yield Problem(key, "The worker's exactly.once.source.support is not enabled.")
        elif not configured.connector().can_resume():
            yield Problem(key, "With these settings the connector cannot resume exactly.")
    if configured.common.transaction_boundary != "poll" and not is_enabled:
        message = "It has no effect, as the worker's exactly.once.source.support is not enabled."
        yield Problem("transaction.boundary", message, is_warning=True)
