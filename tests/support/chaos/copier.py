"""Consume, transform, produce with confluent-kafka, and a read_committed reader of the result."""

import contextlib
import logging
import queue
import random
import threading
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from tests.support.chaos.clients import IMPATIENT, MEMBERSHIP, READING, TOPIC, Client, poll
from tests.support.chaos.testbed import PARTITIONS

COPIES = "copies"
GROUP = "copiers"
TRANSACTIONAL_IDS = ("this", "that")

_PLANS = {"commit": 16, "abort": 2, "abandon": 1, "zombie": 1}
_TIMEOUT_S = 6  # for a transaction, and for each call
# Any other fatal error means that a broker said something wrong.
_FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.FENCED_INSTANCE_ID}

logger = logging.getLogger(__name__)


class Copier(Client):
    """Runs one incarnation after another. Each ends at its first error, or by plan."""

    def __init__(self, name, bed, copies):
        super().__init__(name, bed, copies)
        self.behaves = False  # whether every transaction from now on is meant to commit
        self._rng = random.Random(name)
        self._zombie = None  # a former incarnation, with the transaction that it has yet to commit

    def _work(self):
        while not self._stopping.is_set():
            # The same transactional id fences the last incarnation. Otherwise only the group can.
            life = _Incarnation(self._settings, self._rng.choice(TRANSACTIONAL_IDS), self._history)
            with _tolerating_failure():
                life.start()
                while not self._stopping.is_set() and self._copy_some(life):
                    pass
            if life is not self._zombie:
                life.close()
        self._wake_zombie()

    def _copy_some(self, life):
        """Returns whether the incarnation goes on."""
        if not life.read() or life.has_lost_partitions:  # What was read may span the rebalance.
            return not (life.has_lost_partitions or life.is_starved)
        self._wake_zombie()  # now that what it read has been read again
        (plan,) = ["commit"] if self.behaves else self._rng.choices([*_PLANS], [*_PLANS.values()])
        life.write(plan)
        if plan == "zombie":
            self._zombie = life
            return False
        if plan == "commit" or self._rng.random() < 0.5:
            life.send_offsets()
        if plan == "commit":
            life.commit()
        elif plan == "abort":
            life.abort()
        return plan != "abandon"

    def _wake_zombie(self):
        zombie, self._zombie = self._zombie, None
        if zombie:
            with contextlib.closing(zombie), _tolerating_failure():
                zombie.send_offsets()
                zombie.commit()


class _Incarnation:
    def __init__(self, settings, transactional_id, copies):
        self.has_lost_partitions = False
        self._copies = copies
        self._consumer = Consumer(
            {
                **MEMBERSHIP,
                **settings,
                **READING,
                "group.id": GROUP,
                "group.instance.id": "copier",  # so that a successor need not wait for a rebalance
                "auto.offset.reset": "earliest",
            }
        )
        self._producer = Producer(
            {
                **settings,
                **IMPATIENT,
                "transactional.id": transactional_id,
                "transaction.timeout.ms": _TIMEOUT_S * 1000,
                "request.timeout.ms": 2000,
            }
        )
        self._member = self._attempt = None
        self._sources = []
        self._read_at = time.monotonic()

    @property
    def is_starved(self):
        """If librdkafka gives up on a request for its offsets, which it repeats for as long as they
        are unstable, it reads nothing until the next assignment. A stuck broker starves them all.
        """
        return time.monotonic() - self._read_at > 3 * _TIMEOUT_S

    def start(self):
        def on_assign(consumer, _partitions):
            # Taken later, it could name a generation other than the one in which we read.
            self._member = consumer.consumer_group_metadata()

        def on_revoke(_consumer, _partitions):
            self.has_lost_partitions = True

        self._producer.init_transactions(_TIMEOUT_S)
        self._consumer.subscribe([TOPIC], on_assign=on_assign, on_revoke=on_revoke)

    def close(self):
        self._producer.purge()
        with contextlib.suppress(KafkaException):
            self._consumer.close()

    def read(self):
        self._producer.poll(0)
        self._sources = [(each.partition(), each.offset()) for each in poll(self._consumer)]
        if self._sources:
            self._read_at = time.monotonic()
        return bool(self._sources)

    def write(self, plan):
        self._attempt = self._copies.begin(plan)
        self._producer.begin_transaction()
        for source in self._sources:
            for index, value in self._copies.make(self._attempt, source):
                self._producer.produce(COPIES, value, partition=index)
        self._producer.flush(_TIMEOUT_S)

    def send_offsets(self):
        """librdkafka 2.16 ignores the timeout while it looks for the group's coordinator, and can
        wait for good if that broker has left the cluster for a while. So a thread makes the call.
        """
        ends = [TopicPartition(TOPIC, i, last + 1) for i, last in dict(self._sources).items()]
        outcome = queue.SimpleQueue()

        def send():
            try:
                self._producer.send_offsets_to_transaction(ends, self._member, _TIMEOUT_S)
                outcome.put(None)
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            error = outcome.get(timeout=_TIMEOUT_S)
        except queue.Empty:
            error = KafkaException(KafkaError(KafkaError._TIMED_OUT))
        if error:
            raise error

    def commit(self):
        self._copies.may_commit.add(self._attempt)
        self._producer.commit_transaction(_TIMEOUT_S)
        self._copies.committed.add(self._attempt)

    def abort(self):
        self._producer.abort_transaction(_TIMEOUT_S)
        for index, first in dict(reversed(self._sources)).items():
            self._consumer.seek(TopicPartition(TOPIC, index, first))


@contextlib.contextmanager
def _tolerating_failure():
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        logger.debug("a copier ends with %s", error)
        if error.fatal() and error.code() not in _FENCED:
            raise


class CopyReader(Client):
    """Reads the copies from their start. Its position passes markers and aborted records too."""

    def __init__(self, name, bed, copies):
        super().__init__(name, bed, copies)
        self.contents = {}

    def _work(self):
        settings = {**self._settings, **READING, "group.id": "none", "auto.offset.reset": "error"}
        starts = [TopicPartition(COPIES, index, 0) for index in PARTITIONS]
        with contextlib.closing(
            Consumer(settings | {"isolation.level": "read_committed"})
        ) as consumer:
            consumer.assign(starts)
            while not self._stopping.is_set():
                for message in poll(consumer):
                    place = message.partition(), message.offset()
                    self._history.read(message.value(), place)
                    self.contents[place] = message.value()
                self.reached |= {each.partition: each.offset for each in consumer.position(starts)}
