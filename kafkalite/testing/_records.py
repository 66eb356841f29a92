"""Records and groups, through kafkalite's own client. Faults on requests do not affect it."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple

from kafkalite.broker.coordination.placement import java_hash
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.client import (
    BrokerError,
    ContextSerializer,
    KafkaError,
    Record,
    Security,
    Serializer,
    TopicPartition,
)
from kafkalite.client.blocking import Admin, Consumer, Producer
from kafkalite.local.readiness import CLIENT_ID
from kafkalite.testing._metadata import TIMEOUT_S, wait

Data = bytes | str | None
Records = Iterable[object] | Mapping[Any, object]
Headers = Mapping[str, Data] | Iterable[tuple[str, Data]]
AnySerializer = Serializer[Any] | ContextSerializer[Any] | None

_MIN_ATTEMPT_S = 1.0  # Even a wait's last look needs time for an answer.


class Endpoint(NamedTuple):
    """What a client needs to reach the running brokers."""

    bootstrap: str
    security: Security | None


class Serializers(NamedTuple):
    key: AnySerializer
    value: AnySerializer


_NO_SERIALIZERS = Serializers(None, None)


def open_admin(endpoint: Endpoint, timeout_s: float = TIMEOUT_S) -> Admin:
    return Admin(
        endpoint.bootstrap, security=endpoint.security, client_id=CLIENT_ID, timeout=timeout_s
    )


def wait_with_admin(
    endpoint: Endpoint, find: Callable[[Admin], str | None], timeout_s: float
) -> None:
    """An outage is one more obstacle. Each look has its own client, with the time that is left."""
    deadline = time.monotonic() + timeout_s

    def look() -> str | None:
        left_s = min(max(deadline - time.monotonic(), _MIN_ATTEMPT_S), TIMEOUT_S)
        try:
            with open_admin(endpoint, left_s) as admin:
                return find(admin)
        except KafkaError as error:
            if not error.retriable:
                raise
            return f"the cluster could not say: {str(error).removesuffix('.')}"

    wait(look, timeout_s)


def write(
    endpoint: Endpoint,
    topic: str,
    records: Records,
    partition: int | None,
    serializers: Serializers,
    headers: Mapping[str, Data] | Iterable[Headers] | None,
    timestamps: Iterable[int] | None,
) -> None:
    if isinstance(records, bytes | str):
        raise TypeError("Give a list of records, even if there is only one.")
    pairs = list(map(_as_pair, records.items() if isinstance(records, Mapping) else records))
    keys = [key if serializers.key else _as_bytes(key) for key, _ in pairs]
    values = [value if serializers.value else _as_bytes(value) for _, value in pairs]
    each_headers = [headers or {}] * len(pairs) if isinstance(headers, Mapping | None) else headers
    raw_headers = list(map(_as_headers, each_headers))
    _create_if_missing(endpoint, topic)
    with Producer(
        endpoint.bootstrap,
        key_serializer=serializers.key,
        value_serializer=serializers.value,
        security=endpoint.security,
        client_id=CLIENT_ID,
        keyless="round-robin",
        delivery_timeout=TIMEOUT_S,
    ) as producer:
        producer.send_many(
            topic,
            values,
            keys=keys,
            headers=raw_headers,
            partition=partition,
            timestamps=timestamps,
        )


def read(
    endpoint: Endpoint, topic: str, read_committed: bool, serializers: Serializers
) -> list[Record[Any, Any]]:
    with open_admin(endpoint) as admin:
        ends = admin.list_offsets(_partitions(admin, topic), read_committed=read_committed)
    return _in_order(_records_between(endpoint, {}, ends, read_committed, serializers))


def wait_for(
    endpoint: Endpoint, topic: str, count: int, serializers: Serializers, timeout_s: float
) -> list[Record[Any, Any]]:
    found: list[Record[Any, Any]] = []
    starts: dict[TopicPartition, int] = {}

    def look(admin: Admin) -> str | None:
        if not _exists(admin, topic):
            return f"there was no topic {topic!r}"
        ends = admin.list_offsets(_partitions(admin, topic), read_committed=True)
        if new := {p: end for p, end in ends.items() if end > starts.get(p, 0)}:
            found.extend(list(_records_between(endpoint, starts, new, True, serializers)))
            starts.update(new)
        return None if len(found) >= count else f"{topic!r} had {len(found)} of {count} records"

    wait_with_admin(endpoint, look, timeout_s)
    return _in_order(found)


def _in_order(records: Iterable[Record[Any, Any]]) -> list[Record[Any, Any]]:
    return sorted(records, key=lambda record: (record.partition, record.offset))


def _records_between(
    endpoint: Endpoint,
    starts: Mapping[TopicPartition, int],
    ends: Mapping[TopicPartition, int],
    read_committed: bool,
    serializers: Serializers = _NO_SERIALIZERS,
) -> Generator[Record[Any, Any], None, None]:
    with Consumer(
        endpoint.bootstrap,
        key_serializer=serializers.key,
        value_serializer=serializers.value,
        security=endpoint.security,
        client_id=CLIENT_ID,
        read_committed=read_committed,
    ) as consumer:
        yield from consumer.read({p: (starts.get(p), end) for p, end in ends.items()})


def committed(admin: Admin, group: str, topic: str) -> dict[int, int]:
    offsets = admin.list_group_offsets(group)
    return {index: offset for (name, index), offset in sorted(offsets.items()) if name == topic}


def find_lag(endpoint: Endpoint, admin: Admin, group: str, topic: str) -> str | None:
    if not _exists(admin, topic):
        return f"there was no topic {topic!r}"
    partitions = _partitions(admin, topic)
    starts, ends = admin.list_offsets(partitions, at="earliest"), admin.list_offsets(partitions)
    offsets = committed(admin, group, topic)
    resumes = {p: max(offsets.get(p.partition, 0), starts[p]) for p in partitions}
    behind = {partition: end for partition, end in ends.items() if resumes[partition] < end}
    if behind and _exists(admin, TRANSACTIONS_TOPIC):
        lagging = _first_with_more(endpoint, admin, resumes, behind)
    else:
        lagging = next(iter(behind), None)
    if lagging is None:
        return None
    return f"group {group!r} had committed {resumes[lagging]} of {ends[lagging]} in {lagging}"


def _first_with_more(
    endpoint: Endpoint,
    admin: Admin,
    starts: Mapping[TopicPartition, int],
    ends: dict[TopicPartition, int],
) -> TopicPartition | None:
    """Many clients commit just past their last record, short of markers and aborted records."""
    for partition, stable in admin.list_offsets(ends, read_committed=True).items():
        if stable < ends[partition]:
            return partition
    with closing(_records_between(endpoint, {p: starts[p] for p in ends}, ends, True)) as rest:
        return next((TopicPartition(each.topic, each.partition) for each in rest), None)


def find_instability(admin: Admin, group: str, members: int | None) -> str | None:
    try:
        found = admin.describe_group(group)
    except BrokerError as error:
        if error.code != "GROUP_ID_NOT_FOUND":
            raise
        return None if members == 0 else f"there was no group {group!r}"
    count = len(found.members)
    if found.state == ("Empty" if members == 0 else "Stable") and members in (None, count):
        return None
    return f"group {group!r} was {found.state}, with {count} members"


def find_coordinating_partition(endpoint: Endpoint, topic: str, id_: str) -> TopicPartition:
    """The partition of an internal topic whose leader coordinates a group or a transactional id."""
    with open_admin(endpoint) as admin:
        if not _exists(admin, topic):  # Looking for a coordinator creates it.
            if topic == OFFSETS_TOPIC:
                admin.list_group_offsets(id_)
            else:
                with suppress(BrokerError):  # The id is unknown.
                    admin.describe_transaction(id_)
        partitions = _partitions(admin, topic)
    return partitions[java_hash(id_) % len(partitions)]


def _exists(admin: Admin, topic: str) -> bool:
    try:
        admin.describe_topics(topic)
    except BrokerError as error:
        if error.code != "UNKNOWN_TOPIC_OR_PARTITION":
            raise
        return False
    return True


def _partitions(admin: Admin, topic: str) -> list[TopicPartition]:
    [described] = admin.describe_topics(topic)
    return [TopicPartition(topic, each.partition) for each in described.partitions]


def _create_if_missing(endpoint: Endpoint, topic: str) -> None:
    with open_admin(endpoint) as admin:
        try:
            if not _exists(admin, topic):
                admin.create_topic(topic)
        except BrokerError as error:
            if error.code != "TOPIC_ALREADY_EXISTS":  # The application was quicker.
                raise


def _as_pair(record: Any) -> tuple[Any, Any]:
    return record if isinstance(record, tuple) and len(record) == 2 else (None, record)


def _as_headers(headers: Headers) -> list[tuple[str, bytes | None]]:
    pairs = list(headers.items() if isinstance(headers, Mapping) else headers)
    if not all(isinstance(pair, tuple) for pair in pairs):
        raise TypeError("Give headers as one dict for all records, or a list with one for each.")
    return [(name, _as_bytes(value)) for name, value in pairs]


def _as_bytes(data: object) -> bytes | None:
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if isinstance(data, str):
        return data.encode()
    if data is not None:
        raise TypeError(
            f"A key or value must be bytes, text or None, not {type(data).__name__}. "
            "For other types, give a key_serializer or value_serializer."
        )
    return None
