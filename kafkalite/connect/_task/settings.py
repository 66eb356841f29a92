"""The settings that the runtime itself reads, of a worker and of every connector."""

import re
from collections.abc import Iterator
from typing import Literal

from kafkalite.connect._context import DIRECTORIES_KEY
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import Settings, setting

MAX_TASKS = 1000
_JSON = "org.apache.kafka.connect.json.JsonConverter"
_HEADERS = "org.apache.kafka.connect.storage.SimpleHeaderConverter"
_DEAD_LETTERS = "errors.deadletterqueue.topic.name"


def topic_name(text: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", text) or text in (".", ".."):
        raise ValueError(
            f"{text[:300]!r} is not a topic's name. "
            "Use up to 249 ASCII letters, digits, '.', '_' and '-'."
        )
    return text


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"{text[:100]!r} is not a regular expression: {error}.") from None


class WorkerSettings(Settings):
    group_id: str = "connect-cluster"
    key_converter: str = _JSON
    value_converter: str = _JSON
    header_converter: str = _HEADERS
    exactly_once_source_support: Literal["disabled", "preparing", "enabled"] = "disabled"
    offset_storage_topic: str = setting(default="connect-offsets", parse=topic_name)
    offset_storage_partitions: int = setting(default=25, at_least=-1)
    offset_storage_file_filename: str | None = None
    offset_flush_interval_ms: int = setting(default=1000, at_least=0)
    topic_creation_enable: bool = True
    override_policy: Literal["All", "None", "Principal"] = setting(
        default="All", key="connector.client.config.override.policy"
    )
    directories: tuple[str, ...] = setting(default=(), key=DIRECTORIES_KEY)

    def check(self) -> Iterator[Problem]:
        if self.offset_storage_file_filename and self.exactly_once_source_support == "enabled":
            yield Problem(
                "exactly.once.source.support",
                "Offsets in a file cannot be part of a transaction. Use distributed mode.",
            )


class CommonSettings(Settings):
    name: str = setting(doc="The connector's name, which no other in the cluster may have.")
    connector_class: str = setting(doc="The name of an installed connector.")
    tasks_max: int = setting(
        default=1, at_least=1, at_most=MAX_TASKS, doc="The most tasks to share the work."
    )
    tasks_max_enforce: bool = setting(default=True, doc="Fail a connector that asks for more.")
    key_converter: str | None = setting(default=None, doc="In place of the worker's.")
    value_converter: str | None = setting(default=None, doc="In place of the worker's.")
    header_converter: str | None = setting(default=None, doc="In place of the worker's.")
    config_action_reload: Literal["none", "restart"] = setting(
        default="restart", doc="What to do when a config provider's value expires."
    )
    transforms: tuple[str, ...] = setting(default=(), doc="Aliases of transforms, in order.")
    predicates: tuple[str, ...] = setting(default=(), doc="Aliases of predicates.")
    errors_retry_timeout: int = setting(
        default=0, at_least=-1, doc="Milliseconds for which an outage is retried. -1 is for ever."
    )
    errors_retry_delay_max_ms: int = setting(
        default=60000, at_least=0, doc="The longest pause between two tries."
    )
    errors_tolerance: Literal["none", "all"] = setting(
        default="none", doc="Whether a bad record fails the task, or is passed over."
    )
    errors_log_enable: bool = setting(default=False, doc="Log every bad record's place and cause.")
    errors_log_include_messages: bool = setting(default=False, doc="Log its key and value too.")

    def check(self) -> Iterator[Problem]:
        for key, aliases in ("transforms", self.transforms), ("predicates", self.predicates):
            if len(set(aliases)) < len(aliases):
                yield Problem(key, "An alias is listed twice. Give each use its own.")


class SourceSettings(CommonSettings):
    topic_creation_groups: tuple[str, ...] = setting(
        default=(), doc="Aliases of rules for the topics that the connector creates."
    )
    exactly_once_support: Literal["requested", "required"] = setting(
        default="requested", doc="With required, refuse to run at least once."
    )
    transaction_boundary: Literal["poll", "interval", "connector"] = setting(
        default="poll", doc="What ends a transaction, under exactly once."
    )
    transaction_boundary_interval_ms: int | None = setting(
        default=None, at_least=0, at_most=600_000, doc="By default, offset.flush.interval.ms."
    )
    offsets_storage_topic: str | None = setting(
        default=None, parse=topic_name, doc="A topic for this connector's offsets."
    )


class SinkSettings(CommonSettings):
    topics: tuple[str, ...] = setting(default=(), doc="The topics to read, with commas between.")
    topics_regex: re.Pattern[str] | None = setting(
        default=None, parse=pattern, doc="Read every topic whose whole name matches."
    )
    dead_letters: str | None = setting(
        default=None, key=_DEAD_LETTERS, parse=topic_name, doc="The topic for bad records."
    )
    errors_deadletterqueue_topic_replication_factor: int | None = setting(
        default=None, at_least=-1, at_most=32767, doc="By default 3, or all brokers if fewer."
    )
    errors_deadletterqueue_context_headers_enable: bool = setting(
        default=False, doc="Give each dead letter headers with its origin and cause."
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if bool(self.topics) == bool(self.topics_regex):
            yield Problem("topics", "Give either topics or topics.regex.")
        for name in self.topics:
            try:
                topic_name(name)
            except ValueError as error:
                yield Problem("topics", str(error))
        if not (topic := self.dead_letters):
            return
        if topic in self.topics or (self.topics_regex and self.topics_regex.fullmatch(topic)):
            yield Problem(_DEAD_LETTERS, f"The connector reads {topic}. Choose another topic.")
        if self.errors_tolerance == "none":
            message = "Nothing is written there unless errors.tolerance is all."
            yield Problem(_DEAD_LETTERS, message, is_warning=True)


def _patterns(text: str) -> tuple[re.Pattern[str], ...]:
    return tuple(pattern(part.strip()) for part in text.split(",") if part.strip())


class TopicRule(Settings):
    """Under `topic.creation.ALIAS.`. Its other keys are the new topic's own settings."""

    include: tuple[re.Pattern[str], ...] = setting(default=(), parse=_patterns)
    exclude: tuple[re.Pattern[str], ...] = setting(default=(), parse=_patterns)
    partitions: int | None = setting(default=None, at_least=-1, at_most=2**31 - 1)
    replication_factor: int | None = setting(default=None, at_least=-1, at_most=32767)

    def check(self) -> Iterator[Problem]:
        counts = {"partitions": self.partitions, "replication.factor": self.replication_factor}
        for key, count in counts.items():
            if count == 0:
                yield Problem(key, "Use at least 1, or -1 for the broker's default.")

    def covers(self, topic: str) -> bool:
        is_included = any(one.fullmatch(topic) for one in self.include)
        return is_included and not any(one.fullmatch(topic) for one in self.exclude)
