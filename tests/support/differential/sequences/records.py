"""Records are written, read, searched for and deleted, in topics of every kind."""

from kafkalite.protocol.compression import Compression
from kafkalite.protocol.messages import create_topics as creation
from kafkalite.protocol.messages import delete_records as deletion
from kafkalite.protocol.messages import fetch as fetching
from kafkalite.protocol.messages import list_offsets as listing
from kafkalite.protocol.messages import offset_for_leader_epoch as epochs
from kafkalite.protocol.messages import produce as producing
from kafkalite.protocol.records import Record
from tests.support.differential.batches import FLAWS, UNREADABLE, Batch
from tests.support.differential.pair import CLOSED, SILENT
from tests.support.differential.sequences.base import (
    BROKERS,
    TIMEOUT_MS,
    UNKNOWN_ID,
    Sequence,
    by_topic,
    step,
)
from tests.support.differential.side import controller
from tests.support.wire import MB, fetch_request, produce_request

_CONFIGS = (
    {"cleanup.policy": "compact"},
    {"message.timestamp.type": "LogAppendTime"},
    {"max.message.bytes": "250"},
    {"message.timestamp.before.max.ms": "60000"},
    {"min.insync.replicas": "3"},
    {"compression.type": "uncompressed"},
    {"compression.type": "zstd"},
)


class Records(Sequence):
    apis = (
        *(producing.PRODUCE, fetching.FETCH, listing.LIST_OFFSETS),
        *(epochs.OFFSET_FOR_LEADER_EPOCH, deletion.DELETE_RECORDS),
    )
    steps = 800

    def set_up(self):
        self.topics, self.configs, self.ends, self.leaders = {}, {}, {}, {}
        # Where Kafka counts deleted records, or two appends may share a millisecond on one side.
        self.without_sure_maximum = set()
        for config in [{}, {}, *self.rng.sample(_CONFIGS, 4)]:
            count = self.pick(1, 2, 3)
            topic = self.create_topic([self.replicas(count), self.replicas(count)], config)
            self.topics[topic.name], self.configs[topic.name] = topic, config
            for partition in topic.partitions:
                key = topic.name, partition.partition_index
                self.ends[key], self.leaders[key] = 0, partition.leader_id
                if "message.timestamp.type" in config:
                    self.without_sure_maximum.add(key)

    def partitions(self):
        """A broker, and partitions that it mostly leads."""
        broker = self.pick(*self.leaders.values())
        keys = self.some(key for key, leader in self.leaders.items() if leader == broker)
        if self.chance(0.15):
            name = self.pick(*self.topics)
            keys.append(self.pick((name, 2), (name, -1), (self.name(), 0), ("a b", 0)))
        return self.mostly(broker, *BROKERS), keys

    def offset(self, key):
        end = self.ends.get(key, 0)
        return self.mostly(self.rng.randint(end // 2, end), 0, end, end + 1, -1, -2)

    def leader_epoch(self):
        return self.mostly(self.pick(-1, 0), 1)

    def batch(self, name, version):
        is_compacted = "cleanup.policy" in self.configs.get(name, {})
        records = self.records(keyed=is_compacted and self.chance(0.8))
        codec = self.pick(Compression.NONE, self.pick(*Compression))
        if version < 3:  # Kafka checks little of these, and would store what no consumer can read
            return Batch(records, Compression.NONE if codec == Compression.ZSTD else codec)
        flaw = self.mostly(None, *FLAWS)
        return Batch(records, Compression.NONE if flaw else codec, flaw=flaw)

    @step(5)
    def produce(self):
        (broker, keys), version = self.partitions(), self.version(producing.PRODUCE)
        batches = {key: self.batch(key[0], version) for key in keys}
        for key, batch in batches.items():
            if batch.flaw in UNREADABLE:
                batches = {key: batch}
        data = by_topic((k[0], producing.PartitionProduceData(k[1], b)) for k, b in batches.items())
        topics = [producing.TopicProduceData(*item) for item in data]
        request = producing.ProduceRequest(None, self.mostly(-1, 1, 1, 0, 2), TIMEOUT_MS, topics)
        reply = self.call(producing.PRODUCE, request, broker, version)
        if reply in (CLOSED, SILENT) or request.acks == 1:
            for key in batches.keys() & self.leaders.keys():
                self.wait_until_committed(key)
        else:
            for topic in reply.responses:
                for result in topic.partition_responses:
                    if not result.error_code:
                        key = topic.name, result.index
                        self.ends[key] = result.base_offset + len(batches[key].records)

    def wait_until_committed(self, key):
        def is_committed(side):
            wire = side.wire(self.leaders[key])
            wanted = [epochs.OffsetForLeaderPartition(key[1], -1, 0)]
            request = epochs.OffsetForLeaderEpochRequest(
                -1, [epochs.OffsetForLeaderTopic(key[0], wanted)]
            )
            (end,) = wire.call(epochs.OFFSET_FOR_LEADER_EPOCH, request).topics[0].partitions
            self.ends[key] = wire.bounds(*key)[1]
            return self.ends[key] >= end.end_offset

        self.pair.settle(is_committed, f"{key} to be committed")

    @step(5)
    def fetch(self):
        broker, keys = self.partitions()
        # Each side compresses in its own way, so a limit in bytes would cut at different places.
        is_limited = not any("compression.type" in self.configs.get(name, {}) for name, _ in keys)

        def limit():
            return self.pick(MB, MB, MB, 0, 1, 200, 500) if is_limited else MB

        def wanted(key):
            last_epoch = self.mostly(-1, 0, 1)
            return fetching.FetchPartition(
                key[1], self.leader_epoch(), self.offset(key), last_epoch, -1, limit()
            )

        topics = [
            fetching.FetchTopic(
                name, self.topics[name].topic_id if name in self.topics else UNKNOWN_ID, partitions
            )
            for name, partitions in by_topic((key[0], wanted(key)) for key in keys)
        ]
        request = fetching.FetchRequest(
            max_wait_ms=self.mostly(0, 5, -1),
            min_bytes=self.pick(0, 1, MB),
            max_bytes=limit(),
            isolation_level=self.pick(0, 1),
            topics=self.mostly(topics, topics, topics, []),
        )
        if self.chance(0.03):
            request.session_id, request.session_epoch = 12345, self.pick(-1, 1)
        version = self.version(fetching.FETCH)
        # From version 11 on, a follower of Kafka's would answer.
        if version < 11 or all(self.leaders.get(key, broker) == broker for key in keys):
            self.call(fetching.FETCH, request, broker, version)

    @step(1)
    def fetch_in_a_session(self):
        broker, version = (
            self.pick(*self.leaders.values()),
            self.pick(*fetching.FETCH.versions[10:]),
        )
        keys = [key for key, leader in self.leaders.items() if leader == broker]
        session_id = epoch = 0
        for _ in range(6):
            named, forgotten = (
                self.some(keys)[self.pick(0, 1) if epoch else 0 :],
                self.some(keys, 1),
            )
            wanted = by_topic(
                (key[0], fetching.FetchPartition(key[1], -1, self.offset(key), -1, -1, MB))
                for key in named
            )
            request = fetching.FetchRequest(
                session_id=session_id,
                session_epoch=self.mostly(epoch, epoch, epoch + 1, 0, -1),
                topics=[fetching.FetchTopic(t, self.topics[t].topic_id, ps) for t, ps in wanted],
                forgotten_topics_data=[
                    fetching.ForgottenTopic(name, self.topics[name].topic_id, [index])
                    for name, index in (forgotten if self.chance(0.3) else ())
                ],
            )
            reply = self.call(
                fetching.FETCH, request, broker, self.mostly(version, version, 12, 13)
            )
            if not reply.error_code:
                session_id = reply.session_id
                epoch = request.session_epoch + 1 if session_id else 0
            if self.chance(0.4):
                self.produce()
                if self.pair.unexplained:
                    return
        # Or Kafka's cache would fill up with them.
        self.call(fetching.FETCH, fetching.FetchRequest(session_id=session_id), broker, version)

    @step(3)
    def list_offsets(self):
        broker, keys = self.partitions()
        keys += keys[:1] if self.chance(0.05) else []

        def wanted(name, index):
            time = self.pick(-1, -2, -3, self.epoch_ms + self.rng.randrange(11_000))
            if time == listing.MAX_TIMESTAMP and (name, index) in self.without_sure_maximum:
                time = listing.EARLIEST_TIMESTAMP
            time = self.mostly(time, 0, -4, -5, -6, 2**62)
            return listing.ListOffsetsPartition(index, self.leader_epoch(), time, self.mostly(1, 0))

        topics = by_topic((name, wanted(name, index)) for name, index in keys)
        request = listing.ListOffsetsRequest(
            -1, self.pick(0, 1), [listing.ListOffsetsTopic(*item) for item in topics]
        )
        self.call(listing.LIST_OFFSETS, request, broker)

    @step(1)
    def find_end_of_epoch(self):
        broker, keys = self.partitions()
        topics = by_topic(
            (name, epochs.OffsetForLeaderPartition(index, self.leader_epoch(), self.pick(-1, 0, 1)))
            for name, index in keys
        )
        request = epochs.OffsetForLeaderEpochRequest(
            -1, [epochs.OffsetForLeaderTopic(*item) for item in topics]
        )
        self.call(epochs.OFFSET_FOR_LEADER_EPOCH, request, broker)

    @step(0.3)
    def delete_records(self):
        broker, keys = self.partitions()
        topics = by_topic(
            (key[0], deletion.DeleteRecordsPartition(key[1], self.offset(key))) for key in keys
        )
        request = deletion.DeleteRecordsRequest(
            [deletion.DeleteRecordsTopic(*item) for item in topics], TIMEOUT_MS
        )
        self.without_sure_maximum.update(keys)
        self.call(deletion.DELETE_RECORDS, request, broker)


class RareRecords(Sequence):
    """Not drawn: what the sequences meet only with some seeds, and have allowances for."""

    def run(self):
        name = self.create_topic([[1], [1]]).name
        batch = Batch([Record(0, self.epoch_ms, None, b"x" * 100)])
        for index in 0, 0, 1:
            self.call(producing.PRODUCE, produce_request(name, batch, index), 1, 11)
        # Room for two batches, of which Kafka gives half of one to the first partition.
        size = len(batch.build())
        request = fetch_request(name, {0: 0, 1: 0}, size * 3 // 2, max_bytes=size * 2)
        self.call(fetching.FETCH, request, 1, 12)
        batch.flaw = "cut off"
        self.call(producing.PRODUCE, produce_request(name, batch), 2, 11)
        name = self.create_topic([[1]], {"compression.type": "zstd"}).name
        self.call(fetching.FETCH, fetch_request(name, {0: 0}, epoch=1), 1, 9)
        unset = creation.CreatableTopicConfig("retention.ms", None)
        again = creation.CreateTopicsRequest([creation.CreatableTopic(name, 1, 1, [], [unset])])
        self.call(creation.CREATE_TOPICS, again, controller, 7)
