"""Topics come, grow and go, and the cluster is asked about itself in between."""

from kafkalite.protocol.ids import NO_ID
from kafkalite.protocol.messages import create_partitions as growth
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import delete_topics as deletion
from kafkalite.protocol.messages import describe_log_dirs as log_dirs
from kafkalite.protocol.messages import elect_leaders as election
from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest
from kafkalite.protocol.messages.common import TopicPartitions
from kafkalite.protocol.messages.describe_cluster import DESCRIBE_CLUSTER, DescribeClusterRequest
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataRequestTopic
from tests.support.differential.sequences.base import (
    BROKERS,
    TIMEOUT_MS,
    UNKNOWN_ID,
    Sequence,
    step,
)
from tests.support.differential.sequences.configs import draw_setting
from tests.support.differential.side import controller

_ILLEGAL_NAMES = ("", ".", "..", "a b", "é", "x" * 250)
_BAD_ASSIGNMENTS = ({0: [1, 1]}, {0: [1], 1: [1, 2]}, {1: [1]}, {0: [1], 2: [2]})


class Topics(Sequence):
    apis = (
        *(creation.CREATE_TOPICS, growth.CREATE_PARTITIONS, deletion.DELETE_TOPICS),
        *(METADATA, election.ELECT_LEADERS, DESCRIBE_CLUSTER, API_VERSIONS),
        log_dirs.DESCRIBE_LOG_DIRS,
    )

    def set_up(self):
        self.topics = {}
        self.deleted = [UNKNOWN_ID]

    def possible_outcomes(self, api, version):
        if (api is API_VERSIONS and version < 3) or (api is DESCRIBE_CLUSTER and version < 1):
            return {"served"}  # nothing in these requests can be wrong
        if api is log_dirs.DESCRIBE_LOG_DIRS:
            return {"served"}  # what a broker does not have is left out
        return super().possible_outcomes(api, version)

    def known_name(self):
        if not self.topics or self.chance(0.2):
            return self.pick(self.name(), self.name(), self.pick(*_ILLEGAL_NAMES))
        return self.pick(*self.topics)

    def known_id(self, otherwise):
        return self.pick(*(topic.topic_id for topic in self.topics.values()), otherwise)

    def learn(self, name, partitions=1, is_placed_freely=False):
        before = len(self.topics[name].partitions) if name in self.topics else 0
        self.topics[name] = topic = self.wait_for_topic(name, partitions)
        if is_placed_freely:
            self.pair.placed_freely |= {(name, i) for i in range(before, len(topic.partitions))}
        self.call(METADATA, MetadataRequest([MetadataRequestTopic(name=name)]), version=12)

    def creatable(self):
        twins = [name.replace("_", ".") for name in self.topics]
        name = self.mostly(f"{self.name()}_", *_ILLEGAL_NAMES, *self.topics, *twins)
        topic = creation.CreatableTopic(name)
        if is_assigned := self.chance(0.5):
            count = self.pick(1, 2, 3)
            sound = {index: self.replicas(count) for index in range(self.pick(1, 2))}
            on = self.mostly(sound, *_BAD_ASSIGNMENTS)
            topic.assignments = [creation.CreatableReplicaAssignment(*item) for item in on.items()]
        if not is_assigned or self.chance(0.1):
            topic.num_partitions = self.mostly(self.pick(-1, 1, 2), 0, -2)
            topic.replication_factor = self.mostly(self.pick(-1, 1, 2, 3), 0, -2, 4)
        settings = dict(draw_setting(self) for _ in range(self.pick(0, 0, 1, 2)))
        topic.configs = [creation.CreatableTopicConfig(*item) for item in settings.items()]
        return topic

    @step(4)
    def create(self):
        wanted = [self.creatable() for _ in range(self.mostly(1, 0, 2, 3))]
        wanted += wanted[:1] if self.chance(0.05) else []
        is_crowded = len(self.topics) > 5
        version = self.version(creation.CREATE_TOPICS, since=int(is_crowded))
        only_check = version >= 1 and (is_crowded or self.chance(0.5))
        request = creation.CreateTopicsRequest(wanted, TIMEOUT_MS, only_check)
        reply = self.call(creation.CREATE_TOPICS, request, controller, version)
        made = {topic.name for topic in reply.topics if not topic.error_code and not only_check}
        for topic in wanted:
            if topic.name in made:
                self.learn(topic.name, is_placed_freely=not topic.assignments)

    def growable(self, name):
        partitions = self.topics[name].partitions if name in self.topics else []
        added = self.mostly(1, 2, 0, -1)
        topic = growth.CreatePartitionsTopic(name, len(partitions) + added)
        if partitions and self.chance(0.5):
            replicas = self.replicas(len(partitions[0].replica_nodes))
            lists = [self.mostly(replicas, [], [1, 1], [99], self.replicas())] * self.mostly(
                added, 3
            )
            topic.assignments = list(map(growth.CreatePartitionsAssignment, lists))
        return topic

    @step(2)
    def grow(self):
        names = [self.known_name() for _ in range(self.mostly(1, 0, 2))]
        wanted = [self.growable(name) for name in names if name not in ("", ".", "..")]
        request = growth.CreatePartitionsRequest(wanted, TIMEOUT_MS, self.chance(0.6))
        reply = self.call(growth.CREATE_PARTITIONS, request, controller)
        grown = {result.name for result in reply.results if not result.error_code}
        for topic in wanted:
            if topic.name in grown and not request.validate_only:
                self.learn(topic.name, topic.count, is_placed_freely=topic.assignments is None)

    @step(1.5)
    def delete(self):
        version = self.version(deletion.DELETE_TOPICS)
        names = [self.known_name() for _ in range(self.mostly(1, 0, 2))]
        request = deletion.DeleteTopicsRequest([], names, TIMEOUT_MS)
        for name in names if version >= 6 else ():
            # Kafka's controller knows a deleted topic's id for a while after it has answered.
            named = self.pick((name, NO_ID), (None, self.known_id(UNKNOWN_ID)))
            request.topics.append(deletion.DeleteTopicState(*named))
        for result in self.call(deletion.DELETE_TOPICS, request, controller, version).responses:
            if not result.error_code and result.name in self.topics:
                self.deleted.append(self.topics.pop(result.name).topic_id)
                for side in self.pair.sides:
                    side.wait_for_no_topic(result.name)

    @step(6)
    def describe(self):
        version = self.version(METADATA)
        names = [self.known_name() for _ in range(self.mostly(1, 0, 2, 3))]
        if version < 4:  # these versions create what they do not find
            names = [name for name in names if name in self.topics or name in _ILLEGAL_NAMES]
        topics = [MetadataRequestTopic(name=name) for name in names]
        if version >= 10 and self.chance(0.3):
            topics.append(
                MetadataRequestTopic(self.known_id(self.deleted[-1]), self.mostly(None, ""))
            )
        is_all = self.chance(0.05) if version else not topics
        wanted = None if is_all and version else topics
        request = MetadataRequest(wanted, version < 4, self.chance(0.5), self.chance(0.5))
        self.call(METADATA, request, version=version, only=is_all and ("topics", "name"))

    @step(1)
    def elect(self):
        """Every leader is the preferred one here. `test_failover` has elections that are needed."""
        names = dict.fromkeys(self.known_name() for _ in range(self.mostly(1, 0, 2)))
        wanted = [TopicPartitions(name, self.some((0, 1, 50, -1))) for name in names]
        request = election.ElectLeadersRequest(self.pick(0, 1), wanted, TIMEOUT_MS)
        self.call(election.ELECT_LEADERS, request, controller)

    @step(1)
    def describe_cluster(self):
        self.call(DESCRIBE_CLUSTER, DescribeClusterRequest(self.chance(0.5), self.pick(1, 1, 2, 0)))

    @step(1)
    def describe_log_dirs(self):
        """Only leaders are sure to have made their logs by now."""
        broker, unknown = self.pick(*BROKERS), TopicPartitions(self.name(), [0])
        wanted = self.pick([], [unknown])
        for name, topic in self.topics.items():
            led = [p.partition_index for p in topic.partitions if p.leader_id == broker]
            placed = [index for index in led if (name, index) not in self.pair.placed_freely]
            wanted.append(TopicPartitions(name, [*placed, 50]))
        self.call(log_dirs.DESCRIBE_LOG_DIRS, log_dirs.DescribeLogDirsRequest(wanted), broker)

    @step(1)
    def ask_versions(self):
        name = self.pick("tests", "a-b.c", "a", "", "a b", "-a")
        self.call(API_VERSIONS, ApiVersionsRequest(name, self.mostly("1.0", "", "1.")))
