"""confluent-kafka clients that run all through the faults, and note in a history what they see."""

import contextlib
import random
import threading
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from tests.support.chaos.testbed import PARTITIONS, PATIENCE_S
from tests.support.history import Violation

TOPIC = "chaos"
MEMBER_GROUP = "chaos"

_TIMEOUT_S = 3
# Quick to give up on a silent broker, so that new leaders get work while a fault still lasts.
IMPATIENT = {
    "socket.timeout.ms": _TIMEOUT_S * 1000,
    "socket.connection.setup.timeout.ms": 1000,
    "topic.metadata.refresh.interval.ms": 500,
    "metadata.max.age.ms": 900_000,
}
# Stays with a deposed leader all through a fault. The default would also wait a minute on a
# connection that a partition has left half open.
_PATIENT = {"socket.timeout.ms": 6000}
READING = {
    **IMPATIENT,
    "enable.auto.commit": False,
    "check.crcs": True,
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
}
MEMBERSHIP = {"session.timeout.ms": 4000, "heartbeat.interval.ms": 500}  # unless the bed says
# librdkafka reconnects or rejoins after these. Any other means that a broker said something wrong.
_PASSING = {
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._WAIT_COORD,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
}


class Client(threading.Thread):
    def __init__(self, name, bed, history):
        super().__init__(name=name, daemon=True)
        self.reached = dict.fromkeys(PARTITIONS, 0)  # the offset after the last one dealt with
        self._history = history
        self._settings = {
            **bed.client_settings(),
            "client.id": name,
            "reconnect.backoff.max.ms": 500,
            "retry.backoff.max.ms": 300,
        }
        self._stopping = threading.Event()
        self._failure = None

    def run(self):
        with self._noting_failure():
            self._work()

    def stop(self):
        self._stopping.set()

    def check(self):
        if isinstance(self._failure, Violation | KafkaException):
            raise Violation(f"{self.name}: {self._failure}")
        if self._failure:
            raise self._failure

    def behind(self, offsets):
        for index, offset in offsets.items():
            if (reached := self.reached[index]) < offset:
                return f"{self.name} is at {reached} of {offset} in partition {index}"
        return None

    @contextlib.contextmanager
    def _noting_failure(self):
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error


class Writer(Client):
    """It retries for ever, so every record must be acknowledged in the end."""

    def __init__(self, name, bed, history, *, impatient):
        super().__init__(name, bed, history)
        # librdkafka has no offset for a batch that it knows to be stored only because the next is.
        self.acknowledged_without_offset = {}  # value -> partition
        self._settings |= {**IMPATIENT, "request.timeout.ms": 2000} if impatient else _PATIENT
        self._settings |= {"enable.idempotence": True, "acks": "all", "message.timeout.ms": 0}

    def _work(self):
        producer, rng = Producer(self._settings), random.Random(self.name)
        while not self._stopping.wait(0.01):
            producer.poll(0)  # First: unlike `produce`, it gives the cause of a fatal error.
            for _ in range(rng.randint(1, 4)):
                value, index = self._history.next_value(self.name), rng.choice(PARTITIONS)
                producer.produce(TOPIC, value, partition=index, on_delivery=self._delivered)
        if left := producer.flush(PATIENCE_S / 2):
            raise Violation(f"{left} records were never acknowledged")

    def _delivered(self, error, message):
        # confluent-kafka garbles an exception that is raised in a callback.
        with self._noting_failure():
            if error:
                raise Violation(f"writing {message.value()} to {_place(message)} failed: {error}")
            if message.offset() is None:
                self.acknowledged_without_offset[message.value()] = message.partition()
            else:
                self._history.acknowledge(message.value(), _place(message))
                self.reached[message.partition()] = message.offset() + 1


class Reader(Client):
    """Reads every partition from its start, with no group."""

    def __init__(self, name, bed, history):
        super().__init__(name, bed, history)
        self.contents = {}

    def _work(self):
        settings = {**self._settings, **READING, "group.id": "none", "auto.offset.reset": "error"}
        with contextlib.closing(Consumer(settings)) as consumer:
            consumer.assign([TopicPartition(TOPIC, index, 0) for index in PARTITIONS])
            while not self._stopping.is_set():
                for message in poll(consumer):
                    place, due = _place(message), self.reached[message.partition()]
                    self._history.read(message.value(), place)
                    if message.offset() != due:
                        raise Violation(f"got {place} when offset {due} was due")
                    self.contents[place] = message.value()
                    self.reached[message.partition()] = due + 1


class Member(Client):
    """A group's one consumer. It has reached an offset once a commit of that is acknowledged."""

    def __init__(self, name, bed, history):
        super().__init__(name, bed, history)
        self.commits = 0
        self._read_to = dict.fromkeys(PARTITIONS, 0)
        # A commit left on an abandoned connection may land after later ones, in Kafka too.
        self._may_land_late = set()

    def _work(self):
        settings = {
            **MEMBERSHIP,
            **self._settings,
            **READING,
            "group.id": MEMBER_GROUP,
            "auto.offset.reset": "earliest",
        }
        with contextlib.closing(Consumer(settings)) as consumer:
            consumer.subscribe([TOPIC])
            while not self._stopping.is_set():
                for message in poll(consumer):
                    self._read(message)
                if self._read_to != self.reached and self._check_committed(consumer):
                    self._commit(consumer)

    def _read(self, message):
        self._history.read(message.value(), _place(message))
        index, offset = message.partition(), message.offset()
        if offset > self._read_to[index]:
            raise Violation(f"skipped from {self._read_to[index]} to {_place(message)}")
        self._read_to[index] = max(self._read_to[index], offset + 1)

    def _check_committed(self, consumer):
        """Comes before each commit, which would cover up the loss of the one before it."""
        try:
            stored = consumer.committed([TopicPartition(TOPIC, i) for i in PARTITIONS], _TIMEOUT_S)
        except KafkaException as error:
            _tolerate(error.args[0])
            return False
        if any(each.error for each in stored):
            return False
        for each in stored:
            index, offset = each.partition, max(each.offset, 0)
            if offset > self._read_to[index]:
                raise Violation(f"offset {offset} of partition {index} was never committed")
            if offset < self.reached[index] and (index, offset) not in self._may_land_late:
                raise Violation(
                    f"the committed offset of partition {index} went back "
                    f"from {self.reached[index]} to {offset}"
                )
        return True

    def _commit(self, consumer):
        offsets, start = dict(self._read_to), time.monotonic()
        try:
            results = consumer.commit(
                offsets=[TopicPartition(TOPIC, *each) for each in offsets.items()],
                asynchronous=False,
            )
        except KafkaException:
            results = []  # Whatever the cause, a group that never commits again fails to recover.
        if not results or time.monotonic() - start >= _TIMEOUT_S:
            self._may_land_late.update(offsets.items())
        accepted = {each.partition: offsets[each.partition] for each in results if not each.error}
        self.reached.update(accepted)
        self.commits += bool(accepted)


def poll(consumer):
    for message in consumer.consume(10_000, 0.05):
        if message.error():
            _tolerate(message.error())
        else:
            yield message


def _tolerate(error):
    if error.code() not in _PASSING:
        raise KafkaException(error)


def _place(message):
    return TOPIC, message.partition(), message.offset()
