"""The topics that a source writes to: `topic.creation.*`, and how large a record each takes."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

from kafkalite.client import BrokerError, TopicPartition
from kafkalite.client.blocking import Admin, Consumer
from kafkalite.connect._task.clients import ensure_topic
from kafkalite.connect._task.configured import Configured


class Topics:
    def __init__(self, configured: Configured, client_id: str, stack: ExitStack) -> None:
        self._clients = configured.clients
        self._creations = configured.creations
        self._client_id = client_id
        self._stack = stack
        self._known: set[str] = set()
        self._limits: dict[str, float] = {}

    @cached_property
    def _admin(self) -> Admin:
        return self._stack.enter_context(self._clients.admin(self._client_id))

    def ensure(self, topic: str) -> None:
        """With no rules, it is left to the broker's `auto.create.topics.enable`."""
        if self._creations and topic not in self._known:
            creation = next(one for one in self._creations if one.rule.covers(topic))
            counts = creation.rule.partitions, creation.rule.replication_factor or -1
            ensure_topic(self._admin, topic, *counts, creation.configs)
            self._known.add(topic)

    def size_limit(self, topic: str) -> float:
        if topic not in self._limits:
            self._limits[topic] = self._ask_limit(topic)
        return self._limits[topic]

    def _ask_limit(self, topic: str) -> float:
        if self._clients.settings["producer"].arguments.get("compression", "none") != "none":
            return math.inf  # The limit is on what compression leaves.
        arguments = self._clients.arguments("producer", self._client_id)
        try:
            with Consumer[bytes, bytes](**arguments, auto_create_topics=True) as consumer:
                consumer.partitions(topic)
            configs = self._admin.describe_configs("topic", topic)[topic]
        except BrokerError:  # If it is more than a lack of rights, the producer will say so.
            return math.inf
        return int(configs["max.message.bytes"].value or 0) or math.inf


def settled_ends(
    admin: Admin, topic: str, wait: Callable[[float], object]
) -> dict[TopicPartition, int]:
    """Its present end offsets, once every transaction that began before them has ended."""
    try:
        [described] = admin.describe_topics(topic)
    except BrokerError as error:
        if error.code != "UNKNOWN_TOPIC_OR_PARTITION":
            raise
        return {}
    ends = admin.list_offsets(TopicPartition(topic, one.partition) for one in described.partitions)
    while any(ends[p] > end for p, end in admin.list_offsets(ends, read_committed=True).items()):
        wait(0.02)
    return ends
