"""confluent-kafka's client and its three serializers, unmodified, beside ours."""

from datetime import UTC, datetime
from decimal import Decimal

import confluent_kafka
import pytest
from confluent_kafka import schema_registry as theirs
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.message_factory import GetMessageClass

from kafkalite.client import blocking
from kafkalite.registry import MemoryRegistry, Reference, serializer
from tests.support.schemas import avro, json_schema, proto, record

AVRO = avro(
    record(
        note=["null", "string"],
        price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        at={"type": "long", "logicalType": "timestamp-millis"},
        tags={"type": "map", "values": {"type": "array", "items": "double"}},
    )
)
ORDER = {
    "note": "é",
    "price": Decimal("-12.50"),
    "at": datetime(2025, 1, 31, tzinfo=UTC),
    "tags": {"a": [0.1]},
}
JSON = json_schema({"title": "Order", "type": "object", "properties": {"n": {"type": "integer"}}})


def generated_class():
    """As protoc would make it, for a nested message whose file imports another."""
    memory = MemoryRegistry()
    memory.register("money", proto("package shop; message Money { int64 cents = 1; }"))
    text = """package shop; import "shop/money.proto"; import "google/protobuf/timestamp.proto";
        message First {} message Cart { message Line { Money price = 1; optional string note = 2;
                                                       google.protobuf.Timestamp at = 3; } }"""
    schema = proto(text, Reference("shop/money.proto", "money", 1))
    return GetMessageClass(memory.definition(schema, "Cart.Line"))


@pytest.fixture
def client(registry_url):
    with theirs.SchemaRegistryClient({"url": registry_url}) as made:
        yield made


def case(kind, client, conf):
    """Our schema, a value, and their serializer and deserializer."""
    if kind == "avro":
        return AVRO, ORDER, AvroSerializer(client, AVRO.text, conf=conf), AvroDeserializer(client)
    if kind == "json":
        reader = JSONDeserializer(None, schema_registry_client=client)
        return JSON, {"n": 7}, JSONSerializer(JSON.text, client, conf=conf), reader
    line = generated_class()
    reader = ProtobufDeserializer(line, schema_registry_client=client)
    value = line(price={"cents": 250}, note="", at={"seconds": 1})
    return line, value, ProtobufSerializer(line, client, conf), reader


@pytest.mark.parametrize("id_in", ["prefix", "header"])
@pytest.mark.parametrize("kind", ["avro", "json", "protobuf"])
def test_records_go_both_ways(bootstrap, registry, client, topic, kind, id_in):
    conf = {"schema.id.serializer": getattr(theirs, f"{id_in}_schema_id_serializer")}
    schema, value, encode, decode = case(kind, client, conf)
    ours = serializer(registry, schema)
    with blocking.Producer(bootstrap, value_serializer=ours) as producer:
        producer.send(topic, value, partition=0)
    context = SerializationContext(topic, "value", [])
    their_producer = confluent_kafka.Producer({"bootstrap.servers": bootstrap})
    their_producer.produce(topic, encode(value, context), partition=0, headers=context.headers)
    assert their_producer.flush(30) == 0
    with blocking.Consumer(bootstrap, value_serializer=ours) as consumer:
        assert [each.value for each in consumer.read(topic)] == [value, value]
    with blocking.Consumer(bootstrap) as consumer:
        for each in consumer.read(topic):
            context = SerializationContext(topic, "value", list(each.headers))
            assert decode(each.value, context) == value
    assert registry.versions(f"{topic}-value") == [1]


def test_their_client_manages_a_subject(client, topic):
    one, bad = (theirs.Schema(avro(record(**fields)).text, "AVRO") for fields in ({}, {"n": "int"}))
    id = client.register_schema(topic, one)
    assert client.lookup_schema(topic, one).schema_id == id
    assert not client.test_compatibility(topic, bad)
    with pytest.raises(theirs.SchemaRegistryError, match="n: version 1 lacks this field"):
        client.register_schema(topic, bad)
    client.set_compatibility(topic, "FORWARD")
    assert client.get_compatibility(topic) == "FORWARD"
    client.register_schema(topic, bad)
    assert client.get_latest_version(topic).version == 2
    client.update_mode(topic, "READONLY")
    assert client.get_mode(topic) == "READONLY"
    client.delete_mode(topic)
    assert client.delete_version(topic, 2) == 2
    assert client.delete_subject(topic) == [1]
    assert topic not in client.get_subjects()
