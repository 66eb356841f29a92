"""A connector's configuration, parsed: its plugins and their settings, and its clients."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from kafkalite.connect._connector import Connector
from kafkalite.connect._context import Context, Position
from kafkalite.connect._errors import ConnectError
from kafkalite.connect._plugins import Plugin
from kafkalite.connect._remote.secrets import is_secret
from kafkalite.connect._settings import Settings, did_you_mean, setting, under
from kafkalite.connect._task import secrets
from kafkalite.connect._task.clients import ROLES, Clients
from kafkalite.connect._task.parsing import CONVERTER_KEYS, Parser, Part, security_of
from kafkalite.connect._task.runtime import Runtime
from kafkalite.connect._task.settings import SinkSettings, SourceSettings, TopicRule
from kafkalite.net.security_settings import JAAS

_TASK_CLASS = "task.class"
_PRINCIPAL_KEYS = ("security.protocol", "sasl.mechanism", JAAS)
_PREFIXES = (
    *(f"{key}." for key in (*CONVERTER_KEYS, "transforms", "predicates")),
    *(f"{role}.override." for role in ROLES),
)
_CREATION = "topic.creation."


class _Condition(Settings):
    predicate: str | None = setting(default=None, doc="Apply it only where this predicate holds.")
    negate: bool = setting(default=False, doc="Apply it only where the predicate does not hold.")


class Step(NamedTuple):
    alias: str
    transform: Part
    predicate: Part | None
    negate: bool


@dataclass(frozen=True)
class Creation:
    rule: TopicRule
    configs: Mapping[str, str]


class Configured:
    """Raises `ConfigError`, unless it is given a `parser` to leave its problems in.

    A `trusted` configuration is the operator's own, and may name any file.
    """

    def __init__(
        self,
        config: Mapping[str, str],
        runtime: Runtime,
        *,
        trusted: bool,
        connector: type[Connector[Any]] | None = None,
        parser: Parser | None = None,
    ) -> None:
        self.config = config
        self.runtime = runtime
        self.name = config.get("name", "")
        self.directories = None if trusted else runtime.directories
        self._parser = parser or Parser()
        name = config.get("connector.class", "")
        self.found = (
            Plugin.of(connector, name)
            if connector
            else self._parser.plugin("connector.class", name, "source", "sink")
        )
        if self.found:
            self._parse(self.found)
        if not parser:
            self._parser.raise_errors()

    def _parse(self, plugin: Plugin) -> None:
        config, parser = self.config, self._parser
        self.plugin, self.kind = plugin, plugin.kind
        common = SourceSettings if plugin.kind == "source" else SinkSettings
        prefixes = (*_PREFIXES, _CREATION) if plugin.kind == "source" else _PREFIXES
        given = {key: text for key, text in config.items() if common.knows(key)}
        self.common: Any = parser.settings(common, given, group="Common")
        self.converters = {key: self._converter(key) for key in CONVERTER_KEYS}
        self.steps = self._steps()
        self.clients = self._clients()
        self.creations = self._creations() if plugin.kind == "source" else []
        own = plugin.settings_class()
        rest = {
            key: text
            for key, text in config.items()
            if own.knows(key) or not (key in given or key.startswith(prefixes))
        }
        others = [definition.key for definition in common.definitions()]
        self.settings = parser.settings(own, rest, group="Connector", also_known=others)
        if self.common and self.runtime.config_topic:
            self._keep_off_the_workers_state()

    def _keep_off_the_workers_state(self) -> None:
        runtime, parser = self.runtime, self._parser
        for key in "topic", "errors.deadletterqueue.topic.name", "offsets.storage.topic":
            topic = self.config.get(key, "").strip()
            is_usual = (key, topic) == (
                "offsets.storage.topic",
                runtime.settings.offset_storage_topic,
            )
            if topic in runtime.internal_topics and not is_usual:
                parser.refuse(key, f"The workers keep their state in {topic}. Use another topic.")
        if self.kind != "sink":
            return
        reason = f"No sink gets the records of {runtime.config_topic}, since they hold passwords."
        if runtime.config_topic in self.common.topics:
            parser.refuse("topics", f"{reason} Leave it out.")
        elif self.common.topics_regex and self.common.topics_regex.fullmatch(runtime.config_topic):
            parser.warn("topics.regex", reason)
        if self.group == runtime.settings.group_id:
            key = "consumer.override.group.id"
            message = f"The sink's group would be {self.group}, which is the workers'. Use another."
            parser.refuse(key if key in self.config else "name", message)

    def _converter(self, key: str) -> Any:
        name, options = self.runtime.converter(key)
        if own := self.config.get(key, "").strip():
            name, options = own, {}
        given = under(f"{key}.", self.config)
        if any(one.endswith(".url") and given[one] != options.get(one) for one in given):
            # The worker's login is for its own registry.
            options = {k: v for k, v in options.items() if not (is_secret(k) or "ssl." in k)}
        return self._parser.converter(key, name, options | given)

    def _aliased(self, key: str, prefix: str, *always: str) -> dict[str, dict[str, str]]:
        """The options of each alias that `key` lists."""
        listed = [part.strip() for part in self.config.get(key, "").split(",") if part.strip()]
        found: dict[str, dict[str, str]] = {alias: {} for alias in (*listed, *always)}
        for rest, text in under(prefix, self.config).items():
            if owners := [alias for alias in found if rest.startswith(f"{alias}.")]:
                alias = max(owners, key=len)
                found[alias][rest[len(alias) + 1 :]] = text
            elif prefix + rest != key:
                alias = rest.partition(".")[0]
                message = f"It has no effect, as {key} does not list {alias}."
                self._parser.warn(prefix + rest, message + did_you_mean(alias, found))
        return found

    def _steps(self) -> list[Step]:
        parser, steps = self._parser, []
        predicates = {
            alias: parser.aliased(f"predicates.{alias}.", "predicate", own, f"Predicates: {alias}")
            for alias, own in self._aliased("predicates", "predicates.").items()
        }
        for alias, own in self._aliased("transforms", "transforms.").items():
            prefix, group = f"transforms.{alias}.", f"Transforms: {alias}"
            given = {key: own.pop(key) for key in list(own) if _Condition.knows(key)}
            transform = parser.aliased(prefix, "transformation", own, group)
            if not ((condition := parser.settings(_Condition, given, prefix, group)) and transform):
                continue
            if condition.predicate and condition.predicate not in predicates:
                known = ", ".join(predicates) or "none"
                parser.refuse(f"{prefix}predicate", f"Use an alias from predicates ({known}).")
            elif condition.negate and not condition.predicate:
                parser.refuse(f"{prefix}negate", f"It needs {prefix}predicate.")
            predicate = predicates.get(condition.predicate or "")
            steps.append(Step(alias, transform, predicate, condition.negate))
        return steps

    def _clients(self) -> Clients:
        runtime, parser = self.runtime, self._parser
        settings, security = dict(runtime.clients.settings), dict(runtime.clients.security)
        policy = runtime.settings.override_policy
        for role in ROLES:
            prefix = f"{role}.override."
            if not (overrides := under(prefix, self.config)):
                continue
            for key, text in overrides.items():
                if policy == "None" or (policy == "Principal" and key not in _PRINCIPAL_KEYS):
                    reason = f"The worker's connector.client.config.override.policy is {policy}."
                    parser.refuse(prefix + key, reason)
                elif key.endswith(".location"):
                    try:
                        self.context().allowed_path(text.strip())
                    except ConnectError as error:
                        parser.refuse(prefix + key, str(error))
            if any(problem.key.startswith(prefix) for problem in parser.problems):
                continue
            settings[role] = parser.client(role, runtime.client(role) | overrides, prefix)
            if own := security_of(overrides):
                base = security_of(runtime.properties) | security_of(runtime.properties, f"{role}.")
                base.pop(JAAS, None)  # It must not be sent in a way that the worker did not choose.
                security[role] = parser.security(base | own, prefix)
        return replace(runtime.clients, settings=settings, security=security)

    def _creations(self) -> list[Creation]:
        """In the order in which they are tried. The last covers every topic."""
        groups = self._aliased(f"{_CREATION}groups", _CREATION, "default")
        # Debezium's tutorials repeat this setting of the worker's.
        self._parser.problems = [p for p in self._parser.problems if p.key != f"{_CREATION}enable"]
        if not any(groups.values()):
            return []
        if not self.runtime.settings.topic_creation_enable:
            message = "No topic is created, as the worker's topic.creation.enable is false."
            self._parser.warn(f"{_CREATION}groups", message)
            return []
        default = groups.pop("default")
        counts = {
            key: default[key] for key in ("partitions", "replication.factor") if key in default
        }
        creations = []
        for alias, own in (
            groups | {"default": default | {"include": ".*", "exclude": ""}}
        ).items():
            given = counts | {key: own.pop(key) for key in list(own) if TopicRule.knows(key)}
            if rule := self._parser.settings(TopicRule, given, f"{_CREATION}{alias}."):
                creations.append(Creation(rule, own))
        return creations

    @cached_property
    def scrub(self) -> Callable[[str], str]:
        declared = secrets.declared_keys(self.found.definitions() if self.found else ())
        return secrets.scrubber({**self.runtime.properties, **self.config}, declared)

    def context(self) -> Context:
        return Context(self.name, directories=self.directories)

    def connector(self, context: Context | None = None) -> Any:
        return self.plugin.load()(self.settings, context or self.context())

    @property
    def group(self) -> str:
        """A sink's consumer group."""
        return self.runtime.sink_group(self.name, self.config)

    def task_configs(self) -> list[dict[str, str]]:
        shares = self.connector().split(self.common.tasks_max)
        if len(shares) > self.common.tasks_max and self.common.tasks_max_enforce:
            raise ConnectError(
                f"The connector asked for {len(shares)} tasks, "
                f"but tasks.max is {self.common.tasks_max}."
            )
        # As Java names them: FileStreamSourceTask, but PostgresConnectorTask.
        task_class = (
            re.sub(r"(?<=Source)Connector$|(?<=Sink)Connector$", "", self.plugin.name) + "Task"
        )
        return [{**self.config, **share, _TASK_CLASS: task_class} for share in shares]

    def share(self, task_config: Mapping[str, str]) -> dict[str, str]:
        return {k: v for k, v in task_config.items() if k not in self.config and k != _TASK_CLASS}

    def split_interval(self) -> float | None:
        return self.connector().split_interval()  # type: ignore[no-any-return]

    def check_offset(self, partition: Position, offset: Position | None) -> None:
        self.connector().check_offset(partition, offset)
