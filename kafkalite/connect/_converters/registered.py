"""The converters that keep their schemas in a registry: Avro, JSON Schema and Protobuf."""

import ssl
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, ClassVar, Literal

from kafkalite import registry
from kafkalite.connect._converters import json_schemas, json_values
from kafkalite.connect._converters.avro_schemas import AvroStyle, from_avro, to_avro
from kafkalite.connect._converters.foreign import Inexpressible, Walk
from kafkalite.connect._converters.protobuf_schemas import ProtobufStyle, from_protobuf, to_protobuf
from kafkalite.connect._data.inference import example_of, infer_schema, refuse_rounding
from kafkalite.connect._data.mapping import Convert, chain, fill_defaults, mapper, unchanged
from kafkalite.connect._data.plugins import CACHED_SCHEMAS, Converter, Decoder, Encoder
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.connect._errors import Outage, Problem
from kafkalite.connect._settings import Settings, setting
from kafkalite.registry import PREFIX_BYTES, Codec, RegistryClient, RegistryError

_TIMEOUT = 3.0  # seconds. The task then reports an outage, and tries again.
_NO_SUBJECT = 40401
# The refusals that are about one schema: incompatible, no such subject or schema, invalid, too
# large. Any other, such as a wrong password, would refuse every record.
_ABOUT_THE_SCHEMA = (409, _NO_SUBJECT, 40403, 42201, 42209)
_STRATEGIES = ("TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy")
_MAX_WIDENINGS = 1000


def _url(text: str) -> str:
    RegistryClient(text)  # It checks the form, and connects to nothing.
    return text


def _certificates(path: str) -> str:
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise ValueError(f"{path} must be a PEM file of certificates: {error}") from None
    return path


def _strategy(text: str) -> str:
    if (name := text.removeprefix("io.confluent.kafka.serializers.subject.")) not in _STRATEGIES:
        raise ValueError(f"{text!r} is not allowed. Use one of: {', '.join(_STRATEGIES)}.")
    return name


class RegistrySettings(Settings):
    ignored = (
        "schemas.enable",
        "converter.type",
        "schemas.cache.*",
        "max.schemas.per.subject",
        "*.compatibility.strict",  # Each value is checked against the schema that it is given.
    )

    schema_registry_url: str = setting(parse=_url, doc="The registry's addresses, with commas.")
    basic_auth_credentials_source: Literal["URL", "USER_INFO"] = setting(
        default="URL", doc="Whether the login is in the address, or in basic.auth.user.info."
    )
    basic_auth_user_info: str = setting(
        default="",
        secret=True,
        aliases=["schema.registry.basic.auth.user.info"],
        doc="NAME:PASSWORD.",
    )
    schema_registry_ssl_truststore_location: str | None = setting(
        default=None, parse=_certificates, doc="A PEM file of the certificates to trust."
    )
    schema_registry_ssl_truststore_type: Literal["PEM"] = setting(default="PEM", doc="Only PEM.")
    auto_register_schemas: bool = setting(default=True, doc="Register a schema that is new.")
    normalize_schemas: bool = setting(default=False, doc="Have the registry normalize schemas.")
    use_latest_version: bool = setting(
        default=False, doc="Without auto.register.schemas: write with the subject's latest schema."
    )
    use_schema_id: int = setting(
        default=-1, at_least=-1, doc="Without auto.register.schemas: write with this schema."
    )
    key_subject_name_strategy: str = setting(
        default=_STRATEGIES[0], parse=_strategy, doc="How a key's subject is named."
    )
    value_subject_name_strategy: str = setting(
        default=_STRATEGIES[0], parse=_strategy, doc="How a value's subject is named."
    )
    replace_null_with_default: bool = setting(
        default=False, doc="Write a field's default in place of its null."
    )
    ignore_default_for_nullables: bool = setting(default=True, doc="The opposite of the above.")

    def check(self) -> Iterable[Problem]:
        if (
            self.basic_auth_credentials_source == "USER_INFO"
            and ":" not in self.basic_auth_user_info
        ):
            yield Problem("basic.auth.user.info", "Give the login as NAME:PASSWORD.")


@contextmanager
def _asking(about: str) -> Iterator[None]:
    try:
        yield
    except RegistryError as error:
        if error.code in _ABOUT_THE_SCHEMA:
            raise DataError(f"the schema registry refused {about}: {error}") from None
        raise Outage(str(error)) from None


class _RegistryConverter(Converter):
    """Each of the three writes its own format, and reads them all."""

    settings: RegistrySettings
    schema_type: ClassVar[registry.SchemaType]
    _avro_style = AvroStyle()

    def __init__(self, settings: Any, *, is_key: bool = False) -> None:
        super().__init__(settings, is_key=is_key)
        name, colon, password = self.settings.basic_auth_user_info.partition(":")
        trusted = self.settings.schema_registry_ssl_truststore_location
        self.registry: registry.Registry = RegistryClient(
            self.settings.schema_registry_url,
            login=(name, password) if colon else None,
            tls=ssl.create_default_context(cafile=trusted) if trusted else None,
            timeout=_TIMEOUT,
        )
        self._reader = lru_cache(CACHED_SCHEMAS)(self._new_reader)

    def close(self) -> None:
        if isinstance(self.registry, RegistryClient):
            self.registry.close()

    @abstractmethod
    def _translate(self, schema: Schema) -> tuple[str, Convert]:
        """The format's own schema, and the function that readies a value for `_write`."""

    def _write(self, codec: Codec) -> Callable[[Any], bytes]:
        return codec.encode

    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        settings = self.settings
        if schema is None:
            is_chosen = settings.use_latest_version or settings.use_schema_id >= 0
            if is_chosen and not settings.auto_register_schemas:
                return _refusing(self._codec(self._subject(topic, None), "").encode)
            return _Widening(partial(self._encoder, topic), partial(self._inferred, topic)).encode
        # A null is a tombstone, which no schema has to describe.
        text, prepare = self._translate(schema.replace(optional=False))
        if settings.replace_null_with_default or not settings.ignore_default_for_nullables:
            prepare = chain(mapper(schema, fill_defaults), prepare) or unchanged
        write = self._write(self._codec(self._subject(topic, schema.name), text))
        return _refusing(lambda value: write(prepare(value)))

    def _inferred(self, topic: str) -> Schema | None:
        """What an earlier run or another task has inferred: the latest schema, unless named."""
        subject = self._subject(topic, None)
        with _asking(f"the schema for {subject}"):
            try:
                latest = self.registry.version(subject)
            except RegistryError as error:
                if error.code == _NO_SUBJECT:
                    return None
                raise
            schema, _ = self._reader(self.registry.codec(latest.id))
        return schema if schema and (schema.logical or not schema.name) else None

    def _subject(self, topic: str, name: str | None) -> str:
        part = "key" if self.is_key else "value"
        strategy = getattr(self.settings, f"{part}_subject_name_strategy")
        if strategy == "TopicNameStrategy":
            return f"{topic}-{part}"
        if name is None:
            raise DataError(f"{strategy} needs a schema with a name. SetSchemaMetadata gives one")
        return name if strategy == "RecordNameStrategy" else f"{topic}-{name}"

    def _codec(self, subject: str, text: str) -> Codec:
        settings, schema = self.settings, registry.Schema(text, self.schema_type)
        with _asking(f"the schema for {subject}"):
            if settings.auto_register_schemas and self.is_dry_run:
                return self._rehearse(subject, schema)
            if settings.auto_register_schemas:
                id = self.registry.register(subject, schema, settings.normalize_schemas)
            elif settings.use_schema_id >= 0:
                id = settings.use_schema_id
            elif settings.use_latest_version:
                id = self.registry.version(subject).id
            else:
                id = self.registry.lookup(subject, schema, settings.normalize_schemas).id
            return self.registry.codec(id)

    def _rehearse(self, subject: str, schema: registry.Schema) -> Codec:
        """Asks whether the subject would take the schema, and registers it only in memory."""
        if subject in self.registry.subjects() and (
            reasons := self.registry.check(subject, schema)
        ):
            raise RegistryError(" ".join(reasons), 409)
        memory = registry.MemoryRegistry()
        return memory.codec(memory.register(subject, schema))

    def decoder(self, topic: str) -> Decoder:
        def decode(data: bytes) -> tuple[Schema | None, Any]:
            if not (codec := self.registry.cached_codec_of(data)):
                with _asking(f"the record's schema, {int.from_bytes(data[:PREFIX_BYTES])}"):
                    codec = self.registry.codec_of(data)
            schema, read = self._reader(codec)
            return schema, read(data)

        return _refusing(decode)

    def _new_reader(self, codec: Codec) -> tuple[Schema | None, Callable[[bytes], Any]]:
        try:
            if codec.schema.type == "AVRO":
                schema, finish = from_avro(codec.definition, self._avro_style)
                return schema, lambda data: finish(codec.decode(data, raw=True))
            if codec.schema.type == "PROTOBUF":
                schema, finish = from_protobuf(codec.definition)
                return schema, lambda data: finish(codec.decode(data))
            schema = json_schemas.from_json_schema(codec.linked, Walk())
            read = json_values.reader(schema, json_schemas.STYLE)
            return schema, lambda data: read(data[PREFIX_BYTES:])
        except Inexpressible:
            return None, codec.decode


def _refusing(convert: Convert) -> Convert:
    """A codec raises ValueError for whatever does not fit."""

    def refusing(value: Any) -> Any:
        try:
            return convert(value)
        except ValueError as error:
            raise DataError(str(error)) from None

    return refusing


class _Widening:
    """Writes values that have no schema, by one that grows only when a value does not fit it."""

    def __init__(
        self, encoder: Callable[[Schema], Encoder], registered: Callable[[], Schema | None]
    ) -> None:
        self._encoder = encoder
        self._registered = registered
        self._samples: list[Any] = []
        self._encode: Encoder | None = None

    def encode(self, value: Any) -> bytes | None:
        value = _without_nulls(value)  # A field has no type until it has held something.
        if self._encode:
            try:
                return self._encode(value)
            except DataError:
                if len(self._samples) >= _MAX_WIDENINGS:
                    raise
        # It grows from the registered one. The registry would refuse one that is narrower.
        examples = [example_of(known)] if (known := self._registered()) else []
        examples += *self._samples, value
        schema = infer_schema(examples, empty_items=Schema("string", optional=True))
        assert schema
        encode: Encoder = chain(mapper(schema, refuse_rounding), self._encoder(schema)) or unchanged
        data = encode(value)
        self._encode = encode
        self._samples.append(value)
        return data


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


class AvroSettings(RegistrySettings):
    connect_meta_data: bool = setting(
        default=True, doc="Keep Connect's names and parameters in the Avro schema."
    )
    scrub_invalid_names: bool = setting(
        default=False, doc="Put _ for each character that a field's name may not have."
    )
    enhanced_avro_schema_support: bool = setting(
        default=False, doc="Keep an enum's symbols in its schema, so that it stays an enum."
    )


class AvroConverter(_RegistryConverter):
    """Avro, with its schema in a registry."""

    settings: AvroSettings
    schema_type = "AVRO"

    def __init__(self, settings: AvroSettings, *, is_key: bool = False) -> None:
        super().__init__(settings, is_key=is_key)
        self._avro_style = AvroStyle(
            settings.connect_meta_data,
            settings.scrub_invalid_names,
            settings.enhanced_avro_schema_support,
        )

    def _translate(self, schema: Schema) -> tuple[str, Convert]:
        document, prepare = to_avro(schema, self._avro_style)
        return json_values.write_plain(document).decode(), prepare


class JsonSchemaSettings(RegistrySettings):
    object_additional_properties: bool = setting(
        default=False, doc="Leave objects open. A registry lets no field be added to those."
    )
    decimal_format: Literal["NUMERIC"] = setting(
        default="NUMERIC", doc="A decimal is a number, as its schema says."
    )


class JsonSchemaConverter(_RegistryConverter):
    """JSON, with its JSON Schema in a registry."""

    settings: JsonSchemaSettings
    schema_type = "JSON"

    def _translate(self, schema: Schema) -> tuple[str, Convert]:
        document = json_schemas.to_json_schema(schema, self.settings.object_additional_properties)
        return json_values.encode(document).decode(), json_values.writer(schema, json_schemas.STYLE)

    def _write(self, codec: Codec) -> Callable[[Any], bytes]:
        return codec.from_json


class ProtobufSettings(RegistrySettings):
    scrub_invalid_names: bool = setting(
        default=False, doc="Put _ for each character that a field's name may not have."
    )
    wrapper_for_nullables: bool = setting(
        default=False, doc="Write a field that may be null as a wrapper, such as StringValue."
    )
    optional_for_nullables: bool = setting(
        default=True, doc="Mark a field that may be null as optional."
    )

    def check(self) -> Iterable[Problem]:
        yield from super().check()
        if not (self.optional_for_nullables or self.wrapper_for_nullables):
            message = "A null would be read as zero. Set this or wrapper.for.nullables to true."
            yield Problem("optional.for.nullables", message)


class ProtobufConverter(_RegistryConverter):
    """Protobuf, with its schema in a registry."""

    settings: ProtobufSettings
    schema_type = "PROTOBUF"

    def _translate(self, schema: Schema) -> tuple[str, Convert]:
        style = ProtobufStyle(
            self.settings.wrapper_for_nullables, self.settings.scrub_invalid_names
        )
        return to_protobuf(schema, style)
