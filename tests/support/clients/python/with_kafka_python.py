import contextlib
import functools
import sys

# The copy of six inside 2.0.2 does not load from Python 3.12 on, so there it gets the real one.
with contextlib.suppress(ImportError):
    import six

    sys.modules["kafka.vendor.six.moves"] = six.moves

import kafka
from contract import HEADERS, batch_words, serve, split
from kafka.admin import ConfigResource, ConfigResourceType


class Common:
    """What is the same in 2.0.2 and in the newest release."""

    def __init__(self, bootstrap):
        self._settings = {"bootstrap_servers": bootstrap.split(",")}
        self._producer = self._consumer = None

    def version(self):
        return [kafka.__version__]

    def _open_producer(self, codec, **settings):
        codec = None if codec == "none" else codec
        self._producer = kafka.KafkaProducer(compression_type=codec, **self._settings, **settings)

    def send(self, topic, partition, *pairs):
        sent = [self._producer.send(topic, v, k, HEADERS, partition) for k, v in split(pairs)]
        return [future.get().offset for future in sent]

    def _open_consumer(self, topic, group, **settings):
        self._consumer = kafka.KafkaConsumer(
            topic,
            group_id=group,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            heartbeat_interval_ms=200,
            fetch_max_wait_ms=100,
            **self._settings,
            **settings,
        )
        # If 3.0 joins before it knows the partitions, it joins again. Should that end between two
        # polls, it never notices, and hangs. It does the same on Apache Kafka.
        self._consumer.partitions_for_topic(topic)

    def poll(self):
        return batch_words(self._consumer.poll(timeout_ms=200))

    def commit_offset(self, topic, partition, offset):
        self._consumer.commit(offsets(topic, partition, offset))

    def close(self):
        for client in filter(None, (self._consumer, self._producer)):
            client.close()
        self._producer = self._consumer = None

    @functools.cached_property
    def _admin(self):
        return kafka.KafkaAdminClient(**self._settings)

    def delete_topic(self, topic):
        self._admin.delete_topics([topic])

    def alter_config(self, topic, name, value):
        self._admin.alter_configs([resource(topic, name, str(value))])


class Old(Common):
    def producer(self, codec):
        # By default it waits for the leader alone, never retries, and could reorder if it did.
        self._open_producer(codec, acks="all", retries=300, max_in_flight_requests_per_connection=1)

    def consumer(self, topic, group, _isolation):
        self._open_consumer(topic, group)

    def create_topic(self, topic, partitions, name, value):
        wanted = kafka.admin.NewTopic(topic, partitions, 3, topic_configs={name: str(value)})
        self._admin.create_topics([wanted])

    def describe_topic(self, topic):
        (described,) = self._admin.describe_topics([topic])
        return [f"{p['partition']}:{p['leader']}" for p in described["partitions"]]

    def add_partitions(self, topic, total):
        self._admin.create_partitions({topic: kafka.admin.NewPartitions(total)})

    def describe_config(self, topic, name):
        (response,) = self._admin.describe_configs([resource(topic, name)])
        return [
            entry["config_value"]
            for entry in response.to_object()["resources"][0]["config_entries"]
        ]

    def list_groups(self):
        return [name for name, _ in self._admin.list_consumer_groups()]

    def describe_group(self, group):
        (described,) = self._admin.describe_consumer_groups([group])
        return [described.state, len(described.members)]

    def group_offsets(self, group):
        return offset_words(self._admin.list_consumer_group_offsets(group))

    def delete_group(self, group):
        self._admin.delete_consumer_groups([group])


class New(Common):
    def producer(self, codec, transactional_id=None):
        self._open_producer(codec, transactional_id=transactional_id)
        if transactional_id:
            self._producer.init_transactions()

    def begin(self):
        self._producer.begin_transaction()

    def commit(self):
        self._producer.commit_transaction()

    def abort(self):
        self._producer.abort_transaction()

    def send_offset(self, topic, partition, offset):
        self._producer.send_offsets_to_transaction(
            offsets(topic, partition, offset), self._consumer.group_metadata()
        )

    def consumer(self, topic, group, isolation):
        self._open_consumer(topic, group, isolation_level=isolation)

    def create_topic(self, topic, partitions, name, value):
        counts = {"num_partitions": partitions, "replication_factor": 3}
        self._admin.create_topics({topic: counts | {"configs": {name: str(value)}}})

    def describe_topic(self, topic):
        (described,) = self._admin.describe_topics([topic])
        return [f"{p['partition_index']}:{p['leader_id']}" for p in described["partitions"]]

    def add_partitions(self, topic, total):
        self._admin.create_partitions({topic: total})

    def describe_config(self, topic, name):
        return [
            self._admin.describe_configs([resource(topic, name)])["topic"][topic][name]["value"]
        ]

    def delete_records(self, topic, partition, offset):
        self._admin.delete_records({kafka.TopicPartition(topic, partition): offset})

    def list_groups(self):
        return [group["group_id"] for group in self._admin.list_groups()]

    def describe_group(self, group):
        described = self._admin.describe_groups([group])[group]
        return [described["group_state"], len(described["members"])]

    def group_offsets(self, group):
        return offset_words(self._admin.list_group_offsets(group)[group])

    def delete_group(self, group):
        self._admin.delete_groups([group])

    def describe_transaction(self, transactional_id):
        return [self._admin.describe_transactions([transactional_id])[transactional_id].state.value]


def offsets(topic, partition, offset):
    return {kafka.TopicPartition(topic, partition): kafka.OffsetAndMetadata(offset, "")}


def offset_words(committed):
    return [f"{where.partition}:{what.offset}" for where, what in committed.items()]


def resource(topic, name, value=None):
    return ConfigResource(ConfigResourceType.TOPIC, topic, {name: value})


serve(Old if kafka.__version__ == "2.0.2" else New)
