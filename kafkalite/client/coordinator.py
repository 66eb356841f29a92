"""The broker that keeps a group's members and offsets, or a transactional id's state."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, TypeVar

from kafkalite.client.cluster import Cluster
from kafkalite.client.errors import UnavailableError, check
from kafkalite.client.model import NO_GENERATION, TopicPartition
from kafkalite.client.options import require_text
from kafkalite.net.network import Address
from kafkalite.protocol.api import Api
from kafkalite.protocol.common import by_topic
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.find_coordinator import (
    FIND_COORDINATOR,
    GROUP_KEY,
    TRANSACTION_KEY,
    FindCoordinatorRequest,
)
from kafkalite.protocol.offset_commit import (
    OFFSET_COMMIT,
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from kafkalite.protocol.offset_fetch import (
    OFFSET_FETCH,
    OffsetFetchRequest,
    OffsetFetchRequestTopic,
)
from kafkalite.protocol.txn_offset_commit import (
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
)

Request = TypeVar("Request")
Response = TypeVar("Response")

_MOVED = (
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.REQUEST_TIMED_OUT,
)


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

    async def fetch_offsets(
        self, partitions: Iterable[TopicPartition] | None, *, stable: bool = False
    ) -> dict[TopicPartition, int]:
        """With `stable`, an offset that an open transaction may yet replace is an error."""
        topics = None
        if partitions is not None:
            topics = [OffsetFetchRequestTopic(*topic) for topic in by_topic(partitions).items()]
        request = OffsetFetchRequest(self.group, topics, require_stable=stable)
        response = await self.call(OFFSET_FETCH, request)
        self.check(response.error_code, "read the offsets of")
        offsets = {}
        for topic in response.topics:
            for answer in topic.partitions:
                partition = TopicPartition(topic.name, answer.partition_index)
                self.check(answer.error_code, f"read the offset of {partition} for")
                if answer.committed_offset >= 0:
                    offsets[partition] = answer.committed_offset
        return dict(sorted(offsets.items()))

    async def commit_offsets(
        self,
        offsets: Mapping[TopicPartition, int],
        generation: int = NO_GENERATION,
        member_id: str = "",
        instance_id: str | None = None,
    ) -> None:
        topics = [
            OffsetCommitRequestTopic(
                topic,
                [OffsetCommitRequestPartition(i, offsets[TopicPartition(topic, i)]) for i in each],
            )
            for topic, each in by_topic(offsets).items()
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
        self, offsets: Mapping[TopicPartition, int]
    ) -> list[TxnOffsetCommitRequestTopic]:
        return [
            TxnOffsetCommitRequestTopic(
                topic,
                [
                    TxnOffsetCommitRequestPartition(i, offsets[TopicPartition(topic, i)])
                    for i in each
                ],
            )
            for topic, each in by_topic(offsets).items()
        ]
