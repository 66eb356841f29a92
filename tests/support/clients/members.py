"""Real clients as members of a group, which is named after its topic.

Each client is a context that yields a function, which polls and returns the values that it read and
the partitions that it holds. All commit when they close.
"""

import asyncio
import contextlib
import re
import select
import signal
import subprocess
import threading

import aiokafka
import confluent_kafka
import kafka

from kafkalite.client import blocking

HEARTBEAT_MS = 100
POLL = 0.05


def librdkafka_settings(bootstrap, topic):
    return {
        "bootstrap.servers": bootstrap,
        "group.id": topic,
        "auto.offset.reset": "earliest",
        "heartbeat.interval.ms": HEARTBEAT_MS,
        "fetch.wait.max.ms": 100,
        "reconnect.backoff.max.ms": 200,
        "enable.metrics.push": False,
        "log_level": 0,
    }


@contextlib.contextmanager
def librdkafka(bootstrap, topic, settings=None, revoked=None, commit_each_poll=False):
    def on_revoke(_consumer, partitions):
        if revoked is not None:
            revoked.extend(partition.partition for partition in partitions)

    def poll():
        messages = [message for message in consumer.consume(100, POLL) if not message.error()]
        if messages and commit_each_poll:
            with contextlib.suppress(confluent_kafka.KafkaException):
                consumer.commit(asynchronous=False)
        return [m.value() for m in messages], [p.partition for p in consumer.assignment()]

    settings = librdkafka_settings(bootstrap, topic) | (settings or {})
    with contextlib.closing(confluent_kafka.Consumer(settings)) as consumer:
        consumer.subscribe([topic], on_revoke=on_revoke)
        yield poll


def python_settings(bootstrap, topic):
    return {
        "bootstrap_servers": bootstrap.split(","),
        "group_id": topic,
        "auto_offset_reset": "earliest",
        "heartbeat_interval_ms": HEARTBEAT_MS,
        "fetch_max_wait_ms": 100,
        "auto_commit_interval_ms": 200,
    }


def flatten(batches, assignment):
    values = [record.value for batch in batches.values() for record in batch]
    return values, [partition.partition for partition in assignment]


@contextlib.contextmanager
def kafka_python(bootstrap, topic):
    consumer = kafka.KafkaConsumer(topic, **python_settings(bootstrap, topic))
    with contextlib.closing(consumer):
        consumer.partitions_for_topic(topic)  # or it can hang: see python/with_kafka_python.py
        yield lambda: flatten(consumer.poll(timeout_ms=200), consumer.assignment())


@contextlib.contextmanager
def aio(bootstrap, topic):
    async def start():
        consumer = aiokafka.AIOKafkaConsumer(topic, **python_settings(bootstrap, topic))
        await consumer.start()
        return consumer

    with asyncio.Runner() as runner:
        consumer = runner.run(start())
        try:
            yield lambda: flatten(
                runner.run(consumer.getmany(timeout_ms=50)), consumer.assignment()
            )
        finally:
            runner.run(consumer.stop())


@contextlib.contextmanager
def kcat(bootstrap, topic):
    command = ["kcat", "-u", "-b", bootstrap, "-G", topic]
    for name, value in librdkafka_settings(bootstrap, topic).items():
        command += ["-X", f"{name}={value}"] if "metrics" not in name else []
    held = []

    def poll():
        values = []
        for stream in select.select([process.stdout, process.stderr], [], [], POLL)[0]:
            line = stream.readline()
            assert line, "kcat has exited"
            if stream is process.stdout:
                values.append(line.strip())
            elif b"rebalanced" in line:
                held[:] = map(int, re.findall(rb"\[(\d+)\]", line.partition(b"assigned:")[2]))
        return values, list(held)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*command, topic], **pipes) as process:
        try:
            yield poll
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.communicate(timeout=20)
            finally:
                process.kill()


@contextlib.contextmanager
def ours(bootstrap, topic):
    options = {"offset_reset": "earliest", "auto_commit_interval": 0.2}
    with blocking.Consumer(bootstrap, group=topic, **options) as consumer:
        consumer.subscribe(topic)
        yield lambda: (
            [record.value for record in consumer.poll(timeout=POLL)],
            [partition.partition for partition in consumer.assignment],
        )


CLIENTS = [librdkafka, kafka_python, aio, kcat, ours]


class Member(threading.Thread):
    def __init__(self, client):
        super().__init__(daemon=True)
        self.values, self.held = [], []
        self._client, self._closing, self._error = client, threading.Event(), None

    def run(self):
        try:
            with self._client() as poll:
                while not self._closing.is_set():
                    values, self.held = poll()
                    self.values += values
        except Exception as error:
            self._error = error
        self.held = []

    def close(self):
        self._closing.set()
        self.join(30)
        assert not self.is_alive()
        if self._error:
            raise self._error
