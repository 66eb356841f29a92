"""What kl-dump-log prints for a segment. Keys and values are printed as the bytes they are."""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kafkalite.protocol.batch import (
    HEADER_SIZE,
    MAGIC,
    MIN_LENGTH,
    NO_SEQUENCE,
    BatchHeader,
    is_intact,
    read_header,
)
from kafkalite.protocol.errors import ApiError, MalformedMessage
from kafkalite.protocol.records import Record, read_records
from kafkalite_cli.shared.output import commas

# Turns a record's key and value into the text for each, or None to leave one out.
Decoder = Callable[[Record], tuple[bytes | None, bytes | None]]

_MARKERS = {0: "ABORT", 1: "COMMIT"}


def read_batches(file: BinaryIO, size: int) -> Iterator[tuple[BatchHeader, bytes]]:
    """Yield the batches in the first `size` bytes, up to the first that is cut off or is none."""
    while size >= HEADER_SIZE and len(start := file.read(HEADER_SIZE)) == HEADER_SIZE:
        header = read_header(start)
        if header.magic != MAGIC or header.length < MIN_LENGTH or header.size > size:
            return
        yield header, start + file.read(header.size - HEADER_SIZE)
        size -= header.size


def batch_line(header: BatchHeader, position: int, is_valid: bool) -> bytes:
    try:
        codec = header.compression.name.lower()
    except ApiError:
        codec = "unknown"
    horizon = f"[{header.base_timestamp}]" if header.has_delete_horizon else ".empty"
    return _pairs(
        {
            "baseOffset": header.base_offset,
            "lastOffset": header.last_offset,
            "count": header.record_count,
            "baseSequence": header.base_sequence,
            "lastSequence": header.last_sequence,
            "producerId": header.producer_id,
            "producerEpoch": header.producer_epoch,
            "partitionLeaderEpoch": header.leader_epoch,
            "isTransactional": header.is_transactional,
            "isControl": header.is_control,
            "deleteHorizonMs": f"OptionalLong{horizon}",
            "position": position,
            _time_label(header): header.max_timestamp,
            "size": header.size,
            "magic": header.magic,
            "compresscodec": codec,
            "crc": header.crc,
            "isvalid": is_valid,
        }
    )


@dataclass(frozen=True)
class RecordLayout:
    has_metadata: bool
    decoder: Decoder | None  # None leaves the contents out

    def line(self, header: BatchHeader, record: Record) -> bytes:
        parts = [b"|"]
        if self.has_metadata:
            parts.append(_pairs(_metadata(header, record)))
        if self.decoder and not header.is_control:
            try:
                key, value = self.decoder(record)
            except MalformedMessage as error:
                key, value = f"Error at offset {record.offset}, skipping. {error}".encode(), None
            if key is not None:
                parts.append(b"key: " + key)
            if value is not None:
                parts.append(b"payload: " + value)
        return b" ".join(parts)


def _metadata(header: BatchHeader, record: Record) -> dict[str, object]:
    sequence = header.base_sequence
    if sequence != NO_SEQUENCE:
        sequence = (sequence + record.offset - header.base_offset) % 2**31
    fields: dict[str, object] = {
        "offset": record.offset,
        _time_label(header): record.timestamp,
        "keySize": -1 if record.key is None else len(record.key),
        "valueSize": -1 if record.value is None else len(record.value),
        "sequence": sequence,
        "headerKeys": f"[{','.join(name for name, _ in record.headers)}]",
    }
    if header.is_control:
        # Both the key and the value start with a 16-bit version.
        kind = int.from_bytes((record.key or b"")[2:4])
        if kind in _MARKERS and record.value and len(record.value) >= 6:
            fields["endTxnMarker"] = _MARKERS[kind]
            fields["coordinatorEpoch"] = struct.unpack_from(">i", record.value, 2)[0]
        else:
            fields["controlType"] = f"UNKNOWN({kind})"
    return fields


def decode_transaction(record: Record) -> tuple[bytes, bytes]:
    """The `Decoder` for `__transaction_state`."""
    from kafkalite.broker.transactions.records import decode

    id_, transaction = decode(record)
    key = f"transaction_metadata::transactionalId={id_}".encode()
    if transaction is None:
        return key, b"<DELETE>"
    producer_id, epoch = transaction.producer
    partitions = commas(f"{topic}-{index}" for topic, index in transaction.partitions)
    payload = (
        f"producerId:{producer_id},producerEpoch:{epoch},state={transaction.state.value},"
        f"partitions=[{partitions}],txnLastUpdateTimestamp={transaction.updated_ms},"
        f"txnTimeoutMs={transaction.timeout_ms}"
    )
    return key, payload.encode()


def _time_label(header: BatchHeader) -> str:
    return "LogAppendTime" if header.has_log_append_time else "CreateTime"


def _pairs(fields: dict[str, object]) -> bytes:
    return " ".join(
        f"{name}: {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in fields.items()
    ).encode(errors="surrogateescape")


def dump(path: Path, layout: RecordLayout | None, max_bytes: int | None) -> bool:
    """Returns whether all that was read is sound."""
    is_sound = True
    position = 0
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        limit = size if max_bytes is None else min(size, max_bytes)
        _print(f"Dumping {path}")
        if path.stem.isdecimal():  # A copy may have been renamed.
            _print(f"Log starting offset: {int(path.stem)}")
        for header, batch in read_batches(file, limit):
            is_valid = is_intact(batch, header)
            is_sound &= is_valid
            _print(batch_line(header, position, is_valid))
            position += header.size
            if layout:
                try:
                    for record in read_records(batch):
                        _print(layout.line(header, record))
                except ApiError as error:
                    is_sound = False
                    _print(f"| {error}")
    if position < limit == size:
        _print(f"Found {size - position} invalid bytes at the end of {path.name}")
        return False
    return is_sound


def _print(line: str | bytes) -> None:
    sys.stdout.buffer.write(os.fsencode(line) + b"\n")
