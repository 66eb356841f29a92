"""What the registry stores, and how it refuses."""

from enum import IntEnum
from typing import Any, Literal, NamedTuple

from kafkalite.client import KafkaError

SchemaType = Literal["AVRO", "JSON", "PROTOBUF"]
Level = Literal[
    "NONE",
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
]

Mode = Literal["READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"]

CONTENT_TYPE = "application/vnd.schemaregistry.v1+json"
MAX_ID = 2**31 - 1  # also the highest version


class Reference(NamedTuple):
    """`name` is what the referring schema calls it: a type's name, a `$ref` or an import."""

    name: str
    subject: str
    version: int


class Schema(NamedTuple):
    text: str
    type: SchemaType = "AVRO"
    references: tuple[Reference, ...] = ()


def schema_to_json(schema: Schema) -> dict[str, Any]:
    """As requests, replies and the topic all have it."""
    fields: dict[str, Any] = {} if schema.type == "AVRO" else {"schemaType": schema.type}
    if schema.references:
        fields["references"] = [each._asdict() for each in schema.references]
    return fields | {"schema": schema.text}


def schema_from_json(fields: dict[str, Any]) -> Schema:
    listed = fields.get("references") or ()
    references = tuple(Reference(r["name"], r["subject"], r["version"]) for r in listed)
    return Schema(fields["schema"], fields.get("schemaType") or "AVRO", references)


class Version(NamedTuple):
    subject: str
    version: int
    id: int
    schema: Schema


class Code(IntEnum):
    """Confluent's error codes. The first three digits are the HTTP status."""

    UNREACHABLE = 0  # the client's own
    BAD_REQUEST = 400
    NO_ROUTE = 404
    INCOMPATIBLE = 409
    NO_SUBJECT = 40401
    NO_VERSION = 40402
    NO_SCHEMA = 40403
    SUBJECT_DELETED = 40404
    SUBJECT_NOT_DELETED = 40405
    VERSION_DELETED = 40406
    VERSION_NOT_DELETED = 40407
    NO_LEVEL = 40408
    NO_MODE = 40409
    INVALID_SCHEMA = 42201
    INVALID_VERSION = 42202
    INVALID_LEVEL = 42203
    INVALID_MODE = 42204
    NOT_PERMITTED = 42205
    REFERENCED = 42206
    ID_MISMATCH = 42207
    INVALID_SUBJECT = 42208
    TOO_LARGE = 42209
    STORE_FAILED = 50001
    TIMED_OUT = 50002


class RegistryError(KafkaError):
    """The registry refused, with one of Confluent's codes. The code is 0 if none answered."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = int(code)
        self.status = int(str(self.code)[:3])
        self.retriable = not code or self.status >= 500

    def __str__(self) -> str:
        return str(self.args[0])
