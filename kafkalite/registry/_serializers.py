"""Serializers for `kafkalite.client` that keep their schemas in a registry."""

import time
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from kafkalite.client import ContextSerializer, LookupNeeded, SerializerContext
from kafkalite.registry._client import Registry, remember
from kafkalite.registry._format import PREFIX_BYTES, Codec
from kafkalite.registry._model import Code, Reference, RegistryError, Schema

_BUILT_IN = ("google/protobuf/", "google/type/", "confluent/")
_MISSING_SECONDS = 10.0  # Then it asks again, since a schema can be imported under its id.


def serializer(
    registry: Registry,
    schema: Schema | type[Any] | None = None,
    *,
    subject: str | None = None,
    register: bool = True,
    message: str | None = None,
) -> ContextSerializer[Any]:
    """Reads records of any schema. Writes them with `schema`, or else the subject's latest.

    `schema` may be a class that protoc generated, and values are then read as that class. An Avro
    schema gives its own shape to values that were written with other versions.

    The subject is TOPIC-key or TOPIC-value, unless one is given. Without `register`, it must have
    the schema already. `message` chooses among those of a Protobuf schema.
    """
    if not isinstance(registry, Registry):
        raise TypeError(f"registry must be a RegistryClient, not {type(registry).__name__}")
    if not (schema is None or isinstance(schema, Schema) or hasattr(schema, "DESCRIPTOR")):
        raise TypeError(f"schema must be a Schema or a Protobuf class, not {schema!r:.60}")
    writing = _Writing(registry, schema, subject, register, message)
    return ContextSerializer(writing.encode, _Reading(registry, schema).decode)


class _Writing:
    def __init__(
        self,
        registry: Registry,
        schema: Any,
        subject: str | None,
        register: bool,
        message: str | None,
    ) -> None:
        self._registry = registry
        self._schema = schema
        self._subject = subject
        self._register = register
        self._message = message
        self._codecs: dict[tuple[str, bool], Codec] = {}

    def encode(self, value: Any, context: SerializerContext) -> bytes:
        if codec := self._codecs.get((context.topic, context.is_key)):
            return codec.encode(value)
        raise LookupNeeded(partial(self._find, context.topic, context.is_key))

    def _find(self, topic: str, is_key: bool) -> None:
        subject = self._subject or f"{topic}-{'key' if is_key else 'value'}"
        schema, message = self._schema, self._message
        if isinstance(schema, type):
            descriptor = self._schema.DESCRIPTOR
            schema, message = self._from_file(descriptor.file), descriptor.full_name
        if schema is None:
            id = self._registry.version(subject).id
        elif self._register:
            id = self._registry.register(subject, schema)
        else:
            id = self._registry.lookup(subject, schema).id
        remember(self._codecs, (topic, is_key), self._registry.codec(id, message))

    def _from_file(self, file: Any) -> Schema:
        """Each import is a subject of its own name, as with Confluent's serializers."""
        references = []
        for each in file.dependencies:
            if not each.name.startswith(_BUILT_IN):
                imported = self._from_file(each)
                if self._register:
                    self._registry.register(each.name, imported)
                version = self._registry.lookup(each.name, imported).version
                references.append(Reference(each.name, each.name, version))
        return Schema(b64encode(file.serialized_pb).decode(), "PROTOBUF", tuple(references))


class _Reading:
    def __init__(self, registry: Registry, schema: Any) -> None:
        self._registry = registry
        self._schema = schema
        self._decoders: dict[bytes, Callable[[bytes], Any]] = {}  # by prefix, or by header
        self._missing: dict[bytes, tuple[str, float]] = {}  # why, and until when

    def decode(self, data: bytes, context: SerializerContext) -> Any:
        name = data[:PREFIX_BYTES]
        if context.headers and (header := _schema_header(context)):
            name, data = header[:17], bytes(PREFIX_BYTES) + header[17:] + data
        if decode := self._decoders.get(name):
            return decode(data)
        if len(name) <= PREFIX_BYTES:
            self._registry.cached_codec_of(data)  # It raises if there is no id to look up.
        reason, until = self._missing.get(name, ("", 0.0))
        if time.monotonic() < until:
            raise ValueError(reason)
        raise LookupNeeded(partial(self._find, name))

    def _find(self, name: bytes) -> None:
        """A record whose schema is not there is bad, so that its reader can go past it."""
        try:
            remember(self._decoders, name, self._decoder(name))
        except RegistryError as error:
            if error.code != Code.NO_SCHEMA:
                raise
            reason = str(error).rstrip(".")
            remember(self._missing, name, (reason, time.monotonic() + _MISSING_SECONDS))

    def _decoder(self, name: bytes) -> Callable[[bytes], Any]:
        if len(name) > PREFIX_BYTES:
            codec = self._registry.codec_of_guid(str(UUID(bytes=name[1:])))
        else:
            codec = self._registry.codec(int.from_bytes(name))
        if isinstance(self._schema, type):
            return partial(_as_class, self._schema, codec)
        if self._schema and self._schema.type == codec.schema.type == "AVRO":
            return codec.decoder_for(self._registry.definition(self._schema))
        return codec.decode


def _schema_header(context: SerializerContext) -> bytes | None:
    """Confluent's newer clients can put byte 1 and a GUID here, in place of the prefix."""
    header = dict(context.headers).get("__key_schema_id" if context.is_key else "__value_schema_id")
    return header if header and len(header) >= 17 and header[0] == 1 else None


def _as_class(kind: Any, codec: Codec, data: bytes) -> Any:
    found = codec.of_record(data)
    written = found.definition.full_name if found.schema.type == "PROTOBUF" else found.schema.type
    if written != kind.DESCRIPTOR.full_name:
        raise ValueError(f"the record is {written}, not {kind.DESCRIPTOR.full_name}")
    return kind.FromString(found.decode(data, raw=True).SerializePartialToString())
