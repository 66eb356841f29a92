"""The schema registry and the schemas that a command is told of, by flags or by --property."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kafkalite_cli.shared import connecting, entries
from kafkalite_cli.shared.client_keys import is_registry_key
from kafkalite_cli.shared.config_providers import resolve_variables
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import F

if TYPE_CHECKING:
    from ssl import SSLContext

    from kafkalite.registry import Codec, Registry, RegistryClient, Schema, SchemaType

URL = "schema.registry.url"

_VARIABLE = "KL_SCHEMA_REGISTRY"
_USUAL_URL = "http://localhost:8081"
_TIMEOUT = 5.0
_PREFIX = "schema.registry."
_LOGIN, _SOURCE = "basic.auth.user.info", "basic.auth.credentials.source"
_BY_SUFFIX: dict[str, "SchemaType"] = {".avsc": "AVRO", ".proto": "PROTOBUF"}


def registry_option() -> Callable[[F], F]:
    help = f"Its address, to read and write records with schemas. Default: ${_VARIABLE}."
    return connecting.setting_option(
        URL, "--schema-registry", "--schema-registry-url", metavar="URL", help=help
    )


def open_registry(
    settings: Mapping[str, Entry], *, is_needed: bool, timeout: float = _TIMEOUT
) -> "RegistryClient | None":
    """By Confluent's keys, here or with the client's. One that `is_needed` has a default."""
    merged = connecting.file_settings() | connecting.flag_settings() | dict(settings)
    ours = resolve_variables({key: each for key, each in merged.items() if is_registry_key(key)})
    given = {key.removeprefix(_PREFIX): each for key, each in ours.items()}
    default = os.environ.get(_VARIABLE) or (_USUAL_URL if is_needed else "")
    if not (url := given.pop("url", Entry(URL, default, f"${_VARIABLE}"))).value:
        return None
    from kafkalite.registry import RegistryClient

    login = None
    if source := given.pop(_SOURCE, None):
        source.read(entries.one_of({"user_info": None, "url": None}))
    if entry := given.pop(_LOGIN, None):
        name, _, password = entry.value.partition(":")
        login = name, password
    tls = _tls({key: given.pop(key) for key in list(given) if key.startswith("ssl.")})
    for unused in given.values():
        unused.warn_unused([URL, _PREFIX + _LOGIN])
    try:
        return RegistryClient(url.value, login, tls, timeout)
    except ValueError as error:  # The value is not shown, since it may hold a password.
        raise url.error(f"is wrong: {error}.") from None


def _tls(settings: Mapping[str, Entry]) -> "SSLContext | None":
    from kafkalite.net.tls_contexts import Tls

    return Tls({key: each.value for key, each in settings.items()}).context() if settings else None


def schema_in_file(path: Path, kind: "SchemaType | None" = None) -> "Schema":
    """Without a `kind`, the file's name tells it, or else its keywords."""
    from kafkalite.registry import Schema

    text = entries.read_text(path)
    is_json_schema = '"$schema"' in text or ('"properties"' in text and '"fields"' not in text)
    return Schema(
        text, kind or _BY_SUFFIX.get(path.suffix) or ("JSON" if is_json_schema else "AVRO")
    )


def codec_for(
    registry: "Registry", subject: str, schema: "Schema | None", message: str | None = None
) -> "Codec":
    """Registers the schema. Without one, it is the subject's latest."""
    id = registry.register(subject, schema) if schema else registry.version(subject).id
    return _codec(registry, id, message)


def _codec(registry: "Registry", id: int, message: str | None) -> "Codec":
    try:
        return registry.codec(id, message)
    except ValueError as error:
        raise click.ClickException(f"Cannot write with schema {id}: {error}.") from None


class WriterProperties:
    """Takes those of Confluent's console producers out of `properties`."""

    def __init__(self, properties: dict[str, Entry], kind: "SchemaType | None") -> None:
        self._kind = kind
        self._given = {key: properties.pop(key) for key in list(properties) if _is_for_writer(key)}
        self._registry_settings = {
            key: properties.pop(key) for key in list(properties) if is_registry_key(key)
        }
        self.is_used = bool(kind or self._given or self._registry_settings)

    def _take(self, key: str, kind: entries.Kind[Any] = str, default: Any = None) -> Any:
        return self._given[key].read(kind) if key in self._given else default

    def codecs(self, topic: str, has_key: bool) -> tuple["Codec | None", "Codec | None"]:
        """For keys and for values. A key with no schema of its own is written as it is."""
        registry = open_registry(self._registry_settings, is_needed=True)
        assert registry
        self._take("key.serializer", entries.java_class({"StringSerializer": None}))
        key_schemas = [each for key, each in self._given.items() if key.startswith("key.schema")]
        if key_schemas and not has_key:
            raise key_schemas[0].error("needs --property parse.key=true.")
        key = self._codec(registry, topic, "key") if key_schemas else None
        return key, self._codec(registry, topic, "value")

    def _codec(self, registry: "Registry", topic: str, part: str) -> "Codec":
        from kafkalite.registry import RegistryError

        subject, message = f"{topic}-{part}", self._take(f"{part}.schema.full.name")
        sources = [f"{part}.schema{end}" for end in ("", ".file", ".id")]
        if len(given := [key for key in sources if key in self._given]) > 1:
            raise click.UsageError(f"Give {given[0]} or {given[1]}, not both.")
        if id := self._take(sources[2], entries.whole_number(1)):
            return _codec(registry, id, message)
        schema = None if self._take("use.latest.version", entries.boolean) else self._schema(part)
        older = self._take("auto.register", entries.boolean, True)
        if schema and not self._take("auto.register.schemas", entries.boolean, older):
            return _codec(registry, registry.lookup(subject, schema).id, message)
        try:
            return codec_for(registry, subject, schema, message)
        except RegistryError as error:
            if schema or error.status != 404:
                raise
            raise click.UsageError(
                f"{error} Give {', or '.join(sources)} as a --property."
            ) from None

    def _schema(self, part: str) -> "Schema | None":
        from kafkalite.registry import Schema

        if path := self._take(f"{part}.schema.file", Path):
            schema = schema_in_file(path, self._kind)
        elif text := self._take(f"{part}.schema"):
            schema = Schema(text, self._kind or "AVRO")
        else:
            return None
        return schema._replace(references=self._take(f"{part}.refs", _references, ()))


def _is_for_writer(key: str) -> bool:
    part, _, rest = key.partition(".")
    of_a_part = ("schema", "schema.file", "schema.id", "schema.full.name", "refs")
    general = ("auto.register", "auto.register.schemas", "use.latest.version", "key.serializer")
    return key in general or (part in ("key", "value") and rest in of_a_part)


def _references(text: str) -> tuple[Any, ...]:
    import msgspec

    from kafkalite.registry import Reference

    try:
        return tuple(Reference(**each) for each in msgspec.json.decode(text))
    except (ValueError, TypeError):
        raise ValueError('a list such as [{"name": "a.B", "subject": "b", "version": 1}]') from None
