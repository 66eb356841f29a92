"""A consumer's life in its group, by Kafka's classic protocol.

In a rebalance every member sends JoinGroup. The coordinator starts a new generation and names one
member the leader, which works out the assignment; each then collects its share with SyncGroup.
Between rebalances, heartbeats keep a member in the group and tell it when to join again.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._consumer import group_protocol
from kafkalite.client._consumer.assignment import Step
from kafkalite.client._consumer.assignors import Assignor, share_out
from kafkalite.client._consumer.rebalance import RebalanceHandler
from kafkalite.client._consumer.stand_in import Orders, StandIn
from kafkalite.client._consumer.subscription import Subscription
from kafkalite.client._coordinator import GroupCoordinator
from kafkalite.client._errors import BrokerError, KafkaError, UnavailableError, is_rebalance
from kafkalite.client._log import logger
from kafkalite.client._model import NO_GENERATION, Commit, ConsumerGroupMetadata, TopicPartition
from kafkalite.client._options import milliseconds, require_type
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.consumer_protocol import PROTOCOL_TYPE
from kafkalite.protocol.errors import ErrorCode, MalformedMessage
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.heartbeat import HEARTBEAT, HeartbeatRequest
from kafkalite.protocol.messages.join_group import (
    JOIN_GROUP,
    JoinGroupRequest,
    JoinGroupRequestProtocol,
    JoinGroupResponse,
)
from kafkalite.protocol.messages.leave_group import LEAVE_GROUP, LeaveGroupRequest, MemberIdentity
from kafkalite.protocol.messages.sync_group import (
    SYNC_GROUP,
    SyncGroupRequest,
    SyncGroupRequestAssignment,
)

_HEARTBEAT_INTERVAL = 0.5  # also how long a rebalance can go unnoticed
_JOINS_BEFORE_WARNING = 50  # about 10 s of them, which is longer than a failover takes


@dataclass(frozen=True)
class GroupOptions:
    assignors: list[Assignor]  # in order of preference
    instance_id: str | None
    session_timeout: float
    max_poll_interval: float


class Membership:
    """`run` goes on until there is an error that joining again cannot cure, and returns it."""

    def __init__(
        self,
        cluster: Cluster,
        coordinator: GroupCoordinator,
        options: GroupOptions,
        rebalance: RebalanceHandler,
    ) -> None:
        self._cluster = cluster
        self._coordinator = coordinator
        self._options = options
        self._rebalance = rebalance
        self._assignment = rebalance.assignment
        # Whichever assignor the group picks, ours must all allow keeping partitions meanwhile.
        self._is_cooperative = all(assignor.cooperative for assignor in options.assignors)
        self._protocol_type = options.assignors[0].protocol_type
        self._member_id = ""
        self._generation = NO_GENERATION  # With none, whatever we hold has been lost.
        self._joined_with: list[str] = []
        self.shared_topics: list[str] = []  # as the group's leader, those that any member wants
        self._shared_partitions: list[TopicPartition] = []
        self._must_join = Wakeup()
        self._is_joining = False
        self._join_scope = trio.CancelScope()
        self._may_have_restarted = options.instance_id is not None
        self._was_too_slow = False  # and has not joined since
        self._interval = min(_HEARTBEAT_INTERVAL, options.session_timeout / 3)
        self._stand_in = StandIn(cluster.pool, self._interval)
        self._heard_at = 0.0  # when the coordinator last renewed our session

    @property
    def is_member(self) -> bool:
        return self._generation != NO_GENERATION

    async def run(
        self, subscription: Callable[[], Subscription], *, shares_loop: bool
    ) -> Exception:
        self._must_join.set()
        try:
            with self._stand_in.running() if shares_loop else contextlib.nullcontext():
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._rebalance_on_demand, subscription)
                    nursery.start_soon(self._send_heartbeats, subscription)
        except* KafkaError as errors:
            error = errors.exceptions[0]
        self._generation = NO_GENERATION
        return error

    async def commit(self, commits: Mapping[TopicPartition, Commit]) -> None:
        """The generation lets the coordinator refuse a member whose partitions have moved on."""
        if not self.is_member:
            self._coordinator.check(ErrorCode.ILLEGAL_GENERATION, "commit for", self.why_out())
        identity = self.identity()
        try:
            await self._coordinator.commit(commits, *identity)
        except BrokerError as error:
            if self._is_current(identity):
                self._handle_error(error)
            elif is_rebalance(error):  # It crossed our own join, so a later attempt may pass.
                raise UnavailableError(str(error)) from None
            if not self.is_member and self._is_stuck():  # The group acted before we did.
                self._coordinator.check(ErrorCode[error.code], "commit for", self.why_out())
            raise

    def why_out(self) -> str:
        if not (self._was_too_slow or self._is_stuck()):
            return "This consumer is no longer a member; poll to join again"
        return (
            "This consumer is no longer a member, as it went more than "
            f"{self._options.max_poll_interval:g} s between polls (max_poll_interval). "
            "Raise the interval or poll for fewer records, and poll to join again"
        )

    async def leave(self) -> None:
        """Spare the others a session timeout. A static member keeps its place, to come back to."""
        self._generation, self._stand_in.orders = NO_GENERATION, None
        if self._member_id and not self._options.instance_id:
            members = [MemberIdentity(self._member_id)]
            request = LeaveGroupRequest(self._coordinator.group, members=members)
            self._member_id = ""
            with contextlib.suppress(KafkaError):
                await self._coordinator.call(LEAVE_GROUP, request)

    def rejoin(self) -> None:
        self._must_join.set()

    def identity(self) -> ConsumerGroupMetadata:
        return ConsumerGroupMetadata(self._generation, self._member_id, self._options.instance_id)

    def _is_current(self, identity: ConsumerGroupMetadata) -> bool:
        """Whether the answer to a request made as `identity` still says anything about us."""
        return identity == self.identity() and not self._is_joining

    def _handle_error(self, error: KafkaError) -> bool:
        """Act on what an error says of our standing. Returns whether it is one that will pass."""
        if not (isinstance(error, BrokerError) and is_rebalance(error)):
            return error.retriable
        if error.code != "REBALANCE_IN_PROGRESS":
            if self.is_member and self._assignment.cursors:
                logger.warning("%s Records since the last commit may be read again.", error)
            self._generation = NO_GENERATION
        if error.code == "UNKNOWN_MEMBER_ID":
            self._member_id = ""
        if not self._is_joining:
            self._must_join.set()
        return True

    async def _rebalance_on_demand(self, subscription: Callable[[], Subscription]) -> None:
        while True:
            await self._must_join.wait()
            share = None
            while share is None:
                await self._give_up(self._prepare_to_join)
                self._must_join = Wakeup()  # This join answers every demand so far.
                self._is_joining = True
                with trio.CancelScope() as self._join_scope:
                    share = await self._join_with_retries(subscription)
                self._is_joining = False
            self._cluster.track(partition.topic for partition in share)
            if surplus := self._rebalance.surplus(share):
                await self._give_up(partial(self._revoke_or_lose, surplus))
                self._must_join.set()  # so that the leader can pass them on
            if self.is_member and (lacking := self._rebalance.lacking(share)):
                await self._assignment.in_poll(partial(self._take, lacking))

    async def _prepare_to_join(self) -> None:
        if not (self.is_member and self._is_cooperative):
            await self._revoke_or_lose(self._assignment.partitions)

    async def _give_up(self, step: Step) -> None:
        await self._assignment.in_poll(step)
        await self._rebalance.committer.settle()

    async def _revoke_or_lose(self, partitions: list[TopicPartition]) -> None:
        await (self._rebalance.revoke if self.is_member else self._rebalance.lose)(partitions)

    async def _take(self, partitions: list[TopicPartition]) -> None:
        if self.is_member:  # The poll may have been long in coming.
            await self._rebalance.give(partitions)

    async def _join_with_retries(
        self, subscription: Callable[[], Subscription]
    ) -> list[TopicPartition] | None:
        """Our share, or None if what we hold turns out to be lost and must be let go first."""
        failures = 0
        while self.is_member or not self._assignment.cursors:
            try:
                share = await self._sync(await self._join(subscription().topics))
                is_outdated = self._may_have_restarted and await self._is_outdated(share)
                self._may_have_restarted = False
                if not is_outdated:
                    return share
            except KafkaError as error:
                if not self._handle_error(error):
                    raise
                if failures >= _JOINS_BEFORE_WARNING:
                    self._cluster.warnings.give("join", "%s Still trying.", error)
            await trio.sleep(backoff(failures))
            failures += 1
        return None

    async def _join(self, topics: list[str]) -> JoinGroupResponse:
        options = self._options
        request = JoinGroupRequest(
            self._coordinator.group,
            milliseconds(options.session_timeout),
            milliseconds(options.max_poll_interval),
            self._member_id,
            options.instance_id,
            self._protocol_type,
            [self._protocol(assignor, topics) for assignor in options.assignors],
        )
        wait = options.max_poll_interval
        joined = await self._coordinator.call(JOIN_GROUP, request, wait=wait)
        if joined.error_code == ErrorCode.MEMBER_ID_REQUIRED:
            # The id comes first, so that a join which is repeated does not add a second member.
            request.member_id = self._member_id = joined.member_id
            joined = await self._coordinator.call(JOIN_GROUP, request, wait=wait)
        self._coordinator.check(joined.error_code, "join")
        self._member_id, self._generation = joined.member_id, joined.generation_id
        self._heard_at = trio.current_time()
        self._joined_with, self._was_too_slow = topics, False
        return joined

    def _protocol(self, assignor: Assignor, topics: list[str]) -> JoinGroupRequestProtocol:
        with _blaming(assignor):
            require_type(bytes, user_data=(user_data := assignor.user_data()))
        owned = self._assignment.partitions
        metadata = group_protocol.write_subscription(topics, owned, self._generation, user_data)
        return JoinGroupRequestProtocol(assignor.name, metadata)

    def _chosen(self, joined: JoinGroupResponse) -> Assignor:
        assignors = {assignor.name: assignor for assignor in self._options.assignors}
        return assignors[joined.protocol_name or ""]

    async def _sync(self, joined: JoinGroupResponse) -> list[TopicPartition]:
        self.shared_topics, self._shared_partitions = [], []
        plan = await self._share_out(joined) if joined.leader == joined.member_id else []
        request = SyncGroupRequest(
            self._coordinator.group,
            *self.identity(),
            self._protocol_type,
            joined.protocol_name,
            plan,
        )
        wait = self._options.session_timeout
        synced = await self._coordinator.call(SYNC_GROUP, request, wait=wait)
        self._coordinator.check(synced.error_code, "join")
        self._heard_at = trio.current_time()
        self._brief_stand_in()
        try:
            share = group_protocol.read_assignment(synced.assignment)
        except MalformedMessage as error:
            group = self._coordinator.group
            raise KafkaError(f"The leader of group {group!r} is at fault: {error}.") from None
        partitions = list(share.partitions)
        with _blaming(assignor := self._chosen(joined)):
            assignor.on_share(share)
        return partitions

    async def _is_outdated(self, share: list[TopicPartition]) -> bool:
        """A static member that restarts gets its old share, whatever has changed (KIP-345).

        Joining again then starts a rebalance, as the subscription names a generation this time.
        """
        if any(partition.topic not in self._joined_with for partition in share):
            return True
        request = DescribeGroupsRequest([self._coordinator.group])
        (group,) = (await self._coordinator.call(DESCRIBE_GROUPS, request)).groups
        self._coordinator.check(group.error_code, "describe")
        wanted = {*self._cluster.partitions(self._joined_with), *self._shared_partitions}
        return not wanted <= group_protocol.read_assigned(group.members)

    async def _share_out(self, joined: JoinGroupResponse) -> list[SyncGroupRequestAssignment]:
        members = [group_protocol.read_member(member) for member in joined.members]
        topics = sorted({topic for member in members for topic in member.topics})
        self._cluster.track(topics)
        await self._cluster.refresh()
        partitions = self._cluster.partitions(topics)
        self.shared_topics, self._shared_partitions = topics, partitions
        if joined.skip_assignment:  # A static leader is back, and the old plan stands (KIP-814).
            return []
        with _blaming(assignor := self._chosen(joined)):
            plan = share_out(assignor, members, partitions)
        return [
            SyncGroupRequestAssignment(member_id, group_protocol.write_assignment(share))
            for member_id, share in plan.items()
        ]

    async def _send_heartbeats(self, subscription: Callable[[], Subscription]) -> None:
        while True:
            self._brief_stand_in()
            await trio.sleep(self._interval)
            # A cooperative member reads on while it joins, so it must still notice being cut off.
            may_have_work = self._assignment.cursors or self._protocol_type != PROTOCOL_TYPE
            if not self.is_member or (self._is_joining and not may_have_work):
                continue
            if not self._is_joining:
                if self._is_stuck():
                    await self._leave_for_slow_poll()
                    continue
                self._look_for_changes(subscription())
            with trio.move_on_at(self._session_end()):
                await self._heartbeat()
            if trio.current_time() >= self._session_end():
                # The coordinator may have given our partitions away, and cannot tell us.
                logger.warning(
                    "Giving up the %s of %s: no heartbeat has got through for %g s "
                    "(session_timeout). Records since the last commit may be read again.",
                    "partitions" if self._protocol_type == PROTOCOL_TYPE else "work",
                    self._coordinator,
                    self._options.session_timeout,
                )
                self._generation = NO_GENERATION
                self._coordinator.forget()
                self._join_scope.cancel()
                self._must_join.set()

    def _session_end(self) -> float:
        return max(self._heard_at, self._stand_in.heard_at) + self._options.session_timeout

    def _brief_stand_in(self) -> None:
        orders, address, now = None, self._coordinator.address, trio.current_time()
        if self.is_member and address:
            request = HeartbeatRequest(self._coordinator.group, *self.identity())
            late_at = now + 1.5 * self._interval
            # The application may poll until the loop's next heartbeat is due, and only then stop.
            orders = Orders(address, request, late_at, late_at + self._options.max_poll_interval)
        self._stand_in.orders = orders

    def _is_stuck(self) -> bool:
        """The process lives but the application has stopped polling, so others should take over."""
        idle_for = trio.current_time() - self._assignment.polled_at
        return not self._assignment.is_polling and idle_for > self._options.max_poll_interval

    async def _leave_for_slow_poll(self) -> None:
        committer = self._rebalance.committer
        with trio.move_on_after(self._options.session_timeout / 3):
            await committer.try_to_commit_finished()
        async with committer.turn:
            if not self._is_stuck():
                return
            records = self._assignment.unfinished
            logger.warning(
                "Leaving %s until the next poll: the application has not asked for records for "
                "%g s (max_poll_interval).%s Raise the interval, or poll for fewer records.",
                self._coordinator,
                self._options.max_poll_interval,
                f" It was handed {records[0].topic_partition} from offset {records[0].offset}, "
                "which may be read again."
                if records
                else "",
            )
            self._was_too_slow = True
            self._must_join.set()
            await self.leave()

    def _look_for_changes(self, subscription: Subscription) -> None:
        subscription.look_for_missing()
        is_stale = subscription.topics != self._joined_with
        if is_stale or self._cluster.partitions(self.shared_topics) != self._shared_partitions:
            self._must_join.set()

    async def _heartbeat(self) -> None:
        identity, sent_at = self.identity(), trio.current_time()
        try:
            request = HeartbeatRequest(self._coordinator.group, *identity)
            response = await self._coordinator.call(HEARTBEAT, request)
            if response.error_code in (ErrorCode.NONE, ErrorCode.REBALANCE_IN_PROGRESS):
                self._heard_at = max(self._heard_at, sent_at)
            self._coordinator.check(response.error_code, "stay in")
        except KafkaError as error:
            if self._is_current(identity) and not self._handle_error(error):
                raise


@contextlib.contextmanager
def _blaming(assignor: Assignor) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise KafkaError(f"The assignor {assignor.name!r} failed with {cause}") from error
