"""The broker that keeps a group's members and offsets, or a transactional id's state."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import ClassVar, NamedTuple

import trio

from kafkalite.client._cluster import Cluster, metadata_request
from kafkalite.client._errors import KafkaError, UnavailableError, check
from kafkalite.client._model import (
    NO_GENERATION,
    Commit,
    ConsumerGroupMetadata,
    TopicPartition,
    are_different_topics,
)
from kafkalite.client._options import require_text
from kafkalite.net.network import Address
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.consumer_protocol import TOPIC_ID_PREFIX
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID, format_id, parse_id
from kafkalite.protocol.messages.common import TopicIndexes, by_topic
from kafkalite.protocol.messages.find_coordinator import (
    FIND_COORDINATOR,
    GROUP_KEY,
    TRANSACTION_KEY,
    FindCoordinatorRequest,
)
from kafkalite.protocol.messages.metadata import METADATA, MetadataResponse
from kafkalite.protocol.messages.offset_commit import (
    OFFSET_COMMIT,
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from kafkalite.protocol.messages.offset_fetch import (
    OFFSET_FETCH,
    OffsetFetchRequest,
)
from kafkalite.protocol.messages.txn_offset_commit import (
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
)

Topic = tuple[str, bytes]  # a name and an id

_SECOND_OPINION_TIMEOUT = 1.0
_MOVED = (
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.REQUEST_TIMED_OUT,
)


class ConsumedOffsets(NamedTuple):
    """How far a consumer has read, for a transaction to commit; or why that must not commit."""

    group: str
    member: ConsumerGroupMetadata
    offsets: Mapping[TopicPartition, Commit]
    error: KafkaError | None = None


class Coordinator:
    """Each method makes one attempt; after a failure, the next looks for the coordinator anew."""

    _KEY_TYPE: ClassVar[int]
    _NOUN: ClassVar[str]

    def __init__(self, cluster: Cluster, key: str) -> None:
        require_text(f"a {self._NOUN}", key)
        if not key:
            raise ValueError(f"a {self._NOUN}'s name cannot be empty")
        self.key = key
        self._cluster = cluster
        self._found: tuple[int, Address] | None = None

    def __str__(self) -> str:
        return f"{self._NOUN} {self.key!r}"

    @property
    def address(self) -> Address | None:
        return self._found[1] if self._found else None

    async def find(self) -> tuple[int, Address]:
        """The coordinator's broker id and address."""
        if not self._found:
            request = FindCoordinatorRequest(self.key, self._KEY_TYPE)
            found = await self._cluster.ask_any(FIND_COORDINATOR, request)
            check(found.error_code, f"find the coordinator of {self}")
            self._found = found.node_id, Address(found.host, found.port)
        return self._found

    def forget(self) -> None:
        """After a silence. A join sent on an old connection could wait minutes to find that out."""
        if self._found:
            self._cluster.pool.discard_idle(self._found[1])
            self._found = None

    async def call(
        self, api: Api[Request, Response], request: Request, *, wait: float = 0, oldest: int = 0
    ) -> Response:
        _, address = await self.find()
        try:
            return await self._cluster.pool.call(address, api, request, wait=wait, oldest=oldest)
        except UnavailableError:
            self._found = None
            raise

    def check(self, code: int, action: str, detail: str | None = None) -> None:
        """`action` is completed with the name of the group or transactional id."""
        if code in _MOVED:
            self._found = None
        check(code, f"{action} {self}", detail)


class TransactionCoordinator(Coordinator):
    _KEY_TYPE, _NOUN = TRANSACTION_KEY, "transactional id"


class GroupCoordinator(Coordinator):
    _KEY_TYPE, _NOUN = GROUP_KEY, "group"

    @property
    def group(self) -> str:
        return self.key

    def check(self, code: int, action: str, detail: str | None = None) -> None:
        if code == ErrorCode.POLICY_VIOLATION:
            detail = "Its coordinator has as many groups as max.groups allows. Delete unused ones"
        super().check(code, action, detail)

    async def fetch_offsets(
        self, partitions: Iterable[TopicPartition] | None
    ) -> dict[TopicPartition, int]:
        return {p: commit.offset for p, commit in (await self.fetch_commits(partitions)).items()}

    async def fetch_commits(
        self, partitions: Iterable[TopicPartition] | None, *, stable: bool = False
    ) -> dict[TopicPartition, Commit]:
        """With `stable`, an offset that an open transaction may yet replace is an error."""
        answers = await self._fetch(partitions, stable)
        return {p: commit for p, commit in answers.items() if commit.offset >= 0}

    async def has_committed(self, partitions: Iterable[TopicPartition]) -> bool:
        """Even in a deleted topic of the same name, whose id kafkalite's broker still gives."""
        return any(c.topic_id != NO_ID for c in (await self._fetch(partitions, False)).values())

    async def _fetch(
        self, partitions: Iterable[TopicPartition] | None, stable: bool
    ) -> dict[TopicPartition, Commit]:
        topics = None
        if partitions is not None:
            topics = [TopicIndexes(*topic) for topic in by_topic(partitions).items()]
        request = OffsetFetchRequest(self.group, topics, require_stable=stable)
        response = await self.call(OFFSET_FETCH, request)
        self.check(response.error_code, "read the offsets of")
        commits = {}
        for topic in response.topics:
            for answer in topic.partitions:
                partition = TopicPartition(topic.name, answer.partition_index)
                self.check(answer.error_code, f"read the offset of {partition} for")
                commits[partition] = Commit(
                    answer.committed_offset,
                    answer.committed_leader_epoch,
                    *_read_metadata(answer.metadata or ""),
                )
        return dict(sorted(commits.items()))

    async def commit(
        self,
        commits: Mapping[TopicPartition, Commit],
        generation: int = NO_GENERATION,
        member_id: str = "",
        instance_id: str | None = None,
    ) -> None:
        topics = [
            OffsetCommitRequestTopic(
                topic,
                [
                    OffsetCommitRequestPartition(index, offset, epoch, committed_metadata=metadata)
                    for index, offset, epoch, metadata in rows
                ],
            )
            for topic, rows in _rows_by_topic(commits).items()
        ]
        request = OffsetCommitRequest(self.group, generation, member_id, instance_id, topics=topics)
        response = await self.call(OFFSET_COMMIT, request)
        for topic in response.topics:
            for answer in topic.partitions:
                detail = None
                if answer.error_code == ErrorCode.UNKNOWN_MEMBER_ID and not member_id:
                    detail = "It has active members. Stop them first"
                action = f"commit {topic.name}-{answer.partition_index} for"
                self.check(answer.error_code, action, detail)

    async def for_transaction(
        self, commits: Mapping[TopicPartition, Commit]
    ) -> list[TxnOffsetCommitRequestTopic]:
        deleted = await self.find_deleted(commits)
        live = {p: c for p, c in commits.items() if (p.topic, c.topic_id) not in deleted}
        return [
            TxnOffsetCommitRequestTopic(topic, [TxnOffsetCommitRequestPartition(*r) for r in rows])
            for topic, rows in _rows_by_topic(live).items()
        ]

    async def find_deleted(self, commits: Mapping[TopicPartition, Commit]) -> set[Topic]:
        """Those of their topics that are gone, whether or not another has taken the name.

        A commit carries only the name, so the coordinator would store it for the new topic. It also
        refuses a deleted topic with the same error as one that it has yet to hear of.
        """
        topics = {(partition.topic, commit.topic_id) for partition, commit in commits.items()}
        if not topics:
            return topics
        request = metadata_request(sorted({name for name, _ in topics}))
        if not _absent(topics, await self.call(METADATA, request)):
            return set()
        await self.fetch_commits(commits)  # This fails if it has just started, and knows nothing.
        deleted = _absent(topics, await self.call(METADATA, request))
        disputed: set[Topic] = set()

        async def ask(broker: Address) -> None:
            with contextlib.suppress(KafkaError):
                response = await self._cluster.pool.call(broker, METADATA, request)
                disputed.update(deleted - _absent(deleted, response))

        with trio.move_on_after(_SECOND_OPINION_TIMEOUT):
            async with trio.open_nursery() as nursery:
                for broker in self._cluster.brokers.values():
                    nursery.start_soon(ask, broker)
        if disputed:
            name, _ = min(disputed)
            raise UnavailableError(f"The brokers disagree on whether topic {name!r} exists.")
        return deleted


def _absent(topics: set[Topic], response: MetadataResponse) -> set[Topic]:
    unknown = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    ids = {topic.name: topic.topic_id for topic in response.topics if topic.error_code != unknown}
    return {
        (name, id_)
        for name, id_ in topics
        if name not in ids or are_different_topics(id_, ids[name])
    }


def _rows_by_topic(
    commits: Mapping[TopicPartition, Commit],
) -> dict[str, list[tuple[int, int, int, str]]]:
    """For each topic: partition, offset, leader epoch and metadata.

    The metadata starts with the topic's id, since a topic can be replaced while a commit is on its
    way.
    """
    rows: dict[str, list[tuple[int, int, int, str]]] = {}
    for (topic, index), (offset, epoch, topic_id, metadata) in commits.items():
        if topic_id != NO_ID:
            metadata = TOPIC_ID_PREFIX + format_id(topic_id) + (metadata and f" {metadata}")
        if len(metadata.encode()) >= 2**15:
            raise ValueError(f"the metadata for {topic}-{index} is too long for a commit")
        rows.setdefault(topic, []).append((index, int(offset), epoch, metadata))
    return rows


def _read_metadata(metadata: str) -> tuple[bytes, str]:
    """The topic's id, and the application's part."""
    if metadata.startswith(TOPIC_ID_PREFIX):
        topic_id, _, rest = metadata.removeprefix(TOPIC_ID_PREFIX).partition(" ")
        with contextlib.suppress(ValueError):  # Other clients write what they like there.
            return parse_id(topic_id), rest
    return NO_ID, metadata
