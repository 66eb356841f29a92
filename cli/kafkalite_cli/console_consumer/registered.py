"""Prints what was written with a registry's schema, as Confluent's console consumers do."""

from collections.abc import Mapping
from functools import partial

from kafkalite.client import LookupNeeded
from kafkalite.registry import RegistryError, is_wire_format
from kafkalite_cli.console_consumer.deserializers import Deserializer, Undecodable
from kafkalite_cli.shared import entries, schemas
from kafkalite_cli.shared.client_keys import is_registry_key
from kafkalite_cli.shared.entries import Entry

_CLASSES = ("KafkaAvroDeserializer", "KafkaJsonSchemaDeserializer", "KafkaProtobufDeserializer")


def take_deserializers(properties: dict[str, Entry]) -> Mapping[str, Deserializer]:
    """For keys and values, unless others are named. Its own keys are taken out of `properties`."""
    registry = schemas.open_registry(properties, is_needed=True)
    assert registry
    for key, entry in list(properties.items()):
        if is_registry_key(key) or entry.value.strip().endswith(_CLASSES):
            del properties[key]
    with_ids = properties.pop("print.schema.ids", None)
    separator = properties.pop("schema.id.separator", Entry("", "\t", "")).read(entries.raw_bytes)
    prints_ids = bool(with_ids and with_ids.read(entries.boolean))
    missing: dict[bytes, str] = {}

    def fetch(data: bytes) -> None:
        try:
            registry.codec_of(data)
        except ValueError:
            pass  # `show` will meet it again.
        except RegistryError as error:
            if error.code not in (40403, 42201):  # A record is not skipped for want of a server.
                raise
            missing[data[:5]] = str(error).rstrip(".")

    def show(data: bytes) -> bytes:
        try:
            if not (codec := registry.cached_codec_of(data)):
                if reason := missing.get(data[:5]):
                    raise Undecodable(reason)
                raise LookupNeeded(partial(fetch, data))
            text = codec.to_json(data, standard=True).encode()
        except ValueError as error:
            raise Undecodable(str(error)) from None
        return text + separator + b"%d" % codec.id if prints_ids else text

    # Keys are often plain text, even where values have a schema.
    return {"key": lambda data: show(data) if is_wire_format(data) else data, "value": show}
