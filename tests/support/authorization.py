"""For every API, a request that harms nothing, and the permissions that Kafka wants for it."""

import dataclasses
from typing import NamedTuple

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages import (
    add_offsets_to_txn,
    add_partitions_to_txn,
    alter_client_quotas,
    alter_configs,
    alter_partition_reassignments,
    alter_user_scram_credentials,
    api_versions,
    client_quotas,
    consumer_group_describe,
    consumer_group_heartbeat,
    create_acls,
    create_partitions,
    create_topics,
    delete_acls,
    delete_groups,
    delete_records,
    delete_topics,
    describe_acls,
    describe_client_quotas,
    describe_cluster,
    describe_configs,
    describe_groups,
    describe_log_dirs,
    describe_producers,
    describe_transactions,
    describe_user_scram_credentials,
    elect_leaders,
    end_txn,
    fetch,
    find_coordinator,
    heartbeat,
    incremental_alter_configs,
    init_producer_id,
    join_group,
    leave_group,
    list_groups,
    list_offsets,
    list_partition_reassignments,
    list_transactions,
    metadata,
    offset_commit,
    offset_delete,
    offset_fetch,
    offset_for_leader_epoch,
    produce,
    sasl_authenticate,
    sasl_handshake,
    sync_group,
    txn_offset_commit,
    write_txn_markers,
)
from kafkalite.protocol.messages.common import TopicIndexes, TopicPartitions
from tests.support.wire import MB, Wire, batch_of

AUTHORIZER = {"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer"}
DENIALS = {code for code in ErrorCode if code.name.endswith("AUTHORIZATION_FAILED")}
NO_PRODUCER = 2**40, 0
_TIMEOUT_MS = 20_000


def log_in(address, user, password):
    wire = Wire(address)
    wire.call(sasl_handshake.SASL_HANDSHAKE, sasl_handshake.SaslHandshakeRequest("PLAIN"))
    token = sasl_authenticate.SaslAuthenticateRequest(f"\0{user}\0{password}".encode())
    assert wire.call(sasl_authenticate.SASL_AUTHENTICATE, token).error_code == 0
    return wire


def denials_in(value):
    """The authorization errors anywhere in a response."""
    if isinstance(value, describe_log_dirs.DescribeLogDirsResponse) and not value.results:
        return {ErrorCode.CLUSTER_AUTHORIZATION_FAILED}  # all that its older versions can say
    if isinstance(value, list):
        return set().union(*map(denials_in, value))
    if not dataclasses.is_dataclass(value):
        return set()
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    codes = {fields.get("error_code"), fields.get("partition_error_code")}
    return (codes & DENIALS) | denials_in(list(fields.values()))


class Names(NamedTuple):
    topics: dict  # each one's id
    group: str
    transactional_id: str

    @property
    def absent(self):
        """Names of no topic, which start as those of the topics do."""
        return [f"{name}-absent" for name in self.topics]


class Case(NamedTuple):
    needs: tuple  # each is "RESOURCE_TYPE OPERATION"
    request: object  # a function of `Names`


CASES = {}


def _case(api, *needs):
    def register(request):
        CASES[api] = Case(needs, request)

    return register


def _simple(api, needs, arguments=lambda n: ()):
    CASES[api] = Case(needs, lambda n: api.request_type(*arguments(n)))


_READ_GROUP, _WRITE_ID = ("group read",), ("transactional_id write",)

_simple(api_versions.API_VERSIONS, (), lambda n: ("tests", "1"))
_simple(sasl_handshake.SASL_HANDSHAKE, ())
_simple(sasl_authenticate.SASL_AUTHENTICATE, ())
_simple(describe_cluster.DESCRIBE_CLUSTER, (), lambda n: (True,))
_simple(list_groups.LIST_GROUPS, ())
_simple(list_transactions.LIST_TRANSACTIONS, ())
_simple(heartbeat.HEARTBEAT, _READ_GROUP, lambda n: (n.group, 1, "nobody"))
_simple(sync_group.SYNC_GROUP, _READ_GROUP, lambda n: (n.group, 1, "nobody", None, "consumer", "a"))
_simple(describe_groups.DESCRIBE_GROUPS, ("group describe",), lambda n: ([n.group], True))
_simple(
    consumer_group_describe.CONSUMER_GROUP_DESCRIBE,
    ("group describe",),
    lambda n: ([n.group], True),
)
_simple(
    consumer_group_heartbeat.CONSUMER_GROUP_HEARTBEAT,
    (*_READ_GROUP, "topic describe"),
    lambda n: (n.group, "nobody", 1, None, None, -1, list(n.topics)),
)
_simple(delete_groups.DELETE_GROUPS, ("group delete",), lambda n: ([f"{n.group}-absent"],))
_simple(find_coordinator.FIND_COORDINATOR, ("group describe",), lambda n: (n.group, 0, [n.group]))
_simple(init_producer_id.INIT_PRODUCER_ID, _WRITE_ID, lambda n: (n.transactional_id, 60_000))
_simple(end_txn.END_TXN, _WRITE_ID, lambda n: (n.transactional_id, *NO_PRODUCER))
_simple(
    add_offsets_to_txn.ADD_OFFSETS_TO_TXN,
    _WRITE_ID + _READ_GROUP,
    lambda n: (n.transactional_id, *NO_PRODUCER, n.group),
)
_simple(
    describe_transactions.DESCRIBE_TRANSACTIONS,
    ("transactional_id describe",),
    lambda n: ([n.transactional_id],),
)
_simple(describe_log_dirs.DESCRIBE_LOG_DIRS, ("cluster describe",))
_simple(describe_acls.DESCRIBE_ACLS, ("cluster describe",), lambda n: (2, "-", 3, None, None, 1, 1))


@_case(metadata.METADATA, "topic describe")
def _(n):
    topics = [metadata.MetadataRequestTopic(name=name) for name in n.topics]
    return metadata.MetadataRequest(topics, False, True, True)


@_case(produce.PRODUCE, "topic write")
def _(n):
    data = [produce.PartitionProduceData(0, batch_of(b"x"))]
    topics = [produce.TopicProduceData(name, data) for name in n.topics]
    return produce.ProduceRequest(None, -1, _TIMEOUT_MS, topics)


@_case(fetch.FETCH, "topic read")
def _(n):
    wanted = [fetch.FetchPartition(0, partition_max_bytes=MB)]
    return fetch.FetchRequest(topics=[fetch.FetchTopic(*t, wanted) for t in n.topics.items()])


@_case(list_offsets.LIST_OFFSETS, "topic describe")
def _(n):
    wanted = [list_offsets.ListOffsetsPartition(0, -1, list_offsets.EARLIEST_TIMESTAMP)]
    topics = [list_offsets.ListOffsetsTopic(name, wanted) for name in n.topics]
    return list_offsets.ListOffsetsRequest(-1, 0, topics)


@_case(offset_for_leader_epoch.OFFSET_FOR_LEADER_EPOCH, "topic describe")
def _(n):
    wanted = [offset_for_leader_epoch.OffsetForLeaderPartition(0, -1, 0)]
    topics = [offset_for_leader_epoch.OffsetForLeaderTopic(name, wanted) for name in n.topics]
    return offset_for_leader_epoch.OffsetForLeaderEpochRequest(topics=topics)


@_case(delete_records.DELETE_RECORDS, "topic delete")
def _(n):
    wanted = [delete_records.DeleteRecordsPartition(0, 0)]
    topics = [delete_records.DeleteRecordsTopic(name, wanted) for name in n.topics]
    return delete_records.DeleteRecordsRequest(topics, _TIMEOUT_MS)


@_case(describe_producers.DESCRIBE_PRODUCERS, "topic read")
def _(n):
    topics = [TopicIndexes(name, [0]) for name in n.topics]
    return describe_producers.DescribeProducersRequest(topics)


@_case(create_topics.CREATE_TOPICS, "topic create")
def _(n):
    topics = [create_topics.CreatableTopic(name, 1, 99) for name in n.absent]
    return create_topics.CreateTopicsRequest(topics, _TIMEOUT_MS)


@_case(create_partitions.CREATE_PARTITIONS, "topic alter")
def _(n):
    topics = [create_partitions.CreatePartitionsTopic(name, 9) for name in n.topics]
    return create_partitions.CreatePartitionsRequest(topics, _TIMEOUT_MS, True)


@_case(delete_topics.DELETE_TOPICS, "topic delete")
def _(n):
    topics = [delete_topics.DeleteTopicState(name, NO_ID) for name in n.absent]
    return delete_topics.DeleteTopicsRequest(topics, n.absent, _TIMEOUT_MS)


@_case(describe_configs.DESCRIBE_CONFIGS, "topic describe_configs")
def _(n):
    resources = [describe_configs.DescribeConfigsResource(2, t, ["flush.ms"]) for t in n.topics]
    return describe_configs.DescribeConfigsRequest(resources, True)


@_case(alter_configs.ALTER_CONFIGS, "topic alter_configs")
def _(n):
    resources = [alter_configs.AlterConfigsResource(2, name, []) for name in n.topics]
    return alter_configs.AlterConfigsRequest(resources, True)


@_case(incremental_alter_configs.INCREMENTAL_ALTER_CONFIGS, "topic alter_configs")
def _(n):
    resources = [incremental_alter_configs.AlterConfigsResource(2, name, []) for name in n.topics]
    return incremental_alter_configs.IncrementalAlterConfigsRequest(resources, True)


@_case(describe_client_quotas.DESCRIBE_CLIENT_QUOTAS, "cluster describe_configs")
def _(n):
    wanted = describe_client_quotas.ComponentData("user", 0, n.group)
    return describe_client_quotas.DescribeClientQuotasRequest([wanted])


@_case(alter_client_quotas.ALTER_CLIENT_QUOTAS, "cluster alter_configs")
def _(n):
    entry = alter_client_quotas.QuotaAlteration([client_quotas.EntityData("user", n.group)])
    return alter_client_quotas.AlterClientQuotasRequest([entry], True)


@_case(elect_leaders.ELECT_LEADERS, "cluster alter")
def _(n):
    topics = [TopicPartitions(name, [0]) for name in n.topics]
    return elect_leaders.ElectLeadersRequest(0, topics)


@_case(alter_partition_reassignments.ALTER_PARTITION_REASSIGNMENTS, "cluster alter")
def _(n):
    cancel = [alter_partition_reassignments.ReassignablePartition(0)]
    topics = [alter_partition_reassignments.ReassignableTopic(name, cancel) for name in n.topics]
    return alter_partition_reassignments.AlterPartitionReassignmentsRequest(_TIMEOUT_MS, topics)


@_case(list_partition_reassignments.LIST_PARTITION_REASSIGNMENTS, "cluster describe")
def _(n):
    topics = [TopicIndexes(t, [0]) for t in n.topics]
    return list_partition_reassignments.ListPartitionReassignmentsRequest(_TIMEOUT_MS, topics)


@_case(join_group.JOIN_GROUP, *_READ_GROUP)
def _(n):
    protocols = [join_group.JoinGroupRequestProtocol("a")]
    return join_group.JoinGroupRequest(n.group, 1, 1, "", None, "consumer", protocols)


@_case(leave_group.LEAVE_GROUP, *_READ_GROUP)
def _(n):
    return leave_group.LeaveGroupRequest(n.group, "nobody", [leave_group.MemberIdentity("nobody")])


@_case(offset_commit.OFFSET_COMMIT, *_READ_GROUP, "topic read")
def _(n):
    offsets = [offset_commit.OffsetCommitRequestPartition(0, 7)]
    topics = [offset_commit.OffsetCommitRequestTopic(name, offsets) for name in n.topics]
    return offset_commit.OffsetCommitRequest(n.group, topics=topics)


@_case(offset_fetch.OFFSET_FETCH, "group describe", "topic describe")
def _(n):
    topics = [TopicIndexes(name, [0]) for name in n.topics]
    groups = [offset_fetch.OffsetFetchRequestGroup(n.group, topics=topics)]
    return offset_fetch.OffsetFetchRequest(n.group, topics, groups)


@_case(offset_delete.OFFSET_DELETE, "group delete", "topic read")
def _(n):
    partitions = [offset_delete.OffsetDeleteRequestPartition(1)]
    topics = [offset_delete.OffsetDeleteRequestTopic(name, partitions) for name in n.topics]
    return offset_delete.OffsetDeleteRequest(n.group, topics)


@_case(add_partitions_to_txn.ADD_PARTITIONS_TO_TXN, *_WRITE_ID, "topic write")
def _(n):
    topics = [add_partitions_to_txn.AddPartitionsToTxnTopic(name, [0]) for name in n.topics]
    return add_partitions_to_txn.AddPartitionsToTxnRequest(n.transactional_id, *NO_PRODUCER, topics)


@_case(txn_offset_commit.TXN_OFFSET_COMMIT, *_WRITE_ID, *_READ_GROUP, "topic read")
def _(n):
    offsets = [txn_offset_commit.TxnOffsetCommitRequestPartition(9, 7)]
    topics = [txn_offset_commit.TxnOffsetCommitRequestTopic(name, offsets) for name in n.topics]
    return txn_offset_commit.TxnOffsetCommitRequest(
        n.transactional_id, n.group, *NO_PRODUCER, topics=topics
    )


@_case(write_txn_markers.WRITE_TXN_MARKERS, "cluster alter")
def _(n):
    topics = [TopicIndexes(name, [0]) for name in n.absent]
    marker = write_txn_markers.WritableTxnMarker(*NO_PRODUCER, False, topics)
    return write_txn_markers.WriteTxnMarkersRequest([marker])


@_case(describe_user_scram_credentials.DESCRIBE_USER_SCRAM_CREDENTIALS, "cluster describe")
def _(n):
    users = [describe_user_scram_credentials.UserName("nobody")]
    return describe_user_scram_credentials.DescribeUserScramCredentialsRequest(users)


@_case(alter_user_scram_credentials.ALTER_USER_SCRAM_CREDENTIALS, "cluster alter")
def _(n):
    deletion = alter_user_scram_credentials.ScramCredentialDeletion("nobody", 1)
    return alter_user_scram_credentials.AlterUserScramCredentialsRequest([deletion])


@_case(create_acls.CREATE_ACLS, "cluster alter")
def _(n):
    return create_acls.CreateAclsRequest([create_acls.AclCreation(2, "", 3, "User:x", "*", 3, 3)])


@_case(delete_acls.DELETE_ACLS, "cluster alter")
def _(n):
    return delete_acls.DeleteAclsRequest(
        [delete_acls.DeleteAclsFilter(2, "-", 3, None, None, 1, 1)]
    )
