"""Incremental fetches (KIP-227).

A leader remembers the partitions that a consumer has asked for, and at which offsets. Each request
then names only those that have changed, and each response only those with something new. A leader
that has no room for a session, or has dropped one, is simply asked for everything.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kafkalite.client._model import TopicPartition
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.fetch import (
    FetchPartition,
    FetchRequest,
    FetchResponse,
    FetchTopic,
    ForgottenTopic,
    PartitionData,
)

_NO_SESSION = 0
_OPEN, _SESSIONLESS = 0, -1  # as epochs
_LOST = (
    ErrorCode.FETCH_SESSION_ID_NOT_FOUND,
    ErrorCode.INVALID_FETCH_SESSION_EPOCH,
    ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR,
)


class Question(NamedTuple):
    topic_id: bytes
    leader_epoch: int
    offset: int
    last_epoch: int  # of the record before it, if the leader is to check that


Questions = Mapping[TopicPartition, Question]


class FetchSession:
    """For one fetch at a time. Unless `is_kept`, it asks the leader to remember nothing."""

    def __init__(self, *, is_kept: bool) -> None:
        self._id = _NO_SESSION
        self._epoch = _OPEN if is_kept else _SESSIONLESS
        self._is_kept = is_kept
        self._asked: Questions = {}
        self._ids: dict[str, bytes] = {}
        self._quiet: dict[TopicPartition, PartitionData] = {}  # what leaving one out means

    @property
    def is_by_name(self) -> bool:
        """Whether some topic has no id."""
        return NO_ID in self._ids.values()

    def fill_in(self, request: FetchRequest, questions: Questions) -> None:
        """The partitions go in the order given. Until `accept`, the session counts as broken."""
        former_ids, was_by_name = self._ids, self.is_by_name
        self._ids = {topic: question.topic_id for (topic, _), question in questions.items()}
        is_renamed = any(former_ids.get(topic, id_) != id_ for topic, id_ in self._ids.items())
        if self._epoch > _OPEN and (is_renamed or self.is_by_name != was_by_name):
            self._epoch = _OPEN
        if self._epoch <= _OPEN:
            self._asked, self._quiet = {}, {}
        request.session_id, request.session_epoch = self._id, self._epoch
        topics, size = request.topics, request.max_bytes
        for partition, question in questions.items():
            if self._asked.get(partition) != question:
                (topic, index), (topic_id, epoch, offset, last_epoch) = partition, question
                if not topics or topics[-1].topic != topic:
                    topics.append(FetchTopic(topic, topic_id))
                asked = FetchPartition(index, epoch, offset, last_epoch, partition_max_bytes=size)
                topics[-1].partitions.append(asked)
        forgotten: dict[str, ForgottenTopic] = {}
        for partition in self._asked:
            if partition not in questions:
                topic, index = partition
                forgotten.setdefault(topic, ForgottenTopic(topic, former_ids[topic]))
                forgotten[topic].partitions.append(index)
                self._quiet.pop(partition, None)
        request.forgotten_topics_data = list(forgotten.values())
        self._asked, self._epoch = questions, min(self._epoch, _OPEN)

    def accept(self, request: FetchRequest, response: FetchResponse) -> bool:
        """Returns False if the leader had dropped the session, and must be asked again."""
        if response.error_code:
            return not (request.session_epoch > _OPEN and response.error_code in _LOST)
        if self._is_kept:
            self._id = response.session_id
            if self._id != _NO_SESSION:
                self._epoch = request.session_epoch % (2**31 - 1) + 1
        return True

    def answers(self, response: FetchResponse) -> Iterator[tuple[TopicPartition, PartitionData]]:
        """Those that the leader gave, and those that it meant by leaving a partition out."""
        # By id where the broker can, so that a re-created topic is not read at an old offset.
        names = {topic_id: topic for topic, topic_id in self._ids.items()}
        # A consumer that is over its quota is told nothing, whatever has changed.
        is_muted = response.throttle_time_ms and not response.responses
        unmentioned = {} if is_muted else dict(self._quiet)
        for topic in response.responses:
            name = topic.topic or names.get(topic.topic_id, "")
            for answer in topic.partitions:
                if (partition := TopicPartition(name, answer.partition_index)) not in self._asked:
                    continue
                unmentioned.pop(partition, None)
                if answer.error_code or answer.diverging_epoch.epoch >= 0:
                    self._quiet.pop(partition, None)
                else:
                    self._quiet[partition] = PartitionData(
                        high_watermark=answer.high_watermark,
                        last_stable_offset=answer.last_stable_offset,
                    )
                yield partition, answer
        yield from unmentioned.items()
