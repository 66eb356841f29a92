"""Keys and values that begin with the id of a schema in a registry, read as JSON."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import trio

from kafkalite.client import Record

if TYPE_CHECKING:
    from kafkalite.registry import Registry

Name = Literal["avro", "json-schema", "protobuf"]

_NAMES: dict[str, Name] = {"AVRO": "avro", "JSON": "json-schema", "PROTOBUF": "protobuf"}
_PREFIX_BYTES = 5
# Other bytes can look like an id. Java's longs nearly all do, so they get the fewest tries.
_MAX_MISSES, _MAX_MISSES_FOR_LONGS = 200, 10


class Schemas:
    """Those of one search. `learn` asks the registry, so that `read` never has to wait."""

    def __init__(self, registry: "Registry") -> None:
        self.problems: dict[str, None] = {}  # why some records may have been left as bytes
        self._registry = registry
        self._tried = {bytes(_PREFIX_BYTES)}  # No schema has id 0.
        self._misses = 0
        self._reasons: dict[bytes, str] = {}  # by prefix

    async def learn(self, records: Iterable[Record]) -> None:
        for record in records:
            for data in record.key, record.value:
                if data and data[0] == 0 and data[:_PREFIX_BYTES] not in self._tried:
                    limit = _MAX_MISSES_FOR_LONGS if len(data) == 8 else _MAX_MISSES
                    if len(data) >= _PREFIX_BYTES and self._misses < limit:
                        await trio.to_thread.run_sync(self._fetch, data, abandon_on_cancel=True)

    def _fetch(self, data: bytes) -> None:
        from kafkalite.registry import RegistryError

        self._tried.add(data[:_PREFIX_BYTES])
        try:
            self._registry.codec_of(data)
        except ValueError:
            pass  # The schema is there, but this record is not of it.
        except (RegistryError, ImportError) as error:
            self._reasons[data[:_PREFIX_BYTES]] = str(error)
            code = error.code if isinstance(error, RegistryError) else None
            self._misses += 1 if code in (None, 40403, 42201) else _MAX_MISSES
            if code != 40403:
                self.problems[f"Some records could not be read by their schemas. {error}"] = None
            elif self._misses == _MAX_MISSES:
                self.problems[f"The registry lacks {_MAX_MISSES} ids, so no more are tried."] = None

    def why_unread(self, data: bytes) -> str | None:
        """For bytes that `read` passed over, though they begin as if they had a schema."""
        if len(data) in (0, 4, 8) or data[0] != 0:  # Those are likelier to be numbers.
            return None
        try:
            if codec := self._registry.cached_codec_of(data):
                codec.to_json(data)
        except ValueError as error:
            return f"It does not fit the schema that it names: {error}."
        return self._reasons.get(data[:_PREFIX_BYTES])

    def read(self, data: bytes) -> tuple[Name, str] | None:
        """None unless all of it fits a schema that has been learnt."""
        try:
            codec = self._registry.cached_codec_of(data) if data[:1] == b"\0" else None
            return (_NAMES[codec.schema.type], codec.to_json(data)) if codec else None
        except ValueError:
            return None
