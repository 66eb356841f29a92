"""Keys from a URL, and values for a reply."""

from datetime import date, datetime
from decimal import Decimal
from http import HTTPStatus
from typing import Any, Literal
from uuid import UUID

import msgspec

from kafkalite.client import BYTES, JSON
from kafkalite.streams._serializers import internal_key, key_format
from kafkalite.streams._topology import StoreSpec
from kafkalite.web.errors import HttpError

KeyType = Literal["text", "json", "hex", "uuid", "decimal", "date", "datetime"]

_CLASSES = {"uuid": UUID, "decimal": Decimal, "date": date, "datetime": datetime}


def parse_key(text: str, kind: KeyType, spec: StoreSpec) -> Any:
    """The store's own serializer has the last word, and may raise anything."""
    try:
        key = _parse(text, kind, spec)
        internal_key(spec.layout.key).encode(key)
    except Exception as error:
        message = f"{text!r} with type={kind} cannot be a key of {spec.name}: {error}"
        raise HttpError(message) from None
    return key


def _parse(text: str, kind: KeyType, spec: StoreSpec) -> Any:
    serializer, form = internal_key(spec.layout.key), key_format(spec.layout.key)
    if kind == "text":
        return text.encode() if serializer is BYTES else text
    if kind == "hex":
        return serializer.decode(bytes.fromhex(text))
    if kind != "json":
        return msgspec.convert(text, _CLASSES[kind])
    if form == "custom":  # such as typed_json, which needs its own class
        return serializer.decode(text.encode())
    key = JSON.decode(text.encode())
    return _with_tuples(key) if form == "built-in" else key


def _with_tuples(key: object) -> object:
    return tuple(map(_with_tuples, key)) if isinstance(key, list) else key


def as_json(value: object) -> msgspec.Raw:
    try:
        return msgspec.Raw(msgspec.json.encode(value, enc_hook=_simplify))
    except (TypeError, UnicodeError) as error:
        message = f"The stored value has no form in JSON: {error}"
        raise HttpError(message, HTTPStatus.NOT_IMPLEMENTED) from None


def _simplify(value: Any) -> object:
    if hasattr(value, "model_dump"):  # pydantic
        return value.model_dump(mode="json", by_alias=True)
    return list(value) if hasattr(value, "__iter__") else vars(value)
