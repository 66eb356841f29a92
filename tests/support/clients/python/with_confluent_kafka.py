import functools

import confluent_kafka as ck
from confluent_kafka import admin
from contract import HEADERS, record_word, serve, split


def only(futures):
    (future,) = futures.values()
    return future.result()


class Client:
    def __init__(self, bootstrap):
        self._settings = {"bootstrap.servers": bootstrap, "enable.metrics.push": False}
        self._producer = self._consumer = None

    def version(self):
        return [ck.__version__, f"(librdkafka {ck.libversion()[0]})"]

    def producer(self, codec, transactional_id=None):
        settings = {"compression.type": codec, "enable.idempotence": True}
        if transactional_id:
            settings["transactional.id"] = transactional_id
        self._producer = ck.Producer(self._settings | settings)
        if transactional_id:
            self._producer.init_transactions()

    def send(self, topic, partition, *pairs):
        reports = []
        for key, value in split(pairs):
            self._producer.produce(
                topic, value, key, partition, lambda *it: reports.append(it), headers=HEADERS
            )
        self._producer.flush()
        if errors := [error for error, _ in reports if error]:
            raise ck.KafkaException(errors[0])
        return [message.offset() for _, message in reports]

    def begin(self):
        self._producer.begin_transaction()

    def commit(self):
        self._producer.commit_transaction()

    def abort(self):
        self._producer.abort_transaction()

    def send_offset(self, topic, partition, offset):
        self._producer.send_offsets_to_transaction(
            [ck.TopicPartition(topic, partition, offset)], self._consumer.consumer_group_metadata()
        )

    def consumer(self, topic, group, isolation, protocol="classic"):
        settings = {
            "group.id": group,
            "isolation.level": isolation,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "check.crcs": True,
            "group.protocol": protocol,
            "fetch.wait.max.ms": 100,
        }
        if protocol == "classic":
            settings["heartbeat.interval.ms"] = 200
        self._consumer = ck.Consumer(self._settings | settings)
        self._consumer.subscribe([topic])

    def poll(self):
        messages = self._consumer.consume(1000, 0.1)
        if errors := [message.error() for message in messages if message.error()]:
            raise ck.KafkaException(errors[0])
        return [record_word(m.partition(), m.offset(), m.key(), m.value()) for m in messages]

    def commit_offset(self, topic, partition, offset):
        offsets = [ck.TopicPartition(topic, partition, offset)]
        self._consumer.commit(offsets=offsets, asynchronous=False)

    def close(self):
        if self._consumer is not None:
            self._consumer.close()
        self._producer = self._consumer = None

    @functools.cached_property
    def _admin(self):
        return admin.AdminClient(self._settings)

    def create_topic(self, topic, partitions, name, value):
        wanted = admin.NewTopic(topic, partitions, 3, config={name: str(value)})
        only(self._admin.create_topics([wanted]))

    def describe_topic(self, topic):
        described = only(self._admin.describe_topics(ck.TopicCollection([topic])))
        return [f"{partition.id}:{partition.leader.id}" for partition in described.partitions]

    def add_partitions(self, topic, total):
        only(self._admin.create_partitions([admin.NewPartitions(topic, total)]))

    def delete_topic(self, topic):
        only(self._admin.delete_topics([topic]))

    def describe_config(self, topic, name):
        return [
            only(self._admin.describe_configs([admin.ConfigResource("topic", topic)]))[name].value
        ]

    def alter_config(self, topic, name, value):
        entry = admin.ConfigEntry(
            name, str(value), incremental_operation=admin.AlterConfigOpType.SET
        )
        resource = admin.ConfigResource("topic", topic, incremental_configs=[entry])
        only(self._admin.incremental_alter_configs([resource]))

    def delete_records(self, topic, partition, offset):
        only(self._admin.delete_records([ck.TopicPartition(topic, partition, offset)]))

    def list_groups(self):
        return [group.group_id for group in self._admin.list_consumer_groups().result().valid]

    def describe_group(self, group):
        described = only(self._admin.describe_consumer_groups([group]))
        return [described.state.name.title(), len(described.members)]

    def group_offsets(self, group):
        wanted = [ck.ConsumerGroupTopicPartitions(group)]
        found = only(self._admin.list_consumer_group_offsets(wanted))
        return [f"{p.partition}:{p.offset}" for p in found.topic_partitions]

    def delete_group(self, group):
        only(self._admin.delete_consumer_groups([group]))


serve(Client)
