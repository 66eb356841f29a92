"""Kafka Connect's `{"schema": ..., "payload": ...}`, shown as its payload with decimals decoded.

Connect writes the decimal 12.34 as "BNI=", which only the schema explains.
"""

from base64 import b64decode
from typing import Any

import msgspec

from kafkalite.system.java.numbers import decimal_of_bytes

START = b'{"schema":{"type":"struct",'  # as every converter writes it

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_MAX_DIGITS = 1000  # A longer one stays base64, since the time grows with the square of its length.


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: msgspec.Raw


_split = msgspec.json.Decoder(_Envelope).decode
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode  # Numbers keep their spelling.


def payload(data: bytes) -> bytes | None:
    """As JSON. None unless it is an envelope whose payload fits its schema's decimals."""
    if not data.startswith(START):
        return None
    try:
        schema, value = map(bytes, msgspec.structs.astuple(_split(data)))
        if b"Decimal" in schema:
            return msgspec.json.encode(_decoded(_decode(schema), _decode(value)))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    return value


def _decoded(schema: dict[str, Any], value: Any) -> Any:
    match schema.get("name"), schema["type"], value:
        case name, _, str() if name == _DECIMAL:
            return _number(value, int(schema["parameters"]["scale"])) or value
        case name, _, {"scale": int(scale), "value": str(text)} if name == _VARIABLE_DECIMAL:
            return _number(text, scale) or value
        case _, "struct", dict():
            fields = {each["field"]: each for each in schema["fields"]}
            return {
                n: _decoded(fields[n], item) if n in fields else item for n, item in value.items()
            }
        case _, "array", list():
            return [_decoded(schema["items"], item) for item in value]
        case _, "map", dict():
            return {key: _decoded(schema["values"], item) for key, item in value.items()}
        case _, "map", list():
            return [[_decoded(schema["keys"], k), _decoded(schema["values"], v)] for k, v in value]
    return value


def _number(text: str, scale: int) -> msgspec.Raw | None:
    if not 0 < len(text) <= _MAX_DIGITS or abs(scale) > _MAX_DIGITS:
        return None
    return msgspec.Raw(f"{decimal_of_bytes(b64decode(text, validate=True), scale):f}")
