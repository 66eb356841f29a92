import pytest
from google.protobuf.type_pb2 import Field

from kafkalite.client import BadRecordError, blocking
from kafkalite.registry import RegistryError, serializer
from tests.support.forms import every_form
from tests.support.schemas import avro, json_schema, proto, record

SCHEMAS = (
    avro(record(n="int")),
    json_schema({"type": "object", "properties": {"n": {"type": "integer"}}}),
    proto("message Order { int32 n = 1; }"),
)


def write(bootstrap, topic, values, with_serializer):
    with blocking.Producer(bootstrap, value_serializer=with_serializer) as producer:
        for value in values:
            producer.send(topic, value, partition=0)


def read(bootstrap, topic, with_serializer):
    with blocking.Consumer(bootstrap, value_serializer=with_serializer) as consumer:
        return [each.value for each in consumer.read(topic)]


@every_form
async def test_each_type_of_schema_in_each_form(form, bootstrap, registry, topic):
    registry.set_level("NONE", f"{topic}-value")
    keys, any_schema = serializer(registry, avro("string")), serializer(registry)
    for n, schema in enumerate(SCHEMAS):
        options = {"key_serializer": keys, "value_serializer": serializer(registry, schema)}
        async with form.Producer(bootstrap, **options) as producer:
            await producer.send(topic, {"n": n}, key="k")
            with pytest.raises(ValueError, match="field n"):
                await producer.send(topic, {"n": "many"}, key="k")
    options = {"key_serializer": any_schema, "value_serializer": any_schema}
    async with form.Consumer(bootstrap, **options) as consumer:
        found = [(each.key, each.value) async for each in consumer.read(topic)]
    assert found == [("k", {"n": n}) for n in range(3)]
    assert registry.versions(f"{topic}-value") == [1, 2, 3]


def test_old_records_take_the_shape_of_the_readers_schema(bootstrap, registry, topic):
    write(bootstrap, topic, [{"n": 1}], serializer(registry, SCHEMAS[0]))
    newer = serializer(registry, avro(record(n="long", note=("string", "none"))))
    assert read(bootstrap, topic, newer) == [{"n": 1, "note": "none"}]


def test_a_generated_class(bootstrap, registry, topic):
    write(bootstrap, topic, [Field(name="a", number=2)], serializer(registry, Field))
    assert read(bootstrap, topic, serializer(registry, Field)) == [Field(name="a", number=2)]
    assert read(bootstrap, topic, serializer(registry))[0]["number"] == 2


def test_a_send_raises_the_registrys_refusal(bootstrap, registry, topic):
    with pytest.raises(RegistryError, match="not found"):
        write(bootstrap, topic, [{"n": 1}], serializer(registry, SCHEMAS[0], register=False))
    registry.register(f"{topic}-value", SCHEMAS[0])
    with pytest.raises(RegistryError, match="n: version 1 writes int"):
        write(bootstrap, topic, [{"n": "1"}], serializer(registry, avro(record(n="string"))))
    write(bootstrap, topic, [{"n": 5}], serializer(registry))
    assert read(bootstrap, topic, serializer(registry)) == [{"n": 5}]


@pytest.mark.parametrize("data", [b"plain text", b"\0\x7f\0\0\0 has no such id"])
def test_a_record_with_no_schema_is_a_bad_record(bootstrap, registry, topic, data):
    with blocking.Producer(bootstrap) as producer:
        producer.send(topic, data)
    with pytest.raises(BadRecordError):
        read(bootstrap, topic, serializer(registry))
