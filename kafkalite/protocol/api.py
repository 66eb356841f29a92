"""An API: a request and its response, with the headers that frame them.

On the wire every message follows its length, an int32. A frame is what comes after that length.
Decoding takes a frame; encoding returns everything to be sent, length included.
"""

import struct
from typing import Generic, NamedTuple, TypeVar

from mypy_extensions import mypyc_attr

from kafkalite.protocol.codec import Codec
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.parts import Buffer, Part
from kafkalite.protocol.reader import READ_ERRORS, TooManyElements, skip_tagged_fields

Request = TypeVar("Request")
Response = TypeVar("Response")

# Topics, partitions and whatever else is in a request's arrays, all together.
MAX_REQUEST_ELEMENTS = 100_000
_MAX_HEADER_TAGS = 100

_INT32 = struct.Struct(">i")
# Key, version, correlation id and the client id's length, an int16 even in flexible versions: a
# broker must be able to read this far without knowing the version.
_REQUEST_HEADER = struct.Struct(">hhih")
_RESPONSE_START = struct.Struct(">4xi")  # room for the length, then the correlation id


class RequestHeader(NamedTuple):
    api_key: int
    api_version: int
    correlation_id: int
    client_id: str | None


def read_request_header(frame: Buffer) -> RequestHeader:
    key, version, correlation_id, length = _unpack_request_header(frame)
    start = _REQUEST_HEADER.size
    # Only ever a label, so bad UTF-8 is no reason to refuse the request.
    client_id = None if length < 0 else str(frame[start : start + length], "utf-8", "replace")
    # Skips the named tuple's own constructor, which is Python.
    return tuple.__new__(RequestHeader, (key, version, correlation_id, client_id))


def read_correlation_id(frame: Buffer) -> int:
    """Tell which request a response answers."""
    if len(frame) < _INT32.size:
        raise MalformedMessage("The response header is cut off")
    return int.from_bytes(frame[: _INT32.size], signed=True)


def _unpack_request_header(frame: Buffer) -> tuple[int, int, int, int]:
    room = len(frame) - _REQUEST_HEADER.size
    if room < 0:
        raise MalformedMessage("The request header is cut off")
    fields: tuple[int, int, int, int] = _REQUEST_HEADER.unpack_from(frame)
    if not -1 <= fields[3] <= room:
        raise MalformedMessage(f"The client id cannot have length {fields[3]}")
    return fields


def _skip_header_tags(frame: Buffer, position: int) -> int:
    try:
        if not frame[position]:
            return position + 1
        return skip_tagged_fields(memoryview(frame), position, _MAX_HEADER_TAGS)[0]
    except (*READ_ERRORS, TooManyElements):
        raise MalformedMessage("The header's tagged fields are malformed") from None


def _fill_in_length(start: bytearray, parts: list[Part]) -> list[Part]:
    _INT32.pack_into(start, 0, sum(map(len, parts)) - _INT32.size)
    return parts


@mypyc_attr(allow_interpreted_subclasses=True)
class Api(Generic[Request, Response]):
    def __init__(
        self,
        key: int,
        request_type: type[Request],
        response_type: type[Response],
        *,
        versions: range,
        flexible_since: int | None,
    ) -> None:
        self.key = key
        self.name = request_type.__name__.removesuffix("Request")
        self.versions = versions
        self.request_type = request_type
        self.response_type = response_type
        self._request = Codec(request_type, versions, flexible_since)
        self._response = Codec(response_type, versions, flexible_since)

    def __repr__(self) -> str:
        return f"<Api {self.key} {self.name}>"

    def decode_request(self, frame: Buffer, header: RequestHeader) -> Request:
        return self.decode_and_count(frame, header)[0]

    def decode_and_count(self, frame: Buffer, header: RequestHeader) -> tuple[Request, int]:
        """The request, and its number of elements, which says how much memory it takes."""
        length = _REQUEST_HEADER.unpack_from(frame)[3]  # which reading the header has checked
        position = _REQUEST_HEADER.size + (length if length > 0 else 0)
        version = header.api_version
        if self._request.is_flexible(version):
            position = _skip_header_tags(frame, position)
        return self._request.decode_within(frame, version, position, MAX_REQUEST_ELEMENTS)

    def encode_response(self, response: Response, version: int, correlation_id: int) -> list[Part]:
        start = bytearray(_RESPONSE_START.pack(correlation_id))
        if self._has_response_header_tags(version):
            start.append(0)
        return _fill_in_length(start, self._response.encode_parts(response, version, start))

    def encode_request(
        self, request: Request, version: int, correlation_id: int, client_id: str | None
    ) -> list[Part]:
        name = (client_id or "").encode()
        length = -1 if client_id is None else len(name)
        start = bytearray(_INT32.size)
        start += _REQUEST_HEADER.pack(self.key, version, correlation_id, length)
        start += name
        if self._request.is_flexible(version):
            start.append(0)
        return _fill_in_length(start, self._request.encode_parts(request, version, start))

    def decode_response(self, frame: Buffer, version: int) -> Response:
        position = _INT32.size
        if self._has_response_header_tags(version):
            position = _skip_header_tags(frame, position)
        return self._response.decode(frame, version, position)

    def _has_response_header_tags(self, version: int) -> bool:
        return self._response.is_flexible(version)
