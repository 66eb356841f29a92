"""A sink that chooses each record's topic."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from kafkalite.streams._errors import Fallback
from kafkalite.streams._graph import Step, is_internal, require_name
from kafkalite.streams._operators.base import Function, Operator, Rows, TaskContext
from kafkalite.streams._operators.refusals import TopicRules
from kafkalite.streams._operators.topics import Sink


class ChosenTopics:
    """They are not known when the topology is planned, so each is checked on its first use."""

    def __init__(self, app_id: str, steps: Iterable[Step], named: Iterable[str]) -> None:
        self._app_id = app_id
        self._sources = [step for step in steps if step.kind == "source"]
        # They exist. A task has the rules of the named ones already.
        self.ready: dict[str, TopicRules | None] = dict.fromkeys(named)
        # Whoever runs the tasks sets this. It creates a topic if need be, and gives its rules.
        self.prepare: Callable[[str, int | None], Awaitable[TopicRules | None]]

    def is_matched(self, topic: str) -> bool:
        return any(source.pattern and source.reads(topic) for source in self._sources)

    def require_allowed(self, topic: str) -> None:
        require_name("a topic's name", topic)
        if is_internal(self._app_id, topic):
            raise ValueError(f"{topic} has the name of an internal topic, so it cannot be chosen")
        if any(source.reads(topic) for source in self._sources):
            raise ValueError(f"the application reads {topic}, so it cannot be chosen")


class ChoosingSink(Operator):
    def __init__(self, step: Step, context: TaskContext, function: Function) -> None:
        super().__init__(step, context)
        assert context.chosen is not None
        self._function, self._chosen = function, context.chosen
        self._sinks: dict[str, Sink] = {}
        self._stalled: dict[Sink, None] = {}  # They wait for a serializer's lookup.
        # A task's sinks share these, so that a new topic gets their records in order.
        others = (each for each in context.operators.values() if isinstance(each, ChoosingSink))
        self._held: dict[str, list[tuple[ChoosingSink, Rows]]] = next((o._held for o in others), {})
        self._answers: dict[str, ValueError | None] = {}  # for the topics that it asked about

    def _choose(self, key: Any, value: Any) -> str:
        try:
            return self._checked(self._function(key, value))
        except Fallback as fallback:
            raise Fallback(self._checked(fallback.result), fallback.error) from None

    def _checked(self, topic: Any) -> str:
        if type(topic) is not str or topic not in self._sinks:
            self._chosen.require_allowed(topic)
        return str.__str__(topic)  # It may be a member of an enum.

    def receive(self, rows: Rows) -> None:
        rows, topics = self.apply(rows, self._choose, rows.keys, rows.values)
        shares = defaultdict(list)
        for topic, row in zip(topics, rows.each(), strict=True):
            shares[topic].append(row)
        for topic, share in shares.items():
            if topic in self._held:
                self._held[topic].append((self, Rows.of(share)))
            elif topic in self._chosen.ready:
                self._write(topic, Rows.of(share))
            else:
                self._held[topic] = [(self, Rows.of(share))]
                self.context.waits.append(partial(self._prepare, topic))

    async def _prepare(self, topic: str) -> None:
        try:
            if topic not in self._chosen.ready:
                self._chosen.ready[topic] = await self._chosen.prepare(topic, self.step.partitions)
            self._answers[topic] = None
        except ValueError as refusal:
            self._answers[topic] = refusal

    def _write(self, topic: str, rows: Rows) -> None:
        if (sink := self._sinks.get(topic)) is None:
            sink = self._sinks[topic] = Sink(replace(self.step, topic=topic), self.context)
            if rules := self._chosen.ready[topic]:
                self.context.output_checks[topic] = rules.check
        sink.receive(rows)
        if sink.is_waiting:
            self._stalled[sink] = None

    def tick(self) -> bool:
        for stalled in self._stalled:
            stalled.tick()
        self._stalled = {each: None for each in self._stalled if each.is_waiting}
        answers, self._answers = self._answers, {}
        for topic, refusal in answers.items():
            for sink, rows in self._held.pop(topic):
                if refusal is None:
                    sink._write(topic, rows)
                else:
                    for origin in rows.origins:
                        sink.recover(refusal, origin, "encode")
        return False

    def flush(self) -> None:
        self.tick()
