"""Which requests a fault's rule strikes, and how much of each it refuses."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from kafkalite.broker import refusals
from kafkalite.broker.api.context import Context, Handle
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.refusals import topic_name
from kafkalite.testing._faults import Rule


class Shape:
    """An API whose requests are refused as a whole."""

    selects_by: tuple[Literal["topic", "partition"], ...] = ()

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return True

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        """What the rule covers is not carried out. The rest of the request is."""
        api = HANDLERS[rule.api_key].api
        return await refusals.refuse_all(api, rule.error_code, context, request)


@dataclass
class _PerPartition(Shape):
    parts: refusals.PerPartition

    selects_by = ("topic", "partition")

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return any(rule.covers(*key) for key in self.parts.keys(context, request))

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        return await self.parts.refuse(_verdict(rule), handle, context, request)


class _AddPartitions(Shape):
    selects_by = ("topic", "partition")

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        return any(rule.covers(t.name, index) for t in request.topics for index in t.partitions)

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        return refusals.refuse_additions(request, _verdict(rule))


@dataclass
class _PerTopic(Shape):
    parts: refusals.PerItem

    selects_by = ("topic",)

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        topics = self.parts.items_of(context, request)
        return any(rule.covers(topic_name(context, topic)) for topic in topics)

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        def verdict(topic: Any) -> int:
            return rule.error_code if rule.covers(topic_name(context, topic)) else 0

        return await self.parts.refuse(verdict, handle, context, request)


class _Metadata(Shape):
    """It is answered as usual, and the answers are overwritten."""

    selects_by = ("topic",)

    def matches(self, rule: Rule, context: Context, request: Any) -> bool:
        if request.topics is None or (context.version == 0 and not request.topics):
            return any(map(rule.covers, context.services.cache.topics))
        return any(rule.covers(topic_name(context, topic)) for topic in request.topics)

    async def refuse(self, rule: Rule, handle: Handle, context: Context, request: Any) -> Any:
        response = await handle(context, request)
        for topic in response.topics:
            if rule.covers(topic.name):
                topic.error_code, topic.partitions = rule.error_code, []
        return response


def _verdict(rule: Rule) -> refusals.PartitionVerdict:
    return lambda topic, index: rule.error_code if rule.covers(topic, index) else 0


@cache
def shape_of(api_key: int) -> Shape:
    match name := HANDLERS[api_key].api.name:
        case "Metadata":
            return _Metadata()
        case "AddPartitionsToTxn":
            return _AddPartitions()
        case "CreateTopics" | "CreatePartitions" | "DeleteTopics":
            return _PerTopic(refusals.PER_ITEM[name])
    return _PerPartition(parts) if (parts := refusals.PER_PARTITION.get(name)) else Shape()
