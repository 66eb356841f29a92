"""Java's Avro and franz-go's `sr`, unmodified, as judges of the schema registry."""

import json
import random
import subprocess
from collections import Counter
from pathlib import Path

from kafkalite.client.blocking import Consumer, Producer
from kafkalite.registry import MemoryRegistry, RegistryError, serializer
from tests.support import go, maven
from tests.support.apache_kafka import jvm
from tests.support.schemas import avro, json_schema, proto, random_avro_pair, record

SOURCES = Path(__file__).parents[3] / "support/ecosystem/registry"


def our_verdict(reader, writer):
    memory = MemoryRegistry()
    try:
        memory.register("s", avro(writer))
        memory.register("s", avro(reader))
    except RegistryError as error:
        return {409: "INCOMPATIBLE", 42201: "INVALID"}[error.code]
    return "COMPATIBLE"


def test_avro_verdicts_are_javas():
    draw = random.Random(1)
    pairs = [random_avro_pair(draw) for _ in range(5000)]
    pairs += [pair[::-1] for pair in pairs]
    jars = maven.jars("avro", SOURCES / "pom.xml")
    lines = "".join("\t".join(map(json.dumps, pair)) + "\n" for pair in pairs)
    command = jvm.command([f"{jars}/*"], SOURCES / "Verdicts.java")
    verdicts = subprocess.check_output(command, input=lines, text=True).split()
    judged = zip(pairs, verdicts, strict=True)
    assert [(verdict, *pair) for pair, verdict in judged if our_verdict(*pair) != verdict] == []
    counts = Counter(verdicts)
    assert min(counts["COMPATIBLE"], counts["INCOMPATIBLE"]) > 2000, counts


def test_franz_go(bootstrap, registry, topic):
    nested = proto("message First {} message Second { message Note { string text = 1; } }")
    writers = {
        "AVRO": serializer(registry, avro(record(text="string"))),
        "JSON": serializer(registry, json_schema({"required": ["text"]})),
        "PROTOBUF": serializer(registry, nested, message="Second.Note"),
    }
    for kind, writer in writers.items():
        with Producer(bootstrap, value_serializer=writer) as producer:
            producer.send(f"{topic}-{kind}", {"text": "déjà"})
    program = go.programs("franz-sr", SOURCES / "go") / "franzsr"
    output = subprocess.check_output([program, registry.url, bootstrap.split(",")[0], topic])
    assert json.loads(output) == dict.fromkeys(writers, "déjà") | {
        "compatible": False,
        "incompatible": 409,
        "level": "FORWARD",
        "second": 2,
        "found": 1,
        "versions": 2,
        "referrer": True,
        "referenced": 42206,
        "mode": "READONLY",
        "read only": 42205,
        "soft": [1],
        "hard": [1],
        "gone": 40401,
        "types": 3,
    }
    with Consumer(bootstrap, value_serializer=serializer(registry)) as consumer:
        for kind in writers:
            answers = [each.value for each in consumer.read(f"{topic}-{kind}-go")]
            assert answers == [{"text": "déjà and back"}]
