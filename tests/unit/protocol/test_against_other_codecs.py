"""Holds every message, at every version, to the bytes of an independent implementation."""

import dataclasses
import datetime
import importlib
import io
import pkgutil
import random
import re
import typing
import uuid

import kafka.protocol.old
import pytest
from kafka.protocol.old import types as old_types
from kio.index import load_entity_schema, load_request_schema, load_response_schema
from kio.schema.errors import ErrorCode as KioErrorCode
from kio.schema.index import schema_name_map
from kio.serial import entity_writer
from kio.static.constants import EntityType

from kafkalite.protocol import consumer_protocol
from kafkalite.protocol.api import read_correlation_id, read_request_header
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.fields import fields_at
from tests.support.messages import APIS, decode_request, frame_of, random_message, random_response

EXAMPLES = 25

every_api = pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)


def kio_versions(api):
    snake_case = "".join(f"_{c.lower()}" if c.isupper() else c for c in api.name)[1:]
    return [version for version in api.versions if version in schema_name_map[snake_case]]


def to_kio(message, schema, version):
    """Copy by name, so that two fields of one type cannot be swapped unnoticed."""
    ours = {field.name: field for field in fields_at(type(message), version) if field.present}
    values = {}
    for theirs in dataclasses.fields(schema):
        # kio drops the unit from the names of times, and we the versions from those of fields.
        name = re.sub("v3_and_below_|_by_topic_v3_and_below", "", theirs.name)
        field = ours.pop(name, None) or ours.pop(name + "_ms")
        kafka_type = theirs.metadata.get("kafka_type")
        assert field.tag == theirs.metadata.get("tag"), field.name
        if kafka_type not in ("uuid", "datetime_i64"):  # where kio's None is zero and -1
            assert field.nullable == (type(None) in typing.get_args(theirs.type)), field.name
        value = getattr(message, field.name)
        values[theirs.name] = value_to_kio(value, theirs.type, kafka_type, version)
    assert not ours, f"kio's {schema.__name__} v{version} lacks these"
    return schema(**values)


def value_to_kio(value, annotation, kafka_type, version):
    if value is None:
        return None
    if isinstance(value, list):
        return tuple(value_to_kio(item, annotation, kafka_type, version) for item in value)
    if dataclasses.is_dataclass(value):
        while not dataclasses.is_dataclass(annotation):
            annotation = typing.get_args(annotation)[0]
        return to_kio(value, annotation, version)
    match kafka_type:
        case "uuid":
            return uuid.UUID(bytes=value) if any(value) else None
        case "error_code":
            return KioErrorCode(value)
        case "timedelta_i32" | "timedelta_i64":
            return datetime.timedelta(milliseconds=value)
        case "datetime_i64" if value == -1:
            return None
        case "datetime_i64":
            return datetime.datetime.fromtimestamp(value / 1000, datetime.UTC)
    return value


def kio_bytes(*entities):
    buffer = io.BytesIO()
    for entity in entities:
        entity_writer(type(entity))(buffer, entity)
    return buffer.getvalue()


def test_the_apis_are_found_and_have_distinct_keys():
    assert {0, 1, 3, 18} <= {api.key for api in APIS}
    assert len({api.key for api in APIS}) == len(APIS)


@every_api
def test_requests_match_kio(api):
    rng = random.Random(api.key)
    assert api.versions[-1] in kio_versions(api)
    for version in kio_versions(api):
        schema = load_request_schema(api.key, version)
        for _ in range(EXAMPLES):
            request = random_message(rng, api.request_type, version)
            header = api.key, version, rng.randrange(-(2**31), 2**31), rng.choice([None, "", "cé"])
            names = "request_api_key", "request_api_version", "correlation_id", "client_id"
            expected = kio_bytes(
                schema.__header_schema__(**dict(zip(names, header, strict=True))),
                to_kio(request, schema, version),
            )
            assert frame_of(api.encode_request(request, *header[1:])) == expected, version
            assert read_request_header(expected) == header
            assert decode_request(api, expected) == request, version


@every_api
def test_responses_match_kio(api):
    rng = random.Random(api.key)
    for version in kio_versions(api):
        schema = load_response_schema(api.key, version)
        for _ in range(EXAMPLES):
            response = random_response(rng, api, version)
            correlation_id = rng.randrange(-(2**31), 2**31)
            expected = kio_bytes(
                schema.__header_schema__(correlation_id=correlation_id),
                to_kio(response, schema, version),
            )
            encoded = frame_of(api.encode_response(response, version, correlation_id))
            assert encoded == expected, version
            assert read_correlation_id(expected) == correlation_id
            assert api.decode_response(expected, version) == response, version


@pytest.mark.parametrize("name", ["subscription", "assignment"])
@pytest.mark.parametrize("version", range(consumer_protocol.LATEST_VERSION + 1))
def test_the_consumer_protocol_matches_kio(name, version):
    rng = random.Random(version)
    schema = load_entity_schema(f"consumer_protocol_{name}", version, EntityType.data)
    cls = getattr(consumer_protocol, name.upper()).message_type
    for _ in range(EXAMPLES):
        message = random_message(rng, cls, version)
        expected = version.to_bytes(2) + kio_bytes(to_kio(message, schema, version))
        assert getattr(consumer_protocol, f"encode_{name}")(message, version) == expected
        assert getattr(consumer_protocol, f"decode_{name}")(expected) == message


def test_error_codes_match_kio():
    assert [int(code) for code in ErrorCode] == list(range(-1, 129))
    for code in ErrorCode:
        theirs = KioErrorCode(code)
        assert (code.name.lower(), code.retriable) == (theirs.name, theirs.retriable)


# Kafka 4 dropped the oldest versions, and kio with it. kafka-python still spells them out.
OLD_SCHEMAS = {
    name: value.SCHEMA
    for module in pkgutil.iter_modules(kafka.protocol.old.__path__, "kafka.protocol.old.")
    for name, value in vars(importlib.import_module(module.name)).items()
    if "_v" in name and hasattr(value, "SCHEMA")
}
# It has one partition here, where Kafka has a list. The differential tests send ours to Kafka.
OLD_SCHEMAS["DescribeLogDirsRequest_v0"].fields[0].array_of.fields = (
    old_types.String("utf-8"),
    old_types.Array(old_types.Int32),
)


def to_kafka_python(value, schema, version):
    if value is None:
        return None
    if isinstance(schema, old_types.Array):
        return [to_kafka_python(item, schema.array_of, version) for item in value]
    if isinstance(schema, old_types.Schema):
        ours = [field.name for field in fields_at(type(value), version) if field.present]
        return [
            to_kafka_python(getattr(value, name), theirs, version)
            for name, theirs in zip(ours, schema.fields, strict=True)
        ]
    return value


@pytest.mark.parametrize(
    ("api", "version"),
    [
        pytest.param(api, version, id=f"{api.name}-v{version}")
        for api in APIS
        for version in api.versions
        # Neither library has that one. The differential tests send it to Kafka.
        if version not in kio_versions(api) and api.name != "WriteTxnMarkers"
    ],
)
def test_versions_that_kio_lacks_match_kafka_python(api, version):
    def their_bytes(message):
        schema = OLD_SCHEMAS[f"{type(message).__name__}_v{version}"]
        return schema.encode(to_kafka_python(message, schema, version))

    rng = random.Random(version)
    for _ in range(EXAMPLES):
        request = random_message(rng, api.request_type, version)
        expected = bytes([0, api.key, 0, version]) + b"\0\0\0\7\0\1c" + their_bytes(request)
        assert frame_of(api.encode_request(request, version, 7, "c")) == expected
        assert decode_request(api, expected) == request

        response = random_response(rng, api, version)
        expected = b"\0\0\0\7" + their_bytes(response)
        assert frame_of(api.encode_response(response, version, 7)) == expected
        assert api.decode_response(expected, version) == response
