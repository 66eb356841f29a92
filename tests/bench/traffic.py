"""Steady confluent-kafka traffic, on the client's default settings, that notes when it got through.

Each record's value is the time at which it was sent.
"""

import contextlib
import threading
import time
import uuid

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from tests.support.chaos.testbed import PARTITIONS

TOPIC = "failover"

_INTERVAL_S = 0.01
_FLUSH_TIMEOUT_S = 30


class _Traffic(threading.Thread):
    def __init__(self, settings):
        super().__init__(daemon=True)
        self._settings = settings
        self._stopping = threading.Event()
        self._done = {index: [] for index in PARTITIONS}  # of (when sent, when done)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, error_type, *_):
        self._stopping.set()
        self.join(1 if error_type else None)  # After a failure it may have no broker to talk to.

    def delay(self, since, index):
        """How long it took to get a record through that was sent after `since`, or None."""
        return next((done - since for sent, done in self._done[index] if sent > since), None)


class Writer(_Traffic):
    """Writes to every partition. librdkafka's default is acks=all."""

    def __init__(self, settings):
        super().__init__(settings)
        self.sent = set()
        self.acknowledged = set()

    def longest_wait(self):
        return max(done - sent for times in self._done.values() for sent, done in times)

    def run(self):
        producer = Producer(self._settings)
        while not self._stopping.is_set():
            for index in PARTITIONS:
                value = b"%r %d" % (time.monotonic(), index)
                self.sent.add(value)
                producer.produce(TOPIC, value, partition=index, on_delivery=self._delivered)
            due = time.monotonic() + _INTERVAL_S
            while (left := due - time.monotonic()) > 0:
                producer.poll(max(left, 0.001))
        producer.flush(_FLUSH_TIMEOUT_S)

    def _delivered(self, error, message):
        if not error:
            self.acknowledged.add(message.value())
            self._done[message.partition()].append((_sent_at(message), time.monotonic()))


class Member(_Traffic):
    """A new group's one consumer. A record is through once it is read and its offset committed."""

    def __init__(self, settings):
        self.group = f"bench-{uuid.uuid4().hex}"
        # The default commits only every five seconds, which would hide what is being timed.
        super().__init__({**settings, "group.id": self.group, "enable.auto.commit": False})

    def run(self):
        with contextlib.closing(Consumer(self._settings)) as consumer:
            consumer.subscribe([TOPIC])
            read = {}
            while not self._stopping.is_set():
                for message in consumer.consume(10_000, _INTERVAL_S):
                    if not message.error():
                        read[message.partition()] = _sent_at(message)
                if read:
                    with contextlib.suppress(KafkaException):  # The next turn tries again.
                        for each in consumer.commit(asynchronous=False):
                            if not each.error and (sent := read.pop(each.partition, None)):
                                self._done[each.partition].append((sent, time.monotonic()))


def read_back(bed):
    """Every value in the topic."""
    settings = {"group.id": "none", "enable.partition.eof": True, "enable.auto.commit": False}
    values, unfinished = set(), set(PARTITIONS)

    def read_more():
        for message in consumer.consume(100_000, 0.1):
            if not message.error():
                values.add(message.value())
            elif message.error().name() == "_PARTITION_EOF":
                unfinished.discard(message.partition())
        return unfinished and f"partitions {unfinished} are not read to their end"

    with contextlib.closing(Consumer({**bed.client_settings(), **settings})) as consumer:
        consumer.assign([TopicPartition(TOPIC, index, 0) for index in PARTITIONS])
        bed.wait_out(read_more, interval_s=0)
    return values


def _sent_at(message):
    return float(message.value().split()[0])
