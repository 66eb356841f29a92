"""Writes through librdkafka as fast as it can. producers.py describes the input and output."""

import json
import os
import sys
import time

from confluent_kafka import Producer

_RUN = 1000  # records between looks at the clock


def write(bootstrap, topic, seconds, value):
    def reported(error, _):
        sys.exit(f"a write failed: {error}")

    # Reporting only failures spares Python a call for each record. Brokers see no difference.
    quietly = {"delivery.report.only.error": True, "on_delivery": reported}
    producer = Producer({"bootstrap.servers": bootstrap, **quietly})
    partitions = producer.list_topics(topic).topics[topic].partitions
    for index in partitions:  # This opens the connections before the clock starts.
        producer.produce(topic, value, partition=index)
    producer.flush()

    print(json.dumps({"timing": True}), flush=True)
    began, cpu, sent = time.monotonic(), time.process_time(), 0
    while time.monotonic() - began < seconds:
        try:
            for _ in range(_RUN):
                producer.produce(topic, value)
                sent += 1
        except BufferError:
            producer.poll(0.005)
    producer.flush()
    took = time.monotonic() - began
    return {
        "records": sent + len(partitions),
        "mb_per_s": sent * len(value) / 1e6 / took,
        "driver_cores": (time.process_time() - cpu) / took,
    }


if __name__ == "__main__":
    for line in sys.stdin:
        bootstrap, topic, seconds = line.split()
        report = write(bootstrap, topic, float(seconds), os.urandom(int(sys.argv[1])))
        print(json.dumps(report), flush=True)
