"""What these tests share: waiting on a tool, and seeing what it wrote."""

import contextlib
import re
import time

import confluent_kafka

from kafkalite.client.blocking import Admin
from tests.support.wait import wait_until

PATIENCE_S = 120
LIBRDKAFKA = {"enable.metrics.push": False, "log_level": 0}

_POLL_INTERVAL_S = 0.2  # A look can be costly: Connect opens a new client to answer some.
_LISTED_SETTING = re.compile(r"^\t\S+ = .*\n", re.MULTILINE)  # Each Java client logs dozens.


def wait_on(child, condition, what):
    """Wait for something that a tool must bring about, and show the end of its log if not."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if child.exit_code() is not None or time.monotonic() >= deadline:
            fate = "still runs" if child.exit_code() is None else f"exited {child.exit_code()}"
            log = _LISTED_SETTING.sub("", child.output())[-6000:]
            raise AssertionError(f"Waited for {what}. The tool {fate}:\n{log}")
        time.sleep(_POLL_INTERVAL_S)


def create_topics(bootstrap, *topics, partitions=3, configs=None):
    with Admin(bootstrap) as admin:
        for topic in topics:
            admin.create_topic(topic, partitions=partitions, replication_factor=3, configs=configs)


class Tail(contextlib.AbstractContextManager):
    """Follows a topic from its start through librdkafka, so kafkalite is not its own witness."""

    def __init__(self, bootstrap, topic, isolation="read_committed"):
        with Admin(bootstrap) as admin:
            [described] = admin.describe_topics(topic)
        self._unfinished = {each.partition for each in described.partitions}
        self._messages = []
        self._consumer = confluent_kafka.Consumer(
            {
                **LIBRDKAFKA,
                "bootstrap.servers": bootstrap,
                "group.id": "tail",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": isolation,
                "check.crcs": True,
                "fetch.wait.max.ms": 100,
            }
        )
        start = confluent_kafka.OFFSET_BEGINNING
        self._consumer.assign(
            [confluent_kafka.TopicPartition(topic, index, start) for index in self._unfinished]
        )

    def __exit__(self, *exc_info):
        self._consumer.close()

    def so_far(self):
        while (message := self._consumer.poll(0)) is not None:
            if not (error := message.error()):
                self._messages.append(message)
            elif error.code() == error._PARTITION_EOF:
                self._unfinished.discard(message.partition())
            else:
                raise confluent_kafka.KafkaException(error)
        return self._messages

    def has_reached_the_end(self):
        self.so_far()
        return not self._unfinished


def read_topic(bootstrap, topic, isolation="read_committed"):
    with Tail(bootstrap, topic, isolation) as tail:
        wait_until(tail.has_reached_the_end, f"the end of {topic}", PATIENCE_S)
        return tail.so_far()
