"""One Python client's loads, in a process of its own: LIBRARY BOOTSTRAP SECONDS.

Each line of input, [ACTION, PAYLOAD, TOPIC, LIMIT], gets a line of JSON. A load lasts for SECONDS
or LIMIT records. All clients have the same batch size, acks, idempotence and CRC checks, fail if a
record does, and connect before the clock starts. Where each record is awaited, the others have no
linger, and kafkalite has its default.
"""

import asyncio
import json
import sys
import time
from typing import NamedTuple

import trio

_BATCH_BYTES = 64 * 1024
_LINGER_MS = 5
_POLL_RECORDS = 500
_PARTITIONS = range(6)
_TIMEOUT_S = 60

_THEIR_CONSUMER = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "check_crcs": True}
_ORDER = {
    "id": 123456,
    "customer": "alice@example.org",
    "price": 19.99,
    "tags": ["new", "gift", "sale"],
}


class Payload(NamedTuple):
    value: object
    is_json: bool
    size: int  # roughly

    def dump(self, value):
        return json.dumps(value, separators=(",", ":")).encode()


PAYLOADS = {
    "100 B": Payload(bytes(range(100)), False, 100),
    "10 KB": Payload(bytes(range(100)) * 100, False, 10_000),
    "100 B JSON": Payload(_ORDER | {"paid": True}, True, 100),
    "10 KB JSON": Payload([_ORDER | {"paid": True}] * 100, True, 10_000),
}


class Load:
    def __init__(self, bootstrap, seconds, action, payload, topic, limit):
        self.bootstrap, self.topic, self.payload = bootstrap, topic, PAYLOADS[payload]
        self.is_writing = action.startswith("send")
        self.is_single = action.endswith("each")
        self.records = 0
        self._seconds, self._limit = seconds, limit
        self._untimed = len(_PARTITIONS) if self.is_writing else 0

    def their_producer(self):
        linger = 0 if self.is_single else _LINGER_MS
        return {"acks": "all", "enable_idempotence": True, "linger_ms": linger}

    def start(self):
        self._began, self._cpu = time.monotonic(), time.process_time()

    def runs(self):
        """A range for each run of sends, with a look at the clock only between them."""
        self.start()
        run = range(10 if self.is_single else 100)
        while self.goes_on():
            self.records += len(run)
            yield run

    def goes_on(self):
        elapsed = time.monotonic() - self._began
        if elapsed > _TIMEOUT_S:
            sys.exit("no record came")
        return self.records < self._limit and (elapsed < self._seconds or not self.records)

    def read(self, values):
        if values and values[-1] != self.payload.value:
            sys.exit(f"read {values[-1]!r}")
        self.records += len(values)

    def report(self):
        cpu_us = (time.process_time() - self._cpu) * 1e6 / self.records
        return {
            "records": self.records + self._untimed,
            "records_per_s": self.records / (time.monotonic() - self._began),
            "beside": {"client_cpu_us_per_record": cpu_us},
        }


def _our_options(load):
    from kafkalite.client import JSON

    options = {"value_serializer": JSON if load.payload.is_json else None}
    return options | ({"batch_size": _BATCH_BYTES} if load.is_writing else {})


async def _async_kafkalite(form, load):
    topic, value = load.topic, load.payload.value
    if load.is_writing:
        async with form.Producer(load.bootstrap, **_our_options(load)) as producer:
            for index in _PARTITIONS:
                await producer.send(topic, value, partition=index)
            await producer.flush()
            for run in load.runs():
                for _ in run:
                    delivery = await producer.send(topic, value)
                    if load.is_single:
                        await delivery.wait()
            await producer.flush()
            return load.report()
    options = _our_options(load)
    async with form.Consumer(load.bootstrap, offset_reset="earliest", **options) as consumer:
        partitions = await consumer.partitions(topic)
        load.start()
        await consumer.assign(partitions)
        while load.goes_on():
            if load.is_single:
                load.read([(await anext(consumer)).value for _ in range(100)])
            else:
                polled = await consumer.poll(timeout=1, max_records=_POLL_RECORDS)
                load.read([record.value for record in polled])
        return load.report()


def _trio(load):
    from kafkalite import client

    return trio.run(_async_kafkalite, client, load)


def _aio(load):
    from kafkalite.client import aio

    return asyncio.run(_async_kafkalite(aio, load))


def _blocking(load):
    from kafkalite.client.blocking import Consumer, Producer

    topic, value = load.topic, load.payload.value
    if load.is_writing:
        with Producer(load.bootstrap, **_our_options(load)) as producer:
            for index in _PARTITIONS:
                producer.send(topic, value, partition=index)
            producer.flush()
            for run in load.runs():
                for _ in run:
                    delivery = producer.send(topic, value)
                    if load.is_single:
                        delivery.wait()
            producer.flush()
            return load.report()
    with Consumer(load.bootstrap, offset_reset="earliest", **_our_options(load)) as consumer:
        partitions = consumer.partitions(topic)
        load.start()
        consumer.assign(partitions)
        while load.goes_on():
            if load.is_single:
                load.read([next(consumer).value for _ in range(100)])
            else:
                polled = consumer.poll(timeout=1, max_records=_POLL_RECORDS)
                load.read([record.value for record in polled])
        return load.report()


async def _aiokafka(load):
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

    topic, (value, is_json, _), dump = load.topic, load.payload, load.payload.dump
    if load.is_writing:
        options = {"max_batch_size": _BATCH_BYTES, **load.their_producer()}
        async with AIOKafkaProducer(bootstrap_servers=load.bootstrap, **options) as producer:
            for index in _PARTITIONS:
                await producer.send_and_wait(topic, dump(value) if is_json else value, None, index)
            send, futures = producer.send_and_wait if load.is_single else producer.send, []
            for run in load.runs():
                for _ in run:
                    futures.append(await send(topic, dump(value) if is_json else value))
            await producer.flush()
            for future in () if load.is_single else futures:
                future.result()
            return load.report()
    async with AIOKafkaConsumer(bootstrap_servers=load.bootstrap, **_THEIR_CONSUMER) as consumer:
        await consumer.topics()
        load.start()
        consumer.assign([TopicPartition(topic, index) for index in _PARTITIONS])
        while load.goes_on():
            if load.is_single:
                values = [(await consumer.getone()).value for _ in range(100)]
            else:
                polled = await consumer.getmany(timeout_ms=1000, max_records=_POLL_RECORDS)
                values = [record.value for records in polled.values() for record in records]
            load.read(list(map(json.loads, values)) if is_json else values)
        return load.report()


def _kafka_python(load):
    from kafka import KafkaConsumer, KafkaProducer, TopicPartition

    topic, (value, is_json, _), dump = load.topic, load.payload, load.payload.dump
    servers = load.bootstrap.split(",")
    if load.is_writing:
        options = {"batch_size": _BATCH_BYTES, **load.their_producer()}
        client, futures = KafkaProducer(bootstrap_servers=servers, **options), []
        for index in _PARTITIONS:
            client.send(topic, dump(value) if is_json else value, partition=index)
        client.flush()
        for run in load.runs():
            for _ in run:
                futures.append(client.send(topic, dump(value) if is_json else value))
                if load.is_single:
                    futures.pop().get()
        client.flush()
        if any(future.failed() for future in futures):
            sys.exit("a write failed")
    else:
        client = KafkaConsumer(bootstrap_servers=servers, **_THEIR_CONSUMER)
        partitions = client.partitions_for_topic(topic)
        load.start()
        client.assign([TopicPartition(topic, index) for index in partitions])
        while load.goes_on():
            if load.is_single:
                values = [next(client).value for _ in range(100)]
            else:
                polled = client.poll(timeout_ms=1000, max_records=_POLL_RECORDS)
                values = [record.value for records in polled.values() for record in records]
            load.read(list(map(json.loads, values)) if is_json else values)
    report = load.report()
    client.close()
    return report


def _confluent(load):
    from confluent_kafka import Consumer, Producer, TopicPartition

    topic, (value, is_json, _), dump = load.topic, load.payload, load.payload.dump
    common = {"bootstrap.servers": load.bootstrap, "enable.metrics.push": False}
    if load.is_writing:
        settings = {name.replace("_", "."): each for name, each in load.their_producer().items()}
        # Its quickest way to check deliveries, which spares Python a call for each record.
        settings["delivery.report.only.error"] = True
        settings["on_delivery"] = lambda error, _: sys.exit(f"a write failed: {error}")
        settings["queue.buffering.max.messages"] = 0
        settings["socket.nagle.disable"] = True
        producer = Producer(common | settings | {"batch.size": _BATCH_BYTES})
        producer.list_topics(topic)
        for index in _PARTITIONS:
            producer.produce(topic, dump(value) if is_json else value, partition=index)
        producer.flush()
        for run in load.runs():
            for _ in run:
                producer.produce(topic, dump(value) if is_json else value)
                if load.is_single:
                    producer.flush()
            producer.poll(0)
        producer.flush()
        return load.report()
    settings = {"group.id": topic, "enable.auto.commit": False, "check.crcs": True}
    # By default it fetches nothing for a second once its queue has filled.
    settings |= {"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 10}
    consumer = Consumer(common | settings)
    consumer.list_topics(topic)
    load.start()
    consumer.assign([TopicPartition(topic, index, 0) for index in _PARTITIONS])
    while load.goes_on():
        if load.is_single:
            values = [consumer.poll().value() for _ in range(100)]
        else:
            values = [message.value() for message in consumer.consume(_POLL_RECORDS, 0.01)]
        load.read(list(map(json.loads, values)) if is_json else values)
    report = load.report()
    consumer.close()
    return report


LIBRARIES = {
    "kafkalite.client": _trio,
    "kafkalite.client.aio": _aio,
    "kafkalite.client.blocking": _blocking,
    "confluent-kafka": _confluent,
    "aiokafka": lambda load: asyncio.run(_aiokafka(load)),
    "kafka-python": _kafka_python,
}

if __name__ == "__main__":
    library, bootstrap, seconds = sys.argv[1:]
    for line in sys.stdin:
        load = Load(bootstrap, float(seconds), *json.loads(line))
        print(json.dumps(LIBRARIES[library](load)), flush=True)
