"""Reading a topic to its end with other people's Python clients."""

import json
import subprocess

import confluent_kafka
import kafka


def kcat(bootstrap, topic, *args, input=b""):
    command = ["kcat", "-b", bootstrap, "-t", topic, "-p", "0", *args]
    done = subprocess.run(command, input=input, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_confluent(bootstrap, topic, count):
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": topic,
            "enable.auto.commit": False,
            "check.crcs": True,
            "fetch.wait.max.ms": 10,
        }
    )
    try:
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
        messages = consumer.consume(count, 30)
        return [(m.offset(), m.key(), m.value(), m.headers(), m.timestamp()[1]) for m in messages]
    finally:
        consumer.close()


def read_kafka_python(bootstrap, topic, count):
    consumer = kafka.KafkaConsumer(
        bootstrap_servers=bootstrap.split(","),
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
        fetch_max_wait_ms=10,
    )
    try:
        consumer.assign([kafka.TopicPartition(topic, 0)])
        messages = [next(consumer) for _ in range(count)]
        return [(m.offset, m.key, m.value, m.headers, m.timestamp) for m in messages]
    finally:
        consumer.close()


def read_kcat(bootstrap, topic, count):
    def raw(text):
        return None if text is None else text.encode()

    output = kcat(bootstrap, topic, "-C", "-J", "-o0", f"-c{count}", "-Xfetch.wait.max.ms=10")
    messages = []
    for message in map(json.loads, output.splitlines()):
        flat = message.get("headers", [])
        headers = list(zip(flat[::2], map(raw, flat[1::2]), strict=True))
        key, value = raw(message["key"]), raw(message["payload"])
        messages.append((message["offset"], key, value, headers, message["ts"]))
    return messages


READERS = [read_confluent, read_kafka_python, read_kcat]
