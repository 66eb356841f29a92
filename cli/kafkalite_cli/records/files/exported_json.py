"""JSON Lines that keep a record exactly. Text is a string, and other bytes {"base64": "..."}."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kafkalite.client import Record
from kafkalite_cli.records.chunk import Chunk, Headers
from kafkalite_cli.records.files import lines
from kafkalite_cli.records.files.layout import Layout


class Binary(Struct, forbid_unknown_fields=True, gc=False):
    base64: bytes


Data = str | Binary | None
HeaderPairs = tuple[tuple[str | Binary, Data], ...]
Partition = Annotated[int, Meta(ge=0, le=2**31 - 2)]
PartitionCount = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Timestamp = Annotated[int, Meta(ge=-1, le=2**63 - 1)]  # -1 is Kafka's for none


class Line(Struct, omit_defaults=True, gc=False):
    partition: int
    partitions: int  # of the topic, which decides where a key belongs
    offset: int
    timestamp: int
    key: Data
    value: Data
    headers: HeaderPairs
    state: str | None = None  # from a search, of a record that is not committed


class _ReadLine(Struct, forbid_unknown_fields=True, gc=False, kw_only=True):
    """One that was written by hand needs only a key and a value."""

    partition: Partition | None = None
    partitions: PartitionCount | None = None
    offset: int | None = None
    timestamp: Timestamp | None = None
    key: Data
    value: Data
    headers: HeaderPairs = ()
    state: str | None = None


encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder(_ReadLine)
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


def encode(records: Sequence[Record], partition_count: int) -> bytes:
    return encode_lines(as_lines(records, partition_count))


def as_lines(records: Sequence[Record], partition_count: int) -> list[Line]:
    with suppress(UnicodeDecodeError):  # A call for each key and value would double the time.
        return [
            Line(
                each.partition,
                partition_count,
                each.offset,
                each.timestamp,
                None if each.key is None else each.key.decode(),
                None if each.value is None else each.value.decode(),
                header_pairs(each.headers) if each.headers else (),
            )
            for each in records
        ]
    return [
        Line(
            r.partition,
            partition_count,
            r.offset,
            r.timestamp,
            _data(r.key),
            _data(r.value),
            header_pairs(r.headers),
        )
        for r in records
    ]


def header_pairs(headers: Headers) -> HeaderPairs:
    """A name that is not UTF-8 comes from the client with surrogates for its bytes."""
    return tuple(
        [
            (_data(name.encode(errors="surrogateescape")) or "", _data(value))
            for name, value in headers
        ]
    )


def _data(data: bytes | None) -> Data:
    if data is None:
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return Binary(data)


def read(blocks: Iterable[lines.Block], layout: Layout) -> Iterator[Chunk]:
    for block in blocks:
        if chunk := _read_at_once(block, layout):
            yield chunk
        else:  # There is a blank or bad line, so each must be given its own number.
            yield from lines.chunks(lines.numbered(block), _row)


def _read_at_once(block: lines.Block, layout: Layout) -> Chunk | None:
    try:
        found = _decoder.decode_lines(block.data)
    except _UNREADABLE:
        return None
    if not found or len(found) != len(block.numbers):
        return None
    return Chunk(
        block.numbers,
        [line.partitions for line in found],
        [line.partition for line in found],
        [line.timestamp for line in found],
        *_contents([] if layout.is_survey else found),
    )


def _contents(found: list[Any]) -> tuple[list[bytes | None], list[bytes | None], list[Headers]]:
    headers = [read_headers(line.headers) if line.headers else () for line in found]
    with suppress(AttributeError):  # unless all are text, which needs no call of ours for each
        keys = [None if line.key is None else line.key.encode() for line in found]
        return keys, [line.value.encode() for line in found], headers
    return [_bytes(line.key) for line in found], [_bytes(line.value) for line in found], headers


def _row(text: bytes) -> lines.Row:
    try:
        line = _decoder.decode(lines.as_text(text))
    except (msgspec.DecodeError, RecursionError) as error:
        if not (isinstance(error, msgspec.ValidationError) and text.startswith(b"{")):
            raise ValueError(lines.json_problem(text, error)) from None
        advice = "For lines that are to be the values themselves, add --format json."
        raise ValueError(f"is not a record as export writes it ({error}). {advice}") from None
    key, value = _bytes(line.key), _bytes(line.value)
    return line.partitions, line.partition, line.timestamp, key, value, read_headers(line.headers)


def _bytes(data: Data) -> bytes | None:
    if isinstance(data, str):
        return data.encode()
    return None if data is None else data.base64


def read_headers(pairs: HeaderPairs) -> Headers:
    return [
        (
            name if isinstance(name, str) else name.base64.decode(errors="surrogateescape"),
            _bytes(data),
        )
        for name, data in pairs
    ]
