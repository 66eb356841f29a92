"""The transforms that choose a record's topic or drop it, and the predicates."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from kafkalite.connect._data.logical import timestamp_from_ms
from kafkalite.connect._data.plugins import Predicate, R, Transform
from kafkalite.connect._data.records import Record
from kafkalite.connect._data.schema import DataError
from kafkalite.connect._errors import Problem
from kafkalite.connect._settings import Settings, setting
from kafkalite.system.java.regexes import java_regex, replacement_of
from kafkalite.system.java.simple_dates import SimpleDateFormat

_CACHED_TOPICS = 10_000
_MAX_SECONDS = 1.0  # to match one topic's name


def _regex(text: str) -> str:
    java_regex(text)
    return text


def _full_match(expression: str, topic: str) -> Any:
    try:
        return java_regex(expression).fullmatch(topic, timeout=_MAX_SECONDS)
    except TimeoutError:
        raise DataError(f"matching {expression!r} against {topic!r} takes too long") from None


class RegexSettings(Settings):
    regex: str = setting(parse=_regex, doc="What the whole of a topic's name must match.")
    replacement: str = setting(doc="The new name, in which $1 or ${name} is a group.")

    def check(self) -> Iterable[Problem]:
        try:
            replacement_of(java_regex(self.regex), self.replacement)
        except ValueError as error:
            yield Problem("replacement", str(error))


class RegexRouter(Transform):
    """Renames topics by a regular expression."""

    settings: RegexSettings

    def __init__(self, settings: RegexSettings) -> None:
        super().__init__(settings)
        self._rename = lru_cache(_CACHED_TOPICS)(self._renamed)

    def _renamed(self, topic: str) -> str:
        if not _full_match(self.settings.regex, topic):
            return topic
        # Java then replaces the first match, which may be shorter than the whole.
        compiled = java_regex(self.settings.regex)
        pieces = replacement_of(compiled, self.settings.replacement)
        return compiled.sub(
            lambda match: "".join(text if at is None else match[at] or "" for text, at in pieces),
            topic,
            count=1,
        )

    def apply(self, record: R) -> R:
        return record.replace(topic=self._rename(record.topic))


class TimestampSettings(Settings):
    topic_format: str = setting(default="${topic}-${timestamp}", doc="The topic's new name.")
    timestamp_format: SimpleDateFormat = setting(
        default=SimpleDateFormat("yyyyMMdd"),
        parse=SimpleDateFormat,
        doc="A SimpleDateFormat pattern for ${timestamp}, in UTC.",
    )


class TimestampRouter(Transform):
    """Puts the record's time into its topic's name."""

    settings: TimestampSettings

    def apply(self, record: R) -> R:
        if record.timestamp is None:
            raise DataError("TimestampRouter needs a timestamp, and this record has none")
        time = self.settings.timestamp_format.format(timestamp_from_ms(record.timestamp))
        topic = self.settings.topic_format.replace("${topic}", record.topic)
        return record.replace(topic=topic.replace("${timestamp}", time))


class Filter(Transform):
    """Drops every record that its predicate chooses."""

    def apply(self, record: R) -> None:
        return None


class TopicSettings(Settings):
    pattern: str = setting(parse=_regex, doc="What the whole of a topic's name must match.")


class TopicNameMatches(Predicate):
    """Chooses records by their topic."""

    settings: TopicSettings

    def __init__(self, settings: TopicSettings) -> None:
        super().__init__(settings)
        self._match = lru_cache(_CACHED_TOPICS)(lambda topic: _full_match(settings.pattern, topic))

    def test(self, record: Record) -> bool:
        return self._match(record.topic) is not None


class HeaderSettings(Settings):
    name: str = setting(doc="The header's name.")


class HasHeaderKey(Predicate):
    """Chooses records that have a header."""

    settings: HeaderSettings

    def test(self, record: Record) -> bool:
        return any(header.name == self.settings.name for header in record.headers)


class RecordIsTombstone(Predicate):
    """Chooses records whose value is null."""

    def test(self, record: Record) -> bool:
        return record.value is None
