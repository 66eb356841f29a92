"""`Admin`, the public class of this package."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Literal

import trio

from kafkalite.client import _admin
from kafkalite.client._admin.batches import in_batches
from kafkalite.client._admin.results import (
    Acl,
    BrokerInfo,
    ClusterInfo,
    ConfigInfo,
    ElectionResult,
    GroupInfo,
    LogDirInfo,
    PartitionInfo,
    ProducerInfo,
    ReplicaAssignment,
    TopicInfo,
    TransactionInfo,
)
from kafkalite.client._cluster import Args, Bootstrap, Cluster, T
from kafkalite.client._environment import Environment
from kafkalite.client._errors import BrokerError, refusal, topic_refusal
from kafkalite.client._lifetime import Client
from kafkalite.client._model import Commit, TopicPartition
from kafkalite.client._options import (
    as_offsets,
    as_partitions,
    names,
    require_choice,
    require_int,
    require_seconds,
    require_text,
    require_type,
)
from kafkalite.client._security import Security
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import format_id
from kafkalite.protocol.messages.metadata import MetadataResponseTopic

if TYPE_CHECKING:
    from kafkalite.client._coordinator import GroupCoordinator

_OFFSETS_PER_REQUEST = 2000  # a coordinator stores them in one batch, of at most a megabyte
_MAX_TOPICS_NAMED = 50_000


class Admin(Client):
    """Manages a cluster. Each call rides out failovers for up to `timeout` seconds."""

    def __init__(
        self,
        bootstrap: Bootstrap,
        *,
        security: Security | None = None,
        client_id: str = "kafkalite",
        timeout: float = 30.0,
        _environment: Environment | None = None,
    ) -> None:
        super().__init__(Cluster(bootstrap, client_id, timeout, _environment, security))

    def _running(self, nursery: trio.Nursery) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def describe_cluster(self) -> ClusterInfo:
        response = await self._retry(Cluster.metadata, [])
        brokers = sorted(BrokerInfo(b.node_id, b.host, b.port, b.rack) for b in response.brokers)
        controller = response.controller_id if response.controller_id >= 0 else None
        return ClusterInfo(response.cluster_id or "", controller, brokers)

    async def list_topics(self, *, include_internal: bool = False) -> list[str]:
        topics = (await self._retry(Cluster.metadata, None)).topics
        return sorted(t.name or "" for t in topics if include_internal or not t.is_internal)

    async def describe_topics(self, topics: str | Iterable[str] | None = None) -> list[TopicInfo]:
        """The named topics, or all of them with the internal ones, in order of name."""
        self._require_open()
        found: list[TopicInfo] = []
        for batch in [None] if topics is None else in_batches(names(topics)):
            found += map(_topic_info, (await self._retry(Cluster.metadata, batch)).topics)
        return sorted(found)

    async def create_topic(
        self,
        topic: str,
        *,
        partitions: int | None = None,
        replication_factor: int | None = None,
        assignment: Sequence[Sequence[int]] | None = None,
        configs: Mapping[str, str | float] | None = None,
    ) -> None:
        """Counts default to the broker's. Or give `assignment`: each partition's replicas."""
        await _admin.topics.create(
            self._open_cluster(), topic, partitions, replication_factor, assignment, configs or {}
        )

    async def grow_topic(
        self, topic: str, *, partitions: int, assignment: Sequence[Sequence[int]] | None = None
    ) -> None:
        """`partitions` is the new total, and `assignment` places only the added ones."""
        await _admin.topics.grow(self._open_cluster(), topic, partitions, assignment)

    async def delete_topic(self, topic: str) -> None:
        await _admin.topics.delete(self._open_cluster(), topic)

    async def describe_configs(
        self, kind: Literal["topic", "broker"], resources: str | int | Iterable[str | int]
    ) -> dict[str, dict[str, ConfigInfo]]:
        """Every setting of each resource. A broker goes by its id; "" is the brokers' default."""
        return await _admin.configs.describe(self._open_cluster(), kind, resources)

    async def alter_configs(
        self,
        kind: Literal["topic", "broker"],
        resource: str | int,
        changes: Mapping[str, str | float | None],
    ) -> None:
        """Change the given settings and leave the rest. None returns a setting to its default."""
        await _admin.configs.alter(self._open_cluster(), kind, resource, changes)

    async def list_offsets(
        self,
        partitions: Iterable[TopicPartition],
        *,
        at: Literal["earliest", "latest", "max-timestamp"] | int = "latest",
        read_committed: bool = False,
    ) -> dict[TopicPartition, int]:
        """With a timestamp, the first offset at or after it. Partitions with none are left out.

        With `read_committed`, a partition ends where its oldest open transaction begins.
        """
        from kafkalite.client._offsets import NAMED_TIMES, list_offsets

        require_type(bool, read_committed=read_committed)
        if isinstance(at, str):
            require_choice("at", at, NAMED_TIMES)
        else:
            require_int("at", at, -(2**63))
        time = NAMED_TIMES[at] if isinstance(at, str) else max(at, 0)
        found: dict[TopicPartition, int | None] = {}
        for batch in in_batches(await self._existing(partitions)):
            found |= await list_offsets(self._cluster, batch, time, read_committed)
        return {partition: offset for partition, offset in found.items() if offset is not None}

    async def delete_records(
        self, partition: TopicPartition, *, before: int | Literal["latest"]
    ) -> int:
        """Drop the records below an offset. Returns the partition's new earliest offset."""
        if before != "latest":
            require_int("before", before)
        (partition,) = await self._existing([partition])
        offset = -1 if before == "latest" else before
        return await self._retry(_admin.partitions.delete_records, partition, offset)

    async def elect_leaders(
        self, partitions: Iterable[TopicPartition] | None = None, *, unclean: bool = False
    ) -> ElectionResult:
        """Return leadership to the preferred replicas, by default of every partition.

        With `unclean`, give leaderless partitions any live replica instead, which can lose records.
        """
        self._require_open()
        require_type(bool, unclean=unclean)
        batches = [None] if partitions is None else in_batches(sorted(as_partitions(partitions)))
        result = ElectionResult([], [], {})
        for batch in batches:
            part = await self._retry(_admin.partitions.elect_leaders, batch, unclean)
            result.elected.extend(part.elected)
            result.not_needed.extend(part.not_needed)
            result.failed.update(part.failed)
        return result

    async def reassign_partitions(
        self, targets: Mapping[TopicPartition, Sequence[int] | None]
    ) -> dict[TopicPartition, BrokerError]:
        """Start moving each partition to those replicas, or with None cancel its move.

        Returns those that were refused. The others go ahead.
        """
        return await _admin.reassignments.alter(self._open_cluster(), targets)

    async def list_reassignments(self) -> dict[TopicPartition, ReplicaAssignment]:
        """The partitions that are being moved."""
        return await self._retry(_admin.reassignments.list_moving)

    async def list_assignments(self) -> dict[TopicPartition, ReplicaAssignment]:
        """Every partition's replicas, whether it is being moved or not."""
        return await self._retry(_admin.reassignments.list_all)

    async def list_groups(
        self, *, skip_offline: bool = False, protocol: str | None = None
    ) -> dict[str, str]:
        """Each group's state, by its name. Without `skip_offline`, all must have a coordinator.

        `protocol` keeps only the groups that use it: "classic" or "consumer".
        """
        require_type(bool, skip_offline=skip_offline)
        if protocol not in (None, "classic", "consumer"):
            raise ValueError(f'protocol must be "classic" or "consumer", not {protocol!r}')
        return await self._retry(_admin.groups.list_all, skip_offline, protocol)

    async def describe_group(self, group: str) -> GroupInfo:
        return await self._retry(_admin.groups.describe, self._coordinator(group))

    async def delete_group(self, group: str) -> None:
        """Remove a group that has no members, with its offsets."""
        await _admin.groups.delete(self._cluster, self._coordinator(group))

    async def remove_group_member(self, group: str, member_id: str) -> None:
        """Spare the group a dead member's session timeout. One that is alive joins again."""
        require_text("member_id", member_id)
        coordinator = self._coordinator(group)
        await self._cluster.retry(_admin.groups.remove_member, coordinator, member_id)

    async def list_group_offsets(self, group: str) -> dict[TopicPartition, int]:
        """The committed offsets: where the group would resume each partition."""
        return await self._cluster.retry(self._coordinator(group).fetch_offsets, None)

    async def alter_group_offsets(self, group: str, offsets: Mapping[TopicPartition, int]) -> None:
        """Commit offsets on behalf of a group that has no members."""
        coordinator = self._coordinator(group)
        commits = {partition: Commit(offset) for partition, offset in as_offsets(offsets).items()}
        await self._existing(commits)
        for batch in in_batches(commits.items(), _OFFSETS_PER_REQUEST):
            await self._cluster.retry(coordinator.commit, dict(batch))

    async def delete_group_offsets(self, group: str, partitions: Iterable[TopicPartition]) -> None:
        """Forget a group's offsets in topics that none of its members subscribes to."""
        coordinator = self._coordinator(group)
        for batch in in_batches(await self._existing(partitions), _OFFSETS_PER_REQUEST):
            await self._cluster.retry(_admin.groups.delete_offsets, coordinator, batch)

    async def describe_users(
        self, users: str | Iterable[str] | None = None
    ) -> dict[str, dict[str, int]]:
        """For each SCRAM user, or for those named, the iterations of each of its mechanisms."""
        wanted = None if users is None else names(users)
        return await _admin.users.describe(self._open_cluster(), wanted)

    async def set_password(
        self, user: str, password: str, *, mechanism: str = "SCRAM-SHA-512", iterations: int = 4096
    ) -> None:
        """Add a SCRAM user, or change its password. The password is salted before it is sent."""
        await _admin.users.set_password(self._open_cluster(), user, password, mechanism, iterations)

    async def delete_password(self, user: str, *, mechanism: str = "SCRAM-SHA-512") -> None:
        """kafkalite's brokers also close the connections that logged in with it."""
        await _admin.users.delete_password(self._open_cluster(), user, mechanism)

    async def describe_quotas(self) -> dict[tuple[str | None, str | None], dict[str, float]]:
        """By user and client id. Each is a name, "" for the default, or None if it is no part."""
        return await self._retry(_admin.quotas.describe)

    async def alter_quotas(
        self,
        changes: Mapping[str, float | None],
        *,
        user: str | None = None,
        client_id: str | None = None,
    ) -> None:
        """Set rates, or remove them with None. The name "" is the default."""
        await _admin.quotas.alter(self._open_cluster(), changes, user, client_id)

    async def describe_log_dirs(
        self, brokers: Iterable[int] | None = None
    ) -> dict[int, list[LogDirInfo]]:
        """The data directories of every live broker, or of those given, and what is in them."""
        wanted = None if brokers is None else list(brokers)
        return await _admin.log_dirs.describe(self._open_cluster(), wanted)

    async def list_transactions(self, *, longer_than: float | None = None) -> list[TransactionInfo]:
        """Every transactional id, or those whose latest transaction began over so long ago."""
        if longer_than is not None:
            require_seconds("longer_than", longer_than)
        return await self._retry(_admin.transactions.list_all, longer_than)

    async def describe_transaction(self, transactional_id: str) -> TransactionInfo:
        from kafkalite.client._coordinator import TransactionCoordinator

        coordinator = TransactionCoordinator(self._open_cluster(), transactional_id)
        return await self._cluster.retry(_admin.transactions.describe, coordinator)

    async def fence_producers(self, transactional_ids: str | Iterable[str]) -> None:
        """Shut out the producers with these ids, and return once their transactions have ended."""
        from kafkalite.client._coordinator import TransactionCoordinator

        cluster = self._open_cluster()
        for coordinator in [TransactionCoordinator(cluster, i) for i in names(transactional_ids)]:
            await cluster.retry(_admin.transactions.fence, coordinator)

    async def describe_producers(
        self, partitions: Iterable[TopicPartition], *, broker: int | None = None
    ) -> dict[TopicPartition, list[ProducerInfo]]:
        """The idempotent and transactional producers known to the leaders, or to one broker."""
        if broker is not None:
            require_int("broker", broker)
        found: dict[TopicPartition, list[ProducerInfo]] = {}
        for batch in in_batches(sorted(await self._existing(partitions))):
            found |= await self._retry(_admin.transactions.describe_producers, batch, broker)
        return found

    async def abort_transaction(
        self,
        partition: TopicPartition,
        *,
        producer_id: int,
        producer_epoch: int,
        coordinator_epoch: int,
    ) -> None:
        """Write an abort marker to one partition, for a transaction that no coordinator will end.

        A live transaction is refused, since its other partitions could still commit.
        """
        require_int("producer_id", producer_id)
        require_int("producer_epoch", producer_epoch, 0, 2**15 - 1)
        require_int("coordinator_epoch", coordinator_epoch, -(2**31), 2**31 - 1)
        (partition,) = await self._existing([partition])
        await self._retry(_admin.transactions.refuse_if_live, partition, producer_id)
        producer = producer_id, producer_epoch
        await self._retry(_admin.transactions.abort, partition, producer, coordinator_epoch)

    async def create_acls(self, acls: Acl | Iterable[Acl]) -> None:
        """One that is there already counts as added. One that is refused stops no others."""
        await _admin.acls.create(self._open_cluster(), acls)

    async def describe_acls(
        self,
        resource_type: str | None = None,
        name: str | None = None,
        *,
        principal: str | None = None,
        operation: str | None = None,
        permission: str | None = None,
        host: str | None = None,
        pattern_type: str | None = None,
    ) -> list[Acl]:
        """Those with the fields given. `pattern_type="match"` finds all that bear on the name."""
        fields = resource_type, name, principal, operation, permission, host, pattern_type
        return await self._retry(_admin.acls.describe, _admin.acls.Filter(*fields))

    async def delete_acls(
        self,
        resource_type: str,
        name: str | None = None,
        *,
        principal: str | None = None,
        operation: str | None = None,
        permission: str | None = None,
        host: str | None = None,
        pattern_type: str | None = None,
    ) -> list[Acl]:
        """Remove what `describe_acls` would find, and return it. The type can be "any"."""
        require_text("resource_type", resource_type)  # None would match every ACL
        fields = resource_type, name, principal, operation, permission, host, pattern_type
        return await _admin.acls.delete(self._open_cluster(), [_admin.acls.Filter(*fields)])

    async def _delete_acls_together(self, filters: Iterable[Mapping[str, str]]) -> list[Acl]:
        """For kl-acls. Each has arguments of `delete_acls`, and the broker makes one search."""
        wanted = [_admin.acls.Filter(**fields) for fields in filters]
        return await _admin.acls.delete(self._open_cluster(), wanted)

    def _open_cluster(self) -> Cluster:
        self._require_open()
        return self._cluster

    async def _retry(self, attempt: Callable[[Cluster, *Args], Awaitable[T]], *args: *Args) -> T:
        return await self._open_cluster().retry(attempt, self._cluster, *args)

    async def _existing(self, partitions: Iterable[TopicPartition]) -> list[TopicPartition]:
        self._require_open()
        wanted = as_partitions(partitions)
        for batch in in_batches(wanted):
            await self._cluster.require(batch)
            # A refresh names every topic in use, and one request could not hold many more.
            self._cluster.tracks_all_topics |= len(self._cluster.topics) > _MAX_TOPICS_NAMED
        return wanted

    def _coordinator(self, group: str) -> "GroupCoordinator":
        from kafkalite.client._coordinator import GroupCoordinator

        return GroupCoordinator(self._open_cluster(), group)


def _topic_info(topic: MetadataResponseTopic) -> TopicInfo:
    name = topic.name or ""
    if topic.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
        raise refusal(topic.error_code, f"describe topic {name!r}", "It does not exist", final=True)
    if topic.error_code not in (ErrorCode.NONE, ErrorCode.LEADER_NOT_AVAILABLE):  # being created
        raise topic_refusal(topic.error_code, "describe", name)
    partitions = [
        PartitionInfo(
            partition.partition_index,
            partition.leader_id if partition.leader_id >= 0 else None,
            partition.leader_epoch,
            partition.replica_nodes,
            partition.isr_nodes,
            partition.offline_replicas,
        )
        for partition in topic.partitions
    ]
    return TopicInfo(name, format_id(topic.topic_id), topic.is_internal, sorted(partitions))
