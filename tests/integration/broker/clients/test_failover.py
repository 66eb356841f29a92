"""An idempotent librdkafka producer loses and repeats nothing while brokers are killed."""

import itertools

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.wait import wait_until
from tests.support.wire import Wire, create_topic, stored_bytes

RECORDS = 100_000
PARTITIONS = range(3)
TOPIC = "numbers"
IN_FLIGHT = 5_000


class Writer:
    def __init__(self, bootstrap):
        self.acknowledged = {}  # the partition and offset of each number
        self.failures = []
        self._numbers = iter(range(RECORDS))
        self._producer = Producer(
            {
                "bootstrap.servers": bootstrap,
                "enable.idempotence": True,
                "acks": "all",
                "linger.ms": 1,
                "batch.num.messages": 100,  # many requests at once, so that a kill cuts some off
                "reconnect.backoff.max.ms": 200,
                "log_level": 0,
            }
        )

    def send(self, count):
        for number in itertools.islice(self._numbers, count):
            self._producer.produce(
                TOPIC, b"%d" % number, partition=number % 3, on_delivery=self._delivered
            )

    def write(self, count):
        self.send(count)
        assert self._producer.flush(60) == 0
        assert not self.failures

    def unanswered(self):
        self._producer.poll(0)
        return len(self._producer)

    def _delivered(self, error, message):
        if error:
            self.failures.append(error)
        else:
            self.acknowledged[int(message.value())] = message.partition(), message.offset()


def kill_mid_write(cluster, writer, victim):
    """Kill a leader that holds batches which one follower has too, but nobody has acknowledged."""
    with Wire(cluster.address(victim)) as wire:
        led = [p for p in wire.describe(TOPIC).partitions if p.leader_id == victim]
    index = led[0].partition_index
    copying, held = (broker for broker in led[0].replica_nodes if broker != victim)
    before = len(stored_bytes(cluster, copying, TOPIC, index))
    # The paused follower holds back the acknowledgements. The other is next in line to lead, so
    # it has to recognise the retries of batches that it knows only by replication.
    cluster.pause(held)
    writer.send(IN_FLIGHT)
    wait_until(lambda: len(stored_bytes(cluster, copying, TOPIC, index)) > before, "replication")
    assert writer.unanswered()
    cluster.kill(victim)
    cluster.resume(held)


def read_everything(cluster):
    """The partition and offset of each number, checked to be in order and without repeats."""
    consumer = Consumer(
        {
            "bootstrap.servers": cluster.bootstrap,
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "check.crcs": True,
            "fetch.wait.max.ms": 10,
            "queued.min.messages": 2 * RECORDS,
        }
    )
    places, numbers, ended = {}, {index: [] for index in PARTITIONS}, set()

    def has_read_all():
        for message in consumer.consume(RECORDS, 0.05):
            if error := message.error():
                assert error.name() == "_PARTITION_EOF", error
                ended.add(message.partition())
            else:
                numbers[message.partition()].append(int(message.value()))
                places[int(message.value())] = message.partition(), message.offset()
        return len(places) >= RECORDS and len(ended) == len(PARTITIONS)

    try:
        consumer.assign([TopicPartition(TOPIC, index, 0) for index in PARTITIONS])
        wait_until(has_read_all, "every record")
    finally:
        consumer.close()
    assert numbers == {index: list(range(index, RECORDS, 3)) for index in PARTITIONS}
    return places


def replicated_batches(cluster):
    def agreed():
        copies = [
            [stored_bytes(cluster, broker, TOPIC, index) for index in PARTITIONS]
            for broker in cluster.broker_ids
        ]
        return copies[0] == copies[1] == copies[2] and copies[0]

    return wait_until(agreed, "the replicas to hold the same bytes")


def test_no_record_is_lost_or_repeated(make_cluster):
    cluster = make_cluster()
    create_topic(cluster, TOPIC, [[1, 2, 3], [2, 3, 1], [3, 1, 2]])
    controller = cluster.controller()
    leader = next(broker for broker in cluster.broker_ids if broker != controller)
    writer = Writer(cluster.bootstrap)

    for victim in (leader, controller):
        assert cluster.controller() == controller
        writer.write(15_000)
        kill_mid_write(cluster, writer, victim)
        writer.write(15_000)
        cluster.start(victim)
    assert cluster.controller() not in (None, controller)
    writer.write(RECORDS)

    assert len(writer.acknowledged) == RECORDS
    assert read_everything(cluster) == writer.acknowledged
    batches = replicated_batches(cluster)

    cluster.down()
    cluster.up()
    assert read_everything(cluster) == writer.acknowledged
    assert replicated_batches(cluster) == batches
