"""ACLs come and go at random, while alice asks for everything."""

from collections import defaultdict

from kafkalite.protocol.acls import CLUSTER_NAME, OPERATIONS, Operation, Permission, Resource
from kafkalite.protocol.acls import PatternType as Type
from kafkalite.protocol.compression import Compression
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import describe_configs as reading
from kafkalite.protocol.messages.add_partitions_to_txn import ADD_PARTITIONS_TO_TXN
from kafkalite.protocol.messages.consumer_group_describe import CONSUMER_GROUP_DESCRIBE
from kafkalite.protocol.messages.consumer_group_heartbeat import CONSUMER_GROUP_HEARTBEAT
from kafkalite.protocol.messages.create_acls import CREATE_ACLS, AclCreation, CreateAclsRequest
from kafkalite.protocol.messages.delete_acls import DELETE_ACLS, DeleteAclsFilter, DeleteAclsRequest
from kafkalite.protocol.messages.delete_topics import (
    DELETE_TOPICS,
    DeleteTopicsRequest,
    DeleteTopicState,
)
from kafkalite.protocol.messages.describe_acls import DESCRIBE_ACLS, DescribeAclsRequest
from kafkalite.protocol.messages.describe_transactions import (
    DESCRIBE_TRANSACTIONS,
    DescribeTransactionsRequest,
)
from kafkalite.protocol.messages.fetch import FETCH
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from kafkalite.protocol.messages.offset_commit import OFFSET_COMMIT
from kafkalite.protocol.messages.offset_fetch import OFFSET_FETCH
from kafkalite.protocol.messages.produce import PRODUCE
from kafkalite.protocol.messages.sasl_authenticate import SASL_AUTHENTICATE
from kafkalite.protocol.messages.sasl_handshake import SASL_HANDSHAKE
from tests.support.authorization import CASES, NO_PRODUCER, Names, denials_in
from tests.support.differential.batches import Batch
from tests.support.differential.sequences.base import TIMEOUT_MS, UNKNOWN_ID, Sequence, step
from tests.support.differential.side import GROUP, TRANSACTION

# Older versions differ whoever asks, which other tests show.
_SINCE = {PRODUCE: 3, FETCH: 4, OFFSET_COMMIT: 1, OFFSET_FETCH: 2}
_KAFKA_4 = CONSUMER_GROUP_HEARTBEAT, CONSUMER_GROUP_DESCRIBE  # which this Kafka only advertises
_ALICE, _EVERYONE = "User:alice", "User:*"


class Authorization(Sequence):
    """It goes on until Kafka has both denied and let through each version of each API."""

    apis = tuple(api for api in CASES if api not in (SASL_HANDSHAKE, SASL_AUTHENTICATE, *_KAFKA_4))
    steps = 1000

    def set_up(self):
        self.seen = defaultdict(set)
        topics = [self.create_topic([[1], [1]]) for _ in range(4)]
        *self.topics, self.kept = topics
        self.groups = self.neighbours(2, GROUP)
        self.ids = self.neighbours(2, TRANSACTION)
        for group, id_ in zip(self.groups, self.ids, strict=True):
            names = Names({topic.name: topic.topic_id for topic in topics}, group, id_)
            self.call(OFFSET_COMMIT, CASES[OFFSET_COMMIT].request(names), version=8)
            beginning = InitProducerIdRequest(f"{id_}-open", 600_000)
            begun = self.call(INIT_PRODUCER_ID, beginning, version=4)
            adding = CASES[ADD_PARTITIONS_TO_TXN].request(names)
            adding.transactional_id, adding.producer_id = f"{id_}-open", begun.producer_id
            self.call(ADD_PARTITIONS_TO_TXN, adding, version=3)
        keep = AclCreation(
            Resource.TOPIC, self.kept.name, Type.LITERAL, _EVERYONE, "127.0.0.1",
            Operation.DELETE, Permission.DENY,
        )  # fmt: skip
        self.call(CREATE_ACLS, CreateAclsRequest([keep]), version=3)

    def tear_down(self):
        self.clear(None)

    def clear(self, host):
        everything = DeleteAclsFilter(
            Resource.ANY, None, Type.ANY, None, host, Operation.ANY, Permission.ANY
        )
        self.call(DELETE_ACLS, DeleteAclsRequest([everything]), version=3)

    def _unseen(self, api):
        wanted = {True, False} if CASES[api].needs else {False}
        return [v for v in api.versions if v >= _SINCE.get(api, 0) and wanted - self.seen[api, v]]

    def ask(self, api, request, since=0, **options):
        version = self.version(api, max(since, _SINCE.get(api, 0)))
        reply = self.call(api, request, version=version, line="alice", **options)
        self.seen[api, version].add(bool(denials_in(reply)))

    def names(self, all_exist=False):
        topics = {topic.name: topic.topic_id for topic in self.some(self.topics)}
        if self.chance(0.1) and not all_exist:
            topics[f"{self.pair.prefix}unknown"] = UNKNOWN_ID
        return Names(topics, self.pick(*self.groups), self.pick(*self.ids))

    def draw_acl(self):
        resource = self.pick(*OPERATIONS, *[Resource.TOPIC] * 3, *list(OPERATIONS)[1:4])
        own = {Resource.GROUP: self.groups, Resource.TRANSACTIONAL_ID: self.ids}
        name = self.pick(*own.get(resource, [topic.name for topic in self.topics]))
        name, type_ = self.pick(
            (name, Type.LITERAL),
            (name, Type.PREFIXED),
            (self.pair.prefix, Type.PREFIXED),
            ("*", self.mostly(Type.LITERAL, Type.PREFIXED)),
        )
        if resource is Resource.CLUSTER:
            name, type_ = CLUSTER_NAME, Type.LITERAL
        return AclCreation(
            resource,
            name,
            type_,
            self.mostly(_ALICE, _EVERYONE, _EVERYONE, "User:bob"),
            self.mostly("*", "192.0.2.1"),
            self.pick(Operation.ALL, *OPERATIONS[resource]),
            self.mostly(Permission.ALLOW, Permission.DENY),
        )

    def draw_filter(self, version):
        like = self.draw_acl()
        return (
            self.mostly(like.resource_type, Resource.ANY),
            self.pick(like.resource_name, like.resource_name, None),
            self.pick(*Type) if version else Type.LITERAL,
            self.pick(like.principal, None),
            self.pick("*", "*", "192.0.2.1"),  # never that of the denial which keeps a topic
            self.pick(like.operation, Operation.ANY, Operation.ANY),
            self.pick(*Permission),
        )

    @step(3)
    def add_acls(self):
        version = self.pick(*CREATE_ACLS.versions)
        acls = [self.draw_acl() for _ in range(self.pick(0, 1, 4, 8))]
        for acl in acls:
            acl.resource_name = self.mostly(acl.resource_name, "", "a/b", *[acl.resource_name] * 4)
        self.call(CREATE_ACLS, CreateAclsRequest(acls), version=version)

    @step(1)
    def remove_acls(self):
        if self.chance(0.6):
            return self.clear("*")
        version = self.pick(*DELETE_ACLS.versions)
        filters = [DeleteAclsFilter(*self.draw_filter(version)) for _ in range(self.pick(0, 1, 3))]
        return self.call(DELETE_ACLS, DeleteAclsRequest(filters), version=version)

    @step(2)
    def list_acls(self):
        version = self.pick(*DESCRIBE_ACLS.versions)
        self.call(DESCRIBE_ACLS, DescribeAclsRequest(*self.draw_filter(version)), version=version)

    @step(40)
    def any_api(self):
        unseen = [api for api in self.apis if self._unseen(api)]
        api = self.pick(*(unseen if unseen and self.chance(0.6) else self.apis))
        self.ask(api, CASES[api].request(self.names(all_exist=api is METADATA)))  # it may create

    @step(3)
    def metadata(self):
        names = self.names()
        by_id = [MetadataRequestTopic(id_, None) for id_ in names.topics.values()]
        # An illegal name is judged like any other, and nothing comes of allowing it.
        to_create = [MetadataRequestTopic(name=f"{name} !") for name in names.topics]
        topics, since = self.pick((None, 1), (by_id, 12), (to_create, 0))
        self.ask(METADATA, MetadataRequest(topics, True, True, True), since)

    @step(1)
    def create_topics(self):
        names = self.names().absent
        topics = [creation.CreatableTopic(name, 1, 1) for name in names + self.mostly([], names)]
        self.ask(creation.CREATE_TOPICS, creation.CreateTopicsRequest(topics, TIMEOUT_MS, True), 1)

    @step(1)
    def delete_by_id(self):
        topics = [DeleteTopicState(None, id_) for id_ in (self.kept.topic_id, UNKNOWN_ID)]
        self.ask(DELETE_TOPICS, DeleteTopicsRequest(topics, [], TIMEOUT_MS), 6)

    @step(1)
    def broker_settings(self):
        resource = reading.DescribeConfigsResource(
            reading.ResourceType.BROKER, "1", ["broker.rack"]
        )
        self.ask(reading.DESCRIBE_CONFIGS, reading.DescribeConfigsRequest([resource]), 1)

    @step(2)
    def idempotence(self):
        self.ask(INIT_PRODUCER_ID, InitProducerIdRequest(None, 60_000))

    @step(1)
    def produce_in_a_transaction(self):
        names = self.names()
        request = CASES[PRODUCE].request(names._replace(topics=dict.fromkeys(names.absent)))
        request.transactional_id = names.transactional_id
        for topic in request.topic_data:
            batch = Batch(self.records(), Compression.NONE, *NO_PRODUCER, 0, is_transactional=True)
            topic.partition_data[0].records = batch
        self.ask(PRODUCE, request)

    @step(1)
    def produce_unacknowledged(self):
        names = self.names()
        request = CASES[PRODUCE].request(names._replace(topics=dict.fromkeys(names.absent)))
        request.acks = 0
        self.call(PRODUCE, request, version=9, line="alice")

    @step(1)
    def all_offsets(self):
        request = CASES[OFFSET_FETCH].request(self.names())
        request.topics = request.groups[0].topics = None
        self.ask(OFFSET_FETCH, request)

    @step(1)
    def open_transactions(self):
        request = DescribeTransactionsRequest([f"{id_}-open" for id_ in self.ids])
        self.ask(DESCRIBE_TRANSACTIONS, request)

    @step(1)
    def find_coordinators(self):
        kind, keys = self.pick((GROUP, self.groups), (TRANSACTION, self.ids), (2, self.groups))
        self.ask(FIND_COORDINATOR, FindCoordinatorRequest(keys[0], kind, keys), 1)
