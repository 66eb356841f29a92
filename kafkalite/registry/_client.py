"""What can be asked of a registry, whether it is a server or in memory."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, Literal, TypeVar

import msgspec

from kafkalite.registry._format import PREFIX_BYTES, Codec, Parsed, is_wire_format
from kafkalite.registry._model import (
    Code,
    RegistryError,
    Schema,
    Version,
    schema_from_json,
    schema_to_json,
)
from kafkalite.registry._parsing import parse

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

MAX_CACHED = 1000  # in each cache

_VERSIONS = "/subjects/{subject}/versions"


def remember(cache: dict[K, T], key: K, value: T) -> T:
    if len(cache) >= MAX_CACHED:
        cache.clear()  # Unlike dropping the oldest, this is safe among threads.
    cache[key] = value
    return value


class Registry(ABC):
    """Its methods block, and any thread may call them. A refusal is a `RegistryError`."""

    def __init__(self) -> None:
        self._schemas: dict[int, Schema] = {}
        self._codecs: dict[tuple[int, str | None], Codec] = {}
        self._by_prefix: dict[bytes, Codec] = {}

    @abstractmethod
    def _send(
        self,
        method: str,
        route: str,
        path: Mapping[str, str],
        query: Mapping[str, str],
        body: bytes,
    ) -> Any:
        """The reply's JSON. `path` has the values for the names in the route's braces."""

    def _call(self, method: str, route: str, body: object = None, **values: object) -> Any:
        path = {name: str(each) for name, each in values.items() if f"{{{name}}}" in route}
        query = {name: "true" for name, each in values.items() if each is True}
        return self._send(method, route, path, query, msgspec.json.encode(body) if body else b"")

    def register(
        self,
        subject: str,
        schema: Schema,
        normalize: bool = False,
        id: int | None = None,
        version: int | None = None,
    ) -> int:
        """The schema's id. Only a subject in import mode lets its caller choose id and version.

        A schema that the subject has already adds no version.
        """
        chosen = {name: each for name, each in (("id", id), ("version", version)) if each}
        body = schema_to_json(schema) | chosen
        return int(self._call("POST", _VERSIONS, body, subject=subject, normalize=normalize)["id"])

    def lookup(self, subject: str, schema: Schema, normalize: bool = False) -> Version:
        route, body = "/subjects/{subject}", schema_to_json(schema)
        return _version(self._call("POST", route, body, subject=subject, normalize=normalize))

    def check(self, subject: str, schema: Schema) -> list[str]:
        """Why the subject would refuse the schema. Empty if it would not."""
        route, body = f"/compatibility{_VERSIONS}", schema_to_json(schema)
        reply = self._call("POST", route, body, subject=subject, verbose=True)
        return [] if reply["is_compatible"] else reply.get("messages") or ["It is incompatible."]

    def subjects(self, deleted: bool = False) -> list[str]:
        return list(self._call("GET", "/subjects", deleted=deleted))

    def versions(self, subject: str, deleted: bool = False) -> list[int]:
        return list(self._call("GET", _VERSIONS, subject=subject, deleted=deleted))

    def version(
        self, subject: str, version: int | Literal["latest"] = "latest", deleted: bool = False
    ) -> Version:
        route = _VERSIONS + "/{version}"
        return _version(self._call("GET", route, subject=subject, version=version, deleted=deleted))

    def latest_versions(self) -> list[Version]:
        """Of every subject."""
        return [_version(each) for each in self._call("GET", "/schemas", latestOnly=True)]

    def schema(self, id: int) -> Schema:
        return self._schemas.get(id) or remember(
            self._schemas, id, schema_from_json(self._call("GET", "/schemas/ids/{id}", id=id))
        )

    def versions_of(self, id: int) -> list[tuple[str, int]]:
        """Each subject and version that has this schema."""
        found = self._call("GET", "/schemas/ids/{id}/versions", id=id)
        return [(each["subject"], each["version"]) for each in found]

    def referenced_by(self, subject: str, version: int) -> list[tuple[str, int]]:
        """Each subject and version that refers to this one."""
        route = _VERSIONS + "/{version}/referencedby"
        ids = self._call("GET", route, subject=subject, version=version)
        return [each for id in ids for each in self.versions_of(id)]

    def delete_subject(self, subject: str, permanent: bool = False) -> list[int]:
        """The versions that went. A permanent delete must follow a soft one."""
        route = "/subjects/{subject}"
        return list(self._call("DELETE", route, subject=subject, permanent=permanent))

    def delete_version(
        self, subject: str, version: int | Literal["latest"], permanent: bool = False
    ) -> int:
        route = _VERSIONS + "/{version}"
        return int(
            self._call("DELETE", route, subject=subject, version=version, permanent=permanent)
        )

    def level(self, subject: str | None = None) -> str:
        """The level of compatibility that applies to the subject, or else the registry's own."""
        return str(self._setting("GET", "/config", subject)["compatibilityLevel"])

    def set_level(self, level: str, subject: str | None = None) -> None:
        self._setting("PUT", "/config", subject, {"compatibility": level})

    def mode(self, subject: str | None = None) -> str:
        return str(self._setting("GET", "/mode", subject)["mode"])

    def set_mode(self, mode: str, subject: str | None = None) -> None:
        self._setting("PUT", "/mode", subject, {"mode": mode})

    def _setting(self, method: str, route: str, subject: str | None, body: object = None) -> Any:
        route += "" if subject is None else "/{subject}"
        return self._call(method, route, body, subject=subject, defaultToGlobal=True)

    def codec(self, id: int, message: str | None = None) -> Codec:
        """`message` names one of a Protobuf schema's messages. The default is the first."""
        if codec := self._codecs.get((id, message)):
            return codec
        schema = self.schema(id)
        return remember(self._codecs, (id, message), self._parse(schema).codec(id, schema, message))

    def codec_of(self, data: bytes) -> Codec:
        """The codec that reads a record's key or value."""
        if codec := self.cached_codec_of(data):
            return codec
        prefix = data[:PREFIX_BYTES]
        return remember(self._by_prefix, prefix, self.codec(int.from_bytes(prefix))).of_record(data)

    def cached_codec_of(self, data: bytes) -> Codec | None:
        """As `codec_of`, but None where that would have to ask the registry."""
        if codec := self._by_prefix.get(data[:PREFIX_BYTES]):
            return codec.of_record(data)
        if not is_wire_format(data):
            raise ValueError("it does not begin with byte 0 and a schema's id")
        return None

    def codec_of_guid(self, guid: str) -> Codec:
        """For records that name their schema in a header. Its id is 0."""
        schema = schema_from_json(self._call("GET", "/schemas/guids/{guid}", guid=guid))
        return self._parse(schema).codec(0, schema)

    def definition(self, schema: Schema, message: str | None = None) -> Any:
        """As a codec's, for a schema that need not be registered."""
        return self._parse(schema).codec(0, schema, message).definition

    def _parse(self, schema: Schema) -> Parsed:
        try:
            return parse(schema, lambda r: self.version(r.subject, r.version, deleted=True).schema)
        except ValueError as error:
            raise RegistryError(f"Invalid schema: {error}.", Code.INVALID_SCHEMA) from None


def _version(fields: dict[str, Any]) -> Version:
    return Version(fields["subject"], fields["version"], fields["id"], schema_from_json(fields))
