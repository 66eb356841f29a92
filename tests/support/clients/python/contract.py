"""Serves the commands of ../README.md with an object's methods: `add-partitions` is
`add_partitions`. Words that are numbers arrive as integers."""

import logging
import sys
import traceback

HEADERS = [("from", b"test")]


def serve(make_client, finish=lambda result: result):
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
    client = make_client(sys.argv[1])
    for line in sys.stdin:
        command, *words = line.split()
        arguments = [int(word) if word.isdigit() else word for word in words]
        try:
            result = finish(getattr(client, command.replace("-", "_"))(*arguments))
            print("ok", *(result or ()), flush=True)
        except Exception as error:
            traceback.print_exc()
            print("error", *repr(error).split(), flush=True)


def split(pairs):
    return [pair.encode().split(b":") for pair in pairs]


def record_word(partition, offset, key, value):
    return f"{partition}:{offset}:{key.decode()}:{value.decode()}"


def batch_words(batches):
    """For what a poll returns in kafka-python, and in aiokafka, which descends from it."""
    records = (record for batch in batches.values() for record in batch)
    return [record_word(r.partition, r.offset, r.key, r.value) for r in records]
