"""Confluent's Python deserializers read what the registry's converters write, and the reverse."""

import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from kafkalite.connect import Schema
from tests.support.connect_data.plugins import plugin, read, write
from tests.support.registry import registry_url  # noqa: F401

ORDER = Schema.struct(
    {
        "id": Schema("int16"),
        "note": Schema("string", optional=True, default="none"),
        "price": Schema.decimal(2, 6),
        "day": Schema.date(),
        "at": Schema.timestamp(optional=True),
        "lines": Schema.array(Schema.struct({"raw": Schema("bytes")})),
        "by": Schema.map(Schema("int32"), Schema("double")),
    },
    name="shop.Order",
)
VALUE = {
    "id": 7,
    "note": None,
    "price": Decimal("12.34"),
    "day": date(1970, 1, 3),
    "at": datetime(2025, 1, 31, tzinfo=UTC),
    "lines": [{"raw": b"\xff"}],
    "by": {1: 0.5},
}
ENTRIES = [{"key": 1, "value": 0.5}]


@pytest.fixture
def client(registry_url):  # noqa: F811
    with SchemaRegistryClient({"url": registry_url}) as made:
        yield made


@pytest.fixture
def written(registry_url):  # noqa: F811
    """The converter, and what it wrote to a new topic."""
    converters = []

    def written(name):
        converters.append(plugin(name, {"schema.registry.url": registry_url}))
        context = SerializationContext(f"t{uuid.uuid4().hex}", "value")
        return converters[-1], write(converters[-1], ORDER, VALUE, context.topic), context

    yield written
    for converter in converters:
        converter.close()


def test_avro(client, written):
    converter, data, context = written("AvroConverter")
    theirs = AvroDeserializer(client)(data, context)
    assert theirs == VALUE | {"by": ENTRIES}
    schema = client.get_latest_version(f"{context.topic}-value").schema
    assert read(converter, AvroSerializer(client, schema)(theirs, context)) == (ORDER, VALUE)


def test_json_schema(client, written):
    converter, data, context = written("JsonSchemaConverter")
    theirs = JSONDeserializer(None, schema_registry_client=client)(data, context)
    stored = {"price": 12.34, "day": 2, "at": 1738281600000, "lines": [{"raw": "/w=="}]}
    assert theirs == json.loads(data[5:]) == VALUE | stored | {"by": ENTRIES}
    schema = client.get_latest_version(f"{context.topic}-value").schema
    assert read(converter, JSONSerializer(schema, client)(theirs, context)) == (ORDER, VALUE)


def test_protobuf(client, written):
    converter, data, context = written("ProtobufConverter")
    message = GetMessageClass(converter.registry.codec_of(data).definition)
    theirs = ProtobufDeserializer(message, None, client)(data, context)
    assert MessageToDict(theirs) == {
        "id": 7,
        "price": {"value": "BNI=", "precision": 4, "scale": 2},
        "day": {"year": 1970, "month": 1, "day": 3},
        "at": "2025-01-31T00:00:00Z",
        "lines": [{"raw": "/w=="}],
        "by": {"1": 0.5},
    }
    assert read(converter, ProtobufSerializer(message, client)(theirs, context))[1] == VALUE
