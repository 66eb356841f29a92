"""Every API that clients may call. ApiVersions and the table in the docs are made from this."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kafkalite.broker import guards
from kafkalite.broker.api import (
    acls,
    cluster,
    configs,
    fetch,
    find_coordinator,
    group_admin,
    group_membership,
    group_offsets,
    log_dirs,
    metadata,
    offsets,
    produce,
    quotas,
    reassignments,
    topics,
    transaction_admin,
    transactions,
    users,
    versions,
)
from kafkalite.broker.api.context import Context
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol.acls import Operation
from kafkalite.protocol.api import Api
from kafkalite.protocol.messages.add_offsets_to_txn import ADD_OFFSETS_TO_TXN
from kafkalite.protocol.messages.add_partitions_to_txn import ADD_PARTITIONS_TO_TXN
from kafkalite.protocol.messages.alter_client_quotas import ALTER_CLIENT_QUOTAS
from kafkalite.protocol.messages.alter_configs import ALTER_CONFIGS
from kafkalite.protocol.messages.alter_partition_reassignments import ALTER_PARTITION_REASSIGNMENTS
from kafkalite.protocol.messages.alter_user_scram_credentials import ALTER_USER_SCRAM_CREDENTIALS
from kafkalite.protocol.messages.api_versions import (
    API_VERSIONS,
    ApiVersionsRequest,
    ApiVersionsResponse,
)
from kafkalite.protocol.messages.create_acls import CREATE_ACLS
from kafkalite.protocol.messages.create_partitions import CREATE_PARTITIONS
from kafkalite.protocol.messages.create_topics import CREATE_TOPICS
from kafkalite.protocol.messages.delete_acls import DELETE_ACLS
from kafkalite.protocol.messages.delete_groups import DELETE_GROUPS
from kafkalite.protocol.messages.delete_records import DELETE_RECORDS
from kafkalite.protocol.messages.delete_topics import DELETE_TOPICS
from kafkalite.protocol.messages.describe_acls import DESCRIBE_ACLS
from kafkalite.protocol.messages.describe_client_quotas import DESCRIBE_CLIENT_QUOTAS
from kafkalite.protocol.messages.describe_cluster import DESCRIBE_CLUSTER
from kafkalite.protocol.messages.describe_configs import DESCRIBE_CONFIGS
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS
from kafkalite.protocol.messages.describe_log_dirs import DESCRIBE_LOG_DIRS
from kafkalite.protocol.messages.describe_producers import DESCRIBE_PRODUCERS
from kafkalite.protocol.messages.describe_transactions import DESCRIBE_TRANSACTIONS
from kafkalite.protocol.messages.describe_user_scram_credentials import (
    DESCRIBE_USER_SCRAM_CREDENTIALS,
)
from kafkalite.protocol.messages.elect_leaders import ELECT_LEADERS
from kafkalite.protocol.messages.end_txn import END_TXN
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR
from kafkalite.protocol.messages.heartbeat import HEARTBEAT
from kafkalite.protocol.messages.incremental_alter_configs import INCREMENTAL_ALTER_CONFIGS
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID
from kafkalite.protocol.messages.join_group import JOIN_GROUP
from kafkalite.protocol.messages.leave_group import LEAVE_GROUP
from kafkalite.protocol.messages.list_groups import LIST_GROUPS
from kafkalite.protocol.messages.list_offsets import LIST_OFFSETS
from kafkalite.protocol.messages.list_partition_reassignments import LIST_PARTITION_REASSIGNMENTS
from kafkalite.protocol.messages.list_transactions import LIST_TRANSACTIONS
from kafkalite.protocol.messages.metadata import METADATA
from kafkalite.protocol.messages.offset_commit import OFFSET_COMMIT
from kafkalite.protocol.messages.offset_delete import OFFSET_DELETE
from kafkalite.protocol.messages.offset_fetch import OFFSET_FETCH
from kafkalite.protocol.messages.offset_for_leader_epoch import OFFSET_FOR_LEADER_EPOCH
from kafkalite.protocol.messages.produce import PRODUCE
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE
from kafkalite.protocol.messages.sync_group import SYNC_GROUP
from kafkalite.protocol.messages.txn_offset_commit import TXN_OFFSET_COMMIT
from kafkalite.protocol.messages.write_txn_markers import WRITE_TXN_MARKERS

Request = TypeVar("Request")
Response = TypeVar("Response")


@dataclass(frozen=True)
class Handler(Generic[Request, Response]):
    api: Api[Request, Response]
    handle: Callable[[Context, Request], Awaitable[Response | PendingReply | None]]
    guard: guards.Guard  # with no default, so that no API is served without a rule

    @property
    def versions(self) -> range:
        """Always from 0: librdkafka turns features off when it misses their oldest version."""
        return self.api.versions

    def guarded(self, context: Context, request: Request) -> Awaitable[Any]:
        """What stands in for `handle` when there is an authorizer."""
        return self.guard(guards.Call(self.api, self.handle, context), request)


async def _api_versions(context: Context, request: ApiVersionsRequest) -> ApiVersionsResponse:
    return versions.api_versions(context, request, {k: h.versions for k, h in HANDLERS.items()})


_ALL: list[Handler[Any, Any]] = [
    Handler(API_VERSIONS, _api_versions, guards.anyone),
    Handler(METADATA, metadata.metadata, guards.metadata.metadata),
    Handler(PRODUCE, produce.produce, guards.records.produce),
    Handler(FETCH, fetch.fetch, guards.records.fetch),
    Handler(LIST_OFFSETS, offsets.list_offsets, guards.on_topics(Operation.DESCRIBE)),
    Handler(
        OFFSET_FOR_LEADER_EPOCH,
        offsets.offset_for_leader_epoch,
        guards.records.offset_for_leader_epoch,
    ),
    Handler(DELETE_RECORDS, offsets.delete_records, guards.on_topics(Operation.DELETE)),
    Handler(CREATE_TOPICS, topics.create_topics, guards.topics.create_topics),
    Handler(DELETE_TOPICS, topics.delete_topics, guards.topics.delete_topics),
    Handler(CREATE_PARTITIONS, topics.create_partitions, guards.topics.create_partitions),
    Handler(DESCRIBE_CLUSTER, cluster.describe_cluster, guards.metadata.describe_cluster),
    Handler(ELECT_LEADERS, cluster.elect_leaders, guards.on_cluster(Operation.ALTER)),
    Handler(
        ALTER_PARTITION_REASSIGNMENTS,
        reassignments.alter_partition_reassignments,
        guards.on_cluster(Operation.ALTER),
    ),
    Handler(
        LIST_PARTITION_REASSIGNMENTS,
        reassignments.list_partition_reassignments,
        guards.on_cluster(Operation.DESCRIBE),
    ),
    Handler(FIND_COORDINATOR, find_coordinator.find_coordinator, guards.groups.find_coordinator),
    Handler(JOIN_GROUP, group_membership.join_group, guards.on_group(Operation.READ)),
    Handler(SYNC_GROUP, group_membership.sync_group, guards.on_group(Operation.READ)),
    Handler(HEARTBEAT, group_membership.heartbeat, guards.on_group(Operation.READ)),
    Handler(LEAVE_GROUP, group_membership.leave_group, guards.on_group(Operation.READ)),
    Handler(OFFSET_COMMIT, group_offsets.offset_commit, guards.groups.offset_commit),
    Handler(OFFSET_FETCH, group_offsets.offset_fetch, guards.groups.offset_fetch),
    Handler(OFFSET_DELETE, group_offsets.offset_delete, guards.groups.offset_delete),
    Handler(LIST_GROUPS, group_admin.list_groups, guards.groups.list_groups),
    Handler(DESCRIBE_GROUPS, group_admin.describe_groups, guards.groups.describe_groups),
    Handler(DELETE_GROUPS, group_admin.delete_groups, guards.groups.delete_groups),
    Handler(INIT_PRODUCER_ID, transactions.init_producer_id, guards.transactions.init_producer_id),
    Handler(
        ADD_PARTITIONS_TO_TXN,
        transactions.add_partitions_to_txn,
        guards.transactions.add_partitions_to_txn,
    ),
    Handler(
        ADD_OFFSETS_TO_TXN, transactions.add_offsets_to_txn, guards.transactions.add_offsets_to_txn
    ),
    Handler(
        TXN_OFFSET_COMMIT, group_offsets.txn_offset_commit, guards.transactions.txn_offset_commit
    ),
    Handler(END_TXN, transactions.end_txn, guards.transactions.end_txn),
    Handler(
        WRITE_TXN_MARKERS,
        transaction_admin.write_txn_markers,
        guards.transactions.write_txn_markers,
    ),
    Handler(
        LIST_TRANSACTIONS,
        transaction_admin.list_transactions,
        guards.transactions.list_transactions,
    ),
    Handler(
        DESCRIBE_TRANSACTIONS,
        transaction_admin.describe_transactions,
        guards.transactions.describe_transactions,
    ),
    Handler(
        DESCRIBE_PRODUCERS, transaction_admin.describe_producers, guards.on_topics(Operation.READ)
    ),
    Handler(
        DESCRIBE_CONFIGS, configs.describe_configs, guards.on_configs(Operation.DESCRIBE_CONFIGS)
    ),
    Handler(ALTER_CONFIGS, configs.alter_configs, guards.on_configs(Operation.ALTER_CONFIGS)),
    Handler(
        INCREMENTAL_ALTER_CONFIGS,
        configs.incremental_alter_configs,
        guards.on_configs(Operation.ALTER_CONFIGS),
    ),
    Handler(
        DESCRIBE_CLIENT_QUOTAS,
        quotas.describe_client_quotas,
        guards.on_cluster(Operation.DESCRIBE_CONFIGS),
    ),
    Handler(
        ALTER_CLIENT_QUOTAS, quotas.alter_client_quotas, guards.on_cluster(Operation.ALTER_CONFIGS)
    ),
    Handler(SASL_HANDSHAKE, users.sasl_handshake, guards.anyone),
    Handler(SASL_AUTHENTICATE, users.sasl_authenticate, guards.anyone),
    Handler(
        DESCRIBE_USER_SCRAM_CREDENTIALS,
        users.describe_user_scram_credentials,
        guards.on_cluster(Operation.DESCRIBE),
    ),
    Handler(
        ALTER_USER_SCRAM_CREDENTIALS,
        users.alter_user_scram_credentials,
        guards.on_cluster(Operation.ALTER),
    ),
    Handler(DESCRIBE_LOG_DIRS, log_dirs.describe_log_dirs, guards.on_cluster(Operation.DESCRIBE)),
    Handler(DESCRIBE_ACLS, acls.describe_acls, guards.on_cluster(Operation.DESCRIBE)),
    Handler(CREATE_ACLS, acls.create_acls, guards.on_cluster(Operation.ALTER)),
    Handler(DELETE_ACLS, acls.delete_acls, guards.on_cluster(Operation.ALTER)),
]

HANDLERS = {handler.api.key: handler for handler in sorted(_ALL, key=lambda h: h.api.key)}
