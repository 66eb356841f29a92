"""The topics that a consumer wants: a list of names, or whatever matches a pattern."""

import re
from collections.abc import Iterable

from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import topic_refusal
from kafkalite.client._log import logger
from kafkalite.client._options import names
from kafkalite.protocol.errors import ErrorCode


class Subscription:
    def __init__(self, cluster: Cluster, topics: str | Iterable[str] | re.Pattern[str]) -> None:
        self._cluster = cluster
        self._wanted = topics if isinstance(topics, re.Pattern) else sorted(names(topics))
        if isinstance(topics, re.Pattern) and not isinstance(topics.pattern, str):
            raise TypeError("a pattern must be compiled from a str")
        if not self._wanted:
            raise ValueError("subscribe to at least one topic")

    @property
    def topics(self) -> list[str]:
        if isinstance(self._wanted, list):
            return self._wanted
        return sorted(
            name
            for name, topic in self._cluster.topics.items()
            if not topic.is_internal and self._wanted.fullmatch(name)
        )

    def asks_for(self, topic: str) -> bool:
        return isinstance(self._wanted, list) and topic in self._wanted

    async def start(self, *, create: bool) -> None:
        """Have the cluster follow the topics, which need not exist yet."""
        if isinstance(self._wanted, list):
            await self._cluster.retry(self._look_up, create)
            self._cluster.track(self._wanted)
        else:
            self._cluster.tracks_all_topics = True
            await self._cluster.retry(self._cluster.refresh)
            if not self.topics:
                logger.warning("No topic matches %r. Waiting for one.", self._wanted.pattern)

    async def _look_up(self, create: bool) -> None:
        for name, code in (await self._cluster.look_up(self.topics, create=create)).items():
            if code and code != ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
                raise topic_refusal(code, "subscribe to", name)

    def look_for_missing(self) -> None:
        """A topic that is awaited by name should not go unnoticed until the routine refresh."""
        if any(name not in self._cluster.topics for name in self.topics):
            self._cluster.refresh_soon()
