"""Sources that name their topics by a pattern.

Such a source has a name in place of a topic, and reaches state only through a repartition topic.
So a new topic changes which partitions its tasks read, and nothing that is stored.
"""

import re
from collections.abc import Iterable, Mapping

from kafkalite.streams._errors import StreamsError
from kafkalite.streams._graph import Step, is_internal


def name_for(pattern: re.Pattern[str]) -> str:
    words = re.findall(r"[A-Za-z0-9]+", re.sub(r"\\.|\[.*?\]|\{.*?\}", " ", pattern.pattern))
    return "-".join([*words[:4], "pattern"])


def matching(app_id: str, patterns: Iterable[re.Pattern[str]], topics: Iterable[str]) -> set[str]:
    found = {topic for pattern in patterns for topic in topics if pattern.fullmatch(topic)}
    return {topic for topic in found if not is_internal(app_id, topic)}


def match_topics(
    app_id: str,
    steps: list[Step],
    counts: Mapping[str, int],
    sinks: Iterable[str],
    widths: Mapping[str, int],
) -> None:
    """`widths` has the partitions that each pattern counted as when the application first ran."""
    sources = [step for step in steps if step.kind == "source"]
    readers = {s.topic: s.topic for s in sources if not (s.pattern or s.is_global)}
    for step in sources:
        if not (pattern := step.pattern):
            continue
        if any(other.topic == step.topic and other.pattern != pattern for other in sources):
            raise StreamsError(f"two sources are called {step.topic}; give the pattern a name")
        if written := sorted(filter(pattern.fullmatch, sinks)):
            raise StreamsError(
                f"the pattern {pattern.pattern} matches {written[0]}, which this application "
                "writes; narrow the pattern, or rename that topic"
            )
        step.matched = tuple(sorted(matching(app_id, [pattern], counts)))
        for topic in step.matched:
            if readers.setdefault(topic, step.topic) != step.topic:
                raise StreamsError(
                    f"the pattern {pattern.pattern} matches {topic}, which the source "
                    f"{readers[topic]} reads too; narrow the pattern"
                )
        most = max((counts[topic] for topic in step.matched), default=1)
        step.partitions = widths.get(step.topic, most)
