"""The status topic's records, in the format of Kafka Connect, and the state that they add up to."""

import logging

import msgspec

from kafkalite.compacted import Change
from kafkalite.connect._worker.supervisor import State
from kafkalite.connect._worker.units import Unit, parse_task

logger = logging.getLogger(__name__)


class Status(msgspec.Struct, frozen=True, omit_defaults=True):
    state: State
    trace: str | None
    worker_id: str
    generation: int
    figures: dict[str, object] = {}  # what the connector says of itself; Java passes over them

    def says_the_same_as(self, other: "Status | None") -> bool:
        return other is not None and self == msgspec.structs.replace(
            other, generation=self.generation
        )


class Statuses:
    def __init__(self) -> None:
        self.units: dict[Unit, Status] = {}
        self.topics: dict[str, set[str]] = {}  # that each connector has used

    def apply(self, key: bytes, value: bytes | None) -> None:
        try:
            self._apply(key.decode(), value)
        except (ValueError, RecursionError):
            logger.warning("Skipping the status record %r: it is malformed.", key)

    def _apply(self, key: str, value: bytes | None) -> None:
        if (name := key.removeprefix("status-connector-")) != key:
            self._set(Unit(name), value)
        elif (name := key.removeprefix("status-task-")) != key:
            self._set(parse_task(name), value)
        elif (name := key.removeprefix("status-topic-")) != key:
            topic, _, connector = name.partition(":connector-")
            topics = self.topics.setdefault(connector, set())
            (topics.discard if value is None else topics.add)(topic)
            if not topics:
                del self.topics[connector]

    def _set(self, unit: Unit, value: bytes | None) -> None:
        if value is None:
            self.units.pop(unit, None)
        else:
            self.units[unit] = msgspec.json.decode(value, type=Status)


def status_record(unit: Unit, status: Status | None) -> Change:
    name, task = unit
    key = f"status-task-{name}-{task}" if unit.is_task else f"status-connector-{name}"
    return key.encode(), None if status is None else msgspec.json.encode(status)


def topic_record(unit: Unit, topic: str, now_ms: int) -> Change:
    name, task = unit
    found = {"name": topic, "connector": name, "task": task, "discoverTimestamp": now_ms}
    return _topic_key(name, topic), msgspec.json.encode({"topic": found})


def topic_removals(statuses: Statuses, connector: str) -> list[Change]:
    return [(_topic_key(connector, topic), None) for topic in statuses.topics.get(connector, ())]


def _topic_key(connector: str, topic: str) -> bytes:
    return f"status-topic-{topic}:connector-{connector}".encode()
