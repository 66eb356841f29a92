"""The registry's serializers and client beside confluent-kafka's: python -m tests.bench.schemas

Both sides are warm, use one registry, and take turns. Each figure is the best of several rounds.
"""

import itertools
import statistics
import time
import timeit
from functools import partial

from confluent_kafka import schema_registry as theirs
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.message_factory import GetMessageClass

from kafkalite.client import LookupNeeded, SerializerContext
from kafkalite.registry import RegistryClient, serializer
from kafkalite.testing import Cluster
from tests.support.schemas import avro, json_schema, proto, record

ORDER = {"id": 1234567, "user": "ada", "price": 12.5, "note": "leave it", "tags": ["a", "bc"]}
_TEXTS = {"type": "array", "items": "string"}
AVRO = avro(record(id="long", user="string", price="double", note=["null", "string"], tags=_TEXTS))
JSON = json_schema(
    {
        "title": "Order",
        "type": "object",
        "properties": {
            "id": {"type": "integer", "minimum": 0},
            "user": {"type": "string"},
            "price": {"type": "number"},
            "note": {"type": ["null", "string"]},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["id", "user"],
        "additionalProperties": False,
    }
)
PROTO = proto("""message Order { int64 id = 1; string user = 2; double price = 3;
                                 optional string note = 4; repeated string tags = 5; }""")


def _warm(function, *arguments):
    try:
        function(*arguments)
    except LookupNeeded as needed:
        needed.action()
    return partial(function, *arguments)


def _report(name, ours, other):
    print(f"{name:<24}{ours * 1e6:>12.1f}{other * 1e6:>18.1f}{other / ours:>10.1f}")


def _race(name, *calls):
    timers = [timeit.Timer(each, timer=time.process_time) for each in calls]
    rounds = [[each.timeit(1000) / 1000 for each in timers] for _ in range(7)]
    _report(name, *map(min, zip(*rounds, strict=True)))


def time_serializers(registry, client):
    order = GetMessageClass(registry.definition(PROTO))
    json_reader = JSONDeserializer(None, schema_registry_client=client, conf={"validate": False})
    proto_reader = ProtobufDeserializer(order, schema_registry_client=client)
    for name, schema, value, encode, decode in (
        ("Avro", AVRO, ORDER, AvroSerializer(client, AVRO.text), AvroDeserializer(client)),
        ("JSON", JSON, ORDER, JSONSerializer(JSON.text, client), json_reader),
        ("Protobuf", order, order(**ORDER), ProtobufSerializer(order, client), proto_reader),
    ):
        ours, context = serializer(registry, schema), SerializerContext(name, False, [])
        other = SerializationContext(name, "value")
        writers = _warm(ours.encode, value, context), _warm(encode, value, other)
        data = writers[0]()
        readers = _warm(ours.decode, data, context), _warm(decode, data, other)
        assert readers[0]() == readers[1]() == decode(writers[1](), other) == value
        _race(f"{name}, write", *writers)
        _race(f"{name}, read", *readers)


def time_calls(registry, client):
    """Medians of the time on the clock, the server's included. No call is served from a cache."""
    names = (f"R{number}" for number in itertools.count())

    def register(call, kind):
        name = next(names)
        return call(name, kind(avro(record(name)).text, "AVRO"))

    for name, *calls in (
        (
            "List versions",
            partial(registry.versions, "Avro-value"),
            partial(client.get_versions, "Avro-value"),
        ),
        (
            "Register",
            partial(register, registry.register, type(AVRO)),
            partial(register, client.register_schema, theirs.Schema),
        ),
    ):
        rounds = [[timeit.timeit(each, number=1) for each in calls] for _ in range(100)]
        _report(name, *map(statistics.median, zip(*rounds, strict=True)))


def main():
    print(f"{'Microseconds':<24}{'kafkalite':>12}{'confluent-kafka':>18}{'Ratio':>10}")
    with Cluster(1, services=["registry"]) as cluster:
        url = cluster.url("registry")
        with RegistryClient(url) as registry, theirs.SchemaRegistryClient({"url": url}) as client:
            time_serializers(registry, client)
            time_calls(registry, client)


if __name__ == "__main__":
    main()
