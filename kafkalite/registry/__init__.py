"""Schemas for records: a registry's client, codecs, and serializers for `kafkalite.client`.

`server` runs one. Avro needs no library. JSON Schema and Protobuf load theirs when used.
"""

from kafkalite.registry._avro.types import AvroType
from kafkalite.registry._client import Registry
from kafkalite.registry._format import PREFIX_BYTES, Codec, is_wire_format, json_schema_parts
from kafkalite.registry._http import RegistryClient
from kafkalite.registry._memory import MemoryRegistry
from kafkalite.registry._model import Reference, RegistryError, Schema, SchemaType, Version
from kafkalite.registry._parsing import field_params
from kafkalite.registry._serializers import serializer

__all__ = [
    "PREFIX_BYTES",
    "AvroType",
    "Codec",
    "MemoryRegistry",
    "Reference",
    "Registry",
    "RegistryClient",
    "RegistryError",
    "Schema",
    "SchemaType",
    "Version",
    "field_params",
    "is_wire_format",
    "json_schema_parts",
    "serializer",
]
