"""What a client knows of the cluster: its brokers, and who leads the partitions in use.

Any broker can say, but the answer may be stale at once. So whatever fails is tried again after a
short pause and a fresh look at the metadata.
"""

import contextlib
import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol, TypeAlias, TypeVar, TypeVarTuple, cast

import trio

from kafkalite.client._environment import Environment
from kafkalite.client._errors import (
    KafkaError,
    UnavailableError,
    no_such_partition,
    refusal,
    topic_refusal,
)
from kafkalite.client._log import Warnings, logger
from kafkalite.client._model import TopicPartition
from kafkalite.client._options import parse_bootstrap, require_positive, require_text
from kafkalite.client._pool import Pool
from kafkalite.client._security import Security
from kafkalite.net.network import Address
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.api import Api, Request, Response
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages.metadata import (
    METADATA,
    MetadataRequest,
    MetadataRequestTopic,
    MetadataResponse,
    MetadataResponsePartition,
    MetadataResponseTopic,
)

T = TypeVar("T")
Args = TypeVarTuple("Args")

_FIRST_BACKOFF = 0.01
_MAX_BACKOFF = 0.2  # the most that the client adds to a failover
_ASK_ANY_TIMEOUT = 10.0
_METADATA_MAX_AGE = 5.0  # how long new partitions and topics can go unnoticed
_SILENCE_TIMEOUT = 0.5  # how long a broker may be silent before the others are asked
_PROPAGATION_DELAY = 1.0  # how long a new topic may take to become known to every broker
_UNKNOWN = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


def backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF * (1 << min(failures, 10)), _MAX_BACKOFF)


async def retry_forever(
    attempt: Callable[[], Awaitable[T]],
    on_error: Callable[[KafkaError], None],
    before_retry: Callable[[], Awaitable[None]] | None = None,
) -> T:
    """Repeat `attempt`, with a pause that grows, for as long as its errors are retriable."""
    failures = 0
    while True:
        try:
            return await attempt()
        except KafkaError as error:
            if not error.retriable:
                raise
            on_error(error)
        await trio.sleep(backoff(failures))
        failures += 1
        if before_retry:
            with contextlib.suppress(KafkaError):
                await before_retry()


def metadata_request(topics: Iterable[str] | None, *, create: bool = False) -> MetadataRequest:
    named = None if topics is None else [MetadataRequestTopic(name=name) for name in topics]
    return MetadataRequest(named, allow_auto_topic_creation=create)


class _Client(Protocol):
    _cluster: "Cluster"


Bootstrap: TypeAlias = str | Iterable[str] | _Client  # a client, to share its connections


def _lender(bootstrap: Bootstrap, client_id: str, security: Security | None) -> "Cluster | None":
    if not isinstance(cluster := getattr(bootstrap, "_cluster", None), Cluster):
        if isinstance(bootstrap, AbstractContextManager | AbstractAsyncContextManager):
            raise TypeError("clients share connections only in the trio form; give an address")
        return None
    if security or client_id != "kafkalite":
        raise ValueError("a client that shares connections has the other's security and client_id")
    return cluster


class Cluster:
    def __init__(
        self,
        bootstrap: Bootstrap,
        client_id: str,
        timeout: float,
        environment: Environment | None,
        security: Security | None = None,
    ) -> None:
        require_positive(timeout=timeout)
        require_text("client_id", client_id)
        if not isinstance(security, Security | None):  # what it is instead may hold a password
            raise TypeError(f"security must be a Security, not a {type(security).__name__}")
        self.timeout = timeout
        self.environment: Environment = environment or Environment()
        self.is_in_real_time: bool = environment is None
        self.pool: Pool = Pool(self.environment.network, client_id, security)
        if lender := _lender(bootstrap, client_id, security):
            self.environment, self.is_in_real_time = lender.environment, lender.is_in_real_time
            self.pool = lender.pool.share()
            self._bootstrap: list[Address] = lender._bootstrap
        else:
            self._bootstrap = parse_bootstrap(cast("Iterable[str]", bootstrap))
        self.brokers: dict[int, Address] = {}
        self.controller_id = -1
        self.topics: dict[str, MetadataResponseTopic] = {}  # each one's partitions are in order
        self.tracks_all_topics = False
        self.on_refresh: Callable[[], None] = lambda: None
        # Whether to go on asking about a tracked topic that turns out not to exist.
        self.is_awaited: Callable[[str], bool] = lambda topic: False
        self.warnings = Warnings()
        self._tracked: dict[str, None] = {}
        self._avoided_until: dict[Address, float] = {}
        self._missing_since: dict[str, float] = {}
        self._obstacles: dict[str, int] = {}  # to creating each topic, as error codes
        self._obstacles_found_at = -math.inf
        self.is_reachable = True  # as of the last look at the metadata
        self._refreshed_at = 0.0
        self._refresh_wanted = Wakeup()

    def close(self) -> None:
        self.pool.close()

    def partition(self, partition: TopicPartition) -> MetadataResponsePartition | None:
        topic = self.topics.get(partition.topic)
        if topic and 0 <= partition.partition < len(topic.partitions):
            return topic.partitions[partition.partition]
        return None

    def is_missing(self, partition: TopicPartition) -> bool:
        """Whether the last broker to be asked did not know of the partition."""
        return partition.topic in self._missing_since or not self.partition(partition)

    def leader(self, partition: TopicPartition) -> Address | None:
        known = self.partition(partition)
        return self.brokers.get(known.leader_id) if known else None

    def require_leader(self, partition: TopicPartition, action: str) -> Address:
        if leader := self.leader(partition):
            return leader
        raise refusal(ErrorCode.LEADER_NOT_AVAILABLE, action)

    def leader_epoch(self, partition: TopicPartition) -> int:
        known = self.partition(partition)
        return known.leader_epoch if known else -1

    def partitions(self, topics: Iterable[str]) -> list[TopicPartition]:
        """The known partitions of those of the topics that exist."""
        return [
            TopicPartition(name, partition.partition_index)
            for name in topics
            if name in self.topics
            for partition in self.topics[name].partitions
        ]

    def track(self, topics: Iterable[str]) -> None:
        """Include topics in every refresh, for as long as they exist or are awaited."""
        self._tracked.update(dict.fromkeys(topics))

    async def require(self, partitions: Iterable[TopicPartition], *, create: bool = False) -> None:
        """Make sure that partitions exist, though they may lack leaders, and track their topics."""
        missing = [partition for partition in partitions if not self.partition(partition)]
        if not missing:
            return
        topics = list(dict.fromkeys(partition.topic for partition in missing))
        since = trio.current_time()
        new: set[str] = set()

        async def attempt() -> None:
            codes = await self.look_up(topics, create=False)
            if create and any(codes.values()):
                new.update(topic for topic, code in codes.items() if code == _UNKNOWN)
                codes = await self.look_up(topics, create=True)
            for partition in missing:
                if not self.partition(partition):
                    code = codes.get(partition.topic, 0)
                    raise await self.absence(partition, code, since, create)

        await self.retry(attempt)
        for topic in sorted(new):  # It may be misspelt.
            self.warnings.give(("new", topic), "Topic %r did not exist, and was created.", topic)

    async def present_partitions(self, topic: str, *, create: bool = False) -> list[TopicPartition]:
        """All of a topic's, which must exist."""
        await self.retry(lambda: self.look_up([topic], create=False))
        await self.require([TopicPartition(topic, 0)], create=create)
        return self.partitions([topic])

    async def look_up(self, topics: list[str], *, create: bool) -> dict[str, int]:
        """Learn and track those of the topics that exist. Returns each one's error code."""
        response = await self.metadata(topics, create=create)
        self._learn_topics(response)
        self.track(name for name in topics if name in self.topics)
        return {topic.name or "": topic.error_code for topic in response.topics}

    async def absence(
        self, partition: TopicPartition, code: int, since: float, asked_to_create: bool
    ) -> KafkaError:
        """Why a look-up did not find a partition. It is retriable while that may still change."""
        waited = trio.current_time() - since
        is_final = waited >= min(_PROPAGATION_DELAY, self.timeout / 2)
        if not code and (topic := self.topics.get(partition.topic)):
            return no_such_partition(partition, len(topic.partitions), final=is_final)
        detail = "It does not exist"
        if is_final and code == _UNKNOWN and asked_to_create:
            code = await self._obstacle_to_creating(partition.topic)
            if not code:
                is_final, detail = waited >= self.timeout, "The broker has not created it"
        if code and code != _UNKNOWN:
            return topic_refusal(code, "use", partition.topic)
        return refusal(_UNKNOWN, f"use topic {partition.topic!r}", detail, final=is_final)

    async def _obstacle_to_creating(self, topic: str) -> int:
        from kafkalite.client._creation import find_obstacle

        if trio.current_time() > self._obstacles_found_at + _METADATA_MAX_AGE:
            self._obstacles, self._obstacles_found_at = {}, trio.current_time()
        if (code := self._obstacles.get(topic)) is None:
            broker = self.environment.random.choice(list(self.brokers.items()))
            code = self._obstacles[topic] = await find_obstacle(self.pool, *broker, topic)
        return code

    async def retry(self, attempt: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
        """Repeat `attempt` until it succeeds, fails for good, or the client's timeout passes."""
        cause = "the cluster did not answer"

        def note(error: KafkaError) -> None:
            nonlocal cause
            cause = str(error)

        with trio.move_on_after(self.timeout):
            return await retry_forever(lambda: attempt(*args), note, before_retry=self.refresh)
        raise UnavailableError(f"Gave up after {self.timeout:g} s: {cause.removesuffix('.')}.")

    def refresh_soon(self) -> None:
        self._refresh_wanted.set()

    async def refresh(self) -> None:
        self._refreshed_at = trio.current_time()
        try:
            wanted = None if self.tracks_all_topics else list(self._tracked)
            response = await self.metadata(wanted)
            if wanted is None:
                listed = {topic.name for topic in response.topics}
                for name in [name for name in self.topics | self._tracked if name not in listed]:
                    self._note_missing(name, _UNKNOWN)
            self._learn_topics(response)
        except KafkaError:
            self.is_reachable = False
            raise
        else:
            if not self.is_reachable:
                logger.info("The cluster can be reached again.")
            self.is_reachable = True
        finally:
            self.on_refresh()

    def _learn_topics(self, response: MetadataResponse) -> None:
        for topic in response.topics:
            name = topic.name or ""
            if topic.error_code or not topic.partitions:
                self._note_missing(name, topic.error_code)
                continue
            self._missing_since.pop(name, None)
            topic.partitions.sort(key=lambda partition: partition.partition_index)
            if topic.partitions[-1].partition_index != len(topic.partitions) - 1:
                continue  # The broker has heard of only some partitions so far.
            known = self.topics.get(name)
            if known and known.topic_id == topic.topic_id != NO_ID:
                # A broker that is behind must not undo what another has told us.
                topic.partitions += known.partitions[len(topic.partitions) :]
                for index, partition in enumerate(known.partitions):
                    if partition.leader_epoch > topic.partitions[index].leader_epoch:
                        topic.partitions[index] = partition
            self.topics[name] = topic

    def _note_missing(self, topic: str, code: int) -> None:
        """Forget a topic only once it has been missing for a while: a broker may be behind."""
        now = trio.current_time()
        if topic not in self.topics and topic not in self._tracked:
            return
        if now < self._missing_since.setdefault(topic, now) + _PROPAGATION_DELAY:
            return
        self.topics.pop(topic, None)
        if topic not in self._tracked or not self.is_awaited(topic):
            self._tracked.pop(topic, None)
            del self._missing_since[topic]
        elif code == _UNKNOWN:
            message = "Topic %r does not exist. Waiting for it to be created."
            self.warnings.give(("missing", topic), message, topic)
        elif code:
            self.warnings.give(("missing", topic), "%s", topic_refusal(code, "use", topic))

    async def metadata(
        self, topics: Iterable[str] | None, *, create: bool = False
    ) -> MetadataResponse:
        """None means every topic."""
        request = metadata_request(topics, create=create)
        response = await self.ask_any(METADATA, request, lambda answer: bool(answer.brokers))
        self.brokers = {b.node_id: Address(b.host, b.port) for b in response.brokers}
        self.controller_id = response.controller_id
        return response

    async def ask_controller(self, api: Api[Request, Response], request: Request) -> Response:
        if self.controller_id not in self.brokers:
            raise UnavailableError("the cluster has no controller")
        return await self.pool.call(self.brokers[self.controller_id], api, request)

    async def ask_any(
        self,
        api: Api[Request, Response],
        request: Request,
        is_ready: Callable[[Response], bool] = lambda _: True,
    ) -> Response:
        """Ask one broker, then the next as well if that one fails or is slow, and so on."""
        answers: list[Response] = []
        refusals: list[KafkaError] = []
        problems: dict[Address, str] = {}

        async def ask(address: Address, failed: trio.Event) -> None:
            problems[address] = f"{address} did not answer"
            self._avoided_until[address] = trio.current_time() + _METADATA_MAX_AGE
            try:
                response = await self.pool.call(address, api, request)
                if not is_ready(response):
                    raise UnavailableError(f"{address} is still starting")
            except KafkaError as error:
                problems[address] = str(error)
                if not error.retriable:
                    refusals.append(error)
                failed.set()
            else:
                self._avoided_until.pop(address, None)
                answers.append(response)
                nursery.cancel_scope.cancel()

        with trio.move_on_after(min(self.timeout, _ASK_ANY_TIMEOUT)):
            async with trio.open_nursery() as nursery:
                for address in self._candidates():
                    failed = trio.Event()
                    nursery.start_soon(ask, address, failed)
                    with trio.move_on_after(_SILENCE_TIMEOUT):
                        await failed.wait()
        if answers:
            return answers[0]
        if refusals:
            raise refusals[0]
        raise UnavailableError(
            f"No broker is available: {'; '.join(problems.values())}. "
            "Check the address, and that the broker is running."
        )

    def _candidates(self) -> list[Address]:
        """Shuffled, since a broker that is cut off from the rest would mislead us for ever."""
        addresses = list(self.brokers.values())
        self.environment.random.shuffle(addresses)
        addresses += [address for address in self._bootstrap if address not in addresses]
        now = trio.current_time()
        return sorted(addresses, key=lambda address: self._avoided_until.get(address, now) > now)

    async def watch(self) -> None:
        """Keep the metadata fresh, and give up on brokers that have gone silent."""
        streak = 0
        while True:
            wanted = await self._refresh_wanted.wait(trio.current_time() + _SILENCE_TIMEOUT)
            now = trio.current_time()
            for connection in self.pool.due_before(now - self.timeout):
                connection.abandon()
            overdue = self.pool.due_before(now - _SILENCE_TIMEOUT)
            if wanted or overdue or now > self._refreshed_at + _METADATA_MAX_AGE:
                if await self._refresh_or_warn():
                    # A paused broker breaks no connection, but the cluster soon drops it.
                    for connection in self.pool.due_before(now - _SILENCE_TIMEOUT):
                        if connection.address not in self.brokers.values():
                            connection.abandon()
                await trio.sleep(backoff(streak))
            streak = streak + 1 if wanted else 0

    async def _refresh_or_warn(self) -> bool:
        try:
            await self.refresh()
        except KafkaError as error:
            self.warnings.give("unreachable", "%s Still trying.", error)
            return False
        return True
