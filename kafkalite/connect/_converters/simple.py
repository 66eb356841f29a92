"""The converters for text, bytes, numbers and headers."""

import codecs
import struct
from typing import Any, ClassVar

from kafkalite.connect._data.mapping import expected
from kafkalite.connect._data.plugins import Converter, Decoder, Encoder
from kafkalite.connect._data.schema import DataError, Schema
from kafkalite.connect._data.text import header_text, java_text, parse_header_text
from kafkalite.connect._settings import Settings, setting


class ConverterSettings(Settings):
    # A worker's file often keeps the first two after its converter was changed for another.
    ignored = ("schemas.enable", "schema.registry.url", "converter.type")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Use one such as UTF-8.") from None
    return codecs.lookup(name).name


class StringSettings(ConverterSettings):
    converter_encoding: str = setting(default="UTF-8", parse=_encoding, doc="The character set.")


class StringConverter(Converter):
    """Text. Any other value is written as Java prints it."""

    settings: StringSettings

    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        encoding, mark = self.settings.converter_encoding, b""
        if encoding == "utf-16":  # Java's is big-endian.
            encoding, mark = "utf-16-be", codecs.BOM_UTF16_BE

        def encode(value: Any) -> bytes:
            text = value if type(value) is str else java_text(value, schema)
            try:
                return mark + text.encode(encoding)
            except UnicodeError as error:
                raise DataError(f"the text cannot be written: {error}") from None

        return encode

    def decoder(self, topic: str) -> Decoder:
        schema, encoding = Schema("string", optional=True), self.settings.converter_encoding
        marks = (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)

        def decode(data: bytes) -> tuple[Schema, str]:
            try:
                if encoding == "utf-16" and not data.startswith(marks):
                    return schema, data.decode("utf-16-be")
                return schema, data.decode(encoding)
            except UnicodeError:
                raise DataError(
                    f"it is not {encoding} text. Set converter.encoding, or use ByteArrayConverter"
                ) from None

        return decode


class ByteArrayConverter(Converter):
    """Bytes, as they are."""

    settings: ConverterSettings

    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        def encode(value: Any) -> bytes:
            if not isinstance(value, bytes | bytearray):
                raise expected("bytes for ByteArrayConverter", value)
            return bytes(value)

        return encode

    def decoder(self, topic: str) -> Decoder:
        schema = Schema("bytes", optional=True)
        return lambda data: (schema, data)


class SimpleHeaderConverter(Converter):
    """A header's value as text, whose type is guessed when it is read."""

    settings: ConverterSettings

    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        def encode(value: Any) -> bytes:
            try:
                return header_text(value, schema).encode()
            except UnicodeError as error:
                raise DataError(f"the header cannot be written: {error}") from None

        return encode

    def decoder(self, topic: str) -> Decoder:
        binary = Schema("bytes")

        def decode(data: bytes) -> tuple[Schema | None, Any]:
            try:
                return parse_header_text(data.decode())
            except UnicodeError:
                return binary, data

        return decode


class _NumberConverter(Converter):
    settings: ConverterSettings
    schema: ClassVar[Schema]
    layout: ClassVar[struct.Struct]
    python_type: ClassVar[type] = int

    def encoder(self, topic: str, schema: Schema | None) -> Encoder:
        kind = self.schema.type
        if schema and schema.type != kind:
            raise DataError(f"{type(self).__name__} writes {kind}, and this is {schema.type}")

        def encode(value: Any) -> bytes:
            if type(value) is not self.python_type:
                raise expected(kind, value)
            try:
                return self.layout.pack(value)
            except (struct.error, OverflowError):
                raise DataError(f"the number is out of range for {kind}") from None

        return encode

    def decoder(self, topic: str) -> Decoder:
        def decode(data: bytes) -> tuple[Schema, Any]:
            if len(data) != self.layout.size or (self.python_type is bool and data[0] > 1):
                raise DataError(f"these {len(data)} bytes are not one {self.schema.type}")
            return self.schema, self.layout.unpack(data)[0]

        return decode


class BooleanConverter(_NumberConverter):
    """One byte, which is 0 or 1."""

    schema, layout, python_type = Schema("boolean", optional=True), struct.Struct("?"), bool


class ShortConverter(_NumberConverter):
    """A whole number in 2 bytes."""

    schema, layout = Schema("int16", optional=True), struct.Struct(">h")


class IntegerConverter(_NumberConverter):
    """A whole number in 4 bytes."""

    schema, layout = Schema("int32", optional=True), struct.Struct(">i")


class LongConverter(_NumberConverter):
    """A whole number in 8 bytes."""

    schema, layout = Schema("int64", optional=True), struct.Struct(">q")


class FloatConverter(_NumberConverter):
    """A floating-point number in 4 bytes."""

    schema, layout, python_type = Schema("float", optional=True), struct.Struct(">f"), float


class DoubleConverter(_NumberConverter):
    """A floating-point number in 8 bytes."""

    schema, layout, python_type = Schema("double", optional=True), struct.Struct(">d"), float
