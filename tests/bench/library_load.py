"""One Python client's load, in a process of its own: LIBRARY ACTION BOOTSTRAP TOPIC AMOUNT.

`produce` writes for AMOUNT seconds and flushes, and `consume` reads AMOUNT records. All have the
same settings, and connect before the clock starts.
"""

import asyncio
import json
import sys
import time

import trio

VALUE = bytes(range(100))
BATCH_BYTES = 64 * 1024
_LINGER_MS = 5
_POLL_RECORDS = 500
_PARTITIONS = range(6)
_TIMEOUT_S = 120

_THEIR_PRODUCER = {"acks": "all", "enable_idempotence": True, "linger_ms": _LINGER_MS}
_THEIR_CONSUMER = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "check_crcs": True}


class Tally:
    def __init__(self, untimed=0):
        self.records = self._untimed = untimed
        self._began = time.monotonic()

    def sends(self, seconds):
        """One turn for each record, with a look at the clock only now and then."""
        while self._elapsed() < seconds:
            self.records += 100
            yield from range(100)

    def wants(self, count):
        if self._elapsed() > _TIMEOUT_S:
            sys.exit(f"read only {self.records} of {count:.0f} records")
        return self.records < count

    def read(self, records):
        self.records += sum(len(record.value) == len(VALUE) for record in records)

    def report(self):
        rate = (self.records - self._untimed) / self._elapsed()
        return {"records": self.records, "records_per_s": rate}

    def _elapsed(self):
        return time.monotonic() - self._began


async def kafkalite_produce(bootstrap, topic, seconds):
    from kafkalite.client import Producer

    async with Producer(bootstrap, linger=_LINGER_MS / 1000, batch_size=BATCH_BYTES) as producer:
        for index in _PARTITIONS:
            await producer.send(topic, VALUE, partition=index)
        await producer.flush()
        tally = Tally(len(_PARTITIONS))
        for _ in tally.sends(seconds):
            await producer.send(topic, VALUE)
        await producer.flush()
        return tally.report()


async def kafkalite_consume(bootstrap, topic, count):
    from kafkalite.client import Consumer

    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        partitions = await consumer.partitions(topic)
        tally = Tally()
        await consumer.assign(partitions)
        while tally.wants(count):
            tally.read(await consumer.poll(timeout=1, max_records=_POLL_RECORDS))
        return tally.report()


async def aiokafka_produce(bootstrap, topic, seconds):
    from aiokafka import AIOKafkaProducer

    settings = {"bootstrap_servers": bootstrap, "max_batch_size": BATCH_BYTES, **_THEIR_PRODUCER}
    async with AIOKafkaProducer(**settings) as producer:
        for index in _PARTITIONS:
            await producer.send(topic, VALUE, partition=index)
        await producer.flush()
        tally = Tally(len(_PARTITIONS))
        for _ in tally.sends(seconds):
            await producer.send(topic, VALUE)
        await producer.flush()
        return tally.report()


async def aiokafka_consume(bootstrap, topic, count):
    from aiokafka import AIOKafkaConsumer, TopicPartition

    async with AIOKafkaConsumer(bootstrap_servers=bootstrap, **_THEIR_CONSUMER) as consumer:
        await consumer.topics()
        tally = Tally()
        consumer.assign([TopicPartition(topic, index) for index in _PARTITIONS])
        while tally.wants(count):
            polled = await consumer.getmany(timeout_ms=1000, max_records=_POLL_RECORDS)
            for records in polled.values():
                tally.read(records)
        return tally.report()


def kafka_python_produce(bootstrap, topic, seconds):
    from kafka import KafkaProducer

    servers = bootstrap.split(",")
    producer = KafkaProducer(bootstrap_servers=servers, batch_size=BATCH_BYTES, **_THEIR_PRODUCER)
    for index in _PARTITIONS:
        producer.send(topic, VALUE, partition=index)
    producer.flush()
    tally = Tally(len(_PARTITIONS))
    for _ in tally.sends(seconds):
        producer.send(topic, VALUE)
    producer.flush()
    return tally.report()


def kafka_python_consume(bootstrap, topic, count):
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(bootstrap_servers=bootstrap.split(","), **_THEIR_CONSUMER)
    partitions = consumer.partitions_for_topic(topic)
    tally = Tally()
    consumer.assign([TopicPartition(topic, index) for index in partitions])
    while tally.wants(count):
        for records in consumer.poll(timeout_ms=1000, max_records=_POLL_RECORDS).values():
            tally.read(records)
    return tally.report()


# How each runs a function, and its two functions.
LIBRARIES = {
    "kafkalite.client": (trio.run, kafkalite_produce, kafkalite_consume),
    "aiokafka": (lambda call: asyncio.run(call()), aiokafka_produce, aiokafka_consume),
    "kafka-python": (lambda call: call(), kafka_python_produce, kafka_python_consume),
}


def main(library, action, bootstrap, topic, amount):
    run, produce, consume = LIBRARIES[library]
    work = {"produce": produce, "consume": consume}[action]
    print(json.dumps(run(lambda: work(bootstrap, topic, float(amount)))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
