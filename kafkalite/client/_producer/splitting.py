"""Cutting up a refused batch, so that only the records at fault need fail."""

from collections.abc import Container

from kafkalite.protocol.batch import read_header
from kafkalite.protocol.records import BatchBuilder, read_records


def split(whole: BatchBuilder, size_limit: int, alone: Container[int]) -> list[BatchBuilder]:
    """The same records in order. Each whose index is in `alone` gets a batch to itself."""
    encoded = whole.build()
    compression = read_header(encoded).compression
    parts: list[BatchBuilder] = []
    for index, (_, timestamp, key, value, headers) in enumerate(read_records(encoded)):
        record = timestamp, key, value, headers
        must_start = not parts or index in alone or index - 1 in alone
        if must_start or not parts[-1].append(*record):
            parts.append(BatchBuilder(compression, size_limit))
            parts[-1].append(*record)
    return parts


def describe(single: BatchBuilder) -> str:
    """Enough to find a batch's only record by. Not its value, since errors end up in logs."""
    (record,) = read_records(single.build())
    key = "no key" if record.key is None else f"key {record.key[:40]!r}"
    value = "no value" if record.value is None else f"a value of {len(record.value)} bytes"
    return f"the record with {key}, {value} and timestamp {record.timestamp}"
